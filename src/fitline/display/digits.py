"""How many digits a number deserves."""

import math
from typing import NamedTuple

import numpy as np

from fitline.formula.losses import F
from fitline.inference.record import Record
from fitline.kernels.rows import Rows
from fitline.models.design import Design
from fitline.tables.columns import EPSILON

_PROBES = 1024
_LEAST_DIGITS = 5


def figure(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only far from 1. NaN is blank."""
    if math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    scientific = f"{value:.{digits - 1}e}"
    power = int(scientific.partition("e")[2])
    return f"{value:.{max(digits - 1 - power, 0)}f}" if -4 <= power < max(digits, 7) else scientific


def measured(value: float, error: float) -> str:
    """A value, down to the third digit of its error."""
    if not 0 < error < math.inf:
        return figure(value, 6)
    return figure(value, min(max(_power(value) - _power(error) + 3, 3), 17))


def p_value(chance: float) -> str:
    return "<0.0001" if chance < 1e-4 else "" if math.isnan(chance) else f"{chance:.4f}"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


class _Sizes(NamedTuple):
    """How much each parameter matters to the curve, within the range of the data."""

    values: np.ndarray
    reaches: np.ndarray  # how far a unit of each moves the curve
    rise: float  # how far the curve itself moves

    @property
    def litter(self) -> float:
        """Any change in the curve below this is rounding."""
        parts = np.abs(self.values) * self.reaches
        return float(1e-12 * self.rise + 4 * EPSILON * parts[np.isfinite(parts)].sum())


def _sizes(record: Record, shifted: np.ndarray | None = None) -> _Sizes:
    return _probed(record) if record.design is None else _of_terms(record, record.design, shifted)


@np.errstate(all="ignore")
def is_noiseless(record: Record) -> bool:
    """Whether the residuals are only rounding."""
    return not record.statistics.r_squared < 1 and not _noise(record) > _sizes(record).litter


@np.errstate(all="ignore")
def short_values(record: Record, shifted: np.ndarray | None = None) -> list[float]:
    """The parameters, with the digits that move the curve by a hundredth of the noise, and no litter.

    `shifted` marks the bases of a list of terms whose powers are to be taken about their centres.
    """
    sizes, noise = _sizes(record, shifted), _noise(record)
    values, reaches, litter = sizes.values, sizes.reaches, sizes.litter
    allowed = (1e-5 * sizes.rise if math.isnan(noise) else noise) / 100 / math.sqrt(len(values))
    if is_noiseless(record):
        steps = max(allowed, litter) / reaches
    else:  # a feature that falls between the probes still shows in its errors
        steps, litter = np.fmin(allowed / reaches, record.errors / 100), min(litter, allowed)
    negligible = (reaches > 0) & (np.abs(values) * reaches <= litter) & (np.abs(values) <= steps)
    columns = zip(record.model.names, values.tolist(), steps.tolist(), negligible, strict=True)
    return [
        value if name in record.fixed else 0.0 if gone else _rounded(value, step)
        for name, value, step, gone in columns
    ]


def _rounded(value: float, step: float) -> float:
    needed = _power(value) - _power(step) + 1 if 0 < step < math.inf else 0
    return float(f"{value:.{min(max(needed, _LEAST_DIGITS), 17)}g}")


def _noise(record: Record) -> float:
    """How far the most trusted row strays, on the scale of the right side."""
    if record.loss.means != (F,):  # a log of odds or of a rate
        return 0.1
    if record.sigma in record.ranges:
        return record.statistics.scale * record.ranges[record.sigma].low
    if record.weights in record.ranges:
        return record.statistics.scale / math.sqrt(record.ranges[record.weights].high)
    return record.statistics.scale


def _probed(record: Record) -> _Sizes:
    """A record has no rows, so the formula is tried on points spread over its columns' ranges."""
    predictor, shuffled = record.model.predictor, np.random.default_rng(0).permutation
    columns = {name: shuffled(np.linspace(*record.ranges[name][:2], _PROBES)) for name in predictor.columns}
    table = record.model.values(predictor.scores + predictor.dense, Rows(columns, _PROBES), record.point)
    table = np.sort(np.where(np.isfinite(table), table, 0.0))
    # Quartiles, as a pole between the rows would make every number look negligible.
    rise = float(table[0, -_PROBES // 4] - table[0, _PROBES // 4])
    return _Sizes(record.values, np.abs(table[1:]).max(axis=1), rise)


def centres_and_units(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Of each base of a list of terms. Its unit is about its standard deviation."""
    centres, scales = record.model.settings.reshape(2, -1)
    return centres, 1 / np.where(scales == 0, 1.0, scales)


def _of_terms(record: Record, design: Design, shifted: np.ndarray | None) -> _Sizes:
    values, (centres, units) = record.values, centres_and_units(record)
    ends = [
        record.ranges[base.value][:2] if base.op == "column" else (centre - 3 * unit, centre + 3 * unit)
        for base, centre, unit in zip(design.bases, centres, units, strict=True)
    ]
    origins = np.zeros(len(centres))
    if shifted is not None and shifted.any():
        origins = centres * shifted
        values = design.model(np.concatenate((centres - origins, 1 / units))).user_values(record.point)
    extents = np.abs(np.reshape(ends, (-1, 2)).T - origins).max(axis=0)
    reaches = [math.prod(extents[base] ** power for base, power in piece.powers) for piece in design.pieces]
    counts, scores = list(map(len, design.pieces.values())), len(record.model.predictor.scores)
    varies = np.repeat([any(piece) for piece in design.pieces], counts)
    standardised = np.abs(record.point[record.model.places]).reshape(scores, -1)
    rise = float(standardised[:, varies].max(initial=0.0))
    return _Sizes(values, np.tile(np.repeat(reaches, counts), scores), rise)
