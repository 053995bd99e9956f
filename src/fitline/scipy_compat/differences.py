"""Forward differences, each step sized by how strongly its parameter moved the curve the last time.

A step in proportion to the parameter, which is usual, is lost in rounding when that is near zero, and
strides over a narrow peak when it is a position far from zero.
"""

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from fitline.scipy_compat.curve import Curve, sum_of_squares


class Differences:
    def __init__(self, curve: Curve, low: np.ndarray, high: np.ndarray, options: Mapping[str, Any]) -> None:
        self.curve, self.limits = curve, list(zip(low.tolist(), high.tolist(), strict=True))
        self.share = math.sqrt(max(curve.precision, options.get("epsfcn") or 0.0))
        self.chosen = options.get("diff_step")  # the user's own relative steps
        self.typical = [abs(value) or 1.0 for value in curve.first.tolist()]
        self.sized_at = [math.inf] * len(self.typical)
        self.steps = [self.share * typical for typical in self.typical]

    def __call__(self, point: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Parameters × rows, whitened. `values` are the function's at `point`."""
        curve, moved, places = self.curve, list(point), point.tolist()
        slopes = np.empty((len(point), len(values)))
        values = values.copy()  # the function may write each result into the same array
        steps = self.steps if self.chosen is None else self.chosen * np.where(point == 0, 1.0, point)
        for j, (slope, step, (low, high)) in enumerate(zip(slopes, steps, self.limits, strict=True)):
            at = moved[j]
            moved[j] = at + step
            if not low <= moved[j] <= high:
                moved[j] = np.clip(at + math.copysign(step, (high - at) - (at - low)), low, high)
            np.subtract(curve.flat(curve.call(moved)), values, slope)
            slope *= 1 / (moved[j] - at)
            moved[j] = at
        slopes = curve.whitened(slopes)
        if any(abs(now - then) > abs(now) / 2 for now, then in zip(places, self.sized_at, strict=True)):
            self._resize(places, slopes, curve.whitened(values))
        return slopes

    def _resize(self, places: list[float], slopes: np.ndarray, values: np.ndarray) -> None:
        """Balance rounding against the curve's bending, which may be over a parameter's own size."""
        norms = [math.sqrt(sum_of_squares(slope)) for slope in slopes]
        sizes = list(map(max, map(abs, places), self.typical))
        # A function that returns residuals is small at the answer, though its rounding is not.
        height = max(math.sqrt(sum_of_squares(values)), min(map(operator.mul, norms, sizes)))
        self.sized_at = places
        for j, (norm, size) in enumerate(zip(norms, sizes, strict=True)):
            reach = height / norm if 0 < norm < math.inf else size  # changes the curve by its own height
            step = self.share * math.sqrt(reach * min(reach, size))
            self.steps[j] = min(max(step, 1e-13 * size), max(1e-3, self.share) * size)
