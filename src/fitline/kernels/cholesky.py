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
    for i in range(size):
        given, row = matrix + i * size, factor + i * size
        lead = 0 if added[i] < math.inf else i
        while lead < i and given[lead] == 0.0:
            lead += 1
        leads[i] = lead
        for j in range(lead, i):
            above = factor + j * size
            row[j] = (given[j] - dot(row, above, lead if lead > leads[j] else int(leads[j]), j)) * above[j]
        diagonal = given[i] + added[i]
        pivot = diagonal - dot(row, row, lead, i)
        row[i] = 1.0 / math.sqrt(pivot) if pivot > smallest_pivot * diagonal else 0.0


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
    for i in range(size):
        row, out = factor + i * size, root + i * size
        for j in range(int(leads[i]), i):
            subtract_multiple(out, row[j] * row[i], root + j * size, int(leads[j]), j + 1)
            if leads[j] < leads[i]:
                leads[i] = leads[j]
        out[i] = row[i]
