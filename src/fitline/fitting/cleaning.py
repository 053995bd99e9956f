"""Which rows take part: missing cells and zero weights are left out, and impossible cells refused."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fitline.errors import DataError, counted, listed
from fitline.fitting.options import Options
from fitline.notes import Note
from fitline.tables import Column
from fitline.tables.columns import from_codes

_ROWS_NAMED = 8


class LeftOut(NamedTuple):
    """The rows that were not used."""

    missing: int
    weightless: int
    by_column: dict[str, int]
    first_missing: list[int]  # data rows, from 1

    def followed_by(self, later: "LeftOut", rows_before: int) -> "LeftOut":
        """With those of the next part, which counts its own rows from 1."""
        first_missing = self.first_missing + [rows_before + row for row in later.first_missing]
        by_column = {name: self.by_column.get(name, 0) + count for name, count in later.by_column.items()}
        missing, weightless = self.missing + later.missing, self.weightless + later.weightless
        return LeftOut(missing, weightless, by_column, first_missing[:_ROWS_NAMED])

    def notes(self, used: int) -> list[Note]:
        messages = []
        if self.missing:
            where = ", ".join(f"{name} in {count:,}" for name, count in self.by_column.items() if count)
            more = self.missing - len(self.first_missing)
            rows = listed([*self.first_missing, *([f"{more:,} more"] if more else [])], _ROWS_NAMED + 1)
            total = counted(used + self.missing + self.weightless, "row")
            messages.append(
                f"{self.missing:,} of {total} left out for missing "
                f"values ({where}; data row{'s' * (self.missing > 1)} {rows}); {used:,} used. "
                "Fill in those cells, or leave the column out, to use them."
            )
        if self.weightless:
            messages.append(f"{counted(self.weightless, 'row')} with zero weight left out; {used:,} used.")
        return [Note("rows_dropped", message) for message in messages]


NONE_LEFT_OUT = LeftOut(0, 0, {}, [])


def clean(columns: Mapping[str, Column], options: Options) -> tuple[dict[str, Column], np.ndarray, LeftOut]:
    """The usable rows, their positions, and an account of the rest."""
    gaps = {name: _by_row(np.isnan(column.values)) for name, column in columns.items()}
    missing = np.logical_or.reduce(list(gaps.values()))
    keep = ~missing
    if options.weighting is not None:
        values = columns[options.weighting].values
        bad = keep & (values < 0 if options.sigma is None else values <= 0)
        if bad.any():
            row = int(np.argmax(bad))
            rule = "A weight cannot be negative." if options.sigma is None else "A sigma must be above zero."
            raise DataError(f"{options.weighting} is {values[row]:g} in data row {row + 1}. {rule}")
        keep &= values > 0
    for name, column in columns.items():
        if (bad := keep & _by_row(np.isinf(column.values))).any():
            row = int(np.argmax(bad)) + 1
            raise DataError(
                f"{name} is infinite in data row {row}. Correct the cell, or empty it to leave the row out."
            )
    kept = np.flatnonzero(keep)
    left_out = LeftOut(
        int(missing.sum()),
        int(len(keep) - len(kept) - missing.sum()),
        {name: int(gap.sum()) for name, gap in gaps.items()},
        (np.flatnonzero(missing)[:_ROWS_NAMED] + 1).tolist(),
    )
    return {name: _keep(column, kept) for name, column in columns.items()}, kept, left_out


def _by_row(flags: np.ndarray) -> np.ndarray:
    return np.asarray(flags.any(axis=1)) if flags.ndim == 2 else flags


def _keep(column: Column, kept: np.ndarray) -> Column:
    if column.kind == "category":  # a level whose rows are all gone needs no coefficient
        used = from_codes(column.name, column.values[kept].astype(np.intp), column.levels)
        return column._replace(values=used.values, levels=used.levels)
    return column._replace(values=column.values[kept])
