"""Key columns → which rows belong to which curve."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fitline.errors import DataError, counted, listed
from fitline.notes import Note
from fitline.tables import Column, Table, as_category, recode
from fitline.tables.columns import EPSILON, from_codes


class Groups(NamedTuple):
    keys: Sequence[Any]  # in the order of their levels; tuples if there are several key columns
    edges: np.ndarray  # curve k has the rows order[edges[k] : edges[k + 1]]
    order: np.ndarray | None  # None if the table is in that order already
    notes: list[Note]


def read_key(table: Table, name: str, data: Any) -> Column:
    """A key as a category. Numbers in memory stay numbers, which spares them the way through text."""
    indexable = isinstance(data, Mapping) or hasattr(data, "dtypes")
    stored = data[name] if indexable and name in data else None
    if not str(getattr(stored, "dtype", "")).lower().startswith(("int", "uint", "float")):
        return table.read([name], [name])[name]
    column = table.read([name])[name]
    if column.values.ndim == 1 and not (
        np.fmax.reduce(column.values, initial=0) >= 2**53
        or np.fmin.reduce(column.values, initial=0) <= -(2**53)
    ):
        return column
    column = table.read([name], [name])[name]  # floats would merge labels this long
    return recode(column, sorted(int(level) if isinstance(level, str) else level for level in column.levels))


def _numbered(column: Column) -> Column:
    """`as_category`, with no sort for the usual keys: whole numbers that lie close together."""
    values = column.values
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if column.kind == "number" and 0 <= high - low < 2 * len(values) + 1 and column.precision == EPSILON:
        whole = values.astype(np.intp)
        if (whole == values).all():
            whole -= int(low)
            return from_codes(column.name, whole, range(int(low), int(high) + 1))
    return as_category(column)


def _combined(keys: Sequence[Column]) -> tuple[np.ndarray, Sequence[Any]]:
    """A code for each combination of levels that occurs, and its label."""
    codes, labels = keys[0].values, keys[0].levels
    for depth, key in enumerate(keys[1:]):
        width = len(key.levels)
        pairs = _numbered(Column(key.name, codes * width + key.values))
        outer = labels if depth else [(label,) for label in labels]
        codes, labels = pairs.values, tuple((*outer[k // width], key.levels[k % width]) for k in pairs.levels)
    return codes, labels


def group_rows(keys: Sequence[Column], places: np.ndarray | None = None) -> Groups:
    """Rows keep their order within a curve. A row with a key missing belongs to none.

    `places` says where the rows are in the whole table, if these are only a part.
    """
    names, rows = listed(key.name for key in keys), len(keys[0].values)
    # A curve's rows mostly lie together, so only the first of each run is looked up.
    changes = np.logical_or.reduce([key.values[1:] != key.values[:-1] for key in keys])
    runs = np.concatenate(([0], np.flatnonzero(changes) + 1, [rows])) if rows else np.zeros(1, dtype=int)
    codes, labels = _combined([_numbered(key._replace(values=key.values[runs[:-1]])) for key in keys])
    if not labels:
        raise DataError(f"No row has a value of {names}, so there is no curve to fit.")
    if len(codes) == len(labels) and (codes[1:] > codes[:-1]).all():
        return Groups(labels, runs, None, [])

    # A plain sort of code and row in one integer is stable, and several times as fast as argsort.
    shift = rows.bit_length()
    packed = np.repeat(np.fmin(codes, len(labels)).astype(np.int64) << shift, np.diff(runs))
    packed |= np.arange(rows)
    packed.sort()
    edges = np.searchsorted(packed, np.arange(len(labels) + 1) << shift)
    order, keyless = packed & (1 << shift) - 1, rows - int(edges[-1])
    notes = []
    if keyless:
        first = order[edges[-1]] if places is None else places[order[edges[-1]]]
        message = (
            f"{counted(keyless, 'row')} left out for a missing {names} (the first is data row "
            f"{first + 1}). Fill in those cells to use them."
        )
        notes.append(Note("rows_dropped", message))
    return Groups(labels, edges, order[: edges[-1]], notes)
