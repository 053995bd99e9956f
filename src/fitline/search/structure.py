"""What a formula's shape says about its parameters, whatever the data."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitline.engines.problem import Problem
from fitline.formula.derivatives import derivative
from fitline.formula.expression import ZERO, Expr, column, leaves, substitute, summands, walk
from fitline.formula.operators import COMPARISONS
from fitline.models.model import Predictor
from fitline.solvers.newton import HELD

PERIODIC = ("sin", "cos", "tan")
SWITCHES = ("min", "max", *COMPARISONS)


class Wave(NamedTuple):
    """The argument of a periodic function, with the parameters that set its frequency and its phase."""

    angle: Expr
    carrier: Expr
    frequency: int | None
    phase: int | None
    slopes: dict[int, Expr]  # of the angle, by each of its parameters


class Kink(NamedTuple):
    """A parameter that moves a corner or a jump, and the value at which that passes each row."""

    parameter: int
    crossing: Expr
    switch: Expr  # what changes sign there


def varies(expr: Expr) -> bool:
    return bool(leaves("column", expr))


def ripples_in(expr: Expr) -> list[Expr]:
    return [part for part in walk(expr) if part.op in PERIODIC and varies(part)]


def carrier_of(angle: Expr) -> Expr:
    """The arithmetic on columns alone that an angle advances with."""
    plain = [part for part in walk(angle) if varies(part) and not leaves("parameter", part)]
    return max(plain, key=lambda part: len(walk(part)))


@dataclass(frozen=True, eq=False)
class Structure:
    """Parameters are named by their index in the point. Held ones are in none of these lists."""

    predictor: Predictor
    free: tuple[int, ...]

    @property
    def curve(self) -> Expr:
        return self.predictor.scores[0]

    def inside(self, *parts: Expr) -> list[int]:
        """The free parameters of some expressions, in order of appearance."""
        index = {self.predictor.parameters[j]: j for j in self.free}
        return [index[part] for part in walk(*parts) if part in index]

    def _slope(self, expr: Expr, index: int) -> Expr:
        return derivative(expr, self.predictor.parameters[index])

    @cached_property
    def linear(self) -> np.ndarray:
        """A largest set that the curve is linear in, all at once."""
        switching = self.inside(*self._switches)
        entangled = {j: {*self.inside(self.predictor.dense[j])} for j in self.free if j not in switching}
        candidates = [j for j, others in entangled.items() if j not in others]
        chosen: list[int] = []
        for j in sorted(candidates, key=lambda j: len(entangled[j].intersection(candidates))):
            if entangled[j].isdisjoint(chosen):
                chosen.append(j)
        return np.array(chosen, dtype=int)

    @cached_property
    def nonlinear(self) -> list[int]:
        return [j for j in self.free if j not in self.linear]

    def _nonlinear_in(self, *parts: Expr) -> tuple[int, ...]:
        return tuple(j for j in self.inside(*parts) if j in self.nonlinear)

    @cached_property
    def _sums(self) -> list[Expr]:
        return [part for part in walk(self.curve) if part.op in ("add", "sub")]

    @cached_property
    def positions(self) -> dict[int, Expr]:
        """Parameters that shift a column, as `m` does in `x - m`, each with what it shifts."""
        pairs = (pair for part in self._sums for pair in (part.args, part.args[::-1]))
        return {
            j: along
            for shift, along in pairs
            if not shift.args and varies(along) and not self.inside(along)
            for j in self._nonlinear_in(shift)
        }

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        """The nonlinear parameters of each added term, at any depth. A position, if it has one, is first."""
        found = (
            self._nonlinear_in(term) for part in self._sums for _, term in summands(part) if varies(term)
        )
        return [
            tuple(sorted(term, key=lambda j: j not in self.positions))
            for term in dict.fromkeys(found)
            if term
        ]

    @cached_property
    def groups(self) -> list[list[int]]:
        """Sets of parameters that are worth drawing again while the rest stay."""
        parts = [term for _, term in summands(self.curve)]
        parts += [part for part in walk(self.curve) if part.op in ("exp", "div", *PERIODIC, *SWITCHES)]
        found = dict.fromkeys(frozenset(self._nonlinear_in(part)) for part in parts if varies(part))
        proper = [group for group in found if 0 < len(group) < len(self.nonlinear)]
        return [sorted(group) for group in proper]

    @cached_property
    def swaps(self) -> list[tuple[tuple[int, int], ...]]:
        """For each two terms, the pairs of their own parameters that might change places."""
        found = (
            tuple(zip((j for j in left if j not in right), (j for j in right if j not in left), strict=False))
            for left, right in combinations(self.terms, 2)
        )
        return [pairs for pairs in dict.fromkeys(found) if pairs]

    def swapped(self, point: np.ndarray) -> np.ndarray:
        """A copy of `point` for each of the swaps."""
        points = point[None].repeat(len(self.swaps), axis=0)
        for moved, pairs in zip(points, self.swaps, strict=True):
            for j, k in pairs:
                moved[j], moved[k] = point[k], point[j]
        return points

    @cached_property
    def waves(self) -> list[Wave]:
        found = []
        for angle in dict.fromkeys(part.args[0] for part in walk(self.curve) if part.op in PERIODIC):
            if varies(angle) and (own := self._nonlinear_in(angle)):
                slopes = {j: self._slope(angle, j) for j in own}
                frequency = next((j for j in own if varies(slopes[j])), None)
                shifts = (j for j in own if not varies(slopes[j]) and j not in self.inside(slopes[j]))
                found.append(Wave(angle, carrier_of(angle), frequency, next(shifts, None), slopes))
        return found

    @cached_property
    def modulated(self) -> bool:
        """Whether one wave multiplies another, or lies in its angle."""
        frequencies = {wave.angle: wave.frequency for wave in self.waves if wave.frequency is not None}

        def within(expr: Expr) -> set[int]:
            return {frequencies[part] for part in walk(expr) if part in frequencies}

        return any(map(ripples_in, frequencies)) or any(
            all(sides := [within(arg) for arg in part.args]) and len(set.union(*sides)) > 1
            for part in walk(self.curve)
            if part.op in ("mul", "div")
        )

    @cached_property
    def growths(self) -> dict[str, tuple[Expr, ...]]:
        """By column, the exponents that vanish with it, so that their powers are vast or tiny far from 0."""
        powers = [part for part in walk(self.curve) if part.op in ("exp", "expm1", "pow")]
        found = {
            name: tuple(
                part.args[1] * part.args[0].call("log") if part.op == "pow" else part.args[0]
                for part in powers
                if substitute(part.args[-1], {column(name): ZERO}) is ZERO
            )
            for name in self.predictor.columns
        }
        return {name: exponents for name, exponents in found.items() if exponents}

    @cached_property
    def _switches(self) -> list[Expr]:
        """Expressions whose change of sign makes a corner or a jump."""
        parts = walk(self.curve)
        differences = [part.args[0] - part.args[1] for part in parts if part.op in SWITCHES]
        return list(dict.fromkeys(differences + [part.args[0] for part in parts if part.op == "abs"]))

    @cached_property
    def kinks(self) -> list[Kink]:
        slopes = {(j, part): self._slope(part, j) for part in self._switches for j in self.inside(part)}
        return [
            Kink(j, self.predictor.parameters[j] - switch / slope, switch)
            for (j, switch), slope in slopes.items()
            if varies(switch) and slope is not ZERO
        ]

    @cached_property
    def jumps(self) -> list[int]:
        """The parameters that appear only in comparisons, and so have no derivative."""
        return sorted({kink.parameter for kink in self.kinks if self.predictor.dense[kink.parameter] is ZERO})

    @cached_property
    def amplitudes(self) -> list[int]:
        """The linear parameters that scale a shape."""
        return [j for j in self.linear.tolist() if self.inside(self.predictor.dense[j])]

    @cached_property
    def divisors(self) -> tuple[Expr, ...]:
        """Expressions whose zero is a pole."""
        return tuple(
            divisor
            for part in walk(self.curve)
            if (divisor := divisor_of(part)) and varies(divisor) and self.inside(divisor)
        )


def divisor_of(expr: Expr) -> Expr | None:
    if expr.op == "pow" and expr.args[1].op == "number" and expr.args[1].value < 0:
        return expr.args[0]
    return expr.args[1] if expr.op == "div" else None


def structure_of(problem: Problem) -> Structure:
    return _structure(problem.model.predictor, problem.constraints[HELD].tobytes())


@lru_cache(maxsize=512)
def _structure(predictor: Predictor, held: bytes) -> Structure:
    return Structure(predictor, tuple(np.flatnonzero(np.frombuffer(held) == 0).tolist()))
