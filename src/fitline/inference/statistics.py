"""How good a fit is."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import evaluator
from fitline.formula.expression import ONE, Expr, column
from fitline.formula.losses import SCALE, Y
from fitline.inference.record import ClassScores, Statistics
from fitline.kernels.rows import Rows, Spread

_MOST_ROWS_RANKED = 100_000
_BINS = 2**16


def statistics_of(
    problem: Problem,
    solution: Solution,
    rank: int,
    response: Spread,
    total_weight: float,
    centred: bool,
    known_noise: bool,
) -> Statistics:
    """`rank` counts the fitted parameters. `centred` is False for a list of terms with no intercept."""
    count, family, weight, point = problem.source.count, problem.loss.family, problem.weight, solution.point
    dof = count - rank
    cost = solution.cost
    if problem.penalised:
        cost = problem.spreads(point, weight * problem.loss.value)[0].total
    if family == "squared":
        rss = cost
    elif weight is ONE and solution.residuals is not None:
        rss = float(np.einsum("i,i", solution.residuals, solution.residuals))
    else:
        rss = problem.spreads(point, weight * problem.loss.residual**2)[0].total

    loglik, estimated, scale = math.nan, rank, math.sqrt(rss / dof) if dof > 0 else math.nan
    if family == "classes":
        loglik, scale = -cost, math.nan
        shares = _class_weights(problem, point, response)
        r_squared = 1 - loglik / float(shares @ np.log(shares / total_weight))
    else:
        variation = _variation(problem, response, total_weight, centred)
        r_squared = 1 - rss / variation if variation > 0 else math.nan
    if family == "squared":
        log_weights = 0.0 if weight is ONE else problem.spreads(point, weight.call("log"))[0].total
        misfit = rss if known_noise else count * (1 + math.log(rss / count)) if rss > 0 else -math.inf
        loglik, estimated = (
            (log_weights - count * math.log(2 * math.pi) - misfit) / 2,
            rank + (not known_noise),
        )
    elif family == "counts":
        loglik = (
            sum(problem.source.map(partial(_saturated_loglik, problem.expressions(Y, weight)), 100)) - cost
        )
        scale = math.sqrt(_pearson(problem, solution) / dof) if dof > 0 else math.nan
    elif family == "robust":
        scale = problem.scale
    aic, bic = 2 * (estimated - loglik), estimated * math.log(count) - 2 * loglik
    return Statistics(count, dof, cost / total_weight, rss, r_squared, loglik, aic, bic, scale)


def _class_weights(problem: Problem, point: np.ndarray, response: Spread) -> np.ndarray:
    classes = len(problem.loss.means)
    if classes == 2 and problem.weight is ONE:
        return np.array([response.rows - response.total, response.total])
    members = (problem.weight * Y.call("eq", k) for k in range(classes))
    return np.array([spread.total for spread in problem.spreads(point, *members)])


def _pearson(problem: Problem, solution: Solution) -> float:
    """Σ weight·residual²/mean. Residuals that were kept save reading the columns again."""
    rows, residuals, loss = problem.source.rows, solution.residuals, problem.loss
    if rows is not None and residuals is not None and problem.weight is ONE:
        means = rows.values((problem.response,))[0] - residuals
        if means.min() > 1e-6:
            return float(np.einsum("i,i", residuals, np.divide(residuals, means, out=means)))
    return problem.spreads(solution.point, problem.weight * loss.residual**2 * (1 / loss.means[0]))[0].total


def _variation(problem: Problem, response: Spread, total_weight: float, centred: bool) -> float:
    """The weighted sum of squares of the response, about its mean or about zero."""
    if problem.weight is ONE:
        return response.squares + (0.0 if centred else response.total * response.mean)
    (weighted,) = problem.expressions(problem.weight * Y)
    mean = problem.source.spreads((weighted,))[0].total / total_weight if centred else 0.0
    return problem.source.spreads(
        (problem.weight * (problem.response - SCALE) ** 2,), (SCALE,), np.array([mean])
    )[0].total


def _saturated_loglik(outputs: tuple, rows: Rows) -> float:
    from scipy.special import gammaln, xlogy

    counts, weights = rows.values(outputs)
    if counts.max() < len(counts) and ((whole := counts.astype(np.intp)) == counts).all():
        weights = np.bincount(whole, weights)  # each distinct count once
        counts = np.arange(len(weights), dtype=float)
    return float(np.sum(weights * (xlogy(counts, counts) - counts - gammaln(counts + 1))))


def class_scores_of(
    problem: Problem, point: np.ndarray, log_loss: float, residuals: np.ndarray | None = None
) -> ClassScores:
    source, classes = problem.source, len(problem.loss.means)
    evaluate, work = evaluator(problem, point, Y, *problem.loss.means), 10 * problem.model.size
    if source.rows is not None and source.count <= _MOST_ROWS_RANKED:
        return class_scores(evaluate(source.rows), log_loss)
    if classes == 2 and residuals is not None:
        evaluate, work = partial(_from_residuals, problem.response, residuals), 200
    parts = source.map(partial(_binned_tallies, evaluate, 2 * _BINS // classes), work, 2 * _BINS)
    confusion, counts = reduce(lambda left, right: tuple(map(add, left, right)), parts)
    others, members = np.hsplit(counts, 2)
    wins = (members * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return _scores(confusion, log_loss, (wins / members.sum(axis=1) / others.sum(axis=1)).tolist())


def class_scores(table: np.ndarray, log_loss: float) -> ClassScores:
    """From the observed class of each row, stacked on the probability of each class."""
    areas = []
    for k in _judged(table):
        inside = table[0] == k
        members, others = np.sort(table[1 + k][inside]), np.sort(table[1 + k][~inside])
        wins = (others.searchsorted(members) + others.searchsorted(members, "right")).sum() / 2
        areas.append(float(wins / len(members) / len(others)))
    return _scores(_confusion(table), log_loss, areas)


def _judged(table: np.ndarray) -> range:
    """The classes whose AUC counts: of two, one tells all."""
    return range(len(table) == 3, len(table) - 1)


def _from_residuals(response: Expr, residuals: np.ndarray, rows: Rows) -> np.ndarray:
    table = rows.values((response,) * 3)
    table[2] -= residuals[rows.first : rows.stop]
    table[1] = 1 - table[2]
    return table


def _binned_tallies(evaluate: Callable[[Rows], np.ndarray], bins: int, rows: Rows) -> tuple[np.ndarray, ...]:
    """Fine bins in place of ranks, as they can be merged. They are even in the root of the odds."""
    table, counts = evaluate(rows), []
    for k in _judged(table):
        chances = Rows({"chance": table[1 + k], "class": table[0]}, rows.count)
        counts.append(np.bincount(chances.values((_bin(bins, k),))[0].astype(np.intp), minlength=2 * bins))
    return _confusion(table), np.array(counts)


def _bin(bins: int, label: int) -> Expr:
    """Those of the class's own rows come after all those of the others."""
    chance = column("chance").call("max", 0).call("min", 1)
    root = chance.call("sqrt")
    return (bins - 1) * root / (root + (1 - chance).call("sqrt")) + bins * column("class").call("eq", label)


def _confusion(table: np.ndarray) -> np.ndarray:
    classes = len(table) - 1
    predicted = table[2] > table[1] if classes == 2 else table[1:].argmax(axis=0)
    cells = table[0].astype(np.intp) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _scores(confusion: np.ndarray, log_loss: float, areas: list[float]) -> ClassScores:
    cells = confusion.tolist()
    right = sum(row[k] for k, row in enumerate(cells))
    return ClassScores(cells, right / sum(map(sum, cells)), log_loss, sum(areas) / len(areas))
