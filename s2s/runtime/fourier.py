"""What the transposes of Fourier transforms need."""

from __future__ import annotations

from typing import Any

import numpy as np


def resized(a: Any, length: int, axis: int) -> Any:
    """A copy of `a`, cut or padded with zeros at the end of one axis."""
    shape = list(a.shape)
    shape[axis] = length
    result = np.zeros(shape, a.dtype)
    common = min(length, a.shape[axis])
    result.swapaxes(axis, 0)[:common] = a.swapaxes(axis, 0)[:common]
    return result


def scale_part(a: Any, factor: float, start: int, stop: int, axis: int) -> Any:
    """A copy of `a` in which the entries `start:stop` along one axis are multiplied."""
    result = a * 1.0
    result.swapaxes(axis, 0)[start:stop] *= factor
    return result
