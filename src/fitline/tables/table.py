"""What every source of rows offers."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fitline.errors import DataError, listed, nearest
from fitline.notes import Note
from fitline.tables.columns import Column

if TYPE_CHECKING:
    import polars as pl


class Table:
    """Named columns, each parsed only when it is asked for."""

    names: tuple[str, ...]
    notes: list[Note]  # what was assumed so far; reading a column may add to it
    paths: tuple[Path, ...] = ()
    size = 0  # roughly the bytes stored outside memory

    def read(self, names: Sequence[str], categories: Collection[str] = ()) -> dict[str, Column]:
        """The named columns, all of one length. Those in `categories` are read as categories."""
        raise NotImplementedError

    def check(self, names: Collection[str]) -> None:
        """Refuse a name that does not stand for one column, before any row is read."""

    def narrowed(self, names: Collection[str]) -> "Table":
        """The table with at least these columns. Its parts are spared the others, if they cost anything."""
        return self

    def frame(self) -> "pl.DataFrame":
        """Every column, row for row with `read`. Cells of text files stay as they were typed."""
        raise NotImplementedError

    def parts(self, by_reference: bool = False) -> Iterable["Table"]:
        """Picklable sub-tables in row order, each small enough to read whole. Levels are local to each.

        With `by_reference` a part of a text file holds none of its bytes, even if it must be the whole file.
        """
        return (self,)

    def _no_column(self, name: str) -> DataError:
        close = nearest(name, self.names)
        hint = f"Did you mean {close!r}?" if close else f"It has {listed(map(repr, self.names)) or 'none'}."
        return DataError(f"The table has no column {name!r}. {hint}")


@contextmanager
def counting_from(place: int | np.ndarray) -> Iterator[None]:
    """Make a part's complaint name the table's row. `place` is where the part starts, or each row is."""
    try:
        yield
    except DataError as error:

        def in_table(found: re.Match[str]) -> str:
            row = int(found[0].replace(",", ""))
            return f"{place + row if isinstance(place, int) else place[row - 1] + 1:,}"

        raise DataError(re.sub(r"(?<=data row )\d+(,\d{3})*", in_table, str(error), count=1)) from None


def assume(notes: list[Note], message: str) -> None:
    """Record an assumption, once."""
    note = Note("input_assumed", message)
    if note not in notes:
        notes.append(note)
