"""Refuse numbers whose squares float64 cannot hold: a fit of them would be wrong without a sign of it."""

import math

import numpy as np

from fitline.errors import DataError
from fitline.fitting.data_terms import data_parts
from fitline.fitting.dataset import Dataset
from fitline.fitting.options import Options
from fitline.formula.bound import Formula
from fitline.formula.expression import Expr, column
from fitline.formula.losses import Loss
from fitline.formula.printing import to_text
from fitline.models.design import Design

SMALLEST, LARGEST = 1e-150, 1e150
_MODEST = 1e4  # no power of such a column, up to the highest degree, leaves the range
_MOST_DIGITS = 300  # in a coefficient's power of ten


def precision_of(dataset: Dataset, options: Options) -> float:
    """The largest factor by which a residual is weighted, if that is within the range."""
    if options.weighting is None:
        return 1.0
    spread = dataset.spreads[column(options.weighting)]
    if options.sigma is None:
        check_size(math.sqrt(spread.high), f"The root of {options.weights}")
        return math.sqrt(spread.high)
    check_size(spread.low, options.sigma)
    return 1 / spread.low


def refuse_out_of_range(
    formula: Formula, dataset: Dataset, design: Design | None, loss: Loss, precision: float
) -> None:
    spreads, label = dataset.spreads, formula.response_label
    response = spreads[formula.response].magnitude
    if response > LARGEST and loss.family in ("robust", "quantile", "custom"):  # these can bear wild rows
        response = float(np.median(np.abs(dataset.source.sample(1000).values((formula.response,)))))
    if response:
        check_size(response, label)
        if precision != 1:
            check_size(response * precision, f"{label}, once weighted,")
    unusual = False
    for part in data_parts(formula) if design is None else design.bases:
        size = spreads[part].magnitude if part in spreads else 0.0
        if size and part is not formula.response and not 1 / _MODEST < size < _MODEST:
            unusual = True
            check_size(size, part)
            if design is None and response:  # nothing scales these, and a slope or a parameter has their size
                check_size(response * size * precision, part, f"{label} times ")
                check_size(response / size, part, f"{label} divided by ")
    if unusual and design is not None:
        _refuse_lost_coefficients(design, dataset, response or 1.0)


def _refuse_lost_coefficients(design: Design, dataset: Dataset, response: float) -> None:
    digits = [math.log10(dataset.spreads[base].magnitude or 1.0) for base in design.bases]
    for piece, names in design.pieces.items():
        term = sum(power * digits[base] for base, power in piece.powers)
        if max(abs(term), abs(math.log10(response) - term)) > _MOST_DIGITS:
            raise DataError(
                f"{names[0]} or its coefficient would be outside the limits of 1e-{_MOST_DIGITS} to "
                f"1e+{_MOST_DIGITS}. Change the units, so that the values are nearer to 1."
            )


def check_size(size: float, subject: str | Expr, prefix: str = "") -> None:
    if not SMALLEST <= size <= LARGEST:
        name = subject if isinstance(subject, str) else to_text(subject)
        raise DataError(
            f"{prefix}{name} is too {'small' if size < 1 else 'large'} to fit: its size must lie between "
            f"{SMALLEST:g} and {LARGEST:g}. Change the units, so that the values are nearer to 1."
        )
