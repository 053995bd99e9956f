"""A table → a dataset, with its rows in memory, in a stream or on a cluster."""

from operator import attrgetter

from fitline.engines.threads import InMemory
from fitline.fitting.dataset import Dataset, account_for, recoded, settle_meanings, usable_rows
from fitline.fitting.options import Options
from fitline.fitting.roles import read_columns, roles_of
from fitline.formula.bound import Formula
from fitline.kernels.rows import Rows
from fitline.tables import Table, refuse_identifier

__all__ = ["Dataset", "is_scattered", "load", "load_whole"]

MOST_BYTES_HELD = 2**27
_MOST_CELLS_COPIED = 2**20
_CELLS = attrgetter("values.size")


def is_scattered(table: Table, options: Options) -> bool:
    """Whether the table must be read in parts."""
    return table.size > MOST_BYTES_HELD or options.scheduler is not None


def load(table: Table, formula: Formula, options: Options) -> Dataset:
    if not is_scattered(table, options):
        return load_whole(table, formula, options)
    from fitline.fitting.scattered import load_in_parts

    return load_in_parts(table, formula, options, MOST_BYTES_HELD)


def load_whole(table: Table, formula: Formula, options: Options) -> Dataset:
    roles = roles_of(formula, options.weighting)
    columns = read_columns(table, roles, options.loss)
    for name in sorted(formula.implied) if formula.implied else ():
        refuse_identifier(columns[name])
    threads = options.threads
    borrowed = not table.paths and sum(map(_CELLS, columns.values())) > _MOST_CELLS_COPIED
    dataset, left_out = usable_rows(columns, roles, options, threads, copy=not borrowed and not table.paths)
    dataset.notes, dataset.paths = list(table.notes), table.paths
    dataset.borrowed = borrowed and dataset.positions is None
    account_for(dataset, left_out)
    if recodings := settle_meanings(dataset, formula, roles, options):
        rows = dataset.source.rows
        assert rows is not None
        dataset.source = InMemory(Rows(rows.columns | recoded(rows.columns, recodings), rows.count), threads)
        dataset.respread(recodings)
    return dataset
