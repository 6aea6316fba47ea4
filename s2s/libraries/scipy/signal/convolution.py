"""`scipy.signal`: convolutions, and the smoothing that is made of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import fft, ndimage, signal

from s2s.ir.primitive import Function
from s2s.ir.types import Symbol, type_of_constant
from s2s.libraries.scipy.ndimage.filters import per_axis, reversed_axes
from s2s.libraries.scipy.ndimage.ranks import ranked
from s2s.rules.confirming import (
    confirmed,
    is_extreme,
    is_unsigned,
    turn_down,
    vet,
)
from s2s.rules.numpy.along import checked_axes
from s2s.rules.queries import along, conj, is_literal, literal
from s2s.rules.registry import Array, Axes, composite, constant
from s2s.rules.shapes import typed
from s2s.runtime.convolution import convolution_part
from s2s.runtime.filters import edge_fits, prefers_fft, trend_basis

constant(prefers_fft, infer=lambda *_: type_of_constant(True))
constant(edge_fits, trend_basis, infer=lambda *_: typed(np.float64, (Symbol(), Symbol())))


def _box(first: Any, second: Any, mode: str, shortest: int = 0) -> tuple[Any, Any]:
    """Where a mode's part of the full convolution begins, and its shape."""
    if len(first) != len(second):
        raise ValueError("the inputs should have the same dimensionality")
    pairs = list(zip(first, second, strict=True))
    if literal(mode) == "full":
        return (0,) * len(pairs), tuple([m + n - 1 for m, n in pairs])
    if mode == "same":
        return tuple([(n - 1) // 2 for n in second]), tuple(first)
    if mode != "valid":
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")
    if any([m > n >= shortest for m, n in pairs]) and any([shortest <= m < n for m, n in pairs]):
        raise ValueError("For 'valid' mode, one must be at least as large as the other")
    return tuple([min(m, n) - 1 for m, n in pairs]), tuple([abs(m - n) + 1 for m, n in pairs])


def _convolved(a: Array, v: Array, start: Any, shape: Any, method: str = "direct") -> Array:
    result, dtype = convolution_part(a, v, start, shape, method), np.result_type(a, v)
    return result if dtype.kind in "fc" else np.rint(result).astype(dtype)


@composite(signal.convolve)
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    if np.ndim(in1) == np.ndim(in2) == 0:
        return in1 * in2
    start, shape = _box(np.shape(in1), np.shape(in2), mode)
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    if method == "fft" or (method == "auto" and prefers_fft(in1, in2, mode)):
        result = _convolved(in1, in2, start, shape, "fft")
        if is_extreme(in1, in2):
            return confirmed(result, signal.convolve, in1, in2, mode, "fft")
        return result
    return _convolved(in1, in2, start, shape)


@composite(signal.correlate)
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, conj(reversed_axes(in2) if np.ndim(in2) else in2), mode, method)


@composite(signal.fftconvolve, signal.oaconvolve)
def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: Axes = None) -> Array:
    if np.ndim(in1) != np.ndim(in2):
        raise ValueError("in1 and in2 should have the same dimensionality")
    axes = checked_axes(axes, np.ndim(in1))
    if not axes:
        return in1 * in2
    first, second = [[a.shape[k] for k in axes] for a in (in1, in2)]
    start, shape = _box(first, second, mode, shortest=2)  # an axis of length 1 is broadcast
    is_real = not np.iscomplexobj(in1) and not np.iscomplexobj(in2)
    there, back = (fft.rfftn, fft.irfftn) if is_real else (fft.fftn, fft.ifftn)
    lengths = tuple([fft.next_fast_len(n, is_real) for n in _box(first, second, "full")[1]])
    result = back(there(in1, lengths, axes) * there(in2, lengths, axes), lengths, axes)
    for axis in range(in1.ndim):
        if axis in axes:
            k, n = start[axes.index(axis)], shape[axes.index(axis)]
            result = result[along(axis, slice(k, k + n))]
        elif mode == "same":
            k = (result.shape[axis] - in1.shape[axis]) // 2
            result = result[along(axis, slice(k, k + in1.shape[axis]))]
    return result.copy()


def _in_plane(a: Array, v: Array, mode: str, boundary: str, fill: Any, is_flipped: bool) -> Array:
    if np.ndim(a) != 2 or np.ndim(v) != 2:
        raise ValueError("the inputs must both be 2-D arrays")
    modes = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
    modes = {**modes, "symm": "symmetric", "symmetric": "symmetric"}
    if literal(boundary) not in modes:
        raise ValueError("Acceptable boundary flags are 'fill', 'wrap' and 'symm'.")
    start, shape = _box(a.shape, v.shape, mode)
    if mode == "same" and is_flipped:
        start = (v.shape[0] // 2, v.shape[1] // 2)
    if mode == "valid" or (modes[boundary] == "constant" and is_zero(fill)):
        return _convolved(a, v, start, shape)
    reach = (v.shape[0] - 1, v.shape[1] - 1)
    widths = tuple([(reach[k] - start[k], start[k] + shape[k] - a.shape[k]) for k in (0, 1)])
    options = {"constant_values": fill} if modes[boundary] == "constant" else {}
    padded = np.pad(np.asarray(a, np.result_type(a, v)), widths, modes[boundary], **options)  # type: ignore[call-overload]
    return _convolved(padded, v, reach, shape)


def is_zero(value: Any) -> bool:
    """Whether an option is a zero that no derivative can reach."""
    return is_literal(value) and bool(value == 0)


@composite(signal.convolve2d)
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    return _in_plane(in1, in2, mode, boundary, fillvalue, False)


@composite(signal.correlate2d)
def correlate2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    result = _in_plane(in1, conj(reversed_axes(in2)), mode, boundary, fillvalue, True)
    # SciPy swaps the inputs then, and conjugates the wrong one.
    return conj(result) if mode == "valid" and in1.size < in2.size else result


# Smoothing


def _require_finite(samples: Array) -> None:
    """As SciPy's least squares do."""
    if not np.all(np.isfinite(samples)):
        raise ValueError("array must not contain infs or NaNs")


@composite(signal.savgol_filter)
def savgol_filter(
    x: Array,
    window_length: int,
    polyorder: int,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: Any = 0.0,
) -> Array:
    options = (window_length, polyorder, deriv, delta, axis, mode, cval)
    if is_unsigned(deriv):
        vet(signal.savgol_filter, x, *options)
    result = _smoothed(x, window_length, polyorder, int(deriv), *options[3:])
    return confirmed(result, signal.savgol_filter, x, *options) if is_extreme(x, delta) else result


def _smoothed(
    x: Array,
    window_length: int,
    polyorder: int,
    deriv: int,
    delta: Any,
    axis: int,
    mode: str,
    cval: Any,
) -> Array:
    x = x if x.dtype == np.float32 else np.asarray(x, float)
    weights = signal.savgol_coeffs(window_length, polyorder, deriv) * (1.0 / delta**deriv)
    if literal(mode) != "interp":
        return ndimage.convolve1d(x, weights, axis, None, mode, cval)
    x, half = np.swapaxes(x, axis, -1), window_length // 2
    n = x.shape[-1]
    if window_length > n:
        raise ValueError("If mode is 'interp', window_length must not exceed the size of x.")
    fits = edge_fits(window_length, polyorder, deriv) / delta**deriv
    parts = [
        x[..., :window_length] @ fits[:half].T,
        ndimage.convolve1d(x, weights, -1, None, "constant")[..., half : n - half],
        x[..., n - window_length :] @ fits[window_length - half :].T,
    ]
    return np.swapaxes(np.asarray(np.concatenate(parts, -1), x.dtype), axis, -1)


def _medians(function: Function, volume: Array, kernel_size: Any) -> Array:
    if volume.dtype.kind not in "iu" and volume.dtype.char not in "fd":
        raise ValueError("a median filter takes ints, float32 and float64")
    if kernel_size is not None and np.min(kernel_size) < 1:
        turn_down("its kernel has no entries", function, volume, kernel_size)
    return ranked(volume, 0, function, kernel_size)


@composite(signal.medfilt)
def medfilt(volume: Array, kernel_size: Any = None) -> Array:
    return _medians(signal.medfilt, np.atleast_1d(volume), kernel_size)


@composite(signal.medfilt2d)
def medfilt2d(input: Array, kernel_size: Any = 3) -> Array:
    return _medians(signal.medfilt2d, input, kernel_size)


@composite(signal.wiener)
def wiener(im: Array, mysize: Any = None, noise: Any = None) -> Array:
    box = np.ones(tuple(per_axis(3 if mysize is None else mysize, im.ndim)))
    mean = correlate(im, box, "same") / box.size
    variance = correlate(im**2, box, "same") / box.size - mean**2
    noise = np.mean(variance) if noise is None else noise
    return np.where(variance < noise, mean, im - (im - mean) * (noise / variance))


@composite(signal.detrend)
def detrend(
    data: Array, axis: int = -1, type: str = "linear", bp: Array = 0, overwrite_data: bool = False
) -> Array:
    if type in ("constant", "c"):
        return data - np.mean(data, axis, keepdims=True)
    if type not in ("linear", "l"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    _require_finite(data)
    lines = np.swapaxes(data, axis, -1)
    basis = np.asarray(trend_basis(lines.shape[-1], bp), np.result_type(lines.real, 1.0))
    return np.swapaxes(lines - lines @ basis @ basis.T, axis, -1)
