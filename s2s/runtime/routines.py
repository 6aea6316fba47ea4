"""What kernels call: elementary functions without branches, and algebra on small matrices.

Matrices are pointers to their entries, row after row, unless strides are given.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numba

from s2s.runtime.instructions import accumulate, choose, from_bits, require, stay_apart, to_bits

Routine = Callable[..., Any]
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
ROUNDER = 1.5 * 2.0**52
"""Adding it rounds a float to a whole number, which then stands in the low bits of the sum."""


def routine(function: Routine, **options: Any) -> Routine:
    plain = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    compiled: Routine = numba.njit(error_model="numpy", **plain, **options)(function)
    return compiled


def inlined(function: Routine) -> Routine:
    """LLVM turns a loop into vector instructions only if it calls nothing."""
    return routine(function, forceinline=True, fastmath={"contract"})


@inlined
def split_exp(x: float) -> tuple[float, int]:
    """`p` and `k` such that `exp(x)` is `(1 + p) * 2**k`."""
    shifted = x * 1.4426950408889634 + ROUNDER
    k = shifted - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    p = 1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600 + r * (1 / 6227020800)))
    p = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * p)))
    p = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * p)))
    return r + r * r * p, to_bits(shifted) - to_bits(ROUNDER)


@inlined
def vector_exp(x: float) -> Any:
    p, k = split_exp(choose(x > 710.0, 710.0, choose(x < -746.0, -746.0, x)))
    half = k >> 1  # two steps, since 2**k alone may overflow where the result does not
    return (1.0 + p) * from_bits((half + 1023) << 52) * from_bits((k - half + 1023) << 52)


@inlined
def vector_tanh(x: float) -> float:
    p, k = split_exp(choose(abs(x) > 20.0, 40.0, 2.0 * abs(x)))
    scale = from_bits((k + 1023) << 52)
    grown = scale * p + (scale - 1.0)
    return math.copysign(grown / (grown + 2.0), x)


@routine
def multiply(
    out: Any, m: int, k: int, n: int, a: Any, a0: int, a1: int, b: Any, b0: int, b1: int
) -> None:
    """`out = a @ b` for an m by k and a k by n matrix, with strides."""
    stay_apart()
    require(float(m) * k * n < 2e5)  # BLAS is quicker from here on
    if b1 == 1 and n >= 8:
        for i in range(m):
            for j in range(n):
                out[i * n + j] = 0.0
            for p in range(k):
                factor = a[i * a0 + p * a1]
                for j in range(n):
                    out[i * n + j] += factor * b[p * b0 + j]
    elif a1 == 1 and b0 == 1 and k >= 8:
        for i in range(m):
            for j in range(n):
                total = 0.0
                for p in range(k):
                    total = accumulate(total, a[i * a0 + p] * b[j * b1 + p])
                out[i * n + j] = total
    else:
        for i in range(m):
            for j in range(n):
                total = 0.0
                for p in range(k):
                    total += a[i * a0 + p * a1] * b[p * b0 + j * b1]
                out[i * n + j] = total


@routine
def eliminate(a: Any, n: int, b: Any, m: int) -> float:
    """Overwrite the n by m matrix `b` with `solve(a, b)`. Spoils `a`. Returns its determinant."""
    stay_apart()
    require(n <= 32)  # LAPACK is quicker from here on
    det = 1.0
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            best = choose(abs(a[i * n + k]) > abs(a[best * n + k]), i, best)
        if best != k:
            det = -det
            for j in range(n):
                a[k * n + j], a[best * n + j] = a[best * n + j], a[k * n + j]
            for j in range(m):
                b[k * m + j], b[best * m + j] = b[best * m + j], b[k * m + j]
        require(abs(a[k * n + k]) > 0.0)
        det *= a[k * n + k]
        for i in range(k + 1, n):
            factor = a[i * n + k] / a[k * n + k]
            for j in range(k + 1, n):
                a[i * n + j] -= factor * a[k * n + j]
            for j in range(m):
                b[i * m + j] -= factor * b[k * m + j]
    for k in range(n - 1, -1, -1):
        for j in range(m):
            total = b[k * m + j]
            for i in range(k + 1, n):
                total -= a[k * n + i] * b[i * m + j]
            b[k * m + j] = total / a[k * n + k]
    return det


@routine
def factorize(a: Any, n: int) -> None:
    """Overwrite `a` with its lower Cholesky factor."""
    require(n <= 64)
    for i in range(n):
        for j in range(i + 1):
            rest = a[i * n + j]
            for k in range(j):
                rest -= a[i * n + k] * a[j * n + k]
            require(j < i or rest > 0.0)
            a[i * n + j] = rest / a[j * n + j] if j < i else math.sqrt(rest)
        for j in range(i + 1, n):
            a[i * n + j] = 0.0
