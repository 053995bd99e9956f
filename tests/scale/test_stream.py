"""What is particular to a stream: its scratch file, its complaints, and what works after the fit."""

import gc
import pickle
import sys
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitline
from fitline.errors import DataError, FitlineError
from fitline.tables.text import TextFile


@pytest.fixture
def scratch_files(tmp_path, monkeypatch):
    """Every scratch file that is opened. None may have a name."""
    folder, opened, real = tmp_path / "scratch", [], tempfile.TemporaryFile
    folder.mkdir()

    def watched(**options):
        opened.append(real(**options))
        assert (options["dir"], list(folder.iterdir())) == (str(folder), [])
        return opened[-1]

    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr("fitline.engines.scratch.TemporaryFile", watched)
    return opened


def test_each_block_is_parsed_once(table, saved, scratch_files, monkeypatch):
    parsed, real = [], TextFile.cells
    monkeypatch.setattr(
        TextFile, "cells", lambda f, block, *rest: parsed.append(block) or real(f, block, *rest)
    )
    fit = fitline.fit("ball ~ x + z", saved(table))
    assert len(fit.history.cost) > 2
    assert len(parsed) == len(set(parsed)) > 5
    assert [file.closed for file in scratch_files] == [True]


@pytest.mark.parametrize("stage", ["fitting.census.Census.add", "fitting.task.survey", "api.record_of"])
def test_an_interruption_closes_the_scratch_file(table, saved, scratch_files, monkeypatch, stage):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"fitline.{stage}", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitline.fit("y ~ x", saved(table))
    assert [file.closed for file in scratch_files] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk(table, saved, monkeypatch):
    monkeypatch.setattr("fitline.engines.scratch.TemporaryFile", lambda **_: open("/dev/full", "wb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(FitlineError, match=r"No space left.*set TMPDIR"):
        fitline.fit("y ~ x", saved(table))


@pytest.mark.parametrize(
    ("formula", "column", "cell", "complaint"),
    [
        ("y ~ x", "x", np.inf, "x is infinite in data row 5,001"),
        ("y ~ x", "x", "five", "data row 5,001 has 'five'"),
        ("y ~ log(x)", "x", -1, "in data row 5001, where x = -1"),
        ("y ~ x", "w", -1, "w is -1 in data row 5,001"),
    ],
)
def test_a_fault_is_placed_in_the_whole_table(table, fit_in_parts, formula, column, cell, complaint):
    table.loc[7, "y"] = np.nan
    table[column] = table[column].astype(str if isinstance(cell, str) else float)
    table.loc[5000, column] = cell
    with pytest.raises(DataError, match=complaint):
        fit_in_parts(formula, table, weights="w")


def test_a_column_that_changes_its_kind(table, tmp_path):
    table.to_parquet(tmp_path / "1.parquet")
    table.assign(x=pd.Timestamp("2020-01-01")).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(DataError, match="x holds numbers up to data row 6,000, but then dates"):
        fitline.fit("y ~ x", tmp_path / "*.parquet")


def test_tables_with_nothing_to_use(table, saved):
    with pytest.raises(DataError, match="has no rows"):
        fitline.fit("y ~ x", pl.from_pandas(table).lazy().head(0))
    with pytest.raises(DataError, match=r"No row can be used\. 6,000 of 6,000"):
        fitline.fit("y ~ x", saved(table.assign(x=np.nan)))


def test_identifiers_are_judged_over_the_whole_table(table, saved, monkeypatch):
    table = table[["y", "x", "z", "g"]]
    with pytest.raises(DataError, match="id looks like an identifier"):
        fitline.fit("y ~ .", saved(table.assign(id=table.index)))
    assert "id" in fitline.fit("y ~ .", saved(table.assign(id=table.index % 2000))).params
    monkeypatch.setattr("fitline.limits.COEFFICIENTS", 100)
    with pytest.raises(DataError, match="more than 100 levels"):
        fitline.fit("y ~ C(k)", saved(table.assign(k=table.index // 10)))


def test_what_needs_every_row_reads_the_file_again(table, saved):
    fit, expected = fitline.fit("y ~ x + z + g", saved(table)), fitline.fit("y ~ x + z + g", table)
    np.testing.assert_allclose(fit.residuals, expected.residuals, atol=1e-10)
    assert fit.conf_int(method="profile")["x"] == pytest.approx(expected.conf_int()["x"], rel=1e-6)
    with pytest.raises(FitlineError, match="must fit in memory"):
        fit.conf_int(method="bootstrap")
    saved(table.assign(y=-table.y))
    with pytest.raises(DataError, match="the table has changed"):
        _ = fit.residuals


def test_a_streamed_fit_pickles_plots_and_saves(table, saved, tmp_path):
    fit = fitline.fit("y ~ x + z + g", saved(table))
    pickled, expected = pickle.dumps(fit), fit.predict(table)
    del fit
    gc.collect()
    fit = pickle.loads(pickled)
    assert fit.plot("residuals").axes[0].has_data()
    fit.save(tmp_path / "model.json")
    np.testing.assert_allclose(fitline.load(tmp_path / "model.json").predict(table), expected)
    with pytest.raises(FitlineError, match="too many to pickle"):
        _ = fit.residuals
