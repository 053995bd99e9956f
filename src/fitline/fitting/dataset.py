"""The clean, encoded rows that a formula needs: the steps that a whole table and a part of one share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fitline.engines.parted import Arrays, Parted
from fitline.engines.source import Source
from fitline.engines.threads import InMemory
from fitline.errors import DataError, FitlineError
from fitline.fitting.cleaning import NONE_LEFT_OUT, LeftOut, clean
from fitline.fitting.options import Options
from fitline.fitting.roles import Roles, classes_of, date_origin
from fitline.formula.bound import Formula
from fitline.formula.expression import Expr, column
from fitline.kernels.rows import Rows, Spread
from fitline.models.encoding import Variable, columns_of
from fitline.notes import Note
from fitline.tables import Column

Recodings = dict[str, np.ndarray | float]  # by column: the new value of each code, or an origin to count from

_MEAN = attrgetter("mean")


@dataclass(slots=True, eq=False)
class Dataset:
    source: Source
    variables: tuple[Variable, ...]
    classes: tuple[Any, ...]  # of the response, if it has any
    spreads: dict[Expr, Spread]  # of each column, and later of what is made from them
    notes: list[Note]
    paths: tuple[Path, ...] = ()
    missing: int = 0  # rows left out for it
    positions: np.ndarray | None = None  # in the table, if any row was left out and the rest are in memory
    borrowed: bool = False  # whether the rows are the caller's own arrays, which may change

    def data_rows(self, indices: np.ndarray) -> list[int]:
        """Row numbers as the user counts them."""
        if isinstance(self.source, Parted):
            indices = self.source.positions(indices)
        return ((indices if self.positions is None else self.positions[indices]) + 1).tolist()

    def respread(self, names: Mapping[str, Any]) -> None:
        """Measure again the columns that were recoded."""
        members = tuple(map(column, names))
        self.spreads.update(zip(members, self.source.spreads(members), strict=True))


def usable_rows(
    columns: Mapping[str, Column], roles: Roles, options: Options, threads: int | None, copy: bool
) -> tuple[Dataset, LeftOut]:
    """Most tables are clean, and the spreads, which are needed anyway, prove it."""
    dataset = _gather(columns, roles, threads, copy)
    weights = None if options.weighting is None else dataset.spreads.get(column(options.weighting))
    if not (weights and weights.low <= 0) and math.isfinite(sum(map(_MEAN, dataset.spreads.values()))):
        return dataset, NONE_LEFT_OUT
    columns, positions, left_out = clean(columns, options)
    dataset = _gather(columns, roles, threads, copy=False)
    dataset.positions = positions
    return dataset, left_out


def _gather(columns: Mapping[str, Column], roles: Roles, threads: int | None, copy: bool) -> Dataset:
    arrays = {name: column.values.copy() if copy else column.values for name, column in columns.items()}
    count = len(next(iter(arrays.values())))
    variables = tuple(map(variable_for, columns, roles.sources.values(), columns.values()))
    source, members = InMemory(Rows(arrays, count), threads), columns_of(variables)
    spreads = dict(zip(members, source.spreads(members), strict=True)) if count else {}
    return Dataset(source, variables, (), spreads, [])


def variable_for(name: str, source: str, column: Column) -> Variable:
    if column.values.ndim == 2:
        return Variable(name, source, "block", (), column.values.shape[1])
    return Variable(name, source, column.kind, column.levels)


def account_for(dataset: Dataset, left_out: LeftOut) -> None:
    """Note the rows that were left out, and refuse a table that has no others."""
    if left_out is not NONE_LEFT_OUT:
        notes = left_out.notes(dataset.source.count)
        if not dataset.source.count:
            raise DataError("No row can be used. " + " ".join(map(str, notes)))
        dataset.notes += notes
        dataset.missing = left_out.missing
    if not dataset.source.count:
        raise DataError("The table has no rows.")


def settle_meanings(dataset: Dataset, formula: Formula, roles: Roles, options: Options) -> Recodings:
    """Fix the classes and the origin of dates, which take the whole table. The rows are yet to follow."""
    recodings: Recodings = {}
    earliest = {}
    for variable in dataset.variables:
        if variable.kind == "date":
            earliest[variable.name] = dataset.spreads[column(variable.name)].low
        elif variable.levels and variable.name == roles.label:
            dataset.classes, targets = classes_of(
                variable.source, variable.levels, dataset.source.count, options.positive
            )
            if targets is not None:
                recodings[variable.name] = targets
    if options.positive is not None and not dataset.classes:
        raise FitlineError(
            f'positive names a class, but {formula.response_label} holds numbers. Add loss="logistic".'
        )
    if earliest:
        origins = date_origin(earliest, formula, roles)
        dataset.variables = tuple(v._replace(origin=origins.get(v.name, 0.0)) for v in dataset.variables)
        recodings.update(origins)
    return recodings


def recoded(columns: Arrays, recodings: Recodings) -> Arrays:
    """The columns that change."""
    return {
        name: how[columns[name].astype(np.intp)] if isinstance(how, np.ndarray) else columns[name] - how
        for name, how in recodings.items()
    }
