"""Find the header and the start of the data among the first rows of a file or sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from fitline.errors import counted
from fitline.tables.spellings import INVISIBLE, SPREADSHEET_ERROR, is_value, is_word

Row = list[str]

HEAD_ROWS = 1_000
_JUDGED_ROWS = 30
_COMMENT = re.compile(rf"(?!{SPREADSHEET_ERROR})#|%$")
_UNIT = re.compile(r"|[-–—]|[(\[].*[)\]]|(?i:units?:?)|[-=:+ ]+")


class Layout(NamedTuple):
    """Where a table lies among rows of cells."""

    columns: dict[str, int]  # the position of each named column
    header: Row  # as typed; empty if there is none
    start: int  # the first row of data
    valued: frozenset[int]  # the positions that hold numbers or dates
    assumed: list[str]
    score: float  # how well these rows make the table that the formula expects

    @property
    def width(self) -> int:
        return max(self.columns.values(), default=-1) + 1

    @property
    def repeated(self) -> set[str]:
        return {name for name, count in Counter(map(_name, self.header)).items() if count > 1}


def find_layout(rows: list[Row], mentioned: frozenset[str]) -> Layout:
    """The layout of rows of stripped cells. The `mentioned` names, if any occur, mark the header."""
    wanted = {_name(name).casefold() for name in mentioned}
    header = _named_header(rows, wanted)
    if header is None and (header := _joined_header(rows, wanted)) is not None:
        rows = [*rows[:header], _names_in(rows[header]), *rows[header + 1 :]]
    if header is None:
        header, start = _header_by_shape(rows)
    else:
        start = header + 1
    valued = _valued(_content(rows[start:], _JUDGED_ROWS))
    assumed = []
    skipped = _content(rows[: start if header is None else header])
    if skipped:
        above = "data" if header is None else "header"
        assumed.append(f"Skipped {counted(len(skipped), 'row')} above the {above}, from {shown(skipped[0])}.")
    for _ in range(0 if header is None else 3):
        following = next((at for at in range(start, len(rows)) if any(rows[at])), None)
        if following is not None and _is_units(rows[following], valued):
            assumed.append(f"Skipped {shown(rows[following])} below the header, as units.")
            start = following + 1
    body = _content(rows[start:])
    names = [] if header is None else _with_row_names(_uncommented(rows[header], body), body)
    columns = _named_columns(names, body) if names else _numbered_columns(body)
    if columns and not names:
        first, *_, last = [*columns] * 2
        spelt = {1: first, 2: f"{first} and {last}"}.get(len(columns), f"{first} to {last}")
        assumed.append(f"There is no header, so the columns are named {spelt}.")
    score = _score(names, body[:_JUDGED_ROWS], wanted)
    return Layout(columns, names, start, _valued(body[:_JUDGED_ROWS]), assumed, score)


def shown(row: Sequence[str | None]) -> str:
    """A row's cells, short enough for a message."""
    text = " ".join(filter(None, row))
    return repr(text if len(text) <= 50 else text[:47] + "...")


def _name(cell: str) -> str:
    return " ".join(re.sub(INVISIBLE, "", unicodedata.normalize("NFC", cell)).split())


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_comment(row: Row) -> bool:
    """A line that starts with #, unless that is a label with values beside it, such as "#12"."""
    if not row or not _COMMENT.match(row[0]):
        return False
    return not (re.fullmatch(r"#\w+", row[0]) and any(map(is_value, row[1:])))


def _content(rows: list[Row], most: int | None = None) -> list[Row]:
    return list(islice((row for row in rows if any(row) and not _is_comment(row)), most))


def _usual(counts: list[int]) -> int:
    """The commonest count; the largest, in a tie."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _valued(rows: list[Row]) -> frozenset[int]:
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return frozenset(at for at, cells in columns if 2 * sum(map(is_value, cells)) > sum(map(is_word, cells)))


def _hits(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(_name(cell).casefold() for cell in row))


def _uncommented(row: Row, below: list[Row]) -> Row:
    """A header without the "#" or "Columns:" before its names. A "#" that heads a column stays."""
    width = _usual([len(row) for row in below[:_JUDGED_ROWS]])
    while len(row) > width > 0 and re.fullmatch(r"[#%]+|#?\w+:", row[0]):
        row = row[1:]
    return [re.sub(r"^#+\s*(?=.)", "", cell) for cell in row[:1]] + row[1:]


def _named_header(rows: list[Row], wanted: set[str]) -> int | None:
    """The row that holds most of the wanted names and is not itself data."""
    names = "|".join(map(re.escape, wanted))
    cell = re.compile(f"\0[# ]*(?:{names})\0")
    mention = [at for at, row in enumerate(rows) if cell.search("\0".join(("", *row, "")).casefold())]
    ranked = []
    for at in mention[:_JUDGED_ROWS]:
        below = _content(rows[at + 1 : at + 200], _JUDGED_ROWS)
        row, width = _uncommented(rows[at], below), _usual([_filled(row) for row in below])
        hits = _hits(row, wanted)
        if _is_comment(rows[at]) and _filled(row) not in (width, _usual(list(map(len, below)))):
            continue
        heads = any(is_word(row[place]) for place in _valued(below) if place < len(row))
        # Names may be numbers, such as years, so a row can look like data and still be the header.
        leads = not _content(rows[:at]) and _hits([cell for cell in row if len(cell) > 1], wanted) > 0
        if hits and 2 * _filled(row) + heads > width and (heads or hits > 1 or leads):
            ranked.append((hits, heads, min(_filled(row), width), not any(map(is_value, row)), -at))
    return -max(ranked)[-1] if ranked else None


def _names_in(row: Row) -> Row:
    return re.findall(r"[^\s,;|]+", " ".join(row).lstrip("#%"))


def _joined_header(rows: list[Row], wanted: set[str]) -> int | None:
    """A header typed with another separator than its data, such as "# y x" above commas."""
    first = next((at for at, row in enumerate(rows) if any(map(is_value, row)) and not _is_comment(row)), 0)
    for at in reversed(range(first)):
        names = _names_in(rows[at])
        if len(names) == len(rows[first]) and _hits(names, wanted) > 1:
            return at
    return None


def _header_by_shape(rows: list[Row]) -> tuple[int | None, int]:
    """The fullest row of words just above the first row of values, and the row where data starts."""
    places = [at for at, row in enumerate(rows) if any(row) and not _is_comment(row)]
    lower = [rows[at] for at in places[len(places) // 2 :][:_JUDGED_ROWS]]
    valued, width = _valued(lower), _usual([_filled(row) for row in lower])
    full = [at for at in places if 2 * _filled(rows[at]) > width]

    def tally(at: int) -> tuple[int, int]:
        cells = [rows[at][place] for place in valued if place < len(rows[at])]
        return sum(map(is_value, cells)), sum(map(is_word, cells))

    first = next((at for at in full if tally(at)[0] and not tally(at)[1]), None)
    if first is None:
        return (full[0], full[0] + 1) if full else (None, 0)
    above = [at for at in full if at < first and _filled(rows[at]) <= 2 * len(rows[first]) - 1]
    headings = [at for at in above if tally(at)[1] > tally(at)[0]]
    if not headings:  # a row with a stray word is still data, unless a gap sets it apart
        joined = [at for at in above if len(rows[at]) >= width and all(map(any, rows[at:first]))]
        partial = [at for at in places if at < first and tally(at)[0] and not tally(at)[1]]
        return None, min([first, *joined, *partial])
    run = [at for at in headings if at >= headings[-1] - 2 and len(rows[at]) <= len(rows[headings[-1]]) + 1]
    run = [at for at in run if all(map(any, rows[at : headings[-1]]))]

    def rank(at: int) -> tuple[int, int]:
        return len({cell for cell in rows[at] if not _UNIT.fullmatch(cell)}), -at

    header = max(run, key=rank)
    return header, header + 1


def _is_units(row: Row, valued: frozenset[int]) -> bool:
    under_values = [cell for at, cell in enumerate(row) if at in valued]
    if row[0].startswith("#") or any(map(is_value, under_values)):
        return False
    words = sum(map(is_word, under_values))
    others_are_units = all(_UNIT.fullmatch(cell) for at, cell in enumerate(row) if at not in valued)
    return words > 1 or (words == 1 and others_are_units) or all(re.fullmatch(":?-{3,}:?|", c) for c in row)


def _with_row_names(header: Row, body: list[Row]) -> Row:
    """R leaves its column of row names out of the header."""
    labels = [row[0] for row in body]
    if len(body) > 2 and all(len(row) == len(header) + 1 and row[-1] for row in body):
        counts_rows = labels == [str(count) for count in range(1, len(body) + 1)]
        split_decimal = all(row[-1].isdigit() and row[-2].lstrip("-").isdigit() for row in body)
        named = all(map(is_word, labels)) and len(set(labels)) == len(labels)
        if (counts_rows or named) and not split_decimal:
            return ["", *header]
    return header


def _named_columns(header: Row, body: list[Row]) -> dict[str, int]:
    """Unnamed columns are kept if they hold data; a repeated name is numbered."""
    last = max(at for at, cell in enumerate(["?", *header]) if cell) - 1
    overlong = any(len(row) > len(header) for row in body)
    columns: dict[str, int] = {}
    taken = set(map(_name, header))
    for at, name in enumerate(map(_name, header)):
        if not name and ((at > last and overlong) or not any(at < len(row) and row[at] for row in body)):
            continue
        if not name or name in columns:
            name = f"{name or 'column'}_{at + 1}"
            while name in taken or name in columns:
                name += "_"
        columns[name] = at
    return columns


def _numbered_columns(body: list[Row]) -> dict[str, int]:
    width = _usual(list(map(len, body)))
    used = [at for at in range(width) if any(at < len(row) and row[at] for row in body)]
    names = ["x", "y"] if len(used) == 2 else [f"x{count + 1}" for count in range(len(used))]
    return dict(zip(names, used, strict=True))


def _score(header: Row, body: list[Row], wanted: set[str]) -> float:
    width = len(header) or _usual(list(map(len, body)))
    regular = sum(len(row) >= width and not any(row[width:]) for row in body) / len(body) if body else 1
    cells = [cell for row in body for cell in row if cell]
    values = sum(map(is_value, cells)) / max(len(cells), 1)
    return (
        _hits(header, wanted) * (0.5 + regular) + regular + values + (bool(header) - ("" in header[1:-1])) / 2
    )
