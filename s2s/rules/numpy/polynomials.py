"""`np.polyval` and its relatives. `short_series.py` has the calls that drop coefficients."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.rules.confirming import (
    declined,
    is_extreme,
)
from s2s.rules.queries import at_run_time, conj, literal
from s2s.rules.registry import Array, composite, general
from s2s.runtime.helpers import absorbing_mul, guarded_div, guarded_mul
from s2s.runtime.polynomials import horner, roots_of


def _plain(p: Any) -> Array:
    """A `poly1d` among the arguments changes the type of the result."""
    if isinstance(p, np.poly1d):
        at_run_time()
    return np.asarray(p)


def _derivative(p: Array) -> Array:
    return p[:-1] * np.arange(len(p) - 1, 0, -1, dtype=p.dtype)


def _power_sums(g: Array, x: Array, count: int) -> Array:
    """The sums of `g * x**k`, from the highest power down."""
    sums = np.zeros(count, np.result_type(g, x))
    terms = np.ravel(g).astype(sums.dtype)
    points = np.ravel(x)
    for k in range(count):
        terms = absorbing_mul(terms, points) if k else terms
        sums[count - 1 - k] = np.sum(terms)
    return sums


def _horner_adjoint(g: Array, out: Array, p: Array, x: Array) -> tuple[Array, Array]:
    return _power_sums(g, conj(x), len(p)), guarded_mul(g, conj(horner(_derivative(p), x)))


@general(
    horner, operands=2, core_axes=64, adjoint=_horner_adjoint, shape=lambda p, x: x.number.shape
)
def evaluate(d_p: Array, d_x: Array, out: Array, p: Array, x: Array) -> tuple[Array, Array]:
    return horner(d_p, x), guarded_mul(d_x, horner(_derivative(p), x))


@composite(np.polyval)
def polyval(p: Any, x: Any) -> Array:
    coefficients, points = _plain(p), _plain(x)
    if coefficients.ndim == 1:
        return horner(coefficients, points)
    total = np.zeros_like(points)
    for row in coefficients:
        total = total * points + row
    return total


def _aligned(a1: Any, a2: Any) -> tuple[Array, Array]:
    a, b = np.atleast_1d(_plain(a1)), np.atleast_1d(_plain(a2))
    length = max(len(a), len(b))
    return _padded(a, length), _padded(b, length)


def _padded(a: Array, length: int) -> Array:
    return np.concatenate([np.zeros((length - len(a), *a.shape[1:]), a.dtype), a])


@composite(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Array:
    a, b = _aligned(a1, a2)
    return a + b


@composite(np.polysub)
def polysub(a1: Any, a2: Any) -> Array:
    a, b = _aligned(a1, a2)
    return a - b


@composite(np.polyder)
def polyder(p: Any, m: int = 1) -> Array:
    order, result = int(literal(m)), _plain(p)
    if order < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(order):
        result = result[:-1] * np.arange(len(result) - 1, 0, -1)
    return result


@composite(np.polyint)
def polyint(p: Any, m: int = 1, k: Array = None) -> Array:
    order, result = int(literal(m)), _plain(p)
    if order < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    constants = np.zeros(1) if k is None else np.atleast_1d(k)
    if len(constants) != 1 and len(constants) < order:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in range(order):
        place = step % len(constants)
        raised = result / np.arange(len(result), 0, -1)
        result = np.concatenate([raised, constants[place : place + 1]])
    return result


@composite(np.poly)
def poly(seq_of_zeros: Array) -> Array:
    zeros = np.atleast_1d(seq_of_zeros)
    if zeros.ndim > 1:
        if zeros.ndim > 2 or zeros.shape[0] != zeros.shape[1] or not len(zeros):
            raise ValueError("input must be 1d or non-empty square 2d array.")
        if not np.all(np.isfinite(zeros)):
            raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
        return _characteristic(zeros)
    if not len(zeros):
        return 1.0
    result = np.zeros(len(zeros) + 1, np.result_type(zeros, 0.0))
    result[0] = 1.0
    for zero in zeros:
        result[1:] = result[1:] - zero * result[:-1]
    if np.iscomplexobj(zeros) and np.all(np.sort(zeros) == np.sort(np.conj(zeros))):
        return result.real.copy()
    return result


def _characteristic(a: Array) -> Array:
    """Berkowitz's recurrence. Unlike the eigenvalues, it is smooth where they repeat."""
    result = np.ones(1, np.result_type(a, 0.0))
    for k in range(len(a)):
        factor = np.ones(k + 2, result.dtype)
        factor[1] = -a[k, k]
        column = a[:k, k]
        for power in range(k):
            factor[power + 2] = -(a[k, :k] @ column)
            column = a[:k, :k] @ column
        result = np.convolve(result, factor)[: k + 2]
    return result


_polyfit = inspect.unwrap(np.polyfit)


@composite(np.polyfit)
def polyfit(x: Any, *args: Any, **options: Any) -> Any:
    """NumPy's own source, which compiles once it is out of its dispatcher."""
    fit = _polyfit(x, *args, **options)
    return declined(fit, np.polyfit, x, *args, **options) if is_extreme(x) else fit


def _roots_adjoint(g: Array, out: Array, p: Array, roots: Array) -> Array:
    return -_power_sums(guarded_div(g, conj(horner(_derivative(p), out))), conj(out), len(p))


@general(roots_of, core_axes=1, adjoint=_roots_adjoint, shape=lambda p, roots: roots.number.shape)
def move_roots(d_p: Array, out: Array, p: Array, roots: Array) -> Array:
    return -guarded_div(horner(d_p, out), horner(_derivative(p), out))


def long_division(u: Array, v: Array) -> tuple[Array, Array]:
    """The quotient, and a remainder as long as `u`."""
    rest = u.astype(np.result_type(u, v, 0.0))
    quotient = np.zeros(max(len(u) - len(v) + 1, 1), rest.dtype)
    for k in range(len(u) - len(v) + 1):
        quotient[k] = rest[k] / v[0]
        rest[k : k + len(v)] -= quotient[k] * v
    return quotient, rest
