"""The notes on a finished fit. A good fit gets none."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from fitline.engines.problem import Solution
from fitline.errors import counted, listed
from fitline.fitting.task import Task
from fitline.inference.outliers import outliers
from fitline.inference.record import Statistics
from fitline.inference.residuals import pattern
from fitline.notes import Note
from fitline.solvers.newton import EXHAUSTED

# Shares of the response's variation.
NEARLY_PERFECT = 1e-4  # a miss below a hundredth of the data's spread is no cause for alarm
NEGLIGIBLE = 1e-9

BARELY_DETERMINED = 1e11  # of variance inflation
WIDE_SCATTER = 2  # chi-square for each degree of freedom: less is let pass, however significant
_CODE = attrgetter("code")


def judge(
    task: Task, solution: Solution, statistics: Statistics, values: np.ndarray, errors: np.ndarray
) -> Iterator[Note]:
    """What the solver and the null space have not said already."""
    said = set(map(_CODE, solution.notes))
    by_hand = len(task.options.fixed) == len(values)
    if not solution.converged and not said & {"not_converged", "diverged"}:
        how = "ran out of steps" if solution.status == EXHAUSTED else "could get no further"
        yield Note(
            "not_converged",
            f"The solver {how} before it reached a minimum, so these values are not the best fit. "
            "A parameter may be heading for infinity: try a simpler formula, bounds or another start.",
        )
    if task.options.bounds:
        yield from _bound_notes(task, values)
    if task.design is not None:
        yield from _single_level_notes(task)
    if statistics.dof == 0 and not task.options.penalised:
        consequence = "it cannot be checked" if task.options.sigma else "standard errors are undefined"
        yield Note(
            "exact_fit",
            f"The fit is exact: {counted(statistics.n_used, 'row')} and as many parameters leave no degrees "
            f"of freedom, so {consequence}. Add rows to learn how far to trust it.",
        )
    elif solution.converged and not (task.options.penalised or by_hand or "exact_fit" in said):
        yield from _barely_determined(task, solution, values, errors)
        yield from _residual_notes(task, solution, statistics, "poor_fit" in said)


def at_bounds(task: Task, values: np.ndarray) -> dict[str, str]:
    """Which parameters ended on a bound, and on which."""
    names, options = task.problem.model.names, task.options
    return {
        name: side
        for name, limits in options.bounds.items()
        for side, limit in zip(("lower", "upper"), limits, strict=True)
        if values[names.index(name)] == limit and name not in options.fixed
    }


def _bound_notes(task: Task, values: np.ndarray) -> Iterator[Note]:
    for name, side in at_bounds(task, values).items():
        yield Note(
            "at_bound",
            f"{name} is at its {side} bound {task.options.bounds[name][side == 'upper']:g}, so its usual "
            "standard error does not apply. The data would take it further: check the bound, or fix it "
            "there.",
        )


def _single_level_notes(task: Task) -> Iterator[Note]:
    for variable in task.dataset.variables:
        if len(variable.levels) == 1 and task.formula.intercept:
            yield Note(
                "undetermined",
                f"{variable.name} is constant ({variable.levels[0]}) in the rows used, so it has no "
                "coefficient. Leave it out.",
            )


def _barely_determined(
    task: Task, solution: Solution, values: np.ndarray, errors: np.ndarray
) -> Iterator[Note]:
    if (
        solution.inflation > BARELY_DETERMINED
        and (loose := np.flatnonzero(errors > np.abs(values) / 2)).size > 1
    ):
        names = listed(task.problem.model.names[j] for j in loose)
        yield Note(
            "undetermined",
            f"{names} can hardly be told apart: large changes in them cancel, so their separate values mean "
            "little. Use fewer terms, or fix one of them.",
        )


def _residual_notes(
    task: Task, solution: Solution, statistics: Statistics, already_poor: bool
) -> Iterator[Note]:
    problem = task.problem
    examined = problem.loss.family == "squared" and statistics.r_squared < 1 - NEGLIGIBLE
    wild, count = outliers(problem, solution) if examined else (np.empty(0), 0)
    if count:
        rows = sorted(task.dataset.data_rows(wild))
        more = f" (the worst of {count:,})" if count > len(wild) else ""
        subject = (
            f"Data rows {listed(rows)}{more} are outliers"
            if count > 1
            else f"Data row {rows[0]} is an outlier"
        )
        yield Note(
            "outliers",
            f'{subject}, far from the curve that fits the rest. Check for a mistake, or use loss="tukey", '
            "which ignores such rows.",
        )
    elif not already_poor and (cause := _why_poor(task, solution, statistics)):
        yield Note("poor_fit", cause)


def _why_poor(task: Task, solution: Solution, statistics: Statistics) -> str | None:
    problem = task.problem
    along = None if statistics.r_squared > 1 - NEARLY_PERFECT else pattern(problem, solution)
    if along is not None and problem.loss.family == "classes":
        return (
            f"The classifier misses a pattern: along {along or 'the fitted probabilities'}, each class "
            "comes in long runs that it does not predict, so the boundary has the wrong shape. Add curved "
            f"terms or products, such as poly({along or 'x'}, 2) or x1:x2."
        )
    if along is not None:
        return (
            f"The curve misses a pattern: along {along or 'the fitted values'}, the data lie above it and "
            "below it in long runs, so the errors are too small. Try another formula (suggest lists some)."
        )
    if problem.loss.family != "squared":
        return None
    if statistics.r_squared < NEGLIGIBLE and not problem.model.predictor.linear:
        return "The curve fits no better than a constant. Try another formula (suggest lists some)."
    ratio = statistics.rss / statistics.dof
    if task.options.sigma and ratio > WIDE_SCATTER and is_beyond_chance(statistics.rss, statistics.dof):
        return (
            f"The data scatter {ratio**0.5:.3g} times as far as {task.options.sigma} allows, so the "
            "errors are too small. Either the formula misses something, or those sigmas are only "
            "relative: then use weights."
        )
    return None


def is_beyond_chance(chi_square: Any, dof: Any) -> Any:
    """For one curve or many. It imports SciPy, so ask only where the scatter is wide."""
    from scipy.special import chdtrc

    return chdtrc(dof, chi_square) < 1e-3
