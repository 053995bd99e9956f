"""`cost` and `explain`."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitline
from fitline.display.explanation_notation import tidy, written
from fitline.formula.expression import node, number, substitute
from fitline.formula.parser import parse_expression

SQUARES = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}
LINE = "y ~ m*x + b"


@pytest.mark.parametrize(
    ("loss", "y", "expected"),
    [
        (None, 3, 1),
        ("absolute", 5, 3),
        ("quantile(0.9)", 0, 0.2),
        ("log(cosh(y - f))", 3, math.log(math.cosh(1))),
        ("logistic", 1, math.log1p(math.exp(-2))),
        ("poisson", 0, math.exp(2)),
    ],
)
@pytest.mark.parametrize(
    ("formula", "params"), [(LINE, {"m": 0.5, "b": 1}), ("y ~ x", {"x": 0.5, "Intercept": 1})]
)
def test_the_cost_of_one_row(formula, params, loss, y, expected):
    assert fitline.cost(formula, {"x": [2], "y": [y]}, params, loss=loss) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"weights": "rooms"}, {"loss": "huber"}, {"l2": 0.3}], ids=str)
def test_the_cost_at_a_fit_is_that_fits(examples, options):
    formula, houses = "price ~ poly(area, 2) + district", examples / "houses.csv"
    fit = fitline.fit(formula, houses, **options)
    assert fitline.cost(formula, houses, fit.params, **options) == pytest.approx(fit.cost)


def test_the_cost_needs_just_the_formulas_parameters():
    assert fitline.cost(LINE, SQUARES, {"m": 0}, fixed={"b": 0}) == 88.5
    with pytest.raises(fitline.FitlineError, match="Add b"):
        fitline.cost(LINE, SQUARES, {"m": 0})
    with pytest.raises(fitline.FitlineError, match="slope"):
        fitline.cost(LINE, SQUARES, {"m": 0, "b": 0, "slope": 1})


@pytest.mark.parametrize("formula", [LINE, "y ~ x"])
def test_two_points_give_their_line(formula):
    points = {"x": [-1, 3], "y": [-1, 7]}
    assert "y = 2x + 1" in str(fitline.explain(formula, points))
    with pytest.warns(fitline.FitWarning, match="xtrapolat|outside|beyond"):
        assert fitline.fit(formula, points).predict({"x": [8]})[0] == pytest.approx(17)


def test_two_points_on_a_curve_have_no_slope_to_show():
    assert "rise over run" not in str(fitline.explain("y ~ a*x^2 + b", {"x": [1, 3], "y": [2, 7]}))


def test_a_parabola_is_worked_through():
    text = str(fitline.explain("y ~ a*x^2 + b*x + c", SQUARES, learning_rate=0.001))
    for words in (
        "u = f - y",
        "∂f/∂a = 2u·x² ",
        "∂f/∂b = 2u·x ",
        "∂f/∂c = 2u ",
        "a ← 0 - 0.001·(-177) = 0.177",
    ):
        assert words in text
    assert all(f"{rule} rule" in text for rule in ("chain", "power", "product"))


@pytest.mark.parametrize(
    ("formula", "name", "options", "words"),
    [
        ("y ~ a*exp(-k*t) + c", "decay", {}, "-2u·a·exp(-k·t)·t"),
        ("y ~ t", "decay", {"loss": "absolute"}, "sign(u)·t"),
        ("y ~ t", "decay", {"loss": "log(cosh(y - f))"}, "tanh(u)·t"),
        ("y ~ t", "decay", {"loss": "tukey"}, "typical error"),
        ("y ~ t", "decay", {"l1": 0.1}, "penalty make it"),
        ("price ~ area + district", "houses", {"weights": "rooms"}, "2u·`district[harbour]`"),
        ("ball ~ size + colour", "balls", {}, "u·size"),
        ("district ~ area", "houses", {}, "exp(f)/Z"),
        ("visits ~ age", "visits", {"loss": "poisson"}, "(exp(f) - visits)·age"),
    ],
)
def test_every_kind_of_fit_is_explained(examples, formula, name, options, words):
    explanation = fitline.explain(formula, examples / f"{name}.csv", **options)
    assert words in str(explanation)
    assert "The cost falls" in str(explanation)
    assert ElementTree.fromstring(explanation._repr_html_()).findall(".//mfrac")


def test_symbols_give_way_to_the_users_names():
    text = str(fitline.explain("y ~ f*u + n", {"u": [1, 2, 3], "y": [2, 4, 7]}))
    assert "u_ = f_ - y" in text


def test_names_stay_text():
    name = "<b>x</b> *^2 </script>"
    explanation = fitline.explain(f"y ~ `{name}`", {name: [1, 2, 3], "y": [2, 4, 7]})
    assert f"2u·`{name}`" in str(explanation)
    page = ElementTree.fromstring(explanation._repr_html_())
    assert page.find(".//b") is None
    assert name in [element.text for element in page.iter("mi")]


def test_huge_formulas_stay_readable():
    rng = np.random.default_rng(0)
    table = {"X": rng.normal(size=(400, 200)), "x": rng.normal(size=400), "y": rng.normal(size=400)}
    for formula in ("y ~ X", "y ~ " + " + ".join(f"a{k}*sin({k + 1}*x)" for k in range(60))):
        assert len(str(fitline.explain(formula, table))) < 10_000


_TEXTS = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5", "3"]),
    lambda inner: (
        st.builds("({}){}({})".format, inner, st.sampled_from("*/-"), inner)
        | st.builds(
            str.format, st.sampled_from(["-({})", "({})^2", "({})^3", "abs({})", "sqrt(({})^2)"]), inner
        )
    ),
    max_leaves=6,
)


@given(_TEXTS)
def test_tidying_keeps_the_value(text):
    at, expr = (
        {node("name", value="a"): number(-1.37), node("name", value="b"): number(0.61)},
        parse_expression(text),
    )
    if (before := substitute(expr, at)).op == "number":
        assert substitute(tidy(expr), at).value == pytest.approx(before.value, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("2*u*x^2", "2u·x²"),
        ("x^2.5*y", "x^2.5·y"),
        ("1/2*x", "1/2·x"),
        ("1e-9*x", "1e-09·x"),
        ("2*exp(x)", "2·exp(x)"),
    ],
)
def test_shorthand_is_used_only_where_it_reads_one_way(text, short):
    assert written(parse_expression(text)) == short
