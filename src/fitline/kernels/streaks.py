"""Von Neumann's test: are neighbouring residuals more alike than chance would make them?"""

import math

import numpy as np

from fitline.kernels.cholesky import dot
from fitline.kernels.compiler import kernel
from fitline.kernels.simd import pointer

_LEAST_POINTS = 8
_LEAST_CORRELATION = 0.25  # less would hardly change the standard errors
_BEYOND_CHANCE = 3.2  # standard deviations


def find_streaks(residuals: np.ndarray) -> np.ndarray:
    """For curves × points in order, two rows: each curve's correlation in standard deviations of chance,
    and 1 where that is beyond chance, large enough to matter, and not the work of a few pairs.
    """
    found = np.zeros((2, len(residuals)))
    if residuals.shape[1] >= _LEAST_POINTS:
        _test_each(np.ascontiguousarray(residuals), found)
    return found


@kernel
def _test_each(residuals: np.ndarray, found: np.ndarray) -> None:
    curves, count = residuals.shape
    chance = math.sqrt((count - 2) / (count * count - 1.0)) * (1 - 2 / count)
    for curve in range(curves):
        r = pointer(residuals) + curve * count
        lagged = dot(r, r + 1, 0, count - 1)
        correlation = (lagged + (r[0] * r[0] + r[count - 1] * r[count - 1]) / 2) / dot(r, r, 0, count)
        pointer(found)[curve] = correlation * math.sqrt(count)
        if lagged > 0 and correlation >= _LEAST_CORRELATION and correlation >= _BEYOND_CHANCE * chance:
            concentration = 0.0  # one over the number of pairs that carry the correlation
            for i in range(count - 1):
                share = r[i] * r[i + 1] / lagged
                concentration += share * share
            pointer(found)[curves + curve] = (
                1.0 if concentration * (9.0 if count > 56 else 0.16 * count) < 1 else 0.0
            )
