"""How many digits a number deserves."""

import math

import numpy as np

from fitline.formula.losses import F
from fitline.inference.record import Record
from fitline.kernels.rows import Rows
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


def short_values(record: Record, shifted: np.ndarray | None = None) -> list[float]:
    """The parameters, with the digits that move the curve by a hundredth of the noise and no litter.

    `shifted` marks the bases of a list of terms whose powers are to be taken about their centres.
    """
    with np.errstate(all="ignore"):
        if record.design is None:
            values, (reaches, variation) = record.values, _probed(record)
        else:
            values, reaches, variation = _of_terms(record, shifted)
        sizes = np.abs(values) * reaches
        litter = 1e-12 * variation + 4 * EPSILON * sizes[np.isfinite(sizes)].sum()
        noise = _noise(record)
        allowed = (1e-5 * variation if math.isnan(noise) else noise) / 100 / math.sqrt(len(values))
        steps = max(allowed, litter) / reaches
        if (
            not allowed < litter
        ):  # a feature narrow enough to fall between the probes still shows in its error
            steps = np.fmin(steps, record.errors / 100)
    negligible = (reaches > 0) & (sizes <= litter) & ~(np.abs(values) > 100 * record.errors)
    return [
        value if name in record.fixed else 0.0 if gone else _rounded(value, step)
        for name, value, step, gone in zip(
            record.model.names, values.tolist(), steps, negligible, strict=True
        )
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


def _probed(record: Record) -> tuple[np.ndarray, float]:
    """How far a unit of each parameter moves the curve within the columns' ranges, and its own rise."""
    predictor, shuffled = record.model.predictor, np.random.default_rng(0).permutation
    columns = {name: shuffled(np.linspace(*record.ranges[name][:2], _PROBES)) for name in predictor.columns}
    table = record.model.values(predictor.scores + predictor.dense, Rows(columns, _PROBES), record.point)
    table = np.sort(np.where(np.isfinite(table), table, 0.0))
    # Quartiles, as a pole between the rows would make every number look negligible.
    return np.abs(table[1:]).max(axis=1), float(table[0, -_PROBES // 4] - table[0, _PROBES // 4])


def centres_and_units(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Of each base of a list of terms. Most of its values lie within two units of its centre."""
    centres, scales = record.model.settings.reshape(2, -1)
    return centres, 1 / np.where(scales == 0, 1.0, scales)


def _of_terms(record: Record, shifted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, float]:
    design, values = record.design, record.values
    assert design is not None
    centres, units = centres_and_units(record)
    if shifted is not None and shifted.any():
        centres = np.where(shifted, 0.0, centres)
        values = design.model(np.concatenate((centres, 1 / units))).user_values(record.point)
    extents = np.abs(centres) + 2 * units
    reaches = [math.prod(extents[base] ** power for base, power in piece.powers) for piece in design.pieces]
    counts, scores = list(map(len, design.pieces.values())), len(record.model.predictor.scores)
    varies = np.repeat([any(piece) for piece in design.pieces], counts)
    standardised = np.abs(record.point[record.model.places]).reshape(scores, -1)
    return (
        values,
        np.tile(np.repeat(reaches, counts), scores),
        float(standardised[:, varies].max(initial=0.0)),
    )
