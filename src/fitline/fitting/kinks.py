"""Quantile fits, and fits with the user's own loss."""

from dataclasses import replace
from functools import partial

import numpy as np

from fitline.engines.clipping import with_far_rows_clipped
from fitline.engines.conditioning import on_bound, settle
from fitline.engines.continuation import sharpen, typical_size
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution, gradient_of
from fitline.engines.scores import remeasured
from fitline.formula.losses import RESIDUAL, depends_on_residual_alone, rounded, true_curvature, widened
from fitline.inference.covariance import design_of, is_ill_conditioned
from fitline.solvers.newton import LOWER, NOT_FINITE, STALLED, UPPER


def refit_kinked(problem: Problem, start: np.ndarray) -> Solution:
    """The exact minimum. Its curvature says nothing, so what is undetermined is read from the design."""
    smooth = problem if problem.loss.family == "quantile" else replace(problem, loss=rounded(problem.loss))
    design = design_of(problem, start)
    plain = problem.model.predictor.linear and np.isinf(problem.constraints[[LOWER, UPPER]]).all()
    if plain and len(design.null_space):
        smooth, start = smooth.holding(np.abs(design.root).sum(axis=0) == 0), design.point
    solve = partial(sharpen, ill_conditioned=is_ill_conditioned(design))
    solution = with_far_rows_clipped(solve, smooth, start)
    problem.scale = 0.0
    if solution.status == NOT_FINITE:
        return solution
    if not plain:
        design = design_of(problem, solution.point)
    solution.root, solution.inflation, solution.null_space = design.root, design.inflation, design.null_space
    return remeasured(problem, solution)


def refit_custom(problem: Problem, start: np.ndarray) -> Solution:
    loss = problem.loss
    if rounded(loss) is not loss and (solution := refit_kinked(problem, start)).status != NOT_FINITE:
        return solution
    with np.errstate(over="ignore", invalid="ignore"):  # the loss may have no floor
        solution = remeasured(problem, with_far_rows_clipped(_smooth_minimum, problem, start))
    if solution.converged and not _is_a_minimum(problem, solution):
        solution.status = STALLED
    return solution


def _smooth_minimum(problem: Problem, start: np.ndarray) -> Solution:
    """Beside huge residuals a bend like that of log(cosh(y - f)) is as sharp as a kink: widen it first."""
    width = typical_size(problem, start, RESIDUAL) if depends_on_residual_alone(problem.loss) else 0.0
    while 10 < width < np.inf:
        start = minimise(replace(problem, loss=widened(problem.loss), scale=width), start, None, 1e-8).point
        width /= 10
    return settle(problem, minimise(problem, start))


def _is_a_minimum(problem: Problem, solution: Solution) -> bool:
    """Newton's step also stops on a summit, and on a slope with no curvature, such as that of y*f."""
    point, weight, (slope,) = solution.point, problem.weight, problem.loss.slopes
    bends, pulls = problem.spreads(point, weight * true_curvature(problem.loss), weight * slope**2)
    if bends.mean < 0 and not on_bound(problem, point).any():
        return False
    if not len(solution.null_space):
        return True
    design = design_of(problem, point)
    solution.null_space = design.null_space
    pull = design.root @ gradient_of(problem.summarise(point, False), len(point))
    return bool(pull @ pull <= 1e-10 * pulls.total)
