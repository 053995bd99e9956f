"""Choose the Table that suits what the user passed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fitline.tables.arrays import ArrayTable
from fitline.tables.table import Table


def open_table(
    data: Any,
    *,
    mentioned: frozenset[str] = frozenset(),
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Table:
    """Open a path, frame or mapping. `mentioned` holds the formula's names, which locate a file's header."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        return ArrayTable(data, decimal, date_order)
    paths: tuple[Path, ...] = ()
    if isinstance(data, str | os.PathLike):
        import polars as pl

        paths = (Path(data),)
        if paths[0].suffix == ".parquet":
            data = pl.read_parquet(paths[0])
        else:
            data = pl.read_csv(paths[0], infer_schema_length=None, try_parse_dates=True, null_values="NA")
    names = getattr(data, "column_names", None) or data.columns
    table = ArrayTable({name: data[name] for name in names}, decimal, date_order)
    table.paths = paths
    return table
