"""Choose the way downhill that suits the formula and the loss."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution
from fitline.errors import DataError
from fitline.fitting.kinks import refit_custom, refit_kinked
from fitline.fitting.robust import HUBER, Start, refit_robust, resistant_start
from fitline.fitting.separation import fit_unless_separated
from fitline.fitting.task import Task
from fitline.formula.expression import ONE
from fitline.formula.losses import SQUARED, depends_on_residual_alone
from fitline.kernels.summary import COST
from fitline.search import find_minimum
from fitline.search.origins import blame_origin
from fitline.solvers.newton import NOT_FINITE


def optimise(task: Task) -> Solution:
    if task.options.descends:
        from fitline.fitting.learning import learn

        return learn(task)
    solution = _fit(task.problem, first_guess(task), task.options.search)
    if solution.status == NOT_FINITE:
        raise DataError(
            "The formula or its loss is infinite or undefined at every starting point that was tried. "
            "Look for a log or root of a negative number or a division by zero, or give a start."
        )
    return solution


def refit(problem: Problem, start: np.ndarray) -> Solution:
    """The minimum of any loss from a start near it, with no search. It sets `problem.scale`."""
    match problem.loss.family:
        case "robust":
            return refit_robust(problem, start)
        case "quantile":
            return refit_kinked(problem, start)
        case "custom":
            return refit_custom(problem, start)
        case "classes" | "counts":
            return fit_unless_separated(problem, start, _nearest_minimum)
    return _nearest_minimum(problem, start)


def _nearest_minimum(problem: Problem, start: np.ndarray) -> Solution:
    return settle(problem, minimise(problem, start))


def _fit(problem: Problem, start: np.ndarray, search: bool) -> Solution:
    match problem.loss.family:
        case "squared":
            return find_minimum(problem, start, search)
        case "classes" | "counts":
            return fit_unless_separated(problem, start, partial(find_minimum, search=search))
    point, notes = _start_for(problem, start, search)
    solution = refit(problem, point)
    solution.notes += notes
    if search and not problem.model.predictor.linear and (len(solution.null_space) or not solution.converged):
        return blame_origin(replace(problem, loss=SQUARED), solution)
    return solution


def _start_for(problem: Problem, start: np.ndarray, search: bool) -> Start:
    """A fit to the bulk of the rows. A custom loss may put `f` on another scale than `y`, and know better."""
    loss = problem.loss
    found = resistant_start(
        problem if loss.family == "robust" else replace(problem, loss=HUBER), start, search
    )
    if loss.family != "custom" or depends_on_residual_alone(loss):
        return found
    own = start if problem.model.predictor.linear else find_minimum(problem, start, search).point
    costs = [problem.summarise(point, False)[COST] for point in (found.point, own)]
    return found if costs[0] <= costs[1] or math.isnan(costs[1]) else Start(own)


def first_guess(task: Task) -> np.ndarray:
    """The user's start. A linear model needs no other, but its intercept may as well begin near the data."""
    problem, start = task.problem, task.start
    predictor = problem.model.predictor
    if not predictor.linear:
        return start
    guess = np.zeros(len(start))
    if ONE in predictor.dense and problem.loss.family in ("squared", "robust", "quantile", "counts"):
        mean = task.dataset.spreads[problem.response].mean
        level = math.log(mean) if problem.loss.family == "counts" else mean
        offset = task.dataset.spreads[task.formula.offset].mean if task.formula.offset else 0.0
        guess[predictor.dense.index(ONE) - len(predictor.dense)] = level - offset
    return problem.within_bounds(np.where(np.isnan(start), guess, start))
