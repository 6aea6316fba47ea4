"""`numpy.linalg`: powers and chains of products, and its spellings of other functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.numpy.matrices import (
    option,
)
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, composite


@composite(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    if not isinstance(n, int | np.integer):
        raise TypeError("exponent must be an integer")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n == 1:
        return a  # as in NumPy, with no copy
    if is_literal(n) and n in (2, 3):
        return a @ a if n == 2 else a @ a @ a
    square = np.linalg.inv(a) if n < 0 else a
    result = np.zeros(a.shape, square.dtype) + np.eye(a.shape[-1], dtype=square.dtype)
    left = abs(n)
    while left > 0:
        if left % 2 == 1:
            result = result @ square
        left = left // 2
        if left > 0:
            square = square @ square
    return result


@composite(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Array:
    factors = [np.asarray(factor) for factor in arrays]
    if out is not None:
        # NumPy writes a matrix, even where it returns a vector or a number.
        if len(factors) > 2 and np.ndim(out) != 2:
            raise ValueError("output array is not acceptable")
        result = multi_dot(factors)
        out[...] = np.reshape(result, np.shape(out))
        return out if np.ndim(result) == np.ndim(out) else np.reshape(out, np.shape(result))[()]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    # Starting from the narrower end is the best order for the chains that people write.
    first, last = factors[0], factors[-1]
    if last.ndim == 1 or (first.ndim > 1 and last.shape[-1] < first.shape[0]):
        for factor in factors[-2::-1]:
            last = np.dot(factor, last)
        return last
    for factor in factors[1:]:
        first = np.dot(first, factor)
    return first


@composite(np.linalg.trace)
def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    x = x if dtype is None else x.astype(dtype)
    return np.sum(np.diagonal(x, option(offset), -2, -1), axis=-1)


@composite(np.linalg.diagonal)
def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return np.diagonal(x, offset, -2, -1)


@composite(np.linalg.cross)
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(x1, x2, axis=axis)


@composite(np.linalg.tensordot)
def tensordot(x1: Array, x2: Array, /, *, axes: Any = 2) -> Array:
    return np.tensordot(x1, x2, axes)


@composite(np.linalg.vecdot)
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return np.vecdot(x1, x2, axis=axis)  # type: ignore[call-overload]
