"""Ways to look at a problem's rows, for code that goes through them chunk by chunk."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from fitline.engines.problem import Problem
from fitline.formula.expression import ZERO, Expr, apply, rewrite
from fitline.formula.losses import SCALE
from fitline.kernels.rows import Rows
from fitline.models.model import Predictor


def evaluator(problem: Problem, point: np.ndarray, *parts: Expr) -> Callable[[Rows], np.ndarray]:
    """`problem.values` as a function of the rows. It pickles without the source."""
    leaves = (*problem.model.predictor.leaves, SCALE)
    return partial(
        Rows.values, outputs=problem.expressions(*parts), leaves=leaves, inputs=problem.inputs(point)
    )


@lru_cache(maxsize=128)
def offset_of(predictor: Predictor) -> Expr:
    """What is left of a linear predictor when all its coefficients are zero."""
    return rewrite(
        predictor.scores[0], lambda part: ZERO if part.op in ("parameter", "pick") else part, apply
    )
