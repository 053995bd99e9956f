"""The three things that Python asks of a range of rows: their values, their spread, their summary."""

import math

import numpy as np

from fitline.kernels.compiler import inlined, kernel
from fitline.kernels.machine import BLOCK, PITCH, boot, run_block, set_inputs
from fitline.kernels.simd import (
    WIDTH,
    Floats,
    floats_at,
    lane,
    load,
    multiply_add,
    pointer,
    select,
    splat,
    store,
    totals,
)
from fitline.kernels.summary import padded, read_layout, summarise

LOW, HIGH, MEAN, SQUARES = range(4)


@inlined
def pointer_or_null(array: np.ndarray) -> Floats:
    return pointer(array) if array.size else floats_at(0)


@kernel
def scan_rows(
    tape: np.ndarray,
    workspace: np.ndarray,
    sources: np.ndarray,
    inputs: np.ndarray,
    first: int,
    stop: int,
    values: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """Fill `values` (outputs × rows) or `spreads` (outputs × 4), whichever is not empty.

    A spread is the least value, the greatest, the mean, and the sum of squares about the mean.
    The mean is not finite if any value is not.
    """
    machine = boot(pointer(tape), pointer(workspace), pointer(sources), 0)
    set_inputs(machine, pointer(inputs))
    for start in range(first, stop, BLOCK):
        count = BLOCK if start + BLOCK < stop else stop - start
        run_block(machine, start, count)
        for k in range(values.shape[0]):
            register, out = (
                machine.registers + k * PITCH,
                pointer(values) + (k * values.shape[1] + start - first),
            )
            for i in range(count):
                out[i] = register[i]
        for k in range(spreads.shape[0]):
            _widen(pointer(spreads) + 4 * k, start - first, machine.registers + k * PITCH, count)


@inlined
def _widen(spread: Floats, seen: int, register: Floats, count: int) -> None:
    """Merge a block into a spread. Sums are about the block's first value, so that they do not cancel."""
    origin = register[0]
    for i in range(count, count + 2 * WIDTH):
        register[i] = origin
    low = high = splat(origin)
    sums = squares = splat(0.0)
    for i in range(0, padded(count), 2 * WIDTH):
        u, v = load(register, i), load(register, i + WIDTH)
        smaller, larger = select(u < v, u, v), select(u > v, u, v)
        low, high = select(smaller < low, smaller, low), select(larger > high, larger, high)
        u, v = u - origin, v - origin
        sums, squares = sums + (u + v), squares + multiply_add(u, u, v * v)
    if seen == 0:
        store(spread, 0, 0.0)
        spread[LOW], spread[HIGH] = math.inf, -math.inf
    for k in range(WIDTH):
        spread[LOW] = lane(low, k) if lane(low, k) < spread[LOW] else spread[LOW]
        spread[HIGH] = lane(high, k) if lane(high, k) > spread[HIGH] else spread[HIGH]
    both = totals(sums, squares, sums, squares)
    shift, share = lane(both, 0) / count, count / (seen + count)
    gap = origin + shift - spread[MEAN]
    spread[MEAN] += gap * share
    spread[SQUARES] += lane(both, 1) - lane(both, 0) * shift + gap * seen * share * gap


@kernel
def summarise_rows(
    tape: np.ndarray,
    workspace: np.ndarray,
    sources: np.ndarray,
    inputs: np.ndarray,
    first: int,
    stop: int,
    layout: np.ndarray,
    basis: np.ndarray,
    with_curvature: bool,
    summary: np.ndarray,
    residuals: np.ndarray,
) -> None:
    summarise(
        boot(pointer(tape), pointer(workspace), pointer(sources), 0),
        read_layout(pointer(layout)),
        pointer(inputs),
        first,
        stop,
        pointer_or_null(basis),
        with_curvature,
        pointer(summary),
        pointer_or_null(residuals),
    )
