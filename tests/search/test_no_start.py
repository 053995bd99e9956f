"""With no start, the fit is as good as one started from the values that made the table."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

GENERATOR = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "search_families.py")
PEAK = "y ~ a*exp(-(x - m)^2/(2*s^2)) + c"
X = np.linspace(0, 10, 120)


def noise(count=X.size, size=0.05):
    return np.random.default_rng(1).normal(0, size, count)


def bell(x, centre, width):
    return np.exp(-((x - centre) ** 2) / (2 * width**2))


def assert_as_good(formula, table, truth, **options):
    informed = fitline.fit(formula, table, start=truth, search=False, **options)
    assert fitline.fit(formula, table, **options).cost <= informed.cost * (1 + 1e-6)


@pytest.mark.parametrize("family", GENERATOR["TUNED"])
def test_each_family(family):
    assert_as_good(*GENERATOR["generate"](GENERATOR["TUNED"], family, 0))


@settings(max_examples=25)
@given(st.floats(-15, 15), st.floats(-15, 15), st.floats(-1e4, 1e4))
def test_the_answer_follows_the_units(x_power, y_power, origin):
    x_unit, y_unit, y = 10**x_power, 10**y_power, 3 * bell(X, 4, 0.5) + 1 + noise()
    a, m, s, c = fitline.fit(PEAK, {"x": X, "y": y}).params.values()
    scaled = fitline.fit(PEAK, {"x": (X + origin) * x_unit, "y": y * y_unit}).params
    assert np.divide(list(scaled.values()), [y_unit, x_unit, x_unit, y_unit]) == pytest.approx(
        [a, m + origin, s, c], rel=1e-7, abs=1e-7
    )


@settings(max_examples=10)
@given(st.permutations(range(len(X))))
def test_row_order_does_not_matter_even_among_many_minima(order):
    table = {"x": X.round(), "y": noise()}
    shuffled = {name: values[order] for name, values in table.items()}
    formula = "y ~ a*sin(w*x + p)"
    assert fitline.fit(formula, shuffled).params == pytest.approx(
        fitline.fit(formula, table).params, rel=1e-6
    )


def test_a_narrow_peak_that_a_sample_would_miss():
    x = np.linspace(0, 1000, 100_000)
    fit = fitline.fit(PEAK, {"x": x, "y": 8 * bell(x, 613, 0.03) + noise(len(x), 1)})
    assert fit.params["m"] == pytest.approx(613, abs=0.02)


def test_thousands_of_periods_unevenly_sampled():
    x = np.random.default_rng(0).uniform(0, 1000, 3000)
    fit = fitline.fit("y ~ sine(x)", {"x": x, "y": np.sin(2 * np.pi * 2.7 * x) + noise(len(x), 1)})
    assert fit.params["frequency"] == pytest.approx(2.7, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("y ~ a + b*max(x - k, 0)", lambda k: np.maximum(X - k, 0)),
        ("y ~ where(x < k, a, b)", lambda k: k <= X),
    ],
)
@pytest.mark.parametrize("start", [{}, {"a": 0, "b": 1, "k": 5.5}])
def test_a_kink_is_no_worse_than_at_any_point_of_a_fine_grid(formula, shape, start):
    y = shape(6.3) + noise(size=0.5)
    sums = [np.linalg.lstsq(np.column_stack((X * 0 + 1, shape(k))), y)[1][0] for k in np.linspace(1, 9, 2000)]
    assert fitline.fit(formula, {"x": X, "y": y}, start=start).rss <= min(sums) * (1 + 1e-9)


def test_a_jump_is_midway_between_rows_and_has_no_error():
    fit = fitline.fit("y ~ where(x < k, a, b)", {"x": np.arange(40.0), "y": (np.arange(40) > 12) + noise(40)})
    assert fit.params["k"] == pytest.approx(12.5)
    assert np.isnan(fit.stderr["k"])
    assert not fit.notes


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": {"a": (0, None), "c": (0, 2), "m": (1, 9)}},
        {"fixed": {"c": 1.0}},
        {"weights": "w"},
        {"loss": "poisson"},
        {"loss": "tukey"},
    ],
    ids=str,
)
def test_options(options):
    table = {"x": X, "y": np.random.default_rng(0).poisson(30 * bell(X, 7, 0.3) + 1), "w": 1 + X}
    truth = {
        name: v
        for name, v in {"a": 30, "m": 7, "s": 0.3, "c": 1}.items()
        if name not in options.get("fixed", ())
    }
    assert_as_good(PEAK, table, truth, **options)


def test_a_curved_decision_boundary():
    x = np.linspace(0, 1e-6, 400)
    y = np.random.default_rng(0).logistic(size=len(x)) < 6 * bell(x, 7e-7, 1e-7) - 3
    assert_as_good(PEAK, {"x": x, "y": y}, {"a": 6, "m": 7e-7, "s": 1e-7, "c": -3})


def test_a_weak_peak_is_preferred_to_a_spike_on_one_row():
    y = 0.11 * bell(X, 3, 0.3) + noise(size=0.03)
    y[100] += 0.3
    table = {"x": X, "y": y}
    spike = fitline.fit(PEAK, table, fixed={"m": X[100], "s": 1e-3})
    fit = fitline.fit(PEAK, table)
    assert spike.rss < fit.rss
    assert fit.params["m"] == pytest.approx(3, abs=0.3)


def test_a_real_pole_among_the_data_is_kept():
    fit = fitline.fit("y ~ a/(x - p)", {"x": X, "y": 1 / (X - 4.4) + noise()})
    assert fit.params == pytest.approx({"a": 1, "p": 4.4}, rel=0.01)


def test_a_formula_that_is_nowhere_defined_is_refused():
    with pytest.raises(fitline.DataError, match="undefined"):
        fitline.fit("y ~ log(-1 - x - a^2)", {"x": X, "y": noise()})
