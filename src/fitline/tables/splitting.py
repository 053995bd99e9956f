"""Lines of text become rows of cells, at a separator or at runs of spaces."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from operator import methodcaller
from typing import Any, NamedTuple

import polars as pl

from fitline.errors import DataError
from fitline.tables.layout import HEAD_ROWS, Layout, Row, find_layout, shown

_SEPARATORS = "\t;|,"  # in order of preference: a comma is the likeliest to be part of a cell
_QUOTED = r'"[^"]*"'
_CLOCK = r"[0-9]{1,2}:[0-9]{2}\S*(?: [AP]M)?"
_SPACED_CELLS = (
    rf"{_QUOTED}|\S+",
    rf"{_QUOTED}|[0-9][0-9./-]{{5,9}} {_CLOCK}|\S+",  # a date with its time
    rf"{_QUOTED}|\S+(?: \S+)*",  # cells that hold single spaces
)


class Dialect(NamedTuple):
    """Cells lie between `separator`s or, if there is none, are the matches of `cell`."""

    separator: str | None
    cell: str = ""


def find_table(head: str, mentioned: frozenset[str]) -> tuple[Dialect, Layout, int]:
    """The dialect, the layout, and the number of lines before the data."""
    found = []
    for dialect in _dialects(head):
        rows, lines = _head_rows(head, dialect)
        layout = find_layout(rows, mentioned)
        found.append((dialect, layout, lines[layout.start]))
        body = [row for row in rows[layout.start :][:30] if any(row)]
        regular = all(len(row) == len(layout.header) > 1 for row in body) and all(layout.header[1:-1])
        if layout.header and regular and not layout.assumed:
            break
    if separator := found[0][0].separator:  # spaces must do clearly better, and leave none of it in the names
        found[1:] = [
            each
            for each in found[1:]
            if each[1].score > found[0][1].score + 0.3
            and not (each[1].width == 1 and separator in "".join(each[1].header))
        ]
    return max(found, key=lambda each: each[1].score)


def _dialects(head: str) -> Iterator[Dialect]:
    lines = re.sub(r'"[^"]{0,2000}"', "", head).split("\n", HEAD_ROWS)[:HEAD_ROWS]
    text = "\n".join(line for line in lines if line.strip() and line[0] != "#")
    lines = re.sub(f"[^{_SEPARATORS}\n]+", "x", text).split("\n")
    # The sniffer is misled by titles and footnotes, so it sees the longest run of like lines.
    runs = [
        list(run)
        for mark in _SEPARATORS
        if mark in text
        for count, run in groupby(lines, methodcaller("count", mark))
        if count
    ]
    if runs:
        run = max(runs, key=len)
        yield Dialect(_sniffed("\n".join(run[:5] + run[-5:])))
    for cell in _SPACED_CELLS:
        yield Dialect(None, cell)


@lru_cache(maxsize=16)  # the files of a pattern have one shape
def _sniffed(shape: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    return sniffer.sniff(shape, _SEPARATORS).delimiter


def _head_rows(head: str, dialect: Dialect) -> tuple[list[Row], list[int]]:
    """Rows of stripped cells, and the number of lines before each."""
    if dialect.separator is None:
        lines = pl.Series(head.split("\n", HEAD_ROWS)[:HEAD_ROWS])
        rows = [[cell.strip('"') for cell in row] for row in _spaced(lines, dialect).to_list()]
        return rows, list(range(len(rows) + 1))
    text = requote(head.encode(), dialect.separator).decode().replace("\0", "")
    reader = csv.reader(io.StringIO(text), delimiter=dialect.separator)
    rows, before = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append(list(map(str.strip, row)))
        before.append(reader.line_num)
    return rows, before


def requote(block: bytes, separator: str) -> bytes:
    """Make quoting regular: no spaces around a quoted cell, and a stray quote is only a character."""
    if b'"' not in block:
        return block
    mark = re.escape(separator.encode())
    cell = rb'(?<![^\n%b])(?: *+("(?:[^"]++|"")*+") *+(?=%b|\r?\n|\Z)|[^"\n%b]*+"[^\r\n%b]*+)' % ((mark,) * 4)
    return re.sub(cell, lambda match: match[1] or b'"%b"' % match[0].replace(b'"', b'""'), block)


def scan(block: bytes, separator: str, types: Sequence[Any], missing: dict[str, str]) -> pl.LazyFrame:
    """Columns named by position. Short rows are padded, and cells past the last type are not read."""
    return pl.scan_csv(
        block,
        has_header=False,
        separator=separator,
        schema={str(at): dtype for at, dtype in enumerate(types)},
        null_values=missing or None,
        missing_columns="insert",
        extra_columns="ignore",
        encoding="utf8-lossy",
    )


def split(block: bytes, dialect: Dialect, width: int) -> pl.DataFrame:
    """Text cells in `width` columns, and one more that holds whatever a row has beyond them."""
    if dialect.separator is not None:
        regular = requote(block, dialect.separator)
        grid = scan(regular, dialect.separator, [pl.String] * (width + 3), {}).collect()
        beyond = pl.concat_str(pl.nth(range(width, width + 3)), ignore_nulls=True)
        return grid.select(pl.nth(range(width)), beyond.alias(str(width)))
    lines = pl.Series([block.decode(errors="replace").removesuffix("\n")]).str.split("\n").explode()
    lines = lines.fill_null("").str.replace(r"^\s*#(\s|$).*", "#")
    cells = _spaced(lines, dialect)
    rows = ((cells.list.len() > 0) & ~lines.str.contains(r"^\s*#")).to_numpy()
    columns = [pl.lit(cells).list.get(at, null_on_oob=True) for at in range(width + 1)]
    if (cells.list.len().to_numpy()[rows] != width).any():
        spans = _aligned_spans(lines.filter(rows))
        if len(spans) == width:
            cut = [pl.lit(lines).str.slice(start, stop - start) for start, stop in spans]
            columns = [
                pl.when(pl.lit(pl.Series(rows))).then(aligned).otherwise(spaced)
                for aligned, spaced in zip([*cut, pl.lit(None)], columns, strict=True)
            ]
    return pl.select(column.str.strip_chars('" \r').alias(str(at)) for at, column in enumerate(columns))


def _spaced(lines: pl.Series, dialect: Dialect) -> pl.Series:
    return lines.str.replace(r"^(\s*[^#\s].*?)\s#\s.*", "$1").str.extract_all(dialect.cell)


def _aligned_spans(lines: pl.Series) -> list[tuple[int, int]]:
    """The stretches between gaps that run down every line. They place cells with spaces, or nothing."""
    shapes = lines.str.replace_all(r"\S", "x").unique()
    inked = 0
    for shape in shapes:
        inked |= int("0" + re.sub("[^x]", "0", shape[::-1]).replace("x", "1"), 2)
    spans = [match.span() for match in re.finditer("1+", f"{inked:b}"[::-1])]
    padded = shapes.str.contains("  ").any() and not shapes.str.contains("\t").any()
    return spans if padded else []


def refuse_ragged(grid: pl.DataFrame, dialect: Dialect) -> None:
    """A row with too many cells, or too few between spaces, would put values in the wrong columns."""
    ragged = pl.last().str.strip_chars().fill_null("") != ""
    if dialect.separator is None and grid.width > 2:
        ragged |= pl.nth(grid.width - 2).is_null()
    rows = grid.select(ragged).to_series().arg_true()
    if len(rows):
        row = grid.row(rows[0])
        remedy = (
            f"holds {dialect.separator!r}" if dialect.separator else "holds a space, and NA for a missing one"
        )
        raise DataError(
            f"data row {rows[0] + 1:,} ({shown(row)}) has {'more' if row[-1] else 'fewer'} cells than the "
            f"table has columns ({grid.width - 1}). Use quotes around a cell that {remedy}"
        )
