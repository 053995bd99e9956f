"""How well a classifier does: its confusion matrix, accuracy and AUC."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from operator import add

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import evaluator
from fitline.engines.threads import InMemory
from fitline.formula.expression import ZERO, Expr, column
from fitline.formula.losses import Y
from fitline.inference.record import ClassScores
from fitline.kernels.rows import Rows

_MOST_ROWS_RANKED = 100_000
_BINS = 2**16
_KEPT = "`residual"  # no formula can name it


def class_scores_of(problem: Problem, solution: Solution, log_loss: float) -> ClassScores:
    source, chances = problem.source, problem.loss.means
    if source.rows is not None and source.count <= _MOST_ROWS_RANKED:
        return class_scores(problem.values(source.rows, solution.point, Y, *chances), log_loss)
    if len(chances) == 2 and source.rows is not None and solution.residuals is not None:
        # The residuals save reading the columns again.
        source = InMemory(
            Rows(source.rows.columns | {_KEPT: solution.residuals}, source.count), source.threads
        )
        chances = (1 - Y + column(_KEPT), Y - column(_KEPT))
    classes, bins = len(chances), 2 * _BINS // len(chances)
    tally = partial(_tallies, evaluator(problem, solution.point, *_cells(chances, bins)), classes, bins)
    confusion, counts = reduce(lambda u, v: tuple(map(add, u, v)), source.map(tally, 200, 2 * _BINS))
    others, members = np.hsplit(counts, 2)
    wins = (members * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return _scores(confusion, log_loss, (wins / members.sum(axis=1) / others.sum(axis=1)).tolist())


def class_scores(table: np.ndarray, log_loss: float) -> ClassScores:
    """From the observed class of each row, stacked on the probability of each class."""
    classes, areas = len(table) - 1, []
    for k in _judged(classes):
        inside = table[0] == k
        members, others = np.sort(table[1 + k][inside]), np.sort(table[1 + k][~inside])
        wins = (others.searchsorted(members) + others.searchsorted(members, "right")).sum() / 2
        areas.append(float(wins / len(members) / len(others)))
    predicted = table[2] > table[1] if classes == 2 else table[1:].argmax(axis=0)
    return _scores(_counted(table[0] * classes + predicted, classes**2), log_loss, areas)


def _judged(classes: int) -> range:
    """The classes whose AUC counts: of two, one tells all."""
    return range(classes == 2, classes)


@lru_cache(maxsize=16)
def _cells(chances: tuple[Expr, ...], bins: int) -> tuple[Expr, ...]:
    """A row's cell in the confusion matrix, and its bin for each class that is judged.

    Fine bins stand in for ranks, as they can be merged. They are even in the root of the odds, and those
    of a class's own rows come after all those of the others.
    """
    predicted, best, places = ZERO, chances[0], []
    for k, chance in enumerate(chances[1:], 1):
        predicted, best = chance.call("gt", best).call("where", k, predicted), best.call("max", chance)
    for k in _judged(len(chances)):
        chance = chances[k].call("max", 0).call("min", 1)
        root = chance.call("sqrt")
        places.append((bins - 1) * root / (root + (1 - chance).call("sqrt")) + bins * Y.call("eq", k))
    return (Y * len(chances) + predicted, *places)


def _tallies(
    evaluate: Callable[[Rows], np.ndarray], classes: int, bins: int, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    cells, *places = evaluate(rows)
    return _counted(cells, classes**2), np.array([_counted(each, 2 * bins) for each in places])


def _counted(cells: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(cells.astype(np.intp), minlength=count)


def _scores(confusion: np.ndarray, log_loss: float, areas: list[float]) -> ClassScores:
    cells = confusion.reshape(round(len(confusion) ** 0.5), -1).tolist()
    right = sum(row[k] for k, row in enumerate(cells))
    return ClassScores(cells, right / sum(map(sum, cells)), log_loss, sum(areas) / len(areas))
