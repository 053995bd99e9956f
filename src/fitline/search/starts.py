"""From no start, or part of one, to the minimum in its natural form."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import on_bound, settle
from fitline.engines.minimise import minimise_from_afar
from fitline.engines.problem import Problem, Solution
from fitline.errors import listed
from fitline.inference.residuals import is_exact
from fitline.search.equivalents import natural
from fitline.search.exploration import explore
from fitline.search.kinks import slide_kinks
from fitline.search.landscape import SAME_COST, Landscape
from fitline.search.partial import explore_around
from fitline.search.soundness import is_faint, is_sound
from fitline.search.structure import structure_of

ROWS_SEARCHED = 16_384
_SAMPLES = ((ROWS_SEARCHED, 1.0), (1 << 20, 0.25))  # rows, and the share of the effort spent on them
_ROWS_FOR_CORNERS, _ROWS_FOR_JUMPS = 100_000, 4_000_000
_ROWS_COMPARED = 256


def best_start(problem: Problem, start: np.ndarray, effort: float = 1.0) -> np.ndarray:
    """A point at or very near the best minimum that keeps to `start`, which is NaN where nothing is given.

    It runs on the calling thread. `effort` scales how long it goes on: near 0, it is one round of draws.
    """
    return _best_point(problem, start, start, effort)


def searched(problem: Problem, kept: np.ndarray, start: np.ndarray) -> Solution:
    """The best minimum around the values in `kept`, in the form nearest to `start`."""
    point = _best_point(problem, kept, start, 1.0)
    solution = local_minimum(problem, point)
    moved = (np.abs(solution.point - point) > 1e-3 * np.abs(point))[structure_of(problem).nonlinear].any()
    return in_natural_form(problem, solution, start) if moved else solution


def _best_point(problem: Problem, kept: np.ndarray, start: np.ndarray, effort: float) -> np.ndarray:
    missing = np.isnan(kept)
    point = problem.within_bounds(np.where(missing, 1.0, kept))
    if problem.model.predictor.linear:
        return point
    structure, base = structure_of(problem), problem.inputs(point)
    pinned = [j for j in structure.nonlinear if not missing[j]]
    with np.errstate(all="ignore"):
        for count, share in _SAMPLES:
            land = Landscape.of(problem, count)
            point = (
                explore_around(land, base, pinned, effort * share)
                if pinned
                else explore(land, base, effort * share).point
            )
            if count >= problem.source.count or _sample_sufficed(land, point):
                break
        if structure.kinks:
            point = slide_kinks(land, point)
            if land.rows.count < problem.source.count:
                rows = problem.source.sample(_ROWS_FOR_JUMPS if structure.jumps else _ROWS_FOR_CORNERS)
                point = slide_kinks(Landscape(problem, rows), point)
        return natural(land.thinned(_ROWS_COMPARED, land.curve(point)), point, start)[:-1]


def _sample_sufficed(land: Landscape, point: np.ndarray) -> bool:
    """A sample can miss a narrow peak or a weak wave."""
    return is_sound(land, point) and not is_faint(land, point, land.residuals(point))


def local_minimum(problem: Problem, point: np.ndarray) -> Solution:
    """The settled minimum that `point` leads to, on all the rows."""
    predictor, point = problem.model.predictor, problem.within_bounds(point)
    if not predictor.linear and predictor.kinked and (jumps := structure_of(problem).jumps):
        names = tuple(problem.model.names[j] for j in jumps)
        remark = f"No standard error for {listed(names)}: a jump fits as well anywhere between two rows."
        return replace(
            local_minimum(problem.holding(np.array(jumps)), point), unbounded=names, remarks=(remark,)
        )
    solution = minimise_from_afar(problem, point)
    if solution.inflation == math.inf and not predictor.linear:
        solution = _off_flat_bounds(problem, solution, point)
    return settle(problem, solution)


def _off_flat_bounds(problem: Problem, solution: Solution, start: np.ndarray) -> Solution:
    """A step can pin a width on its bound at 0, where its slope vanishes, so that it never leaves."""
    stuck = on_bound(problem, solution.point) & (solution.point != start)
    if stuck.any():
        stuck &= [
            slope.magnitude == 0 for slope in problem.spreads(solution.point, *problem.model.predictor.dense)
        ]
    if not stuck.any():
        return solution
    again = minimise_from_afar(problem, np.where(stuck, start, solution.point))
    return again if is_lower(problem, again, solution) else solution


@np.errstate(all="ignore")
def natural_point(problem: Problem, point: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The parameters nearest to `start` that give the same curve as `point`."""
    return natural(Landscape.of(problem, 4 * _ROWS_COMPARED), problem.inputs(point), start)[:-1]


def in_natural_form(problem: Problem, solution: Solution, start: np.ndarray) -> Solution:
    """The same minimum, at its `natural_point`."""
    point = natural_point(problem, solution.point, start)
    if (point == solution.point).all():
        return solution
    moved = local_minimum(problem, point)
    return solution if is_lower(problem, solution, moved) else moved


def is_lower(problem: Problem, first: Solution, second: Solution) -> bool:
    return first.cost + SAME_COST * abs(first.cost) < second.cost and not is_exact(problem, second)
