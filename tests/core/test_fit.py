"""`fit` and `Fit` on synthetic tables, against statsmodels, SciPy and arithmetic."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import curve_fit, lsq_linear

import fitline

DECAY = "y ~ a*exp(-k*x) + c"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.uniform(0, 5, 90), "z": rng.normal(50, 3, 90), "w": rng.uniform(0.5, 2, 90)}
    )
    frame["g"], frame["h"] = np.resize(["north", "south", "east"], 90), np.resize(["p", "q"], 90)
    frame["y"] = decay(frame.x, 3, 0.8, 1) + rng.normal(0, 0.1, 90)
    return frame


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x*z", "y ~ x*z"),
        ("y ~ x:z + z", "y ~ x:z + z"),
        ("y ~ g*h + x", "y ~ g*h + x"),
        ("y ~ g + x - 1", "y ~ g + x - 1"),
        ("y ~ g + g:x", "y ~ g + g:x"),
        ("y ~ poly(x, 2)*g", "y ~ (x + I(x**2))*g"),
        ("log(y) ~ z^2 + log(x)", "np.log(y) ~ I(z**2) + np.log(x)"),
        ("y ~ 1", "y ~ 1"),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_term_lists_agree_with_statsmodels(table, ours, theirs, weighted):
    fit = fitline.fit(ours, table, weights="w" if weighted else None)
    peer = smf.wls(theirs, table, weights=table.w**weighted).fit()
    order, peer_order = np.argsort(list(fit.params.values())), np.argsort(peer.params.to_numpy())
    for found, expected in [
        (fit.params, peer.params),
        (fit.stderr, peer.bse),
        (fit.pvalues, peer.pvalues),
        (fit.conf_int(0.9), peer.conf_int(0.1)),
    ]:
        np.testing.assert_allclose(
            np.array(list(found.values()))[order], np.array(expected)[peer_order], rtol=1e-7
        )
    assert (fit.loglik, fit.aic, fit.dof) == pytest.approx(
        (peer.llf, peer.aic + 2, peer.df_resid)
    )  # R counts sigma
    band = peer.get_prediction(table, weights=table.w**weighted).summary_frame()
    np.testing.assert_allclose(fit.predict(table), band["mean"])
    np.testing.assert_allclose(fit.residuals, peer.resid, atol=1e-10)
    np.testing.assert_allclose(fit.interval(table), band[["mean_ci_lower", "mean_ci_upper"]].T)
    np.testing.assert_allclose(fit.interval(table, "prediction"), band[["obs_ci_lower", "obs_ci_upper"]].T)


def test_coefficients_are_named_in_formula_order(table):
    assert list(fitline.fit("y ~ x*g + poly(z, 2) + exp(-x)", table).params) == [
        "Intercept", "x", "g[north]", "g[south]", "x:g[north]", "x:g[south]", "z", "z^2", "exp(-x)",
    ]  # fmt: skip


@pytest.mark.parametrize("option", ["sigma", "weights"])
def test_weighted_curves_agree_with_scipy(table, option):
    table["s"] = 0.1 / np.sqrt(table.w)
    fit = fitline.fit(DECAY, table, **{option: "s" if option == "sigma" else "w"})
    values, cov = curve_fit(
        decay, table.x, table.y, (3, 1, 1), table.s, option == "sigma", xtol=1e-14, ftol=1e-14
    )
    np.testing.assert_allclose(list(fit.params.values()), values, rtol=1e-7)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@pytest.mark.parametrize("seed", range(8))
def test_bounds_on_coefficients_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 8)) @ rng.normal(size=(8, 8)) + 5
    y = X @ rng.normal(size=8) + rng.normal(size=60)
    fit = fitline.fit("y ~ X", {"X": X, "y": y}, bounds={f"X[{j}]": (0, 0.7) for j in range(8)})
    expected = lsq_linear(
        np.column_stack((np.ones(60), X)), y, ([-np.inf] + [0] * 8, [np.inf] + [0.7] * 8), "bvls"
    ).x
    np.testing.assert_allclose(list(fit.params.values()), expected, atol=1e-9)
    assert (
        sum(note.code == "at_bound" for note in fit.notes) == np.isin(expected[1:].round(12), (0, 0.7)).sum()
    )


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
def test_fixed_parameters_keep_their_value_and_cost_no_freedom(table):
    fit = fitline.fit(DECAY, table, fixed={"c": 1})
    values, _ = curve_fit(lambda x, a, k: decay(x, a, k, 1), table.x, table.y, xtol=1e-14, ftol=1e-14)
    assert list(fit.params.values()) == pytest.approx([*values, 1]) and fit.dof == 88
    assert np.isnan(fit.stderr["c"])
    line = fitline.fit("y ~ z", table, fixed={"Intercept": 2})
    assert line.params == pytest.approx({"Intercept": 2, "z": table.z @ (table.y - 2) / (table.z @ table.z)})


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("list")]
)
def test_every_kind_of_table_gives_the_same_fit(table, convert):
    assert (
        fitline.fit("y ~ exp(-x) + g", convert(table)).params == fitline.fit("y ~ exp(-x) + g", table).params
    )


def test_dates_in_arithmetic_count_from_the_earliest():
    days = np.arange(30)
    dates = np.datetime64("2020-03-01") + days
    fit = fitline.fit("y ~ a*exp(-k*day)", {"day": dates, "y": 5 * np.exp(-0.1 * days)})
    assert fit.params == pytest.approx({"a": 5, "k": 0.1})
    assert fit.predict({"day": dates[10:11]}) == pytest.approx([5 / np.e])


def test_prediction_matches_columns_by_name_and_keeps_every_row(table):
    fit = fitline.fit("y ~ exp(-x) + g", table)
    p = fit.params
    new = {"unused": [1, 2, 3], "g": ["south", None, "east"], "x": [1.0, 2.0, None]}
    expected = [p["Intercept"] + p["exp(-x)"] / np.e + p["g[south]"], np.nan, np.nan]
    np.testing.assert_allclose(fit.predict(new), expected)
    np.testing.assert_allclose(fit.predict({"x": [1], "g": ["south"]}), expected[:1])
    assert np.isnan(fit.interval(new)).tolist() == [[False, True, True]] * 2
    with pytest.raises(fitline.DataError, match=r"'suoth'.*nearest known level is 'south'"):
        fit.predict({"x": [1], "g": ["suoth"]})
    with pytest.warns(fitline.FitWarning, match="Far outside the fitted range: x in 1 row"):
        fit.predict({"x": [1, 50], "g": ["south"] * 2})


@pytest.mark.parametrize("rows", [50, 300_000])
def test_reusing_arrays_changes_no_result(rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 5)), rng.normal(size=rows)
    kept = {"X": X.copy(), "y": y.copy()}
    fit, twin = fitline.fit("y ~ X", {"X": X, "y": y}), fitline.fit("y ~ X", kept)
    assert (kept["X"] == X).all() and (kept["y"] == y).all()
    X[:], y[:] = 1, 2
    assert (fit.summary(), fit.importance) == (twin.summary(), twin.importance)
    np.testing.assert_array_equal(fit.residuals, twin.residuals)
    if rows > 1000:
        with pytest.raises(fitline.FitlineError, match="they have changed"):
            fit.conf_int(method="bootstrap")
    else:
        assert fit.conf_int(method="bootstrap") == twin.conf_int(method="bootstrap")


def test_a_block_is_not_copied():
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=(200_000, 50)), "y": rng.normal(size=200_000)}
    fitline.fit("y ~ X", data)
    tracemalloc.start()
    fit = fitline.fit("y ~ X", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["X"].nbytes / 10
    expected = np.linalg.lstsq(np.column_stack((np.ones(200_000), data["X"])), data["y"])[0]
    np.testing.assert_allclose(list(fit.params.values()), expected, atol=1e-13)


def test_a_category_of_many_levels_gives_the_within_estimate():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(800, size=20_000), "x": rng.normal(size=20_000)})
    frame["y"] = 2 * frame.x + np.sin(frame.g) + rng.normal(size=20_000)
    within = frame - frame.groupby("g").transform("mean")
    assert fitline.fit("y ~ x + C(g)", frame).params["x"] == pytest.approx(
        within.x @ within.y / (within.x @ within.x), rel=1e-12
    )


def test_a_fit_survives_pickling(table):
    fit = fitline.fit(DECAY, table)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.conf_int(method="profile") == fit.conf_int(method="profile")


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ a*(x", {}, {}, r"\n +\^"),
        ("y ~ a*expp(x)", {}, {}, "exp"),
        (
            "y ~ log(x)",
            {"x": [1, 2, 0, 4]},
            {},
            r"log\(x\) is infinite or undefined in data row 3, where x = 0",
        ),
        ("y ~ a*log(x) + b", {"x": [np.nan, 2, -1, 4]}, {}, "data row 3"),
        ("y ~ x", {"x": [1, np.inf, 3, 4]}, {}, "x is infinite in data row 2"),
        ("y ~ x", {"s": [1, 1, 0, 1]}, {"sigma": "s"}, "s is 0 in data row 3"),
        ("y ~ x", {"s": [1, -1, 0, 1]}, {"weights": "s"}, "s is -1 in data row 2"),
        ("y ~ x", {"y": [np.nan] * 4}, {}, "No row can be used"),
        ("y ~ poly(x, 4)", {}, {}, "4 rows cannot determine 5"),
        ("y ~ a*g", {"g": list("abab")}, {}, "g holds text"),
        ("y ~ g", {"g": list("aaaa")}, {}, "No predictor varies"),
        ("y ~ sin(2*pi*x)", {}, {}, "No predictor varies"),
        ("y ~ a*x", {}, {"start": {"aa": 1}}, "no parameter named aa. Did you mean a"),
        ("y ~ a*x", {}, {"start": {"a": 3}, "bounds": {"a": (0, 1)}}, "outside its bounds"),
        ("y ~ a*x", {}, {"bounds": {"a": (1, 0)}}, "leave no room"),
        ("y ~ a*x", {}, {"wieghts": "x"}, "Did you mean weights"),
        ("y ~ a*x", {}, {"sigma": np.ones(4)}, "must name a column"),
    ],
)
def test_bad_input_gets_one_clear_message(formula, change, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(formula, {"x": [1, 2, 3, 4], "y": [1.0, 3, 2, 5]} | change, **options)
