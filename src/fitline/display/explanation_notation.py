"""Lines of working as a person would write them, in plain text and typeset."""

import re
from collections import Counter
from functools import partial, reduce
from html import escape
from typing import NamedTuple

from fitline.display.layout import printable
from fitline.formula.expression import ONE, Expr, apply, node, number, rewrite, walk
from fitline.formula.printing import to_mathml, to_text

DIGITS = 6
_MOST_SYMBOLS = 150  # in an expression that is written out
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SHORTHAND = re.compile(
    r"`[^`]*`"  # a quoted name stays as it is
    r"|\^(?P<power>\d+)(?![\d.e^])"
    r"|(?<![\w.^/])(?<!e[-+])(?P<multiple>[\d.]+)\*(?=[a-df-z](?![\w.(]))"
    r"|(?P<times>\*)"
)


class Slope(NamedTuple):
    """∂of/∂by."""

    of: Expr
    by: Expr


class Working(NamedTuple):
    text: str
    html: str


def symbol(name: str) -> Expr:
    return node("name", value=name)


def is_long(expr: Expr) -> bool:
    sizes: dict[Expr, int] = {}
    for part in walk(expr):
        sizes[part] = 1 + sum(sizes[arg] for arg in part.args)
    return sizes[expr] > _MOST_SYMBOLS


def written(expr: Expr) -> str:
    """2u·x², for 2*u*x^2."""

    def shorten(found: re.Match[str]) -> str:
        if found["power"]:
            return found["power"].translate(_RAISED)
        return "·" if found["times"] else found["multiple"] or found[0]

    return "(too long to show)" if is_long(expr) else _SHORTHAND.sub(shorten, to_text(expr, DIGITS))


def working(*parts: Expr | Slope | str, why: str = "") -> Working:
    """One line of mathematics, with its reason. A part that is text is a sign, such as "="."""
    text = " ".join(map(_as_text, parts)) + (f"    [{why}]" if why else "")
    reason = f'<span style="opacity:.7;margin-left:1.5em">{escape(printable(why))}</span>' if why else ""
    math = f'<math displaystyle="true"><mrow>{"".join(map(_as_mathml, parts))}</mrow></math>'
    return Working("  " + text, f'<p style="margin:.5em 0 .5em 1.5em;font-size:1.05em">{math}{reason}</p>')


def _as_text(part: Expr | Slope | str) -> str:
    if isinstance(part, Slope):
        top = f"({written(part.of)})" if part.of.args else written(part.of)
        return f"∂{top}/∂{written(part.by)}"
    return part if isinstance(part, str) else written(part)


def _as_mathml(part: Expr | Slope | str) -> str:
    if isinstance(part, str):
        return f"<mo>{escape(part.replace('-', '−'))}</mo>"
    if isinstance(part, Slope):
        top, bottom = (f'<mi mathvariant="normal">∂</mi>{_as_mathml(side)}' for side in part)
        if part.of.args:
            bracketed = f"<mrow><mo>(</mo>{_as_mathml(part.of)}<mo>)</mo></mrow>"
            return f'<mfrac><mi mathvariant="normal">∂</mi><mrow>{bottom}</mrow></mfrac>{bracketed}'
        return f"<mfrac><mrow>{top}</mrow><mrow>{bottom}</mrow></mfrac>"
    if is_long(part):
        return f"<mtext>{written(part)}</mtext>"
    return f"<mrow>{to_mathml(part, DIGITS).partition('>')[2].removesuffix('</math>')}</mrow>"


def tidy(expr: Expr) -> Expr:
    """The same value, with each product gathered: its sign and number first, like factors merged."""
    return expr if is_long(expr) else rewrite(expr, _tidy_part, apply)


def _tidy_part(expr: Expr) -> Expr:
    inner = expr.args[0] if expr.args else expr
    squared = expr.op == "pow" and expr.args[1] is number(2)
    if inner.op == "neg" and (squared or expr.op in ("abs", "cosh", "logcosh")):
        return apply(expr.op, *inner.args, *expr.args[1:])
    if expr.op == "sqrt" and inner.op == "pow" and inner.args[1] is number(2):
        return inner.args[0].call("abs")
    return _gathered(expr) if expr.op in ("mul", "div", "neg") else expr


def _gathered(product: Expr) -> Expr:
    multiple, powers, stack = 1.0, Counter[Expr](), [(product, 1)]
    while stack:
        part, power = stack.pop()
        if part.op in ("mul", "div"):
            stack += [(part.args[1], power if part.op == "mul" else -power), (part.args[0], power)]
        elif part.op == "neg":
            stack += [(part.args[0], power), (number(-1), power)]
        elif part.op == "pow" and part.args[1].op == "number" and part.args[1].value in range(2, 10):
            stack.append((part.args[0], power * int(part.args[1].value)))
        elif (
            part.op == "number" and abs(power) <= 2 and 1e-9 < abs(part.value) < 1e9 and part.value % 0.5 == 0
        ):
            multiple *= part.value**power
        else:
            powers[part] += power
    ordered = sorted(powers, key=lambda part: (part.op != "number", part.op != "name"))
    above, below = (
        [part ** (side * powers[part]) for part in ordered if side * powers[part] > 0] for side in (1, -1)
    )
    result = _product([number(abs(multiple)), *above])
    result = node("div", result, _product(below)) if below else result
    return -result if multiple < 0 else result


def _product(factors: list[Expr]) -> Expr:
    return reduce(partial(node, "mul"), [factor for factor in factors if factor is not ONE] or [ONE])
