"""The functions whose outcome a tie decides, and what counts as a tie for each.

A *tie* is a test of a varying value that nearby points may not pass in the same way:

    if weight != 0:           # at weight == 0 no neighbour skips the term,
        total += weight * x   # so the path that is taken has lost the derivative

The functions that find ties are compiled like any rule, and dynamic calls run them as they are.
"""

from __future__ import annotations

import cmath
import math
import operator
import os
from typing import Any

import numpy as np

from s2s.ir.nodes import Value
from s2s.ir.ties import SLOPES, Count, Test
from s2s.ir.types import can_vary
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, constant
from s2s.runtime.refusals import real_power

THIN = 2e-5
"""A threshold up to this size stands for zero, as in `angle < 1e-9`."""
_BAND = 1e-9
"""A relative distance up to this stands for equality, as in `x < 1 + 1e-12`."""
_FINE_DECIMALS = 6
_BUILTINS = os.path.join(os.path.dirname(__file__), "python", "")


def equal(a: Array, b: Array) -> Array:
    return a == b


def level(a: Array, b: Array) -> Array:
    """Where the operands of `<` are equal, nearly so, or too small to tell from zero."""
    if is_literal(a) and not is_literal(b):
        return level(b, a)
    if np.ndim(a) == 0 and np.ndim(b) > 0:
        return level(b, a)
    if not is_literal(b) and np.ndim(b) == 0 and np.ndim(a) > 0:  # with no temporaries of floats
        reach = 2 * THIN if abs(b) <= 2 * THIN else _BAND * abs(b)
        return (a >= b - reach) & (a <= b + reach)
    if not is_literal(b):
        return (abs(a - b) <= _BAND * abs(b)) | (abs(a) + abs(b) <= 2 * THIN)
    if b == 0 or abs(b) == math.inf:
        return a == b
    return abs(a) <= abs(b) if abs(b) <= THIN else abs(a - b) <= _BAND * abs(b)


def close(a: Array, b: Array) -> Array:
    return abs(a - b) <= THIN * (1.0 + abs(b))


def close_to_any(a: Array, b: Array) -> Array:
    grid = np.sort(np.ravel(b))
    above = np.minimum(np.searchsorted(grid, a), len(grid) - 1)
    return close(a, grid[above]) | close(a, grid[np.maximum(above - 1, 0)])


def close_to_top(a: Array, _: Array) -> Array:
    return np.sum(close(a, np.max(a))) > 1


def close_to_bottom(a: Array, _: Array) -> Array:
    return np.sum(close(a, np.min(a))) > 1


def equal_or_missing(a: Array, b: Array) -> Array:
    return (a == b) | (a != a) | (b != b)


def undefined(a: Array, _: Array) -> Array:
    return ~np.isfinite(a)


def infinite(result: Array, _: Array) -> Array:
    """Unlike the others, it is given the result of the function."""
    return abs(result) == math.inf


def whole(a: Array, _: Array) -> Array:
    return (a % 1.0 == 0) | huge(a, _)


def huge(a: Array, _: Array) -> Array:
    """Where rounding to a whole number keeps so many digits that it makes a key."""
    return abs(a) > 10.0**_FINE_DECIMALS


def huge_quotient(a: Array, b: Array) -> Array:
    return abs(a) > 10.0**_FINE_DECIMALS * abs(b)


def among(a: Array, b: Array) -> Array:
    return np.isin(a, b)


def shared_top(a: Array, _: Array) -> Array:
    return np.sum(a == np.max(a)) > 1


def shared_bottom(a: Array, _: Array) -> Array:
    return np.sum(a == np.min(a)) > 1


def origin(a: Array, b: Array) -> Array:
    return (a == 0) & (b == 0)


def tiny(a: Array, _: Array) -> Array:
    """A quotient by so small a divisor has lost half the digits of its slope."""
    return abs(a) <= 1e-8


def unit(a: Array, _: Array) -> Array:
    return abs(a) == 1


def real(a: Array, _: Array) -> Array:
    return np.imag(a) == 0


def anywhere(a: Array, _: Array) -> bool:
    return True


def repeated(a: Array, _: Array) -> bool:
    return bool(np.any(np.diff(np.sort(np.ravel(a))) == 0))


_NEAR: dict[Any, Any] = {level: close, equal: close, among: close_to_any}
_NEAR |= {shared_top: close_to_top, shared_bottom: close_to_bottom}


def _each(kind: Count, tied: Any, places: tuple[int, ...], *functions: Any) -> dict[Any, Test]:
    near = _NEAR.get(tied) if kind is Count.ORDER else None
    return dict.fromkeys(functions, Test(kind, tied, places, near))


PICKING = {np.sort, np.argsort, np.partition, np.argpartition, np.median, np.quantile}
SPLITTING = (np.max, np.amax, np.min, np.amin)
"""At a tie these split the derivative, and those pick one entry. Together they may not cancel."""
_ROUNDING = _each(Count.KEY, anywhere, (0,), round, np.round, np.around)
_POWERS = _each(Count.STEEP, equal, (0,), real_power, operator.pow, np.power, math.pow)
_TESTS = {
    **_each(Count.EQUAL, equal, (0, 1), operator.eq, operator.ne, np.equal, np.not_equal),
    **_each(Count.EQUAL, None, (0, 1), np.array_equal, np.array_equiv),
    **_each(Count.TOLERANT, None, (0, 1), np.allclose, np.isclose, math.isclose, cmath.isclose),
    **_each(Count.EQUAL, among, (0, 1), np.isin, np.intersect1d),
    **_each(Count.EQUAL, real, (0,), np.isreal, np.iscomplex),
    **_each(Count.ORDER, among, (1, 0), np.searchsorted),
    **_each(Count.ORDER, among, (0, 1), np.digitize),
    **_each(Count.ORDER, whole, (0,), np.floor, np.ceil, math.floor, math.ceil),
    **_each(Count.ORDER, whole, (0,), int, np.trunc, math.trunc),
    **_each(Count.KEY, huge, (0,), np.rint, np.int64, np.int32),
    **_each(Count.KEY, huge_quotient, (0, 1), operator.floordiv, np.floor_divide),
    **_each(Count.KINK, repeated, (0,), *PICKING),
    **_each(Count.ORDER, shared_top, (0,), np.argmax),
    **_each(Count.ORDER, shared_bottom, (0,), np.argmin),
    **_each(Count.EQUAL, repeated, (0,), np.unique),
    **_each(Count.ORDER, level, (0, 1), operator.lt, operator.le, operator.gt, operator.ge),
    **_each(Count.ORDER, level, (0, 1), np.less, np.less_equal, np.greater, np.greater_equal),
    **_each(Count.ORDER, equal, (0,), np.sign, np.signbit, np.heaviside),
    **_each(Count.ORDER, equal, (1,), np.copysign, math.copysign),
    **_each(Count.KINK, equal, (0,), abs, operator.abs, np.absolute, np.fabs, math.fabs),
    **_each(Count.KINK, equal, (0,), np.linalg.norm, np.hypot, math.hypot),
    **_each(Count.STEEP, equal, (0,), np.sqrt, math.sqrt, cmath.sqrt, np.cbrt, math.cbrt),
    **_each(Count.STEEP, unit, (0,), np.arcsin, np.arccos, np.arccosh),
    **_each(Count.STEEP, unit, (0,), math.asin, math.acos, math.acosh),
    **_each(Count.POLE, equal, (1,), operator.truediv, np.divide),
    **_each(Count.POLE, equal, (0,), np.reciprocal, np.log),
    **_each(Count.KINK, repeated, (0,), *SPLITTING, np.std),
    **_each(Count.ORDER, origin, (0, 1), np.arctan2, math.atan2),
    **_each(Count.ORDER, equal, (0,), np.angle, cmath.phase),
    **_each(Count.KINK, equal, (0, 1), np.maximum, np.minimum),
    **_each(Count.KINK, equal_or_missing, (0, 1), np.fmax, np.fmin),
    **_each(Count.NAN, undefined, (0,), np.isnan, math.isnan, np.isfinite, math.isfinite),
    **_each(Count.NAN, undefined, (0,), np.nan_to_num, np.isinf, math.isinf),
}
CASTS = (np.ndarray.astype, np.astype, np.asarray, np.asanyarray, np.array)
TESTING = {*_TESTS, *_ROUNDING, *_POWERS, *CASTS}
_TAKING_TRUTH: dict[Any, int] = {
    **dict.fromkeys((np.any, np.all, np.count_nonzero, np.logical_not, np.bool_), 1),
    **dict.fromkeys((np.nonzero, np.flatnonzero, np.argwhere, np.where), 1),
    **dict.fromkeys((np.compress, np.extract), 1),
    **dict.fromkeys((np.logical_and, np.logical_or, np.logical_xor), 2),
}
TAKING_TRUTH = frozenset([*_TAKING_TRUTH, *CASTS])
DECIDING = {
    np.trim_zeros,
    np.real_if_close,
    np.poly,
    np.nan_to_num,
    np.nansum,
    np.nanmean,
    np.linalg.norm,
    np.linalg.slogdet,
    np.setdiff1d,
    np.union1d,
    np.setxor1d,
}
"""The functions whose composites test for the user."""


def predicate(*functions: Any, kind: Count = Count.UNSEEN, tied: Any = anywhere) -> None:
    """Functions without a derivative that test an array, by default in ways that are unseen."""
    constant(*functions)
    _TESTS.update(_each(kind, tied, (0,), *functions))
    TESTING.update(functions)


def truths_taken(fn: Any, dtype: Any) -> int:
    """How many leading arguments count only as zero or not, and so stand for `x != 0`."""
    return _TAKING_TRUTH[fn] if fn in _TAKING_TRUTH else int(_kind_named(dtype) == "b")


def _kind_named(dtype: Any) -> str:
    try:
        return np.dtype(dtype).kind if isinstance(dtype, (type, str, np.dtype)) else ""
    except (TypeError, ValueError):  # the call itself will raise
        return ""


def gap_between(test: Test, a: Array, b: Array) -> Array:
    """What a trial compares with a neighbour's, to move the first operand by the difference."""
    is_paired = test.tied is not among and (np.ndim(a) == 0 or np.ndim(b) == 0 or _fit(a, b))
    return a - b if is_paired else a


def _fit(a: Array, b: Array) -> bool:
    return all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))


def test_of(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Test | None:
    """The test that a call makes. Its options are Python's numbers, where those are known."""
    option = args[1] if len(args) > 1 else kwargs.get("decimals", kwargs.get("ndigits"))
    if fn in _ROUNDING:  # so fine a staircase makes a key, and is not meant as a step
        test = _ROUNDING[fn] if type(option) is int and option >= _FINE_DECIMALS else None
        test = _TESTS[np.rint] if option is None else test
    elif fn in CASTS:
        is_whole = _kind_named(args[1] if len(args) > 1 else kwargs.get("dtype")) in ("i", "u")
        test = _TESTS[np.rint] if is_whole else None
    elif fn in _POWERS:
        test = _POWERS[fn] if _may_be_fractional(option) else None
    else:
        test = _TESTS.get(fn)
    return test if test is not None and max(test.places) < len(args) else None


def _may_be_fractional(exponent: Any) -> bool:
    if isinstance(exponent, Value):
        return can_vary(exponent.type)
    is_real = isinstance(exponent, float | np.floating | np.ndarray) and np.isrealobj(exponent)
    return is_real and bool(np.any(np.trunc(exponent * 1.0) != exponent))


def passes_derivatives(fn: Any) -> bool:
    """Whether the operand of the test also goes into its result, as that of `abs` does."""
    test = _POWERS.get(fn) or _TESTS.get(fn)
    is_angle = fn in (np.arctan2, math.atan2, np.angle, cmath.phase)
    return fn is np.unique or is_angle or (test is not None and test.kind in SLOPES)


def decides_for_user(file: str) -> bool:
    """Whether the tests in a file of s2s are the user's: those of `max`, `any` and `in` are."""
    return file.startswith(_BUILTINS) and file.endswith(("builtins.py", "sequences.py"))
