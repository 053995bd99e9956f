"""Choose the Table that suits what the user passed."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.errors import DataError
from fitline.tables.arrays import ArrayTable
from fitline.tables.table import Table

if TYPE_CHECKING:
    from fitline.tables.cells import Reader


def open_table(
    data: Any,
    *,
    mentioned: frozenset[str] = frozenset(),
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Table:
    """Open a path, frame or mapping. `mentioned` holds the formula's names, which locate a file's header."""
    if decimal not in (None, ".", ","):
        raise DataError(f'The decimal mark (--decimal, decimal=) must be "." or ",", not {decimal!r}.')
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise DataError(f"The date order (--date-order, date_order=) is dmy, mdy or ymd, not {date_order!r}.")
    if type(data) is dict or isinstance(data, Mapping):
        return ArrayTable(data, decimal, date_order)
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ArrayTable({name: data[name] for name in data.dtype.names}, decimal, date_order)
    from fitline.tables.cells import Reader

    if isinstance(data, str | os.PathLike):
        from fitline.tables.files import open_files

        return open_files(os.fsdecode(data), Reader(decimal, date_order), mentioned, sheet)
    return _open_frame(data, Reader(decimal, date_order, typed=True))


def _open_frame(data: Any, reader: "Reader") -> Table:
    import polars as pl

    from fitline.tables.frames import FrameTable, LazyTable

    if isinstance(data, pl.LazyFrame):
        return LazyTable(data, reader)
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        from fitline.tables.partitions import DaskTable

        return DaskTable(data, reader)
    if isinstance(data, pl.DataFrame):
        return FrameTable(data.to_dict(), reader)
    if hasattr(data, "column_names") and hasattr(data, "columns"):  # Arrow
        columns = list(zip(data.column_names, data.columns, strict=True))
    elif hasattr(data, "iloc") and hasattr(data, "columns") and not hasattr(data, "dask"):
        labels = data.columns.tolist()
        if set(map(type, labels)) == {str} and len(set(labels)) == len(labels):
            return FrameTable(data, reader)  # pandas takes a while to hand out each column
        columns = [(str(name), values) for name, values in data.items()]
    else:
        raise DataError(
            f"A {type(data).__name__} is not a table. Pass a file's path, a pandas, polars or Arrow table, "
            'or a mapping from names to columns, such as {"x": x, "y": y}.'
        )
    repeated = [name for name, count in Counter(name for name, _ in columns).items() if count > 1]
    return FrameTable(dict(columns), reader, repeated)
