"""How good a fit is."""

import math
from functools import partial

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE
from fitline.formula.losses import SCALE, Y
from fitline.inference.record import Statistics
from fitline.kernels.rows import Rows, Spread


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
