"""Corners and jumps. The cost has a dip between every two rows, and derivatives see only their own."""

import numpy as np

from fitline.search.draws import dice
from fitline.search.landscape import Landscape
from fitline.search.structure import Kink

_NEAR, _FAR = 10, 8
_JOINT_MOVES = 128
_MOST_SWEEPS = 16
_ROUNDING = 1e-11


def slide_kinks(land: Landscape, point: np.ndarray) -> np.ndarray:
    """Try each kink between other rows, and on them, for as long as that lowers the cost."""
    kinks, point = land.structure.kinks, point.copy()
    moves = [kinks] * (len(kinks) > 1) + [[kink] for kink in kinks]
    cost = land.descend(point[None], 30)[0]
    for sweep in range(_MOST_SWEEPS):
        before = cost
        for moved in moves:
            points = _placings(land, moved, point, sweep)
            held = land.holding([kink.parameter for kink in moved])
            costs = held.descend(points, 3 if held.structure.nonlinear else 0)
            points = points[costs.argsort(kind="stable")[:4]]
            held.descend(points, 30)
            costs = land.descend(points, 12)
            if len(costs) and costs.min() <= cost + _ROUNDING * abs(cost):  # a tie centres a jump in its gap
                cost, point = costs.min(), points[costs.argmin()]
        if not cost < before - _ROUNDING * abs(before):
            break
    return point


def _placings(land: Landscape, kinks: list[Kink], point: np.ndarray, sweep: int) -> np.ndarray:
    """Copies of `point` with one kink at each of its stops, or with several at random ones."""
    stops = {kink.parameter: _stops(land, kink, point) for kink in kinks}
    if len(kinks) == 1:
        ((j, values),) = stops.items()
        points = point[None].repeat(len(values), axis=0)
        points[:, j] = values
    else:
        points = point[None].repeat(_JOINT_MOVES, axis=0)
        for (j, values), rolls in zip(stops.items(), dice(len(stops), _JOINT_MOVES, sweep), strict=True):
            nearest = np.append(values[np.abs(values - point[j]).argsort()], point[j])
            points[:, j] = nearest[(rolls**3 * len(nearest)).astype(int)]
        points[::2] = (points[::2] + point) / 2  # a centre and a width each go half way to move one edge
    points[:, :-1] = land.problem.within_bounds(points[:, :-1])
    return points


def _stops(land: Landscape, kink: Kink, point: np.ndarray) -> np.ndarray:
    """Midway between rows, then on rows: each of the nearest, and ever fewer further off."""
    crossings = land.problem.values(land.rows, point[:-1], kink.crossing)[0]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    reach = np.append(np.arange(_NEAR), _NEAR * (2 + len(crossings) / (8 * _NEAR)) ** np.linspace(0, 1, _FAR))
    places = np.unique(crossings.searchsorted(point[kink.parameter]) + np.append(reach, -reach).astype(int))
    places = places[(places > 0) & (places < len(crossings))]
    return np.append((crossings[places - 1] + crossings[places]) / 2, crossings[places])
