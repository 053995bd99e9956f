"""Spreadsheet workbooks."""

from contextlib import suppress
from pathlib import Path

import fastexcel
import polars as pl

from fitline.errors import DataError, listed
from fitline.notes import Note
from fitline.tables.asides import data_rows
from fitline.tables.cells import Reader
from fitline.tables.frames import CellTable, FrameTable, reading
from fitline.tables.layout import HEAD_ROWS, Layout, find_layout
from fitline.tables.numbers import TWO_WAY
from fitline.tables.table import assume


def open_workbook(
    origin: Path | bytes, reader: Reader, label: str, mentioned: frozenset[str], sheet: str | int | None
) -> CellTable:
    """The chosen sheet; by default the first visible one that best holds the formula's table."""
    with reading(label):
        try:
            book = fastexcel.read_excel(origin if isinstance(origin, bytes) else origin.read_bytes())
            candidates = book.sheet_names if sheet is None else [_sheet_named(sheet, book.sheet_names)]
            layouts = {name: _layout(book, name, mentioned, sheet is None) for name in candidates}
            name = max(layouts, key=lambda name: _merit(layouts[name], mentioned), default="")
            if not name or not layouts[name].columns:
                raise DataError("it is empty" if sheet is None else f"the sheet {name!r} is empty")
            text, numbers = _cells(book, name)
        except fastexcel.FastExcelError:
            raise DataError(
                "it is damaged, locked or not a workbook. Save it again as xlsx or CSV; unpack a zip archive"
            ) from None
    layout = layouts[name]
    notes: list[Note] = []
    text, numbers = text[layout.start :], numbers[layout.start :]
    keep = data_rows(text, layout, notes, whole=True, last=True)
    columns = {
        name: _column(text.to_series(at).filter(keep), numbers.to_series(at).filter(keep))
        for name, at in layout.columns.items()
    }
    table = FrameTable(columns, reader, layout.repeated)
    table.reader.sample = table.sample
    if sum(bool(other.valued) for other in layouts.values()) > 1 or name != candidates[0]:
        assume(table.notes, f"Read the sheet {name!r}. To read another, use --sheet (in Python, sheet=).")
    for message in [*layout.assumed, *map(str, notes)]:
        assume(table.notes, message)
    return table


def _sheet_named(sheet: str | int, names: list[str]) -> str:
    """By name in any letter case, or else by position from 1."""
    known = {str(at): name for at, name in enumerate(names, 1)} | {n.strip().casefold(): n for n in names}
    with suppress(KeyError):
        return known[str(sheet).strip().casefold()]
    raise DataError(f"it has no sheet {sheet!r}. It has {listed(map(repr, names))}")


def _layout(book: fastexcel.ExcelReader, name: str, mentioned: frozenset[str], visible_only: bool) -> Layout:
    sheet = book.load_sheet(name, header_row=None, dtypes="string", n_rows=HEAD_ROWS)
    rows = [] if visible_only and sheet.visible != "visible" else sheet.to_polars().rows()
    return find_layout([[(cell or "").strip() for cell in row] for row in rows], mentioned)


def _merit(layout: Layout, mentioned: frozenset[str]) -> tuple[int, bool, bool]:
    hits = {name.casefold() for name in layout.columns} & {name.casefold() for name in mentioned}
    return len(hits) * bool(layout.header), bool(layout.valued) and layout.width > 1, bool(layout.columns)


def _cells(book: fastexcel.ExcelReader, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every cell as text; and as a number where it is stored as one, since the text is rounded."""
    text, floats, truths = (
        book.load_sheet(name, header_row=None, dtypes=dtype).to_polars()
        for dtype in ("string", "float", "boolean")
    )
    # Only numbers and booleans convert to a truth value, which tells 1.200 from the text "1.200".
    numbers = [
        number.set(truth.is_null() | word.is_in(["true", "false"]).fill_null(False), None)
        for word, number, truth in zip(text, floats, truths, strict=True)
    ]
    return text, pl.DataFrame(numbers)


def _column(text: pl.Series, numbers: pl.Series) -> pl.Series:
    if numbers.count() == text.count():
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(numbers) else numbers
    spelt = (
        numbers.cast(pl.String).str.strip_suffix(".0").str.replace(TWO_WAY, "${0}0")
    )  # 1.234 reads one way
    return spelt.fill_null(text.str.strip_prefix("1899-12-31 ").str.strip_suffix(" 00:00:00"))
