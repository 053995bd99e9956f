"""Whether the residuals show a pattern that the curve has missed."""

from functools import lru_cache

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE, Expr
from fitline.formula.losses import F, Loss, depends_on_residual_alone
from fitline.kernels.rows import Rows
from fitline.kernels.streaks import find_streaks
from fitline.solvers.newton import EPSILON

NORMAL_MAD = 0.6745  # the median of |r| when r is standard normal
_ROWS_EXAMINED = 4096
MOST_COLUMNS_EXAMINED = 4


@lru_cache(maxsize=256)
def standardising(loss: Loss, weight: Expr) -> Expr:
    if loss.family == "classes":  # what the fit balances: a class's weight must not make a pattern
        return loss.residual * weight
    variance = loss.means[0] if loss.family == "counts" else ONE
    return loss.residual * (weight / variance).call("sqrt")


def standardised(problem: Problem, solution: Solution, rows: Rows) -> np.ndarray:
    """Residuals that should all have the same variance."""
    residual = standardising(problem.loss, problem.weight)
    if rows is problem.source.rows and residual is problem.loss.residual and solution.residuals is not None:
        return solution.residuals
    return problem.values(rows, solution.point, residual)[0]


def is_exact(problem: Problem, solution: Solution) -> bool:
    """Whether the residuals are rounding alone, whose pattern means nothing."""
    return (
        solution.cost <= (1e4 * EPSILON) ** 2 * max(solution.inflation, 1e4) * problem.magnitude
        and solution.inflation < 1e12
    )


def pattern(problem: Problem, solution: Solution) -> str | None:
    """What the residuals run in streaks along: a column's name, "" for the fitted value, or None."""
    if problem not in solution.patterns:
        solution.patterns[problem] = _find_pattern(problem, solution)
    return solution.patterns[problem]


def _find_pattern(problem: Problem, solution: Solution) -> str | None:
    family = problem.loss.family
    meaningless = len(problem.loss.scores) > 1 or (
        family == "custom" and not depends_on_residual_alone(problem.loss)
    )
    separated = family == "classes" and solution.unbounded
    if meaningless or separated or is_exact(problem, solution):
        return None
    rows = problem.source.sample(_ROWS_EXAMINED)
    residuals, columns = standardised(problem, solution, rows), problem.model.predictor.columns
    if family in ("quantile", "custom"):  # the fit balances the signs themselves
        residuals = np.sign(residuals) - np.sign(residuals).mean()
    elif family == "robust":  # a wild row must not hide a pattern, and skewed noise is none
        residuals = np.sign(residuals - np.median(residuals))
    for name in columns if len(columns) <= MOST_COLUMNS_EXAMINED else ():
        if runs_in_streaks(residuals[order_of(rows.column(name))]):
            return name
    if len(columns) > 1 and runs_in_streaks(residuals[order_of(problem.values(rows, solution.point, F)[0])]):
        return ""
    return None


def order_of(values: np.ndarray) -> np.ndarray | slice:
    """Ascending, with ties shuffled: tables are often sorted by the response within them."""
    if np.count_nonzero(values[1:] > values[:-1]) == len(values) - 1:
        return slice(None)
    order = values.argsort()  # several times faster than a stable sort, and the same if nothing ties
    ordered = values[order]
    if np.count_nonzero(ordered[1:] > ordered[:-1]) == len(values) - 1:
        return order
    shuffle = _shuffle(len(values))
    return shuffle[values[shuffle].argsort(kind="stable")]


@lru_cache(maxsize=16)
def _shuffle(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def runs_in_streaks(residuals: np.ndarray) -> bool:
    return find_streaks(residuals[None]).item(1) > 0
