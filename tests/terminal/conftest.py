import shutil
from typing import NamedTuple

import pytest

from fitline.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, examples, monkeypatch):
    """The working folder, holding a copy of the example tables."""
    for table in examples.glob("*.csv"):
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    def run_in_process(*arguments):
        status = run(arguments)
        return Outcome(status, *capsys.readouterr())

    return run_in_process
