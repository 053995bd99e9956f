"""Rows → a summary: the cost, its gradient and its curvature. Summaries of disjoint rows add up.

With f the predictor, J its derivatives by the parameters and ρ the weighted loss of a row,

    cost = Σ ρ        gradient = Σ ρ'·J        curvature = Σ ρ''·JᵀJ

J is never stored: each block is reduced while it is in the cache. A category adds one entry to a
row of J however many levels it has. A summary is one flat array, with the lower triangle of the
curvature filled in.
"""

from typing import NamedTuple

from fitline.kernels.compiler import inlined, routine
from fitline.kernels.machine import (
    PITCH,
    Machine,
    copy_rows,
    prefetch_lanes,
    run_block,
    set_inputs,
    share_ahead,
)
from fitline.kernels.simd import (
    WIDTH,
    Floats,
    Ints,
    add_totals,
    address_of,
    floats_at,
    load,
    multiply_add,
    splat,
    store,
    total,
)

COST, GRADIENT = 0, 1
TILE = 4  # columns of J whose products are summed together
SCRATCH = 2  # registers after the outputs, for weighted columns


class Layout(NamedTuple):
    """How a summarising tape orders its outputs.

    They are: the dense columns of J, padded to a multiple of four; ρ; ρ' for each score; ρ'' for each
    pair of scores; the residual; each category's slot in the parameters and its multiplier.
    """

    width: int  # parameters of one score: the categories' first, then the dense ones
    dense: int
    categories: int
    scores: int  # one, but for softmax
    uniform: int  # 1 where ρ'' is the same on every row


@inlined
def read_layout(words: Ints) -> Layout:
    return Layout(words[0], words[1], words[2], words[3], words[4])


@inlined
def summary_length(size: int, with_curvature: bool) -> int:
    return GRADIENT + size + with_curvature * size * size + TILE  # the last tile may overhang


@inlined
def padded(count: int) -> int:
    return (count + TILE - 1) & -TILE


@inlined
def _dots_with_one(four: Floats, u: Floats, count: int, ahead: int, sums: Floats) -> None:
    """Add to `sums` the dot products of four neighbouring registers with u."""
    a = b = c = d = splat(0.0)
    for i in range(0, count, WIDTH):
        prefetch_lanes(ahead, 10, i)
        ui = load(u, i)
        a, b = multiply_add(load(four, i), ui, a), multiply_add(load(four, i + PITCH), ui, b)
        c, d = multiply_add(load(four, i + 2 * PITCH), ui, c), multiply_add(load(four, i + 3 * PITCH), ui, d)
    add_totals(sums, 1.0, a, b, c, d)


@inlined
def _dots(four: Floats, u: Floats, v: Floats, count: int, gain: float, upper: Floats, lower: Floats) -> None:
    """The same with u and with v: eight sums at once keep the multipliers busy."""
    u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = splat(0.0)
    for i in range(0, count, WIDTH):
        ui, vi = load(u, i), load(v, i)
        a, b = load(four, i), load(four, i + PITCH)
        c, d = load(four, i + 2 * PITCH), load(four, i + 3 * PITCH)
        u0, v0 = multiply_add(a, ui, u0), multiply_add(a, vi, v0)
        u1, v1 = multiply_add(b, ui, u1), multiply_add(b, vi, v1)
        u2, v2 = multiply_add(c, ui, u2), multiply_add(c, vi, v2)
        u3, v3 = multiply_add(d, ui, u3), multiply_add(d, vi, v3)
    add_totals(upper, gain, u0, u1, u2, u3)
    if address_of(lower):
        add_totals(lower, gain, v0, v1, v2, v3)


@inlined
def _dense_products(
    jacobian: Floats, layout: Layout, weight: Floats, levels: Floats, count: int, corner: Floats
) -> None:
    size = layout.width * layout.scores
    corner = corner + (layout.width - layout.dense) * (size + 1)
    scratch = levels + 2 * layout.categories * PITCH
    gain = weight[0] if layout.uniform else 1.0
    for row in range(0, layout.dense, 2):
        pair = jacobian + row * PITCH
        if not layout.uniform:
            for i in range(0, count, WIDTH):
                store(scratch, i, load(pair, i) * load(weight, i))
                store(scratch, i + PITCH, load(pair, i + PITCH) * load(weight, i))
            pair = scratch
        for j in range(0, row + 2, TILE):
            upper = corner + (row * size + j)
            lower = upper + size if row + 1 < layout.dense else floats_at(0)
            _dots(jacobian + j * PITCH, pair, pair + PITCH, count, gain, upper, lower)


@inlined
def _scatter(slots: Floats, values: Floats, count: int, sums: Floats) -> None:
    """Add each row's value, times its multiplier, to the sum of its level."""
    for i in range(count):
        if slots[i] >= 0:
            sums[int(slots[i])] += slots[i + PITCH] * values[i]


@inlined
def _category_products(
    jacobian: Floats, layout: Layout, weight: Floats, levels: Floats, count: int, corner: Floats
) -> None:
    size = layout.width * layout.scores
    first_dense = layout.width - layout.dense
    for category in range(layout.categories):
        slots = levels + 2 * category * PITCH
        for i in range(count):
            if slots[i] >= 0:
                slot, value = int(slots[i]), slots[i + PITCH] * weight[i]
                for j in range(layout.dense):
                    corner[(first_dense + j) * size + slot] += value * jacobian[j * PITCH + i]
                for earlier in range(category + 1):
                    other = levels + (2 * earlier * PITCH + i)
                    if other[0] >= 0:
                        corner[slot * size + int(other[0])] += value * other[PITCH]


@inlined
def _accumulate(
    machine: Machine,
    layout: Layout,
    slopes: Floats,
    levels: Floats,
    count: int,
    with_curvature: bool,
    summary: Floats,
) -> None:
    jacobian, width, size = machine.registers, layout.width, layout.width * layout.scores
    weight = slopes + layout.scores * PITCH
    for k in range(layout.scores):
        gradient, slope = summary + (GRADIENT + k * width), slopes + k * PITCH
        for j in range(0, layout.dense, TILE):
            sums = gradient + (width - layout.dense + j)
            _dots_with_one(jacobian + j * PITCH, slope, count, share_ahead(machine, 10), sums)
        for category in range(layout.categories):
            _scatter(levels + 2 * category * PITCH, slope, count, gradient)
        for m in range(k + 1 if with_curvature else 0):
            corner = summary + (GRADIENT + size + k * width * size + m * width)
            _dense_products(jacobian, layout, weight, levels, count, corner)
            if layout.categories:
                _category_products(jacobian, layout, weight, levels, count, corner)
            weight = weight + PITCH


@inlined
def _mirror_scores(layout: Layout, summary: Floats) -> None:
    """The block of curvature between two scores is symmetric, and only its lower half was summed."""
    width, size = layout.width, layout.width * layout.scores
    for k in range(1, layout.scores):
        for m in range(k):
            corner = summary + (GRADIENT + size + k * width * size + m * width)
            for i in range(width):
                for j in range(i):
                    corner[j * size + i] = corner[i * size + j]


@inlined
def _rotate(jacobian: Floats, dense: int, basis: Floats, count: int) -> None:
    """Replace column j by Σ basis[j, k]·column k, for a lower triangular `basis`.

    Cross-products square the condition number; in a basis that makes J orthonormal they lose nothing.
    """
    for j in range(dense - 1, -1, -1):
        for i in range(0, count, WIDTH):
            mixed = splat(0.0)
            for k in range(j + 1):
                mixed = multiply_add(load(jacobian, k * PITCH + i), basis[j * dense + k], mixed)
            store(jacobian, j * PITCH + i, mixed)


@routine
def summarise(
    machine: Machine,
    layout: Layout,
    inputs: Floats,
    first: int,
    stop: int,
    basis: Floats,
    with_curvature: bool,
    summary: Floats,
    residuals: Floats,
) -> None:
    """Summarise rows `first` to `stop`. `basis` (see `_rotate`) and `residuals` may be null."""
    size = layout.width * layout.scores
    for k in range(summary_length(size, with_curvature)):
        summary[k] = 0.0
    set_inputs(machine, inputs)
    losses = machine.registers + padded(layout.dense) * PITCH
    residual = losses + (1 + layout.scores + layout.scores * (layout.scores + 1) // 2) * PITCH
    cost = splat(0.0)
    while first < stop:
        count = run_block(machine, first, stop)
        if address_of(residuals):
            copy_rows(residual, count, residuals + first)
        if count % WIDTH:
            for offset in range(0, (address_of(residual) - address_of(machine.registers)) // 8, PITCH):
                store(machine.registers, offset + count, 0.0)  # spare lanes must add nothing
        if address_of(basis):
            _rotate(machine.registers, layout.dense, basis, count)
        block_cost = splat(0.0)
        for i in range(0, count, WIDTH):
            block_cost = block_cost + load(losses, i)
        cost = cost + block_cost
        _accumulate(machine, layout, losses + PITCH, residual + PITCH, count, with_curvature, summary)
        first += count
    summary[COST] = total(cost)
    if with_curvature:
        _mirror_scores(layout, summary)
