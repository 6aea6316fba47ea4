"""The helpers behind `np.einsum` and its adjoints."""

from __future__ import annotations

from typing import Any

import numpy as np


def refitted(a: Any, shape: tuple[int, ...]) -> Any:
    """`a`, summed along the axes where `shape` has 1 and repeated along those where it has."""
    if a.shape == shape:
        return a
    summed = tuple(k for k, length in enumerate(shape) if length == 1 and a.shape[k] != 1)
    result = np.empty(shape, a.dtype)
    result[...] = a.sum(summed, keepdims=True) if summed else a
    return result


def diagonal_view(a: Any, offset: int, axis1: int, axis2: int) -> Any:
    """`np.diagonal` as `np.einsum` takes it: of equal axes, and writable if `a` is."""
    if a.shape[axis1] != a.shape[axis2]:
        raise ValueError("the axes of an operand that share a subscript differ in length")
    view = a.diagonal(offset, axis1, axis2)
    view.flags.writeable = a.flags.writeable
    return view
