"""Elementary functions for kernels. Those named `vector_` have no branch and call nothing.

They reduce the argument as Cody and Waite do, and sum a Taylor series. Each is good to two units
in the last place.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.runtime.native.instructions import (
    choose,
    from_bits,
    horner,
    inlined,
    require,
    require_later,
    to_bits,
)

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
HALF_PI_0, HALF_PI_1 = 1.5707963267341256, 6.077100506303966e-11
HALF_PI_2, HALF_PI_3 = 2.0222662487111665e-21, 8.4784276603689e-32
"""Parts of 33 bits, whose products with a count of quarter turns below 2**20 are exact."""
ROUNDER = 1.5 * 2.0**52
"""Adding it rounds a float to a whole number, which then stands in the low bits of the sum."""
MAGNITUDE = 2**63 - 1
"""All the bits of a float but its sign."""


@inlined
def below(x: float, limit: float) -> float:
    """`x`, checked to be smaller in size than `limit`, and so not NaN."""
    require(abs(x) < limit)
    return x


@inlined
def sign(x: Any) -> Any:
    return choose(x > 0, 1, choose(x < 0, -1, choose(x == 0, 0, x)))


@inlined
def rank_of(x: float, direction: int) -> Any:
    """An int that grows with `x * direction`, and is largest for NaN."""
    bits = to_bits(x * direction)
    return choose(x != x, MAGNITUDE, bits ^ ((bits >> 63) & MAGNITUDE))


@inlined
def of_rank(rank: int, direction: int) -> Any:
    return from_bits(rank ^ ((rank >> 63) & MAGNITUDE)) * direction


@inlined
def floor_remainder(a: float, b: float) -> Any:
    rest = math.fmod(a, b)
    return choose(rest == 0, math.copysign(0.0, b), choose((rest < 0) != (b < 0), rest + b, rest))


@inlined
def floor_quotient(a: float, b: float) -> Any:
    rest = math.fmod(a, b)
    whole = np.rint((a - rest) / b) - ((rest != 0) & ((rest < 0) != (b < 0)))
    return choose(b == 0, a / b, choose(whole == 0, math.copysign(0.0, a / b), whole))


@inlined
def log_of_sum(a: float, b: float, excess: float) -> Any:
    """`np.logaddexp`, given by how much it exceeds the larger of the two."""
    return choose(a == b, a + LN2_HIGH + LN2_LOW, choose(a > b, a, b) + excess)


@inlined
def split_exp(x: float) -> tuple[float, int]:
    """`p` and `k` such that `exp(x)` is `(1 + p) * 2**k`."""
    shifted = horner(x, ROUNDER, 1.4426950408889634)
    k = shifted - ROUNDER
    r = horner(k, horner(k, x, -LN2_HIGH), -LN2_LOW)
    p = horner(r, 1 / 40320, 1 / 362880, 1 / 3628800, 1 / 39916800, 1 / 479001600, 1 / 6227020800)
    p = horner(r, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040, p)
    return horner(r * r, r, p), to_bits(shifted) - to_bits(ROUNDER)


@inlined
def vector_exp(x: float) -> Any:
    p, k = split_exp(choose(x > 710.0, 710.0, choose(x < -746.0, -746.0, x)))
    half = k >> 1  # two steps, since 2**k alone may overflow where the result does not
    return (1.0 + p) * from_bits((half + 1023) << 52) * from_bits((k - half + 1023) << 52)


@inlined
def vector_expm1(x: float) -> Any:
    p, k = split_exp(choose(x > 710.0, 710.0, choose(x < -40.0, -40.0, x)))
    half_scale = from_bits((k + 1022) << 52)
    return choose(k == 0, math.copysign(p, x), 2.0 * horner(half_scale, half_scale - 0.5, p))


@inlined
def vector_tanh(x: float) -> float:
    p, k = split_exp(choose(abs(x) > 20.0, 40.0, 2.0 * abs(x)))
    scale = from_bits((k + 1023) << 52)
    grown = horner(scale, scale - 1.0, p)
    return math.copysign(grown / (grown + 2.0), x)


@inlined
def vector_log(x: float) -> Any:
    """With `x` as `2**k * (1 + f)`, `log(1 + f)` is `2 * artanh(f / (2 + f))`."""
    is_subnormal = x < 2.2250738585072014e-308
    bits = to_bits(choose(is_subnormal, x * 18014398509481984.0, x))
    exponent = (bits - to_bits(0.7071067811865476)) >> 52
    f = from_bits(bits - (exponent << 52)) - 1.0
    k = from_bits(exponent + to_bits(ROUNDER)) - ROUNDER - choose(is_subnormal, 54.0, 0.0)
    s = f / (2.0 + f)
    z = s * s
    tail = horner(z, 2 / 3, 2 / 5, 2 / 7, 2 / 9, 2 / 11, 2 / 13, 2 / 15, 2 / 17, 2 / 19, 2 / 21)
    found = horner(k, horner(k, f - s * (f - z * tail), LN2_LOW), LN2_HIGH)
    edge = choose(x == 0.0, -np.inf, choose(x > 0.0, np.inf, np.nan))
    return choose((x > 0.0) & (x < np.inf), found, edge)


@inlined
def vector_log1p(x: float) -> Any:
    u = 1.0 + x
    lost = choose((u > 0.0) & (u < np.inf), (x - (u - 1.0)) / u, 0.0)
    return choose(u == 1.0, x, vector_log(u) + lost)


@inlined
def turned_sine(x: float, quarters: int) -> Any:
    """`sin(x + quarters * pi / 2)`."""
    require_later(not abs(x) > 1.6e6)
    shifted = horner(x, ROUNDER, 0.6366197723675814)
    k = shifted - ROUNDER
    r = horner(k, horner(k, x, -HALF_PI_0), -HALF_PI_1)
    r = horner(k, horner(k, r, -HALF_PI_2), -HALF_PI_3)
    z = r * r
    odd = horner(z, -1 / 39916800, 1 / 6227020800, -1 / 1307674368000, 1 / 355687428096000)
    odd = horner(r * z, r, horner(z, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880, odd))
    even = horner(z, -1 / 3628800, 1 / 479001600, -1 / 87178291200, 1 / 20922789888000)
    even = horner(z, 1.0, -1 / 2, 1 / 24, -1 / 720, 1 / 40320, even)
    turns = to_bits(shifted) + quarters
    found = choose((turns & 1) == 0, odd, even)
    return choose((turns & 2) == 0, found, -found)


@inlined
def vector_sin(x: float) -> Any:
    return choose(x == 0.0, x, turned_sine(x, 0))


@inlined
def vector_cos(x: float) -> Any:
    return turned_sine(x, 1)


@inlined
def complex_quotient(a: Any, b: Any) -> Any:
    """By Smith's method. The kernel gives up at a divisor of zero."""
    is_wide = abs(b.real) >= abs(b.imag)
    large, small = choose(is_wide, b.real, b.imag), choose(is_wide, b.imag, b.real)
    require_later(large != 0.0)
    ratio = small / large
    scale = large + small * ratio
    real = choose(is_wide, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imaginary = choose(is_wide, a.imag - a.real * ratio, a.imag * ratio - a.real)
    return complex(real / scale, imaginary / scale)


@inlined
def complex_exp(z: Any) -> Any:
    require_later(z.real < 709.0)
    size = math.exp(z.real)
    return complex(size * math.cos(z.imag), size * math.sin(z.imag))
