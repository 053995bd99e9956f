"""A polars Series becomes a Column."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.notes import Note
from fitline.tables.columns import MICROSECONDS_PER_DAY, Column, as_category, from_codes


@dataclass
class Reader:
    decimal: str | None = None
    date_order: str | None = None
    notes: list[Note] = field(default_factory=list)

    def column(self, cells: pl.Series, category: bool = False) -> Column:
        name, dtype = cells.name, cells.dtype
        if dtype == pl.Boolean:
            return from_codes(name, cells.cast(pl.Int8).fill_null(-1).to_numpy(), (False, True))
        if dtype.is_temporal():
            days = cells.cast(pl.Datetime("us")).to_physical() / MICROSECONDS_PER_DAY
            column = Column(name, days.to_numpy(), "date")
        elif dtype.is_numeric():
            column = Column(name, cells.cast(pl.Float64).to_numpy())
        else:
            if not isinstance(dtype, pl.Enum):
                cells = cells.cast(pl.String)
                cells = cells.cast(pl.Enum(cells.drop_nulls().unique().sort()))
            codes = cells.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            return from_codes(name, np.asarray(codes), cells.dtype.categories.to_list())
        return as_category(column) if category else column
