"""The polynomial functions that drop the highest coefficients when these are zero.

A coefficient that is zero still has a derivative, which the shortened series cannot carry. So that
series is poisoned, and the whole one is kept beside it for the next polynomial function.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from s2s.dynamic import blame
from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.primitives import by_rule
from s2s.extend.tracking import Level, as_array, replaces, signature_of, varies
from s2s.ir.primitive import Function
from s2s.rules.numpy.polynomials import long_division
from s2s.rules.registry import Array
from s2s.runtime.polynomials import roots_of

_WHOLE: dict[int, tuple[Array, Array]] = {}
"""For a shortened series, its entries at that time and the series with nothing dropped."""
_VIEWS = weakref.WeakValueDictionary[int, Array]()
"""The shortened series that are copies here, where NumPy's are views of the program's array."""
_WHY = (
    "its highest coefficient is 0 here, so NumPy drops it together with its derivative.\n"
    "The result can be evaluated, but not read. If that coefficient is always 0, leave it out."
)


def shortened(level: Level, short: Array, full: Array) -> Array:
    """NumPy's result `short`, given the same series `full` with its derivative."""
    if np.shape(short) == np.shape(full):
        return full
    short = np.array(short)
    origin = blame.origin_here("a polynomial of reduced degree", _WHY, [])
    for each in level.lineage:
        if each.reaches([full]):
            each.table.poison(short, origin)
    _WHOLE[id(short)] = short.copy(), level.call(np.copy, full)
    weakref.finalize(short, _WHOLE.pop, id(short), None)
    return short


def whole(series: Any) -> Any:
    """The series before it was shortened, unless it has been written to since."""
    entries, full = _WHOLE.get(id(series), (None, series))
    return full if entries is not None and np.array_equal(entries, series, True) else series


def without_fixed_zeros(level: Level, series: Any, top: int) -> Any:
    """A list of coefficients, less the constant zeros at the end that has the index `top`."""
    while isinstance(series, list | tuple) and len(series) > 1:
        if np.any(series[top]) or varies(level, series[top]):
            break
        series = series[:-1] if top else series[1:]
    return series


def arguments(fn: Function, args: Any, kwargs: Any) -> list[Any]:
    bound = signature_of(fn).bind(*args, **kwargs)
    bound.apply_defaults()
    return list(bound.args)


def _vector(level: Level, series: Any) -> Array:
    series = whole(series.coeffs if isinstance(series, np.poly1d) else series)
    return level.call(np.atleast_1d, as_array(level, series))


def _factor(level: Level, series: Any) -> Array:
    if not varies(level, series):
        return np.poly1d(series).coeffs
    return _vector(level, without_fixed_zeros(level, series, 0))


def _like(level: Level, plain: Any, full: Array) -> Any:
    if isinstance(plain, np.poly1d):
        return level.call(np.poly1d, full)
    return shortened(level, plain, full)


def _composed(p: Array, inner: Any) -> Any:
    total = np.poly1d(p[:1])
    for coefficient in p[1:]:
        total = total * inner + coefficient
    return total


@replaces(np.polyval)
def polyval(level: Level, fn: Function, p: Any, x: Any) -> Any:
    p = as_array(level, whole(p.coeffs if isinstance(p, np.poly1d) else p))
    if isinstance(x, np.poly1d) and p.ndim == 1 and len(p):
        if not np.isfinite(x.coeffs).all():
            raise NotImplementedError("a coefficient of the inner polynomial is not finite")
        return run_rewritten(level, _composed, (p, x), {})
    if type(x) is np.ndarray or np.isscalar(x):
        compiled = level.fragment(fn, (p, x), {}, False)
        if isinstance(compiled, tuple):
            return compiled[0]
    return level.by_kind(fn, (p, x), {})


@replaces(np.polyadd, np.polysub, np.polyder, np.polyint)
def linear_in_series(level: Level, fn: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments(fn, args, kwargs)
    count = 2 if fn in (np.polyadd, np.polysub) else 1
    series = [_vector(level, p) for p in given[:count]]
    return _like(level, fn(*given), by_rule(level, fn, (*series, *given[count:]), {}))


@replaces(np.polymul)
def polymul(level: Level, fn: Function, a1: Any, a2: Any) -> Any:
    return _like(level, fn(a1, a2), level.call(np.convolve, _factor(level, a1), _factor(level, a2)))


@replaces(np.polydiv)
def polydiv(level: Level, fn: Function, u: Any, v: Any) -> Any:
    quotient, remainder = fn(u, v)
    dividend, divisor = _vector(level, u), level.call(np.atleast_1d, as_array(level, v))
    full, rest = level.call(long_division, dividend, divisor)
    length = max(len(divisor) - 1, np.size(remainder))  # the division cancels what is above that
    return _like(level, quotient, full), _like(level, remainder, rest[-length:])


def _with_roots_at_zero(p: Array, found: Array, count: int) -> Array:
    """Of `count` roots at 0, one moves with the highest coefficient that is 0, if no other does."""
    moved = roots_of(p, found)
    for dropped in range(1, count):
        moved[-count] += roots_of(p[:-dropped], found[-1:])[0]
    return moved


@replaces(np.roots)
def roots(level: Level, fn: Function, p: Any) -> Array:
    found, p = fn(p), _vector(level, p)
    if not np.isfinite(p).all():
        raise NotImplementedError("a coefficient is not finite")
    if len(found) > 1 and not p[-2:].any():
        return level.call(_with_roots_at_zero, p, found, int(np.argmax(p[::-1] != 0)))
    return level.call(roots_of, p, found)


@replaces(np.poly1d.__init__)
def new_poly1d(
    level: Level, fn: Function, self: Any, c_or_r: Any, r: bool = False, variable: Any = None
) -> None:
    fn(self, c_or_r, r, variable)
    if not isinstance(c_or_r, np.poly1d):
        full = _factor(level, level.call(np.poly, c_or_r) if r else c_or_r)
        is_view = isinstance(c_or_r, np.ndarray) and np.may_share_memory(self.coeffs, c_or_r)
        self._coeffs = shortened(level, self._coeffs, full)
        if is_view and self.coeffs is not full:
            _VIEWS[id(self.coeffs)] = self.coeffs


def _define_scaling(operation: Function, *functions: Function) -> None:
    @replaces(*functions)
    def scaled(level: Level, fn: Function, self: Any, *other: Any) -> Any:
        if not all(map(np.isscalar, other)):
            return run_rewritten(level, fn, (self, *other), {})
        return level.call(np.poly1d, level.call(operation, whole(self.coeffs), *other))


_define_scaling(np.multiply, np.poly1d.__mul__, np.poly1d.__rmul__)
_define_scaling(np.divide, np.poly1d.__truediv__)
_define_scaling(np.negative, np.poly1d.__neg__)


@replaces(np.poly1d.__getitem__)
def get_coefficient(level: Level, fn: Function, self: Any, val: int) -> Any:
    full = whole(self.coeffs)
    if not 0 <= val < len(full):
        return fn(self, val)
    return level.call(np.take, full, len(full) - 1 - val)


@replaces(np.poly1d.__setitem__)
def set_coefficient(level: Level, fn: Function, self: Any, key: int, val: Any) -> None:
    full = _vector(level, self)
    if key < 0 or (key < len(full) and full is self.coeffs):
        run_rewritten(level, fn, (self, key, val), {})
        return
    if key < len(self.coeffs) and id(self.coeffs) in _VIEWS:
        raise NotImplementedError("it writes to the array that it was made from. Pass it a copy")
    padded = level.call(np.polyadd, full, np.zeros(key + 1, full.dtype))
    level.call(np.put, padded, len(padded) - 1 - key, val)
    self._coeffs = shortened(level, padded[-max(len(self.coeffs), key + 1) :], padded)
