"""A column of text, held as its distinct words."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from fitline.errors import DataError
from fitline.tables import dates, numbers
from fitline.tables.columns import Kind, quoted
from fitline.tables.spellings import INVISIBLE, MISSING, MISSING_VALUE

ENOUGH_TO_JUDGE = 2_000  # distinct cells
_MAY_BE_VALUE = f"{numbers.OPENING}|{dates.OPENING}"  # labels such as "site 4" are spared the parsers
_ORDINARY = (
    pl.first()
    .str.replace_all("[⁰¹²³⁴-⁹]", "^$0")  # 10² is not 102
    .str.normalize("NFKC")
    .str.replace(r'^="(.*)"$', "$1")  # how exports keep a spreadsheet from reformatting
)
_CANDIDATES = pl.when(~_ORDINARY.str.contains(f"^{MISSING_VALUE}$")).then(_ORDINARY)


class Text:
    """The careful work is done once for each word; `codes` leads from the rows to the words."""

    def __init__(self, cells: pl.Series) -> None:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        self.name, self._cells = cells.name, cells
        self.codes = codes_of(cells.cast(pl.Enum(distinct)))
        self.counts = np.bincount(self.codes + 1, minlength=1)[1:]
        visible = pl.lit(distinct).str.normalize("NFC").str.replace_all(INVISIBLE, "")
        self.words = pl.select(visible.str.replace_all(r"\s+", " ").str.strip_chars()).to_series()

    @cached_property
    def values(self) -> pl.Series:
        """The words as candidates for numbers or dates: null where missing, with ordinary digits."""
        return self.words.to_frame().select(_CANDIDATES).to_series()

    def kind(self) -> Kind | None:
        """Numbers or dates if they outnumber the words, by rows or by variety. None if all is missing."""
        values = self.values.head(ENOUGH_TO_JUDGE)
        present = values.is_not_null().to_numpy()
        if not present.any():
            return None if self.words.str.contains(f"^(?:{MISSING}|None)$").all() else "category"
        if not values.str.contains(_MAY_BE_VALUE).any():
            return "category"

        def prevails(found: pl.Series) -> bool:
            hits, counts = found.to_numpy() & present, self.counts[: len(values)]
            return 2 * counts[hits].sum() >= counts[present].sum() or 3 * hits.sum() > 2 * present.sum()

        parsed = numbers.parse_numbers(values)
        with_error = values.str.contains(numbers.WITH_ERROR).fill_null(False)  # unreadable, but no category
        if prevails(parsed["."].is_not_null() | parsed[","].is_not_null() | with_error):
            return "number"
        dated = pl.col("shaped") | pl.any_horizontal(pl.col(*dates.ORDERS).is_not_null())
        parsed = dates.parse_dates(values).select(found=dated, valid=pl.coalesce(*dates.ORDERS))
        return "date" if parsed["valid"].count() and prevails(parsed["found"]) else "category"

    def first(self, which: pl.Series) -> tuple[int, str]:
        """The data row and the cell where one of these words first occurs."""
        row = int(np.argmax(self.codes == which.arg_true()[0]))
        return row + 1, self._cells[row][:60]

    def refuse_strays(self, values: pl.Series, expected: str) -> None:
        if (strays := values.is_null() & self.values.is_not_null()).any():
            raise self.stray(strays, expected)

    def stray(self, which: pl.Series, expected: str) -> DataError:
        row, cell = self.first(which)
        if re.match(numbers.WITH_ERROR, cell.strip()):
            return DataError(
                f"{self.name} is {cell!r} in data row {row:,}: a value with its error. Put the errors in a "
                "column of their own, which --sigma (sigma=) can name."
            )
        return DataError(
            f"{self.name} holds {expected}, but data row {row:,} has {cell!r}. Correct that cell or leave "
            f"it empty; or write C({quoted(self.name)}) if the column is a category."
        )


def codes_of(cells: pl.Series) -> np.ndarray:
    """The integers behind an Enum or Boolean, with -1 where missing."""
    codes = cells.to_physical().cast(pl.Int64)
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy()
