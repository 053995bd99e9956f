"""Rows in parts that are never in memory together. A store keeps the parts: on disk, or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from fitline.engines.source import Source, spread_out
from fitline.errors import FitlineError
from fitline.kernels.rows import Rows

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

_IN_THIS_PROCESS: WeakValueDictionary[str, "Parted"] = WeakValueDictionary()


class Piece(NamedTuple):
    """The usable rows of one part of a table."""

    columns: Arrays
    positions: np.ndarray | None  # in the part, if any row was left out


class Store(ABC):
    """Numbered pieces. `arguments` say which of them a function is for, and what else it is given."""

    remote = False

    @abstractmethod
    def fill(self, read: Callable[[Any], tuple[Piece, T]], parts: Iterable[Any]) -> Generator[T, None, None]:
        """Keep the piece that `read` makes of each part, and yield its account of it, in order."""

    @abstractmethod
    def each(
        self, function: Callable[[Piece, Any], T], arguments: Mapping[int, Any], result_size: int = 0
    ) -> Iterator[T]:
        """The results in order. `result_size` is the doubles in each."""

    @abstractmethod
    def update(self, function: Callable[[Arrays, Any], Arrays], arguments: Mapping[int, Any]) -> None:
        """Replace the columns that `function` returns."""

    @abstractmethod
    def close(self) -> None:
        """Forget the pieces."""

    def run(self, function: Callable[[], T]) -> T:
        """Call `function` near the pieces."""
        return function()


class Parted(Source):
    """Each piece is a chunk. `sizes` are the rows that each kept, and `starts` the table's rows before it."""

    def __init__(self, store: Store, sizes: Sequence[int], starts: Sequence[int], threads: int) -> None:
        self.store: Store | None = store
        self.refill: Callable[[], Store] | None = None  # reads the table again
        self.count, self.threads, self.remote = sum(sizes), threads, store.remote
        self._edges, self._starts = np.cumsum([0, *sizes]), starts
        self._token = uuid4().hex
        _IN_THIS_PROCESS[self._token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's store is a few keys, which workers can use. Back in this process, it is this source."""
        store = self.store if self.remote else None
        return _revived, (vars(self) | {"store": store, "refill": None},)

    def map(self, function: Callable[[Rows], T], work: int, result_size: int = 0) -> Iterator[T]:
        filled = dict.fromkeys(np.flatnonzero(np.diff(self._edges)).tolist())
        with self._opened() as store:
            yield from store.each(partial(_of_rows, function), filled, result_size)

    def sample(self, count: int) -> Rows:
        indices = spread_out(self.count, count)
        columns: Arrays = {}
        done = 0
        with self._opened() as store:
            for taken in store.each(_take, self._by_piece(indices)):
                columns = columns or {name: np.empty(len(indices)) for name in taken}
                for name, values in taken.items():
                    columns[name][done : done + len(values)] = values
                done += len(values)
        return Rows(columns, len(indices))

    def positions(self, indices: np.ndarray) -> np.ndarray:
        """Where these rows are in the table."""
        distinct, back = np.unique(indices, return_inverse=True)
        wanted = self._by_piece(distinct)
        with self._opened() as store:
            found = zip(wanted, store.each(_positions, wanted), strict=True)
            return np.concatenate([self._starts[piece] + local for piece, local in found])[back]

    def run(self, function: Callable[[], T]) -> T:
        with self._opened() as store:
            return store.run(function)

    def release(self) -> None:
        store, self.store = self.store, None
        if store is not None:
            store.close()

    @contextmanager
    def _opened(self) -> Iterator[Store]:
        if self.store is not None:
            yield self.store
            return
        if self.refill is None:
            raise FitlineError(
                "This needs the rows of the fit, which were too many to pickle. Fit the table again."
            )
        self.store = self.refill()
        try:
            yield self.store
        finally:
            self.release()

    def _by_piece(self, ascending: np.ndarray) -> dict[int, np.ndarray]:
        groups = np.split(ascending, np.searchsorted(ascending, self._edges[1:-1]))
        return {piece: group - self._edges[piece] for piece, group in enumerate(groups) if len(group)}


def _revived(state: dict[str, Any]) -> Parted:
    source = _IN_THIS_PROCESS.get(state["_token"])
    if source is None:
        source = Parted.__new__(Parted)
        vars(source).update(state)
    return source


def _of_rows(function: Callable[[Rows], T], piece: Piece, _: None) -> T:
    return function(Rows(piece.columns, len(next(iter(piece.columns.values())))))


def _take(piece: Piece, indices: np.ndarray) -> Arrays:
    return {name: values[indices] for name, values in piece.columns.items()}


def _positions(piece: Piece, indices: np.ndarray) -> np.ndarray:
    return indices if piece.positions is None else piece.positions[indices]
