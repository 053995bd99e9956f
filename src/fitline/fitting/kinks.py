"""Quantile fits, and fits with the user's own loss."""

from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.continuation import sharpen, typical_size
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution, gradient_of
from fitline.formula.losses import RESIDUAL, depends_on_residual_alone, rounded, widened
from fitline.inference.covariance import design_of, is_ill_conditioned
from fitline.kernels.rows import NO_MATRIX, NO_VECTOR
from fitline.kernels.summary import COST
from fitline.solvers.newton import L1, L2, LOWER, NOT_FINITE, STALLED, UPPER


def refit_kinked(problem: Problem, start: np.ndarray) -> Solution:
    """The exact minimum. Its curvature says nothing, so what is undetermined is read from the design."""
    smooth = problem if problem.loss.family == "quantile" else replace(problem, loss=rounded(problem.loss))
    design = design_of(problem, start)
    plain = problem.model.predictor.linear and np.isinf(problem.constraints[[LOWER, UPPER]]).all()
    if plain and len(design.null_space):
        smooth, start = smooth.holding(~design.root.any(axis=0)), design.point
    solution = sharpen(smooth, start, is_ill_conditioned(design))
    problem.scale = 0.0
    if solution.status == NOT_FINITE:
        return solution
    if not plain:
        design = design_of(problem, solution.point)
    point, (l1, l2) = solution.point, problem.constraints[[L1, L2]]
    residuals = NO_VECTOR if solution.residuals is None else solution.residuals
    cost = problem.summarise(point, False, NO_MATRIX, residuals)[COST] + l1 @ abs(point) + l2 @ point**2 / 2
    return replace(
        solution, cost=float(cost), root=design.root, inflation=design.inflation, null_space=design.null_space
    )


def refit_custom(problem: Problem, start: np.ndarray) -> Solution:
    loss = problem.loss
    if rounded(loss) is not loss and (solution := refit_kinked(problem, start)).status != NOT_FINITE:
        return solution
    # Beside huge residuals a smooth bend, as in log(cosh(y - f)), is as sharp as a kink.
    width = typical_size(problem, start, RESIDUAL) if depends_on_residual_alone(loss) else 0.0
    while 10 < width < np.inf:
        start = minimise(replace(problem, loss=widened(loss), scale=width), start, None, 1e-8).point
        width /= 10
    solution = settle(problem, minimise(problem, start))
    if solution.converged and _slopes_without_bending(problem, solution):
        solution.status = STALLED
    return solution


def _slopes_without_bending(problem: Problem, solution: Solution) -> bool:
    """Newton's step is blind to a direction with no curvature, as all are for a loss like y*f."""
    if not len(solution.null_space):
        return False
    point, design = solution.point, design_of(problem, solution.point)
    solution.null_space = design.null_space
    pull = design.root @ gradient_of(problem.summarise(point, False), len(point))
    return bool(
        pull @ pull > 1e-10 * problem.spreads(point, problem.weight * problem.loss.slopes[0] ** 2)[0].total
    )
