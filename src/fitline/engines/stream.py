"""A table parsed once, kept as binary columns on disk, and visited a few pieces at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fitline.engines.parted import Arrays, Piece, Store
from fitline.engines.scratch import Scratch
from fitline.progress import progress

S = TypeVar("S")
T = TypeVar("T")

# Each thread holds a part, so these bound the memory. Polars spreads one part over the cores by itself.
MOST_READERS, _MOST_THREADS = 2, 8


def in_order(function: Callable[[S], T], items: Iterable[S], threads: int) -> Iterator[T]:
    """`function` of each item, in threads that never run far ahead of the caller."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fitline")
    waiting: deque[Future[T]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _Place(NamedTuple):
    """A piece's columns lie end to end, followed by its positions if it has any."""

    names: tuple[str, ...]
    rows: int
    start: int
    stop: int


class Stream(Store):
    def __init__(self, threads: int) -> None:
        self._threads, self._scratch = threads, Scratch()
        self._places: list[_Place] = []

    def fill(self, read: Callable[[Any], tuple[Piece, T]], parts: Iterable[Any]) -> Generator[T, None, None]:
        def spill(part: Any) -> tuple[_Place, T]:
            (columns, positions), account = read(part)
            arrays = [*columns.values(), *([] if positions is None else [positions])]
            stretch = self._scratch.add(map(np.ascontiguousarray, arrays))
            return _Place(tuple(columns), len(arrays[0]), *stretch), account

        for place, account in in_order(spill, parts, min(self._threads, MOST_READERS)):
            self._places.append(place)
            yield account

    def each(
        self, function: Callable[[Piece, Any], T], arguments: Mapping[int, Any], result_size: int = 0
    ) -> Iterator[T]:
        def visit(index: int) -> T:
            return function(self._piece(index), arguments[index])

        with progress(len(arguments), "Fitting") as advance:
            for result in in_order(visit, arguments, min(self._threads, _MOST_THREADS)):
                advance(1)
                yield result

    def update(self, function: Callable[[Arrays, Any], Arrays], arguments: Mapping[int, Any]) -> None:
        for index, changed in zip(
            arguments, self.each(lambda piece, given: function(piece.columns, given), arguments), strict=True
        ):
            names, count, start, _ = self._places[index]
            for name, values in changed.items():
                self._scratch.overwrite(start + 8 * count * names.index(name), [values])

    def close(self) -> None:
        self._scratch.close()

    def _piece(self, index: int) -> Piece:
        names, count, start, stop = self._places[index]
        arrays = np.frombuffer(self._scratch.view(start, stop)).reshape(-1, count)
        positions = arrays[-1].view(np.int64) if len(arrays) > len(names) else None
        return Piece(dict(zip(names, arrays, strict=False)), positions)
