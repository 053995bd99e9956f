"""A start that gives some of the parameters, and so says which optimum is meant."""

import numpy as np

from fitline.search.draws import draw
from fitline.search.exploration import explore
from fitline.search.landscape import Landscape
from fitline.search.soundness import fits_somewhere, is_sound

_STEPS = 60
_DRAWS = 96
_NEAR = 0.1  # of the data's span


def explore_around(land: Landscape, base: np.ndarray, given: list[int], effort: float) -> np.ndarray:
    """Search for the others with the `given` parameters held as in `base`, then free them all."""
    held = land.holding(given)
    point = explore(held, base, effort).point
    land.descend(point[None], _STEPS)
    positions = {j: along for j, along in land.structure.positions.items() if j in given}
    if not positions or not held.structure.nonlinear:
        return point
    placed = list(positions)
    reach = _NEAR * np.ptp(land.problem.values(land.rows, base[:-1], *positions.values()), axis=1)

    def is_meant(point: np.ndarray) -> bool:
        stayed = (np.abs(point[placed] - base[placed]) <= reach).all()
        return bool(stayed) and is_sound(land, point) and fits_somewhere(land, point)

    if is_meant(point):
        return point
    # A larger feature has had its way, but there may be a smaller one where the start points.
    residuals = land.residuals(point)
    points = draw(held, base, residuals, _DRAWS, 0)
    costs = land.thinned(512, residuals).descend(points, _STEPS)
    return next(filter(is_meant, points[costs.argsort(kind="stable")]), point)
