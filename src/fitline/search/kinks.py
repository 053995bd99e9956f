"""Corners and jumps. The cost has a dip between every two rows, and derivatives see only their own."""

import numpy as np

from fitline.search.landscape import Landscape
from fitline.search.structure import Kink

_NEAR, _FAR = 12, 24
_MOST_SWEEPS = 12


def slide_kinks(land: Landscape, point: np.ndarray) -> np.ndarray:
    """Try each kink between other rows, and on them, for as long as that lowers the cost."""
    points = point[None].copy()
    cost, point = land.descend(points, 30)[0], points[0]
    holding = [
        Landscape(land.problem.holding(np.array([kink.index])), land.rows) for kink in land.structure.kinks
    ]
    for _ in range(_MOST_SWEEPS):
        before = cost
        for kink, held in zip(land.structure.kinks, holding, strict=True):
            points = _placings(land, kink, point)
            costs = held.descend(points, 8 if held.structure.nonlinear else 1)
            points = points[costs.argsort(kind="stable")[:6]]
            costs = land.descend(points, 30)
            if len(costs) and costs.min() < cost - 1e-12 * abs(cost):
                cost, point = costs.min(), points[costs.argmin()]
        if not cost < before:
            break
    return point


def _placings(land: Landscape, kink: Kink, point: np.ndarray) -> np.ndarray:
    """Midway between rows, then on rows: each of the nearest, and ever fewer further off."""
    crossings = land.problem.values(land.rows, point[:-1], kink.crossing)[0]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    reach = np.append(np.arange(_NEAR), np.geomspace(_NEAR, _NEAR + len(crossings) // 8, _FAR).astype(int))
    places = np.unique(crossings.searchsorted(point[kink.index]) + np.append(reach, -reach))
    places = places[(places > 0) & (places < len(crossings))]
    values = np.append((crossings[places - 1] + crossings[places]) / 2, crossings[places])
    points = point[None].repeat(len(values), axis=0)
    points[:, kink.index] = values
    points[:, :-1] = land.problem.within_bounds(points[:, :-1])
    return points
