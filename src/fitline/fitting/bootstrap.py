"""Seeded bootstrap intervals: the resamples are fitted as one batch."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.engines.batch import COST, controls_for, run_batch
from fitline.engines.problem import Problem, Solution
from fitline.engines.threads import InMemory, in_threads
from fitline.errors import FitlineError
from fitline.fitting.optimise import refit
from fitline.fitting.task import Task
from fitline.formula.expression import column
from fitline.formula.losses import F
from fitline.inference.record import Record
from fitline.inference.wald import critical_value
from fitline.kernels.rows import Rows
from fitline.progress import progress

RESAMPLES = 2000
_CHUNK_CELLS = 2**16
_ROWS_PER_PARAMETER = 20  # with fewer, drawing rows too often loses one that a parameter depends on
_RESPONSE = "resampled response"


def bootstrap_intervals(
    record: Record, task: Task, solution: Solution, level: float
) -> dict[str, tuple[float, float]]:
    """Percentiles, widened by the t distribution as a resample's spread runs low on few rows."""
    problem, (count, dof) = task.problem, record.statistics[:2]
    rows = problem.source.rows
    if rows is None:
        raise FitlineError(
            'The bootstrap draws rows again and again, so they must fit in memory. Use "profile".'
        )
    reach = critical_value(level, record.error_dof if dof > 0 else math.nan) * math.sqrt(count / max(dof, 1))
    if math.isnan(reach):
        return dict.fromkeys(record.model.names, (math.nan, math.nan))
    each = max(_CHUNK_CELLS // (count * len(problem.objective.tape.columns)), 1)
    chunks = [range(first, min(first + each, RESAMPLES)) for first in range(0, RESAMPLES, each)]
    points = []
    with progress(RESAMPLES, "Resampling") as advance:
        for fitted in in_threads(
            partial(_fit_resamples, problem, solution, rows), chunks, problem.source.threads
        ):
            points.append(fitted)
            advance(len(fitted))
    tail = math.erfc(reach / math.sqrt(2)) / 2
    ends = np.nanquantile(record.model.user_values(np.vstack(points)), (tail, 1 - tail), axis=0)
    undefined = [
        np.isnan(error) and name not in task.options.bounds
        for name, error in zip(record.model.names, record.errors, strict=True)
    ]
    ends[:, undefined] = math.nan
    return dict(zip(record.model.names, zip(*ends.tolist(), strict=True), strict=True))


def _fit_resamples(problem: Problem, solution: Solution, rows: Rows, which: range) -> np.ndarray:
    draws = np.random.default_rng(which.start).integers(rows.count, size=(len(which), rows.count))
    if problem.loss.family not in ("squared", "classes", "counts"):  # these need more than one descent
        alone = replace(problem, source=InMemory(rows))
        return np.array([refit(alone.on_rows(rows.take(draw)), solution.point).point for draw in draws])
    if problem.loss.family == "squared" and rows.count < _ROWS_PER_PARAMETER * len(solution.point):
        fitted, residuals, roots = problem.values(
            rows, solution.point, F, problem.loss.residual, problem.weight.call("sqrt")
        )
        noise = residuals * roots
        columns = rows.columns | {_RESPONSE: fitted + (noise - noise.mean())[draws] / roots}
        problem = replace(problem, response=column(_RESPONSE))
    else:
        columns = {name: rows.column(name)[draws] for name in problem.objective.tape.columns}
    inputs = np.tile(problem.inputs(solution.point), (len(which), 1))
    spans = np.array([(0, rows.count, curve) for curve in range(len(which))], dtype=np.int64)
    outcomes = run_batch(problem, Rows(columns, rows.count), inputs, controls_for(problem, 1e-10, 100), spans)
    return np.where(np.isfinite(outcomes[:, [COST]]), inputs[:, : len(solution.point)], math.nan)
