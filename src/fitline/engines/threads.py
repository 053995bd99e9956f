"""A table in memory, shared between threads."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from fitline.engines.source import Source, spread_out
from fitline.kernels.rows import Rows

S = TypeVar("S")
T = TypeVar("T")

CHUNK_WORK = 4_000_000  # about a millisecond: less does not repay waking a thread
_MOST_CHUNKS = 32


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="fitline")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked child has the pool but not its threads


def in_threads(function: Callable[[S], T], items: Sequence[S], threads: int | None) -> Iterable[T]:
    """`function` of each item, in order. It must not itself wait for threads. None is all there are."""
    threads = threads or available_threads()
    return map(function, items) if threads == 1 or len(items) == 1 else _pool(threads).map(function, items)


class InMemory(Source):
    rows: Rows

    def __init__(self, rows: Rows, threads: int | None = 1) -> None:
        """With `threads` None, it uses all that are available."""
        self.rows, self.count, self.threads = rows, rows.count, threads

    def map(self, function: Callable[[Rows], T], work: int, result_size: int = 0) -> Iterable[T]:
        worthwhile = min(
            self.count * work // (CHUNK_WORK + 30 * result_size), self.count // 256, _MOST_CHUNKS
        )
        if worthwhile < 2:
            return (function(self.rows),)
        chunks = 1 << (worthwhile.bit_length() - 1)
        edges = [self.count * k // chunks for k in range(chunks + 1)]
        return in_threads(function, [self.rows.between(*pair) for pair in pairwise(edges)], self.threads)

    def sample(self, count: int) -> Rows:
        return self.rows if count >= self.count else self.rows.take(spread_out(self.count, count))
