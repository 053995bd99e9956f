"""Which of some candidate shapes suits each curve best, with its linear parameters solved exactly.

The candidates are evaluated once, on a grid that all curves share. With a curve's points gathered onto
that grid, the normal equations of every curve with every candidate are a few matrix products.
"""

from typing import NamedTuple

import numpy as np

from fitline.engines.problem import Problem
from fitline.formula.expression import ONE
from fitline.kernels.rows import Rows
from fitline.many.stacks import Stack, evaluate
from fitline.search.structure import structure_of
from fitline.solvers.newton import LOWER, UPPER

_MOST_CELLS, _FEWEST_CELLS = 256, 64
_HUGE = 1e100


class Grid(NamedTuple):
    """For each of the predictor's columns, the values that stand for all the others."""

    axes: dict[str, np.ndarray]

    @classmethod
    def over(cls, rows: Rows, names: tuple[str, ...], points: int) -> "Grid":
        """Every distinct value if there are few, else about as many quantiles as a curve has points."""
        most, usual = (
            int(cells ** (1 / len(names)) + 1e-9)
            for cells in (_MOST_CELLS, min(max(points, _FEWEST_CELLS), _MOST_CELLS))
        )
        axes = {name: np.unique(rows.column(name)) for name in names}
        middles = (np.arange(usual) + 0.5) / usual
        for name in [name for name in names if len(axes[name]) > most]:
            axes[name] = np.unique(np.quantile(rows.column(name), middles, method="nearest"))
        return cls(axes)

    def cells_of(self, stack: Stack) -> np.ndarray:
        """The nearest cell to each point."""
        cells = np.zeros((), dtype=np.intp)
        for name, axis in self.axes.items():
            cells = cells * len(axis) + np.searchsorted((axis[1:] + axis[:-1]) / 2, stack.columns[name])
        return cells


class Library:
    """Candidate points. Only their nonlinear parameters matter."""

    def __init__(self, problem: Problem, grid: Grid, points: np.ndarray) -> None:
        self.problem, self.grid, self.points = problem, grid, points
        self.linear, predictor = structure_of(problem).linear.tolist(), problem.model.predictor
        meshes = (mesh.ravel() for mesh in np.meshgrid(*grid.axes.values(), indexing="ij"))
        cells = dict(zip(grid.axes, meshes, strict=True))
        bare = points.copy()
        bare[:, self.linear] = 0
        parts = (*predictor.scores, *(predictor.dense[j] for j in self.linear))
        # Cells × candidates: the curve with its linear parameters at zero, then what each of those adds.
        self.rest, *self.bases = (
            np.nan_to_num(values.T).clip(-_HUGE, _HUGE) for values in evaluate(predictor, parts, bare, cells)
        )

    def best_for(self, stack: Stack) -> np.ndarray:
        """A start for each curve."""
        weights, sums, cells = self._gathered(stack)
        rest, bases = self.rest[cells], [basis[cells] for basis in self.bases]
        normal = [[weights @ (left * right) for right in bases[: j + 1]] for j, left in enumerate(bases)]
        targets = [sums @ basis for basis in bases]
        cost = np.zeros((len(sums), len(self.points)))
        if rest.any():
            targets = [t - weights @ (rest * basis) for t, basis in zip(targets, bases, strict=True)]
            cost += weights @ rest**2 - 2 * (sums @ rest)
        limits = self.problem.constraints[LOWER : UPPER + 1, self.linear]
        solved = _solve_each(normal, targets)
        if np.isfinite(limits).any():
            solved = [values.clip(*pair) for values, pair in zip(solved, limits.T, strict=True)]
            for j, values in enumerate(solved):
                cost += values * sum((2 - (k == j)) * a * solved[k] for k, a in enumerate(normal[j]))
            targets = [2 * target for target in targets]
        for values, target in zip(solved, targets, strict=True):
            cost -= values * target
        best = np.fmin(cost, np.inf, out=cost).argmin(axis=1)
        starts = self.points[best]
        for j, values in zip(self.linear, solved, strict=True):
            starts[:, j] = values[np.arange(len(best)), best]
        return starts

    def _gathered(self, stack: Stack) -> tuple[np.ndarray, np.ndarray, np.ndarray | slice]:
        """The weight and the weighted response in some of the cells, and which cells those are."""
        cells, weights = self.grid.cells_of(stack), stack.values(self.problem.weight)
        response, count, size = stack.values(self.problem.response), len(stack.members), len(self.rest)
        sums = np.broadcast_to(
            response if self.problem.weight is ONE else response * weights, (count, stack.points)
        )
        if cells.ndim == 1 and len(cells) <= size:
            return weights, sums, cells
        slots = (cells + size * np.arange(count)[:, None]).ravel()
        weights, sums = (
            np.bincount(slots, np.broadcast_to(part, sums.shape).ravel(), count * size).reshape(count, size)
            for part in (weights, sums)
        )
        return weights, sums, slice(None)


def _solve_each(lower: list[list[np.ndarray]], targets: list[np.ndarray]) -> list[np.ndarray]:
    """Gaussian elimination on a symmetric matrix of arrays. A dependent unknown is left at zero."""
    if not targets:
        return []
    *others, (*edge, corner) = lower
    inverse = np.where(corner > 0, 1 / corner, 0.0)
    reduced = [[a - edge[j] * inverse * edge[k] for k, a in enumerate(row)] for j, row in enumerate(others)]
    for j, row in enumerate(reduced):
        row[j] = np.where(row[j] > 1e-9 * others[j][j], row[j], 0.0)
    last = targets[-1] * inverse
    solved = _solve_each(reduced, [t - a * last for t, a in zip(targets, edge, strict=False)])
    for a, values in zip(edge, solved, strict=True):
        last -= a * inverse * values
    return [*solved, last]
