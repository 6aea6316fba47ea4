"""Algebra on small matrices, for kernels.

Matrices are pointers to their entries, row after row, unless strides are given.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.runtime.native.instructions import choose, few, item_size, require, zero_for


def multiply(
    out: Any, m: int, k: int, n: int, a: Any, a0: int, a1: int, b: Any, b0: int, b1: int
) -> None:
    """`out = a @ b` for an m by k and a k by n matrix, with strides."""
    if float(m) * k * n > 600 and k > 1:  # BLAS is quicker from here on
        size = item_size(out)
        np.matmul(  # type: ignore[call-overload]  # in a kernel, this is the ufunc's inner loop
            a, b, out, (m, k, n), (a0 * size, a1 * size, b0 * size, b1 * size, n * size, size)
        )
    else:
        for i in few(m):
            for j in few(n):
                even = odd = zero_for(out)  # two sums, so that neither waits for the other
                for q in few(k >> 1):
                    even += a[i * a0 + 2 * q * a1] * b[2 * q * b0 + j * b1]
                    odd += a[i * a0 + (2 * q + 1) * a1] * b[(2 * q + 1) * b0 + j * b1]
                if k & 1:
                    even += a[i * a0 + (k - 1) * a1] * b[(k - 1) * b0 + j * b1]
                out[i * n + j] = even + odd


def eliminate(a: Any, n: int, b: Any, m: int) -> float:
    """Overwrite the n by m matrix `b` with `solve(a, b)`. Spoils `a`. Returns its determinant."""
    require(n <= 64)  # LAPACK is far quicker from here on
    det = 1.0
    for k in few(n):
        best = k
        for i in few(k + 1, n):
            best = choose(abs(a[i * n + k]) > abs(a[best * n + k]), i, best)
        if best != k:
            det = -det
            for j in few(n):
                a[k * n + j], a[best * n + j] = a[best * n + j], a[k * n + j]
            for j in few(m):
                b[k * m + j], b[best * m + j] = b[best * m + j], b[k * m + j]
        above = 0.0
        for i in few(k):
            above = max(above, abs(a[i * n + k]))
        require(abs(a[k * n + k]) > 1e-14 * above)  # only LAPACK knows if it finds this singular
        det = choose(abs(det) > 1e-290, det * a[k * n + k], 0.0)  # or it has lost digits
        for i in few(k + 1, n):
            factor = a[i * n + k] / a[k * n + k]
            for j in few(k + 1, n):
                a[i * n + j] -= factor * a[k * n + j]
            for j in few(m):
                b[i * m + j] -= factor * b[k * m + j]
    for k in range(n - 1, -1, -1):
        for j in few(m):
            total = b[k * m + j]
            for i in few(k + 1, n):
                total -= a[k * n + i] * b[i * m + j]
            b[k * m + j] = total / a[k * n + k]
    return det


def factorize(a: Any, n: int) -> None:
    """Overwrite `a` with its lower Cholesky factor."""
    require(n <= 96)
    for i in few(n):
        for j in few(i + 1):
            rest = a[i * n + j]
            for k in few(j):
                rest -= a[i * n + k] * a[j * n + k]
            require(j < i or rest > 0.0)
            a[i * n + j] = rest / a[j * n + j] if j < i else math.sqrt(rest)
        for j in few(i + 1, n):
            a[i * n + j] = 0.0


ROUTINES = (multiply, eliminate, factorize)
