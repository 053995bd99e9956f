"""Columns in memory, as the kernels see them."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fitline.formula.expression import Expr
from fitline.kernels.machine import INPUTS
from fitline.kernels.passes import TALLIES, scan_rows
from fitline.kernels.tape import Tape, assemble

_FLOAT64 = np.dtype(np.float64)
NO_VECTOR, NO_MATRIX = np.empty(0), np.empty((0, 0))


class Spread(NamedTuple):
    """Where the values of an expression lie. The mean is not finite if any value is not."""

    low: float
    high: float
    mean: float
    squares: float  # about the mean
    rows: int

    @property
    def sd(self) -> float:
        return math.sqrt(max(self.squares, 0.0) / self.rows)

    @property
    def magnitude(self) -> float:
        return self.high if self.high > -self.low else -self.low

    @property
    def total(self) -> float:
        return self.mean * self.rows

    @np.errstate(all="ignore")
    def merged(self, other: "Spread") -> "Spread":
        """It serves also if the fields are arrays."""
        rows = self.rows + other.rows
        gap, share = other.mean - self.mean, other.rows / rows
        squares = self.squares + other.squares + gap * self.rows * share * gap
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Spread(low, high, self.mean + gap * share, squares, rows)


class Rows:
    """Rows `first` to `stop` of some float64 columns, of any strides.

    An expression reaches column j of a 2-D array `X` as `X[j]`. Named whole, it is curves × points.
    """

    __slots__ = ("_places", "columns", "first", "stop")

    def __init__(self, columns: dict[str, np.ndarray], count: int) -> None:
        self.columns, self.first, self.stop = columns, 0, count
        self._places: dict[str | tuple[str, ...], Any] = {}

    def __reduce__(self) -> tuple[type, tuple[dict[str, np.ndarray], int]]:
        """Addresses mean nothing in another process or in a copy."""
        return Rows, (
            {name: values[self.first : self.stop] for name, values in self.columns.items()},
            self.count,
        )

    @property
    def count(self) -> int:
        return self.stop - self.first

    def between(self, first: int, stop: int) -> "Rows":
        part = Rows(self.columns, stop)
        part.first, part._places = first, self._places
        return part

    def take(self, indices: np.ndarray) -> "Rows":
        """A copy of the chosen rows."""
        return Rows({name: values[indices] for name, values in self.columns.items()}, len(indices))

    def column(self, name: str) -> np.ndarray:
        if name in self.columns:
            return self.columns[name]
        block, _, index = name.rpartition("[")
        return self.columns[block][:, int(index[:-1])]

    def sources(self, tape: Tape) -> np.ndarray:
        """Where the machine finds the tape's columns."""
        found = self._places.get(tape.columns)
        if found is None:
            places = [self._places.get(name) or self._locate(name) for name in tape.columns]
            found = self._places[tape.columns] = np.array([*chain(*places)], dtype=np.int64)
        return found

    def _locate(self, name: str) -> tuple[int, int, int]:
        values = self.column(name)
        if values.dtype != _FLOAT64 or values.shape[-1] < self.stop:
            raise TypeError(f"{name} must hold {self.stop} float64 values")
        strides = values.strides
        place = self._places[name] = (
            values.__array_interface__["data"][0],
            strides[-1],
            strides[0] if values.ndim == 2 else 0,
        )
        return place

    def values(
        self, outputs: Sequence[Expr], leaves: tuple[Expr, ...] = (), inputs: np.ndarray = NO_VECTOR
    ) -> np.ndarray:
        """Outputs × rows, given one of `inputs` for each of `leaves`."""
        values = np.empty((len(outputs), self.count))
        self.fill(values, self.first, assemble(tuple(outputs), leaves), inputs)
        return values

    def fill(self, values: np.ndarray, origin: int, tape: Tape, inputs: np.ndarray) -> None:
        """Write these rows' share of `values`, whose first column is for row `origin`."""
        self._scan(tape, inputs, values, origin, NO_MATRIX)

    def tally(self, tape: Tape, inputs: np.ndarray = NO_VECTOR) -> tuple[np.ndarray, int]:
        """The `Spread` of each output: a row of its first four fields, and the last, which is common."""
        spreads = np.empty((tape.outputs, TALLIES))
        self._scan(tape, inputs, NO_MATRIX, 0, spreads)
        return spreads[:, :4], self.stop - self.first

    def _scan(
        self, tape: Tape, inputs: np.ndarray, values: np.ndarray, origin: int, spreads: np.ndarray
    ) -> None:
        if len(inputs) != tape.code[INPUTS]:
            raise TypeError(f"the tape takes {tape.code[INPUTS]} inputs, not {len(inputs)}")
        scan_rows(
            tape.code,
            tape.workspace(),
            self.sources(tape),
            inputs,
            self.first,
            self.stop,
            values,
            origin,
            spreads,
        )
