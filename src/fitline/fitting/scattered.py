"""Read a table part by part, into a stream or onto a cluster."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fitline.engines.cluster import Cluster, current_client
from fitline.engines.parted import Arrays, Parted, Store
from fitline.engines.stream import Stream
from fitline.engines.threads import InMemory, available_threads
from fitline.errors import DataError, FitlineError
from fitline.fitting.census import Census, read_part
from fitline.fitting.dataset import Dataset, Recodings, account_for, recoded, settle_meanings
from fitline.fitting.options import Options
from fitline.fitting.roles import roles_of
from fitline.formula.bound import Formula
from fitline.progress import progress
from fitline.tables import Table, frames
from fitline.tables.partitions import DaskTable
from fitline.tables.table import counting_from

T = TypeVar("T")


def on_cluster(table: Table, options: Options) -> bool:
    if options.scheduler is not None and not (table.paths or isinstance(table, DaskTable)):
        raise FitlineError(
            "A scheduler's workers read the rows themselves, so it takes files or a Dask frame. "
            "Pass one of those, or leave out --scheduler (scheduler=)."
        )
    return options.scheduler is not None or (isinstance(table, DaskTable) and current_client() is not None)


def parts_of(table: Table, names: Collection[str], remote: bool) -> tuple[Iterable[Any], int | None]:
    """The parts, or for a cluster what stands for them, and about how many there are."""
    table.check(names)
    table = table.narrowed(names)
    if isinstance(table, DaskTable):
        delayed = table.delayed_parts()
        return delayed if remote else (part.compute() for part in delayed), len(delayed)
    return table.parts(remote), max(
        -(-table.size // frames.PART_BYTES), len(table.paths)
    ) if table.paths else None


def renumbered(results: Iterator[T], rows_before: Callable[[], int]) -> Iterator[T]:
    """The result for each part, or its complaint with the row numbered as in the whole table."""
    while True:
        with counting_from(rows_before()):
            result = next(results, None)
        if result is None:
            return
        yield result


def load_in_parts(table: Table, formula: Formula, options: Options, most_bytes_held: int) -> Dataset:
    """If the columns that are used turn out to be small, they come into memory after all."""
    dataset, source = _read(table, formula, options)
    if source.remote or 8 * source.count * len(dataset.variables) > most_bytes_held:
        source.refill = partial(_read_again, table, formula, options, _fingerprint(dataset))
        return dataset
    if dataset.missing or options.weights is not None:
        dataset.positions = source.positions(np.arange(source.count))
    dataset.source = InMemory(source.sample(source.count), source.threads)
    source.release()
    return dataset


def _read(table: Table, formula: Formula, options: Options) -> tuple[Dataset, Parted]:
    roles, threads = roles_of(formula, options.weighting), options.threads or available_threads()
    store = Cluster(options.scheduler) if on_cluster(table, options) else Stream(threads)
    with ExitStack() as on_failure:
        on_failure.callback(store.close)
        census = Census(roles.label, table.notes)
        parts, expected = parts_of(table, roles.sources.values(), store.remote)
        accounts = store.fill(partial(read_part, formula, options), parts)
        on_failure.callback(accounts.close)
        with progress(expected, "Reading") as advance:
            for account in renumbered(accounts, lambda: census.rows):
                census.add(account)
                advance(1)
        own_codes = census.finish()
        source = Parted(store, census.sizes, census.starts, threads)
        dataset = Dataset(source, census.variables, (), census.spreads, list(census.notes), table.paths)
        account_for(dataset, census.left_out)
        shared = settle_meanings(dataset, formula, roles, options)
        changes = {part: change for part, own in own_codes.items() if (change := _combined(own, shared))}
        if changes:
            store.update(recoded, changes)
            dataset.respread({name: None for change in changes.values() for name in change})
        on_failure.pop_all()
    return dataset, source


def _combined(own: Arrays, shared: Recodings) -> Recodings:
    """A part's codes go to the table's, and on to its classes. Codes that are right already are left."""
    steps = {**shared, **own, **recoded(own, {name: shared[name] for name in own if name in shared})}
    return {name: how for name, how in steps.items() if not np.array_equal(how, np.arange(np.size(how)))}


def _fingerprint(dataset: Dataset) -> tuple[Any, ...]:
    return dataset.variables, tuple(dataset.spreads.values())


def _read_again(table: Table, formula: Formula, options: Options, fingerprint: tuple[Any, ...]) -> Store:
    dataset, source = _read(table, formula, options)
    if _fingerprint(dataset) != fingerprint:
        source.release()
        raise DataError(
            "This needs the rows of the fit, which were too many to keep, and the table has changed since. "
            "Fit it again."
        )
    assert source.store is not None
    return source.store
