"""Tables whose cells come as polars Series: frames in memory, lazy frames and Parquet files."""

import csv
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import DataError
from fitline.tables.arrays import from_numpy
from fitline.tables.cells import Reader
from fitline.tables.columns import Column
from fitline.tables.series import to_series
from fitline.tables.table import Table

PART_BYTES = 2**23  # of text; larger buffers are not reused by the allocator, and cost page faults
SAMPLE_ROWS = 2_000
UNBOUNDED = 2**62
_FAULTS = OSError, EOFError, UnicodeError, zlib.error, csv.Error, pl.exceptions.PolarsError


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Whatever goes wrong with the bytes becomes a DataError that names the source."""
    try:
        yield
    except (DataError, pl.exceptions.PanicException, *_FAULTS) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"Cannot read {what}: {reason.rstrip('.')}.") from None


class CellTable(Table):
    """A subclass supplies cells; the reader makes columns of them."""

    repeated: Collection[str] = ()  # names that head more than one column

    def __init__(self, names: Iterable[str], reader: Reader) -> None:
        self.names = tuple(names)
        self.notes = []
        self.reader = replace(reader, notes=self.notes)

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        """The named columns. Text may come already parsed as numbers, except in those `as_typed`."""
        raise NotImplementedError

    def sample(self) -> pl.DataFrame:
        """Some rows of every column, cheaply."""
        return self.frame().head(SAMPLE_ROWS)

    def parts(self, by_reference: bool = False) -> Iterable[Table]:
        return self.parts_read_by(self.reader.settled(self.sample()), by_reference) if self.size else (self,)

    def parts_read_by(self, reader: Reader, by_reference: bool) -> Iterable[Table]:
        return (FrameTable(self.frame().to_dict(), reader, self.repeated),)

    def frame(self) -> pl.DataFrame:
        return self.cells(self.names, self.names)

    def read(self, names: Sequence[str], categories: Collection[str] = ()) -> dict[str, Column]:
        self.check(names)
        cells = self.cells(list(dict.fromkeys(names)), categories) if names else pl.DataFrame()
        return {column.name: self.reader.column(column, column.name in categories) for column in cells}

    def check(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.names:
                raise self._no_column(name)
            if name in self.repeated:
                raise DataError(f"The table has more than one column named {name!r}. Rename all but one.")


class FrameTable(CellTable):
    """Columns in memory, from any frame library."""

    def __init__(self, columns: Mapping[str, Any], reader: Reader, repeated: Collection[str] = ()) -> None:
        super().__init__(columns, reader)
        self._columns, self.repeated = columns, repeated

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        return pl.DataFrame([to_series(name, self._columns[name]) for name in names])

    def read(self, names: Sequence[str], categories: Collection[str] = ()) -> dict[str, Column]:
        self.check(names)
        return {name: self._column(name, self._columns[name], name in categories) for name in names}

    def _column(self, name: str, values: Any, category: bool) -> Column:
        """Numbers that are NumPy's already skip polars, which would take longer than a small fit."""
        dtype = getattr(values, "dtype", None)
        plain = not category and isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if plain and (column := from_numpy(name, values.values, False)):
            return self.reader.remarked(column)
        return self.reader.column(to_series(name, values), category)


class LazyTable(CellTable):
    """A polars query, run for the columns that are needed."""

    def __init__(self, query: pl.LazyFrame, reader: Reader, label: object = "the LazyFrame") -> None:
        self._query, self._label, self.size = query, label, UNBOUNDED
        with reading(label):
            super().__init__(query.collect_schema(), reader)

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        with reading(self._label):
            return self._selected(names).collect()

    def sample(self) -> pl.DataFrame:
        with reading(self._label):
            return self._query.head(SAMPLE_ROWS).collect()

    def narrowed(self, names: Collection[str]) -> "LazyTable":
        narrow = copy(self)
        narrow.names = tuple(name for name in self.names if name in names)
        narrow._query = self._selected(narrow.names)
        return narrow

    def _selected(self, names: Sequence[str]) -> pl.LazyFrame:
        return self._query.select(pl.nth([self.names.index(name) for name in names]))

    @property
    def _part_rows(self) -> int:
        return max(PART_BYTES // (8 * max(len(self.names), 4)), 1)

    def parts_read_by(self, reader: Reader, by_reference: bool) -> Iterator[Table]:
        rows = 0
        with reading(self._label):
            for batch in self._query.collect_batches(chunk_size=self._part_rows):
                rows += batch.height
                yield FrameTable(batch.to_dict(), reader)
        if not rows:
            yield FrameTable(self.sample().to_dict(), reader)


class ParquetTable(LazyTable):
    """A Parquet file, whose parts are slices of rows."""

    def __init__(self, origin: Path | bytes, reader: Reader, label: object) -> None:
        with reading(label):
            query = pl.scan_parquet(origin, glob=False, hive_partitioning=False)
            self._rows = query.select(pl.len()).collect().item()
        super().__init__(query, reader, label)
        self.size = 8 * self._rows * len(self.names)  # compression says little about the memory needed

    def parts_read_by(self, reader: Reader, by_reference: bool) -> Iterator[Table]:
        rows = 4 * self._part_rows  # a shorter slice would decode a row group several times over
        for start in range(0, max(self._rows, 1), rows):
            part = LazyTable(self._query.slice(start, rows), reader, self._label)
            part.size = 0
            yield part
