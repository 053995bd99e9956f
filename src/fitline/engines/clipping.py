"""Keep a response like 9.9e37, an instrument's mark for overflow, from drowning the cost in rounding.

Where a loss is straight, a row pulls alike however far away it is, so it may be brought nearer.
"""

from dataclasses import replace

import numpy as np

from fitline.engines.continuation import typical_size
from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import Solver
from fitline.formula.expression import ZERO, column, substitute
from fitline.formula.losses import SCALE, F, Loss, Y, depends_on_residual_alone
from fitline.kernels.rows import Rows
from fitline.solvers.newton import NOT_FINITE

_FAR = 1e4  # times the largest fitted value


def with_far_rows_clipped(solve: Solver, problem: Problem, start: np.ndarray) -> Solution:
    """What `solve` would find without rounding. Its cost and residuals may be those of the clipped rows."""
    solution, limit = solve(problem, start), np.inf
    for _ in range(30 * depends_on_residual_alone(problem.loss)):
        observed, fitted = problem.spreads(solution.point, Y, F)
        wanted = _FAR * fitted.magnitude
        if wanted < observed.magnitude:
            wanted = max(wanted, _FAR * typical_size(problem, solution.point, Y))
        settled = wanted >= observed.magnitude if limit == np.inf else limit / 100 < wanted < limit * 100
        if (
            settled
            or solution.status == NOT_FINITE
            or not _is_straight(problem.loss, wanted, observed.magnitude)
        ):
            break
        limit = wanted
        bulk = replace(problem, response=problem.response.call("max", -limit).call("min", limit))
        solution = solve(bulk, solution.point if problem.model.predictor.linear else start)
        problem.scale = bulk.scale
    return solution


def _is_straight(loss: Loss, near: float, far: float) -> bool:
    slope = substitute(loss.slopes[0], {Y: column("residual"), F: ZERO})
    residuals = Rows({"residual": np.array([near / 2, -near / 2, far, -far])}, 4)
    slopes = residuals.values((slope,), (SCALE,), np.array([near / _FAR**2]))[0]
    return np.allclose(slopes[:2], slopes[2:], rtol=1e-7, atol=0)
