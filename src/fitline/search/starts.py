"""Find a start, or judge the user's, and go from there to the minimum."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise_from_afar
from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE
from fitline.inference.residuals import is_exact, pattern
from fitline.notes import Note
from fitline.search.equivalents import may_have_strayed, natural
from fitline.search.exploration import explore
from fitline.search.kinks import slide_kinks
from fitline.search.landscape import Landscape
from fitline.search.soundness import is_faint, is_sound
from fitline.search.structure import structure_of
from fitline.solvers.newton import NOT_FINITE

_ROWS_SEARCHED = 16_384
_SAMPLES = ((_ROWS_SEARCHED, 1.0), (1 << 20, 0.25))  # rows, and the share of the effort spent on them
_ROWS_FOR_KINKS = 1_000_000
_ROWS_COMPARED = 256
_SINGULAR = 1e12  # of variance inflation


def find_minimum(problem: Problem, start: np.ndarray, search: bool = True) -> Solution:
    """The settled minimum of a smooth loss at a fixed scale. `start` is NaN where the user gave none."""
    given = start.tolist()
    complete = not any(map(math.isnan, given))
    if not search or problem.model.predictor.linear:
        return _descend(problem, start if complete else np.where(np.isnan(start), 1.0, start))
    structure = structure_of(problem)
    if complete and not structure.kinks:
        solution = _descend(problem, start)
        if solution.converged and may_have_strayed(structure, solution.point.tolist(), given):
            solution = _nearest_equivalent(problem, solution, start)
    else:
        solution = _descend(problem, best_start(problem, start))
        if not complete and all(math.isnan(given[j]) for j in structure.nonlinear):
            return solution
    return _second_opinion(problem, solution, start)


def best_start(problem: Problem, start: np.ndarray, effort: float = 1.0) -> np.ndarray:
    """A point at or very near the best minimum that keeps to `start`, which is NaN where nothing is given.

    It runs on the calling thread. `effort` scales how long it goes on: near 0, it is one round of draws.
    """
    return _searched(problem, start, start, effort)


def _searched(problem: Problem, kept: np.ndarray, start: np.ndarray, effort: float = 1.0) -> np.ndarray:
    """Search around the values in `kept`, and take the equivalent nearest to `start`."""
    structure, missing = structure_of(problem), np.isnan(kept)
    base = problem.inputs(problem.within_bounds(np.where(missing, 1.0, kept)))
    if problem.model.predictor.linear:
        return base[: len(start)]
    pinned = [j for j in structure.nonlinear if not missing[j]]
    with np.errstate(all="ignore"):
        for count, share in _SAMPLES:
            land = Landscape.of(problem, count)
            point = explore(land.holding(pinned) if pinned else land, base, effort * share).point
            if pinned:
                land.descend(point[None], 60)
            # A sample can miss a narrow peak or a weak wave.
            if count >= problem.source.count or (
                is_sound(land, point) and not is_faint(land, point, land.residuals(point))
            ):
                break
        if structure.kinks:
            point = slide_kinks(land, point)
            if problem.source.count > land.rows.count:
                point = slide_kinks(Landscape(problem, problem.source.sample(_ROWS_FOR_KINKS)), point)
        return natural(land.thinned(_ROWS_COMPARED, land.curve(point)), point, start)[:-1]


def _descend(problem: Problem, point: np.ndarray) -> Solution:
    return settle(problem, minimise_from_afar(problem, problem.within_bounds(point)))


def _nearest_equivalent(problem: Problem, solution: Solution, start: np.ndarray) -> Solution:
    with np.errstate(all="ignore"):
        point = natural(Landscape.of(problem, 4 * _ROWS_COMPARED), problem.inputs(solution.point), start)[:-1]
    if (point == solution.point).all():
        return solution
    moved = _descend(problem, point)
    return solution if _is_lower(problem, solution, moved) else moved


def _second_opinion(problem: Problem, solution: Solution, start: np.ndarray) -> Solution:
    """Replace a start that failed. If it only led to a poor fit, name a better one."""
    failure = _failure(problem, solution)
    if failure is None and pattern(problem, solution) is None:
        return solution
    held_only = start.copy()
    held_only[list(structure_of(problem).free)] = math.nan
    found = _descend(problem, _searched(problem, held_only, start))
    finished = found.converged and not solution.converged and not _is_lower(problem, solution, found)
    if not finished and not _is_lower(problem, found, solution):
        return solution
    if failure := failure or _unsoundness(problem, solution):
        message = f"The start given {failure}, so a search found these values instead. Leave the start out."
        return replace(found, notes=(Note("start_improved", message),))
    values = ", ".join(
        f"{name} = {value:.6g}" for name, value in zip(problem.model.names, found.point, strict=True)
    )
    message = (
        "The start given leads to a local optimum that misses a pattern in the data. A search found a better "
        f"fit at {values}, with {found.cost / solution.cost:.3g} times the cost. Leave the start out to get it."
    )
    return replace(solution, notes=(Note("poor_fit", message),))


def _is_lower(problem: Problem, first: Solution, second: Solution) -> bool:
    return first.cost + 1e-6 * abs(first.cost) < second.cost and not is_exact(problem, second)


def _failure(problem: Problem, solution: Solution) -> str | None:
    """What went wrong, if anything. The formula may be to blame: then the search finds nothing lower."""
    if solution.status == NOT_FINITE:
        return "makes the formula or its loss infinite or undefined"
    if not solution.converged:
        return "did not converge"
    if solution.inflation > _SINGULAR or len(solution.null_space):
        return "led to a point where a parameter has no effect of its own"
    if _explains_nothing(problem, solution):
        return "led to a curve that explains next to nothing"
    return None


def _unsoundness(problem: Problem, solution: Solution) -> str | None:
    with np.errstate(all="ignore"):
        sound = is_sound(Landscape.of(problem, _ROWS_SEARCHED), problem.inputs(solution.point))
    return None if sound else "led to a pole or a spike among the data"


def _explains_nothing(problem: Problem, solution: Solution) -> bool:
    """Whether the curve is hardly closer than a constant, or no closer than chance would bring it."""
    rows = problem.source.sample(4096)
    if problem.loss.family == "squared" and problem.weight is ONE and rows is problem.source.rows:
        left, whole = solution.cost, problem.source.spreads((problem.response,))[0].squares
    else:
        observed, residuals, weights = problem.values(
            rows, solution.point, problem.response, problem.loss.residual, problem.weight
        )
        centred = observed - np.average(observed, weights=weights)
        left, whole = weights.dot(residuals**2), weights.dot(centred**2)
    return whole - left < whole * min(0.5, max(0.05, (10 + 2 * len(solution.point)) / rows.count))
