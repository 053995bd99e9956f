"""Optima that are lowest by an accident: a pole among the data, or a spike on one row."""

import numpy as np

from fitline.search.landscape import Landscape

_SPIKE = 0.999  # of a parameter's whole effect, in one row
_CHANCE_GAIN = 16  # the most noise variances that such an accident is likely to save


def is_sound(land: Landscape, point: np.ndarray) -> bool:
    structure = land.structure
    slopes = structure.predictor.dense
    values = land.problem.model.values((*slopes, *structure.divisors), land.rows, point[:-1])
    divisors, effects = values[len(slopes) :], values[structure.linear] ** 2
    if len(divisors) and ((divisors.min(axis=1) < 0) & (divisors.max(axis=1) > 0)).any():
        return False
    return not (effects.max(axis=1) >= _SPIKE * effects.sum(axis=1)).any()


def handicap(land: Landscape, cost: float) -> float:
    """How much lower an unsound optimum must be than a sound one."""
    return abs(cost) * min(1.0, _CHANCE_GAIN / land.rows.count)
