"""Optima that may be an accident of the noise: a pole among the data, a spike on one row, a faint term."""

import numpy as np

from fitline.search.landscape import Landscape

_SPIKE = 0.999  # of a term's whole effect, in one row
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
    terms = _shapes(land, point) * point[land.structure.amplitudes, None] * land.precision
    return bool(
        (terms**2).sum(axis=1).min(initial=np.inf) < _FAINT * residuals.dot(residuals) / len(residuals)
    )


def _shapes(land: Landscape, point: np.ndarray) -> np.ndarray:
    slopes = tuple(land.structure.predictor.dense[j] for j in land.structure.amplitudes)
    return land.problem.model.values(slopes, land.rows, point[:-1])
