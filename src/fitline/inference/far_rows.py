"""Find the rows with the largest residuals in one pass, holding only the worst few."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitline.engines.problem import Problem
from fitline.engines.scores import evaluator
from fitline.formula.expression import Expr
from fitline.kernels.rows import Rows

_NAMED = 8


def rows_beyond(problem: Problem, point: np.ndarray, residual: Expr, limit: float) -> tuple[np.ndarray, int]:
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
    order = np.argsort(-sizes, kind="stable")[:_NAMED]
    return rows[order], sizes[order]
