"""Named shapes become arithmetic, each with parameters of its own."""

from collections import Counter
from functools import cache
from itertools import count

from fitline import limits
from fitline.errors import FormulaError
from fitline.formula.expression import (
    ZERO,
    Expr,
    apply,
    leaves,
    node,
    parameter,
    rewrite,
    substitute,
    summands,
    walk,
)
from fitline.formula.parser import parse_expression
from fitline.formula.shapes import SHAPES

_X = node("name", value="x")


@cache
def template(shape: str) -> Expr:
    return parse_expression(SHAPES[shape].formula)


def parameters_of(shape: Expr) -> list[str]:
    return [name for name in leaves("name", shape) if name != _X.value]


def check_parameter_count(number: int) -> None:
    if number > limits.PARAMETERS:
        raise FormulaError(
            f"The formula has more than {limits.PARAMETERS} parameters, which is the limit. "
            "Check that its columns are in the table, or write it as a list of terms: y ~ x1 + x2."
        )


def expand_shapes(root: Expr) -> Expr:
    """Write out each shape in a bound right side. A parameter name that repeats is numbered."""
    calls = [expr for expr in walk(root) if expr.op == "shape"]
    check_parameter_count(len(calls))
    if any(expr.op == "shape" for expr in walk(*(call.args[1] for call in calls))):
        raise FormulaError("A shape cannot be the argument of a shape. Add them, or write the formula out.")
    bodies = {call.args[0]: template(call.args[0].value[0]) for call in calls}
    for label, constant in _spare_constants(root, bodies):
        bodies[label] = _without(bodies[label], constant)

    taken = set(leaves("parameter", root))
    uses = Counter([*taken, *(name for body in bodies.values() for name in parameters_of(body))])

    def unique(name: str) -> Expr:
        if uses[name] > 1:
            name = next(numbered for i in count(1) if (numbered := f"{name}_{i}") not in taken)
        taken.add(name)
        return parameter(name)

    def expand(expr: Expr) -> Expr:
        if expr.op != "shape":
            return expr
        label, argument = expr.args
        names = {node("name", value=name): unique(name) for name in parameters_of(bodies[label])}
        return substitute(bodies[label], names | {_X: argument}, node)

    return _flattened(rewrite(root, expand)) if calls else root


def _spare_constants(root: Expr, bodies: dict[Expr, Expr]) -> list[tuple[Expr, Expr]]:
    """A sum needs one constant: the user's own, else an intercept or plateau, else the first offset."""
    parts = [part for _, part in summands(root)]
    constants = [
        (part.args[0], term)
        for part in parts
        if part.op == "shape"
        for _, term in summands(bodies[part.args[0]])
        if term.op == "name"
    ]
    constants.sort(key=lambda found: (found[0].value[0] != "constant", found[1].value == "offset"))
    return constants if any(part.op == "parameter" for part in parts) else constants[1:]


def _without(body: Expr, constant: Expr) -> Expr:
    """The body with the constant at zero, and otherwise as it was written."""

    def change(expr: Expr) -> Expr:
        if expr.op in ("add", "sub") and ZERO in expr.args:
            return apply(expr.op, *expr.args)
        return ZERO if expr is constant else expr

    return rewrite(body, change)


def _flattened(root: Expr) -> Expr:
    """The sum without the parentheses that its shapes would leave."""
    (sign, flat), *rest = [(sign, part) for sign, part in summands(root) if part is not ZERO]
    flat = flat if sign > 0 else node("neg", flat)
    for sign, part in rest:
        flat = node("add" if sign > 0 else "sub", flat, part)
    return flat
