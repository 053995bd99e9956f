"""A document of titled sections, and its three looks: plain text, a coloured terminal and HTML."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from rich.console import Console

Tone = Literal["plain", "title", "heading", "equation", "good", "note", "warning", "quiet"]


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


class Grid(NamedTuple):
    """A table. Its first column names the rows, and columns of numbers are lined up."""

    header: Sequence[str]  # empty for none
    rows: Sequence[Sequence[str]]


class Section(NamedTuple):
    heading: str  # empty for none
    blocks: Sequence[Line | Grid]


_LOOKS: dict[Tone, tuple[str, str]] = {  # in Rich's words, and in CSS
    "plain": ("", ""),
    "title": ("bold", "font-weight:600;font-size:1.15em"),
    "heading": ("bold blue", "font-weight:600;margin-top:1em"),
    "equation": ("bold cyan", "font-family:ui-monospace,monospace"),
    "good": ("green", "border-left:3px solid #009e73;padding-left:.6em"),
    "note": ("yellow", "border-left:3px solid #e69f00;padding-left:.6em"),
    "warning": ("bold red", "border-left:3px solid #d55e00;padding-left:.6em;font-weight:600"),
    "quiet": ("dim", "opacity:.7"),
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"([-<]?[\d,]+|-?inf)((\.\d+)?(e[-+]\d+)?%?)")
_INDENT, _GAP = "  ", "   "


def printable(text: str) -> str:
    """One line, with whatever would steer a terminal spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def as_text(sections: Sequence[Section]) -> str:
    return "\n".join(line.text for line in _lines(sections, None))


def show(sections: Sequence[Section], console: "Console") -> None:
    """Print in colour, folded to the console's width with no number cut."""
    from rich.text import Text

    lines = (Text(line.text, _LOOKS[line.tone][0]) for line in _lines(sections, console.width))
    console.print(Text("\n").join(lines), soft_wrap=True)


def _lines(sections: Sequence[Section], width: int | None) -> Iterator[Line]:
    for index, (heading, blocks) in enumerate(sections):
        indent = _INDENT if heading else ""
        if index:
            yield Line("")
        if heading:
            yield Line(printable(heading), "heading")
        for block in blocks:
            if isinstance(block, Grid):
                yield from _grid_lines(block, indent, width)
            else:
                yield from (Line(text, block.tone) for text in _folded(block, indent, width))


def _folded(line: Line, indent: str, width: int | None) -> list[str]:
    text = printable(line.text)
    if width is None or not text:
        return [(indent + text).rstrip()]
    # A sign stays with its term: the control character that joins them cannot be in the text.
    joined = re.sub(r"(?<= [-+]) ", "\0", text)
    hanging = indent + _INDENT * (line.tone != "quiet")
    folded = textwrap.wrap(
        joined,
        width,
        initial_indent=indent,
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [part.replace("\0", " ") for part in folded]


def _grid_lines(grid: Grid, indent: str, width: int | None) -> Iterator[Line]:
    """Columns that do not fit follow in another table, under the same names."""
    header = grid.header or [""] * len(grid.rows[0])
    names, *columns = (
        _padded(printable(title), [printable(row[j]) for row in grid.rows], j > 0)
        for j, title in enumerate(header)
    )
    panels = [names]
    for cells in columns:
        if width and panels[-1] is not names and _width(indent + panels[-1][0] + _GAP + cells[0]) > width:
            panels.append(names)
        panels[-1] = [left + _GAP + right for left, right in zip(panels[-1], cells, strict=True)]
    for index, (title, *rows) in enumerate(panels):
        if index:
            yield Line("")
        if grid.header:
            yield Line((indent + title).rstrip(), "quiet")
        yield from (Line((indent + row).rstrip()) for row in rows)


def _padded(title: str, cells: list[str], may_be_numbers: bool) -> list[str]:
    """The title, then the cells, all of one width. Numbers line up on their decimal points."""
    numbers = [_NUMBER.fullmatch(cell) if may_be_numbers else None for cell in cells]
    tail = max((len(found[2]) for found in numbers if found), default=0)
    cells = [
        title,
        *(
            found[1] + found[2].ljust(tail) if found else cell
            for found, cell in zip(numbers, cells, strict=True)
        ),
    ]
    width = max(map(_width, cells))
    fills = (" " * (width - _width(cell)) for cell in cells)
    return [fill + cell if any(numbers) else cell + fill for fill, cell in zip(fills, cells, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def as_html(sections: Sequence[Section]) -> str:
    """A fragment with its styles inline. Its classes stop notebooks from typesetting text between dollars."""
    parts = []
    for heading, blocks in sections:
        for block in (*[Line(heading, "heading")] * bool(heading), *blocks):
            if isinstance(block, Grid):
                rows = [_html_row("th", block.header)] * bool(block.header) + [
                    _html_row("td", row) for row in block.rows
                ]
                style = "border-collapse:collapse;margin:.4em 0;width:auto;font-variant-numeric:tabular-nums"
                parts.append(
                    f'<div style="overflow-x:auto"><table style="{style}">{"".join(rows)}</table></div>'
                )
            else:
                style = f"margin:.3em 0;overflow-wrap:anywhere;{_LOOKS[block.tone][1]}"
                parts.append(f'<p class="{block.tone}" style="{style}">{escape(printable(block.text))}</p>')
    return '<div class="fitline tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    rule = ";border-bottom:1px solid #8888" if tag == "th" else ""
    first, later = (f'<{tag} style="padding:.2em .7em;text-align:{at}{rule}">' for at in ("left", "right"))
    texts = (f"{later if j else first}{escape(printable(cell))}</{tag}>" for j, cell in enumerate(cells))
    return f"<tr>{''.join(texts)}</tr>"
