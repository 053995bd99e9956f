"""How good a fit is."""

import math
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE
from fitline.formula.losses import SCALE, Y
from fitline.inference.record import ClassScores, Statistics
from fitline.kernels.rows import Rows, Spread
from fitline.solvers.newton import L1, L2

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
    if problem.constraints[L1 : L2 + 1].any():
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
        shares = np.array(
            [
                s.total
                for s in problem.spreads(
                    point, *(weight * Y.call("eq", k) for k in range(len(problem.loss.means)))
                )
            ]
        )
        r_squared = 1 - loglik / float(shares @ np.log(shares / total_weight))
    else:
        variation = _variation(problem, point, response, total_weight, centred)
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
        pearson = problem.spreads(point, weight * problem.loss.residual**2 * (1 / problem.loss.means[0]))[
            0
        ].total
        scale = math.sqrt(pearson / dof) if dof > 0 else math.nan
    elif family == "robust":
        scale = problem.scale
    aic, bic = 2 * (estimated - loglik), estimated * math.log(count) - 2 * loglik
    return Statistics(count, dof, cost / total_weight, rss, r_squared, loglik, aic, bic, scale)


def _variation(
    problem: Problem, point: np.ndarray, response: Spread, total_weight: float, centred: bool
) -> float:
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


def class_scores_of(problem: Problem, point: np.ndarray, log_loss: float) -> ClassScores:
    outputs, leaves = problem.expressions(Y, *problem.loss.means), (*problem.model.predictor.leaves, SCALE)
    evaluate = partial(Rows.values, outputs=outputs, leaves=leaves, inputs=problem.inputs(point))
    if problem.source.rows is not None and problem.source.count <= _MOST_ROWS_RANKED:
        return class_scores(evaluate(problem.source.rows), log_loss)
    bins = 2 * _BINS // len(problem.loss.means)
    parts = problem.source.map(partial(_binned_tallies, evaluate, bins), 10 * len(leaves), 8 * _BINS)
    return _scores(*reduce(lambda left, right: tuple(map(add, left, right)), parts), log_loss)


def class_scores(table: np.ndarray, log_loss: float) -> ClassScores:
    """From the observed class of each row, stacked on the probability of each class."""
    ranks = [np.unique(chances, return_inverse=True)[1] for chances in _judged(table)]
    return _scores(*_tallies(table, ranks, table.shape[1]), log_loss)


def _judged(table: np.ndarray) -> np.ndarray:
    """The probabilities whose AUC counts: of two classes, one tells all."""
    return table[2:] if len(table) == 3 else table[1:]


def _binned_tallies(evaluate: partial, bins: int, rows: Rows) -> tuple[np.ndarray, ...]:
    """Fine bins in place of ranks, as they can be merged. They are even in the root of the odds."""
    table = evaluate(rows)
    roots = np.sqrt(_judged(table))
    return _tallies(
        table,
        list((roots / (roots + np.sqrt(1 - _judged(table).clip(max=1))) * (bins - 1)).astype(np.intp)),
        bins,
    )


def _tallies(table: np.ndarray, ranks: list[np.ndarray], bins: int) -> tuple[np.ndarray, ...]:
    observed, classes = table[0].astype(np.intp), len(table) - 1
    predicted = table[2] > table[1] if classes == 2 else table[1:].argmax(axis=0)
    confusion = np.bincount(observed * classes + predicted, minlength=classes**2).reshape(classes, classes)
    judged = range(classes - len(ranks), classes)
    counts = [
        np.bincount(2 * rank + (observed == k), minlength=2 * bins)
        for k, rank in zip(judged, ranks, strict=True)
    ]
    return confusion, np.array(counts)


def _scores(confusion: np.ndarray, counts: np.ndarray, log_loss: float) -> ClassScores:
    others, members = counts[:, 0::2], counts[:, 1::2]
    wins = (members * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    auc = float(np.mean(wins / members.sum(axis=1) / others.sum(axis=1)))
    return ClassScores(confusion.tolist(), float(confusion.trace() / confusion.sum()), log_loss, auc)
