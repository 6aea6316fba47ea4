"""`scipy.ndimage`: filters in the Fourier domain."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

from s2s.libraries.scipy.ndimage.filters import delivered, per_axis
from s2s.rules.confirming import (
    declined,
    is_extreme,
)
from s2s.rules.numpy.along import checked_axis, lined_up
from s2s.rules.registry import Array, composite

_COMPLEX = (np.complex64, np.complex128)
_INEXACT = (np.float32, np.float64, *_COMPLEX)


def _times_response(input: Array, response: Any, values: Any, n: int, axis: int) -> Array:
    """Multiply by `response(value, frequencies)` along each axis. With `n`, one is of `rfft`."""
    axis, result = checked_axis(axis, input.ndim), input
    for k, value in enumerate(per_axis(values, input.ndim)):
        frequencies = np.fft.fftfreq(input.shape[k])
        if k == axis and n >= 0:
            frequencies = np.arange(input.shape[k]) / n
        result = result * lined_up(response(value, frequencies), k, input.ndim)
    return result


def _delivered(result: Array, like: Array, output: Any, types: Any) -> Array:
    if output is not None and not isinstance(output, np.ndarray) and output not in types:
        raise RuntimeError("output type not supported")
    return delivered(result, like, output)


def _delay(shift: Array, frequencies: Array) -> Array:
    return np.exp(-2j * np.pi * shift * frequencies)


def _blur(sigma: Array, frequencies: Array) -> Array:
    return np.exp(-2.0 * (np.pi * sigma * frequencies) ** 2)


@composite(ndimage.fourier_shift)
def fourier_shift(
    input: Array, shift: Any, n: int = -1, axis: int = -1, output: Any = None
) -> Array:
    result = _times_response(input, _delay, shift, n, axis)
    if is_extreme(shift):
        result = declined(result, ndimage.fourier_shift, input, shift, n, axis, result.dtype.type)
    return _delivered(result, input if np.iscomplexobj(input) else result, output, _COMPLEX)


@composite(ndimage.fourier_gaussian)
def fourier_gaussian(
    input: Array, sigma: Any, n: int = -1, axis: int = -1, output: Any = None
) -> Array:
    result = _times_response(input, _blur, sigma, n, axis)
    return _delivered(result, input if input.dtype.kind in "fc" else result, output, _INEXACT)
