"""Paths, patterns and standard input. A file's first bytes tell its format."""

import glob
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from fitline.errors import DataError, nearest
from fitline.tables.cells import Reader
from fitline.tables.frames import SAMPLE_ROWS, CellTable, ParquetTable, reading
from fitline.tables.source import Source
from fitline.tables.table import Table, assume
from fitline.tables.text import TextTable

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SAMPLED_FILES = 20
_OTHER_FORMATS = {
    "compressed, but not with gzip": rb"BZh[1-9]1AY&SY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a",
    "JSON": rb'[\[\s]*\{\s*"[^"\n]*"\s*:',
    "HTML or XML": rb"(?i)\s*<(!doctype |html|table|\?xml)",
    "rich text": rb"\{\\rtf",
    "a PDF": rb"%PDF-",
}


def open_files(name: str, reader: Reader, mentioned: frozenset[str], sheet: str | int | None) -> Table:
    """The table in a file, in all the files that match a pattern, or on standard input ("-")."""
    if name == "-":
        if sys.stdin is None:
            raise DataError("Standard input is closed. Pipe a table in, or name a file.")
        return _open(sys.stdin.buffer.read(), "standard input", reader, mentioned, sheet)
    tables = []
    for path in paths_of(name):
        with reading(path):
            origin = path.absolute() if path.is_file() else path.read_bytes()  # a pipe can be read only once
        tables.append(_open(origin, str(path), reader, mentioned, sheet))
        tables[-1].paths = (path,)
    return tables[0] if len(tables) == 1 else JoinedTable(tables)


def paths_of(name: str) -> list[Path]:
    """The file of that name, or else all that match it as a pattern."""
    if re.match(r"[A-Za-z][\w+.-]+://", name):
        raise DataError(f"{name} is a web address. Download the file, and pass its path.")
    if "\n" in name or "\0" in name or not name:
        raise DataError(f"{name[:40]!r} is not a file's path. Save the table, and pass its path.")
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    with reading(name):
        if path.is_dir():
            raise DataError(f"it is a folder. Name a file, or a pattern such as {path / '*.csv'}")
        if path.exists():
            return [path]
        if matches := [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]:  # noqa: PTH207
            return [match for match in matches if not match.is_dir()] or paths_of(str(matches[0]))
        close = nearest(path.name, (file.name for file in path.parent.glob("*")), cutoff=0.8)
    hint = f"Did you mean {path.with_name(close)}?" if close else "Check the name and the folder."
    raise DataError(f"There is no file {name}. {hint}")


def _open(
    origin: Path | bytes, label: str, reader: Reader, mentioned: frozenset[str], sheet: str | int | None
) -> CellTable:
    with reading(label):
        signature = Source(origin).stored(0, 200)
    if signature.startswith(_WORKBOOKS):
        from fitline.tables.sheets import open_workbook

        return open_workbook(origin, reader, label, mentioned, sheet)
    if sheet is not None:
        raise DataError(f"{label} is not a workbook, so it has no sheets. Leave out --sheet (sheet=).")
    if signature.startswith(b"PAR1") and not signature[:5].decode("latin-1").replace("\t", " ").isprintable():
        return ParquetTable(origin, replace(reader, typed=True), label)
    other = next((kind for kind, start in _OTHER_FORMATS.items() if re.match(start, signature)), None)
    may_be_preamble = other in (None, "JSON", "HTML or XML")  # instruments put their settings above a header
    table = TextTable(origin, reader, label, mentioned) if may_be_preamble else None
    if table is None or (other and mentioned.isdisjoint(table.names)):
        raise DataError(f"Cannot read {label}: it is {other}. Save the table as CSV, xlsx or Parquet.")
    return table


class JoinedTable(CellTable):
    """Files one after another, with columns matched by name."""

    def __init__(self, tables: list[CellTable]) -> None:
        super().__init__(dict.fromkeys(name for table in tables for name in table.names), tables[0].reader)
        self._tables = tables
        self.reader.sample = self.sample
        self.paths = tuple(path for table in tables for path in table.paths)
        self.size = sum(table.size for table in tables)
        self.repeated = {name for table in tables for name in table.repeated}
        self._gather_notes()

    def check(self, names: Collection[str]) -> None:
        super().check(names)
        for table in self._tables:
            if absent := [name for name in names if name not in table.names]:
                raise DataError(
                    f"{table.paths[0]} has no column {absent[0]!r}. Add it, or leave that file out."
                )

    def cells(self, names: Sequence[str], as_typed: Collection[str]) -> pl.DataFrame:
        cells = [table.cells([n for n in names if n in table.names], as_typed) for table in self._tables]
        self._gather_notes()
        return _joined(cells)

    def sample(self) -> pl.DataFrame:
        spread = self._tables[:: -(-len(self._tables) // _SAMPLED_FILES)]
        return _joined([table.sample().head(2 * SAMPLE_ROWS) for table in spread])

    def parts_read_by(self, reader: Reader, by_reference: bool) -> Iterator[Table]:
        for table in self._tables:
            yield from table.parts_read_by(reader, by_reference)

    def _gather_notes(self) -> None:
        for table in self._tables:
            for note in table.notes:
                assume(self.notes, note.message)


def _joined(cells: list[pl.DataFrame]) -> pl.DataFrame:
    with reading("the files as one table"):
        return pl.concat(cells, how="diagonal_relaxed")
