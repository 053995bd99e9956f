"""Choose the way downhill that suits the formula and the loss."""

import math

import numpy as np

from fitline.engines.problem import Solution
from fitline.errors import DataError
from fitline.fitting.task import Task
from fitline.formula.expression import ONE
from fitline.search import find_minimum
from fitline.solvers.newton import NOT_FINITE


def optimise(task: Task) -> Solution:
    if task.options.descends:
        from fitline.fitting.learning import learn

        return learn(task)
    solution = find_minimum(task.problem, first_guess(task), task.options.search)
    if solution.status == NOT_FINITE:
        raise DataError(
            "The formula or its loss is infinite or undefined at every starting point that was tried. "
            "Look for a log or root of a negative number or a division by zero, or give a start."
        )
    return solution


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
