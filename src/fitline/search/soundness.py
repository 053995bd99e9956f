"""Optima that may be an accident of the noise: a pole among the data, a spike on one row, a faint term."""

import numpy as np

from fitline.inference.residuals import NORMAL_MAD
from fitline.search.landscape import Landscape

_SPIKE = 0.95  # of a term's whole effect, in one row
_CANCELLING = 1.3  # the terms' own sums of squares over their total's: 1 if they are unrelated
_FAINT = 40  # noise variances: the best of very many shapes can explain nearly as much by chance


def is_sound(land: Landscape, point: np.ndarray) -> bool:
    """Whether the curve has neither a pole nor a spike."""
    if land.structure.divisors:
        divisors = land.problem.model.values(land.structure.divisors, land.rows, point[:-1])
        if ((divisors.min(axis=1) < 0) & (divisors.max(axis=1) > 0)).any():
            return False
    effects = _shapes(land, point) ** 2
    return not (effects.max(axis=1) >= _SPIKE * effects.sum(axis=1)).any()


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


def fits_somewhere(land: Landscape, point: np.ndarray) -> bool:
    """Whether the curve follows a real feature where it leaves its baseline, whatever it misses elsewhere."""
    residuals, problem = land.residuals(point), land.problem
    fitted = problem.values(land.rows, point[:-1], problem.loss.means[-1])[0]
    signal = ((fitted - np.median(fitted)) * land.precision) ** 2
    noise = (np.median(np.abs(np.diff(residuals))) / NORMAL_MAD) ** 2 / 2
    return bool(signal.sum() > _FAINT * noise and np.average(2 * signal - residuals**2, weights=signal) > 0)


def _terms(land: Landscape, point: np.ndarray) -> np.ndarray:
    return _shapes(land, point) * point[land.structure.amplitudes, None] * land.precision


def _shapes(land: Landscape, point: np.ndarray) -> np.ndarray:
    slopes = tuple(land.structure.predictor.dense[j] for j in land.structure.amplitudes)
    return land.problem.model.values(slopes, land.rows, point[:-1])
