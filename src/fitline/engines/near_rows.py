"""A large linear quantile fit, finished on the few rows near its plane (after Portnoy and Koenker).

While a row stays on its side of the plane its cost is linear in the coefficients, so all the far rows
together are one constant gradient.
"""

from dataclasses import replace

import numpy as np

from fitline.engines.batch import controls_for
from fitline.engines.minimise import descend
from fitline.engines.problem import Problem, Solution
from fitline.kernels.summary import COST, GRADIENT


class NearRows:
    def __init__(self, problem: Problem, point: np.ndarray) -> None:
        rows = problem.source.rows
        assert rows is not None
        self.whole, self.origin = replace(problem, scale=1e-150), point  # as good as 0, but with a slope at 0
        residuals = np.empty(rows.count)
        everything = self.whole.summarise(point, False, residuals=residuals)
        count = min(int(2 * rows.count ** (2 / 3)) + 20 * len(point), rows.count - 1)
        near = np.sort(np.abs(residuals).argpartition(count)[:count])
        self.near = replace(self.whole.on_rows(rows.take(near)), constraints=problem.constraints)
        self.far = (everything - self.near.summarise(point, False))[: GRADIENT + len(point)]

    def minimise(self, stage: Problem, start: np.ndarray) -> Solution:
        """As `minimise` on the whole table, if no far row crosses the plane."""
        near = replace(self.near, scale=stage.scale)

        def summarise(point: np.ndarray, with_curvature: bool) -> np.ndarray:
            summary = near.summarise(point, with_curvature)
            summary[GRADIENT : len(self.far)] += self.far[GRADIENT:]
            summary[COST] += self.far[GRADIENT:] @ (point - self.origin)
            return summary

        solution = descend(summarise, start, stage.constraints, controls_for(stage, 1e-24, 100))
        solution.history.cost[:] += self.far[COST]  # left out until now, as it would only add rounding
        return solution

    def still_hold_at(self, point: np.ndarray) -> bool:
        """A far row that has crossed costs more than was assumed."""
        assumed = self.near.summarise(point, False)[COST] + self.far[COST]
        assumed += self.far[GRADIENT:] @ (point - self.origin)
        return bool(self.whole.summarise(point, False)[COST] <= assumed * (1 + 1e-13))
