"""Corners and jumps. The cost has a dip between every two rows, and derivatives see only their own."""

import numpy as np

from fitline.search.draws import dice
from fitline.search.landscape import Landscape
from fitline.search.structure import Kink

_NEAR, _FAR = 10, 8
_JOINT_MOVES = 64
_MOST_SWEEPS = 16
_ROUNDING = 1e-11


def slide_kinks(land: Landscape, point: np.ndarray) -> np.ndarray:
    """Try each kink between other rows, and on them, for as long as that lowers the cost."""
    kinks, point = land.structure.kinks, point.copy()
    switches = (
        [kink for kink in kinks if kink.switch is each] for each in dict.fromkeys(k.switch for k in kinks)
    )
    moves = [(_at_random_stops, kinks)] * (len(kinks) > 1)
    moves += [(_past_nearest_rows, shared) for shared in switches if len(shared) > 1]
    moves += [(_at_each_stop, [kink]) for kink in kinks]
    cost = land.descend(point[None], 30)[0]
    for _ in range(_MOST_SWEEPS):
        before = cost
        for place, moved in moves:
            parameters, values = [kink.parameter for kink in moved], place(land, moved, point)
            points, held = point[None].repeat(values.shape[1], axis=0), land.holding(parameters)
            points[:, parameters] = values.T
            points[:, :-1] = land.problem.within_bounds(points[:, :-1])
            costs = held.descend(points, 3 if held.structure.nonlinear else 0)
            points = points[costs.argsort(kind="stable")[:4]]
            held.descend(points, 30)
            costs = land.descend(points, 12)
            if len(costs) and costs.min() <= cost + _ROUNDING * abs(cost):  # a tie centres a jump in its gap
                cost, point = costs.min(), points[costs.argmin()]
        if not cost < before - _ROUNDING * abs(before):
            break
    return point


def _at_each_stop(land: Landscape, kinks: list[Kink], point: np.ndarray) -> np.ndarray:
    """Midway between rows, then on rows: each of the nearest, and ever fewer further off."""
    (kink,) = kinks
    crossings = land.problem.values(land.rows, point[:-1], kink.crossing)[0]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    far = _NEAR * (2 + len(crossings) / (8 * _NEAR)) ** np.linspace(0, 1, _FAR)
    reach = np.append(np.arange(_NEAR), far).astype(int)
    places = np.unique(crossings.searchsorted(point[kink.parameter]) + np.append(reach, -reach))
    places = places[(places > 0) & (places < len(crossings))]
    return np.append((crossings[places - 1] + crossings[places]) / 2, crossings[places])[None]


def _at_random_stops(land: Landscape, kinks: list[Kink], point: np.ndarray) -> np.ndarray:
    """For kinks that can only move together."""
    chosen = []
    for kink, rolls in zip(kinks, dice(len(kinks), _JOINT_MOVES, 0), strict=True):
        stops = np.append(_at_each_stop(land, [kink], point), point[kink.parameter])
        nearest = stops[np.abs(stops - stops[-1]).argsort()]
        chosen.append(nearest[(rolls**3 * len(nearest)).astype(int)])
    return np.array(chosen)


def _past_nearest_rows(land: Landscape, kinks: list[Kink], point: np.ndarray) -> np.ndarray:
    """Each parameter of one switch takes an equal share: a centre and a width so move one edge alone."""
    now = point[[kink.parameter for kink in kinks], None]
    shifts = land.problem.values(land.rows, point[:-1], *(kink.crossing for kink in kinks)) - now
    return now + 1.001 * shifts[:, np.abs(shifts[0]).argsort()[: 4 * _NEAR]] / len(kinks)
