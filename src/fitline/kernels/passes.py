"""The three things that Python asks of a range of rows: their values, their spread, their summary."""

import numpy as np

from fitline.kernels.compiler import inlined, kernel
from fitline.kernels.machine import (
    PITCH,
    boot,
    copy_rows,
    prefetch_lanes,
    run_block,
    set_inputs,
    share_ahead,
)
from fitline.kernels.simd import (
    WIDTH,
    Floats,
    floats_at,
    load,
    multiply_add,
    pointer,
    select,
    splat,
    store,
)
from fitline.kernels.summary import read_layout, summarise

_ORIGIN, _LOW, _HIGH, _SUMS, _SQUARES, TALLIES = range(0, 6 * WIDTH, WIDTH)


@inlined
def pointer_or_null(array: np.ndarray) -> Floats:
    return pointer(array) if array.size else floats_at(0)


@inlined
def _tally(tallies: Floats, is_first: bool, register: Floats, count: int, ahead: int) -> None:
    """Sums are about the first value, so that they do not cancel."""
    if is_first:
        for offset in range(0, TALLIES, WIDTH):
            store(tallies, offset, 0.0 if offset >= _SUMS else register[0])
    origin, low, high = load(tallies, _ORIGIN), load(tallies, _LOW), load(tallies, _HIGH)
    if count % (2 * WIDTH):
        store(register, count, origin)
        if count % (2 * WIDTH) < WIDTH:
            store(register, count + WIDTH, origin)
    sums = squares = splat(0.0)
    for i in range(0, count, 2 * WIDTH):
        prefetch_lanes(ahead, 8, i // 2)
        u, v = load(register, i), load(register, i + WIDTH)
        smaller, larger = select(u < v, u, v), select(v < u, u, v)
        low, high = select(smaller < low, smaller, low), select(high < larger, larger, high)
        u, v = u - origin, v - origin
        sums, squares = sums + (u + v), squares + multiply_add(u, u, v * v)
    store(tallies, _LOW, low)
    store(tallies, _HIGH, high)
    store(tallies, _SUMS, load(tallies, _SUMS) + sums)
    store(tallies, _SQUARES, load(tallies, _SQUARES) + squares)


@inlined
def _conclude(tallies: Floats, count: int) -> None:
    low = high = tallies[_ORIGIN]
    total = squares = 0.0
    for k in range(WIDTH):
        low = tallies[_LOW + k] if tallies[_LOW + k] < low else low
        high = tallies[_HIGH + k] if tallies[_HIGH + k] > high else high
        total, squares = total + tallies[_SUMS + k], squares + tallies[_SQUARES + k]
    shift = total / count
    tallies[0], tallies[1], tallies[2], tallies[3] = (
        low,
        high,
        tallies[_ORIGIN] + shift,
        squares - total * shift,
    )


@kernel
def scan_rows(
    tape: np.ndarray,
    workspace: np.ndarray,
    sources: np.ndarray,
    inputs: np.ndarray,
    first: int,
    stop: int,
    values: np.ndarray,
    origin: int,
    spreads: np.ndarray,
) -> None:
    """Fill `values` (outputs × rows from `origin`) or `spreads` (outputs × TALLIES), whichever is not empty.

    A spread starts with the least value, the greatest, the mean, and the sum of squares about the
    mean. The mean is not finite if any value is not.
    """
    machine = boot(pointer(tape), pointer(workspace), pointer(sources), 0)
    set_inputs(machine, pointer(inputs))
    start = first
    while start < stop:
        count = run_block(machine, start, stop)
        for k in range(values.shape[0]):
            place = k * values.shape[1] + start - origin
            copy_rows(machine.registers + k * PITCH, count, pointer(values) + place)
        for k in range(spreads.shape[0]):
            tallies, register = pointer(spreads) + TALLIES * k, machine.registers + k * PITCH
            _tally(tallies, start == first, register, count, share_ahead(machine, 4))
        start += count
    for k in range(spreads.shape[0]):
        _conclude(pointer(spreads) + TALLIES * k, stop - first)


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
