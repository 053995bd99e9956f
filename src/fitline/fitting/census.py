"""What the parts of a table say about themselves, added up to what one reading of the whole would say."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from fitline import limits
from fitline.engines.parted import Arrays, Piece
from fitline.errors import DataError
from fitline.fitting.cleaning import NONE_LEFT_OUT, LeftOut
from fitline.fitting.dataset import usable_rows
from fitline.fitting.options import Options
from fitline.fitting.roles import classes_of, read_columns, refuse_unrepeated, roles_of
from fitline.formula.bound import Formula
from fitline.formula.expression import Expr, column
from fitline.kernels.rows import Spread
from fitline.models.encoding import Variable
from fitline.notes import Note
from fitline.tables import Table, refuse_identifier
from fitline.tables.union import LevelUnion

_HOLDS = {"number": "numbers", "date": "dates", "category": "text"}


class Account(NamedTuple):
    """All that is told of one part. It holds no row."""

    used: int
    left_out: LeftOut
    variables: tuple[Variable, ...]
    spreads: dict[Expr, Spread]
    tallies: dict[str, tuple[list[int], tuple[Any, ...]]]  # the rows of each level, and any declared order
    identifiers: dict[str, DataError]  # columns that would be refused, were this part the whole
    notes: list[Note]


def read_part(formula: Formula, options: Options, part: Table) -> tuple[Piece, Account]:
    """Codes are the part's own."""
    roles = roles_of(formula, options.weighting)
    columns = read_columns(part, roles, options.loss)
    identifiers = {}
    for name in sorted(formula.implied):
        try:
            refuse_identifier(columns[name])
        except DataError as error:
            identifiers[name] = error.with_traceback(None)
    dataset, left_out = usable_rows(columns, roles, options, threads=1, copy=False)
    rows = dataset.source.rows
    assert rows is not None
    tallies = {
        name: (np.bincount(rows.columns[name].astype(np.intp)).tolist(), read.order)
        for name, read in columns.items()
        if read.kind == "category"
    }
    account = Account(
        rows.count, left_out, dataset.variables, dataset.spreads, tallies, identifiers, part.notes
    )
    return Piece(rows.columns, dataset.positions), account


class Census:
    """Give it each part's account in row order, then `finish`."""

    def __init__(self, label: str | None, notes: list[Note]) -> None:
        self.rows = 0  # so far, used or not
        self.sizes: list[int] = []
        self.starts: list[int] = []
        self.left_out, self.notes = NONE_LEFT_OUT, dict.fromkeys(notes)
        self.variables: tuple[Variable, ...] = ()
        self.spreads: dict[Expr, Spread] = {}
        self._label = label
        self._identifiers: dict[str, DataError] = {}
        self._unions: dict[str, LevelUnion] = defaultdict(LevelUnion)
        self._numbers: dict[int, Arrays] = {}  # by part: its levels' numbers in the unions

    def add(self, account: Account) -> None:
        if account.used:
            self._add_columns(account)
        if account.left_out.by_column:
            self.left_out = self.left_out.followed_by(account.left_out, self.rows)
        self.notes |= dict.fromkeys(account.notes)
        self.sizes.append(account.used)
        self.starts.append(self.rows)
        self.rows += account.used + account.left_out.missing + account.left_out.weightless

    def _add_columns(self, account: Account) -> None:
        if not self.variables:
            self.variables, self._identifiers = account.variables, account.identifiers
        elif account.used >= 4:  # fewer rows look like nothing
            self._identifiers = {k: v for k, v in self._identifiers.items() if k in account.identifiers}
        numbers = self._numbers[len(self.sizes)] = {}
        for first, here in zip(self.variables, account.variables, strict=True):
            if first.kind != here.kind:
                raise DataError(
                    f"{first.source} holds {_HOLDS[first.kind]} up to data row {self.rows:,}, but then "
                    f"{_HOLDS[here.kind]}. Give it one kind, or write C({first.name}) for a category."
                )
            if here.levels:
                numbers[here.name] = self._unions[here.name].add(here.levels, *account.tallies[here.name])
                if len(self._unions[here.name]) > limits.COEFFICIENTS:
                    self._refuse_levels(here, account.used)
        for part, spread in account.spreads.items():
            both = self.spreads[part].merged(spread) if part in self.spreads else spread
            self.spreads[part] = both._replace(low=float(both.low), high=float(both.high))

    def _refuse_levels(self, here: Variable, count: int) -> None:
        """At once, before the levels fill the memory."""
        if here.name == self._label:
            classes_of(here.source, here.levels, count, None)
        refuse_unrepeated(here.source, here.levels, count)
        raise DataError(
            f"{here.source} has more than {limits.COEFFICIENTS:,} levels, the limit for coefficients. "
            "Merge the rare ones, or leave it out."
        )

    def finish(self) -> dict[int, Arrays]:
        """Unite the levels. Returns what takes each part's own codes to the table's."""
        notes: list[Note] = []
        united = {v.name: self._unions[v.name].finish(v.source, notes) for v in self.variables if v.levels}
        self.notes |= dict.fromkeys(notes)
        self.variables = tuple(
            v._replace(levels=united[v.name][0]) if v.levels else v for v in self.variables
        )
        for variable in self.variables:
            spread = self.spreads[column(variable.name)]
            if variable.name in self._identifiers and variable.levels:
                refuse_unrepeated(variable.source, variable.levels, spread.rows)
            elif variable.name in self._identifiers and spread.high - spread.low + 1 >= spread.rows:
                raise self._identifiers[variable.name]
        return {
            part: {name: united[name][1][own] for name, own in numbers.items()}
            for part, numbers in self._numbers.items()
        }
