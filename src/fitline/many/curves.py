"""A long table or a mapping of 2-D arrays → curves, each of which can be fitted alone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fitline.errors import DataError, listed
from fitline.fitting.cleaning import clean
from fitline.fitting.loading import load_whole
from fitline.fitting.options import Options
from fitline.fitting.roles import read_columns, roles_of
from fitline.fitting.task import Task, refuse_hopeless, task_for
from fitline.formula.bound import Formula
from fitline.many.grouping import group_rows, read_key
from fitline.notes import Note
from fitline.tables import Column, Table, as_category, open_table
from fitline.tables.columns import from_codes
from fitline.tables.table import counting_from

_MOST_CELLS_COPIED = 2**25
_NO_CURVES = (
    "Say which rows make a curve: give by= (--by) the column that names each row's curve, "
    "or pass the response as a 2-D array of curves × points."
)


class ColumnTable(Table):
    """Columns that have been read already."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = {column.name: column for column in columns.values()}
        self.names, self.notes = tuple(self._columns), []

    def read(self, names: Sequence[str], categories: Collection[str] = ()) -> dict[str, Column]:
        found = self._columns
        return {name: as_category(found[name]) if name in categories else found[name] for name in names}


@dataclass(slots=True, eq=False)
class Curves:
    """With `edges`, a column holds one curve after another. Without, it is curves × points, or common."""

    formula: Formula
    by: tuple[str, ...]
    keys: Sequence[Any]
    columns: dict[str, Column]  # by the formula's spelling
    notes: list[Note]  # on the table as a whole
    edges: np.ndarray | None = None
    positions: np.ndarray | None = None  # of the rows in the table, if they were sorted
    paths: tuple[Path, ...] = ()
    borrowed: bool = False  # whether the columns are the caller's own arrays, which may change

    def rows_of(self, index: int) -> tuple[dict[str, Column], np.ndarray]:
        """One curve's columns, and where its rows are in the table."""
        if self.edges is None:
            arrays = [c.values[index] if c.values.ndim == 2 else c.values for c in self.columns.values()]
            positions = np.arange(len(arrays[0]))
        else:
            span = slice(*self.edges[index : index + 2])
            arrays = [column.values[span] for column in self.columns.values()]
            positions = np.arange(span.start, span.stop) if self.positions is None else self.positions[span]
        return dict(zip(self.columns, map(_part_of, self.columns.values(), arrays), strict=True)), positions

    def task(self, index: int, options: Options, checked: bool = True) -> Task:
        """The task that `fit` would pose for one curve, with its rows numbered as in the table."""
        columns, positions = self.rows_of(index)
        with counting_from(positions):
            columns, kept, left_out = clean(columns, options)
        first_missing = positions[np.array(left_out.first_missing, dtype=int) - 1] + 1
        notes = left_out._replace(first_missing=first_missing.tolist()).notes(len(kept))
        if not len(kept):
            raise DataError("No row can be used. " + " ".join(map(str, notes)))
        dataset = load_whole(ColumnTable(columns), self.formula, options)
        dataset.notes, dataset.positions, dataset.paths = notes, positions[kept], self.paths
        dataset.missing = left_out.missing
        task = task_for(self.formula, dataset, options)
        if checked:
            refuse_hopeless(task)
        return task


def _part_of(column: Column, values: np.ndarray) -> Column:
    if column.kind == "category":
        return from_codes(column.name, np.nan_to_num(values, nan=-1).astype(np.intp), column.levels)
    return column._replace(values=values)


def read_curves(
    table: Table, formula: Formula, by: tuple[str, ...], options: Options, data: Any = None
) -> Curves:
    """`data` is what the table was opened from."""
    if by:
        return _groups_of_rows(table, formula, by, options, data)
    if not isinstance(data, Mapping):
        raise DataError(_NO_CURVES)
    return _rows_of_arrays(table, formula, options, data)


def _groups_of_rows(
    table: Table, formula: Formula, by: tuple[str, ...], options: Options, data: Any
) -> Curves:
    keys = [read_key(table, name, data) for name in by]
    columns = read_columns(table, roles_of(formula, options.weighting), options.loss)
    lengths = {column.name: len(column.values) for column in (*keys, *columns.values())}
    if len(set(lengths.values())) > 1:
        found = listed(f"{name} has {length:,}" for name, length in lengths.items())
        raise DataError(f"With by, every column needs one value for each row, but {found}.")
    places = getattr(table, "positions", None)  # a part of a large table knows where its rows came from
    labels, edges, order, notes = group_rows(keys, places)
    columns = {
        name: column._replace(values=column.values.copy() if order is None else column.values.take(order, 0))
        for name, column in columns.items()
    }
    positions = order if places is None else places if order is None else places[order]
    return Curves(formula, by, labels, columns, table.notes + notes, edges, positions, table.paths)


def _rows_of_arrays(table: Table, formula: Formula, options: Options, data: Mapping[str, Any]) -> Curves:
    roles = roles_of(formula, options.weighting)
    given = {source: _read_array(table, source, data) for source in roles.sources.values()}
    shape = _common_shape({name: column.values.shape for name, column in given.items()})
    borrowed = shape[0] * shape[1] > _MOST_CELLS_COPIED
    flat = {}
    for name, column in given.items():
        values = np.broadcast_to(column.values, shape[-column.values.ndim :])
        flat[name] = column._replace(values=values.ravel() if borrowed else values.flatten())
    columns = {
        name: column._replace(values=column.values.reshape(shape[-given[column.name].values.ndim :]))
        for name, column in read_columns(ColumnTable(flat), roles, options.loss).items()
    }
    return Curves(formula, (), range(shape[0]), columns, list(table.notes), borrowed=borrowed)


def _read_array(table: Table, name: str, data: Mapping[str, Any]) -> Column:
    """Booleans and text are categories, as they are in one curve."""
    array = data.get(name)
    if isinstance(array, np.ndarray) and array.ndim > 2:
        raise DataError(
            f"{name} has {array.ndim} dimensions. Reshape it to curves × points: for a stack of frames, "
            f"that is {name}.reshape(len({name}), -1).T."
        )
    if isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype.kind in "bU":
        column = open_table({name: array.ravel()}).read([name])[name]
        return column._replace(values=column.values.reshape(array.shape))
    return table.read([name])[name]


def _common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    if all(len(shape) == 1 for shape in shapes.values()):
        raise DataError(_NO_CURVES)
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        found = listed(f"{name} is {' × '.join(map(str, shape))}" for name, shape in shapes.items())
        raise DataError(
            f"The arrays do not match: {found}. A 2-D array is curves × points, and a 1-D array has one "
            "value for each point. Transpose with .T, or write one value for each curve as values[:, None]."
        ) from None
    if 0 in shape:
        raise DataError(f"The arrays hold no data: they are {shape[0]} curves × {shape[1]} points.")
    return shape
