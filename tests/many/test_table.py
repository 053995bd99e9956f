"""What goes into `fit_many`, and what a FitTable gives back."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from families import FAMILIES, long_table

import fitline
from fitline import DataError, FitlineError, fit_many
from fitline.many import curves as reading

DECAYS = FAMILIES["decays"]
X = np.arange(5.0)


def lines(keys):
    """A table in which the k-th of `keys` has slope k."""
    slopes = np.repeat(np.arange(len(keys)), 5)
    x = np.tile(X, len(keys))
    return {"key": np.repeat(keys, 5), "x": x, "y": slopes * x + np.tile([1, -2, 0, 2, -1], len(keys))}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "keys", [["b", "a"], [7, -3], [0.5, 0.1], [2**60 + 1, 2**60], ["7", "007"], [True, False]]
)
def test_keys_are_sorted_and_keep_their_values(frame, keys):
    table = fit_many("y ~ x", frame(lines(keys)), by="key")
    assert table.keys == list(table) == keys[::-1]
    assert table.params["x"] == pytest.approx([1, 0])
    assert table[keys[1]].params["x"] == table[str(keys[1])].params["x"] == pytest.approx(1)
    assert "other" not in table


def test_several_keys_and_a_missing_one(tmp_path):
    data = pl.DataFrame(lines(["a", "b", "a", None]) | {"x2": np.repeat([2, 1, 1, 1], 5)})
    data.rename({"x2": "plate"}).write_csv(tmp_path / "t.csv")
    table = fit_many("y ~ .", tmp_path / "t.csv", by=["key", "plate"])
    assert table.keys == [("a", 1), ("a", 2), ("b", 1)]
    assert table.params["x"] == pytest.approx([2, 0, 1])
    assert table.to_frame().columns[:4] == ["key", "plate", "Intercept", "x"]
    assert "5 rows left out" in str(table)


def test_arrays_may_be_common_or_per_curve_and_have_gaps():
    curves, sigma = DECAYS.draw(20)[1], np.linspace(0.1, 0.2, 20)[:, None]
    x = DECAYS.x * np.linspace(1, 2, 20)[:, None]
    curves[3, 10] = x[4, 11] = np.nan
    table = fit_many(DECAYS.formula, {"x": x, "y": np.asfortranarray(curves), "s": sigma}, sigma="s")
    expected = fit_many(DECAYS.formula, long_table(x, curves, s=sigma), by="well", sigma="s")
    assert table.stderr["k"] == pytest.approx(expected.stderr["k"], rel=1e-5)
    assert table.n_used.tolist() == [64] * 3 + [63] * 2 + [64] * 15
    assert "data row 11)" in table.notes[3][0].message


@pytest.mark.parametrize("by", [None, "well"])
def test_a_curve_is_a_whole_fit_whatever_becomes_of_the_arrays(by, tmp_path):
    curves = DECAYS.draw(40)[1]
    data = long_table(DECAYS.x, curves) if by else {"x": DECAYS.x.copy(), "y": curves.copy()}
    table = fit_many(DECAYS.formula, data, by=by)
    data["x"][:] = data["y"][:] = 0
    one = table[17]
    assert one.params == {name: values[17] for name, values in table.params.items()}
    assert one.stderr == pytest.approx({name: errors[17] for name, errors in table.stderr.items()}, rel=1e-12)
    assert one.rss == table.rss[17]
    assert one.residuals == pytest.approx(curves[17] - one.predict({"x": DECAYS.x}))
    low, high = one.conf_int(method="profile")["k"]
    assert low < one.params["k"] < high
    one.save(tmp_path / "one.json")
    assert fitline.load(tmp_path / "one.json").params == one.params


def test_arrays_too_large_to_copy_are_checked(monkeypatch):
    monkeypatch.setattr(reading, "_MOST_CELLS_COPIED", 100)
    curves = DECAYS.draw(40)[1]
    table = fit_many(DECAYS.formula, {"x": DECAYS.x, "y": curves}, start=DECAYS.middle)
    assert table[3].rss == table.rss[3]
    curves += 1
    with pytest.raises(FitlineError, match="have changed"):
        table[3]


def test_frame_text_and_plain_forms():
    data = lines(["<b>", "\x1b[2J"])
    table = fit_many("y ~ rss*x + c", data, by="key", intervals="profile")
    frame = table.to_frame()
    assert frame["rss"].to_list() == pytest.approx([1, 0])
    assert frame["rss_"].to_list() == pytest.approx([10, 10])
    assert (frame["c_low"] < frame["c"]).all()
    assert "\x1b" not in str(table)
    assert "<b>" not in table._repr_html_()
    assert json.loads(json.dumps(table.to_dict()))["n_used"] == [5, 5]
    assert len(table.plot().axes) == 2
    assert fit_many("y ~ C(x) + key", data, by="x").to_frame().columns[0] == "x"


def test_a_boolean_array_is_classified():
    answers = np.random.default_rng(0).random((12, 64)) < DECAYS.x / 10
    table = fit_many("y ~ x", {"x": DECAYS.x, "y": answers})
    alone = fitline.fit("y ~ x", {"x": DECAYS.x, "y": answers[4]})
    assert table.params["x"][4] == pytest.approx(alone.params["x"])
    assert table[4].classes == [False, True]


def test_a_table_pickles():
    table = fit_many(DECAYS.formula, {"x": DECAYS.x, "y": DECAYS.draw(20)[1]})
    copy = pickle.loads(pickle.dumps(table))
    assert copy.to_frame().equals(table.to_frame())
    assert copy[10].params == table[10].params


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (lines([1, 2]), {}, "by="),
        (lines([1, 2]), {"by": "keys"}, "Did you mean 'key'"),
        (lines([1, 2]), {"by": 3}, "name of a column"),
        (lines([1, 2]), {"by": "key", "start": {"q": 1}}, "no parameter named q"),
        (lines([1, 2]), {"by": "key", "shared": "q"}, "no parameter named q"),
        (lines([1, 2]), {"by": "key", "shared": "a", "fixed": {"a": 1}}, "both shared and fixed"),
        (lines([np.nan]), {"by": "key"}, "No row has a value"),
        (lines([1, 2]) | {"key": [1, 2]}, {"by": "key"}, "one value for each row"),
        ({"x": X, "y": np.ones((5, 3))}, {}, "curves × points"),
        ({"x": X, "y": np.ones((5, 2, 2))}, {}, "Reshape it"),
        ({"x": X, "y": np.ones((0, 5))}, {}, "no data"),
        ({"x": X, "y": np.full((20, 5), np.nan)}, {}, "No row can be used"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(FitlineError, match=message):
        fit_many("y ~ a*x + b*x^2 + c", data, **options)


def test_one_curve_with_an_undefined_term_stops_no_other():
    curves = np.exp(DECAYS.draw(20)[1])
    curves[6, 3] = 0
    table = fit_many("log(y) ~ a*exp(-k*x) + c", {"x": DECAYS.x, "y": curves})
    assert np.flatnonzero(~table.converged).tolist() == [6]
    with pytest.raises(DataError, match="infinite or undefined in data row 4"):
        table[6]
