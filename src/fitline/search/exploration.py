"""The search itself: rounds of drawing many points and polishing the best, until the answer is plain."""

import math
from typing import NamedTuple

import numpy as np

from fitline.inference.residuals import runs_in_streaks
from fitline.search.draws import dice, draw, into_bounds
from fitline.search.landscape import Landscape
from fitline.search.soundness import handicap, is_sound

_ROWS_SCREENED = 256
_DRAWS, _SHORTLIST, _FINALISTS = 96, 12, 4
_FIRST_STEPS, _LAST_STEPS = 4, 60
_MOST_ROUNDS = 24
_SAME_COST = 1e-6


class Found(NamedTuple):
    point: np.ndarray
    cost: float = math.inf
    handicap: float = 0.0

    @property
    def merit(self) -> float:
        return self.cost + self.handicap


def explore(land: Landscape, base: np.ndarray, effort: float) -> Found:
    """The best point found. `base` gives the held parameters."""
    structure, best, idle = land.structure, Found(base), 0
    residuals = land.residuals(None)
    rounding = 1e-26 * land.problem.magnitude
    for seed in range(math.ceil(_MOST_ROUNDS * effort)):
        screen = land.thinned(_ROWS_SCREENED << min(idle // 2, 2), residuals)
        points, costs = _finalists(land, screen, best, residuals, seed)
        found = _soundest(land, points, costs)
        gained = found.merit + _SAME_COST * abs(found.merit) + rounding < best.merit
        idle = 0 if gained and found.merit + 0.1 * handicap(land, found.cost) / 16 < best.merit else idle + 1
        if gained:
            best, residuals = found, land.residuals(found.point)
        if best.cost == math.inf:
            continue
        if abs(best.cost) <= rounding or not structure.nonlinear:
            break
        agreeing = np.count_nonzero(costs <= best.cost + _SAME_COST * abs(best.cost))
        doubtful = best.handicap > 0 or runs_in_streaks(residuals)
        if idle >= effort * _patience(land, doubtful, agreeing):
            break
    return best


def _patience(land: Landscape, doubtful: bool, agreeing: int) -> int:
    """How many rounds in a row must bring nothing better."""
    structure = land.structure
    rugged = len(structure.nonlinear) > 2 or bool(structure.swaps or structure.kinks)
    if doubtful:
        return 6 if rugged else 3
    return 2 * rugged + (agreeing < 3)


def _finalists(
    land: Landscape, screen: Landscape, best: Found, residuals: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Local minima from this round's draws, and their costs."""
    structure = land.structure
    groups = structure.groups if best.cost < math.inf else []
    count = _DRAWS * min(4, max(1, len(structure.nonlinear) - 1))
    fresh = draw(land, best.point, land.residuals(None) if seed % 2 == 0 and seed else residuals, count, seed)
    families = [fresh]
    for group in groups:
        varied = best.point[None].repeat(count, axis=0)
        varied[:, group] = fresh[:, group]
        families.append(varied)
    if best.cost < math.inf:
        families.append(_shaken(land, best.point, seed))
    kept = max(_SHORTLIST // 2, _SHORTLIST * (1 + (seed > 0)) // len(families))
    points = np.concatenate([_lowest(screen, family, 0, kept) for family in families])
    points = _lowest(screen, points, _FIRST_STEPS, max(_FINALISTS, len(points) // 4))
    if screen is not land:
        points = _lowest(screen, points, _LAST_STEPS, 3)
    return points, land.descend(points, _LAST_STEPS)


def _shaken(land: Landscape, point: np.ndarray, seed: int) -> np.ndarray:
    """Neighbours of a point, with some parameters scaled or negated: no reading of the formula is needed."""
    nonlinear = land.structure.nonlinear
    rolls = dice(len(nonlinear), _DRAWS // 2, seed).T
    points = point[None].repeat(len(rolls), axis=0)
    points[:, nonlinear] *= np.exp(24 * (rolls - 0.5) ** 3) * np.where(rolls * 997 % 1 < 0.15, -1, 1)
    return into_bounds(land, points, seed)


def _lowest(land: Landscape, points: np.ndarray, steps: int, count: int) -> np.ndarray:
    return points[land.descend(points, steps).argsort(kind="stable")[:count]]


def _soundest(land: Landscape, points: np.ndarray, costs: np.ndarray) -> Found:
    best = Found(points[0])
    for k in costs.argsort(kind="stable"):
        if not costs[k] < best.merit:
            break
        found = Found(points[k], costs[k], 0.0 if is_sound(land, points[k]) else handicap(land, costs[k]))
        best = found if found.merit < best.merit else best
    return best
