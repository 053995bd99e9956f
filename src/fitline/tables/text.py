"""CSV, TSV and whitespace-separated files, read block by block."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fitline.errors import DataError
from fitline.notes import Note
from fitline.tables import frames
from fitline.tables.asides import data_rows, may_end_in_sums, may_hold_asides
from fitline.tables.cells import Reader
from fitline.tables.frames import CellTable, reading
from fitline.tables.layout import Layout
from fitline.tables.numbers import proves_mark
from fitline.tables.source import HEAD_BYTES, Source
from fitline.tables.spellings import MISSING_VALUE
from fitline.tables.splitting import Dialect, find_table, refuse_ragged, scan, split
from fitline.tables.table import Table, assume, counting_from

_PARTS_AT_ONCE = 4  # a totals row with no label shows only beside all the rows that it sums
_PROBES = 8
_PROBE_BYTES = 2**14


class Block(NamedTuple):
    """Whole rows: the range `start:stop` or, if the file cannot be read from the middle, `data` or all."""

    start: int
    stop: int
    last: bool
    data: bytes | None = None


@dataclass
class TextFile:
    """All that is known about a file's form. It travels with each part."""

    label: str
    source: Source
    dialect: Dialect
    layout: Layout
    skipped_lines: int
    numeric: dict[str, str] = field(default_factory=dict)  # plain columns, and their word for missing

    def blocks(self) -> Iterator[Block]:
        with reading(self.label):
            yield from self._ranges() if self.source.seekable else self._runs()

    def _ranges(self) -> Iterator[Block]:
        start, size = 0, self.source.size
        while start + frames.PART_BYTES + HEAD_BYTES < size:  # footers stay with some data
            stop = self.source.row_end(start, start + frames.PART_BYTES)
            yield Block(start, stop, False)
            start = stop
        yield Block(start, size, True)

    def _runs(self) -> Iterator[Block]:
        held: list[bytes] = []
        start = stop = 0
        for piece in self.source.pieces():
            if stop - start >= frames.PART_BYTES and len(piece) > HEAD_BYTES:
                yield Block(start, stop, False, b"".join(held))
                start, held = stop, []
            stop += len(piece)
            held.append(piece)
        yield Block(start, stop, True, b"".join(held))

    def cells(
        self, block: Block, names: Sequence[str], as_typed: Collection[str], notes: list[Note]
    ) -> pl.DataFrame:
        """The named columns of a block's data rows."""
        with reading(self.label):
            data = _after_lines(self.source.utf8(self._bytes(block)), self.skipped_lines * (block.start == 0))
            if block.last and data.endswith((b"\n\n", b"\n\r\n")):
                data = data.rstrip(b"\r\n")
            quick = len(data) > HEAD_BYTES and self.dialect.separator
            grid = self._clean_grid(data, names, as_typed, block.last) if quick else None
            if grid is None:
                grid = self.grid(data, notes, whole=block.start == 0, last=block.last)
        if self.source.encoding and not self.source.encoding.startswith("utf"):
            assume(notes, f"The file is not UTF-8, and was read as {self.source.encoding}.")
        return pl.DataFrame([grid[str(self.layout.columns[name])].alias(name) for name in names])

    def _bytes(self, block: Block) -> bytes:
        if block.data is not None:
            return block.data
        return self.source.stored(*block[:2]) if self.source.seekable else b"".join(self.source.pieces())

    def grid(self, data: bytes, notes: list[Note], *, whole: bool, last: bool) -> pl.DataFrame:
        """The careful way: every cell as text, and every row inspected."""
        grid = split(data, self.dialect, self.layout.width)
        grid = grid.filter(data_rows(grid, self.layout, notes, whole=whole, last=last))
        refuse_ragged(grid, self.dialect)
        return grid

    def _clean_grid(
        self, data: bytes, names: Sequence[str], as_typed: Collection[str], last: bool
    ) -> pl.DataFrame | None:
        """The quick way: only the columns needed, if nothing suggests a row that is not plain data."""
        separator, columns, width = str(self.dialect.separator), self.layout.columns, self.layout.width
        if b'"' in data and f'{separator} "'.encode() in data:
            return None
        leading = [str(at) for at in columns.values()][:2]
        needed = {*leading, str(width), *(str(columns[name]) for name in names)}
        numeric = {columns[name] for name in self.numeric if name not in as_typed}
        for floats in (numeric, set()) if numeric else (numeric,):
            types = [pl.Float64 if at in floats else pl.String for at in range(width + 1)]
            with suppress(pl.exceptions.PolarsError):
                grid = scan(data, separator, types, self._missing(floats)).select(needed).collect()
                footer = last and not self._ends_in_data(data)
                odd = footer or grid[str(width)].count() or may_hold_asides(grid[leading], self.layout)
                return None if odd else grid
        return None

    def _missing(self, floats: Collection[int]) -> dict[str, str]:
        return {
            str(at): self.numeric[name]
            for name, at in self.layout.columns.items()
            if at in floats and self.numeric[name]
        }

    def _ends_in_data(self, data: bytes) -> bool:
        tail = data[data.rfind(b"\n", 0, -_PROBE_BYTES) + 1 :]
        grid = split(tail, self.dialect, self.layout.width)
        plain = data_rows(grid, self.layout, [], whole=False, last=True).all()
        return plain and not may_end_in_sums(grid, self.layout)


class TextTable(CellTable):
    """Opening looks only at the head of the file."""

    def __init__(self, origin: Path | bytes, reader: Reader, label: str, mentioned: frozenset[str]) -> None:
        source = Source(origin)
        with reading(label):
            head, self._small = source.head()
            if len(re.findall(r"[\x00-\x08\ufffd]", head[:2000])) > 4 + len(head[:2000]) / 50:
                raise DataError("it is not a text table. Save it as CSV, xlsx or Parquet")
            dialect, layout, skipped = find_table(head, mentioned)
            if not layout.columns:
                raise DataError("it is empty")
        self._file = TextFile(label, source, dialect, layout, skipped)
        super().__init__(layout.columns, replace(reader, separator=dialect.separator, sample=self.sample))
        self.size, self.repeated = source.size, layout.repeated
        for message in layout.assumed:
            assume(self.notes, message)

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        if self._small:
            return pl.DataFrame([self._all_cells[name] for name in names])
        file, blocks = self._prepared, list[pl.DataFrame]()
        at_once = self.size <= _PARTS_AT_ONCE * frames.PART_BYTES
        for block in [Block(0, self.size, True)] if at_once else file.blocks():
            with counting_from(sum(map(len, blocks))):
                blocks.append(file.cells(block, names, as_typed, self.notes))
        return pl.concat(blocks, how="vertical_relaxed")

    def sample(self) -> pl.DataFrame:
        return self._all_cells if self._small else self._spread_sample

    def parts_read_by(self, reader: Reader, by_reference: bool) -> Iterator[Table]:
        file = self._prepared
        for sample in "_all_cells", "_spread_sample":  # those of thousands of files would fill the memory
            vars(self).pop(sample, None)
        for block in [Block(0, 0, True)] if by_reference and not file.source.seekable else file.blocks():
            yield _TextPart(file, block, reader)

    @cached_property
    def _all_cells(self) -> pl.DataFrame:
        return self._file.cells(next(self._file.blocks()), self.names, self.names, self.notes)

    @cached_property
    def _spread_sample(self) -> pl.DataFrame:
        """Rows from the head, and from a few places down to the tail: sorted files vary slowly."""
        file = self._file
        with reading(file.label):
            windows = [_after_lines(replace(file.source).head()[0].encode(), file.skipped_lines)]
        if file.source.seekable and self.size > frames.PART_BYTES:
            for stop in (self.size * (probe + 1) // _PROBES for probe in range(_PROBES)):
                with reading(file.label):
                    window = file.source.utf8(file.source.stored(max(stop - _PROBE_BYTES, 0), stop))
                windows.append(window[window.find(b"\n") + 1 : window.rfind(b"\n") + 1])
        grids = [split(b"", Dialect(","), file.layout.width)]
        for window in windows:
            with suppress(DataError, pl.exceptions.PolarsError):  # a window may open inside quotes
                grids.append(file.grid(window, [], whole=False, last=True).head(frames.SAMPLE_ROWS))
        grid = pl.concat(grids)
        return pl.DataFrame([grid[str(at)].alias(name) for name, at in file.layout.columns.items()])

    @cached_property
    def _prepared(self) -> TextFile:
        """The file, knowing which columns hold plain numbers and the word each uses for a missing one."""
        numeric = {}
        sample, reader = self.sample(), self.reader
        commas = any(cells.str.contains("[0-9],[0-9]").any() for cells in sample) and reader.table_mark == ","
        doubt = not reader.decimal and (commas or reader.separator == ";")
        for cells in sample if reader.decimal != "," else ():
            unread = cells.filter(cells.str.strip_chars_start().cast(pl.Float64, strict=False).is_null())
            words = unread.drop_nulls().unique()
            plain = (
                len(unread) < len(cells) and len(words) < 2 and words.str.contains(f"^{MISSING_VALUE}$").all()
            )
            if plain and (not doubt or proves_mark(cells)):
                numeric[cells.name] = words[0] if len(words) else ""
        return replace(self._file, numeric=numeric)


class _TextPart(CellTable):
    def __init__(self, file: TextFile, block: Block, reader: Reader) -> None:
        super().__init__(file.layout.columns, reader)
        self._file, self._block, self.repeated = file, block, file.layout.repeated

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        return self._file.cells(self._block, names, as_typed, self.notes)


def _after_lines(data: bytes, count: int) -> bytes:
    start = 0
    for _ in range(count):
        start = data.find(b"\n", start) + 1 or len(data)
    return data[start:]
