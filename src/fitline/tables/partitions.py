"""A Dask frame, whose partitions are read where they are computed."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from fitline.tables.cells import Reader
from fitline.tables.frames import SAMPLE_ROWS, UNBOUNDED, CellTable, FrameTable
from fitline.tables.table import Table


class DaskTable(CellTable):
    size = UNBOUNDED

    def __init__(self, frame: Any, reader: Reader) -> None:
        names = list(map(str, frame.columns))
        super().__init__(dict.fromkeys(names), reader)
        self._frame, self.repeated = frame, {name for name in names if names.count(name) > 1}

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        return _as_table(self.narrowed(names)._frame.compute(), self.reader).frame()

    def narrowed(self, names: Collection[str]) -> "DaskTable":
        return DaskTable(
            self._frame[[name for name in self._frame.columns if str(name) in names]], self.reader
        )

    def delayed_parts(self) -> list[Any]:
        """The parts, each as a task."""
        from dask import delayed

        partitions = self._frame.to_delayed()
        reader = delayed(_settled)(partitions[0], self.reader.decimal, self.reader.date_order)
        return [delayed(_as_table)(partition, reader) for partition in partitions]


def _as_table(partition: Any, reader: Reader) -> Table:
    return FrameTable({str(name): values for name, values in partition.items()}, reader)


def _settled(partition: Any, decimal: str | None, date_order: str | None) -> Reader:
    reader = Reader(decimal, date_order, typed=True)
    return reader.settled(_as_table(partition.head(SAMPLE_ROWS), reader).frame())
