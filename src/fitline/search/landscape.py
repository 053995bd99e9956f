"""The cost that the search explores: a problem on rows in memory, in an order of their own.

A point here is one row of a solver's inputs: the parameters, then the loss's scale.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.engines.batch import COST, controls_for, run_batch
from fitline.engines.problem import Problem
from fitline.engines.source import spread_out
from fitline.engines.threads import InMemory
from fitline.formula.expression import ONE
from fitline.formula.losses import SQUARED, F
from fitline.kernels.rows import Rows
from fitline.search.projection import Projection
from fitline.search.structure import structure_of
from fitline.solvers.newton import LOWER, UPPER

SAME_COST = 1e-6  # minima whose costs differ by a smaller share are equally good


class Landscape:
    def __init__(self, problem: Problem, rows: Rows) -> None:
        self.rows, self.structure = rows, structure_of(problem)
        self.problem = problem if rows is problem.source.rows else problem.on_rows(rows)
        if self.problem.source.threads != 1:
            self.problem = replace(self.problem, source=InMemory(rows))
        self.projection = Projection(_least_squares(self.problem), self.structure.linear)

    @classmethod
    def of(cls, problem: Problem, most_rows: int) -> "Landscape":
        """On a sample in which neighbouring rows lie close together, whatever the table's order."""
        rows = problem.source.sample(most_rows)
        first, *others = (rows.column(name) for name in problem.model.predictor.columns)
        if not others and (first[1:] > first[:-1]).all():
            return cls(problem, rows)
        order = first.argsort()
        ranked = first[order]
        if others or (ranked[1:] == ranked[:-1]).any():
            # Ties go by the response's last digits, which make no pattern.
            keys = [np.sin(rows.values((problem.response,))[0].view(np.int64) % 1_000_003), first]
            if others:  # up one strip of the plane and down the next
                strips = ranked.searchsorted(first) // round(1.5 * rows.count**0.5)
                keys += [*others[:0:-1], others[0] * (1 - strips % 2 * 2), strips]
            order = np.lexsort(keys)
        return cls(problem, rows.take(order))

    @cached_property
    def observed(self) -> np.ndarray:
        """What the curve itself should come near."""
        return self.rows.values((self.projection.problem.response,))[0]

    @cached_property
    def precision(self) -> np.ndarray | float:
        """The root of each row's weight."""
        weight = self.problem.weight
        return 1.0 if weight is ONE else np.sqrt(self.rows.values((weight,))[0])

    @cached_property
    def distinct(self) -> list[np.ndarray]:
        return [np.unique(self.rows.column(name)) for name in self.structure.predictor.columns]

    @cached_property
    def bounded(self) -> list[int]:
        limited = np.isfinite(self.problem.constraints[LOWER : UPPER + 1]).any(axis=0)
        return [j for j in self.structure.nonlinear if limited[j]]

    def residuals(self, point: np.ndarray | None) -> np.ndarray:
        """About the curve, or with no point about the median. Each is over its own row's noise."""
        problem = self.problem
        if point is None:
            residuals = (
                self.observed - np.partition(self.observed, self.rows.count // 2)[self.rows.count // 2]
            )
        else:
            residuals = problem.values(self.rows, point[:-1], problem.loss.residual)[0]
        residuals *= self.precision
        if problem.loss.family in ("robust", "quantile", "custom"):
            limit = 2 * np.quantile(np.abs(residuals), 0.75)
            residuals = residuals.clip(-limit, limit)
        return residuals

    def curve(self, point: np.ndarray) -> np.ndarray:
        return self.problem.values(self.rows, point[:-1], F)[0]

    def holding(self, held: list[int]) -> "Landscape":
        return Landscape(self.problem.holding(np.array(held, dtype=int)), self.rows)

    def thinned(self, count: int, residuals: np.ndarray) -> "Landscape":
        """About `count` rows from all over, and the stretches missed worst: a narrow peak may be there."""
        if self.rows.count <= 1.5 * count:
            return self
        chosen = [spread_out(self.rows.count, count)]
        sums = residuals.cumsum()
        for run in (3, 4 + self.rows.count // (4 * count)):
            missed = np.abs(sums[run:] - sums[:-run])
            chosen.append(np.argpartition(-missed, count // 8)[: count // 8] + (run + 1) // 2)
        return Landscape(self.problem, self.rows.take(np.unique(np.concatenate(chosen))))

    def descend(self, points: np.ndarray, steps: int) -> np.ndarray:
        """Move each of `points` downhill, in place, and return the costs. With no steps, a quick estimate."""
        if self.problem.loss.family == "squared":
            return self.projection.descend(points, steps)
        # Least squares finds the way from afar, but may leave a point that was right for the real loss.
        guided = points.copy()
        self.projection.descend(guided, steps)
        costs, guided_costs = self._minimise(points, 2 * steps), self._minimise(guided, 2 * steps)
        better = guided_costs < costs
        points[better] = guided[better]
        return np.minimum(costs, guided_costs)

    def _minimise(self, points: np.ndarray, steps: int) -> np.ndarray:
        # A run that meets a tolerance ends one untried step further on, which at a cusp may be undefined.
        return run_batch(self.problem, self.rows, points, controls_for(self.problem, 0.0, steps + 1))[:, COST]


def _least_squares(problem: Problem) -> Problem:
    """A stand-in whose minimum is near the real one."""
    match problem.loss.family:
        case "squared":
            return problem
        case "classes":  # the curve is the log of the odds
            return replace(problem, loss=SQUARED, response=4 * problem.response - 2)
        case "counts":  # lifted, as a rate may not be negative
            lifted = problem.response + 0.5
            return replace(
                problem, loss=SQUARED, response=lifted, weight=problem.weight / lifted.call("sqrt")
            )
    return replace(problem, loss=SQUARED)
