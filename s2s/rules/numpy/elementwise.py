"""The less common elementwise functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.ir.builder import broadcast_shape
from s2s.rules.confirming import (
    confirmed,
)
from s2s.rules.queries import along, conj, literal
from s2s.rules.registry import Array, Partials, composite, constant, elementwise
from s2s.runtime.elementary import bessel_i, binary_exponent, sinc_derivative
from s2s.runtime.helpers import absorbing_mul, guarded_div, guarded_mul, quiet_div


@elementwise(np.sinc)
def sinc(out: Array, x: Array) -> Array:
    return sinc_derivative(x, 1)


@elementwise(sinc_derivative, operands=1)
def next_sinc_derivative(out: Array, x: Array, order: int) -> Array:
    return sinc_derivative(x, order + 1)


@elementwise(np.i0, overflows=True)
def i0(out: Array, x: Array) -> Array:
    return bessel_i(x, 1)


@elementwise(bessel_i, operands=1)
def bessel(out: Array, x: Array, order: int) -> Array:
    return 0.5 * (bessel_i(x, order - 1) + bessel_i(x, order + 1))


@composite(np.kaiser)
def kaiser(M: int, beta: Array) -> Array:
    if M == 1:
        return np.ones(1)
    middle = (M - 1) / 2.0
    return np.i0(beta * np.sqrt(1.0 - ((np.arange(M) - middle) / middle) ** 2)) / np.i0(beta * 1.0)


@elementwise(np.angle, singular=True)
def angle(out: Array, z: Array, deg: bool = False) -> Array:
    if not np.iscomplexobj(z):
        return None
    length = np.abs(z)
    slope = -1j * absorbing_mul(guarded_div(conj(z), length), quiet_div(1.0, length))
    return slope * (180.0 / math.pi) if deg else slope


@composite(np.unwrap)
def unwrap(p: Array, discont: Any = None, axis: int = -1, *, period: Array = 2 * np.pi) -> Array:
    steps = np.diff(p, 1, axis)
    turns = np.floor(np.abs(steps) / period + 0.5)
    turns = turns - (np.abs(steps) == (turns - 0.5) * period)  # half a turn keeps its sign
    if discont is not None:
        turns = turns * (np.abs(steps) >= discont)
    result = np.array(p, np.result_type(steps, period))
    later = along(literal(axis), slice(1, None))
    result[later] = result[later] - guarded_mul(np.cumsum(np.sign(steps) * turns, axis), period)
    if np.ndim(period) == 0 and period == -np.inf:
        return confirmed(result, np.unwrap, p, discont, axis, period=period)
    return result


@elementwise(np.heaviside, selects=True)
def heaviside(out: Array, x1: Array, x2: Array) -> Partials:
    return None, x1 == 0


@elementwise(np.copysign)
def copysign(out: Array, x1: Array, x2: Array) -> Partials:
    return np.sign(x1) * np.sign(out), None


@elementwise(np.nextafter, math.nextafter)
def nextafter(out: Array, x1: Array, x2: Array) -> Partials:
    return 1.0, None


@elementwise(np.fmod, math.fmod, math.remainder)
def fmod(out: Array, x1: Array, x2: Array) -> Partials:
    return 1.0, np.rint((out - x1) / x2)


@elementwise(np.ldexp)
def ldexp(out: Array, x1: Array, x2: Array) -> Partials:
    return np.ldexp(np.result_type(out).type(1), x2), None


@composite(np.modf)
def modf(x: Array, /) -> Partials:
    is_whole = np.abs(x) >= np.float64(2**53)  # so are its neighbours, and it moves with them
    return np.fmod(np.where(is_whole, 0.0, x), 1.0), np.where(is_whole, x, np.trunc(x * 1.0))[()]


constant(binary_exponent, shape=broadcast_shape)


@composite(np.frexp)
def frexp(x: Array, /) -> Partials:
    exponent = binary_exponent(x)
    return np.ldexp(x, -exponent), exponent


@elementwise(np.nan_to_num, selects=True, accepts=lambda x: x.number.dtype.kind != "c")
def nan_to_num(out: Array, x: Array) -> Array:
    return np.isfinite(x)


def _finite(x: Array, nan: Array, posinf: Array, neginf: Array) -> Array:
    dtype = np.result_type(x)
    high = np.asarray(np.finfo(dtype).max if posinf is None else posinf, dtype)
    low = np.asarray(np.finfo(dtype).min if neginf is None else neginf, dtype)
    others = np.where(np.isnan(x), np.asarray(nan, dtype), np.where(x > 0, high, low))
    return np.where(np.isfinite(x), x, others)


@composite(np.nan_to_num)
def nan_to_num_with_options(
    x: Array, copy: bool = True, nan: Array = 0.0, posinf: Array = None, neginf: Array = None
) -> Array:
    if np.iscomplexobj(x):
        real, imag = [_finite(part, nan, posinf, neginf) for part in (np.real(x), np.imag(x))]
        result = real + 1j * imag
    else:
        result = _finite(x, nan, posinf, neginf) if np.result_type(x).kind == "f" else np.array(x)
    if not copy and isinstance(x, np.ndarray):
        x[...] = result
        result = x
    return result if np.ndim(result) else result[()]


@composite(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    a = np.asarray(a)
    if not np.iscomplexobj(a):
        return a
    limit = float(np.finfo(a.dtype).eps) * tol if tol > 1 else tol
    return a.real if np.all(np.abs(a.imag) < limit) else a
