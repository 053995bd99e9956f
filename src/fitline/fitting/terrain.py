"""The ground that a chosen solver walks on: its start, its bottom, and the steepness of its sides."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.engines.problem import History, Problem, Solution, curvature_of, gradient_of
from fitline.errors import DataError, listed
from fitline.fitting.optimise import optimise, refit
from fitline.fitting.task import Task, task_for
from fitline.kernels.rows import NO_VECTOR
from fitline.kernels.summary import COST
from fitline.notes import Note
from fitline.search import find_minimum
from fitline.solvers.gradient_descent import GradientDescent, penalty
from fitline.solvers.newton import CONVERGED, EPSILON, EXHAUSTED, HELD, L2

_NEAR = 1e-8  # a cost within this share of the least has arrived
_MOST_EIGENVALUES = 500
_ENDLESS = "could grow for ever, so this is only where the solver stopped. Add a penalty (l2=0.01)."


class Terrain:
    """A task in the user's units: each coordinate of a point is one parameter, times a positive factor."""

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

    @cached_property
    def _usual_fit(self) -> tuple[Problem, Solution]:
        problem = replace(self.task.problem)  # solving it may set its scale
        if self._known_best is not None:
            return problem, refit(problem, problem.within_bounds(self.point_for(self._known_best)))
        options = replace(self.task.options, solver=None, learning_rate=None, epochs=None, search=True)
        start = np.where(self.free, math.nan, self.task.start)
        return problem, optimise(replace(self.task, options=options, start=start, problem=problem))

    @property
    def best(self) -> Solution:
        """What `fit` finds when left to itself."""
        return self._usual_fit[1]

    def bottom_near(self, point: np.ndarray) -> Solution:
        """The local minimum that `point` leads to."""
        if self.problem.loss.family == "robust":  # at the same scale, or the costs could not be compared
            return find_minimum(self.problem, point, search=False)
        return refit(replace(self.task.problem), point)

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

    @property
    def start(self) -> np.ndarray:
        return self.departure[0]

    @cached_property
    def departure(self) -> tuple[np.ndarray, str]:
        """The start, and what stands in it wherever the user gave no value."""
        given, size = self.task.start, self.model.size
        for origin, values in self._fillings():
            point = self.problem.within_bounds(np.where(np.isnan(given), self.point_for(values), given))
            if self.problem.quadratic and not point.any():  # always sound, so spare a pass over the rows
                return point, origin
            finite = np.isfinite(self.problem.summarise(point, False)[: size + 1]).all()
            if finite and not self._is_dead_end(point):
                return point, origin
            if not np.isnan(given).any():
                break
        if not finite:
            raise DataError(
                f"The cost or its slope is infinite or undefined at {self.named(point)}. Give another start."
            )
        return point, origin

    def _fillings(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "zeros", np.zeros(self.model.size)
        yield "ones", np.ones(self.model.size)
        rough = [float(f"{value:.2g}") for value in self.model.user_values(self.best.point)]
        yield "the usual fit, rounded", np.array(rough)

    def _is_dead_end(self, point: np.ndarray) -> bool:
        """Whether, a few small steps on, some parameter still feels no slope, or the same one as its twin."""
        unguided, linear = self.free & np.isnan(self.task.start), self.model.predictor.linear
        if not unguided.any() or (linear and self.problem.loss.family != "robust"):
            return False
        for _ in range(4):
            gradient = gradient_of(self.problem.summarise(point, False), len(point))
            point = self.problem.within_bounds(point - 1e-3 * np.sign(gradient) * self.free)
        slopes = np.abs(gradient[unguided])
        if linear:  # Tukey's loss is flat far from the data
            return not slopes.any()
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
        """The least and the greatest curvature. Of very many directions, the least is sought on the axes."""
        if not (self.curvature.size and np.isfinite(self.curvature).all()):
            return 0.0, 0.0
        if len(self.curvature) > _MOST_EIGENVALUES:
            from scipy.sparse.linalg import eigsh

            (greatest,) = eigsh(self.curvature, 1, v0=np.ones(len(self.curvature)), return_eigenvectors=False)
            return float(np.diagonal(self.curvature).min()), float(greatest)
        least, *_, greatest = np.linalg.eigvalsh(self.curvature).repeat(2).tolist()
        return least, greatest

    def stable_rate(self, momentum: float = 0.0) -> float:
        """A step multiplies the distance to the bottom by 1 - rate·curvature, which must stay above -1."""
        return 2 * (1 + momentum) / self.steepness[1] if self.steepness[1] > 0 else math.inf

    def solution_at(self, point: np.ndarray, history: History, bottom: Solution, slack: float) -> Solution:
        """It has converged, and has standard errors, if its cost is within `slack` of that at `bottom`."""
        source = self.problem.source
        residuals = NO_VECTOR if source.rows is None else np.empty(source.count)
        cost = self.cost_at(point, residuals)
        arrived = bottom.converged and cost <= bottom.cost + slack
        notes = bottom.notes if arrived else ()
        if bottom.unbounded:  # the usual note describes the usual solver's stand-in for infinity
            notes = (Note("separated", f"The data are separated: {listed(bottom.unbounded)} {_ENDLESS}"),)
        return replace(
            bottom,
            point=point,
            cost=cost,
            status=CONVERGED if arrived else EXHAUSTED,
            root=bottom.root if arrived else np.full_like(bottom.root, math.nan),
            history=history,
            residuals=residuals if residuals.size else None,
            notes=notes,
        )
