import csv
from pathlib import Path

import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.errors import FormulaError
from fitline.formula.binding import bind
from fitline.formula.bound import Factor
from fitline.formula.expression import column, leaves
from fitline.formula.printing import to_text
from fitline.formula.shapes import SHAPES

HOUSES = "price area rooms time date y x z t x1 x2"


def bound(text, columns=HOUSES, declared="", reserved=""):
    return bind(text, tuple(columns.split()), frozenset(declared.split()), frozenset(reserved.split()))


def coefficients(formula):
    def name(factor):
        return factor.label + (f"^{factor.power}" if factor.power > 1 else "")

    return ["1"] * formula.intercept + [":".join(map(name, term)) for term in formula.terms]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("1", "1"),
        ("x - 1", "x"),
        ("-1 + x", "x"),
        ("0 + x", "x"),
        ("x + 0", "x"),
        ("x*z + t", "1, x, z, x:z, t"),
        ("x*(z + t)", "1, x, z, t, x:z, x:t"),
        ("x*z - x:z", "1, x, z"),
        ("x:z + z:x + x + x", "1, x:z, x"),
        ("poly(x, 3) + x^2 + I(x^2) + x:x", "1, x, x^2, x^3"),
        ("poly(log(x), 2):z", "1, log(x):z, log(x)^2:z"),
        ("x^0.5 + x^-1 + 2^x", "1, x^0.5, x^-1, 2^x"),
        ("sin(2*pi*t) + I(x/z) + I((x-3)^2) + (x > 3)", "1, sin(2*pi*t), I(x/z), I(x - 3)^2, I(x > 3)"),
        (".", "1, x, z, t"),
        (". - Z", "1, x, t"),
        (". + C(z) + offset(log(t))", "1, x, z"),
        ("X*Z", "1, X, Z, X:Z"),
        ("log(x) + log(Z)", "1, log(x), log(Z)"),
    ],
)
def test_term_lists(right, expected):
    assert ", ".join(coefficients(bound(f"y ~ {right}", "y x z t w", reserved="w"))) == expected


def test_the_parts_of_a_term_list():
    formula = bind("log(Y) ~ . - id + C(g):`sq ft`^2 + offset(t)", ("y", "id", "g", "sq ft", "t", "x"))
    assert formula.terms[-1] == (Factor(column("g"), "g", 1, True), Factor(column("sq ft"), "sq ft", 2))
    assert formula.columns == {"Y": "y", "sq ft": "sq ft", "x": "x", "g": "g", "t": "t"}
    assert (formula.response_label, formula.offset, formula.implied) == ("log(Y)", column("t"), {"x"})


@pytest.mark.parametrize(
    ("text", "columns", "parameters"),
    [
        ("y ~ a*x", HOUSES, "a"),
        ("y ~ b1*x1 + b2*x2", HOUSES, "b1 b2"),
        ("y ~ a*(x1 - x0)", HOUSES, "a x0"),
        ("y ~ amp*exp(-rate*(time - time0))", HOUSES, "amp rate time0"),
        ("price ~ base + b_area*area + b_rooms*rooms", HOUSES, "base b_area b_rooms"),
        ("y ~ (a/c)*(1 - exp(-c*x/b))", HOUSES, "a c b"),
        ("y ~ a*b*x", HOUSES, "a b"),
        ("y ~ offset(x) + c", HOUSES, "c"),
        ("y ~ E*I*x + e*x^gamma + lambda", HOUSES, "E I e gamma lambda"),
        ("y ~ sin(2*pi*t/T)", HOUSES, "T"),
        ("y ~ a*pi", "y pi", "a"),
        ("y ~ a*exp(-k*t) + c", "y t A K C", "a k c"),
        ("y ~ a*exp(-rate*t)", "y t Rate", "a rate"),
        ("y ~ a*exp(-k*t) + c", "Y T C", "a k c"),
        ("y ~ a*x + b*z", "y x Z", "a b"),
        ("price ~ a*Area^b", HOUSES, "a b"),
        ("y/x ~ a + b*x", HOUSES, "a b"),
    ],
)
def test_parameters(text, columns, parameters):
    assert bound(text, columns).parameters == tuple(parameters.split())


def test_declared_names():
    assert bound("y ~ a*x + z", declared="z").parameters == ("a", "z")
    assert bound("y ~ exp(t*x)", declared="t").parameters == ("t",)
    assert bound("price ~ area*roms", declared="roms").parameters == ("roms",)
    assert coefficients(bound("y ~ x", declared="x Intercept")) == ["1", "x"]
    with pytest.raises(FormulaError, match="no column q"):
        bound("y ~ a*x + b*q", declared="a b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price ~ aera + rooms", "Did you mean area?"),
        ("price ~ aera", "Did you mean area?"),
        ("prize ~ area", "Did you mean price?"),
        ("price ~ area*roms", "Did you mean rooms?"),
        ("price ~ area*bedrooms", "Did you mean rooms?"),
        ("price ~ area:roms", "Did you mean rooms?"),
        ("price ~ . - roms", "Did you mean rooms?"),
        ("y ~ a*exp(-k*tiem) + c*x", "Did you mean time?"),
        ("y ~ a*time + b*time*tiem", "Did you mean time?"),
        ("y ~ gaussian(tiem) + line(x)", "Did you mean time?"),
        ("y ~ log(aera) + x", "Did you mean area?"),
        ("y ~ b0 + b1*aera + b2*rooms", "Did you mean area?"),
        ("y ~ x1*x3", "no column x3"),
        ("y ~ a*x + b*q", "no column b or q"),
        ("y ~ log(x) + log(q)", "no column q"),
        ("y ~ log(x) + humidity", "no column humidity"),
        ("y ~ x*`sq ft`", "no column `sq ft`"),
        ("y ~ a*x + z", "offset(z)"),
        ("y ~ x - z", "I(x - z)"),
        ("y ~ x/z", "I(x/z)"),
        ("y ~ 2*x + 1", "I(2*x)"),
        ("y ~ x + 2", "I(x + 2)"),
        ("y ~ (x + z)^2", "I((x + z)^2)"),
        ("y ~ x + y", "from itself"),
        ("y ~ a*x + b*y", "from itself"),
        ("y ~ 0", "no term"),
        ("y ~ x + log(2)", "uses no column"),
        ("2 ~ x", "must be a column"),
        ("y ~ log(x:z)", "plain arithmetic"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ poly(x, 1e9)", "past the power 30"),
        ("y ~ line(line(x))", "argument of a shape"),
        ("y ~ " + "+".join(["gaussian(x)"] * 70), "200 parameters"),
        ("y ~ " + "+".join(f"b{i}*x" for i in range(3000)), "200 parameters"),
        ("y ~ " + "*".join(f"sin({i}*x)" for i in range(26)), "10,000 coefficients"),
    ],
    ids=lambda text: text[:32],
)
def test_refusals(text, message):
    with pytest.raises(FormulaError) as error:
        bound(text)
    assert message in str(error.value)


def test_letter_case_that_reads_two_ways_is_refused():
    with pytest.raises(FormulaError, match="Spell each column"):
        bound("y ~ a*exp(-k*t)", "y K T")


def test_thousands_of_terms():
    names = [f"x{i}" for i in range(5000)]
    assert coefficients(bind("y ~ " + " + ".join(names), ("y", *names))) == ["1", *names]


@pytest.mark.parametrize(
    ("right", "parameters"),
    [
        ("gaussian(x) + gaussian(x)", "amplitude_1 center_1 width_1 amplitude_2 center_2 width_2"),
        ("decay(x) + decay(x)", "amplitude_1 rate_1 offset amplitude_2 rate_2"),
        ("sine(x) + line(x)", "amplitude frequency phase intercept slope"),
        ("decay(x) + c", "amplitude rate c"),
        ("decay(x) + constant(x)", "amplitude rate offset"),
        ("hill(x) + hill(z)", "top bottom_1 ec50_1 hill_1 bottom_2 ec50_2 hill_2"),
        ("gaussian(log(x)) + center*x", "amplitude center_1 width center"),
        ("gaussian(width)", "amplitude center width"),
    ],
)
def test_shapes_add_up(right, parameters):
    assert bound(f"y ~ {right}", "y x z width").parameters == tuple(parameters.split())


def test_shapes_stay_as_written():
    text = "amplitude*sin(2*pi*frequency*log(t) + phase) + intercept + slope*t"
    assert to_text(bound("y ~ sine(log(t)) + line(t)").predictor) == text


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_binds_and_is_documented(shape):
    formula = bound(f"y ~ {shape}(t)")
    assert formula.columns == {"y": "y", "t": "t"}
    assert not leaves("name", formula.predictor)
    assert to_text(bound(f"y ~ {shape}(x)").predictor) == SHAPES[shape].formula
    manual = (Path(__file__).parents[2] / "docs/formulas.md").read_text(encoding="utf-8")
    assert f"| `{shape}` | `{SHAPES[shape].formula}` |" in manual


@pytest.mark.parametrize(
    "case",
    [
        *reference.cases("reference/nist/nonlinear/problems.json"),
        *reference.cases("reference/real/answers.json"),
    ],
)
def test_published_formulas(case):
    with case["path"].open(encoding="utf-8") as file:
        formula = bind(case["formula"], tuple(next(csv.reader(file))))
    is_nonlinear = case.get("kind", "nonlinear") == "nonlinear"
    assert set(formula.parameters) == set(
        case.get("certified") or case["coefficients"] if is_nonlinear else ()
    )


def combined(parts):
    infix = st.tuples(parts, st.sampled_from("++-**/^:<"), parts).map("".join)
    calls = ["({})", "-{}", "I({})", "C({})", "offset({})", "log({})", "poly({}, 2)", "decay({})", "line({})"]
    return infix | st.builds(str.format, st.sampled_from(calls), parts)


ATOMS = st.sampled_from(["x", "x", "z", "Z", "y", "a", "aera", "pi", ".", "0", "1", "2", "`a b`"])
SIDES = st.recursive(ATOMS, combined, max_leaves=6)


@settings(max_examples=500)
@given(
    st.text() | st.builds("{}~{}".format, st.just("y") | SIDES, SIDES | st.text("xa2.()+-*^`,e ")),
    st.sampled_from(["", "x", "a"]),
)
def test_any_text_is_bound_or_refused(text, declared):
    try:
        formula = bound(text, declared=declared)
    except FormulaError:
        return
    parts = [formula.response, formula.predictor, formula.offset, *(f.base for t in formula.terms for f in t)]
    assert set(leaves("column", *filter(None, parts))) <= formula.columns.keys()
    assert set(formula.columns.values()) <= set(HOUSES.split())
    assert bool(formula.parameters) == (formula.predictor is not None)
