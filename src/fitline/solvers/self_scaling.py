"""Gradient descent that scales the problem and chooses its own steps. It sees only costs and gradients.

Descent is quick in a round bowl and slow in a narrow valley. So each step goes down the gradient in
coordinates z of our own, θ = Z·z. Z starts by giving every column the same size. After each step it is
stretched so that the change just seen in the gradient is what a round bowl would show (BFGS, in
product form, which keeps its digits however narrow the valley). A step's length is found by trial.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fitline.kernels.summary import COST, GRADIENT
from fitline.solvers.gradient_descent import penalty
from fitline.solvers.newton import EPSILON, HELD, L1, L2, LOWER, UPPER

_TOLERANCE = 1e-25  # the drop that the next step promises, as a share of the cost
_MOST_TRIALS = 60


class Place(NamedTuple):
    point: np.ndarray
    cost: float  # with any penalty
    gradient: np.ndarray  # with L2's share, but not L1's


def walk_downhill(
    summarise: Callable[[np.ndarray], np.ndarray],
    column_sizes: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    constraints: np.ndarray,
) -> Iterator[Place]:
    """The start, then where each step ends, for as long as there is a way down."""

    def visit(point: np.ndarray) -> Place:
        summary = summarise(point)
        gradient = summary[GRADIENT : GRADIENT + len(point)] + constraints[L2] * point
        return Place(point, summary[COST] + float(penalty(constraints, point)), gradient)

    here, free = visit(start), np.zeros(len(start), dtype=bool)
    yield here
    scaled_at = here  # where Z was last set from the columns
    floor = EPSILON**2 * abs(here.cost)  # a cost that can fall to zero is not followed further
    while True:
        slope, low, high, movable = _freedom(here, constraints)
        if (movable & ~free).any() or (free & ~movable & ((here.point == low) | (here.point == high))).any():
            free, scaled_at, sizes = movable, here, column_sizes(here.point)
            axes = np.diag(np.divide(free, sizes, out=np.zeros(len(free)), where=sizes > 0))
        if not free.any():
            return
        downhill = -(slope * free) @ axes
        promise = downhill @ downhill
        length = min(1.0, abs(here.cost) / promise) if here is scaled_at and promise else 1.0
        there = None
        if promise > _TOLERANCE * abs(here.cost) + floor:
            noise = 16 * EPSILON * (abs(here.cost) + math.sqrt(abs(here.cost)) * (sizes @ np.abs(here.point)))
            there = _search(visit, here, slope, length * axes @ downhill, (low, high), noise)
        if there is not None:
            _stretch(axes, there.point - here.point, (there.gradient - here.gradient) * free, downhill)
            here = there
            yield here
        elif scaled_at.cost - here.cost > 1e-9 * abs(here.cost) + floor:  # Z may have gone stale
            free = np.zeros_like(free)
        else:
            return


def _freedom(here: Place, constraints: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each parameter's slope and limits, and whether it can move. L1 makes zero a limit."""
    at, l1 = here.point, constraints[L1]
    side = np.where(at == 0, -np.sign(here.gradient), np.sign(at)) * (l1 > 0)
    slope = here.gradient + side * l1
    low = np.where(side > 0, np.maximum(constraints[LOWER], 0), constraints[LOWER])
    high = np.where(side < 0, np.minimum(constraints[UPPER], 0), constraints[UPPER])
    movable = (constraints[HELD] == 0) & (((slope > 0) & (at > low)) | ((slope < 0) & (at < high)))
    return slope, low, high, movable


def _search(
    visit: Callable[[np.ndarray], Place],
    here: Place,
    slope: np.ndarray,
    move: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
    noise: float,
) -> Place | None:
    """Lengthen or shorten `move` until the cost has fallen and the slope has eased (Wolfe's conditions)."""
    short, long, length, best = 0.0, math.inf, 1.0, None
    for _ in range(_MOST_TRIALS):
        aim = here.point + length * move
        there = visit(np.clip(aim, *limits))
        moved = there.point - here.point
        if not moved.any():
            break
        before = slope @ moved
        after = before + (there.gradient - here.gradient) @ moved
        rise = there.cost - here.cost
        subtle = abs(rise) <= noise and after < -before / 2  # lost in rounding: the slope alone decides
        if not (before < 0 and math.isfinite(after) and (rise < 1e-4 * before or subtle)):
            long = length
        elif after < before / 2 and (there.point == aim).all():
            short, best = length, there if rise < 0 else best
        else:
            return there
        length = 4 * short if long == math.inf else (short + long) / 2 if short else long / 4
    return best


def _stretch(axes: np.ndarray, moved: np.ndarray, change: np.ndarray, downhill: np.ndarray) -> None:
    """Update Z so that Z·Zᵀ·change = moved. `downhill` is the direction of that move in z."""
    curvature = moved @ change
    if curvature > 0:
        unit = downhill / math.sqrt(downhill @ downhill)
        axes += np.outer(moved, unit / math.sqrt(curvature) - change @ axes / curvature)
