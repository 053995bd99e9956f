"""A predictor and a loss, joined into the tape that summarises rows."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fitline.formula.expression import ONE, ZERO, Expr, leaves, node, substitute
from fitline.formula.losses import SCALE, Loss, Y
from fitline.kernels.summary import SCRATCH, Layout, padded
from fitline.kernels.tape import Tape, assemble
from fitline.models.model import Predictor


class Objective(NamedTuple):
    tape: Tape  # its inputs: the parameters, the model's settings, then the loss's scale
    layout: np.ndarray
    work: int  # rough operations per row, for deciding when threads pay


@lru_cache(maxsize=1024)
def for_rows(
    parts: tuple[Expr, ...], predictor: Predictor, loss: Loss, response: Expr, weight: Expr
) -> tuple[Expr, ...]:
    """Expressions in a loss's `y` and `f`, written in terms of columns and parameters."""
    # A robust loss judges each residual against its own row's standard deviation.
    scale = SCALE / weight.call("sqrt") if loss.family == "robust" else SCALE
    given = {Y: response, SCALE: scale, **dict(zip(loss.scores, predictor.scores, strict=True))}
    return substitute(node("outputs", *parts), given, node).args


@lru_cache(maxsize=512)
def objective_for(predictor: Predictor, loss: Loss, response: Expr, weight: Expr = ONE) -> Objective:
    parts = (loss.value, *loss.slopes, *loss.curvatures, loss.residual)
    *weighted, residual = for_rows(parts, predictor, loss, response, weight)
    weighted = [weight * part for part in weighted]
    dense, scores = len(predictor.dense), len(predictor.scores)
    outputs = (
        *predictor.dense,
        *[ZERO] * (padded(dense) - dense),
        *weighted,
        residual,
        *sum(predictor.categories, ()),
    )
    tape = assemble(outputs, (*predictor.leaves, SCALE), SCRATCH)
    uniform = not leaves("column", *weighted[1 + scores :])
    layout = Layout(predictor.width, dense, len(predictor.categories), scores, uniform)
    work = len(tape.code) // 4 + (scores * (dense + 4 * layout.categories)) ** 2 // 4
    return Objective(tape, np.array(layout, dtype=np.int64), work)
