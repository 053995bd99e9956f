"""Faults that other tools have had, the verdict's false alarms, and what must not change a fit."""

import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline


def codes(fit):
    return [note.code for note in fit.notes]


def test_a_line_through_huge_timestamps():
    i = np.arange(10)
    fit = fitline.fit("y ~ x", {"x": 1.7e15 + 1e13 * i, "y": 5 - i / 2})
    assert fit.params == pytest.approx({"Intercept": 90, "x": -5e-14}, rel=1e-13, abs=0)


def test_a_tiny_parameter_is_not_mistaken_for_its_bound():
    x = np.arange(1.0, 11)
    fit = fitline.fit("y ~ a*x", {"x": x, "y": 3e-12 * x}, bounds={"a": (0, None)})
    assert fit.params["a"] == pytest.approx(3e-12, rel=1e-14, abs=0) and not fit.notes


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8])
def test_narrow_types_give_the_float64_answer(dtype):
    x = np.arange(100, 140).astype(dtype)
    y = 2e-20 * x.astype(float) ** 10 + 1
    for formula in ("y ~ x^10", "y ~ c + a*x^10"):
        assert list(fitline.fit(formula, {"x": x, "y": y}).params.values()) == pytest.approx(
            [1, 2e-20], rel=1e-11, abs=0
        )


@pytest.mark.filterwarnings("ignore:The curve fits no better than a constant")
def test_a_parameter_that_is_exactly_zero_has_its_error():
    data = {"x": [-2.0, -1, 0, 1, 2], "y": [1.0, 2, 2.5, 2, 1]}
    fit = fitline.fit("y ~ a*exp(b*x)", data)
    assert fit.params == pytest.approx({"a": 1.7, "b": 0}, abs=1e-9)
    assert fit.stderr["b"] == pytest.approx(np.sqrt(1.8 / 3 / 10) / 1.7)


def test_noise_free_data_converge_without_a_note():
    x = np.linspace(0, 5, 40)
    fit = fitline.fit("y ~ a*exp(-k*x) + c", {"x": x, "y": 3 * np.exp(-0.7 * x)})
    assert fit.converged and not fit.notes
    assert fit.params == pytest.approx({"a": 3, "k": 0.7, "c": 0}, abs=1e-13)


@given(st.floats(-12, 12))
@settings(max_examples=15)
def test_scaling_all_weights_changes_no_interval(power):
    rng = np.random.default_rng(0)
    x, w = np.linspace(0, 4, 30), rng.uniform(0.2, 5, 30)
    y = 3 * np.exp(-x) + rng.normal(0, 0.05, 30) / np.sqrt(w)

    def intervals(factor):
        data = {"x": x, "y": y, "w": w * factor}
        fit = fitline.fit("y ~ a*exp(-k*x)", data, weights="w")
        return np.hstack(
            [*fit.conf_int().values(), *fit.interval(data), *fit.interval(data, "prediction"), *fit.solve(1)]
        )

    np.testing.assert_allclose(intervals(10**power), intervals(1), rtol=1e-8)


def test_redundant_parameters_are_named_and_predictions_stay_right():
    x = np.linspace(0, 10, 40)
    y = 4 * (1 - np.exp(-0.3 * x)) + np.random.default_rng(0).normal(0, 0.05, 40)
    with pytest.warns(fitline.FitWarning, match="a, c and b cannot be told apart"):
        fit = fitline.fit("y ~ (a/c)*(1 - exp(-c*x/b))", {"x": x, "y": y})
    sound = fitline.fit("y ~ a*(1 - exp(-k*x))", {"x": x, "y": y})
    assert np.isnan(list(fit.stderr.values())).all() and fit.dof == sound.dof
    np.testing.assert_allclose(fit.interval({"x": x}), sound.interval({"x": x}), rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "named"),
    [("twin", {"x", "twin"}), ("sin(2*pi*year)", {"sin(2*pi*year)"}), ("g + is_b", {"g[b]", "is_b"})],
)
def test_only_the_entangled_coefficients_lose_their_errors(term, named):
    rng = np.random.default_rng(0)
    x, z, g = rng.normal(size=40), rng.normal(size=40), np.resize(list("abc"), 40)
    data = {"x": x, "z": z, "twin": 3 * x, "year": 1980 + np.arange(40), "g": g, "is_b": 1.0 * (g == "b")}
    data["y"] = x + z + rng.normal(size=40)
    with pytest.warns(fitline.FitWarning):
        fit = fitline.fit(f"y ~ x + z + {term}", data)
    sound = fitline.fit("y ~ x + z" + " + g" * ("g" in term), data)
    assert {name for name, error in fit.stderr.items() if np.isnan(error)} - {"Intercept"} == named
    assert (fit.stderr["z"], fit.rss) == pytest.approx((sound.stderr["z"], sound.rss))


def test_a_cubic_in_years_written_with_parameters_keeps_its_digits():
    x = np.arange(1990.0, 2025)
    data = {"x": x, "y": 1e-3 * (x - 2001) ** 3 + np.random.default_rng(0).normal(0, 0.01, 35)}
    written, listed = fitline.fit("y ~ a + b*x + c*x^2 + d*x^3", data), fitline.fit("y ~ poly(x, 3)", data)
    np.testing.assert_allclose(list(written.params.values()), list(listed.params.values()), rtol=1e-7)
    np.testing.assert_allclose(list(written.stderr.values()), list(listed.stderr.values()), rtol=1e-6)
    assert not written.notes


def test_the_wrong_shape_and_a_wild_row_are_pointed_out():
    x, noise = np.linspace(0, 5, 40), np.random.default_rng(0).normal(0, 0.1, 40)
    with pytest.warns(fitline.FitWarning, match="misses a pattern: along x"):
        assert codes(fitline.fit("y ~ x", {"x": x, "y": x**2 + noise})) == ["poor_fit"]
    y = np.where(np.arange(40) == 38, 30, x + noise)
    y[3] = np.nan
    fit = fitline.fit("y ~ x", {"x": x, "y": y})
    assert codes(fit) == ["rows_dropped", "outliers"] and "row 39 " in fit.notes[1].message


def test_dropping_over_a_tenth_of_the_rows_warns():
    with pytest.warns(fitline.FitWarning, match="2 of 6 rows left out"):
        fitline.fit("y ~ x", {"x": [1, 2, None, 4, 5, 6], "y": [1, 2.1, 3, None, 5.2, 6]})


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
def test_under_one_in_a_hundred_good_fits_gets_a_note():
    rng, flagged = np.random.default_rng(0), 0
    models = [
        ("y ~ x", lambda x, z: 1 + 2 * x, None),
        ("y ~ x*z", lambda x, z: x * z - z, None),
        ("y ~ a*exp(-k*x) + c", lambda x, z: 5 * np.exp(-x) + 1, {"a": 5, "k": 1, "c": 1}),
    ]
    for turn in range(1500):
        formula, curve, start = models[turn % 3]
        count = int(10 ** rng.uniform(0.9, 3))
        x, z = rng.uniform(0, 4, count), rng.normal(size=count)
        fit = fitline.fit(
            formula, {"x": x, "z": z, "y": curve(x, z) + rng.normal(0, 0.1, count)}, start=start
        )
        flagged += bool({"poor_fit", "outliers"} & set(codes(fit)))
    assert flagged < 15


# Each with the powers of x's unit and of y's unit that its parameters carry.
ABSORBING = {
    "y ~ poly(x, 2)": (lambda x: 1 + x - x**2, [(0, 1), (-1, 1), (-2, 1)]),
    "y ~ a*exp(-k*x) + c": (lambda x: 3 * np.exp(-x) + 1, [(0, 1), (-1, 0), (0, 1)]),
    "y ~ v*x/(k + x)": (lambda x: 4 * x / (1 + x), [(0, 1), (1, 0)]),
    "y ~ gaussian(x)": (lambda x: 2 * np.exp(-((x - 2) ** 2)), [(0, 1), (1, 0), (1, 0)]),
}


@given(st.sampled_from(list(ABSORBING)), st.floats(-12, 12), st.floats(-12, 12), st.integers(0, 99))
def test_units_and_row_order_do_not_change_a_fit(formula, x_power, y_power, seed):
    rng, (curve, powers) = np.random.default_rng(seed), ABSORBING[formula]
    x, order = rng.uniform(0, 5, 60), rng.permutation(60)
    y = curve(x) + rng.normal(0, 0.05, 60)
    plain = fitline.fit(formula, {"x": x, "y": y})
    other = fitline.fit(formula, {"x": x[order] * 10**x_power, "y": y[order] * 10**y_power})
    units = 10 ** (np.array(powers) @ (x_power, y_power))
    np.testing.assert_allclose(list(other.params.values()) / units, list(plain.params.values()), rtol=1e-8)
    np.testing.assert_allclose(list(other.stderr.values()) / units, list(plain.stderr.values()), rtol=1e-7)


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@pytest.mark.parametrize("formula", ABSORBING)
def test_threads_do_not_change_one_bit(formula):
    x = np.linspace(0, 5, 600_000)
    data = {"x": x, "y": ABSORBING[formula][0](x) + np.random.default_rng(0).normal(0, 0.05, len(x))}
    one, *others = (fitline.fit(formula, data, threads=threads) for threads in (1, 2, 5))
    assert all((fit.params, fit.stderr) == (one.params, one.stderr) for fit in others)


PIECES = [
    "x",
    "z",
    "g",
    "a",
    "b",
    "2",
    "0",
    "+",
    "-",
    "*",
    "/",
    "^",
    ":",
    "(",
    ")",
    "exp(",
    "log(",
    "sqrt(",
    "poly(",
    "C(",
    ",",
    ".",
]
CELLS = st.one_of(st.floats(), st.sampled_from([0.0, 1.0, 2.0]))


@given(
    st.lists(st.sampled_from(PIECES), max_size=9),
    st.sampled_from(["x", "x*z + g", "a*exp(b*x)", "a*x^b"]),
    st.lists(st.tuples(CELLS, CELLS), max_size=8),
)
@settings(max_examples=150)
def test_any_formula_and_any_numbers_give_a_fit_or_our_own_error(pieces, sound, cells):
    x, y = np.array(cells).reshape(-1, 2).T
    data = {"x": x, "y": y, "z": np.arange(len(x)), "g": list("abababab"[: len(x)])}
    for right_side in (" ".join(pieces), sound):
        with warnings.catch_warnings(), contextlib.suppress(fitline.FitlineError):
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", fitline.FitWarning)
            fit = fitline.fit(f"y ~ {right_side}", data)
            assert len(fit.predict(data)) == len(x) and fit.summary()
