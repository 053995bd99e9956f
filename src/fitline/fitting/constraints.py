"""Starts, bounds, fixed values and penalties, in the model's own coordinates."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import probe_loss
from fitline.engines.problem import Problem, curvature_of, gradient_of, unconstrained
from fitline.errors import FitlineError, FormulaError, listed, nearest
from fitline.fitting.options import Options
from fitline.formula.expression import ONE
from fitline.models.model import Model
from fitline.solvers.newton import HELD, L1, L2, LOWER, UPPER


def constraints_and_start(model: Model, options: Options) -> tuple[np.ndarray, np.ndarray]:
    given = {**options.start, **options.fixed}
    for name in (*given, *options.bounds):
        if name not in model.names:
            close = nearest(str(name), model.names)
            hint = f"Did you mean {close}?" if close else f"It has {listed(model.names)}."
            raise FormulaError(f"The formula has no parameter named {name}. {hint}")
    start = np.array([given.get(name, math.nan) for name in model.names])
    if given and model.to_user is not None:
        start = np.where(np.isnan(start), 0.0, start)
        start = model.point_for(start) if options.start else np.full(model.size, math.nan)
    constraints = unconstrained(model.size)
    if options.bounds or options.fixed or options.penalised:
        constraints = constraints.copy()
    for name, limits in options.bounds.items():
        index, factor = model.own_coordinate(name)
        constraints[LOWER : UPPER + 1, index] = np.divide(limits, factor)
    for name, value in options.fixed.items():
        index, factor = model.own_coordinate(name)
        constraints[HELD, index], start[index] = 1, value / factor
    return constraints, start


def penalise(problem: Problem, options: Options, total_weight: float, variances: np.ndarray | None) -> None:
    """Penalties apply to coefficients times their column's standard deviation, so not to an intercept.

    The columns' `variances` are measured if they are not given.
    """
    if not problem.model.predictor.linear:
        raise FitlineError(
            "l1 and l2 shrink coefficients, so they need a formula that is linear in its parameters."
        )
    if variances is None:
        size, probe = problem.model.size, replace(problem, loss=probe_loss(problem.loss, ONE, ONE))
        moments = probe.summarise(np.zeros(size)) / total_weight
        squares = np.diagonal(curvature_of(moments, size))
        variances = squares - gradient_of(moments, size) ** 2
        variances[variances < 1e-13 * squares] = 0
    problem.constraints[L1] = options.l1 * total_weight * np.sqrt(variances)
    problem.constraints[L2] = options.l2 * total_weight * variances
