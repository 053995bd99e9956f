"""A formula's text, cut into numbers, names and symbols."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from fitline import limits
from fitline.errors import FormulaError

_TOKEN = re.compile(
    r"(?P<space>\s+)|(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)"
    r"|(?P<quoted>`([^`]|``)*+`)|(?P<symbol>\*\*|[<>=!]=|[-+*/^~:(),<>]|\.(?!\w))"
)
_REMEDIES = {
    "=": "Write response ~ right side, as in y ~ a*x + b. To compare, write ==.",
    "−–—‐": "Write the plain minus sign, -.",
    "×·⋅∗": "Write * to multiply.",
    "÷∕": "Write / to divide.",
    "⁰¹²³⁴⁵⁶⁷⁸⁹⁻": "Write a power as x^2. If it is part of a column's name, put the name in `backticks`.",
    "√": "Write sqrt(x).",
    "≤≥≠": "Write <=, >= or !=.",
    "∼˜～": "Write the plain tilde, ~.",
    "`": "Close the name with a second backtick.",
    "&|": "For an absolute value write abs(x); to join conditions, put one where() inside another.",
    "[]{}": "Group with ( and ). If it is part of a column's name, put the name in `backticks`.",
}
_SHOWN = 40  # characters on each side of the caret


class Token(NamedTuple):
    kind: str  # number, name, quoted, symbol or end
    text: str
    at: int


def tokens(text: str) -> Iterator[Token]:
    if len(text) > limits.FORMULA_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters, and the limit is {limits.FORMULA_LENGTH:,}. "
            "Write y ~ . to use every column."
        )
    at = 0
    while at < len(text):
        if match := _TOKEN.match(text, at):
            kind, end = str(match.lastgroup), match.end()
        else:
            kind, end = "name", _end_of_name(text, at)
        if end == at:
            remedies = (remedy for symbols, remedy in _REMEDIES.items() if text[at] in symbols)
            remedy = next(remedies, "If it is part of a column's name, put the name in `backticks`.")
            raise syntax_error(text, at, f"Unexpected {text[at]!r}. {remedy}")
        if kind != "space":
            yield Token(kind, text[at:end], at)
        at = end
    yield Token("end", "", at)


def _end_of_name(text: str, at: int) -> int:
    # Python's rule for identifiers covers every script, but it also takes the dot of multiplication.
    while at < len(text) and (
        text[at] in ".₀₁₂₃₄₅₆₇₈₉" or (f"_{text[at]}".isidentifier() and text[at] != "·")
    ):
        at += 1
    return at


def quoted(name: str) -> str:
    """A name as a formula must spell it: in backticks, unless it reads as one name without them."""
    if name and not _TOKEN.match(name) and _end_of_name(name, 0) == len(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def syntax_error(text: str, at: int, message: str) -> FormulaError:
    """The message, then the text with a caret under position `at`."""
    before = ("..." if at > _SHOWN else "") + text[max(at - _SHOWN, 0) : at]
    after = text[at : at + _SHOWN] + ("..." if at + _SHOWN < len(text) else "")
    line = "".join(char if char.isprintable() else " " for char in before + after)
    indent = sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in line[: len(before)]
        if unicodedata.category(char) != "Mn"
    )
    return FormulaError(f"{message}\n  {line}\n  {' ' * indent}^")
