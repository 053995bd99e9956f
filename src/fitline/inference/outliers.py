"""Rows that a least-squares fit of all the others cannot account for."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import evaluator
from fitline.engines.source import spread_out
from fitline.formula.expression import Expr
from fitline.inference.residuals import NORMAL_MAD, is_exact, standardised, standardising
from fitline.kernels.rows import Rows

NAMED = 8
_MOST_ROWS_REFITTED, _SAMPLE = 50_000, 4096
_FAR = 7.5  # standard deviations, in a table so large that a few rows cannot drag the curve
_NONE = np.empty(0, dtype=int), 0


def outliers(problem: Problem, solution: Solution) -> tuple[np.ndarray, int]:
    """The worst few, and how many there are. If a quarter of the rows qualify, none does."""
    count, size = problem.source.count, len(solution.point)
    if count < size + 5 or is_exact(problem, solution):
        return _NONE
    most = (count - size) // 4
    if count <= _MOST_ROWS_REFITTED:
        return _by_refitting(problem.on_sample(count), solution, most)
    residual = standardising(problem.loss, problem.weight)
    known = solution.residuals if residual is problem.loss.residual else None
    if known is None:
        some = standardised(problem, solution, problem.source.sample(_SAMPLE))
    else:
        some = known[spread_out(count, _SAMPLE)]
    limit = _FAR * max(_usual_size(np.abs(some)), 0.1 * math.sqrt(solution.cost / count))
    if known is not None and max(known.max(), -known.min()) <= limit:
        return _NONE
    worst, found = _rows_beyond(problem, solution.point, residual, limit)
    return (worst, found) if found <= most else _NONE


def _usual_size(sizes: np.ndarray) -> Any:
    """The standard deviation that their median implies, along the last axis. It reorders them."""
    middle = sizes.shape[-1] // 2
    sizes.partition(middle)
    return sizes.T[middle] / NORMAL_MAD


def suspect_size(sizes: np.ndarray, cost: Any) -> Any:
    """A wild row drags the curve with it, so besides a large residual, one with half the cost is suspect."""
    reach = math.sqrt(2 * math.log(sizes.shape[-1])) + 1.2
    least = min if sizes.ndim == 1 else np.minimum
    return least(reach * _usual_size(sizes), (cost / 2) ** 0.5)


def _by_refitting(problem: Problem, solution: Solution, most: int) -> tuple[np.ndarray, int]:
    rows = problem.source.rows
    assert rows is not None
    residuals = standardised(problem, solution, rows)
    sizes = np.abs(residuals)
    largest = sizes.item(sizes.argmax())
    limit = suspect_size(sizes, solution.cost)
    if largest <= limit:
        return _NONE
    suspects = np.flatnonzero(np.abs(residuals) > limit)
    if len(suspects) > most:
        return _NONE
    wild = suspects[_confirmed(problem, solution, rows, suspects)]
    return _largest(wild, np.abs(residuals[wild]))[0], len(wild)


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


def _rows_beyond(problem: Problem, point: np.ndarray, residual: Expr, limit: float) -> tuple[np.ndarray, int]:
    """The worst rows whose `residual` is larger than `limit`, worst first, and how many there are in all."""
    worst, sizes, found, before = np.empty(0, dtype=int), np.empty(0), 0, 0
    examine = partial(_worst_of, evaluator(problem, point, residual), limit)
    for count, beyond, own_rows, own_sizes in problem.source.map(examine, problem.objective.work):
        worst, sizes = _largest(np.append(worst, before + own_rows), np.append(sizes, own_sizes))
        found, before = found + beyond, before + count
    return worst, found


def _worst_of(
    evaluate: Callable[[Rows], np.ndarray], limit: float, rows: Rows
) -> tuple[int, int, np.ndarray, np.ndarray]:
    sizes = np.abs(evaluate(rows)[0])
    beyond = np.flatnonzero(sizes > limit)
    return rows.count, len(beyond), *_largest(beyond, sizes[beyond])


def _largest(rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-sizes, kind="stable")[:NAMED]
    return rows[order], sizes[order]
