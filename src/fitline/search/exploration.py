"""The search itself: rounds of drawing many points and polishing the best, until the answer is plain."""

import math
from typing import NamedTuple

import numpy as np

from fitline.inference.residuals import runs_in_streaks
from fitline.search.draws import dice, draw, into_bounds
from fitline.search.landscape import SAME_COST, Landscape
from fitline.search.soundness import chance_gain, is_faint, is_sound, misses_a_wave, terms_cancel

_ROWS_SCREENED = 256
_DRAWS, _SHORTLIST, _FINALISTS = 96, 12, 4
_FIRST_STEPS, _LAST_STEPS = 4, 60
_MOST_ROUNDS = 24
_RESTART_AFTER = 2  # idle rounds


class Found(NamedTuple):
    point: np.ndarray
    cost: float = math.inf
    handicap: float = 0.0  # for a pole or a spike, so that a sound optimum of nearly equal cost wins

    @property
    def merit(self) -> float:
        return self.cost + self.handicap

    def beats(self, other: "Found", margin: float) -> bool:
        return self.merit + margin * abs(self.merit) < other.merit


def explore(land: Landscape, base: np.ndarray, effort: float) -> Found:
    """The best point found. `base` gives the held parameters.

    Each round tries new points, and variations on the current one. That can be stuck with two terms
    doing the work of one, so when rounds bring nothing a fresh point takes its place.
    """
    best = current = Found(base)
    residuals = unexplained = land.residuals(None)
    groups, idle, stuck = len(land.structure.groups), 0, 0
    doubtful = True
    for seed in range(math.ceil((_MOST_ROUNDS + 2 * groups) * effort)):
        screen = land.thinned(max(_ROWS_SCREENED, 20 * len(base)) << min(idle // 2, 2), residuals)
        points, costs = _finalists(land, screen, current, residuals, seed)
        found = _soundest(land, points, costs)
        margin = 0.1 / (2 + groups) if doubtful else min(0.01, 1 / land.rows.count)
        idle = 0 if found.beats(best, margin) else idle + 1
        stuck = 0 if found.beats(current, margin) else stuck + 1
        if found.beats(current, SAME_COST):
            current, residuals = found, land.residuals(found.point)
        if current.beats(best, SAME_COST):
            best = current
            doubtful = _is_doubtful(land, best, residuals)
        if abs(best.cost) <= 1e-26 * land.problem.magnitude or not land.structure.nonlinear:
            break
        agreeing = int(np.count_nonzero(costs <= best.cost + SAME_COST * abs(best.cost)))
        if best.cost < math.inf and idle >= effort * _patience(land, doubtful, agreeing):
            break
        if stuck >= _RESTART_AFTER + groups // 4:
            current, residuals = Found(base), unexplained
    return best


def _is_doubtful(land: Landscape, found: Found, residuals: np.ndarray) -> bool:
    squares = residuals * residuals
    return (
        found.handicap > 0
        or squares.max() > (2 * math.log(len(squares)) + 8) * squares.mean()  # a feature of a row or two
        or runs_in_streaks(residuals)
        or is_faint(land, found.point, residuals)
        or terms_cancel(land, found.point)
        or misses_a_wave(land, found.point, residuals, 0.2)
    )


def _patience(land: Landscape, doubtful: bool, agreeing: int) -> int:
    """How many rounds in a row must bring nothing better."""
    structure = land.structure
    size = len(structure.nonlinear)
    rugged = bool(structure.swaps or structure.waves or structure.kinks)
    if doubtful or (rugged and land.rows.count < 5 * len(structure.free)):  # too few rows to show a pattern
        return min(10, 2 * size + bool(structure.waves))
    return rugged + (size > 3) + (agreeing < 3)


def _finalists(
    land: Landscape, screen: Landscape, current: Found, residuals: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Local minima from this round's draws, and their costs."""
    structure = land.structure
    # Frequencies that modulate each other must be right in the same draw.
    batches = 8 if structure.modulated else min(3, max(1, len(structure.nonlinear) - 1))
    fresh = draw(land, current.point, residuals, _DRAWS * batches, seed)
    families = [fresh]
    if current.cost < math.inf:
        families += [_shaken(land, current.point, seed), structure.swapped(current.point)]
        families += [_redrawn(current.point, group, fresh) for group in structure.groups]
    kept = max(_FINALISTS, _SHORTLIST * (1 + (seed > 0)) // len(families))
    points = np.concatenate([_lowest(screen, family, 0, kept) for family in families])
    points = _lowest(screen, points, _FIRST_STEPS, max(_FINALISTS, len(points) // 4))
    if screen is land:
        return points, land.descend(points, _LAST_STEPS)
    points = _lowest(screen, points, _LAST_STEPS, 3)
    return points, land.descend(points, _FIRST_STEPS + _LAST_STEPS * screen.rows.count // land.rows.count)


def _redrawn(point: np.ndarray, group: list[int], fresh: np.ndarray) -> np.ndarray:
    points = point[None].repeat(_DRAWS, axis=0)
    points[:, group] = fresh[:_DRAWS, group]
    return points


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
        share = 0.0 if is_sound(land, points[k]) else chance_gain(land.rows.count)
        found = Found(points[k], costs[k], share * abs(costs[k]))
        best = found if found.merit < best.merit else best
    return best
