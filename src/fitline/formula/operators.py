"""The one table of operators, each beside its derivative rule.

A rule takes the result `f` and the arguments, and gives the partial derivative by each argument.
The chain rule in `derivatives` does the rest. In fitline zero times anything is zero, infinity and
NaN included, so these textbook rules also hold at the edges: `x^b` at x = 0, an `exp` that
overflows, the branch of `where` that is not taken.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from fitline.formula.expression import Expr


class Operator(NamedTuple):
    arity: int
    on_numbers: Callable[..., float]
    partials: Callable[..., tuple[Expr | float, ...]]
    rule: str = "chain rule"


def _comparison(compare: Callable[[float, float], bool]) -> Operator:
    return Operator(2, compare, lambda f, u, v: (0, 0), "a step is flat on both sides")


def _either(first_is_taken: Expr) -> tuple[Expr, Expr]:
    return first_is_taken, 1 - first_is_taken


ARITHMETIC = {
    "add": Operator(2, operator.add, lambda f, u, v: (1, 1), "sum rule"),
    "sub": Operator(2, operator.sub, lambda f, u, v: (1, -1), "sum rule"),
    "neg": Operator(1, operator.neg, lambda f, u: (-1,), "constant multiple rule"),
    "mul": Operator(2, operator.mul, lambda f, u, v: (v, u), "product rule"),
    "div": Operator(2, operator.truediv, lambda f, u, v: (1 / v, -f / v), "quotient rule"),
    "pow": Operator(2, math.pow, lambda f, u, v: (v * u ** (v - 1), f * u.call("log")), "power rule"),
}

# A comparison is 1 where it holds and 0 where it does not.
COMPARISONS = {name: _comparison(getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")}

# What a formula may call by name.
FUNCTIONS = {
    "exp": Operator(1, math.exp, lambda f, u: (f,)),
    "expm1": Operator(1, math.expm1, lambda f, u: (u.call("exp"),)),
    "log": Operator(1, math.log, lambda f, u: (1 / u,)),
    "log10": Operator(1, math.log10, lambda f, u: (1 / (math.log(10) * u),)),
    "log2": Operator(1, math.log2, lambda f, u: (1 / (math.log(2) * u),)),
    "log1p": Operator(1, math.log1p, lambda f, u: (1 / (1 + u),)),
    "sqrt": Operator(1, math.sqrt, lambda f, u: (0.5 / f,)),
    "abs": Operator(1, abs, lambda f, u: (u.call("sign"),)),
    "sin": Operator(1, math.sin, lambda f, u: (u.call("cos"),)),
    "cos": Operator(1, math.cos, lambda f, u: (-u.call("sin"),)),
    "tan": Operator(1, math.tan, lambda f, u: (1 + f**2,)),
    "asin": Operator(1, math.asin, lambda f, u: (1 / (1 - u**2).call("sqrt"),)),
    "acos": Operator(1, math.acos, lambda f, u: (-1 / (1 - u**2).call("sqrt"),)),
    "atan": Operator(1, math.atan, lambda f, u: (1 / (1 + u**2),)),
    "sinh": Operator(1, math.sinh, lambda f, u: (u.call("cosh"),)),
    "cosh": Operator(1, math.cosh, lambda f, u: (u.call("sinh"),)),
    "tanh": Operator(1, math.tanh, lambda f, u: (1 / u.call("cosh") ** 2,)),
    "erf": Operator(1, math.erf, lambda f, u: (2 / math.sqrt(math.pi) * (-(u**2)).call("exp"),)),
    "min": Operator(2, min, lambda f, u, v: _either(u.call("le", v)), "the smaller side's derivative"),
    "max": Operator(2, max, lambda f, u, v: _either(u.call("ge", v)), "the larger side's derivative"),
    "where": Operator(
        3, lambda c, u, v: u if c else v, lambda f, c, u, v: (0, *_either(c)), "each branch's derivative"
    ),
}

# Forms that derivatives and overflow-safe rewrites introduce.
INTERNAL = {
    "sign": Operator(1, lambda u: (u > 0) - (u < 0), lambda f, u: (0,), "a step is flat on both sides"),
    "sigmoid": Operator(1, lambda u: 1 / (1 + math.exp(-u)), lambda f, u: (f * (-u).call("sigmoid"),)),
    "softplus": Operator(1, lambda u: math.log1p(math.exp(u)), lambda f, u: (u.call("sigmoid"),)),
    "logcosh": Operator(1, lambda u: math.log(math.cosh(u)), lambda f, u: (u.call("tanh"),)),
}

OPERATORS = ARITHMETIC | COMPARISONS | FUNCTIONS | INTERNAL
