"""Keep a response like 9.9e37, an instrument's mark for overflow, from drowning the cost in rounding."""

from dataclasses import replace

import numpy as np

from fitline.engines.continuation import typical_size
from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import Solver
from fitline.formula.losses import F, Y
from fitline.solvers.newton import NOT_FINITE

_FAR = 1e4  # times the largest fitted value


def with_far_rows_clipped(solve: Solver, problem: Problem, start: np.ndarray) -> Solution:
    """For a loss that is straight far from the curve, where a row pulls alike however far away it is.

    The cost and residuals may be those of the clipped rows.
    """
    solution, limit = solve(problem, start), np.inf
    for _ in range(30):
        observed, fitted = problem.spreads(solution.point, Y, F)
        wanted = _FAR * fitted.magnitude
        if wanted < observed.magnitude:
            wanted = max(wanted, _FAR * typical_size(problem, solution.point, Y))
        settled = wanted >= observed.magnitude if limit == np.inf else limit / 100 < wanted < limit * 100
        if settled or solution.status == NOT_FINITE:
            break
        limit = wanted
        bulk = replace(problem, response=problem.response.call("max", -limit).call("min", limit))
        solution = solve(bulk, solution.point)
        problem.scale = bulk.scale
    return solution
