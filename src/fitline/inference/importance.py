"""Which columns matter: how far the right side moves when one column varies and the others stay.

Rows are paired, and one column at a time takes its partner's value. For a plain numeric term the
result is the size of the standardised coefficient.
"""

import math

import numpy as np

from fitline.formula.expression import ZERO, Expr, column, leaves, node, substitute, summands
from fitline.formula.losses import F
from fitline.inference.record import Record
from fitline.kernels.rows import Rows

_PAIRED_CELLS = 200_000
_PARTNER = "\0"  # starts the name of a partner's column, as it can start no other


def importance_of(record: Record, sample: Rows) -> dict[str, float]:
    """In standard deviations of the response; for classes in log-odds, and for a log link in log counts."""
    changes = [_changes(score) for score in record.model.predictor.scores]
    names = [name for variable in record.predictors for name in variable.members if name in changes[0]]
    if not names:
        return {}
    pairs = _paired(record, sample, names)
    outputs = tuple(of_score[name] for name in names for of_score in changes)
    moves = record.model.values(outputs, pairs, record.point).reshape(len(names), len(changes), -1)
    moves /= _response_unit(record, sample)
    categories = {variable.name for variable in record.variables if variable.kind == "category"}
    importance = {}
    for name, move in zip(names, moves, strict=True):
        defined = np.isfinite(move).all(axis=0)  # a mixture of two rows may lie outside the formula's domain
        if name in categories:
            steps = 2.0 * defined.sum()
        else:  # measured on the same pairs, so that the luck of the sample cancels
            step = (pairs.column(_PARTNER + name) - pairs.column(name))[defined]
            steps = np.sum((step / (record.ranges[name].sd or 1.0)) ** 2)
        importance[name] = math.sqrt(_between_classes(move[:, defined]) / steps) if steps else 0.0
    return importance


def _changes(score: Expr) -> dict[str, Expr]:
    """For each column, the score's change when it is swapped. Only the terms that hold it take part."""
    changes: dict[str, Expr] = {}
    for sign, term in summands(score):
        for name in leaves("column", term):
            swapped = substitute(term, {column(name): column(_PARTNER + name)}, node)
            changes[name] = changes.get(name, ZERO) + sign * (swapped - term)
    return changes


def _paired(record: Record, sample: Rows, names: list[str]) -> Rows:
    """Each row with several others, or in a small table with every row."""
    count = sample.count
    rounds = min(count, max(_PAIRED_CELLS // (count * len(names)), 1))
    order = np.random.default_rng(0).permutation(count) + sample.first
    own = np.tile(order, rounds)
    partner = order[np.add.outer(np.arange(1, rounds + 1), np.arange(count)).ravel() % count]
    columns = {}
    for name in names:
        values = sample.column(name)
        columns[name], columns[_PARTNER + name] = values[own], values[partner]
        if (values == values[0]).all():  # the sample missed its rare values
            columns[_PARTNER + name][:2] = record.ranges[name][:2][: len(own)]
    return Rows(columns, len(own))


def _between_classes(moves: np.ndarray) -> float:
    """The summed square of one score's moves; of several, its mean over all pairs of classes."""
    scores = len(moves)
    return max(float(np.sum(moves**2) - np.sum(moves.sum(axis=0) ** 2) / (scores + 1)) * 2 / scores, 0.0)


def _response_unit(record: Record, sample: Rows) -> float:
    response = record.formula.response
    if record.loss.means != (F,):
        return 1.0
    spread = float(sample.values((response,)).std()) if response.args else record.ranges[response.value].sd
    return spread or 1.0
