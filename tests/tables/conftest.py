import numpy as np
import pytest

from fitline.tables import open_table


def plain(column):
    """A column as a list: levels for a category, and None where missing."""
    pick = (lambda value: column.levels[int(value)]) if column.kind == "category" else float
    return [None if np.isnan(value) else pick(value) for value in column.values]


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and open the file."""

    def save(content, mentioned="", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, mentioned=frozenset(mentioned.split()), **options)

    return save


@pytest.fixture(scope="session")
def contents():
    """The columns of a table as lists."""

    def read(table, names=None, categories=()):
        return {name: plain(column) for name, column in table.read(names or table.names, categories).items()}

    return read
