"""Gradient descent as the textbooks have it. With g the gradient of the mean loss, each step is

    v ← momentum·v - rate·g        θ ← θ + v.

An L1 penalty then moves θ towards zero, but never past it, and bounds clip it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from fitline.errors import FitlineError
from fitline.kernels.compiler import inlined
from fitline.kernels.simd import Floats
from fitline.solvers.newton import HELD, L1, L2, LOWER, UPPER


@dataclass(frozen=True)
class GradientDescent:
    """Walk downhill along the gradient, and say how the walk went: `fit(..., solver=GradientDescent())`.

    learning_rate: each step is this times the gradient of the mean loss, in the data's own units.
        Without one, the problem is scaled and the steps are chosen for you.
    epochs: passes over the rows. With a rate, 1,000 by default; without, as many as it takes.
    momentum: the share of each step that is carried into the next, from 0 up to 1.
    batch_size: step after this many rows, in a seeded order, and not once an epoch.
    on_epoch: called with the epoch and its cost, about ten times in a run.
    """

    learning_rate: float | None = None
    epochs: int | None = None
    momentum: float = 0.0
    batch_size: int | None = None
    on_epoch: Callable[[int, float], object] | None = None

    def __post_init__(self) -> None:
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, Real) and 0 < rate < math.inf):
            raise FitlineError(f"learning_rate must be a number above 0, such as 0.01, not {rate!r}.")
        if not (isinstance(self.momentum, Real) and 0 <= self.momentum < 1):
            raise FitlineError(f"momentum must be at least 0 and below 1, not {self.momentum!r}.")
        for name, count in (("epochs", self.epochs), ("batch_size", self.batch_size)):
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise FitlineError(f"{name} must be a whole number, 1 or more, not {count!r}.")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise FitlineError("on_epoch must be a function of the epoch and its cost.")


def penalty(constraints: np.ndarray, points: np.ndarray) -> np.ndarray:
    """What L1 and L2 add to the summed cost of a point, or of each row of points."""
    if not constraints[L1 : L2 + 1].any():
        return np.zeros(points.shape[:-1])
    return np.abs(points) @ constraints[L1] + points**2 @ constraints[L2] / 2


@inlined
def step(
    size: int,
    constraints: Floats,
    rates: Floats,
    momentum: float,
    gradient: Floats,
    share: float,
    velocity: Floats,
    point: Floats,
) -> None:
    """Move `point`. `gradient` is summed over `share` of the rows."""
    for j in range(size):
        if constraints[HELD * size + j] == 0:
            slope = gradient[j] / share + constraints[L2 * size + j] * point[j]
            to = point[j] + (momentum * velocity[j] - rates[j] * slope)
            pull = rates[j] * constraints[L1 * size + j]
            to = 0.0 if abs(to) <= pull else to - math.copysign(pull, to)
            low, high = constraints[LOWER * size + j], constraints[UPPER * size + j]
            to = low if to < low else high if to > high else to
            velocity[j], point[j] = to - point[j], to
