"""Corners and jumps. The cost has a dip between every two rows, and derivatives see only their own."""

from collections.abc import Iterator

import numpy as np

from fitline.search.draws import dice
from fitline.search.landscape import Landscape
from fitline.search.structure import Kink

_NEAR, _FAR = 10, 8
_JOINT_MOVES = 128
_MOST_SWEEPS = 16


def slide_kinks(land: Landscape, point: np.ndarray) -> np.ndarray:
    """Try each kink between other rows, and on them, for as long as that lowers the cost."""
    points = point[None].copy()
    cost, point = land.descend(points, 30)[0], points[0]
    for sweep in range(_MOST_SWEEPS):
        before = cost
        for moved, points in _placings(land, point, sweep):
            held = land.holding(moved)
            points[:, :-1] = land.problem.within_bounds(points[:, :-1])
            points = points[
                held.descend(points, 3 if held.structure.nonlinear else 0).argsort(kind="stable")[:4]
            ]
            held.descend(points, 30)
            costs = land.descend(points, 12)
            if len(costs) and costs.min() < cost - 1e-10 * abs(cost):
                cost, point = costs.min(), points[costs.argmin()]
        if not cost < before:
            break
    return point


def _placings(land: Landscape, point: np.ndarray, sweep: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Parameters, and copies of `point` with them moved: one at a time, then all at once."""
    choices = {}
    for kink in land.structure.kinks:
        choices[kink.index] = values = _stops(land, kink, point)
        points = point[None].repeat(len(values), axis=0)
        points[:, kink.index] = values
        yield [kink.index], points
    if len(choices) > 1:
        points = point[None].repeat(_JOINT_MOVES, axis=0)
        for (j, values), rolls in zip(choices.items(), dice(len(choices), _JOINT_MOVES, sweep), strict=True):
            nearest = np.append(values[np.abs(values - point[j]).argsort()], point[j])
            points[:, j] = nearest[(rolls**3 * len(nearest)).astype(int)]
        points[::2] = (points[::2] + point) / 2  # a centre and a width each go half way to move one edge
        yield list(choices), points


def _stops(land: Landscape, kink: Kink, point: np.ndarray) -> np.ndarray:
    """Midway between rows, then on rows: each of the nearest, and ever fewer further off."""
    crossings = land.problem.values(land.rows, point[:-1], kink.crossing)[0]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    reach = np.append(np.arange(_NEAR), _NEAR * (2 + len(crossings) / (8 * _NEAR)) ** np.linspace(0, 1, _FAR))
    places = np.unique(crossings.searchsorted(point[kink.index]) + np.append(reach, -reach).astype(int))
    places = places[(places > 0) & (places < len(crossings))]
    return np.append((crossings[places - 1] + crossings[places]) / 2, crossings[places])
