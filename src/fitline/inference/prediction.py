"""What a record predicts for new rows, and how surely."""

import math
import warnings
from collections import deque
from functools import lru_cache, partial

import numpy as np

from fitline.engines.threads import InMemory
from fitline.errors import DataError, FitlineError, FitWarning, counted, listed
from fitline.formula.expression import ONE, ZERO, Expr, column, node, substitute, total
from fitline.formula.losses import F
from fitline.inference.record import Record
from fitline.inference.wald import critical_value
from fitline.kernels.rows import Rows
from fitline.kernels.tape import assemble
from fitline.models.encoding import Variable, columns_of, encode
from fitline.models.objective import for_rows
from fitline.tables import Table, days_to_text

_BLOCK_CELLS = 2**17


class NewRows(Rows):
    """With the spread of each column, which shows at once that most tables have no gap and no far row."""

    __slots__ = ("spreads",)

    def __init__(self, rows: Rows, variables: tuple[Variable, ...]) -> None:
        super().__init__(rows.columns, rows.count)
        members = columns_of(variables) if rows.count else ()
        found = InMemory(self, None).spreads(members) if members else ()
        self.spreads = {member.value: spread for member, spread in zip(members, found, strict=True)}


def new_rows(record: Record, table: Table, with_weights: bool = False) -> NewRows:
    variables = record.predictors
    if with_weights and (weighting := record.sigma or record.weights):
        if weighting not in table.names:
            raise DataError(
                "A prediction interval depends on the new row's own noise, so the new data need the column "
                f"{weighting}."
            )
        variables += (Variable(weighting, weighting),)
    return NewRows(encode(table, variables), record.predictors)


def evaluate(record: Record, rows: Rows, parts: tuple[Expr, ...]) -> np.ndarray:
    """Parts × rows, for expressions in the loss's `f`. A row with a missing input is NaN."""
    predictor = record.model.predictor
    gappy = predictor.columns
    if isinstance(rows, NewRows):
        gappy = tuple(name for name, spread in rows.spreads.items() if not math.isfinite(spread.mean))
    tape = assemble(
        _keeping_gaps(for_rows(parts, predictor, record.loss, ZERO, ONE), gappy), predictor.leaves
    )
    values, inputs = np.empty((len(parts), rows.count)), np.concatenate((record.point, record.model.settings))
    fill = partial(Rows.fill, values=values, origin=0, tape=tape, inputs=inputs)
    deque(InMemory(rows, None).map(fill, len(tape.code) // 3), maxlen=0)
    return values


@lru_cache(maxsize=256)
def _keeping_gaps(outputs: tuple[Expr, ...], columns: tuple[str, ...]) -> tuple[Expr, ...]:
    """A zero coefficient, a comparison or a category would otherwise hide a missing cell."""
    gaps = total(node("sub", column(name), column(name)) for name in columns)
    return tuple(gaps + output for output in outputs)


def predict(record: Record, rows: Rows) -> np.ndarray:
    """Numbers, or a classifier's labels."""
    means = evaluate(record, rows, record.loss.means)
    if not record.classes:
        return means[0]
    missing = np.isnan(means[0])
    kinds = {type(label) for label in record.classes}
    plain = len(kinds) == 1 and str not in kinds and not missing.any()
    labels = np.array(record.classes, dtype=None if plain else object)[means.argmax(axis=0)]
    if not plain:
        labels[missing] = np.nan
    return labels


@np.errstate(all="ignore")
def score_errors(record: Record, rows: Rows) -> np.ndarray:
    """The standard error of the right side on each row, by the delta method."""
    root = record.root[np.any(record.root != 0, axis=1)]
    errors = np.empty(rows.count)
    step = max(_BLOCK_CELLS // record.model.size, 256)
    for first in range(0, rows.count, step):
        jacobian = record.model.jacobian(rows.between(first, min(first + step, rows.count)), record.point)
        spread = root @ jacobian.T
        errors[first : first + step] = np.sqrt(np.einsum("ij,ij->j", spread, spread))
    return errors


def interval(record: Record, rows: Rows, kind: str, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Around the mean (for two classes, the positive one's probability), or around one new observation."""
    loss = record.loss
    if kind not in ("confidence", "prediction"):
        raise FitlineError(f'kind must be "confidence" or "prediction", not {kind!r}.')
    if len(record.classes) > 2 or (
        kind == "prediction" and loss.family not in ("squared", "robust", "counts")
    ):
        raise FitlineError(f"This {loss.name} fit has no {kind} interval. " + _INSTEAD.get(loss.family, ""))
    scores, errors = evaluate(record, rows, (F,))[0], score_errors(record, rows)
    if kind == "prediction" and loss.family == "counts":
        return _count_interval(
            mean_of(record, scores), errors if loss.means == (F,) else errors * np.exp(scores), level
        )
    if kind == "prediction":
        errors = np.hypot(errors, _noise(record, rows))
    reach = critical_value(level, record.error_dof) * errors
    return mean_of(record, scores - reach), mean_of(record, scores + reach)


_INSTEAD = {"classes": "Use predict_proba.", "quantile": "Fit a low and a high quantile instead."}


def mean_of(record: Record, scores: np.ndarray) -> np.ndarray:
    if record.loss.means == (F,):
        return scores
    return Rows({"f": scores}, len(scores)).values((substitute(record.loss.means[-1], {F: column("f")}),))[0]


def _noise(record: Record, rows: Rows) -> np.ndarray | float:
    weighting = record.sigma or record.weights
    if weighting is None:
        return record.statistics.scale
    given = rows.column(weighting)
    if (given < 0).any():
        raise DataError(f"{weighting} is negative in data row {int(np.argmax(given < 0)) + 1}.")
    if record.sigma and record.loss.family == "squared":
        return given
    with np.errstate(divide="ignore"):
        return record.statistics.scale * (given if record.sigma else 1 / np.sqrt(given))


def _count_interval(means: np.ndarray, errors: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """A Poisson count whose mean is itself uncertain (as a gamma variable) is negative binomial."""
    from scipy.special import nbdtrik

    critical_value(level, math.inf)
    shape = np.minimum((means / errors) ** 2, 1e6 * (1 + means))
    low, high = (
        np.ceil(nbdtrik(tail, shape, shape / (shape + means))) for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return low, high


def warn_if_extrapolating(record: Record, rows: NewRows) -> None:
    """Point out rows further outside the fitted range than that range is wide."""
    if not rows.count:
        return
    far = []
    for variable in record.predictors:
        for member in variable.members if variable.kind != "category" else ():
            (low, high, *_), new = record.ranges[member], rows.spreads[member]
            least, most = low - (high - low), high + (high - low)
            if least <= new.low and new.high <= most and math.isfinite(new.mean):
                continue
            values = rows.column(member)
            if count := int(np.count_nonzero((values < least) | (values > most))):
                span = f"{_shown(variable, low)} to {_shown(variable, high)}"
                far.append(f"{member} in {counted(count, 'row')} (fitted from {span})")
    if far:
        message = f"Far outside the fitted range: {listed(far)}. The data say little about the curve there."
        warnings.warn(message, FitWarning, stacklevel=4)


def _shown(variable: Variable, value: float) -> str:
    return days_to_text(value + variable.origin) if variable.kind == "date" else f"{value:.6g}"
