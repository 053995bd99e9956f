"""The same call gives the same answer in memory, in a stream and on a cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import fitline

FITS = {
    "linear": ("y ~ x + z + g", {}),
    "nonlinear": ("decay ~ a*exp(-k*x) + c", {}),
    "logistic": ("ball ~ x + z + g", {}),
    "huber": ("wild ~ x", {"loss": "huber"}),
}


@pytest.mark.parametrize("in_order", [False, True], ids=["shuffled", "sorted"])
@pytest.mark.parametrize("kind", FITS)
def test_fits_agree(table, fit_in_parts, assert_same, kind, in_order):
    formula, options = FITS[kind]
    table = table.sort_values(formula.split()[0]) if in_order else table
    assert_same(fit_in_parts(formula, table, **options), fitline.fit(formula, table, **options))


@pytest.mark.parametrize("fit_in_parts", ["scheduler"], indirect=True)
def test_files_on_a_scheduler_agree(table, fit_in_parts, assert_same):
    assert_same(fit_in_parts("ball ~ x + z + g", table), fitline.fit("ball ~ x + z + g", table))


def test_a_stream_matches_statsmodels(table, saved):
    fit, expected = fitline.fit("y ~ g + x", saved(table)), smf.ols("y ~ g + x", table).fit()
    assert list(fit.params.values()) == pytest.approx(list(expected.params), rel=1e-10)
    assert list(fit.stderr.values()) == pytest.approx(list(expected.bse), rel=1e-10)


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
def test_rows_left_out_and_outliers_are_named_alike(table, fit_in_parts, assert_same):
    table.loc[[5, 2000], "x"], table.loc[2400:3700, "g"], table.loc[4000:4010, "w"] = np.nan, None, 0
    table.loc[5000, "y"] += 60
    fit = fit_in_parts("y ~ x + z + g", table, weights="w")
    assert_same(fit, fitline.fit("y ~ x + z + g", table, weights="w"))
    assert [note.code for note in fit.notes] == ["rows_dropped", "rows_dropped", "outliers"]
    assert "Data row 5001 " in fit.notes[-1].message


def test_outliers_of_a_table_too_large_to_refit(table, saved, assert_same, monkeypatch):
    monkeypatch.setattr("fitline.inference.outliers._MOST_ROWS_REFITTED", 1000)
    table.loc[3, "x"] = np.nan
    table.loc[100::500, "y"] += np.arange(30, 42)
    fit = fitline.fit("y ~ x + z + g", saved(table))
    assert_same(fit, fitline.fit("y ~ x + z + g", table))
    assert "and 5601 (the worst of 12)" in fit.notes[-1].message


def test_dates_count_from_the_earliest_of_all(table, fit_in_parts, assert_same):
    table = table.sort_values("x", ascending=False)
    table["day"] = pd.Timestamp("2020-03-01") + pd.to_timedelta((table.x * 86400).round(), "s")
    formula = "decay ~ a*exp(-k*day) + c"
    assert_same(fit_in_parts(formula, table), fitline.fit(formula, table))


@pytest.mark.parametrize("options", [{}, {"positive": "c"}])
def test_classes_that_parts_see_one_at_a_time(table, fit_in_parts, assert_same, options):
    table = table.sort_values("g", ascending=False)
    assert_same(fit_in_parts("g ~ x", table, **options), fitline.fit("g ~ x", table, **options))


def test_numbers_as_levels_and_a_word_among_them(table, saved, assert_same):
    table["k"] = np.repeat([10, 9, 100], len(table) // 3).astype(str)
    assert list(fitline.fit("y ~ C(k)", saved(table)).params) == ["Intercept", "k[10]", "k[100]"]
    table.loc[3333:3340, "k"] = "other"
    assert_same(fitline.fit("y ~ C(k)", saved(table)), fitline.fit("y ~ C(k)", table))


def test_spellings_merge_across_parts(table, tmp_path):
    table.loc[2500:2520, "g"], table.loc[4500:4510, "g"] = "North", "north"
    fit = fitline.fit("y ~ x + z + g", pl.from_pandas(table).lazy())
    assert list(fit.params)[3:] == ["g[a]", "g[b]", "g[c]", "g[d]"]
    assert "were read as one level" in fit.notes[0].message


def test_a_declared_order_holds_though_no_part_shows_it(table, client, assert_same):
    table["g"] = pd.Categorical(table.g, ["c", "unused", "a", "d", "b"])
    table = table.sort_values("g", key=lambda g: g.astype(str), ignore_index=True)
    expected = fitline.fit("y ~ x + z + g", table)
    assert list(expected.params)[3:] == ["g[a]", "g[d]", "g[b]"]
    for data in (
        dd.from_pandas(table, npartitions=9),
        pl.from_pandas(table).cast({"g": pl.Enum([*"cadb"])}).lazy(),
    ):
        assert_same(fitline.fit("y ~ x + z + g", data), expected)


def test_every_form_of_table(table, saved, tmp_path, assert_same):
    table.to_parquet(tmp_path / "table.parquet")
    for k, rows in enumerate((table[:2500], table[:0], table[2500:])):
        saved(rows, f"part-{k}.csv.gz")
    frame = dd.from_pandas(table, npartitions=4)
    forms = tmp_path / "table.parquet", tmp_path / "part-*.gz", pl.scan_csv(saved(table)), frame
    for data in forms:
        fit = fitline.fit("y ~ x + z + g", data)
        assert fit._training.task.dataset.source.rows is None
        assert_same(fit, fitline.fit("y ~ x + z + g", table))


def test_few_columns_of_a_large_file_come_into_memory(table, saved, assert_same, monkeypatch):
    monkeypatch.setattr("fitline.fitting.loading.MOST_BYTES_HELD", 2**18)
    table.loc[10, "x"], table.loc[5000, "y"] = np.nan, 100
    fit = fitline.fit("y ~ x + z + g", saved(table), folds=3)
    expected = fitline.fit("y ~ x + z + g", table, folds=3)
    assert_same(fit, expected)
    assert fit.validation == pytest.approx(expected.validation)


def test_threads_do_not_change_a_bit(table, saved):
    one, many = (fitline.fit("ball ~ x + g", saved(table), threads=count).params for count in (1, 5))
    assert one == many
