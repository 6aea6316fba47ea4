"""`scipy.signal`: changes of the sampling rate, and the analytic signal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import fft, signal

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.libraries.scipy.signal.convolution import is_zero
from s2s.rules.confirming import (
    turn_down,
)
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, linear, observed
from s2s.rules.shapes import length_of, typed
from s2s.runtime.filters import polyphase
from s2s.runtime.fourier import scale_part


def _resampled_type(h: Value, x: Value, up: Tree, down: Tree, start: Tree, count: Value) -> Number:
    dtype = np.result_type(h.number.dtype, x.number.dtype, 1.0)
    return typed(dtype, (*(x.number.shape or ())[:-1], length_of(count)))


@linear(polyphase, operands=2, infer=_resampled_type, mixes=True, core_axes=64)
def resampled(g: Array, h: Array, x: Array, up: int, down: int, start: int, count: int) -> Pair:
    n = x.shape[-1]
    d_x = polyphase(conj(h[::-1]), g, down, up, len(h) - 1 - start, n)
    # Each output meets one tap in every `up`, and one sample for each.
    times = (start + down * np.arange(count))[:, None]
    taps = times % up + np.arange(0, len(h), up)
    samples = (times - taps) // up
    meets = (taps < len(h)) & (samples >= 0) & (samples < n)
    products = g[..., None] * conj(x)[..., samples * meets]
    d_h = np.zeros(len(h), products.dtype)
    np.add.at(d_h, taps[meets], np.sum(products, axis=tuple(range(x.ndim - 1)))[meets])
    return d_h, d_x


def _continued(x: Array, count: int, mode: str, cval: Any) -> Array:
    """`x`, with `count` more samples at each end of its last axis."""
    widths, k = (
        ((0, 0),) * (x.ndim - 1) + ((count, count),),
        np.arange(1, count + 1).astype(x.dtype),
    )
    if mode in ("smooth", "line"):
        first, last = x[..., 1:2] - x[..., :1], x[..., -1:] - x[..., -2:-1]
        if mode == "line":
            first = last = (x[..., -1:] - x[..., :1]) / (x.shape[-1] - 1)
        return np.concatenate([x[..., :1] - k[::-1] * first, x, x[..., -1:] + k * last], -1)
    if mode == "constant":
        return np.pad(x, widths, constant_values=cval)
    if mode not in ("symmetric", "reflect", "edge", "wrap"):
        raise NotImplementedError("the modes 'antisymmetric' and 'antireflect' have no rule")
    return np.pad(x, widths, mode)  # type: ignore[call-overload]


def _upsampled_part(
    h: Array, x: Array, up: int, wanted: slice, axis: int, mode: str, cval: Any
) -> Array:
    """Some of what `h` makes of `x` with `up - 1` zeros after each sample."""
    x, start = np.swapaxes(np.asarray(x, np.result_type(x, h, 1.0)), axis, -1), wanted.start
    if literal(mode) != "constant" or not is_zero(cval):
        x, start = _continued(x, len(h) // up + 1, mode, cval), start + (len(h) // up + 1) * up
    count = (wanted.stop - wanted.start + wanted.step - 1) // wanted.step
    return np.swapaxes(polyphase(h, x, up, wanted.step, start, count), axis, -1)


@composite(signal.upfirdn)
def upfirdn(
    h: Array,
    x: Array,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: Any = 0,
) -> Array:
    if up < 1 or down < 1 or h.ndim != 1:
        raise ValueError("h must be 1-D, and both up and down must be >= 1")
    wanted = slice(0, (x.shape[axis] - 1) * up + len(h), down)
    return _upsampled_part(h, x, up, wanted, axis, mode, cval)


@composite(signal.resample_poly)
def resample_poly(
    x: Array,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: Any = None,
) -> Array:
    if up < 1 or down < 1:
        raise ValueError("up and down must be >= 1")
    if cval is not None and padtype != "constant":
        raise ValueError("cval has an effect only when padtype is 'constant'")
    common = math.gcd(up, down)
    up, down = up // common, down // common
    if up == down:
        return x.copy()
    if isinstance(window, list | np.ndarray):
        h = np.asarray(window)
    else:
        h = signal.firwin(20 * max(up, down) + 1, 1.0 / max(up, down), window=window)
        h = np.asarray(h, np.result_type(x, 1.0))
    wanted = slice((len(h) - 1) // 2, (len(h) - 1) // 2 + x.shape[axis] * up, down)
    levels: Any = {"mean": np.mean, "median": np.median, "minimum": np.min, "maximum": np.max}
    if literal(padtype) in levels:
        level = levels[padtype](x, axis=axis, keepdims=True)
        return _upsampled_part(up * h, x - level, up, wanted, axis, "constant", 0) + level
    return _upsampled_part(up * h, x, up, wanted, axis, padtype, 0 if cval is None else cval)


_KEEPS_REAL = not np.iscomplexobj(observed(signal.resample, np.ones(2), 2, domain="freq"))


@composite(signal.resample)
def resample(
    x: Array, num: int, t: Array = None, axis: int = 0, window: Any = None, domain: str = "time"
) -> Any:
    if domain not in ("time", "freq"):
        raise ValueError("domain must be 'time' or 'freq'")
    if domain == "freq" and _KEEPS_REAL and not np.iscomplexobj(x):
        raise NotImplementedError("this version of SciPy reads a real spectrum in another way")
    if num < 1:
        turn_down("`num` is not positive", signal.resample, x, num, None, axis)
    x = np.swapaxes(x, axis, -1)
    n, spectrum = x.shape[-1], fft.fft(x) if domain == "time" else x
    if callable(window):
        window = window(np.fft.fftfreq(n))
    elif hasattr(window, "shape"):
        if window.shape != (n,):
            raise ValueError("window must have the same length as data")
    elif window is not None:
        window = np.fft.fftshift(signal.get_window(window, n))
    if window is not None:
        spectrum = (spectrum * window).astype(np.result_type(spectrum, 1j))
    # The frequency at the edge of the band is split by more samples, and joined by fewer.
    half, result = min(n, num) // 2, np.zeros((*x.shape[:-1], num), spectrum.dtype)
    k = np.arange(-half, half + 1)
    shares = np.where((2 * np.abs(k) == n) & (n <= num), 0.5, 1.0).astype(spectrum.real.dtype)
    np.add.at(result, (..., k), spectrum[..., k] * shares)  # type: ignore[arg-type]
    result = fft.ifft(result) * (num / n)
    result = result.real if domain == "time" and not np.iscomplexobj(x) else result
    result = np.swapaxes(result, axis, -1)
    return result if t is None else (result, t[0] + np.arange(num) * ((t[1] - t[0]) * n / num))


@composite(signal.hilbert)
def hilbert(x: Array, N: Any = None, axis: int = -1) -> Array:
    if np.iscomplexobj(x):
        raise ValueError("x must be real.")
    n = x.shape[axis] if N is None else N
    return fft.ifft(scale_part(fft.rfft(x, n, axis), 2.0, 1, (n + 1) // 2, axis), n, axis)
