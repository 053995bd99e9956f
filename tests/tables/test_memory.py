import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fitline
from fitline.errors import DataError
from fitline.tables import as_category, days_to_text, open_table, recode, refuse_identifier


def column(values, name="v", categories=()):
    return open_table({name: values}).read([name], categories)[name]


def test_float64_passes_through_whatever_its_strides():
    block = np.arange(12.0).reshape(4, 3)
    data = {"X": block, "y": block[::-1, 1]}
    assert all(read.values is data[name] for name, read in open_table(data).read(["X", "y"]).items())


def test_numpy_input_imports_no_frame_library():
    code = (
        "import sys, numpy as np; from fitline.tables import open_table;"
        "open_table({'a': np.ones(1), 'b': [1], 'c': True}).read('abc');"
        "assert not {'polars', 'pandas', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        [1.0, pd.NA, Decimal(3)],
        ["1", "n/a", " 3 "],
        [1, "", "3"],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        np.array([1, np.nan, 3], ">f4"),
        np.array([1, "NaT", 3], "m8[D]"),
        [dt.timedelta(1), None, dt.timedelta(3)],
        pd.array([1, None, 3], "Int64"),
        pd.Series([1, None, 3], dtype="double[pyarrow]"),
        pd.Series(pd.arrays.SparseArray([1, np.nan, 3])),
        pl.Series([Decimal(1), None, Decimal(3)]),
        pa.chunked_array([[1], [None, 3]]),
    ],
)
def test_numbers_in_any_container(values):
    assert column(values).kind == "number"
    np.testing.assert_array_equal(column(values).values, [1, np.nan, 3])


@pytest.mark.parametrize(
    "values",
    [
        np.array(["1970-01-02T12", "NaT"], "M8[ns]"),
        [dt.datetime(1970, 1, 2, 12), None],
        [dt.datetime(1970, 1, 2, 14, tzinfo=dt.timezone(dt.timedelta(hours=2))), pd.NaT],
        pd.Series(pd.to_datetime(["1970-01-02 13:00", None])).dt.tz_localize("Europe/Paris"),
        pd.Series(pd.PeriodIndex(["1970-01-02 12:00", None], freq="h")),
        pl.Series([dt.datetime(1970, 1, 2, 12), None]).dt.cast_time_unit("ms"),
        ["1970-01-02T12:00:00Z", None],
    ],
)
def test_times_are_days_since_1970_utc(values):
    assert column(values).kind == "date"
    np.testing.assert_array_equal(column(values).values, [1.5, np.nan])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict])
def test_frames(library, contents):
    data = {"n": [2, None], "word": ["b", "a"], "flag": [True, False], "^odd$": np.float32([1, 2])}
    table = open_table(library(data))
    assert contents(table) == data | {"^odd$": [1, 2]}
    read = table.read(table.names)
    assert (read["word"].levels, read["flag"].levels) == (("a", "b"), (False, True))
    assert (read["^odd$"].precision, read["n"].precision) == (np.finfo("f4").eps, np.finfo("f8").eps)
    assert table.frame().shape == (2, 4)
    assert table.notes == []


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["1", None, "NA"], ["NA", "unused", "1"]),
        pl.Series(["1", None, "NA"], dtype=pl.Enum(["NA", "unused", "1"])),
        pa.DictionaryArray.from_arrays([2, None, 0], ["NA", "unused", "1"]),
    ],
)
def test_declared_levels_keep_their_order(values):
    assert column(values).levels == ("NA", "1")
    np.testing.assert_array_equal(column(values).values, [1, np.nan, 0])


def test_scalars_structured_arrays_and_long_labels(contents):
    assert contents(open_table({"x": 2.5, 7: "a"})) == {"x": [2.5], "7": ["a"]}
    assert contents(open_table(np.array([(1, b"a")], "i4,S1"))) == {"f0": [1], "f1": ["a"]}
    assert len(column(np.array([2**60, 2**60 + 1]), categories=["v"]).levels) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"area": [1, 2], "y": np.ones((3, 2))}, "area has 2 rows and y has 3 rows"),
        ({"aera": [1], "y": [1]}, "Did you mean 'aera'"),
        ({"area": [1, "big", 3]}, "data row 2 has 'big'"),
        (pd.DataFrame({"area": ["1", "2", "x"], "y": 1}), "data row 3 has 'x'"),
        (pd.DataFrame([[1, 2]], columns=["area", "area"]), "more than one column"),
        (pl.DataFrame({"area": [[1]], "y": [1]}), "one to a cell"),
        ({"area": [1j]}, "complex"),
        ({"area": [[1], [1, 2]]}, "differ in length"),
        ({"area": {1, 2}}, "row order"),
        (np.ones((2, 2)), "not a table"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(DataError, match=message):
        open_table(data).read(["area", "y"])


def test_recode_matches_by_meaning():
    assert as_category(column([10, 4, 4.5])).levels == (4, 4.5, 10)
    assert recode(column([4.0, 6]), ("6", "4")).values.tolist() == [1, 0]
    assert recode(column([True]), ("false", "true")).values.tolist() == [1]
    assert recode(column(["north"]), ("East", "North")).values.tolist() == [1]
    with pytest.raises(DataError, match=r"'Nrth' in data row 3.*nearest known level is 'North'"):
        recode(column(["East", None, "Nrth"]), ("East", "North"))


def test_identifiers():
    for name, values in {"who": list("abcde"), "PassengerId": [9, 3, 4, 1], "Unnamed: 0": range(5)}.items():
        with pytest.raises(DataError, match="identifier"):
            refuse_identifier(column(values, name))
    for name, values in {
        "x": range(9),
        "acid": [9, 3, 4, 1],
        "site_id": [1, 1, 2, 2],
        "g": [*"aabb"],
    }.items():
        assert refuse_identifier(column(values, name)) is None


def test_days_to_text():
    assert [days_to_text(days) for days in (19723, -0.25)] == ["2024-01-01", "1969-12-31 18:00:00"]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_repeated_whole_numbers_in_text_are_labels(frame):
    fit = fitline.fit("y ~ g", frame({"g": ["01", "02", "10"] * 2, "y": [1.0, 5, 2, 3, 7, 4]}))
    assert fit.params == pytest.approx({"Intercept": 2, "g[02]": 4, "g[10]": 1})


def test_numbers_in_text_serve_where_numbers_are_needed():
    y = [2.1, 3.9, 1.9, 4.1]
    assert fitline.fit("y ~ a*x", {"x": ["1", "2"] * 2, "y": y}).params == pytest.approx({"a": 2})
    fit = fitline.fit("y ~ x", {"x": ["0.5", "1.5"] * 2, "y": y})
    assert [note.code for note in fit.notes] == ["input_assumed"]
    assert fit.predict({"x": ["1", "1"]}) == pytest.approx([3, 3])
