"""A column as the rest of fitline sees it: float64 values, and what they stand for."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fitline.errors import DataError, listed, nearest

Kind = Literal["number", "category", "date"]

EPSILON = 2.0**-52
MICROSECONDS_PER_DAY = 86_400_000_000

_IDENTIFIER_NAME = (
    r"(?i:(.*[\W_])?(id|uid|idx|index|key)|id[\W_].*|no\.?|nr\.?|#|obs|serial|row[\W_]?(id|no|number|names?)?)"
    r"|.*[a-z](Id|ID)|Unnamed: \d+|__index_level_\d+__"
)
_ROW_COUNTER_NAME = r"(?i:.*id|.*[\W_](no|nr|num|number)\.?)|column_1"


class Column(NamedTuple):
    """Values are NaN where missing. Dates are days since 1970-01-01 UTC; categories index `levels`."""

    name: str
    values: np.ndarray
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    precision: float = EPSILON  # the relative rounding of the source
    order: tuple[Any, ...] = ()  # every level that a frame declared, used or not


def days_to_text(days: float) -> str:
    """The ISO date, with the time of day unless that is midnight."""
    if not abs(days) < 1e8:
        return str(days)
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")


def renumber(codes: np.ndarray, targets: Sequence[float] | np.ndarray) -> np.ndarray:
    """`targets[codes]` as floats, where a code of NaN or -1 stays missing."""
    if codes.dtype.kind == "f":
        codes = np.where(np.isnan(codes), -1, codes).astype(np.intp)
    return np.append(np.asarray(targets, float), np.nan)[codes]


def from_codes(name: str, codes: np.ndarray, levels: Sequence[Any]) -> Column:
    """A category from integer codes (-1 where missing), keeping the levels that occur."""
    occurs = np.zeros(len(levels) + 1, bool)
    occurs[codes] = True
    kept = tuple(levels[code] for code in np.flatnonzero(occurs[:-1]).tolist())
    if len(kept) == len(levels) and not occurs[-1]:
        return Column(name, codes.astype(float), "category", kept)
    return Column(name, renumber(codes, np.cumsum(occurs[:-1]) - 1), "category", kept)


def as_category(column: Column) -> Column:
    """The column with each distinct value as a level. Whole numbers become ints, and dates ISO text."""
    if column.kind == "category":
        return column
    if column.values.ndim != 1:
        raise DataError(f"{column.name} is a block of columns, so it cannot be a category. Pass one column.")
    if column.kind == "number" and (whole := _small_whole_numbers(column.values)) is not None:
        return from_codes(column.name, whole, range(whole.max() + 1))
    distinct, codes = np.unique(column.values, return_inverse=True)
    distinct = distinct[~np.isnan(distinct)]
    if column.precision > EPSILON:  # a float32 0.1 is the level 0.1
        distinct = distinct.astype(np.float32).astype(str).astype(float)
    label = days_to_text if column.kind == "date" else plain_number
    levels = tuple(map(label, distinct.tolist()))
    return Column(column.name, renumber(codes, np.arange(len(levels))), "category", levels)


def levels_as_numbers(column: Column) -> Column | None:
    """A category's levels as its values, if they are all numbers, booleans or digits."""
    if all(isinstance(level, int | float) or level.isdecimal() for level in column.levels):
        return Column(column.name, renumber(column.values, list(map(float, column.levels))))
    return None


def _small_whole_numbers(values: np.ndarray) -> np.ndarray | None:
    """They can serve as codes at once, which spares sorting a large column."""
    if not len(values) or not (values.min() >= 0 and values.max() < len(values)):
        return None
    whole = values.astype(np.intp)
    return whole if (whole == values).all() else None


def recode(column: Column, levels: Sequence[Any]) -> Column:
    """The column coded in known `levels`. A level matches as spelt, or else by what it means."""
    column = as_category(column)
    exact = {level: code for code, level in enumerate(levels)}
    codes = [exact.get(level, -1) for level in column.levels]
    if -1 in codes:
        by_meaning: dict[Any, int] = {}
        for code, meaning in enumerate(map(_meaning, levels)):
            by_meaning[meaning] = -1 if meaning in by_meaning else code
        codes = [exact.get(level, by_meaning.get(_meaning(level), -1)) for level in column.levels]
    values = renumber(column.values, codes)
    if -1 in codes and (values == -1).any():
        row = int(np.argmax(values == -1))
        unseen = str(column.levels[int(column.values[row])])
        raise DataError(
            f"{column.name} is {unseen!r} in data row {row + 1:,}, a level that the fit has not seen. "
            f"The nearest known level is {nearest(unseen, map(str, levels), cutoff=0)!r} "
            f"(of {listed(levels)}). Correct the cell, or fit again with rows of that level."
        )
    return Column(column.name, values, "category", tuple(levels))


def refuse_identifier(column: Column) -> None:
    """Raise if the column plainly labels the rows rather than measuring something."""
    if column.values.ndim == 1 and _is_identifier(column):
        name = quoted(column.name)
        raise DataError(
            f"{name} looks like an identifier: nearly every row has its own value, so nothing can be "
            f"learned from it. Leave it out of the formula (with a dot, write . - {name})."
        )


def _is_identifier(column: Column) -> bool:
    if column.kind == "category":
        rows = int(np.count_nonzero(~np.isnan(column.values)))
        return rows >= 4 and len(column.levels) > 0.9 * rows
    named = re.fullmatch(_IDENTIFIER_NAME, column.name)
    if column.kind == "date" or not (named or re.fullmatch(_ROW_COUNTER_NAME, column.name)):
        return False
    values = column.values[np.isfinite(column.values)]
    if len(values) < 4 or (values % 1).any():
        return False
    # Names such as "acid" or "atomic_number" count only when the values count the rows as well.
    return len(np.unique(values)) == len(values) if named else bool((np.diff(values) == 1).all())


def quoted(name: str) -> str:
    """The name as a formula must spell it."""
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def plain_number(value: float) -> float | int:
    return int(value) if value.is_integer() else value


def _meaning(level: Any) -> Any:
    """What 4, 4.0 and "4" share; likewise True and "true", or "North" and "north"."""
    text = str(level).strip().casefold()
    if re.fullmatch(r"[+-]?\d{1,40}", text):
        return int(text)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return {"true": 1, "false": 0}.get(text, text)
