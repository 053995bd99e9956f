"""A table → the clean, encoded rows that a formula needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fitline.engines.source import Source
from fitline.engines.threads import InMemory, available_threads
from fitline.errors import DataError, FitlineError
from fitline.fitting.cleaning import clean
from fitline.fitting.options import Options
from fitline.fitting.roles import Roles, as_classes, date_origin, read_columns, roles_of
from fitline.formula.bound import Formula
from fitline.formula.expression import Expr, column
from fitline.kernels.rows import Rows, Spread
from fitline.models.encoding import Variable
from fitline.notes import Note
from fitline.tables import Column, Table

_MOST_CELLS_COPIED = 2**20


@dataclass(slots=True, eq=False)
class Dataset:
    source: Source
    variables: tuple[Variable, ...]
    classes: tuple[Any, ...]  # of the response, if it has any
    spreads: dict[Expr, Spread]  # of each column, and later of what is made from them
    notes: list[Note]
    paths: tuple[Path, ...] = ()
    missing: int = 0  # rows left out for it
    positions: np.ndarray | None = None  # in the table, if any row was left out
    borrowed: bool = False  # whether the rows are the caller's own arrays, which may change

    def data_rows(self, indices: np.ndarray) -> list[int]:
        """Row numbers as the user counts them."""
        return ((indices if self.positions is None else self.positions[indices]) + 1).tolist()


def load(table: Table, formula: Formula, options: Options) -> Dataset:
    roles = roles_of(formula, options.weighting)
    columns = read_columns(table, formula, roles, options.loss)
    threads = options.threads or available_threads()
    borrowed = not table.paths and sum(column.values.size for column in columns.values()) > _MOST_CELLS_COPIED
    dataset = _gather(columns, roles, threads, copy=not borrowed and not table.paths)
    dataset.notes, dataset.borrowed = list(table.notes), borrowed

    weights = None if options.weighting is None else dataset.spreads[column(options.weighting)]
    if (weights and weights.low <= 0) or not all(
        math.isfinite(spread.mean) for spread in dataset.spreads.values()
    ):
        columns, positions, left_out = clean(columns, options)
        if not len(positions):
            raise DataError("No row can be used. " + " ".join(map(str, left_out.notes(0))))
        dataset = _gather(columns, roles, threads, copy=False)
        dataset.notes = table.notes + left_out.notes(len(positions))
        dataset.missing, dataset.positions = left_out.missing, positions
    dataset.paths = table.paths
    return _with_classes_and_origins(dataset, columns, formula, roles, options)


def _gather(columns: Mapping[str, Column], roles: Roles, threads: int, copy: bool) -> Dataset:
    arrays = {name: column.values.copy() if copy else column.values for name, column in columns.items()}
    count = len(next(iter(arrays.values())))
    if not count:
        raise DataError("The table has no rows.")
    variables = tuple(variable_for(name, roles.sources[name], column) for name, column in columns.items())
    source, members = InMemory(Rows(arrays, count), threads), columns_of(variables)
    return Dataset(source, variables, (), dict(zip(members, source.spreads(members), strict=True)), [])


def variable_for(name: str, source: str, column: Column) -> Variable:
    if column.values.ndim == 2:
        return Variable(name, source, "block", (), column.values.shape[1])
    return Variable(name, source, column.kind, column.levels)


@lru_cache(maxsize=512)
def columns_of(variables: tuple[Variable, ...]) -> tuple[Expr, ...]:
    return tuple(column(member) for variable in variables for member in variable.members)


def _with_classes_and_origins(
    dataset: Dataset, columns: Mapping[str, Column], formula: Formula, roles: Roles, options: Options
) -> Dataset:
    assert dataset.source.rows is not None
    arrays, changed = dataset.source.rows.columns, {}
    if roles.label is not None and columns[roles.label].kind == "category":
        response = as_classes(columns[roles.label], options.positive)
        dataset.classes = response.levels
        if response is not columns[roles.label]:
            changed[roles.label] = response.values
    elif options.positive is not None:
        raise FitlineError(
            f'positive names a class, but {formula.response_label} holds numbers. Add loss="logistic".'
        )
    earliest = {v.name: dataset.spreads[column(v.name)].low for v in dataset.variables if v.kind == "date"}
    if earliest:
        origins = date_origin(earliest, formula, roles)
        changed |= {name: arrays[name] - origin for name, origin in origins.items()}
        dataset.variables = tuple(v._replace(origin=origins.get(v.name, 0.0)) for v in dataset.variables)
    if changed:
        dataset.source = InMemory(Rows(arrays | changed, dataset.source.count), dataset.source.threads)
        members = tuple(map(column, changed))
        dataset.spreads.update(zip(members, dataset.source.spreads(members), strict=True))
    return dataset
