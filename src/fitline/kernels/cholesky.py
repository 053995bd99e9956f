"""Cholesky's factorisation, for curvature matrices of any size and rank.

It is blind to the parameters' units, passes over the zeros that lead a row (so a category with
thousands of levels is cheap), and leaves out a parameter that adds nothing to those before it.
A factor is a lower triangle with the reciprocals on its diagonal, 0 for a parameter left out,
followed by the first column in use of each row.
"""

import math

from fitline.kernels.compiler import inlined, routine
from fitline.kernels.simd import WIDTH, Floats, load, multiply_add, splat, store, total

_STRIDE = 4 * WIDTH
_BAND = 8  # rows that are worked on together: they share each row above, and need not wait for each other


@inlined
def factor_length(size: int) -> int:
    return size * size + size


@routine
def _long_dot(u: Floats, v: Floats, first: int, stop: int) -> float:
    a = b = c = d = splat(0.0)
    rest = first + ((stop - first) & -_STRIDE)
    for k in range(first, rest, _STRIDE):
        a = multiply_add(load(u, k), load(v, k), a)
        b = multiply_add(load(u, k + WIDTH), load(v, k + WIDTH), b)
        c = multiply_add(load(u, k + 2 * WIDTH), load(v, k + 2 * WIDTH), c)
        d = multiply_add(load(u, k + 3 * WIDTH), load(v, k + 3 * WIDTH), d)
    for k in range(rest, stop, WIDTH):
        a = multiply_add(load(u, k), load(v, k), a)
    return total(a + b + (c + d))


@inlined
def dot(u: Floats, v: Floats, first: int, stop: int) -> float:
    rest = first + ((stop - first) & -WIDTH)
    product = _long_dot(u, v, first, rest) if rest > first else 0.0
    for k in range(rest, stop):
        product += u[k] * v[k]
    return product


@inlined
def subtract_multiple(out: Floats, multiple: float, u: Floats, first: int, stop: int) -> None:
    while first + WIDTH <= stop:
        store(out, first, multiply_add(load(u, first), -multiple, load(out, first)))
        first += WIDTH
    for k in range(first, stop):
        out[k] -= multiple * u[k]


@routine
def factorise(matrix: Floats, size: int, added: Floats, smallest_pivot: float, factor: Floats) -> None:
    """Factorise matrix + diag(added). An infinite `added` leaves that parameter out."""
    leads = factor + size * size
    for top in range(0, size, _BAND):
        bottom, first = top + _BAND if top + _BAND < size else size, top
        for i in range(top, bottom):
            lead = 0 if added[i] < math.inf else i
            while lead < i and matrix[i * size + lead] == 0.0:
                lead += 1
            leads[i], first = lead, lead if lead < first else first
        for j in range(first, bottom):
            above, lead = factor + j * size, int(leads[j])
            if j >= top:
                diagonal = matrix[j * (size + 1)] + added[j]
                pivot = diagonal - dot(above, above, lead, j)
                above[j] = 1.0 / math.sqrt(pivot) if pivot > smallest_pivot * diagonal else 0.0
            for i in range(top if j < top else j + 1, bottom):
                row, own = factor + i * size, int(leads[i])
                if own <= j:
                    overlap = dot(row, above, own if own > lead else lead, j)
                    row[j] = (matrix[i * size + j] - overlap) * above[j]


@routine
def solve(factor: Floats, size: int, vector: Floats) -> float:
    """Replace `vector` by matrix⁻¹·vector, and return vectorᵀ·matrix⁻¹·vector."""
    leads = factor + size * size
    energy = 0.0
    for i in range(size):
        row = factor + i * size
        vector[i] = (vector[i] - dot(row, vector, int(leads[i]), i)) * row[i]
        energy += vector[i] * vector[i]
    for i in range(size - 1, -1, -1):
        row = factor + i * size
        vector[i] *= row[i]
        subtract_multiple(vector, vector[i], row, int(leads[i]), i)
    return energy


@routine
def invert(factor: Floats, size: int, root: Floats) -> None:
    """Fill `root`, which comes zeroed, with the factor's inverse: matrix⁻¹ = rootᵀ·root.

    The factor is spent: its leading columns become those of the root.
    """
    leads = factor + size * size
    for top in range(0, size, _BAND):
        bottom, first = top + _BAND if top + _BAND < size else size, top
        for i in range(top, bottom):
            first = int(leads[i]) if leads[i] < first else first
        for j in range(first, bottom):
            if j >= top:
                root[j * (size + 1)] = factor[j * (size + 1)]
            for i in range(top if j < top else j + 1, bottom):
                if leads[i] <= j:
                    row = factor + i * size
                    subtract_multiple(root + i * size, row[j] * row[i], root + j * size, int(leads[j]), j + 1)
                    leads[i] = leads[j] if leads[j] < leads[i] else leads[i]
