"""The exact median size of the residuals, in bounded memory."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fitline.engines.problem import Problem
from fitline.engines.scores import evaluator
from fitline.engines.source import Source
from fitline.formula.expression import Expr
from fitline.kernels.rows import Rows

_SAMPLE = 20_000
_BINS = 4096
_MOST_GATHERED = 2**20
_LAST = 2**63 - 1


def median_size(problem: Problem, point: np.ndarray, part: Expr) -> float:
    """The median of |part| over the rows."""
    source, sizes = problem.source, partial(_size_bits, evaluator(problem, point, part))
    ranks = [(source.count - 1) // 2, source.count // 2]
    if source.rows is not None:
        bits = np.concatenate(list(source.map(sizes, 4 * problem.model.size)))
        bits.partition(ranks[1])
        middle = [bits[: ranks[0] + 1].max(), bits[ranks[1]]]
    else:
        sample = np.sort(sizes(source.sample(_SAMPLE)))
        edge = max(len(sample) // 2 - 2 * math.isqrt(len(sample)), 0)
        middle = _ranked(source, sizes, ranks, int(sample[edge]), int(sample[-1 - edge]))
    low, high = np.array(middle, dtype=np.int64).view(float).tolist()
    return low / 2 + high / 2


def _size_bits(evaluate: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
    """Positive numbers sort as their bits do, and whole numbers split into bins without rounding."""
    return evaluate(rows)[0].view(np.int64) & _LAST


def _ranked(
    source: Source, values_of: Callable[[Rows], np.ndarray], ranks: list[int], low: int, high: int
) -> list[int]:
    """The values of the given ranks. One pass is enough if they are among a few from `low` to `high`."""
    step = (high - low) // _BINS + 1
    tallies, inside = np.zeros(_BINS + 2, dtype=np.int64), []
    for counts, values in source.map(partial(_tally, values_of, low, high, step), 100, _BINS):
        tallies += counts
        if tallies[1:-1].sum() <= _MOST_GATHERED:
            inside.append(values)
    bins = np.searchsorted(tallies.cumsum(), ranks, side="right").tolist()
    if bins[0] > 0 and bins[-1] <= _BINS and tallies[1:-1].sum() <= _MOST_GATHERED:
        return np.sort(np.concatenate(inside))[ranks - tallies[0]].tolist()
    edges = [0, *(min(low + k * step, high + 1) for k in range(_BINS + 1)), _LAST + 1]
    found: list[int] = []
    for k in dict.fromkeys(bins):
        wanted = [rank for rank, home in zip(ranks, bins, strict=True) if home == k]
        first, last = edges[k], edges[k + 1] - 1
        found += [first] * len(wanted) if first == last else _ranked(source, values_of, wanted, first, last)
    return found


def _tally(
    values_of: Callable[[Rows], np.ndarray], low: int, high: int, step: int, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """How many lie below, in each bin, and above; and the values in the bins."""
    values = values_of(rows)
    inside, below = values[(values >= low) & (values <= high)], np.count_nonzero(values < low)
    counts = np.bincount((inside - low) // step, minlength=_BINS)
    return np.concatenate(([below], counts, [len(values) - len(inside) - below])), inside[:_MOST_GATHERED]
