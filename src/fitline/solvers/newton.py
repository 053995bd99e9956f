"""The damped Newton step. It is least squares, Levenberg-Marquardt and IRLS all at once.

From a summary with gradient g and curvature H, the next trial point is θ + δ, where

    (H + λ·D)·δ = -g.

D is the recent largest diagonal of H, so the path is the same in any units. With λ = 0 this is Newton's
step, which solves a linear least-squares problem outright; a large λ gives a short step straight
downhill. λ falls while the cost drops as the quadratic model predicts, and rises when it does not.

Comparing costs fails once the predicted drop is below the cost's own rounding, which leaves half
the digits. From there steps are undamped, and continue for as long as the decrement gᵀH⁻¹g/2 shrinks.

Bounds are exact: a parameter that would cross one is pinned on it and the rest are solved again. An
L1 penalty makes zero such a bound, so it gives exact zeros.
"""

import math
from typing import NamedTuple

from fitline.kernels.cholesky import factor_length, factorise, invert, solve
from fitline.kernels.compiler import inlined, routine
from fitline.kernels.simd import Floats
from fitline.kernels.summary import COST, GRADIENT

EPSILON = 2.0**-52

RUNNING, CONVERGED, STALLED, EXHAUSTED, NOT_FINITE = range(5)

# The rows of `constraints`, each with one entry per parameter.
LOWER, UPPER, L1, L2, HELD = range(5)

# A state starts with the caller's controls: converged when the decrement is below TOLERANCE·cost or
# FLOOR; NOISE is any rounding in the cost that its size does not show.
TOLERANCE, DAMPING, MAX_STEPS, FLOOR, NOISE = range(5)
CONTROLS = 5
STEPS, BEST_COST, PREDICTED, DECREMENT, REJECTIONS, ROUNDING, FACTORISED = range(CONTROLS, CONTROLS + 7)
_HEADER = CONTROLS + 7


class State(NamedTuple):
    size: int
    numbers: Floats
    constraints: Floats
    best: Floats
    gradient: Floats
    scales: Floats  # D
    added: Floats  # what is added to the diagonal of H; infinite for a parameter that may not move
    slope: Floats  # the gradient with the penalty's share
    low: Floats
    high: Floats
    delta: Floats
    added_before: Floats  # when `factor` was made
    curvature: Floats
    factor: Floats


@inlined
def state_length(size: int) -> int:
    return _HEADER + 9 * size + size * size + factor_length(size)


@inlined
def open_state(memory: Floats, size: int, constraints: Floats) -> State:
    v, n = memory + _HEADER, size
    return State(
        size, memory, constraints, v, v + n, v + 2 * n, v + 3 * n, v + 4 * n, v + 5 * n, v + 6 * n, v + 7 * n,
        v + 8 * n, v + 9 * n, v + (9 * n + n * n),
    )  # fmt: skip


@inlined
def _is_finite(size: int, summary: Floats, with_curvature: bool) -> bool:
    total = summary[COST] * 0.0
    for j in range(size):
        total += summary[GRADIENT + j] * 0.0
        if with_curvature:
            total += summary[GRADIENT + size + j * (size + 1)] * 0.0
    return total == 0.0


@inlined
def _penalty(s: State, point: Floats) -> float:
    total = 0.0
    for j in range(s.size):
        size = abs(point[j])
        total += size * (s.constraints[L1 * s.size + j] + 0.5 * s.constraints[L2 * s.size + j] * size)
    return total


@inlined
def _accept(s: State, summary: Floats, with_curvature: bool, trial: Floats) -> None:
    size = s.size
    rounding = s.numbers[FLOOR]
    if with_curvature:
        s.numbers[FACTORISED] = 0
    for j in range(size):
        s.best[j], s.gradient[j] = trial[j], summary[GRADIENT + j]
        if with_curvature:
            for k in range(j * size, j * size + j + 1):
                s.curvature[k] = summary[GRADIENT + size + k]
        diagonal = s.curvature[j * (size + 1)]
        s.scales[j] = s.scales[j] / 2 if s.numbers[STEPS] and s.scales[j] / 2 > diagonal else diagonal
        rounding += diagonal * (EPSILON * trial[j]) * (EPSILON * trial[j])
    s.numbers[ROUNDING] = rounding  # what rounding the parameters alone would add to the cost


@inlined
def _free_parameters(s: State, damping: float) -> None:
    """Set each parameter's slope and limits, and hold those that the slope presses against a limit."""
    size = s.size
    for j in range(size):
        at, l1, l2 = s.best[j], s.constraints[L1 * size + j], s.constraints[L2 * size + j]
        low, high = s.constraints[LOWER * size + j], s.constraints[UPPER * size + j]
        slope = s.gradient[j] + l2 * at
        if l1 > 0 and (at > 0 or (at == 0 and slope < 0)):
            slope, low = slope + l1, low if low > 0 else 0.0
        elif l1 > 0:
            slope, high = slope - l1, high if high < 0 else 0.0
        held = s.constraints[HELD * size + j] != 0 or (at <= low and slope > 0) or (at >= high and slope < 0)
        s.slope[j], s.low[j], s.high[j] = slope, low, high
        s.added[j] = math.inf if held else l2 + damping * s.scales[j]


@inlined
def _factorise(s: State, smallest_pivot: float) -> None:
    """Unless the factor that we have will do: with many parameters it is much of a fit's work."""
    size, will_do = s.size, s.numbers[FACTORISED] > 0
    for j in range(size):
        inverse, diagonal = s.factor[j * (size + 1)], s.curvature[j * (size + 1)]
        will_do &= (s.added[j] == s.added_before[j]) & (diagonal * inverse * inverse * smallest_pivot < 1)
        s.added_before[j] = s.added[j]
    if not will_do:
        factorise(s.curvature, size, s.added, smallest_pivot, s.factor)
        s.numbers[FACTORISED] = 1


@routine
def _propose(s: State, damping: float, trial: Floats) -> float:
    """Set `trial` and its predicted drop in cost. Returns the drop that the limits aside would allow."""
    size = s.size
    _free_parameters(s, damping)
    for j in range(size):
        trial[j] = s.best[j]
    unlimited, pinned_drop, pinning = -1.0, 0.0, True
    while pinning:
        _factorise(s, 32 * EPSILON)
        for j in range(size):
            s.delta[j] = -s.slope[j]
        drop = solve(s.factor, size, s.delta) / 2
        unlimited, pinning = drop if unlimited < 0 else unlimited, False
        for j in range(size):
            if s.added[j] == math.inf:
                continue
            trial[j] = s.best[j] + s.delta[j]
            drop += damping * s.scales[j] * s.delta[j] * s.delta[j] / 2
            if trial[j] < s.low[j] or trial[j] > s.high[j]:
                trial[j] = s.low[j] if trial[j] < s.low[j] else s.high[j]
                move = trial[j] - s.best[j]
                diagonal = s.curvature[j * (size + 1)] + s.constraints[L2 * size + j]
                pinned_drop -= move * (s.slope[j] + move * diagonal / 2)
                for k in range(size):
                    s.slope[k] += move * s.curvature[j * size + k if k < j else k * size + j]
                s.added[j], pinning = math.inf, True
    s.numbers[PREDICTED] = pinned_drop + drop
    return unlimited


@inlined
def _is_level(s: State) -> bool:
    """Whether no single parameter could lower the cost by more than a trace."""
    _free_parameters(s, 0.0)
    trace = 1e-10 * abs(s.numbers[BEST_COST]) + 1e4 * s.numbers[ROUNDING] + 1e2 * s.numbers[NOISE]
    level = True
    for j in range(s.size):
        if s.added[j] < math.inf and s.slope[j] * s.slope[j] > trace * s.curvature[j * (s.size + 1)]:
            level = False
    return level


@inlined
def _finish(s: State, trial: Floats, status: int) -> int:
    """A converged run keeps its last, unevaluated step, unless that is a leap in an idle parameter."""
    keep = status == CONVERGED
    for j in range(s.size):
        keep = keep and abs(trial[j] - s.best[j]) <= 0.1 * abs(s.best[j])
    for j in range(0 if keep else s.size):
        trial[j] = s.best[j]
    return status


@inlined
def _noise(numbers: Floats) -> float:
    cost, rounding = abs(numbers[BEST_COST]), numbers[ROUNDING]
    return 16 * EPSILON * cost + 2 * math.sqrt(cost) * math.sqrt(rounding) + rounding + numbers[NOISE]


@routine
def step(s: State, summary: Floats, with_curvature: bool, trial: Floats) -> int:
    """Take the summary at `trial`. While the status is RUNNING, `trial` is the next point to summarise;
    after that it is the answer. A state begins with its controls, and STEPS at zero.
    """
    n = s.numbers
    cost = summary[COST] + _penalty(s, trial)
    finite = _is_finite(s.size, summary, with_curvature)
    damping, subtle, accepted = n[DAMPING], False, True
    if n[STEPS] == 0:
        n[BEST_COST], n[PREDICTED], n[REJECTIONS] = math.inf, 0.0, 0.0
        if not finite:
            return NOT_FINITE
    else:
        drop, subtle = n[BEST_COST] - cost, n[PREDICTED] <= _noise(n)
        accepted = finite and drop > (-8 * _noise(n) if subtle else 1e-4 * n[PREDICTED])
        if not accepted:
            n[REJECTIONS] += 1
            damping = damping * 4 * n[REJECTIONS] * n[REJECTIONS] if damping > 0 else 1e-6
        elif not subtle:
            surprise = 2 * drop / n[PREDICTED] - 1
            change = 1 - surprise * surprise * surprise
            damping *= change if change > 0.1 else 0.1
    if accepted:
        _accept(s, summary, with_curvature, trial)
        n[BEST_COST], n[REJECTIONS] = cost, 0.0
    n[STEPS] += 1

    noise, may_relax, decrement = _noise(n), accepted, 0.0
    for _ in range(60):
        decrement = _propose(s, damping, trial)
        if decrement > noise and n[PREDICTED] <= 0:  # pinning spoilt the step
            damping, may_relax = 10 * damping + 1e-6, False
        elif may_relax and damping > 0 and decrement <= noise + 1e4 * n[TOLERANCE] * abs(cost):
            damping = damping * 1e-3 if damping > 1e-9 else 0.0  # a damped step cannot show that we are done
        else:
            break
    n[DAMPING], rate = damping, decrement / n[DECREMENT] if n[STEPS] > 1 else 1.0
    n[DECREMENT] = decrement

    if damping == 0:
        remaining = decrement * (rate if rate > 1e-4 else 1e-4)
        if remaining <= n[TOLERANCE] * abs(cost) or decrement <= n[ROUNDING] or (subtle and rate >= 0.99):
            return _finish(s, trial, CONVERGED)
    elif not may_relax and not n[PREDICTED] > noise:
        _finish(s, trial, STALLED)
        return CONVERGED if _is_level(s) else STALLED
    return RUNNING if n[STEPS] < n[MAX_STEPS] else _finish(s, trial, EXHAUSTED)


@routine
def conclude(s: State, root: Floats) -> float:
    """Fill the zeroed `root` so that rootᵀ·root inverts the curvature of the parameters that are free.

    Returns the largest variance inflation, which is about the square of the condition number.
    """
    size = s.size
    _free_parameters(s, 0.0)
    _factorise(s, 1e-12)
    s.numbers[FACTORISED] = 0  # inverting spends it
    worst = 1.0
    for j in range(size):
        s.delta[j] = 0.0
        if s.added[j] < math.inf and s.factor[j * (size + 1)] == 0:
            worst = math.inf
    invert(s.factor, size, root)
    for i in range(size):
        for j in range(int(s.factor[size * size + i]), i + 1):
            s.delta[j] += root[i * size + j] * root[i * size + j]
    for j in range(size):
        inflation = s.delta[j] * s.curvature[j * (size + 1)]
        worst = inflation if inflation > worst else worst
    return worst
