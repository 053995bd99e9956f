"""Dimensional analysis: the unit of any part of a formula, as powers of the columns' and the response's."""

from collections.abc import Callable

import numpy as np

from fitline.formula.expression import Expr, leaves, walk
from fitline.formula.operators import COMPARISONS

_ALIKE = ("add", "sub", "neg", "abs", "min", "max", "where", *COMPARISONS)


def units_in(curve: Expr, names: tuple[str, ...]) -> Callable[[Expr], list[float]]:
    """A function from an expression to a power for each column in `names`, then one for the response.

    Each rule of arithmetic is a linear equation in the powers. Where the rules leave a choice, or
    conflict, the least-squares solution nearest to no unit is taken.
    """
    parts = walk(curve)
    unknown = [p for p in parts if p.op == "parameter" or (p.op == "pow" and p.args[1].op != "number")]
    columns = sorted((p for p in parts if p.op == "column"), key=lambda part: names.index(part.value))
    *basis, response = np.eye(len(unknown) + len(names) + 1)
    given = dict(zip(unknown + columns, basis, strict=True))

    powers, zeros = _propagate(curve, given)
    equations = np.array([*zeros, powers - response])
    solved = np.linalg.lstsq(equations[:, : len(unknown)], -equations[:, len(unknown) :])[0]
    known = np.vstack((solved, np.eye(len(names) + 1)))
    return lambda expr: (np.round(2 * _propagate(expr, given)[0] @ known) / 2).tolist()


def _propagate(root: Expr, given: dict[Expr, np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The powers of `root`, and the combinations of powers that must be zero."""
    powers: dict[Expr, np.ndarray] = {}
    zeros, none = [], 0 * next(iter(given.values()))
    for part in walk(root):
        args, power = [powers[arg] for arg in part.args], none
        if part.op in ("mul", "div"):
            power = args[0] + args[1] if part.op == "mul" else args[0] - args[1]
        elif part.op == "sqrt":
            power = args[0] / 2
        elif part.op == "pow":
            power = args[0] * part.args[1].value if part.args[1].op == "number" else none
            zeros.append(args[1])
        elif part.op in _ALIKE:
            # The 1980 of `year - 1980` has a unit, and 0 has any; the 1 of `1 + b*x` has none.
            pair = part.args[-2:]
            fitted = leaves("parameter", *pair)
            alike = [powers[arg] for arg in pair if arg.op != "number" or (fitted and arg.value)] or [none]
            zeros.append(alike[0] - alike[-1])
            power = none if part.op in COMPARISONS else alike[0]
        elif not part.op.startswith("log"):
            zeros += args
        powers[part] = given.get(part, power)
    return powers[root], zeros
