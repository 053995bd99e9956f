"""Optima that may be an accident of the noise: a pole among the data, a spike on one row, a faint term.

A rule that takes arrays in place of a landscape works along their last axis, on one curve or on many.
"""

from typing import Any

import numpy as np

from fitline.inference.residuals import NORMAL_MAD
from fitline.search.landscape import Landscape
from fitline.search.spectrum import holds_a_wave

_SPIKE = 0.95  # of a term's whole effect, in one row
_CANCELLING = 1.3  # the terms' own sums of squares over their total's: 1 if they are unrelated
_FAINT = 40  # noise variances: the best of very many shapes can explain nearly as much by chance
_CHANCE_GAIN = 16  # the most noise variances that a pole or a spike is likely to save


def is_sound(land: Landscape, point: np.ndarray) -> bool:
    """Whether the curve has neither a pole nor a spike."""
    if land.structure.divisors:
        divisors = land.problem.model.values(land.structure.divisors, land.rows, point[:-1])
        if has_pole(divisors):
            return False
    return not has_spike(_shapes(land, point))


def has_pole(divisors: np.ndarray) -> Any:
    """Whether any of the divisors, which lie along the first axis, changes sign."""
    return ((divisors.min(axis=-1) < 0) & (divisors.max(axis=-1) > 0)).any(axis=0)


def has_spike(shapes: np.ndarray, share: float = _SPIKE) -> Any:
    """Whether any of the terms, which lie along the first axis, has `share` of its effect in one row."""
    effects = shapes**2
    return (effects.max(axis=-1) >= share * effects.sum(axis=-1)).any(axis=0)


def chance_gain(rows: int) -> float:
    """The share of the cost that an accident may save."""
    return min(1.0, _CHANCE_GAIN / rows)


def is_faint(land: Landscape, point: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether some term is too small to tell from the noise in `residuals`."""
    weakest = (_terms(land, point) ** 2).sum(axis=1).min(initial=np.inf)
    return bool(weakest < _FAINT * residuals.dot(residuals) / len(residuals))


def terms_cancel(land: Landscape, point: np.ndarray) -> bool:
    """Whether terms are larger than their sum, as when two together mimic a shape that neither has."""
    if not land.structure.swaps:
        return False
    terms = _terms(land, point)
    return bool(np.sum(terms**2) > _CANCELLING * np.sum(terms.sum(axis=0) ** 2))


def misses_a_wave(land: Landscape, point: np.ndarray, residuals: np.ndarray, chance: float) -> bool:
    """Whether a formula of several waves leaves another in `residuals`. A single one takes the strongest."""
    waves = land.structure.waves
    return len(waves) > 1 and any(
        holds_a_wave(land.problem.values(land.rows, point[:-1], carrier)[0], residuals, chance)
        for carrier in dict.fromkeys(wave.carrier for wave in waves)
    )


def explains_little(rss: Any, variation: Any, rows: Any) -> Any:
    """Whether the curve is hardly closer than a constant, or no closer than chance would bring it.

    It takes floats or arrays, and calls nothing: every fit from a start asks.
    """
    gain = variation - rss
    return (gain < 0.05 * variation) | ((gain < 0.5 * variation) & (gain < 14 / rows * variation))


def fits_somewhere(land: Landscape, point: np.ndarray) -> bool:
    """`follows_feature`, for the curve at `point`."""
    fitted = land.problem.values(land.rows, point[:-1], land.problem.loss.means[-1])[0]
    return bool(follows_feature(fitted, land.residuals(point), land.precision))


def follows_feature(fitted: np.ndarray, residuals: np.ndarray, precision: np.ndarray | float) -> Any:
    """Whether the curve follows a real feature where it leaves its baseline, whatever it misses elsewhere.

    Neighbouring rows must lie close together. The residuals are already multiplied by `precision`.
    """
    signal = ((fitted - np.median(fitted, axis=-1, keepdims=True)) * precision) ** 2
    noise = (np.median(np.abs(np.diff(residuals)), axis=-1) / NORMAL_MAD) ** 2 / 2
    followed = ((2 * signal - residuals**2) * signal).sum(axis=-1) > 0
    return (signal.sum(axis=-1) > _FAINT * noise) & followed


def _terms(land: Landscape, point: np.ndarray) -> np.ndarray:
    return _shapes(land, point) * point[land.structure.amplitudes, None] * land.precision


def _shapes(land: Landscape, point: np.ndarray) -> np.ndarray:
    slopes = tuple(land.structure.predictor.dense[j] for j in land.structure.amplitudes)
    return land.problem.model.values(slopes, land.rows, point[:-1])
