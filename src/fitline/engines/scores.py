"""Ways to look at a problem's rows, for code that goes through them chunk by chunk."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ZERO, Expr, apply, rewrite
from fitline.formula.losses import SCALE
from fitline.kernels.rows import NO_VECTOR, Rows
from fitline.kernels.summary import COST
from fitline.models.model import Predictor
from fitline.solvers.newton import L1, L2

Solver = Callable[[Problem, np.ndarray], Solution]  # from a start


def evaluator(problem: Problem, point: np.ndarray, *parts: Expr) -> Callable[[Rows], np.ndarray]:
    """`problem.values` as a function of the rows. It pickles without the source."""
    leaves = (*problem.model.predictor.leaves, SCALE)
    return partial(
        Rows.values, outputs=problem.expressions(*parts), leaves=leaves, inputs=problem.inputs(point)
    )


def remeasured(problem: Problem, solution: Solution) -> Solution:
    """With the cost and residuals of this problem at exactly the solution's point."""
    point, (l1, l2) = solution.point, problem.constraints[L1 : L2 + 1]
    residuals = NO_VECTOR if problem.source.rows is None else np.empty(problem.source.count)
    cost = problem.summarise(point, False, residuals=residuals)[COST] + (l1 + l2 * abs(point) / 2) @ abs(
        point
    )
    return replace(solution, cost=float(cost), residuals=residuals if residuals.size else None)


@lru_cache(maxsize=128)
def offset_of(predictor: Predictor) -> Expr:
    """What is left of a linear predictor when all its coefficients are zero."""
    return rewrite(
        predictor.scores[0], lambda part: ZERO if part.op in ("parameter", "pick") else part, apply
    )
