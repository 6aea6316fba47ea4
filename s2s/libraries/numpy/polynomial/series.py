"""`np.polynomial`. Its own source is differentiated, but kept from dropping zero coefficients."""

from __future__ import annotations

import operator
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.polynomial import (
    chebyshev,
    hermite,
    hermite_e,
    laguerre,
    legendre,
    polynomial,
    polyutils,
)

from s2s.dynamic.functions import run_rewritten
from s2s.extend.tracking import Level, replaces, varies
from s2s.ir.nodes import Value
from s2s.ir.primitive import Function
from s2s.ir.types import Number
from s2s.libraries.numpy.short_series import arguments, shortened, whole, without_fixed_zeros
from s2s.rules.queries import at_run_time
from s2s.rules.registry import Array, composite, constant, optional
from s2s.rules.shapes import array_type, length_of

_BASES = {
    "poly": polynomial,
    "cheb": chebyshev,
    "leg": legendre,
    "lag": laguerre,
    "herm": hermite,
    "herme": hermite_e,
}
(_SERIES,) = np.polynomial.Polynomial.__bases__
_keeps_zeros = ContextVar("keeps_zeros", default=False)


def in_every_basis(*patterns: str) -> list[Function]:
    names = [(module, p.format(basis)) for basis, module in _BASES.items() for p in patterns]
    return [getattr(module, name) for module, name in names if hasattr(module, name)]


_PRODUCTS = in_every_basis("{}mul")


@replaces(polyutils.trimseq)
def trimseq(level: Level, fn: Function, seq: Array) -> Array:
    return seq if _keeps_zeros.get() else shortened(level, fn(seq), seq)


def _operand(level: Level, series: Any, is_trimmed: bool) -> Any:
    series = whole(without_fixed_zeros(level, series, -1) if is_trimmed else series)
    if np.shape(series) in ((), (1,)) and not np.any(series) and varies(level, series):
        # NumPy has short cuts for the series [0], in which its derivative would be lost.
        return level.call(np.append, series, np.zeros(1, np.result_type(np.asarray(series))))
    return series


def _define_arithmetic(functions: list[Function], operands: int, is_trimmed: bool) -> None:
    @replaces(*functions)
    def with_zeros_kept(level: Level, fn: Function, *args: Any, **kwargs: Any) -> Array:
        given, is_inner = arguments(fn, args, kwargs), _keeps_zeros.get()
        if fn in _PRODUCTS and any(not np.any(c) and not varies(level, c) for c in given):
            return fn(*given)  # a product with the constant 0, from which Horner's scheme starts
        plain = None if is_inner else fn(*given)
        given[:operands] = [_operand(level, series, is_trimmed) for series in given[:operands]]
        token = _keeps_zeros.set(True)
        try:
            full = run_rewritten(level, fn, tuple(given), {})
        finally:
            _keeps_zeros.reset(token)
        return full if is_inner else shortened(level, plain, full)


_define_arithmetic(in_every_basis("{}add", "{}sub", "{}mul"), 2, is_trimmed=True)
_define_arithmetic(in_every_basis("{}mulx", "{}pow", "{}2poly", "poly2{}"), 1, is_trimmed=True)
_define_arithmetic(in_every_basis("{}der", "{}int"), 1, is_trimmed=False)


@replaces(*in_every_basis("{}val"))
def evaluate(level: Level, fn: Function, x: Any, c: Any, tensor: bool = True) -> Any:
    return run_rewritten(level, fn, (x, whole(c), tensor), {})


def _mapped(x: Any, old: Any, new: Any) -> Any:
    offset, scale = polyutils.mapparms(old, new)
    return offset + scale * x


@replaces(polyutils.mapdomain)
def mapdomain(level: Level, fn: Function, x: Any, old: Any, new: Any) -> Any:
    """NumPy would put a series, which is being composed with another, in an array of objects."""
    return run_rewritten(level, _mapped if isinstance(x, _SERIES) else fn, (x, old, new), {})


# Where nothing was dropped, the source of these compiles as it stands.
for _function in in_every_basis("{}val"):
    composite(_function)(_function)


for _function in in_every_basis("{}val2d", "{}val3d", "{}grid2d", "{}grid3d"):
    if hasattr(_function, "__wrapped__"):  # it only looks for overrides, then calls its source
        composite(_function)(_function.__wrapped__)


@composite(optional(polyutils, "_valnd"))
def at_points(val_f: Any, c: Array, *args: Any) -> Array:
    for k in range(len(args)):
        if np.shape(args[k]) != np.shape(args[0]):
            raise ValueError("the coordinates differ in shape")
        c = val_f(np.asarray(args[k]), c, tensor=k == 0)
    return c


@composite(optional(polyutils, "_as_int"))
def as_int(x: Any, desc: str) -> int:
    return operator.index(x)


def _nodes_and_weights(deg: Value) -> tuple[Number, Number]:
    vector = array_type(float, (length_of(deg),))
    return vector, vector


constant(*in_every_basis("{}gauss"), infer=_nodes_and_weights)


def _floats(values: Any) -> Array:
    array = np.array(values, ndmin=1)
    if array.ndim != 1 or array.size == 0:
        raise ValueError("Coefficient array is empty or not 1-d")
    return array if np.issubdtype(array.dtype, np.inexact) else array.astype(float)


def _interval(ends: Any) -> Array:
    if len(array := _floats(ends)) != 2:
        raise ValueError("Domain or window has wrong number of elements.")
    return array


@composite(np.polynomial.Polynomial.__init__)
def new_whole_series(
    self: Any, coef: Any, domain: Any = None, window: Any = None, symbol: str = "x"
) -> None:
    if not isinstance(symbol, str) or not symbol.isidentifier() or np.asarray(coef).dtype == bool:
        at_run_time()
    self.coef = _floats(coef)
    if domain is not None:
        self.domain = _interval(domain)
    if window is not None:
        self.window = _interval(window)
    self._symbol = symbol


@composite(polyutils.mapdomain)
def mapped_numbers(x: Array, old: Any, new: Any) -> Array:
    return _mapped(x if np.isscalar(x) else np.asarray(x), old, new)


@replaces(np.polynomial.Polynomial.__init__)
def new_series(level: Level, fn: Function, self: Any, coef: Any, *args: Any, **kwargs: Any) -> None:
    full = whole(coef)
    run_rewritten(level, fn, (self, full, *args), kwargs)
    if full is not coef:
        self.coef = shortened(level, self.coef[: len(coef)], self.coef)
