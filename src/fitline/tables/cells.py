"""Decide what a column of cells is (numbers, dates or a category), and read it so."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitline.errors import DataError
from fitline.notes import Note
from fitline.tables import dates, levels, numbers
from fitline.tables.columns import EPSILON, Column, Kind, as_category, from_codes, renumber
from fitline.tables.spellings import MISSING
from fitline.tables.table import assume
from fitline.tables.words import ENOUGH_TO_JUDGE, Text, codes_of

_MISSING = re.compile(MISSING)
_PRECISIONS: dict[object, float] = {pl.Float32: 2.0**-23, pl.Float16: 2.0**-10}


@dataclass
class Style:
    """What is settled about how one column is written. Reading a column fills in the rest."""

    kind: Kind | None = None
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None
    words: dict[str, str] = field(default_factory=dict)  # each word seen, and the level it stands for


@dataclass
class Reader:
    """The conventions of one table."""

    decimal: str | None = None
    date_order: str | None = None
    notes: list[Note] = field(default_factory=list)
    separator: str | None = None
    sample: Callable[[], pl.DataFrame] = pl.DataFrame  # other columns, as evidence of the decimal mark
    styles: dict[str, Style] = field(default_factory=dict)
    typed: bool = False  # whether the source could have held numbers, so that its text may be meant

    def column(self, cells: pl.Series, category: bool = False) -> Column:
        """The cells as a Column: a category if `category` is set, else whatever they are."""
        style = self.styles.get(cells.name, Style())
        style = replace(style, kind="category" if category else style.kind)
        return self.remarked(self._column(cells, style, category))

    def remarked(self, column: Column) -> Column:
        """The column, having noted whether its numbers may be dates."""
        if dates.may_be_serials(column):
            assume(
                self.notes,
                f"{column.name} was read as plain numbers, but looks like a spreadsheet's dates (days "
                "since 1899-12-30). If it is, format it as dates and save again.",
            )
        return column

    def settled(self, sample: pl.DataFrame) -> "Reader":
        """A picklable reader that holds every part of a table to what the sample shows."""
        trial, styles = replace(self, notes=[], sample=lambda: sample), {}
        for cells in sample.select(pl.col(pl.String)):
            styles[cells.name] = style = Style()
            try:
                trial._column(cells, style, category=False)
            except DataError:
                continue  # the column may never be used; if it is, the part at fault says why
            style.words = style.words if len(style.words) < ENOUGH_TO_JUDGE else {}
        return Reader(
            self.decimal, self.date_order, separator=self.separator, styles=styles, typed=self.typed
        )

    def _column(self, cells: pl.Series, style: Style, category: bool) -> Column:
        if cells.dtype in (pl.Categorical, pl.Enum):
            return _declared(cells)
        if cells.dtype == pl.Boolean:
            return from_codes(cells.name, codes_of(cells), (False, True))
        if cells.dtype in (pl.String, pl.Binary) or (category and cells.dtype.is_integer()):
            return self._from_text(cells.cast(pl.String, strict=False), style)
        return as_category(_typed(cells)) if category else _typed(cells)

    def _from_text(self, cells: pl.Series, style: Style) -> Column:
        if self.typed and style.kind is None and _are_numbered_labels(cells):
            style.kind = "category"
        if style.kind in (None, "number") and (values := self._plain_numbers(cells, style)) is not None:
            if self.typed:
                assume(self.notes, f"{cells.name} holds text, which was read as numbers.")
            return Column(cells.name, values.to_numpy())
        if style.kind in (None, "date") and (values := dates.iso_days(cells)) is not None:
            style.kind = "date"
            return Column(cells.name, values.to_numpy(), "date")
        text = Text(cells)
        style.kind = style.kind or text.kind()
        if style.kind == "category":
            return self._category(text, style)
        values = self._dates(text, style) if style.kind == "date" else self._numbers(text, style)
        return Column(cells.name, renumber(text.codes, values.to_numpy()), style.kind or "number")

    def _plain_numbers(self, cells: pl.Series, style: Style) -> pl.Series | None:
        """The values, if every cell is a number as a program writes it and none can be misread."""
        start = cells.head(20)
        mark = "," if any("," in cell for cell in start.to_list() if cell) else "."
        if style.unit or numbers.cast_plain(start, mark) is None:
            return None
        values = numbers.cast_plain(cells, mark)
        if values is None or values.is_nan().all():
            return None
        known = self.decimal or style.decimal
        if known != mark:
            if not known and numbers.proves_mark(cells):
                style.decimal = mark
            elif cells.str.contains(numbers.TWO_WAY).any():
                return None
        if mark == ",":
            self._assume_mark(cells.name, mark)
        style.kind, style.unit = "number", ""
        return values

    def _assume_mark(self, name: str, mark: str) -> None:
        if not self.decimal:
            reading = "a decimal comma (1,5 is 1.5)" if mark == "," else "thousands commas (1,500 is 1500)"
            assume(self.notes, f"{name} was read with {reading}.")

    def _numbers(self, text: Text, style: Style) -> pl.Series:
        parsed = numbers.parse_numbers(text.values)
        values = parsed["."].fill_null(parsed[","])
        text.refuse_strays(values, "numbers")
        doubtful = numbers.two_way(parsed)
        mark = self.decimal or style.decimal or numbers.evident_mark(parsed)
        if not mark and doubtful.any():
            mark = self.table_mark or self._usual_mark(parsed, doubtful)
            if not mark:
                raise numbers.ambiguous_number(text.name, *text.first(doubtful))
        style.decimal = mark
        values = parsed[mark or "."].fill_null(values)
        if text.values.str.contains("," if mark != "," else "[.,]").any():
            self._assume_mark(text.name, mark or ",")
        return self._without_unit(text, parsed["unit"], values, style)

    def _usual_mark(self, parsed: pl.DataFrame, doubtful: pl.Series) -> str | None:
        """1.200 is a decimal except among semicolons; 1,200 is thousands only among commas."""
        commas = parsed["digits"].filter(doubtful).str.contains(",").any()
        mixed = (parsed["."].is_null() & parsed[","].is_not_null()).any()
        return None if mixed or self.separator == ";" or (commas and self.separator != ",") else "."

    @cached_property
    def table_mark(self) -> str | None:
        """The decimal mark that the table's columns of numbers agree on."""
        marks = set()
        for cells in self.sample().head(200).select(pl.col(pl.String)):
            if cells.str.contains("[0-9][.,][0-9]").any() and (text := Text(cells)).kind() == "number":
                marks.add(numbers.evident_mark(numbers.parse_numbers(text.values)))
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None

    def _without_unit(self, text: Text, units: pl.Series, values: pl.Series, style: Style) -> pl.Series:
        counted = (values != 0).fill_null(False) | units.is_not_null()  # zero needs no unit
        units = units.fill_null("")
        if style.unit is None and counted.any():
            style.unit = units.filter(counted).mode().sort()[0]
        odd = counted & (units != (style.unit or ""))
        if odd.any():
            raise text.stray(odd, f"numbers in {style.unit!r}" if style.unit else "plain numbers")
        if style.unit == "%":
            assume(self.notes, f"Percentages in {text.name} were read as fractions: 5% is 0.05.")
            return pl.Series(values.to_numpy() / 100)
        if style.unit:
            assume(self.notes, f"The unit {style.unit!r} was left off the numbers in {text.name}.")
        return values

    def _dates(self, text: Text, style: Style) -> pl.Series:
        parsed = dates.parse_dates(text.values)
        known = self.date_order or style.date_order
        orders = [known] if known else dates.possible_orders(parsed)
        values = parsed[orders[0]]
        text.refuse_strays(values, f"dates written {dates.ORDERS[known]}" if known else "dates")
        for rival in orders[1:]:
            if (differs := values.ne_missing(parsed[rival])).any():
                raise dates.ambiguous_date(text.name, *text.first(differs), [orders[0], rival])
        if parsed["clock"].any():
            text.refuse_strays(values.set(~parsed["clock"], None), "times of day")
            assume(self.notes, f"{text.name} was read as hours:minutes, and is counted in days.")
            steps = np.diff(values.gather(text.codes[text.codes >= 0]).drop_nulls().to_numpy())
            if (steps < 0).any() and (steps[steps < 0] < -0.5).all():
                assume(
                    self.notes,
                    f"{text.name} seems to pass midnight, where it starts again from 0. If the rows run on "
                    "into the next day, write the date with each time.",
                )
        if len(orders) == 1 and not self.date_order and not parsed["dmy"].equals(parsed["mdy"]):
            style.date_order = orders[0]
            assume(self.notes, f"The dates in {text.name} were read {dates.ORDERS[orders[0]]}.")
        return values

    def _category(self, text: Text, style: Style) -> Column:
        words = text.words.to_list()
        company = {*words, *style.words}
        real = [word for word, beside in levels.LEVELS_BESIDE.items() if beside & company]
        counts = dict.fromkeys(style.words.values(), 2**62)  # spellings that are settled stay
        for word, count in zip(words, text.counts.tolist(), strict=True):
            if word in real or not _MISSING.fullmatch(word):
                counts[word] = counts.get(word, 0) + count
        style.words = {word: word for word in counts} | levels.merged_spellings(text.name, counts, self.notes)
        distinct = sorted(set(style.words.values()))
        typed = dict(zip(distinct, levels.typed_levels(distinct), strict=True))
        order = {level: code for code, level in enumerate(sorted(set(typed.values())))}
        codes = [order[typed[style.words[word]]] if word in counts else -1 for word in words]
        return from_codes(text.name, np.array([*codes, -1])[text.codes], list(order))


def _are_numbered_labels(cells: pl.Series) -> bool:
    """Whole numbers that repeat, such as postcodes, or groups that were turned into text on purpose."""
    if not all(cell is None or cell.isdecimal() for cell in cells.head(20).to_list()):
        return False
    distinct = cells.drop_nulls().unique()
    return 0 < 2 * len(distinct) <= cells.count() and distinct.str.contains("^[0-9]+$").all()


def _declared(cells: pl.Series) -> Column:
    order = tuple(cells.dtype.categories) if isinstance(cells.dtype, pl.Enum) else ()
    if not isinstance(cells.dtype, pl.Enum):
        cells = cells.cast(pl.Enum(cells.unique().drop_nulls().cast(pl.String).sort()))
    assert isinstance(cells.dtype, pl.Enum)
    return from_codes(cells.name, codes_of(cells), cells.dtype.categories.to_list())._replace(order=order)


def _typed(cells: pl.Series) -> Column:
    if cells.dtype.is_temporal():
        kind: Kind = "number" if cells.dtype == pl.Duration else "date"
        return Column(cells.name, dates.to_days(cells).to_numpy(), kind)
    if not cells.dtype.is_numeric() and cells.dtype != pl.Null:
        raise DataError(f"{cells.name} holds {cells.dtype} cells. Use numbers, text or dates, one to a cell.")
    precision = _PRECISIONS.get(cells.dtype.base_type(), EPSILON)
    return Column(cells.name, cells.cast(pl.Float64).to_numpy(), precision=precision)
