"""The gradient of a polynomial least-squares fit in doubled precision, for a coefficient's last digits.

A number is a pair: its rounded value, and what the rounding lost.
"""

import numpy as np

from fitline.kernels.compiler import inlined, kernel
from fitline.kernels.simd import WIDTH, Lanes, fused, load, pointer, splat, store

Pair = tuple[Lanes, Lanes]


@inlined
def _sum(u: Pair, v: Pair) -> Pair:
    rounded = u[0] + v[0]
    from_v = rounded - u[0]
    return rounded, (u[0] - (rounded - from_v)) + (v[0] - from_v) + (u[1] + v[1])


@inlined
def _product(u: Pair, v: Pair) -> Pair:
    rounded = u[0] * v[0]
    return rounded, fused(u[0], v[0], rounded * -1.0) + (u[0] * v[1] + u[1] * v[0])


@kernel
def doubled_gradient(
    table: np.ndarray, factors: np.ndarray, coefficients: np.ndarray, centres: np.ndarray, sums: np.ndarray
) -> None:
    """Add Σ weight·residual·centred term to `sums` (terms × 2·WIDTH). The residual is from raw terms.

    `table` holds the bases, the response and the weight, padded to whole lanes with rows of weight 0.
    Row j of `factors` lists the bases whose product is term j, then -1.
    """
    zero, rows, cells = splat(0.0), table.shape[1], pointer(table)
    for i in range(0, rows, WIDTH):
        residual = load(cells, centres.size * rows + i), zero
        for stage in range(2):
            for j in range(factors.shape[0]):
                term = (splat(-pointer(coefficients)[j]), zero) if stage == 0 else residual
                base = pointer(factors) + j * factors.shape[1]
                while base[0] >= 0:
                    shift = splat(-pointer(centres)[base[0]] * stage)
                    term = _product(term, _sum((load(cells, base[0] * rows + i), zero), (shift, zero)))
                    base = base + 1
                if stage == 0:
                    residual = _sum(residual, term)
                else:
                    total = pointer(sums) + 2 * WIDTH * j
                    term = _sum((load(total, 0), load(total, WIDTH)), term)
                    store(total, 0, term[0])
                    store(total, WIDTH, term[1])
            weight = load(cells, (centres.size + 1) * rows + i)
            residual = _product(_sum((residual[0], zero), (residual[1], zero)), (weight, zero))
