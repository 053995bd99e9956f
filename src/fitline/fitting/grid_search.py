"""Work out the cost at every point of a grid."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline import limits
from fitline.engines.batch import COST, controls_for, run_batch
from fitline.engines.conditioning import probe_loss
from fitline.engines.problem import History, Problem, Solution, unconstrained
from fitline.errors import DataError, FitlineError, counted, listed
from fitline.fitting.diagnosis import distance_from_best
from fitline.fitting.terrain import Terrain
from fitline.formula.expression import ZERO
from fitline.kernels.rows import Rows
from fitline.notes import Note
from fitline.progress import progress
from fitline.solvers.gradient_descent import penalty
from fitline.solvers.grid import GridSearch

_ROWS_PER_CALL = 10_000_000  # compiled code cannot be interrupted, so it must come back often
_OVERHEAD = 100  # what a point costs before its first row, in rows


def search_grid(terrain: Terrain, grid: GridSearch) -> Solution:
    axes = _axes(terrain, grid)
    count, history = math.prod(map(len, axes)), _improvements(terrain, axes)
    if not len(history.cost):
        raise DataError("The cost is infinite or undefined at every point of the grid. Move the grid.")
    point, best, rows = history.params[-1], terrain.best, terrain.problem.source.count
    spacings = [np.diff(axis[:2]).sum() for axis in axes]
    # A grid has done its job if the optimum is within one step, and within a standard error.
    resolved = (np.abs(terrain.model.user_values(point - best.point)) <= spacings).all()
    solution = terrain.solution_at(
        point, history, best, terrain.slack(best.cost) + resolved * abs(best.cost) / rows
    )
    done, gap = (
        f"Grid search made {counted(count, 'evaluation')} of the cost.",
        distance_from_best(terrain, solution),
    )
    if solution.converged:
        return replace(solution, remarks=(*solution.remarks, f"{done} {gap}"))
    outside = [
        name
        for name, axis, value in zip(
            terrain.model.names, axes, terrain.model.user_values(best.point), strict=True
        )
        if name in grid.ranges and not axis[0] <= value <= axis[-1]
    ]
    advice = f"Widen the grid of {listed(outside)}." if outside else "Use a finer grid around it."
    note = Note("not_converged", f"The grid's best point is short of the optimum. {gap} {advice}")
    return replace(solution, notes=(*solution.notes, note), remarks=(*solution.remarks, done))


def _axes(terrain: Terrain, grid: GridSearch) -> list[np.ndarray]:
    """The values to try, for each of the user's parameters."""
    names, options, rows = terrain.model.names, terrain.task.options, terrain.task.dataset.source.count
    free = [name for name in names if name not in options.fixed]
    if set(grid.ranges) != set(free):
        raise FitlineError(
            f"The grid must cover just the parameters that are not fixed, {listed(free) or 'none'}, "
            f"but it has {listed(grid.ranges)}."
        )
    if grid.count > (most := limits.GRID_WORK // (rows + _OVERHEAD)):
        raise FitlineError(
            f"The grid needs {grid.count:,} evaluations of the cost; for {counted(rows, 'row')} the limit is "
            f"{most:,}. Each parameter multiplies the count: use fewer steps, or leave out the solver."
        )
    axes = []
    for name in names:
        axis = np.linspace(*grid.ranges[name]) if name in grid.ranges else np.array([options.fixed[name]])
        low, high = options.bounds.get(name, (-math.inf, math.inf))
        axes.append(axis[(low <= axis) & (axis <= high)])
        if not len(axes[-1]):
            raise FitlineError(f"The grid of {name} has no value within its bounds, {low:g} to {high:g}.")
    return axes


def _improvements(terrain: Terrain, axes: list[np.ndarray]) -> History:
    """Each point that was cheaper than all before it."""
    problem, count = terrain.problem, math.prod(map(len, axes))
    size, source = len(axes), problem.source
    loss = probe_loss(problem.loss, ZERO, ZERO)._replace(value=problem.loss.value)
    portable = replace(problem.on_rows(source.sample(1)), loss=loss, constraints=unconstrained(size))
    stride = _ROWS_PER_CALL // (source.count + _OVERHEAD + size * size) + 1
    costs, points, least = [], [], math.inf
    with progress(count, "Searching the grid") as advance:
        for first in range(0, count, stride):
            numbers = np.arange(first, min(first + stride, count))
            values = np.empty((len(numbers), size))
            for j in reversed(range(size)):
                numbers, digits = np.divmod(numbers, len(axes[j]))
                values[:, j] = axes[j][digits]
            tried = terrain.point_for(values)
            parts = source.map(
                partial(_costs, portable, tried), len(tried) * problem.objective.work, len(tried)
            )
            found = sum(parts, penalty(problem.constraints, tried))
            lowest = np.fmin.accumulate(np.append(least, found))
            better, least = found < lowest[:-1], lowest[-1]
            costs.append(found[better])
            points.append(tried[better])
            advance(len(tried))
    return History(np.concatenate(costs), np.concatenate(points))


def _costs(problem: Problem, points: np.ndarray, rows: Rows) -> np.ndarray:
    """A batch of fits that each stop before their first step."""
    inputs = np.tile(problem.inputs(points[0]), (len(points), 1))
    inputs[:, : points.shape[1]] = points
    return run_batch(problem, rows, inputs, controls_for(problem, 0.0, 1))[:, COST]
