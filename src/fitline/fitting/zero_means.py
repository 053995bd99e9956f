"""Counts whose mean is a formula with parameters: the best curve may touch 0 where a count is 0."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from fitline.engines.conditioning import inverse_root, on_bound, settle
from fitline.engines.continuation import ahead, joined_history, next_stage
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import remeasured
from fitline.formula.expression import Expr
from fitline.formula.losses import F, Y, with_barrier
from fitline.inference.covariance import design_of
from fitline.models.model import Predictor
from fitline.notes import Note
from fitline.solvers.newton import CONVERGED, HELD, NOT_FINITE

TOUCHING = 1e-6  # a mean this small may be on the edge
_SHRINK = 0.1
_BARRIERS = (1e-2 * _SHRINK ** np.arange(9)).tolist()
_NOTE = Note(
    "at_bound",
    "The fitted mean touches 0, its lower limit, on a row whose count is 0. The standard errors treat it as "
    "fixed there, so they are too small. Use a formula that stays above 0, or bound its baseline at 0.",
)


@lru_cache(maxsize=128)
def edge_probes(predictor: Predictor) -> tuple[Expr, ...]:
    """The mean's slope by each parameter, then the same as a share of the mean where the count is 0."""
    inverse = Y.call("eq", 0) / F.call("max", 1e-200)
    return (*predictor.dense, *(slope * inverse for slope in predictor.dense))


def is_on_edge(problem: Problem, points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From the largest size of each of `edge_probes`: whether a tiny move would take a mean below 0.

    A tail that only fades is no edge, since its slopes fade with it.
    """
    slopes, shares = np.split(sizes, 2, axis=-1)
    free = (problem.constraints[HELD] == 0) & ~on_bound(problem, points)
    return (free & (shares * TOUCHING > slopes)).any(axis=-1)


def _touches(problem: Problem, point: np.ndarray) -> bool:
    if not problem.spreads(point, F)[0].low < TOUCHING:
        return False
    spreads = problem.spreads(point, *edge_probes(problem.model.predictor))
    return bool(is_on_edge(problem, point, np.array([spread.magnitude for spread in spreads])))


def along_the_edge(problem: Problem, found: Solution) -> Solution:
    """Newton's step stops where it meets the edge. Behind a shrinking barrier it can slide along it."""
    if found.status == NOT_FINITE or not _touches(problem, found.point):
        return found
    stages: list[Solution] = []
    guess, barred = found.point, replace(problem, loss=with_barrier(problem.loss))
    for height in _BARRIERS:
        stages.append(next_stage(_minimum, replace(barred, scale=height), guess, stages))
        guess = ahead(problem, stages, _SHRINK)
    best = remeasured(problem, replace(stages[-1], history=joined_history([found, *stages])))
    if not best.cost <= found.cost + TOUCHING:
        return replace(found, notes=(*found.notes, _NOTE))
    if any(stage.converged for stage in stages[-4:]):  # the last ones may be lost in rounding
        best.status = CONVERGED
    # The edge makes the curvature nearly singular, so what is undetermined is read from the design.
    design = design_of(problem, best.point)
    best.inflation, best.null_space = design.inflation, design.null_space
    best.root = inverse_root(problem, best.point, problem.loss.curvatures[0]).root
    best.notes = found.notes + (_NOTE,) * _touches(problem, best.point)
    return best


def _minimum(stage: Problem, guess: np.ndarray) -> Solution:
    return settle(stage, minimise(stage, guess))
