"""How a table's columns become numbers. It is fixed by the fit, and used again for every prediction."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fitline.errors import DataError
from fitline.formula.expression import Expr, column
from fitline.kernels.rows import Rows
from fitline.tables import Column, Table, recode
from fitline.tables.columns import levels_as_numbers


class Variable(NamedTuple):
    """A column as the formula uses it."""

    name: str  # as the formula spells it
    source: str  # as the table does
    kind: str = "number"  # or "date", "category", "block"
    levels: tuple[Any, ...] = ()  # of a category
    width: int = 0  # of a block
    origin: float = 0.0  # the day from which a date counts

    @property
    def members(self) -> tuple[str, ...]:
        """The names by which expressions reach it."""
        return tuple(f"{self.name}[{j}]" for j in range(self.width)) if self.kind == "block" else (self.name,)

    def encode(self, column: Column) -> np.ndarray:
        if self.kind == "category":
            return recode(column, self.levels).values
        if self.kind == "number" and column.levels and (numbers := levels_as_numbers(column)):
            return numbers.values
        if column.kind == "category" and column.levels:
            raise DataError(
                f'{column.name} held {self.kind}s in the fit, but here it has "{column.levels[0]}".'
            )
        if (
            column.kind != self.kind
            and "date" in (column.kind, self.kind)
            and not np.isnan(column.values).all()
        ):
            raise DataError(f"{column.name} held {self.kind}s in the fit, but here it holds {column.kind}s.")
        if column.values.shape[1:] != ((self.width,) if self.kind == "block" else ()):
            raise DataError(
                f"{column.name} had {self.width or 1} column(s) in the fit, but its shape is "
                f"{column.values.shape}."
            )
        return column.values - self.origin if self.origin else column.values


@lru_cache(maxsize=512)
def columns_of(variables: tuple[Variable, ...]) -> tuple[Expr, ...]:
    return tuple(column(member) for variable in variables for member in variable.members)


def encode(table: Table, variables: Iterable[Variable]) -> Rows:
    """New data as the fit saw its own. Every row is kept, with NaN where a cell is missing."""
    sources = {variable: _source_in(table, variable) for variable in variables}
    categories = [source for variable, source in sources.items() if variable.kind == "category"]
    columns = table.read(
        list(dict.fromkeys(sources.values())) or table.names[:1], categories or table.names[: not sources]
    )
    count = len(next(iter(columns.values())).values)
    return Rows(
        {variable.name: variable.encode(columns[source]) for variable, source in sources.items()}, count
    )


def _source_in(table: Table, variable: Variable) -> str:
    for name in (variable.source, variable.name):
        if name in table.names:
            return name
    alike = [name for name in table.names if name.casefold() == variable.name.casefold()]
    return alike[0] if len(alike) == 1 and len(variable.name) > 1 else variable.source
