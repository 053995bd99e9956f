"""Columns in memory, as the kernels see them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitline.formula.expression import Expr
from fitline.kernels.machine import INPUTS, SOURCE
from fitline.kernels.passes import TALLIES, scan_rows
from fitline.kernels.tape import Tape, assemble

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
        return max(-self.low, self.high)

    @property
    def total(self) -> float:
        return self.mean * self.rows

    def merged(self, other: "Spread") -> "Spread":
        rows = self.rows + other.rows
        gap, share = other.mean - self.mean, other.rows / rows
        squares = self.squares + other.squares + gap * self.rows * share * gap
        return Spread(
            min(self.low, other.low), max(self.high, other.high), self.mean + gap * share, squares, rows
        )


class Rows:
    """Rows `first` to `stop` of some float64 columns, of any strides.

    An expression reaches column j of a 2-D array `X` as `X[j]`. Named whole, it is curves × points.
    """

    __slots__ = ("_places", "columns", "first", "stop")

    def __init__(self, columns: dict[str, np.ndarray], count: int) -> None:
        self.columns, self.first, self.stop = columns, 0, count
        self._places: dict[str | tuple[str, ...], object] = {}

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
            found = self._places[tape.columns] = np.array(places, dtype=np.int64).reshape(-1, SOURCE)
        return found  # type: ignore[return-value]

    def _locate(self, name: str) -> tuple[int, int, int]:
        values = self.column(name)
        if values.dtype != np.float64 or values.shape[-1] < self.stop:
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
        self._scan(assemble(tuple(outputs), leaves), inputs, values, NO_MATRIX)
        return values

    def spreads(self, tape: Tape, inputs: np.ndarray = NO_VECTOR) -> list[Spread]:
        spreads = np.empty((tape.outputs, TALLIES))
        self._scan(tape, inputs, NO_MATRIX, spreads)
        count = self.count
        return [
            Spread(low, high, mean, squares, count) for low, high, mean, squares in spreads[:, :4].tolist()
        ]

    def _scan(self, tape: Tape, inputs: np.ndarray, values: np.ndarray, spreads: np.ndarray) -> None:
        if len(inputs) != tape.code[INPUTS]:
            raise TypeError(f"the tape takes {tape.code[INPUTS]} inputs, not {len(inputs)}")
        scan_rows(
            tape.code, tape.workspace(), self.sources(tape), inputs, self.first, self.stop, values, spreads
        )
