"""Cheap tests on whole stacks of residuals, which spare most curves the verdict of a single fit."""

import math

import numpy as np

from fitline.engines.conditioning import SAFE_INFLATION
from fitline.engines.problem import Problem
from fitline.fitting.zero_means import TOUCHING, edge_probes, is_on_edge
from fitline.formula.expression import ONE
from fitline.inference.outliers import suspect_size
from fitline.inference.residuals import MOST_COLUMNS_EXAMINED
from fitline.kernels.streaks import find_streaks
from fitline.many.stacks import Stack, evaluate, orders_of, reordered
from fitline.search.landscape import SAME_COST
from fitline.search.soundness import follows_feature, has_pole, has_spike
from fitline.search.structure import structure_of
from fitline.solvers.newton import CONVERGED, NOT_FINITE

STREAKY = 3.0  # a `streak` that chance seldom reaches
ROUNDING = 1e-20  # of the response's sum of squares: a smaller cost means nothing
_SATURATED = 1e-6
_EXTREME = 1e140  # of a sum of squares: the product of two columns within it is within the limits
_SPIKE = 0.999  # of a term's whole effect, in one row; a single fit's search takes less for a spike


def _row_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", left, right)


def examine(problem: Problem, stack: Stack, residuals: np.ndarray, found: np.ndarray) -> None:
    """Fill in `rss`; the response's `variation` about its mean; `streak`, how far neighbouring residuals
    are alike, in standard deviations of chance; and whether a single fit would call them `patterned`.
    """
    family, response = problem.loss.family, stack.values(problem.response)
    if problem.weight is ONE:
        centred = response - response.mean(axis=-1, keepdims=True)
        found["variation"], scaled = _row_dots(centred, centred), residuals
    else:
        weights = stack.values(problem.weight)
        centred = response - (_row_dots(response, weights) / weights.sum(axis=-1))[..., None]
        found["variation"], scaled = _row_dots(centred * weights, centred), residuals * np.sqrt(weights)
    found["rss"] = found["cost"] if family == "squared" else _row_dots(scaled, scaled)
    found["streak"] = found["patterned"] = 0
    found["cost"][found["status"] == NOT_FINITE] = np.inf
    if family != "squared" and problem.model.predictor.linear:  # a coefficient may have no finite estimate
        found["inflation"][np.abs(residuals).min(axis=1) < _SATURATED] = np.inf
    if family == "counts":
        scaled = scaled / np.sqrt(response - residuals)
    fitted = response - residuals if len(problem.model.predictor.columns) > 1 else None
    if family == "classes":
        scaled = residuals if problem.weight is ONE else residuals * weights
        if fitted is not None:  # its rounding depends on the class, and must not order the ties
            fitted = fitted.astype(np.float32)
    for ordered in _orderings(problem, stack, scaled, fitted):
        streak, patterned = find_streaks(ordered)
        found["streak"] = np.fmax(found["streak"], streak)
        found["patterned"] += patterned


def _orderings(
    problem: Problem, stack: Stack, scaled: np.ndarray, fitted: np.ndarray | None
) -> list[np.ndarray]:
    names = problem.model.predictor.columns
    orderings = [stack.along(name, scaled) for name in names if len(names) <= MOST_COLUMNS_EXAMINED]
    return orderings + ([] if fitted is None else [reordered(scaled, orders_of(fitted))])


def is_extreme(stack: Stack) -> np.ndarray:
    """The curves with numbers so large or small that a single fit may refuse them."""
    extreme = np.zeros(len(stack.members), dtype=bool)
    for cells in stack.columns.values():
        squares = _row_dots(cells, cells)
        if (outside := (squares < 1 / _EXTREME) | (squares > _EXTREME)).any():
            extreme |= outside & cells.any(axis=-1)
    return extreme


def touches_zero(problem: Problem, stack: Stack, points: np.ndarray) -> np.ndarray:
    """The curves of counts whose mean has met its lower limit, where Newton's step stops short."""
    predictor = problem.model.predictor
    touching = evaluate(predictor, predictor.scores, points, stack.columns)[0].min(axis=-1) < TOUCHING
    if touching.any():
        probes, points = problem.expressions(*edge_probes(predictor)), points[touching]
        values = evaluate(predictor, probes, points, stack.take(touching).columns)
        touching[touching] = is_on_edge(problem, points, np.abs(values).max(axis=-1).T)
    return touching


def wild_points(problem: Problem, stack: Stack, residuals: np.ndarray) -> np.ndarray:
    """The points that the test for outliers would try leaving out."""
    sizes = np.abs(residuals) * np.sqrt(stack.values(problem.weight))
    return sizes > suspect_size(sizes.copy(), _row_dots(sizes, sizes))[:, None]


def is_regular(found: np.ndarray | dict[str, np.ndarray]) -> np.ndarray:
    """Whether a minimum was reached that needs no settling."""
    return (found["status"] == CONVERGED) & (found["inflation"] < SAFE_INFLATION)


def significance(found: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """How much closer the curve is than a constant, in variances of the noise. NaN for flat data."""
    return np.where(
        found["variation"] > 0, (found["variation"] - found["rss"]) * dof / found["rss"], math.nan
    )


def is_noise(found: np.ndarray, dof: np.ndarray, least: float) -> np.ndarray:
    """Whether the data are flat, or the curve is not significant and yet misses nothing."""
    return ~(significance(found, dof) > least) & ((found["streak"] < STREAKY) | (found["variation"] == 0))


def with_margin(cost: np.ndarray, variation: np.ndarray) -> np.ndarray:
    """The highest cost that is as good as `cost`."""
    return cost * (1 + SAME_COST) + ROUNDING * variation


def is_accident(problem: Problem, stack: Stack, points: np.ndarray, little: np.ndarray) -> np.ndarray:
    """`search.soundness`, for each curve: a pole, a spike, or a `little` that follows no real feature."""
    structure, predictor = structure_of(problem), problem.model.predictor
    parts = (*predictor.scores, *(predictor.dense[j] for j in structure.amplitudes), *structure.divisors)
    values = evaluate(predictor, parts, points, stack.columns)
    (fitted,), shapes, divisors = np.split(values, (1, 1 + len(structure.amplitudes)))
    precision = np.sqrt(stack.values(problem.weight))
    residuals = (stack.values(problem.response) - fitted) * precision
    ordered = (stack.along(predictor.columns[0], cells) for cells in (fitted, residuals, precision))
    return has_pole(divisors) | has_spike(shapes, _SPIKE) | (little & ~follows_feature(*ordered))
