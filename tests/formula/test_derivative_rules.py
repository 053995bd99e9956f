import mpmath
import pytest

from fitline.formula.derivatives import derivative, overflow_safe
from fitline.formula.expression import node, walk
from fitline.formula.operators import COMPARISONS, OPERATORS
from fitline.formula.parser import parse_expression
from fitline.formula.shapes import SHAPES

IN_MPMATH = {
    **{op: OPERATORS[op].on_numbers for op in ("add", "sub", "neg", "mul", "div", *COMPARISONS)},
    "pow": mpmath.power,
    "abs": abs,
    "min": min,
    "max": max,
    "log2": lambda u: mpmath.log(u, 2),
    "where": lambda condition, u, v: u if condition else v,
    "softplus": lambda u: mpmath.log(1 + mpmath.exp(u)),
    "logcosh": lambda u: mpmath.log(mpmath.cosh(u)),
}
U, V = node("name", value="u"), node("name", value="v")


def exact(root, point):
    values = dict(point)
    for expr in walk(root):
        if expr.args:
            function = IN_MPMATH.get(expr.op) or getattr(mpmath, expr.op)
            values[expr] = mpmath.mpf(function(*(values[arg] for arg in expr.args)))
        elif expr.op == "number":
            values[expr] = mpmath.mpf(expr.value)
    return values[root]


def assert_derivatives_agree(expr, point):
    for name, at in point.items():
        numerical = mpmath.diff(lambda value, name=name: exact(expr, point | {name: value}), at)
        assert float(exact(derivative(expr, name), point)) == pytest.approx(float(numerical), rel=1e-12)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("point", [{U: 0.3, V: 0.8}, {U: 0.9, V: -0.2}])
def test_each_operator_and_its_first_two_derivatives(op, point):
    args = [node("lt", U, V), U * U * V, V * V] if op == "where" else [U * U, U * V][: OPERATORS[op].arity]
    expr = node(op, *args)
    on_numbers = OPERATORS[op].on_numbers(*(float(exact(arg, point)) for arg in args))
    assert on_numbers == pytest.approx(float(exact(expr, point)), rel=1e-14)
    assert_derivatives_agree(expr, point)
    assert_derivatives_agree(derivative(expr, U), point)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(shape):
    expr = parse_expression(SHAPES[shape].formula)
    names = [part for part in walk(expr) if part.op == "name"]
    assert_derivatives_agree(expr, {name: 0.61 + 0.17 * i for i, name in enumerate(names)})


@pytest.mark.parametrize(
    ("text", "op"),
    [("log(cosh(u))", "logcosh"), ("log(1 + exp(u))", "softplus"), ("log1p(exp(u))", "softplus")],
)
def test_overflow_safe_forms(text, op):
    assert overflow_safe(parse_expression(text)) is node(op, U)
