"""The expression graph that formulas, derivatives and losses are all made of.

Equal expressions are the same object, so common parts are shared for free and `is` compares them.
Nothing here recurses: a sum of thousands of terms is as deep as it is long.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from fitline.formula.operators import OPERATORS


class Expr:
    """An operator applied to `args`, or a leaf that holds a `value`.

    Leaves: `number`; `name` (not yet bound to a table); `column`; `parameter`; and `setting`, a number
    that is supplied when the expression is run but is not fitted, such as a column's centre.
    Python's arithmetic operators build simplified expressions.
    """

    __slots__ = ("__weakref__", "args", "op", "value")
    op: str
    args: tuple[Expr, ...]
    value: Any

    def __add__(self, other: Expr | float) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Expr | float) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Expr | float) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Expr | float) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Expr | float) -> Expr:
        return apply("pow", self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def call(self, op: str, *others: Expr | float) -> Expr:
        """`op(self, *others)`, simplified."""
        return apply(op, self, *others)

    def __reduce__(self) -> tuple[Any, ...]:
        index = {expr: i for i, expr in enumerate(walk(self))}
        return _unpickled, ([(expr.op, expr.value, [index[arg] for arg in expr.args]) for expr in index],)

    def __repr__(self) -> str:
        return f"Expr({to_steps(self)})"


_interned: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()
_interning = Lock()


def node(op: str, *args: Expr, value: Any = None) -> Expr:
    """The expression exactly as given, with no simplification."""
    key = (op, value, *map(id, args))
    expr = _interned.get(key)
    if expr is None:
        expr = Expr()
        expr.op, expr.args, expr.value = op, args, value
        with _interning:
            expr = _interned.setdefault(key, expr)
    return expr


def number(value: float) -> Expr:
    return node("number", value=float(value) + 0.0)


def column(name: str) -> Expr:
    return node("column", value=name)


def parameter(name: str) -> Expr:
    return node("parameter", value=name)


def setting(name: str) -> Expr:
    return node("setting", value=name)


ZERO, ONE, MINUS_ONE, PI = number(0), number(1), number(-1), number(math.pi)


def apply(op: str, *operands: Expr | float) -> Expr:
    """`op(*operands)` with constants folded, and zeros, ones and double negations removed."""
    args = [operand if isinstance(operand, Expr) else number(operand) for operand in operands]
    if all(arg.op == "number" for arg in args):
        try:
            folded = OPERATORS[op].on_numbers(*(arg.value for arg in args))
        except (ArithmeticError, ValueError):
            folded = math.nan
        if math.isfinite(folded):
            return number(folded)
    return _shortened(op, args) or node(op, *args)


def _shortened(op: str, args: list[Expr]) -> Expr | None:
    u, v = args[0], args[-1]
    match op:
        case "neg" if u.op == "neg":
            return u.args[0]
        case "add" | "sub" if v is ZERO:
            return u
        case "add" | "sub" if u is ZERO:
            return v if op == "add" else -v
        case "add" | "sub" if v.op == "neg":
            return apply("sub" if op == "add" else "add", u, v.args[0])
        case "sub" if u is v:
            return ZERO
        case "mul" | "div" if u is ZERO:
            return ZERO
        case "mul" | "div" | "pow" if v is ONE:
            return u
        case "mul" if v.op == "number" and u.op != "number":
            return v * u
        case "mul" if u is ONE or u is MINUS_ONE:
            return v if u is ONE else -v
        case "mul" | "div" if u.op == "neg":
            return -apply(op, u.args[0], v)
        case "mul" | "div" if v.op == "neg":
            return -apply(op, u, v.args[0])
        case "mul" if u.op == "number" and v.op == "mul" and v.args[0].op == "number":
            return (u * v.args[0]) * v.args[1]
        case "pow" if v is ZERO:
            return ONE
        case "where" if args[1] is v:
            return v
        case "where" if u.op == "number":
            return args[1] if u.value else v
    return None


def walk(*roots: Expr) -> list[Expr]:
    """Every distinct part of the roots, each after its arguments, left to right."""
    done: dict[Expr, None] = {}
    stack = list(reversed(roots))
    while stack:
        expr = stack[-1]
        waiting = [arg for arg in reversed(expr.args) if arg not in done]
        if waiting:
            stack += waiting
        else:
            done[stack.pop()] = None
    return list(done)


def leaves(kind: str, *roots: Expr) -> tuple[str, ...]:
    """The names of the leaves of one kind, in order of first appearance."""
    return tuple(expr.value for expr in walk(*roots) if expr.op == kind)


def rewrite(root: Expr, change: Callable[[Expr], Expr], build: Callable[..., Expr] = node) -> Expr:
    """Rebuild from the leaves up, passing each part through `change`. `build=apply` simplifies too."""
    new: dict[Expr, Expr] = {}
    for expr in walk(root):
        new[expr] = change(build(expr.op, *(new[arg] for arg in expr.args)) if expr.args else expr)
    return new[root]


def substitute(root: Expr, replacements: Mapping[Expr, Expr], build: Callable[..., Expr] = apply) -> Expr:
    """Replace leaves. `build=node` keeps the rest as it was written."""
    return rewrite(root, lambda expr: expr if expr.args else replacements.get(expr, expr), build)


def total(parts: Iterable[Expr]) -> Expr:
    return sum(parts, ZERO)


def summands(root: Expr) -> list[tuple[int, Expr]]:
    """The top-level terms of a sum, left to right, each with its sign."""
    found, stack = [], [(1, root)]
    while stack:
        sign, expr = stack.pop()
        if expr.op in ("add", "sub"):
            stack += [(sign if expr.op == "add" else -sign, expr.args[1]), (sign, expr.args[0])]
        elif expr.op == "neg":
            stack.append((-sign, expr.args[0]))
        else:
            found.append((sign, expr))
    return found


def _unpickled(steps: list[tuple[str, Any, list[int]]]) -> Expr:
    built: list[Expr] = []
    for op, value, args in steps:
        built.append(node(op, *(built[i] for i in args), value=value))
    return built[-1]


def to_steps(root: Expr) -> list[list[Any]]:
    """Plain lists, fit for JSON: `[kind, value]` for a leaf, else `[op, index of each argument...]`."""
    index = {expr: i for i, expr in enumerate(walk(root))}
    return [[expr.op, *([index[arg] for arg in expr.args] or [expr.value])] for expr in index]


def from_steps(steps: list[list[Any]]) -> Expr:
    """The inverse of `to_steps`. Damaged steps raise LookupError, TypeError or ValueError."""
    built: list[Expr] = []
    leaf_types = {"number": float, "name": str, "column": str, "parameter": str, "setting": str}
    for op, *rest in steps:
        if op in leaf_types:
            built.append(node(op, value=leaf_types[op](*rest)))
        elif len(rest) == OPERATORS[op].arity:
            built.append(node(op, *(built[i] for i in rest)))
        else:
            raise ValueError(f"{op} has {len(rest)} arguments")
    return built[-1]
