import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitline
from fitline.display.equation import boundary_of

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

TENTHS = np.arange(10) * 0.1


def typed_back(line, columns):
    """The right side of an equation, worked out by Python."""
    right = re.sub(r"(\w+)\[(\w+)\]", r"(\1 == '\2')", line.rpartition(" = ")[2]).replace("^", "**")
    return eval(right, {"exp": np.exp, "log": np.log, "sin": np.sin, "pi": np.pi, "Z": 1}, dict(columns))


@pytest.mark.parametrize(
    ("formula", "x", "y", "expected"),
    [
        ("y ~ x", [-1, 3], [-1, 7], "y = 2*x + 1"),
        ("y ~ x", TENTHS, -TENTHS, "y = -x"),
        ("y ~ x", TENTHS, 0 * TENTHS + 0.7, "y = 0.7"),
        ("y ~ a*x + b", TENTHS, 0 * TENTHS + 0.7, "y = 0.7"),
        ("y ~ poly(x, 3)", TENTHS, TENTHS**2 - 0.3, "y = x^2 - 0.3"),
        ("y ~ a*x^2 + b*x + c", TENTHS, TENTHS**2 - 0.3, "y = x^2 - 0.3"),
        ("y ~ a*exp(-k*x) + c", TENTHS, 3 * np.exp(-2 * TENTHS), "y = 3*exp(-2*x)"),
        ("y ~ x", 1.7e15 + 1e13 * np.arange(10), 5 - np.arange(10) / 2, "y = -5e-14*x + 90"),
        ("y ~ a*x", TENTHS, 3e-12 * TENTHS, "y = 3e-12*x"),
        ("log(y) ~ log(x)", TENTHS + 1, (TENTHS + 1) ** 1.5, "log(y) = 1.5*log(x)"),
    ],
)
def test_an_exact_fit_has_no_litter(formula, x, y, expected):
    assert fitline.fit(formula, {"x": x, "y": y}).equation == expected


@given(
    degree=st.integers(1, 6),
    centre=st.sampled_from([0, 3, 2000, 1.7e9]),
    span=st.sampled_from([1, 40, 1e5]),
    level=st.sampled_from([0, 1e6]),
    noise=st.sampled_from([1e-1, 1e-4, 1e-7]),
)
def test_a_polynomial_typed_back_is_well_within_the_noise(degree, centre, span, level, noise):
    rng = np.random.default_rng(degree)
    u = np.linspace(-1, 1, 40)
    x, y = centre + span * u, level + np.polyval(rng.normal(size=degree + 1), u) + noise * rng.normal(size=40)
    fit = fitline.fit(f"y ~ poly(x, {degree})", {"x": x, "y": y})
    assert np.abs(typed_back(fit.equation, {"x": x}) - fit.predict({"x": x})).max() < noise / 20


@given(
    centre=st.sampled_from([0, 650, 2.4e9]),
    noise=st.sampled_from([1e-2, 1e-6]),
    unit=st.sampled_from([1e-12, 1]),
)
def test_a_peak_typed_back_is_well_within_the_noise(centre, noise, unit):
    x = centre + np.linspace(-5, 5, 80)
    y = unit * (np.exp(-((x - centre - 0.3) ** 2)) + noise * np.random.default_rng(0).normal(size=80))
    fit = fitline.fit("y ~ a*exp(-((x - m)/w)^2)", {"x": x, "y": y}, start={"a": unit, "m": centre, "w": 1})
    assert np.abs(typed_back(fit.equation, {"x": x}) - fit.predict({"x": x})).max() < unit * noise / 20


def test_only_a_polynomial_far_from_zero_is_centred():
    years = np.arange(1990.0, 2021)
    data = {"x": years, "y": np.sin(years / 9)}
    assert "(x - " not in fitline.fit("y ~ x", data).equation
    assert "(x - 2005)^4" in fitline.fit("y ~ poly(x, 4)", data).equation


@pytest.mark.parametrize(
    ("formula", "file", "loss"),
    [
        ("price ~ area*district + rooms", "houses.csv", None),
        ("price ~ district + area - 1", "houses.csv", None),
        ("visits ~ age + clinic + offset(log(days))", "visits.csv", "poisson"),
    ],
)
def test_categories_and_links_typed_back(examples, formula, file, loss):
    table = pl.read_csv(examples / file)
    fit = fitline.fit(formula, table, loss=loss)
    columns = {cells.name: cells.to_numpy() for cells in table}
    np.testing.assert_allclose(typed_back(fit.equation, columns), fit.predict(table), rtol=1e-3)


def test_each_class_has_a_line_that_gives_its_probability(examples):
    table = pl.read_csv(examples / "houses.csv")
    fit = fitline.fit("district ~ price + area", table)
    lines, columns = fit.equation.splitlines()[:3], {cells.name: cells.to_numpy() for cells in table}
    assert [line.partition(") = ")[0] for line in lines] == [f"P(district = {name}" for name in fit.classes]
    shares = np.array([typed_back(line, columns) * np.ones(len(table)) for line in lines])
    np.testing.assert_allclose((shares / shares.sum(axis=0)).T, fit.predict_proba(table), atol=1e-3)


def test_two_classes_and_their_boundary():
    x = np.arange(8.0)
    fit = fitline.fit("ball ~ x", {"x": x, "ball": np.array(["golf", "tennis"])[[0, 0, 1, 0, 1, 0, 1, 1]]})
    assert fit.equation == "P(ball = tennis) = 1/(1 + exp(-(0.59408*x - 2.0793)))"
    assert boundary_of(fit._record) == "x = 3.5"  # by symmetry


@pytest.mark.parametrize(("formula", "origin"), [("y ~ day", "1970-01-01"), ("y ~ a*day + b", "2024-03-01")])
def test_a_date_has_its_origin_stated(formula, origin):
    days = np.datetime64("2024-03-01") + np.arange(10)
    fit = fitline.fit(formula, {"day": days, "y": np.sin(TENTHS)})
    line, legend = fit.equation.splitlines()
    assert legend == f"with day in days since {origin}"
    counted = (days - np.datetime64(origin)).astype(float)
    np.testing.assert_allclose(typed_back(line, {"day": counted}), fit.predict({"day": days}), atol=1e-3)


def test_a_long_category_is_cut_short_and_a_block_is_not():
    rng = np.random.default_rng(0)
    data = {"shop": np.repeat(np.arange(100), 3), "X": rng.normal(size=(300, 30)), "y": rng.normal(size=300)}
    equation = fitline.fit("y ~ C(shop) + X", data).equation
    assert equation.count("shop[") == 6
    assert "(93 more terms)" in equation
    assert all(f"*X[{j}]" in equation for j in range(30))
