"""exp, log, sin and their kin on `Lanes`: reduce the range, sum a Taylor series, restore the range.

The C library's versions take one number at a time. These are good to a few units in the last place.
"""

import math

from fitline.kernels.compiler import inlined
from fitline.kernels.simd import (
    Lanes,
    absolute,
    exponent,
    fused,
    mantissa,
    multiply_add,
    nearest_whole,
    polynomial,
    power_of_two,
    select,
    splat,
    with_sign_of,
)

LN2 = math.log(2)
_LN2_HEAD = math.floor(LN2 * 2**32) / 2**32  # few enough bits that whole multiples of it are exact
_LN2_TAIL = (LN2 - _LN2_HEAD) + 2.3190468138462996e-17
_PI_TAIL = 1.2246467991473532e-16  # π - math.pi
_PI_LAST = -2.9947698097183397e-33

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH_SERIES = tuple(2 / k for k in range(3, 23, 2))
_SIN_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 11))

LARGEST_ANGLE = 1e13  # past this the count of half turns may be wrong by one


@inlined
def times(u: Lanes, v: Lanes) -> Lanes:
    """u·v, where zero times anything is zero."""
    return select((u == 0.0) | (v == 0.0), 0.0, u * v)


@inlined
def _expm1_of_remainder(x: Lanes, k: Lanes) -> Lanes:
    """exp(x - k·ln 2) - 1."""
    r = multiply_add(k, -_LN2_TAIL, multiply_add(k, -_LN2_HEAD, x))
    return multiply_add(r * r, polynomial(r, _EXP_SERIES), r)


@inlined
def exp(x: Lanes) -> Lanes:
    x = select(x > 710.0, 710.0, select(x < -746.0, -746.0, x))
    k = nearest_whole(x * (1 / LN2))
    half = nearest_whole(k * 0.5)  # 2^k in two steps reaches subnormals and infinity
    scale = power_of_two(half)
    return multiply_add(_expm1_of_remainder(x, k), scale, scale) * power_of_two(k - half)


@inlined
def tanh(x: Lanes) -> Lanes:
    twice = select(absolute(x) > 20.0, 40.0, absolute(x) * 2.0)
    k = nearest_whole(twice * (1 / LN2))
    scale = power_of_two(k)
    grown = multiply_add(_expm1_of_remainder(twice, k), scale, scale - 1.0)
    return with_sign_of(grown / (grown + 2.0), x)


@inlined
def log(x: Lanes) -> Lanes:
    subnormal = x < 1e-300
    scaled = select(subnormal, x * 2.0**100, x)
    m = mantissa(scaled)
    high = m > math.sqrt(2.0)
    k = exponent(scaled) + select(high, 1.0, 0.0) - select(subnormal, 100.0, 0.0)
    f = select(high, m * 0.5, m) - 1.0
    s = f / (f + 2.0)  # log(1 + f) = 2·atanh(s), and 2s = f - s·f
    small = multiply_add(s, multiply_add(s * s, polynomial(s * s, _ATANH_SERIES), f * -1.0), f)
    result = multiply_add(k, _LN2_HEAD, multiply_add(k, _LN2_TAIL, small))
    return select(x > 0.0, select(x < math.inf, result, x), select(x == 0.0, -math.inf, math.nan))


@inlined
def log1p(x: Lanes) -> Lanes:
    rounded = x + 1.0
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + select(lost == lost, lost, 0.0)


@inlined
def sine(x: Lanes, half_turns: float) -> Lanes:
    """sin(x + half_turns·π): the cosine is half a half turn ahead."""
    k = nearest_whole(multiply_add(x, 1 / math.pi, half_turns))
    back = splat(half_turns) - k
    r = fused(back, _PI_LAST, fused(back, _PI_TAIL, fused(back, math.pi, x)))
    value = multiply_add(r * r * r, polynomial(r * r, _SIN_SERIES), r)
    return select(nearest_whole(k * 0.5) == k * 0.5, value, value * -1.0)
