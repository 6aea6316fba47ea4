"""`scipy.signal`: recursive filters, differentiable in the signal, state and coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.rules.confirming import (
    confirmed,
    has_order,
    is_extreme,
    turn_down,
    vet,
)
from s2s.rules.numpy.along import lined_up
from s2s.rules.queries import along, conj, literal
from s2s.rules.registry import Array, Pair, composite, general, linear, observed
from s2s.rules.shapes import length_of, typed
from s2s.runtime.filters import filter_from_state, lag_products
from s2s.runtime.fourier import resized

FILTER: dict[str, Any] = {"mixes": True, "core_axes": 64}


def _common(*operands: Value) -> np.dtype[Any]:
    return np.result_type(*(operand.number.dtype for operand in operands), 1.0)


def _one(like: Array) -> Array:
    return np.ones(1, like.dtype)


def _backwards(b: Array, a: Array, g: Array, axis: int) -> Array:
    """The transpose of a filter: the same filter, run from the end."""
    flip = along(axis % g.ndim, slice(None, None, -1))
    return signal.lfilter(conj(b), conj(a), g[flip], axis)[flip]


def _lags_type(later: Value, x: Value, count: Value, axis: Tree) -> Number:
    return typed(_common(later, x), (length_of(count),))


@linear(lag_products, operands=2, infer=_lags_type, **FILTER)
def lags(g: Array, later: Array, x: Array, count: int, axis: int) -> Pair:
    d_later = signal.lfilter(g, _one(g), conj(x), axis)
    return d_later, _backwards(conj(g), _one(g), conj(later), axis)


def _finite_if_unused(coefficients: Array, g: Array, axis: int) -> Array:
    """Coefficient `k` reaches only the results from `k` on."""
    times = lined_up(np.arange(g.shape[axis]), axis % g.ndim, g.ndim)
    is_used = np.arange(len(coefficients)) <= np.max(np.where(g != 0, times, -1), initial=-1)
    return np.where(is_used | np.isfinite(coefficients), coefficients, 1)


def _filter_adjoint(g: Array, out: Array, b: Array, a: Array, x: Array, axis: int = -1) -> Any:
    if is_extreme(b, a):
        b, a = _finite_if_unused(b, g, axis), _finite_if_unused(a, g, axis)
    driving = _backwards(_one(a), a, g, axis)
    d_b = lag_products(driving, conj(x), len(b), axis)
    return d_b, -lag_products(driving, conj(out), len(a), axis), _backwards(b, a, g, axis)


def _are_float_vectors(b: Value, a: Value, x: Value, axis: Tree = -1) -> bool:
    are_floats = all(v.number.dtype.kind in "fc" for v in (b, a, x))
    return are_floats and b.number.rank == a.number.rank == 1 and bool(x.number.rank)


@general(
    signal.lfilter,
    operands=3,
    infer=lambda b, a, x, axis=-1: typed(_common(b, a, x), x.number.shape),
    accepts=_are_float_vectors,
    adjoint=_filter_adjoint,
    **FILTER,
)
def filter_tangent(
    d_b: Array, d_a: Array, d_x: Array, out: Array, b: Array, a: Array, x: Array, axis: int = -1
) -> Any:
    return (
        signal.lfilter(d_b, a, x, axis),
        signal.lfilter(-d_a, a, out, axis),
        signal.lfilter(b, a, d_x, axis),
    )


def _output_and_state(b: Value, a: Value, x: Value, state: Value) -> tuple[Number, Number]:
    dtype = _common(b, a, x, state)
    return typed(dtype, x.number.shape or ()), typed(dtype, state.number.shape or ())


@general(filter_from_state, operands=4, infer=_output_and_state, **FILTER)
def state_tangent(
    d_b: Array,
    d_a: Array,
    d_x: Array,
    d_state: Array,
    out: Pair,
    b: Array,
    a: Array,
    x: Array,
    state: Array,
) -> Any:
    n = x.shape[-1]

    def share(numerator: Array, driving: Array) -> Pair:
        """The final state is what makes a filter ring on after its input ends."""
        ringing = signal.lfilter(numerator, a, resized(driving, n + len(a) - 1, -1))
        return ringing[..., :n], signal.lfilter(a, _one(a), ringing[..., n:])

    return share(d_b, x), share(-d_a, out[0]), share(b, d_x), share(_one(a), d_state)


def _coefficients(values: Array, dtype: Any = None) -> Array:
    if np.ndim(values) > 1:
        raise ValueError("the coefficients must be 1-D")
    return np.asarray(values if np.ndim(values) else np.reshape(values, 1), dtype)


def _of_one_length(b: Array, a: Array) -> Pair:
    b, a = _coefficients(b), _coefficients(a)
    count = max(len(a), len(b))
    return resized(b, count, 0), resized(a, count, 0)


def _normalized(b: Array, a: Array) -> Pair:
    """Coefficients of one length, with `a[0] == 1`."""
    b, a = _of_one_length(b, a)
    if a[0] == 0:
        raise ValueError("First `a` filter coefficient must be non-zero.")
    return b / a[0], a / a[0]


@composite(signal.lfilter)
def lfilter(b: Array, a: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    dtype = np.result_type(np.asarray(b), np.asarray(a), x, 1.0 if zi is None else zi, 1.0)
    b, a, x = _coefficients(b, dtype), _coefficients(a, dtype), np.asarray(x, dtype)
    if x.ndim == 0:
        raise ValueError("x must be at least 1-D")
    if zi is None:
        return signal.lfilter(b, a, x, axis)
    found = _from_state(b, a, x, axis, zi)
    return confirmed(found, signal.lfilter, b, a, x, axis, zi) if is_extreme(b, a) else found


def _from_state(b: Array, a: Array, x: Array, axis: int, zi: Array) -> Pair:
    (b, a), x = _normalized(b, a), np.swapaxes(x, axis, -1)
    if zi.ndim != x.ndim or zi.shape[axis] != len(a) - 1:
        raise ValueError("Unexpected shape for zi")
    state = np.swapaxes(zi, axis, -1) + np.zeros((*x.shape[:-1], len(a) - 1), x.dtype)
    y, final = filter_from_state(b, a, x, state)
    return np.swapaxes(y, axis, -1), np.swapaxes(final, axis, -1)


@composite(signal.lfilter_zi)
def lfilter_zi(b: Array, a: Array) -> Array:
    if np.ravel(a)[0] == 0:
        turn_down("`a` begins with 0", signal.lfilter_zi, b, a)
    if np.any(np.isinf(a)):
        turn_down("`a` is infinite", signal.lfilter_zi, b, a)
    above, below = _normalized(b, a)
    state = np.cumsum((above - below * (np.sum(above) / np.sum(below)))[:0:-1])[::-1]
    return confirmed(state, signal.lfilter_zi, b, a) if is_extreme(b, a) else state


# Older versions of SciPy do not divide this state by `a[0]`.
_NORMALIZES_STATE = bool(observed(signal.lfiltic, [1.0], [2.0, -2.0], [1.0])[0] == 1.0)


@composite(signal.lfiltic)
def lfiltic(b: Array, a: Array, y: Array, x: Array = None) -> Array:
    b, a = _normalized(b, a) if _NORMALIZES_STATE else _of_one_length(b, a)
    count = len(a) - 1
    state = -np.convolve(a, resized(y, count, 0)[::-1])[count:]
    return state if x is None else state + np.convolve(b, resized(x, count, 0)[::-1])[count:]


_DECONVOLVE = signal.deconvolve  # its parameter hides the module


@composite(_DECONVOLVE)
def deconvolve(signal: Array, divisor: Array) -> Pair:
    if len(divisor) > len(signal):
        raise ValueError("the divisor is longer than the signal")
    quotient = lfilter(1.0, divisor, signal[: len(signal) - len(divisor) + 1])
    found = quotient, signal - np.convolve(divisor, quotient)
    return confirmed(found, _DECONVOLVE, signal, divisor) if is_extreme(signal, divisor) else found


# Second-order sections


def sections(sos: Array) -> Array:
    sos = sos if sos.ndim > 1 else sos[None]
    if sos.ndim != 2 or sos.shape[1] != 6:
        raise ValueError("sos array must be shape (n_sections, 6)")
    if np.any(sos[:, 3] != 1):
        raise ValueError("sos[:, 3] should be all ones")
    return sos


def _for_filtering(sos: Array) -> Array:
    if not has_order(sos, "C"):  # older versions of SciPy reject some such layouts
        vet(signal.sosfilt, sos, np.zeros(1))
    return sections(sos)


@composite(signal.sosfilt)
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    dtype = np.result_type(sos, x, 1.0 if zi is None else zi, 1.0)
    sos, x = np.asarray(_for_filtering(sos), dtype), np.asarray(x, dtype)
    if zi is None:
        for k in range(len(sos)):
            x = signal.lfilter(sos[k, :3], sos[k, 3:], x, axis)
        return x
    if len(zi) != len(sos):
        raise ValueError("Invalid zi shape: it needs a state for each section")
    final = np.zeros(zi.shape, dtype)
    for k in range(len(sos)):
        x, final[k] = lfilter(sos[k, :3], sos[k, 3:], x, axis, zi[k])
    return x, final


@composite(signal.sosfilt_zi)
def sosfilt_zi(sos: Array) -> Array:
    b, a = sos[:, :3] / sos[:, 3:4], sos[:, 3:] / sos[:, 3:4]
    gains = np.sum(b, 1, keepdims=True) / np.sum(a, 1, keepdims=True)
    levels = np.cumprod(np.concatenate([np.ones_like(gains[:1]), gains[:-1]]), 0)
    state = levels * np.cumsum((b - a * gains)[:, :0:-1], 1)[:, ::-1]
    return confirmed(state, signal.sosfilt_zi, sos) if is_extreme(sos) else state


# Filters that run both ways


def _both_ways(run: Any, x: Array, axis: int, padtype: Any, padlen: int) -> Array:
    """`run(x)` filters along the last axis, from the steady state of the first sample."""
    if literal(padtype) not in ("odd", "even", "constant", None):
        raise ValueError("padtype must be 'even', 'odd', 'constant', or None.")
    x, padlen = np.swapaxes(x, axis, -1), 0 if padtype is None else max(padlen, 0)
    n = x.shape[-1]
    if n <= padlen:
        raise ValueError("The length of the input vector x must be greater than padlen.")
    before, after = x[..., 1 : padlen + 1][..., ::-1], x[..., n - 1 - padlen : n - 1][..., ::-1]
    if padtype == "odd":
        before, after = 2 * x[..., :1] - before, 2 * x[..., -1:] - after
    elif padtype == "constant":
        before, after = x[..., :1] + np.zeros_like(before), x[..., -1:] + np.zeros_like(after)
    y = run(run(np.concatenate([before, x, after], -1))[..., ::-1])[..., ::-1]
    return np.swapaxes(y[..., padlen : padlen + n], axis, -1)


@composite(signal.filtfilt)
def filtfilt(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: str = "pad",
) -> Array:
    if literal(method) != "pad":
        raise NotImplementedError("use `method='pad'`")
    steady = lfilter_zi(b, a)

    def run(line: Array) -> Array:
        return lfilter(b, a, line, -1, steady * line[..., :1])[0]

    return _both_ways(run, x, axis, padtype, 3 * (len(steady) + 1) if padlen is None else padlen)


@composite(signal.sosfiltfilt)
def sosfiltfilt(
    sos: Array, x: Array, axis: int = -1, padtype: Any = "odd", padlen: Any = None
) -> Array:
    sos = _for_filtering(sos)
    steady = sosfilt_zi(sos)[(slice(None),) + (None,) * (x.ndim - 1)]
    if padlen is None:
        unused = min(int(np.sum(sos[:, 2] == 0)), int(np.sum(sos[:, 5] == 0)))
        padlen = 3 * (2 * len(sos) + 1 - unused)

    def run(line: Array) -> Array:
        return sosfilt(sos, line, -1, steady * line[..., :1])[0]

    return _both_ways(run, x, axis, padtype, padlen)
