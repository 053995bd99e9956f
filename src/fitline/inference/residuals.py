"""What the residuals show: a pattern that the curve has missed, or rows far from all the others."""

import math
from functools import lru_cache

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE, Expr
from fitline.formula.losses import F, Loss
from fitline.kernels.rows import Rows
from fitline.solvers.newton import EPSILON

NORMAL_MAD = 0.6745  # the median of |r| when r is standard normal
_ROWS_EXAMINED = 4096
_MOST_ROWS_REFITTED = 50_000
_MOST_COLUMNS_EXAMINED = 4


@lru_cache(maxsize=256)
def _standardised(loss: Loss, weight: Expr) -> Expr:
    variance = loss.means[0] if loss.family == "counts" else ONE
    return loss.residual * (weight / variance).call("sqrt")


def standardised(problem: Problem, solution: Solution, rows: Rows) -> np.ndarray:
    """Residuals that should all have the same variance."""
    residual = _standardised(problem.loss, problem.weight)
    if rows is problem.source.rows and residual is problem.loss.residual and solution.residuals is not None:
        return solution.residuals
    return problem.values(rows, solution.point, residual)[0]


def is_exact(problem: Problem, solution: Solution) -> bool:
    """Whether the residuals are rounding alone, whose pattern means nothing."""
    return (
        solution.cost <= (1e4 * EPSILON) ** 2 * max(solution.inflation, 1e4) * problem.magnitude
        and solution.inflation < 1e12
    )


def pattern(problem: Problem, solution: Solution) -> str | None:
    """What the residuals run in streaks along: a column's name, "" for the fitted value, or None."""
    if problem not in solution.patterns:
        solution.patterns[problem] = _find_pattern(problem, solution)
    return solution.patterns[problem]


def _find_pattern(problem: Problem, solution: Solution) -> str | None:
    if problem.loss.family == "classes" or is_exact(problem, solution):
        return None
    rows = problem.source.sample(_ROWS_EXAMINED)
    residuals, columns = standardised(problem, solution, rows), problem.model.predictor.columns
    if problem.loss.family in ("quantile", "custom"):  # the fit balances the signs themselves
        residuals = np.sign(residuals) - np.sign(residuals).mean()
    elif problem.loss.family != "squared":  # a wild row must not hide a pattern, and skewed noise is none
        residuals = np.sign(residuals - np.median(residuals))
    for name in columns if len(columns) <= _MOST_COLUMNS_EXAMINED else ():
        if runs_in_streaks(residuals[order_of(rows.column(name))]):
            return name
    if len(columns) > 1 and runs_in_streaks(residuals[order_of(problem.values(rows, solution.point, F)[0])]):
        return ""
    return None


def order_of(values: np.ndarray) -> np.ndarray | slice:
    """Ascending, with ties shuffled: tables are often sorted by the response within them."""
    if np.count_nonzero(values[1:] > values[:-1]) == len(values) - 1:
        return slice(None)
    shuffle = _shuffle(len(values))
    return shuffle[values[shuffle].argsort(kind="stable")]


@lru_cache(maxsize=16)
def _shuffle(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def runs_in_streaks(residuals: np.ndarray) -> bool:
    """Whether neighbours are alike beyond chance (von Neumann's test) and by enough to matter."""
    count, energy = len(residuals), residuals.dot(residuals)
    if count < 8 or not 0 < energy < math.inf:
        return False
    steps = residuals[1:] - residuals[:-1]
    correlation = 1 - steps.dot(steps) / (2 * energy)
    if correlation < 0.25 or correlation < 3.2 * math.sqrt((count - 2) / (count * count - 1)) * (
        1 - 2 / count
    ):
        return False
    products = residuals[1:] * residuals[:-1] / energy
    return bool(
        products.sum() > min(3.0, 0.4 * math.sqrt(count)) * np.linalg.norm(products)
    )  # and not for one pair


def outliers(problem: Problem, solution: Solution) -> np.ndarray:
    """The rows, worst first, that a least-squares fit of the others cannot account for."""
    rows, count, size = problem.source.rows, problem.source.count, len(solution.point)
    if rows is None or count < size + 5 or is_exact(problem, solution):
        return np.empty(0, dtype=int)
    residuals = standardised(problem, solution, rows)
    sizes = np.abs(residuals[:: count // _MOST_ROWS_REFITTED + 1])
    sizes.partition(len(sizes) // 2)
    usual = sizes[len(sizes) // 2] / NORMAL_MAD
    largest = max(residuals.max(), -residuals.min())
    # A wild row drags the curve with it, so one that holds half the cost is a suspect too.
    cut = min((math.sqrt(2 * math.log(count)) + 1.2) * usual, math.sqrt(solution.cost / 2))
    if largest <= cut:
        return np.empty(0, dtype=int)
    suspects = np.flatnonzero(np.abs(residuals) > cut)
    suspects = suspects[np.argsort(-np.abs(residuals[suspects]), kind="stable")]
    if len(suspects) > (count - size) // 4:
        return suspects[:0]
    if count > _MOST_ROWS_REFITTED:
        return suspects[np.abs(residuals[suspects]) > 7.5 * math.sqrt(solution.cost / count)]
    return suspects[_confirmed(problem, solution, rows, suspects)]


def _confirmed(problem: Problem, solution: Solution, rows: Rows, suspects: np.ndarray) -> np.ndarray:
    """Fit again without the suspects, and test each as a new observation."""
    from scipy.special import stdtrit

    others = problem.on_rows(rows.take(np.delete(np.arange(rows.count), suspects)))
    without = settle(others, minimise(others, solution.point, 50, 1e-8))
    dof, chosen = others.source.count - len(solution.point), rows.take(suspects)
    residuals, weights = problem.values(chosen, without.point, problem.loss.residual, problem.weight)
    leverage = 2 * np.sum((problem.model.jacobian(chosen, without.point) @ without.root.T) ** 2, axis=1)
    errors = np.sqrt(without.cost / dof * (1 / weights + leverage))
    chance = 1e-3 / rows.count ** (1 + (len(suspects) > 1) / 2)  # picking several out is the easier
    return np.abs(residuals) > max(6.0, -stdtrit(dof, chance / 2)) * errors
