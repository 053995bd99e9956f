"""Rows, wherever they are. A fit needs only to apply a function to each chunk and merge the results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from fitline.formula.expression import Expr
from fitline.kernels.rows import NO_VECTOR, Rows, Spread
from fitline.kernels.tape import assemble

T = TypeVar("T")


class Source(ABC):
    """Clean, encoded rows in chunks. Chunk edges never depend on the number of threads."""

    count: int
    threads: int | None
    rows: Rows | None = None  # all of them, if they are in this process's memory
    remote = False  # whether they are on a cluster, from which none should be fetched unasked

    @abstractmethod
    def map(self, function: Callable[[Rows], T], work: int, result_size: int = 0) -> Iterable[T]:
        """`function` of each non-empty chunk, in row order. It must pickle, to reach another process.

        `work` is its rough operations per row, and `result_size` the doubles that it returns.
        """

    @abstractmethod
    def sample(self, count: int) -> Rows:
        """About `count` rows spread over the whole table, the same ones every time."""

    def run(self, function: Callable[[], T]) -> T:
        """Call `function`, which uses this source, where the rows are. It and its result must pickle."""
        return function()

    def release(self) -> None:  # noqa: B027
        """Give back any scratch space or cluster memory. Later use reads the table again."""

    def spreads(
        self, outputs: tuple[Expr, ...], leaves: tuple[Expr, ...] = (), inputs: np.ndarray = NO_VECTOR
    ) -> list[Spread]:
        tape = assemble(outputs, leaves)
        tally = partial(Rows.tally, tape=tape, inputs=inputs)
        table, count = reduce(_merged, self.map(tally, len(tape.code) // 2))
        return [tuple.__new__(Spread, (*row, count)) for row in table.tolist()]  # skips a slow constructor


def _merged(*tallies: tuple[np.ndarray, int]) -> tuple[np.ndarray, int]:
    both = Spread.merged(*(Spread._make((*table.T, count)) for table, count in tallies))
    return np.array(both[:4]).T, both.rows


def spread_out(total: int, count: int) -> np.ndarray:
    """`count` row numbers, one from each stretch of the table: it may be sorted, or periodic."""
    if count >= total:
        return np.arange(total)
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + (np.random.default_rng(0).random(count) * np.diff(edges)).astype(int)
