import math
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline import limits
from fitline.errors import FormulaError
from fitline.formula.expression import PI, apply, column, node, number, rewrite
from fitline.formula.operators import ARITHMETIC, OPERATORS
from fitline.formula.parser import mentioned_names, parse_expression, parse_formula
from fitline.formula.printing import to_mathml, to_text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3^2", -9),
        ("2^-2*8", 2),
        ("2^3**2", 512),
        ("8/-2*4", -16),
        ("8/4/2", 1),
        ("1 - 2 - 3", -4),
        ("1 + 2*3 < 8", 1),
        ("+.5e1 - -5.", 10),
        ("ln(2) + π", math.log(2) + math.pi),
        ("where(1 >= 2, 3, max(4, 5))", 5),
    ],
)
def test_arithmetic_reads_as_in_mathematics(text, value):
    assert rewrite(parse_expression(text), lambda expr: expr, apply) is number(value)


def test_names():
    text = "größe ~ Lot.Area + `sq ft` + `a``b` + E*I*lambda + क्षेत्र + 面积 + log(x₀)"
    names = {"größe", "Lot.Area", "sq ft", "a`b", "E", "I", "lambda", "क्षेत्र", "面积", "x₀"}
    assert mentioned_names(text) == names


@pytest.mark.parametrize(
    ("text", "advice", "under_the_caret"),
    [
        ("y = a*x", "response ~ right side", "="),
        ("y ~ 2x", "2*x", "x"),
        ("y ~ sq ft", "backticks", "f"),
        ("y ~ np.exp(x)", "Did you mean exp?", "n"),
        ("y ~ gausian(x)", "Did you mean gaussian?", "g"),
        ("y ~ arctan(x)", "atan(x)", "a"),
        ("y ~ a(x + 1)", "a*(...)", "a"),
        ("y ~ a − x", "plain minus", "−"),
        ("y ~ a×x", "* to multiply", "×"),
        ("y ~ a·x", "* to multiply", "·"),
        ("y ~ a*x²", "x^2", "²"),
        ("y ~ 0,5*x", "0.5", ","),
        ("y ~ x)", "closes nothing", ")"),
        ("y ~ exp(x", "still open", ""),
        ("y ~ x +", "Expected a name", ""),
        ("y ~ `x", "second backtick", "`"),
        ("~ x", "response is missing", "~"),
        ("y ~ x ~ z", "end of the formula", "~"),
        ("y ~ 1e999*x", "too large", "1"),
        ("y ~ log(x, 2)", "takes 1 argument, not 2", "l"),
        ("y ~ where(x, 1, 2)", "comparison", "w"),
        ("y ~ a*(1 < x < 2)", "chained", "<"),
        ("y ~ " + "x + " * 100 + "$" + " + x" * 100, "Unexpected '$'", "$"),
    ],
    ids=lambda text: text[:20],
)
def test_syntax_errors_advise_and_point(text, advice, under_the_caret):
    with pytest.raises(FormulaError) as error:
        parse_formula(text)
    message, line, caret = str(error.value).splitlines()
    assert advice in message
    assert line[len(caret) - 1 : len(caret)] == under_the_caret


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("-", ""), ("x^", ""), ("x<x+x*x:exp(", ")")])
def test_nesting_is_limited(before, after):
    depth = limits.FORMULA_NESTING
    parse_formula(f"y ~ {before * depth}x{after * depth}")
    with pytest.raises(FormulaError, match="nested past the limit"):
        parse_formula(f"y ~ {before * 2000}x{after * 2000}")


def test_length_is_limited():
    with pytest.raises(FormulaError, match="limit is 100,000"):
        parse_expression("x+" * limits.FORMULA_LENGTH)


@pytest.mark.parametrize(
    "text",
    ["-x^2", "(-x)^2", "x^-2", "a^b^c", "(a^b)^c", "a - (b - c)", "a/(b*c)", "exp(-k*t)", "2*pi*`sq ft`"],
)
def test_tidy_text_prints_unchanged(text):
    assert to_text(parse_expression(text)) == text


def test_long_sums_print():
    text = " + ".join(f"x{i}" for i in range(5000))
    assert to_text(parse_expression(text)) == text


def test_display():
    x = column("x")
    assert to_text(number(1 / 3) + -2.71828 * x - -1e-7 * x**2, 3) == "0.333 - 2.72*x + 1e-07*x^2"
    assert to_text(2 * x.call("sigmoid") + x.call("softplus")) == "2*(1/(1 + exp(-x))) + log(1 + exp(x))"


def test_mathml_typesets_fractions_and_keeps_names_as_text():
    root = ElementTree.fromstring(to_mathml(parse_expression("sqrt(`<script>&`)/x^2")))
    tags = [element.tag.split("}")[1] for element in root.iter()]
    assert [tag for tag in tags if tag != "mrow"] == ["math", "mfrac", "msqrt", "mi", "msup", "mi", "mn"]
    assert list(root.itertext()) == ["<script>&", "x", "2"]


def expressions(operators, numbers):
    names = st.text(st.characters(exclude_categories=["C"]), max_size=3).filter(
        lambda name: name[-2:] != "pi"
    )
    leaf = st.just(PI) | numbers.map(number) | names.map(lambda name: node("name", value=name.strip("π")))

    def applied(parts):
        return st.sampled_from(operators).flatmap(
            lambda op: st.tuples(*[parts] * OPERATORS[op].arity).map(lambda args: node(op, *args))
        )

    return st.recursive(leaf, applied, max_leaves=12)


UNSIGNED = [*(op for op in ARITHMETIC if op != "neg"), "lt", "ne", "exp", "sqrt", "max"]


@settings(max_examples=150)
@given(expressions(UNSIGNED, st.floats(0, allow_infinity=False)))
def test_printed_text_parses_to_the_same_expression(expr):
    assert parse_expression(to_text(expr)) is expr
    ElementTree.fromstring(to_mathml(expr))


def value_of(root):
    """With every name at 1.5. None where that is outside a function's domain."""

    def evaluated(expr):
        if expr.op == "name":
            return number(1.5)
        return number(OPERATORS[expr.op].on_numbers(*(arg.value for arg in expr.args))) if expr.args else expr

    try:
        return repr(rewrite(root, evaluated).value)
    except (ArithmeticError, ValueError):
        return None


@settings(max_examples=200)
@given(expressions([*ARITHMETIC, "neg", "neg", "lt", "sin"], st.integers(-3, 3)))
def test_moving_a_minus_sign_keeps_the_value(expr):
    again = parse_expression(to_text(expr))
    assert value_of(again) == value_of(expr)
    assert to_text(again) == to_text(expr)
