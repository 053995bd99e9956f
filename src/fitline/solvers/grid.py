"""The brute-force baseline: try every combination of some values, and keep the cheapest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real

from fitline.errors import FitlineError

_EXAMPLE = '{"m": (0, 10, 101), "b": (-10, 10, 201)}'


@dataclass(frozen=True)
class GridSearch:
    """`GridSearch({"m": (low, high, steps), ...})` tries `steps` even values of each, both ends included."""

    ranges: Mapping[str, tuple[float, float, int]]

    def __post_init__(self) -> None:
        if not (isinstance(self.ranges, Mapping) and self.ranges):
            raise FitlineError(f"GridSearch maps each parameter to (low, high, steps), such as {_EXAMPLE}.")
        object.__setattr__(self, "ranges", {name: _checked(name, r) for name, r in self.ranges.items()})

    @property
    def count(self) -> int:
        """The points in the grid."""
        return math.prod(steps for _, _, steps in self.ranges.values())


def _checked(name: str, given: object) -> tuple[float, float, int]:
    match given:
        case (Real() as low, Real() as high, Integral() as steps):
            span = float(high) - float(low)
            if 0 <= span < math.inf and int(steps) >= (2 if span else 1):
                return float(low), float(high), int(steps)
    raise FitlineError(
        f"The grid of {name} must be (low, high, steps), with finite ends, the lower first, and a whole "
        f"number of steps, 2 or more; not {given!r}."
    )
