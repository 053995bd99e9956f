"""Curves of equal length, as matrices. Ragged curves make one stack for each length."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitline.fitting.options import Options
from fitline.fitting.roles import classes_of, date_origin, roles_of
from fitline.formula.expression import Expr, column, leaves, substitute
from fitline.inference.residuals import order_of
from fitline.kernels.rows import Rows
from fitline.many.curves import Curves
from fitline.models.model import Predictor
from fitline.tables.columns import renumber


class Stack(NamedTuple):
    members: np.ndarray  # which curves
    columns: dict[str, np.ndarray]  # curves × points, or only points where all the curves agree
    points: int
    sorted_by: str | None = None
    centres: np.ndarray | None = None  # for a list of terms: curves × bases

    @property
    def rows(self) -> Rows:
        return Rows(self.columns, self.points)

    @property
    def spans(self) -> np.ndarray:
        spans = np.zeros((len(self.members), 3), dtype=np.int64)
        spans[:, 1], spans[:, 2] = self.points, np.arange(len(spans))
        return spans

    def take(self, chosen: np.ndarray | slice) -> "Stack":
        columns = {name: cells[chosen] if cells.ndim == 2 else cells for name, cells in self.columns.items()}
        centres = None if self.centres is None else self.centres[chosen]
        return self._replace(members=self.members[chosen], columns=columns, centres=centres)

    def values(self, part: Expr) -> np.ndarray:
        """An expression of the columns, in a shape that broadcasts to curves × points."""
        if part.op == "column":
            return self.columns[part.value]
        return _broadcast_values((part,), self.columns, (self.points,))[0]

    def along(self, name: str, cells: np.ndarray) -> np.ndarray:
        """`cells`, with each curve's points in the order of a column."""
        return cells if name == self.sorted_by else reordered(cells, orders_of(self.columns[name]))


def _broadcast_values(
    parts: Sequence[Expr], columns: Mapping[str, np.ndarray], least: tuple[int, ...]
) -> np.ndarray:
    names = leaves("column", *parts)
    shape = np.broadcast_shapes(least, *(columns[name].shape for name in names))
    flat = {name: np.broadcast_to(columns[name], shape).ravel() for name in names}
    return Rows(flat, math.prod(shape)).values(parts).reshape(len(parts), *shape)


def evaluate(
    predictor: Predictor, parts: Sequence[Expr], points: np.ndarray, columns: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Parts × curves × points, where each curve has its own row of parameters."""
    own = {leaf: column(f"`{leaf.value}") for leaf in predictor.parameters}  # no formula can name these
    given = {name.value: values[:, None] for name, values in zip(own.values(), points.T, strict=True)}
    return _broadcast_values(
        [substitute(part, own) for part in parts], {**columns, **given}, (len(points), 1)
    )


def orders_of(positions: np.ndarray) -> np.ndarray | slice:
    """`order_of`, for each curve."""
    if positions.ndim == 1:
        return order_of(positions)
    if (positions[:, 1:] > positions[:, :-1]).all():
        return slice(None)
    shuffle = np.asarray(order_of(np.zeros(positions.shape[1])))
    return shuffle[positions[:, shuffle].argsort(axis=1, kind="stable")]


def reordered(cells: np.ndarray, order: np.ndarray | slice) -> np.ndarray:
    if isinstance(order, slice) or 1 in (order.ndim, cells.ndim):
        return cells[..., order]
    return np.take_along_axis(cells, order, axis=1)


def stack_up(curves: Curves, options: Options) -> tuple[list[Stack], np.ndarray, np.ndarray, np.ndarray]:
    """The stacks; and how many rows each curve can use, has, and has with an empty cell.

    A curve with an impossible cell is in no stack: fitted alone, it says what is wrong.
    """
    roles = roles_of(curves.formula, options.weighting)
    arrays = {name: read.values for name, read in curves.columns.items()}
    if roles.label is not None and curves.columns[roles.label].kind == "category":
        label = curves.columns[roles.label]
        _, targets = classes_of(label.name, label.levels, label.values.size, options.positive)
        arrays[roles.label] = label.values if targets is None else renumber(label.values, targets)
    count, shape = len(curves.keys), np.broadcast_shapes(*(cells.shape for cells in arrays.values()))
    edges = np.arange(count + 1) * shape[1] if curves.edges is None else curves.edges
    lengths = used = np.diff(edges)
    possible, missing = np.ones(count, dtype=bool), np.zeros(count, dtype=int)
    least_weight = 1.0 if options.weighting is None else arrays[options.weighting].min()
    if not (least_weight > 0 and all(np.isfinite(cells.sum()) for cells in arrays.values())):
        arrays = {name: np.broadcast_to(cells, shape).ravel() for name, cells in arrays.items()}
        usable, empty, impossible = _judge_rows(arrays, options)
        arrays = {name: cells[usable] for name, cells in arrays.items()}
        used, missing = (np.add.reduceat(marks, edges[:-1], dtype=int) for marks in (usable, empty))
        possible = ~np.logical_or.reduceat(impossible, edges[:-1])
    elif curves.edges is None:
        return [_finished(Stack(np.arange(count), arrays, shape[1]), curves, options)], used, lengths, missing
    stacks = [_finished(stack, curves, options) for stack in _by_length(arrays, used, possible)]
    return stacks, used, lengths, missing


def _judge_rows(arrays: Mapping[str, np.ndarray], options: Options) -> tuple[np.ndarray, ...]:
    empty = np.logical_or.reduce([np.isnan(cells) for cells in arrays.values()])
    usable = ~empty
    impossible = np.logical_or.reduce([np.isinf(cells) for cells in arrays.values()])
    if options.weights is not None:
        usable &= arrays[options.weights] != 0
    if options.weighting is not None:
        impossible |= arrays[options.weighting] <= 0
    return usable, empty, usable & impossible


def _by_length(arrays: Mapping[str, np.ndarray], used: np.ndarray, possible: np.ndarray) -> Iterator[Stack]:
    firsts = np.cumsum(used) - used
    for points in np.flatnonzero(np.bincount(used[possible & (used > 0)])).tolist():
        members = np.flatnonzero(possible & (used == points))
        if len(members) == len(used):
            columns = {name: cells.reshape(-1, points) for name, cells in arrays.items()}
        else:
            windows = np.lib.stride_tricks.sliding_window_view
            columns = {name: windows(cells, points)[firsts[members]] for name, cells in arrays.items()}
        yield Stack(members, columns, points)


def _finished(stack: Stack, curves: Curves, options: Options) -> Stack:
    """With dates counted from each curve's earliest, and each column that all the curves share kept once."""
    roles, columns = roles_of(curves.formula, options.weighting), dict(stack.columns)
    dates = {name: 0.0 for name, read in curves.columns.items() if read.kind == "date"}
    if counted := date_origin(dates, curves.formula, roles):
        earliest = np.broadcast_arrays(*(columns[name].min(axis=-1, keepdims=True) for name in counted))
        columns |= {name: columns[name] - np.min(earliest, axis=0) for name in counted}
    columns, sorted_by = {name: _once(cells) for name, cells in columns.items()}, None
    if len(roles.right_side) == 1 and columns[roles.right_side[0]].ndim == 2:
        (sorted_by,) = roles.right_side
        order = orders_of(columns[sorted_by])
        columns = {name: _once(reordered(cells, order)) for name, cells in columns.items()}
    return Stack(stack.members, columns, stack.points, sorted_by)


def _once(cells: np.ndarray) -> np.ndarray:
    common = cells.ndim == 2 and (cells[-1] == cells[0]).all() and (cells == cells[0]).all()
    return cells[0] if common else cells
