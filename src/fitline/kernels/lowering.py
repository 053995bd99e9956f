"""Expressions → the machine's own operations, with as little work per row as we can arrange."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce

from fitline.formula.expression import MINUS_ONE, ONE, ZERO, Expr, node, number, rewrite, walk

_LARGEST_UNROLLED_POWER = 64


def lower(outputs: Sequence[Expr]) -> tuple[Expr, ...]:
    primitive = rewrite(node("outputs", *outputs), _in_primitives)
    return _Fusion(primitive).fused.args


def per_row(parts: Sequence[Expr]) -> set[Expr]:
    """Those of `parts`, given arguments first, that differ from row to row."""
    found: set[Expr] = set()
    for expr in parts:
        if expr.op == "column" or not found.isdisjoint(expr.args):
            found.add(expr)
    return found


def _in_primitives(expr: Expr) -> Expr:
    u, v = (expr.args[0], expr.args[-1]) if expr.args else (ZERO, ZERO)
    match expr.op:
        case "column":  # the machine centres and scales a column as it reads it
            return node("column", ZERO, ONE, value=expr.value)
        case "neg":
            return node("mul", MINUS_ONE, u)
        case "pow":
            return _power(u, v)
        case "log10" | "log2":
            return node("div", node("log", u), number(math.log(int(expr.op[3:]))))
        case "gt" | "ge":
            return node("lt" if expr.op == "gt" else "le", v, u)
        case "ne":
            return node("sub", ONE, node("eq", u, v))
        case "sigmoid":
            falling = _falling(u)
            return node("div", node("where", node("lt", u, ZERO), falling, ONE), node("add", ONE, falling))
        case "cosh":
            rising = node("exp", node("abs", u))
            return node("mul", number(0.5), node("add", rising, node("div", ONE, rising)))
        case "softplus":
            return node("add", node("max", u, ZERO), node("log1p", _falling(u)))
        case "logcosh":
            # The first form keeps its digits near zero, and the second cannot overflow.
            size, slope = node("abs", u), node("tanh", u)
            near = node("mul", number(-0.5), node("log1p", node("mul", MINUS_ONE, _power(slope, number(2)))))
            far = node("sub", size, node("log1p", node("abs", slope)))
            return node("where", node("lt", size, ONE), near, far)
    return expr


def _falling(u: Expr) -> Expr:
    """exp(-|u|), one expression for u and -u."""
    if u.op == "mul" and u.args[0] is MINUS_ONE:
        u = u.args[1]
    return node("exp", node("mul", MINUS_ONE, node("abs", u)))


def _power(base: Expr, exponent: Expr) -> Expr:
    k = exponent.value if exponent.op == "number" else math.inf
    if abs(k) > _LARGEST_UNROLLED_POWER or 2 * k != int(2 * k):
        return node("power", base, exponent, node("log", base))
    if k < 0:
        return node("div", ONE, _power(base, number(-k)))
    if k <= 1:
        return {0.0: ONE, 0.5: node("sqrt", base), 1.0: base}[k]
    if k % 2:
        return node("mul", _power(base, number(k - 1)), base)
    half = _power(base, number(k / 2))
    return node("mul", half, half)


class _Fusion:
    """Gathers the scalars of each product into one, and merges neighbouring operations.

    Only a part with a single use is merged into its user, so nothing is worked out twice.
    """

    def __init__(self, root: Expr) -> None:
        parts = walk(root)
        self.uses = Counter(arg for expr in parts for arg in expr.args)
        self.varying = per_row(parts)
        self.new: dict[Expr, Expr] = {}
        self.factors: dict[Expr, tuple[list[Expr], list[Expr]]] = {}  # scalar ones, and per-row ones
        self.chains: dict[Expr, tuple[Expr, ...]] = {}
        for expr in parts:
            self.new[expr] = self._fuse(expr) if expr in self.varying and expr.op != "column" else expr
        self.fused = self.new[root]

    def _fuse(self, expr: Expr) -> Expr:
        if expr.op == "mul":
            return self._product(expr, expr.args)
        if expr.op == "div" and expr.args[1] not in self.varying:
            return self._product(expr, (expr.args[0], node("div", ONE, expr.args[1])))
        args = [self.new[arg] for arg in expr.args]
        if (
            expr.op == "sub"
            and args[0].op == "column"
            and args[0].args == (ZERO, ONE)
            and expr.args[1] not in self.varying
        ):
            return node("column", args[1], ONE, value=args[0].value)
        if expr.op == "add":
            for k in (1, 0):
                if self._mergeable(expr.args[k]) and args[k].op == "mul":
                    return self._multiply_add(expr, args[k], expr.args[1 - k])
        return node(expr.op, *args)

    def _multiply_add(self, expr: Expr, product: Expr, rest: Expr) -> Expr:
        """Four in a row that each multiply by a parameter become one operation: linear models are long."""
        row, factor = product.args
        if factor.op == "parameter":
            chain = self.chains.get(rest) if self._mergeable(rest) else None
            operands = (*(chain or (self.new[rest],)), factor, row)
            if len(operands) == 9:
                return node("combine", *operands)
            self.chains[expr] = operands
        return node("muladd", row, factor, self.new[rest])

    def _mergeable(self, expr: Expr) -> bool:
        return self.uses[expr] == 1 and expr in self.varying

    def _product(self, expr: Expr, operands: Sequence[Expr]) -> Expr:
        scalars: list[Expr] = []
        rows: list[Expr] = []
        for operand in operands:
            if self._mergeable(operand) and operand in self.factors:
                scalars += self.factors[operand][0]
                rows += self.factors[operand][1]
            else:
                (rows if operand in self.varying else scalars).append(operand)
        self.factors[expr] = scalars, rows
        pending = [self.new[row] for row in rows]
        if scalars:
            pending.append(reduce(lambda u, v: node("mul", u, v), scalars))
        if len(rows) == 1 and pending[0].op == "column" and pending[0].args[1] is ONE:
            return node("column", pending[0].args[0], pending[1], value=pending[0].value)
        if len(pending) == 2 and self._mergeable(rows[0]) and pending[0].op == "sub":
            return node("submul", *pending[0].args, pending[1])
        while len(pending) > 1:
            pending[:3] = [node("mul3" if len(pending) > 2 else "mul", *pending[:3])]
        return pending[0]
