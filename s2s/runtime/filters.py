"""What the derivatives of `scipy.signal` need."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import signal


def lag_products(later: Any, x: Any, count: int, axis: int) -> Any:
    """For each lag up to `count`, the sum of all `later[n + lag] * x[n]` along an axis."""
    n = x.shape[axis]
    result = np.zeros(count, np.result_type(later, x))
    # A gap after each line keeps the lags from reaching into the next.
    lines = np.zeros((2, x.size // max(n, 1) + 1, n + count), result.dtype)
    for line, values in zip(lines, (later, x), strict=True):
        line[:-1, :n] = values.swapaxes(axis, -1).reshape(len(line) - 1, n)
    if x.size:
        first, second = lines[0].ravel(), lines[1, :-1].ravel()
        result[:] = np.correlate(first[: len(second) + count - 1], second.conj())
        for lag in np.flatnonzero(~np.isfinite(result)):  # a result that is left out adds nothing
            shifted = first[lag : lag + len(second)]
            result[lag] = shifted[shifted != 0] @ second[shifted != 0]
    return result


def filter_from_state(b: Any, a: Any, x: Any, state: Any) -> tuple[Any, Any]:
    """`lfilter` along the last axis, with coefficients of one length and `a[0] == 1`."""
    y, final = signal.lfilter(b, a, x, zi=state)
    return y, final


def polyphase(h: Any, x: Any, up: int, down: int, start: int, count: int) -> Any:
    """For each `m` below `count`, the sum of `x[..., n] * h[start + m * down - n * up]`."""
    result = np.zeros((*x.shape[:-1], count), np.result_type(h, x, 1.0))
    delay = -start if start < 0 else -start % down
    delayed = np.concatenate([np.zeros(delay, result.dtype), h])
    found = signal.upfirdn(delayed, x, up, down)[..., (start + delay) // down :][..., :count]
    result[..., : found.shape[-1]] = found
    return result


def prefers_fft(a: Any, v: Any, mode: str) -> bool:
    """Whether SciPy would convolve by FFT."""
    return bool(signal.choose_conv_method(a, v, mode) == "fft")


def segment_length(wanted: int, available: int) -> int:
    if wanted < 1:
        raise ValueError("nperseg must be a positive integer")
    if wanted > available:
        message = f"nperseg = {wanted} is greater than the input's length, so {available} is used"
        warnings.warn(message, stacklevel=2)
    return int(min(wanted, available))


def trend_basis(length: int, breaks: Any) -> Any:
    """Orthonormal columns that span the lines on each piece between the breakpoints."""
    ends = np.unique(np.concatenate([[0], np.ravel(breaks), [length]])).astype(int)
    if ends[-1] > length:
        raise ValueError("Breakpoints must be less than length of data along given axis.")
    basis = np.zeros((length, 2 * len(ends) - 2))
    for k in range(len(ends) - 1):
        ramp = np.arange(ends[k + 1] - ends[k]) - (ends[k + 1] - ends[k] - 1) / 2
        basis[ends[k] : ends[k + 1], 2 * k] = len(ramp) ** -0.5
        basis[ends[k] : ends[k + 1], 2 * k + 1] = ramp / (np.linalg.norm(ramp) or 1.0)
    return basis


def edge_fits(length: int, degree: int, deriv: int) -> Any:
    """The matrix that takes a window of samples to a derivative of their polynomial fit."""
    rows = [signal.savgol_coeffs(length, degree, deriv, pos=k, use="dot") for k in range(length)]
    return np.array(rows)


def designed(name: str, leading: Any, edges: Any, btype: str, analog: bool, norm: Any) -> Any:
    """The numerator and denominator of one of SciPy's classical filters."""
    options = {} if norm is None else {"norm": norm}
    b, a = getattr(signal, name)(*leading, edges, btype, analog, **options)
    return b, a
