"""Deal a large table's rows into buckets by their keys, so that each group can be fitted in one place."""

import pickle
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from fitline.engines.cluster import Cluster
from fitline.engines.scratch import Scratch
from fitline.engines.stream import MOST_READERS, in_order
from fitline.errors import DataError
from fitline.fitting.options import Options
from fitline.fitting.scattered import on_cluster, parts_of, renumbered
from fitline.notes import Note
from fitline.progress import progress
from fitline.tables import Table
from fitline.tables.cells import Reader
from fitline.tables.columns import renumber
from fitline.tables.frames import CellTable, FrameTable
from fitline.tables.table import counting_from

T = TypeVar("T")

_BUCKETS_IF_SIZE_UNKNOWN = 64
_KEYLESS = -1


class _Hand(NamedTuple):
    """The rows that one part deals to one bucket."""

    bucket: int
    part: int
    packed: Any  # their cells and their places in the part, or where in the scratch file those are


class _Dealt(NamedTuple):
    rows: int
    buckets: list[int]
    reader: Reader
    notes: list[Note]


class Bucket(FrameTable):
    """All the rows of some groups."""

    positions: np.ndarray  # in the whole table


def in_whole_groups(
    table: Table, names: Sequence[str], keys: Sequence[str], function: Callable[[Table], T], options: Options
) -> list[T]:
    """`function` of each bucket, which has the columns `names` and `keys`."""
    names, remote = list(dict.fromkeys((*keys, *names))), on_cluster(table, options)
    parts, expected = parts_of(table, names, remote)
    deal = partial(_deal, names, keys, expected or _BUCKETS_IF_SIZE_UNKNOWN)
    store = Cluster(options.scheduler) if remote else _Local()
    with closing(store), closing(store.fill(deal, enumerate(parts))) as accounts:
        starts, buckets, notes = [0], set[int](), dict.fromkeys(table.notes)
        with progress(expected, "Reading") as advance:
            for dealt in renumbered(accounts, lambda: starts[-1]):
                starts.append(starts[-1] + dealt.rows)
                buckets.update(dealt.buckets)
                notes |= dict.fromkeys(dealt.notes)
                advance(1)
        if not buckets:
            raise DataError("The table has no rows.")
        # Rows with no key join one bucket that has groups, so that one note counts them all.
        bucket_of = partial(_bucket_of, max(buckets))
        return store.grouped(bucket_of, partial(_on_bucket, function, dealt.reader, list(notes), starts))


def _deal(
    names: Sequence[str], keys: Sequence[str], count: int, numbered: tuple[int, CellTable]
) -> tuple[list[_Hand], _Dealt]:
    index, part = numbered
    cells = part.cells(names, keys)
    hashes = np.zeros(cells.height)
    for key in keys:
        read = part.reader.column(cells[key], category=True)
        hashes += renumber(read.values, [zlib.crc32(str(level).casefold().encode()) for level in read.levels])
    buckets = np.nan_to_num(hashes % count, nan=_KEYLESS).astype(np.int32)
    order = np.argsort(buckets, kind="stable")
    filled, firsts = np.unique(buckets[order], return_index=True)
    hands = [
        _Hand(bucket, index, pickle.dumps((cells[rows], rows)))
        for bucket, rows in zip(filled.tolist(), np.split(order, firsts[1:]), strict=False)
    ]
    return hands, _Dealt(cells.height, filled.tolist(), part.reader, part.notes)


def _bucket_of(host: int, hand: _Hand) -> int:
    return host if hand.bucket == _KEYLESS else hand.bucket


def _on_bucket(
    function: Callable[[Table], T], reader: Reader, notes: list[Note], starts: list[int], hands: list[_Hand]
) -> T:
    frames, places = zip(*(pickle.loads(hand.packed) for hand in hands), strict=True)
    positions = np.concatenate([starts[hand.part] + own for hand, own in zip(hands, places, strict=True)])
    if any(frame.schema != frames[0].schema for frame in frames):  # parts may declare different levels
        frames = tuple(frame.with_columns(pl.col(pl.Enum).cast(pl.Categorical)) for frame in frames)
    order = np.argsort(positions, kind="stable")
    bucket = Bucket(pl.concat(frames, how="vertical_relaxed")[order].to_dict(), reader)
    bucket.positions = positions[order]
    bucket.notes += notes
    with counting_from(bucket.positions):
        return function(bucket)


class _Local:
    """What a cluster does with the hands, done through a scratch file."""

    def __init__(self) -> None:
        self._scratch, self._hands = Scratch(), list[_Hand]()

    def fill(
        self, deal: Callable[[Any], tuple[list[_Hand], T]], parts: Iterable[Any]
    ) -> Generator[T, None, None]:
        for hands, account in in_order(deal, parts, MOST_READERS):
            self._hands += [hand._replace(packed=self._scratch.add([hand.packed])) for hand in hands]
            yield account

    def grouped(self, key: Callable[[_Hand], int], function: Callable[[list[_Hand]], T]) -> list[T]:
        def fetched(hands: Iterable[_Hand]) -> list[_Hand]:
            return [hand._replace(packed=bytes(self._scratch.view(*hand.packed))) for hand in hands]

        return [function(fetched(hands)) for _, hands in groupby(sorted(self._hands, key=key), key)]

    def close(self) -> None:
        self._scratch.close()
