"""NumPy's and SciPy's elementwise functions, by name, as expressions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from fitline.formula.expression import Expr, apply, column, number, parameter
from fitline.formula.operators import FUNCTIONS

Step = tuple[Any, ...]  # a leaf's kind and value, or a function's name and the steps that it is given

_RENAMED = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg",
    "power": "pow", "float_power": "pow", "absolute": "abs", "fabs": "abs", "sign": "sign",
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "expit": "sigmoid",
    "minimum": "min", "fmin": "min", "maximum": "max", "fmax": "max",
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "equal": "eq", "not_equal": "ne",
    "logical_and": "mul", "bitwise_and": "mul", "logical_or": "max", "bitwise_or": "max",
}  # fmt: skip
_PRIMITIVES = {name: name for name in FUNCTIONS if name not in ("min", "max")} | _RENAMED
RULES: dict[str, Callable[..., Expr]] = {name: partial(apply, op) for name, op in _PRIMITIVES.items()} | {
    "positive": lambda u: u,
    "square": lambda u: u**2,
    "reciprocal": lambda u: 1 / u,
    "cbrt": lambda u: u.call("sign") * u.call("abs") ** (1 / 3),
    "exp2": lambda u: (math.log(2) * u).call("exp"),
    "hypot": lambda u, v: (u**2 + v**2).call("sqrt"),
    "logaddexp": lambda u, v: u + (v - u).call("softplus"),
    "arcsinh": lambda u: u.call("lt", 0).call("where", -_arcsinh(-u), _arcsinh(u)),
    "arctanh": lambda u: 0.5 * (u.call("log1p") - (-u).call("log1p")),
    "deg2rad": lambda u: math.pi / 180 * u,
    "radians": lambda u: math.pi / 180 * u,
    "sinc": lambda u: u.call("eq", 0).call("where", 1, (math.pi * u).call("sin") / (math.pi * u)),
    "erfc": lambda u: 1 - u.call("erf"),
    "ndtr": lambda u: 0.5 + 0.5 * (math.sqrt(0.5) * u).call("erf"),
    "heaviside": lambda u, at_zero: u.call("eq", 0).call("where", at_zero, u.call("gt", 0)),
    "clip": lambda u, low, high: u.call("max", low).call("min", high),
    "invert": lambda u: 1 - u,
    "logical_not": lambda u: u.call("eq", 0),
}
_LEAVES: dict[str, Callable[..., Expr]] = {"number": number, "column": column, "parameter": parameter}


def _arcsinh(u: Expr) -> Expr:
    return (u + u**2 / (1 + (1 + u**2).call("sqrt"))).call("log1p")


def expression_of(steps: tuple[Step, ...]) -> Expr:
    """That of the last step."""
    built: list[Expr] = []
    for name, *rest in steps:
        built.append(_LEAVES[name](*rest) if name in _LEAVES else RULES[name](*(built[k] for k in rest)))
    return built[-1]
