"""Mappings of arrays, lists and scalars. NumPy input needs no frame library."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.errors import DataError, counted, listed
from fitline.tables.columns import EPSILON, Column, as_category, from_codes
from fitline.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_FLOAT64 = np.dtype(np.float64)
_new_tuple = tuple.__new__  # skips the Python-level constructor, which is a third of a small read


class ArrayTable(Table):
    """A mapping from names to anything that holds a column."""

    def __init__(self, data: Mapping[str, Any], decimal: str | None, date_order: str | None) -> None:
        try:
            "".join(data)  # the quickest check that every name is text
        except TypeError:
            data = {str(name): values for name, values in data.items()}
        self.names = tuple(data)
        self.notes = []
        self._data = data
        self._options = decimal, date_order

    def read(self, names: Sequence[str], categories: Collection[str] = ()) -> dict[str, Column]:
        data, columns, rows = self._data, {}, -1
        for name in names:
            if name not in data:
                raise self._no_column(name)
            values = data[name]
            if type(values) is np.ndarray and values.dtype is _FLOAT64 and 0 < values.ndim < 3:
                column = _new_tuple(Column, (name, values, "number", (), EPSILON, ()))
            else:
                column = self._convert(name, values, name in categories)
                values = column.values
            columns[name] = as_category(column) if name in categories else column
            if rows != len(values):
                if rows >= 0:
                    raise _unequal({name: len(column.values) for name, column in columns.items()})
                rows = len(values)
        return columns

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        from fitline.tables.series import to_series

        series = [to_series(name, values) for name, values in self._data.items()]
        if len(set(map(len, series))) > 1:
            raise _unequal({column.name: len(column) for column in series})
        return pl.DataFrame(series)

    def _convert(self, name: str, values: Any, category: bool) -> Column:
        column = from_numpy(name, values, category)
        if column is not None:
            return column
        from fitline.tables.cells import Reader
        from fitline.tables.series import to_series

        return Reader(*self._options, notes=self.notes, typed=True).column(to_series(name, values), category)


def from_numpy(name: str, values: Any, category: bool) -> Column | None:
    """The column, if NumPy alone can tell what the values are."""
    dtype = getattr(values, "dtype", getattr(values, "type", _FLOAT64))
    if not isinstance(dtype, np.dtype) and hasattr(values, "to_numpy"):
        return None  # a frame's column, with missing values and levels of its own
    try:
        array = np.atleast_1d(values)
    except ValueError:
        raise DataError(f"The rows of {name} differ in length. Give each row one value.") from None
    if array.ndim > 2:
        raise DataError(f"{name} has {array.ndim} dimensions. Pass a column, or a 2-D block of columns.")
    kind = array.dtype.kind
    if kind == "c":
        raise DataError(f"{name} holds complex numbers. Pass the real part, imaginary part or magnitude.")
    if kind == "b" and array.ndim == 1:
        return from_codes(name, np.ma.filled(array.astype(np.int8), -1), (False, True))
    if kind in "Mm":
        elapsed = array - np.datetime64(0, "D") if kind == "M" else array
        return Column(
            name, _floats(name, elapsed, np.timedelta64(1, "D")), "date" if kind == "M" else "number"
        )
    if array.ndim == 1 and (kind not in "fiu" or (category and kind != "f" and _too_long(array))):
        return None
    precision = max(float(np.finfo(array.dtype).eps), EPSILON) if kind == "f" else EPSILON
    return Column(name, _floats(name, array), precision=precision)


def _too_long(integers: np.ndarray) -> bool:
    """Whether float64 would merge some of these labels."""
    return bool((np.abs(integers) > 2**53).any())


def _floats(name: str, array: np.ndarray, unit: np.timedelta64 | None = None) -> np.ndarray:
    plain = np.asarray(array)
    try:
        floats = (plain if unit is None else plain / unit).astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} cannot be read as numbers: {error}.") from None
    mask = getattr(array, "mask", None)
    return floats if mask is None else np.where(mask, np.nan, floats)


def _unequal(lengths: dict[str, int]) -> DataError:
    found = listed(f"{name} has {counted(rows, 'row')}" for name, rows in lengths.items())
    return DataError(f"The columns differ in length: {found}. Give each one a value for every row.")
