"""A formula → expressions that turn random numbers and rows of the table into plausible parameters.

Each parameter is solved for so that the part of the formula around it does something among the data.
`x - m` vanishes at some row; the argument of `exp` changes by about 1 from there to a row near by; the
terms of a sum are of like size; an angle advances at a frequency that the data show; the whole passes
through an observation. Nothing here has a unit, so the draws follow the data into any units.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from fitline.formula.expression import (
    ZERO,
    Expr,
    column,
    leaves,
    number,
    setting,
    substitute,
    summands,
    total,
    walk,
)
from fitline.search.structure import PERIODIC, SWITCHES, Structure, carrier_of, divisor_of, ripples_in, varies
from fitline.search.units import units_in

_EXPONENTIAL = ("exp", "expm1")
_SATURATING = ("tanh", "erf", "atan", "sinh", "cosh", "softplus", "logcosh", "asin", "acos")
_LOGARITHMS = {"log": 1.0, "log10": math.log(10), "log2": math.log(2), "log1p": 1.0}


class Recipe(NamedTuple):
    """Its columns are named by the functions below; each of its rows is one draw."""

    values: tuple[Expr, ...]  # of the nonlinear parameters
    inputs: tuple[Expr, ...]  # the parameters, each column's least value, and each one's greatest
    columns: frozenset[str]
    dice: int
    sites: int  # a site is a row of the table, with another at a random distance
    carriers: tuple[Expr, ...]  # what each random frequency multiplies


def die(k: int) -> str:
    """Uniform between 0 and 1."""
    return f"die {k}"


def frequency(k: int) -> str:
    return f"frequency {k}"


def cell(row: str, site: int, name: str = "") -> str:
    """A column's value in the row "at" a site or "near" it. With no name, the response's."""
    return f"{row} {site} {name}"


@lru_cache(maxsize=512)
def recipe_for(structure: Structure) -> Recipe:
    writer, predictor = _Writer(structure), structure.predictor
    writer.write()
    values = tuple(writer.values[predictor.parameters[j]] for j in structure.nonlinear)
    ends = (setting(f"{end} {name}") for end in ("low", "high") for name in predictor.columns)
    return Recipe(
        values,
        (*predictor.parameters, *ends),
        frozenset(leaves("column", *values)),
        writer.dice,
        writer.site_count,
        tuple(writer.carriers),
    )


def _terms(expr: Expr) -> list[Expr]:
    """The signed terms of a sum, with any factor that has no parameter multiplied in."""
    found = []
    for sign, term in summands(expr):
        inner = [term]
        if term.op in ("mul", "div") and not leaves("parameter", term.args[1]):
            inner = [part.call(term.op, term.args[1]) for part in _terms(term.args[0])]
        elif term.op == "mul" and not leaves("parameter", term.args[0]):
            inner = [term.args[0] * part for part in _terms(term.args[1])]
        found += [part if sign > 0 else -part for part in inner]
    return found


class _Writer:
    def __init__(self, structure: Structure) -> None:
        self.curve, self.names = structure.curve, structure.predictor.columns
        parameters = structure.predictor.parameters
        self.open = {parameters[j] for j in structure.free}
        self.linear = {parameters[j] for j in structure.linear}
        self.unit_of = units_in(self.curve, self.names)
        # The stand-ins differ from 1 and from each other, so that neither `log(b)` nor `a - b` vanishes.
        self.values = {parameters[j]: number(1 / (j + 1.5)) for j in structure.free}
        self.sites: dict[Expr, int] = {}
        self.carriers: list[Expr] = []
        self.dice = self.site_count = 0

    def write(self) -> None:
        # Functions come first: their arguments have no unit, so they say the most about a parameter.
        for part in walk(self.curve):
            if part.args and self._unknown(part) and varies(part):
                self._fill_call(part)
        for term in _terms(self.curve):
            self._fill_sums(term)
        site = self._site(self.curve)
        self._solve(self.curve, column(cell("at", site)), "at", site)
        for parameter in self._unknown(self.curve):
            self._solve(parameter, self._any_size(parameter, site), "at", site)
        for parameter, value in self.values.items():
            plain = self._any_size(parameter, self.sites[parameter])
            self.values[parameter] = value.call("eq", value).call("where", value, plain)  # where it is NaN

    def _unknown(self, expr: Expr) -> list[Expr]:
        return [part for part in walk(expr) if part in self.open]

    def _site(self, expr: Expr) -> int:
        """That of a parameter already placed in `expr`, so that a width is measured from its own centre."""
        for part in walk(expr):
            if part in self.sites:
                return self.sites[part]
        self.site_count += 1
        return self.site_count - 1

    def _value(self, expr: Expr, row: str, site: int) -> Expr:
        """`expr` in one row, with a stand-in for each parameter that is still unknown."""
        cells = {
            column(name): setting(f"{row} {name}")
            if row in ("low", "high")
            else column(cell(row, site, name))
            for name in self.names
        }
        return substitute(expr, cells | self.values)

    def _change(self, expr: Expr, site: int) -> Expr:
        return self._value(expr, "near", site) - self._value(expr, "at", site)

    def _die(self) -> Expr:
        self.dice += 1
        return column(die(self.dice - 1))

    def _either(self, chance: float, first: Expr, second: Expr) -> Expr:
        return self._die().call("lt", chance).call("where", first, second)

    def _size(self, low: float, high: float, negative: float = 0.0) -> Expr:
        """Uniform in its logarithm, and negative with the given chance."""
        roll = self._die() - negative
        share = (roll / (1 - negative)).call("max", roll / -negative) if negative else roll
        return low * (share * math.log(high / low)).call("exp") * roll.call("sign")

    def _any_size(self, expr: Expr, site: int) -> Expr:
        """For a part that nothing around it decides: a size that suits its unit."""
        sizes = [*(self._change(column(name), site) for name in self.names), column(cell("at", site))]
        powers = self.unit_of(expr)
        factors = (size.call("abs") ** power for size, power in zip(sizes, powers, strict=True))
        return math.prod(factors, start=self._size(0.1, 5, 0.2))

    def _fill_call(self, call: Expr) -> None:
        inside = call.args[0]
        if call.op in (*_EXPONENTIAL, *_SATURATING, *PERIODIC):
            self._fill_argument(inside, call.op)
        elif call.op in SWITCHES:
            self._fill_sum(inside - call.args[1], may_vanish=True)
        elif call.op in _LOGARITHMS:
            self._fill_base(inside)
        elif call.op == "pow" and not varies(inside):
            self._fill_argument(call.args[1] * inside.call("log"), "exp")
        elif call.op == "pow" and self._unknown(call.args[1]):
            self._fill_base(inside)
            site = self._site(inside)
            steep = self._size(0.3, 3, 0.4) / self._change(inside.call("abs").call("log"), site).call("abs")
            self._solve(call.args[1], self._either(0.6, self._size(0.3, 4, 0.35), steep), "near", site)

    def _fill_base(self, base: Expr) -> None:
        self._fill_sums(base, may_vanish=False)
        if self._unknown(base):
            self._solve(base, self._size(0.5, 2), "at", self._site(base))

    def _fill_argument(self, argument: Expr, function: str) -> None:
        terms = list(filter(varies, _terms(argument)))
        if function in PERIODIC:
            # A ripple swings the angle by a few radians, and never advances it.
            for term in filter(ripples_in, terms):
                site = self._site(term)
                swing = self._size(0.3, 6, 0.5) * self._value(ripples_in(term)[-1], "near", site)
                self._solve(term, swing, "near", site)
            terms = [term for term in terms if not ripples_in(term)]
        # A periodogram along one term's carrier is blurred by the others, so several often go without.
        blind = self._die().call("lt", 0.7) if function in PERIODIC and len(terms) > 1 else ZERO
        for term in terms:
            self._fill_sums(term)
            if not self._unknown(term):
                continue
            site = self._site(term)
            change = self._advance(term, blind, site) if function in PERIODIC else self._size(0.1, 4, 0.5)
            if not any(part.op == "exp" and self._unknown(part) for part in walk(term)):
                change *= self._value(term, "near", site) / self._change(term, site)
            self._solve(term, change, "near", site)
        # What is added inside `exp` is a factor outside it, so the formula around it decides that.
        if function != "exp" and self._unknown(argument):
            level = (self._die() - 0.5) * (2 * math.pi if function in PERIODIC else 1)
            self._solve(argument, level, "at", self._site(argument))

    def _advance(self, angle: Expr, blind: Expr, site: int) -> Expr:
        """How far an angle turns between a site's two rows."""
        carrier = carrier_of(angle)
        self.carriers.append(carrier)
        span = self._value(carrier, "high", site) - self._value(carrier, "low", site)
        seen = column(frequency(len(self.carriers) - 1))
        return blind.call("where", self._size(3, 60, 0.5) / span, seen) * self._change(carrier, site)

    def _fill_sums(self, expr: Expr, may_vanish: bool = True) -> None:
        if not self._unknown(expr) or expr.op == "exp":
            return
        if expr.op in ("add", "sub"):
            self._fill_sum(expr, may_vanish)
            return
        for arg in expr.args:
            rooted = expr.op == "sqrt" or (
                expr.op == "pow" and (expr.args[1].op != "number" or expr.args[1].value % 1)
            )
            self._fill_sums(arg, may_vanish and not rooted and arg is not divisor_of(expr))

    def _fill_sum(self, expr: Expr, may_vanish: bool) -> None:
        """Size the unknown terms against the known ones. With none known, the sum's scale stays open."""
        terms = _terms(expr)
        for term in terms:
            self._fill_sums(term)
        if all(map(self._unknown, terms)):
            return
        known = total(term for term in terms if not self._unknown(term))
        for term in sorted(terms, key=varies):
            if not self._unknown(term):
                continue
            site = self._site(known + term)
            balanced = self._value(known, "near", site) * self._size(0.03, 30, 0.25)
            squared = any(part.op == "pow" for part in walk(term))
            if varies(known) and not varies(term) and not squared:
                self._solve(term, self._shift(known, balanced, may_vanish, site), "near", site)
                known += term
            else:
                self._solve(term, balanced, "near", site)

    def _shift(self, known: Expr, balanced: Expr, may_vanish: bool, site: int) -> Expr:
        """A constant to add to `known`: one that puts the sum's zero among the data, or beyond either end."""
        low, high = self._value(known, "low", site), self._value(known, "high", site)
        reach = self._size(0.01, 10, 0.35) * (high - low)
        beyond = (reach * (high - low)).call("gt", 0).call("where", reach - low, reach - high)
        among = -self._value(known, "at", site) - (self._die() - 0.5) * 0.3 * self._change(known, site)
        elsewhere = beyond if may_vanish else self._either(0.5, balanced, beyond)
        return self._either(0.9 if may_vanish else 0.1, among, elsewhere)

    def _solve(self, expr: Expr, target: Expr, row: str, site: int) -> None:
        """Set the unknown parameters of `expr` so that it comes to about `target` in one row."""
        if not self._unknown(expr):
            return
        first, last = (expr.args[0], expr.args[-1]) if expr.args else (expr, expr)
        if expr.op == "parameter":
            self.open.remove(expr)
            self.values[expr], self.sites[expr] = target, site
        elif expr.op in ("add", "sub", "neg"):
            self._solve_sum(expr, target, row, site)
        elif expr.op in ("mul", "div"):
            self._solve_product(expr, target, row, site)
        elif expr.op in ("where", "min", "max"):
            for branch in expr.args[-2:]:
                self._solve(branch, target, row, site)
        elif expr.op == "pow" and self._unknown(first):
            self._solve(last, self._size(0.3, 4, 0.3), row, site)
            self._solve(first, target.call("abs") ** (1 / self._value(last, row, site)), row, site)
        elif expr.op == "pow":
            power = target.call("abs").call("log") / self._value(first, row, site).call("log")
            self._solve(last, power, row, site)
        else:
            self._solve(first, self._inverse(expr.op, target), row, site)

    def _inverse(self, function: str, target: Expr) -> Expr:
        if function == "exp":
            return target.call("abs").call("log")
        if function in _LOGARITHMS:
            return (target * _LOGARITHMS[function]).call("expm1" if function == "log1p" else "exp")
        return {"sqrt": target * target, "abs": target.call("abs")}.get(function) or self._size(0.1, 3, 0.3)

    def _solve_sum(self, expr: Expr, target: Expr, row: str, site: int) -> None:
        """Each unknown term takes a random share of what is left, and the last takes the rest."""
        terms = summands(expr)
        for sign, term in terms:
            if self._unknown(term):
                others = [(sign, other) for sign, other in terms if other is not term]
                known = total(sign * other for sign, other in others if not self._unknown(other))
                last = not any(self._unknown(other) for _, other in others)
                share = number(sign) if last else sign * (1.3 * self._die() - 0.2)
                self._solve(term, share * (target - self._value(known, row, site)), row, site)

    def _solve_product(self, expr: Expr, target: Expr, row: str, site: int) -> None:
        first, last = expr.args
        solve_last = not self._unknown(first) or (
            not self.linear.isdisjoint(self._unknown(last)) and self.linear.isdisjoint(self._unknown(first))
        )
        other = first if solve_last else last
        if self._unknown(other):
            self._solve(other, self._any_size(other, site), row, site)
        value = self._value(other, row, site)
        if expr.op == "mul":
            self._solve(last if solve_last else first, target / value, row, site)
        elif solve_last:
            self._solve(last, value / target, row, site)
        else:
            self._solve(first, target * value, row, site)
