"""What every source of rows offers."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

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

    def frame(self) -> "pl.DataFrame":
        """Every column, row for row with `read`. Cells of text files stay as they were typed."""
        raise NotImplementedError

    def parts(self) -> Iterable["Table"]:
        """Picklable sub-tables in row order, each small enough to read whole. Levels are local to each."""
        return (self,)

    def _no_column(self, name: str) -> DataError:
        close = nearest(name, self.names)
        hint = f"Did you mean {close!r}?" if close else f"It has {listed(map(repr, self.names)) or 'none'}."
        return DataError(f"The table has no column {name!r}. {hint}")


def assume(notes: list[Note], message: str) -> None:
    """Record an assumption, once."""
    note = Note("input_assumed", message)
    if note not in notes:
        notes.append(note)
