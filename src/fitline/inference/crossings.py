"""Every zero of a curve, found from its expression alone: a saved model has no rows to say where to look."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitline.errors import FitlineError
from fitline.formula.expression import Expr, leaves, walk

Curve = Callable[[np.ndarray], np.ndarray]

_EVEN_POINTS = 4097
_MOST_POINTS = 2**22
_MOST_CENTRES = 64  # of one part: with more it is a wave, which has its own points
_PHASE_STEP = 0.2  # radians
_RUNGS = np.geomspace(1e-12, 1e-3, 64)  # shares of the range, on each side of a centre


@np.errstate(all="ignore")
def resolving_grid(
    values: Callable[[Expr, np.ndarray], np.ndarray], curve: Expr, slope: Expr, low: float, high: float
) -> np.ndarray:
    """Points between which the curve only rises or only falls."""
    # Ever finer steps towards the low end, for an x that spans decades.
    grid = np.union1d(
        np.linspace(low, high, _EVEN_POINTS), low + (high - low) * np.geomspace(1e-15, 1e-2, 256)
    )
    for part in walk(curve):  # inner parts first, so that each is seen on a grid that resolves its own
        if part.op in ("sin", "cos", "tan"):
            grid = _following_phase(partial(values, part.args[0]), grid)
        elif part.op in ("add", "sub", "log", "column") and part is not curve and leaves("column", part):
            # A peak, a step or a pole, however narrow, lies where a part such as x - center is 0.
            centres = _sign_changes(partial(values, part), grid)
            if len(centres) <= _MOST_CENTRES:
                around = centres[:, None] + (high - low) * np.concatenate((-_RUNGS, _RUNGS))
                grid = np.union1d(grid, around.clip(low, high))
    return np.union1d(grid, _sign_changes(partial(values, slope), grid))


def _following_phase(phase: Curve, grid: np.ndarray) -> np.ndarray:
    steps = np.nan_to_num(np.abs(np.diff(phase(grid))), posinf=0.0)
    counts = np.ceil(steps / _PHASE_STEP).clip(min=1)
    if counts.sum() > _MOST_POINTS:
        raise FitlineError(
            "The curve swings too often within the data's range for solve to find every crossing."
        )
    places = np.append(0, counts.cumsum())
    return np.interp(np.arange(places[-1] + 1), places, grid)


def _sign_changes(curve: Curve, grid: np.ndarray) -> np.ndarray:
    signs = np.sign(curve(grid))
    grid, signs = grid[signs != 0], signs[signs != 0]
    cells = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    return narrowed(curve, grid[cells], grid[cells + 1])


def crossings(gap: Curve, grid: np.ndarray) -> list[float]:
    """The zeros of a curve that has at most one between neighbouring points."""
    values, span = gap(grid), grid[-1] - grid[0]
    scale = np.median(np.abs(np.nan_to_num(gap(np.linspace(grid[0], grid[-1], _EVEN_POINTS)))))
    noise = 1e-13 * scale
    signs = np.sign(values)
    signs[[0, -1]] *= np.abs(values[[0, -1]]) > noise  # a solution at an end may round either way
    roots = grid[(signs == 0) & (np.append(1, signs[:-1]) != 0)].tolist()
    if len(cells := np.flatnonzero(signs[:-1] * signs[1:] < 0)):
        found = narrowed(gap, grid[cells], grid[cells + 1])
        # Towards a pole or a jump the gap does not close. A true zero is as near as x's rounding allows.
        sides = np.abs([values[cells], values[cells + 1]])
        slopes = np.nan_to_num(sides.sum(axis=0), posinf=0.0) / (grid[cells + 1] - grid[cells])
        rounding = np.minimum(4 * slopes * np.spacing(np.abs(found)), 1e-4 * scale)
        roots += found[np.abs(gap(found)) <= noise + rounding + 1e-3 * sides.min(axis=0)].tolist()
    roots.sort()
    return [
        root
        for k, root in enumerate(roots)
        if not k or root - roots[k - 1] > 1e-9 * min(abs(root) + abs(roots[k - 1]), span)
    ]


def narrowed(curve: Curve, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The first change of sign on the way from each of `inside` to its `outside`."""
    each = np.arange(len(inside))
    parts, rounds = (128, 7) if len(inside) < 1000 else (4, 25)
    for _ in range(rounds if len(inside) else 0):
        x = np.linspace(inside, outside, parts + 1)
        signs = np.sign(curve(x.ravel())).reshape(x.shape)
        k = np.argmax(signs != signs[0], axis=0)
        k[k == 0] = parts
        inside, outside = x[k - 1, each], x[k, each]
    return inside
