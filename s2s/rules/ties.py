"""The functions whose outcome a tie decides, and what counts as a tie for each.

A *tie* is a test of a varying value that nearby points may not pass in the same way:

    if weight != 0:           # at weight == 0 no neighbour skips the term,
        total += weight * x   # so the path that is taken has lost the derivative

The functions that find ties are compiled like any rule, and dynamic calls run them as they are.
"""

from __future__ import annotations

import math
import operator
import os
from typing import Any

import numpy as np

from s2s.ir.ties import Count, Test
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array

THIN = 2e-5
"""A threshold up to this size stands for zero, as in `angle < 1e-9`."""
_FINE_DECIMALS = 6
_BUILTINS = os.path.join(os.path.dirname(__file__), "python", "")


def equal(a: Array, b: Array) -> Array:
    return a == b


def level(a: Array, b: Array) -> Array:
    """Where the operands of `<` are equal, or too small to tell from zero."""
    if is_literal(a) and not is_literal(b):
        return level(b, a)
    if not is_literal(b):
        return (a == b) | (abs(a) + abs(b) <= 2 * THIN)
    return abs(a) <= abs(b) if 0 < abs(b) <= THIN else a == b


def close(a: Array, b: Array) -> Array:
    return abs(a - b) <= THIN * (1.0 + abs(b))


def undefined(a: Array, _: Array) -> Array:
    return a != a


def anywhere(a: Array, _: Array) -> bool:
    return True


def repeated(a: Array, _: Array) -> bool:
    return bool(np.unique(a).size < np.size(a))


def _each(kind: Count, tied: Any, places: tuple[int, ...], *functions: Any) -> dict[Any, Test]:
    return dict.fromkeys(functions, Test(kind, tied, places))


_ROUNDING = _each(Count.EQUAL, anywhere, (0,), round, np.round, np.around)
_POWERS = _each(Count.KINK, equal, (0,), operator.pow, np.power, math.pow)
_TESTS = {
    **_each(Count.EQUAL, equal, (0, 1), operator.eq, operator.ne, np.equal, np.not_equal),
    **_each(Count.EQUAL, None, (0, 1), np.array_equal, np.array_equiv),
    **_each(Count.EQUAL, None, (0, 1), np.allclose, np.isclose, math.isclose),
    **_each(Count.EQUAL, equal, (0,), np.any, np.all, np.count_nonzero, np.logical_not, np.bool_),
    **_each(Count.EQUAL, equal, (0,), np.nonzero, np.flatnonzero, np.argwhere, np.where),
    **_each(Count.EQUAL, repeated, (0,), np.unique),
    **_each(Count.ORDER, level, (0, 1), operator.lt, operator.le, operator.gt, operator.ge),
    **_each(Count.ORDER, level, (0, 1), np.less, np.less_equal, np.greater, np.greater_equal),
    **_each(Count.ORDER, equal, (0,), np.sign, np.signbit, np.heaviside),
    **_each(Count.ORDER, equal, (1,), np.copysign, math.copysign),
    **_each(Count.KINK, equal, (0,), abs, operator.abs, np.absolute, np.fabs, math.fabs),
    **_each(Count.KINK, equal, (0,), np.linalg.norm, np.hypot, math.hypot, np.sqrt, math.sqrt),
    **_each(Count.KINK, equal, (0, 1), np.maximum, np.minimum, np.fmax, np.fmin),
    **_each(Count.NAN, undefined, (0,), np.isnan, math.isnan, np.isfinite, math.isfinite),
    **_each(Count.NAN, undefined, (0,), np.nan_to_num, np.nansum, np.nanmean),
}
TESTING = frozenset([*_TESTS, *_ROUNDING, *_POWERS])


def test_of(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Test | None:
    """The test that a call makes. Its options are Python's numbers, where those are known."""
    option = args[1] if len(args) > 1 else kwargs.get("decimals", kwargs.get("ndigits"))
    if fn in _ROUNDING:  # so fine a staircase makes a key, and is not meant as a step
        test = _ROUNDING[fn] if type(option) is int and option >= _FINE_DECIMALS else None
    elif fn in _POWERS:
        test = _POWERS[fn] if type(option) is float and not option.is_integer() else None
    else:
        test = _TESTS.get(fn)
    return test if test is not None and max(test.places) < len(args) else None


def passes_derivatives(fn: Any) -> bool:
    """Whether the operand of the test also goes into its result, as that of `abs` does."""
    return fn is np.unique or fn in _POWERS or fn in _TESTS and _TESTS[fn].kind is Count.KINK


def decides_for_user(file: str) -> bool:
    """Whether the tests in a file of s2s are the user's: those of `max`, `any` and `in` are."""
    return file.startswith(_BUILTINS) and file.endswith(("builtins.py", "sequences.py"))
