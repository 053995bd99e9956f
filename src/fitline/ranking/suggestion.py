"""`suggest`: screen every candidate quickly, then fit the best few in full."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.api import solved
from fitline.errors import FitlineError
from fitline.fitting.dataset import Dataset
from fitline.fitting.loading import is_scattered, load_whole
from fitline.fitting.optimise import first_guess, refit
from fitline.fitting.options import Options, read_options
from fitline.fitting.task import Task, open_and_bind, refuse_hopeless, task_for
from fitline.formula.binding import bind
from fitline.formula.bound import Formula
from fitline.formula.expression import column
from fitline.formula.losses import SQUARED
from fitline.formula.printing import to_text
from fitline.kernels.rows import Rows
from fitline.progress import progress
from fitline.ranking.candidates import candidates
from fitline.ranking.criterion import misfit, ranked, score
from fitline.ranking.table import Ranking
from fitline.results import Fit
from fitline.search import best_start
from fitline.search.landscape import Landscape
from fitline.search.soundness import is_sound
from fitline.tables import Table

_KEPT = 10
_PROBES = 8192
_ROWS_SCREENED = 1500
_EFFORT = 0.1  # most candidates are wrong, and a wrong one would search for as long as it is let
_FAULTS = {"undetermined", "not_converged", "exact_fit"}


def suggest(formula: str, data: Any, **options: Any) -> Ranking:
    """Try the named shapes, polynomials and sums of shapes on `"y ~ x"`, and rank the best ten.

    With several columns it tries planes and quadratic surfaces. It takes the options of `fit` that do
    not name parameters, such as `sigma`, `weights` and `loss`.
    """
    chosen = read_options(options)
    if chosen.start or chosen.bounds or chosen.fixed or chosen.descends or chosen.penalised:
        raise FitlineError(
            "suggest chooses its own parameters and solver. To set them, fit and then compare."
        )
    table, given = open_and_bind(formula, data, chosen)
    if is_scattered(table, chosen):
        raise FitlineError(
            "suggest fits many formulas, so it needs the rows in memory. Give it a sample of the table."
        )
    tasks = dict(_tasks(table, given, replace(chosen, search=False, folds=None)))
    fits: list[Fit] = []
    with progress(len(tasks) + _KEPT, "Trying shapes") as advance:
        scores = []
        for task in tasks.values():
            scores.append(_screen(task))
            advance(1)
        names = list(tasks)
        simplicity = [(task.problem.model.size, name != "line") for name, task in tasks.items()]
        for k in ranked(scores, simplicity):
            if (
                len(fits) < _KEPT
                and (scores[k] < math.inf or not fits)
                and (fit := _in_full(names[k], tasks[names[k]]))
            ):
                fits.append(fit)
                advance(1)
    return Ranking(fits, chosen.folds)


def _tasks(table: Table, given: Formula, options: Options) -> Iterator[tuple[str, Task]]:
    """The candidates that these rows allow: a logarithm needs a positive x, for one."""
    plain = load_whole(table, given, options)
    names = candidates(given, plain)
    refuse_hopeless(task_for(given, plain, options))
    datasets: dict[bool, Dataset] = {False: plain}
    dated = any(variable.kind == "date" for variable in plain.variables)  # arithmetic counts days differently
    for name, right_side in names.items():
        with suppress(FitlineError):
            formula = bind(f"{to_text(given.response)} ~ {right_side}", table.names)
            shifted = dated and formula.predictor is not None
            if shifted not in datasets:
                datasets[shifted] = load_whole(table, formula, options)
            yield name, task_for(formula, datasets[shifted], options)


@np.errstate(all="ignore")
def _screen(task: Task) -> float:
    """Find a start on a sample, leave it in the task, and score it. Infinite for a curve that is no use."""
    count, size = task.dataset.source.count, task.problem.model.size
    if count <= size + 1:
        return math.inf
    problem = replace(task.problem.on_sample(_ROWS_SCREENED))  # a copy, as `refit` sets its scale
    start = first_guess(task)
    if not problem.model.predictor.linear:
        scouting = problem if problem.loss.family == "counts" else replace(problem, loss=SQUARED)
        start = best_start(scouting, start, _EFFORT)
    solution = refit(problem, start)
    if not solution.converged or len(solution.null_space):
        return math.inf
    if task.design is None:
        sound = is_sound(Landscape.of(problem, _ROWS_SCREENED), problem.inputs(solution.point))
        if not sound or _leaps_between_rows(task, solution.point):
            return math.inf
        task.start = solution.point
    known = task.options.sigma is not None and problem.loss.family == "squared"
    cost = solution.cost / problem.source.count * (1 if known else count / task.total_weight)
    found = misfit(
        problem.loss.family, count, cost, problem.scale, task.problem.magnitude / task.total_weight, known
    )
    return score(found, count, size)


def _leaps_between_rows(task: Task, point: np.ndarray) -> bool:
    """Whether the curve strays far beyond the data where no row holds it back, as it does at a pole."""
    problem, spreads = task.problem, task.dataset.spreads
    name, *others = problem.model.predictor.columns
    if others:
        return False
    grid = Rows({name: np.linspace(*spreads[column(name)][:2], _PROBES)}, _PROBES)
    curve, (low, high) = problem.values(grid, point, problem.loss.means[0])[0], spreads[problem.response][:2]
    return not np.abs(curve - (low + high) / 2).max() <= 3 * (high - low)


def _in_full(name: str, task: Task) -> Fit | None:
    with suppress(FitlineError):
        fit = solved(task)
        fit.name = name
        if _FAULTS.isdisjoint(note.code for note in fit.notes):
            return fit
    return None
