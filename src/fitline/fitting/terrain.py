"""The ground that a chosen solver walks on: where it starts, where the bottom is, and how steep the sides are."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.engines.problem import History, Problem, Solution, curvature_of, gradient_of
from fitline.errors import DataError, listed
from fitline.fitting.optimise import optimise
from fitline.fitting.task import Task, task_for
from fitline.kernels.rows import NO_VECTOR
from fitline.kernels.summary import COST
from fitline.solvers.gradient_descent import GradientDescent, penalty
from fitline.solvers.newton import CONVERGED, EPSILON, EXHAUSTED, HELD, L2

_NEAR = 1e-8  # a cost within this share of the least has arrived


class Terrain:
    """A task in the user's own units: each coordinate of a point is one parameter, times a positive factor."""

    def __init__(self, task: Task, known_best: np.ndarray | None = None) -> None:
        """`known_best` holds the user's values at the optimum, if the task has been solved."""
        if not task.options.descends:
            task = task_for(task.formula, task.dataset, replace(task.options, solver=GradientDescent()))
        self.task, self.model, self._known_best = task, task.problem.model, known_best
        places, factors = map(np.array, zip(*map(self.model.own_coordinate, self.model.names), strict=True))
        self.places, self.factors = places, factors[np.argsort(places)]  # factors are in the point's order
        self.free = task.problem.constraints[HELD] == 0

    def point_for(self, values: np.ndarray) -> np.ndarray:
        return values[..., np.argsort(self.places)] / self.factors

    def named(self, point: np.ndarray) -> str:
        """'m = 5 and b = -5'."""
        values = zip(self.model.names, self.model.user_values(point), strict=True)
        return listed(f"{name} = {value + 0.0:.6g}" for name, value in values)

    def _solved(self, start: np.ndarray, search: bool) -> tuple[Problem, Solution]:
        options = replace(self.task.options, solver=None, learning_rate=None, epochs=None, search=search)
        task = replace(self.task, options=options, start=start, problem=replace(self.task.problem))
        solution = optimise(task)
        return task.problem, solution

    @cached_property
    def _usual_fit(self) -> tuple[Problem, Solution]:
        if self._known_best is None:
            return self._solved(np.where(self.free, math.nan, self.task.start), True)
        return self._solved(self.point_for(self._known_best), False)

    @property
    def best(self) -> Solution:
        """What `fit` finds when left to itself."""
        return self._usual_fit[1]

    def bottom_near(self, point: np.ndarray) -> Solution:
        """The local minimum that `point` leads to."""
        return self._solved(point, False)[1]

    @cached_property
    def problem(self) -> Problem:
        """With a robust loss's scale held at the best fit's, and a quantile's corner left sharp."""
        problem = self.task.problem
        if problem.loss.family == "robust":
            return replace(problem, scale=self._usual_fit[0].scale)
        return replace(problem, scale=0.0) if problem.loss.family == "quantile" else problem

    def cost_at(self, point: np.ndarray, residuals: np.ndarray = NO_VECTOR) -> float:
        """Summed over the rows, with any penalty."""
        summary = self.problem.summarise(point, False, residuals=residuals)
        return float(summary[COST] + penalty(self.problem.constraints, point))

    def slack(self, least: float) -> float:
        """How far above the `least` cost still counts as the bottom."""
        problem, response = self.problem, self.task.dataset.spreads[self.problem.response]
        if problem.loss.family == "quantile":  # its cost grows with the distance, and not with the square
            return 1e-6 * (abs(least) + 1e-2 * self.task.total_weight * response.sd)
        variation = self.task.total_weight * response.sd**2
        return _NEAR * abs(least) + 1e-13 * variation + (1e3 * EPSILON) ** 2 * problem.magnitude

    @cached_property
    def start(self) -> np.ndarray:
        """Zeros, where the user gave no start. If those lead nowhere, ones; failing that, a rough answer."""
        given, size = self.task.start, self.model.size
        fillings = (
            lambda: np.zeros(size),
            lambda: np.ones(size),
            lambda: np.array([float(f"{value:.2g}") for value in self.model.user_values(self.best.point)]),
        )
        for filling in fillings:
            point = self.problem.within_bounds(np.where(np.isnan(given), self.point_for(filling()), given))
            finite = np.isfinite(self.problem.summarise(point, False)[: size + 1]).all()
            if finite and not self._is_dead_end(point):
                return point
        if not finite:
            raise DataError(
                f"The cost or its slope is infinite or undefined at the start, {self.named(point)}. Give another start."
            )
        return point

    def _is_dead_end(self, point: np.ndarray) -> bool:
        """Whether after a few small steps some parameter still feels no slope, or just the same as its twin."""
        unguided = self.free & np.isnan(self.task.start)
        if self.model.predictor.linear or not unguided.any():
            return False
        for _ in range(4):
            gradient = gradient_of(self.problem.summarise(point, False), len(point))
            point = self.problem.within_bounds(point - 1e-3 * np.sign(gradient) * self.free)
        slopes = np.abs(gradient[unguided])
        return not slopes.min() > 1e-12 * slopes.max() or len(set(slopes)) < len(slopes)

    @cached_property
    def summary_at_best(self) -> np.ndarray:
        point, problem = self.best.point, self.problem
        if problem.loss.family == "quantile":  # a corner has no curvature: round it over a typical residual
            problem = replace(problem, scale=self.best.cost / self.task.total_weight or 1.0)
        return problem.summarise(point)

    @cached_property
    def curvature(self) -> np.ndarray:
        """Of the mean cost at the optimum, by the user's free parameters, in the point's order."""
        summed = curvature_of(self.summary_at_best, self.model.size) + np.diag(self.problem.constraints[L2])
        return (summed / np.outer(self.factors, self.factors * self.task.total_weight))[self.free][
            :, self.free
        ]

    @cached_property
    def steepness(self) -> tuple[float, float]:
        """The least and the greatest curvature in any direction."""
        if not (self.curvature.size and np.isfinite(self.curvature).all()):
            return 0.0, 0.0
        least, *_, greatest = np.linalg.eigvalsh(self.curvature).repeat(2).tolist()
        return least, greatest

    def stable_rate(self, momentum: float = 0.0) -> float:
        """A step multiplies the distance along the steepest direction by 1 - rate·curvature, which must not pass -1."""
        return 2 * (1 + momentum) / self.steepness[1] if self.steepness[1] > 0 else math.inf

    def solution_at(self, point: np.ndarray, history: History, bottom: Solution, slack: float) -> Solution:
        """It has converged, and has standard errors, if its cost is within `slack` of that at `bottom`."""
        source = self.problem.source
        residuals = NO_VECTOR if source.rows is None else np.empty(source.count)
        cost = self.cost_at(point, residuals)
        arrived = bottom.converged and cost <= bottom.cost + slack
        return replace(
            bottom,
            point=point,
            cost=cost,
            status=CONVERGED if arrived else EXHAUSTED,
            root=bottom.root if arrived else np.full_like(bottom.root, math.nan),
            history=history,
            residuals=residuals if residuals.size else None,
            notes=tuple(note for note in bottom.notes if note.code == "separated"),
        )
