"""Peephole rewrites for `simplify`, each of which replaces one call: `a + -b` by `a - b`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.ir import indexing
from s2s.ir.builder import Builder
from s2s.ir.nodes import Call, Const, Value, is_const
from s2s.ir.types import INT, Number, Shape, assume_fills, broadcast
from s2s.runtime import helpers
from s2s.runtime.distributions import nan_unless

Maker = Callable[..., Call | None]
"""Finds the call, of one of the given functions, that made a value."""

_GUARDED = {
    helpers.guarded_mul: operator.mul,
    helpers.absorbing_mul: operator.mul,
    helpers.guarded_div: helpers.quiet_div,
}
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_PRODUCTS = (operator.mul, operator.truediv, helpers.quiet_div, *_GUARDED)


def rewrite(builder: Builder, maker: Maker, op: Call) -> Value | None:
    if op.fn is np.sum and op.backward and (negation := maker(op.args[0], operator.neg)):
        total = builder.call(np.sum, negation.args[0], *op.args[1:], **op.kwargs)
        return builder.call(operator.neg, total) if _is_signed(total) else None
    if op.kwargs or not all(isinstance(arg, Value) for arg in op.args):
        return None
    if not isinstance(op.results[0].type, Number):
        return None
    for attempt in (_folded, _identity, _signs, _unguarded, _without_spread, _retyped):
        found = attempt(builder, maker, op)
        if found is not None:
            return found
    return None


def _folded(builder: Builder, maker: Maker, op: Call) -> Value | None:
    is_simple = getattr(op.fn, "__module__", "") == operator.add.__module__ or op.fn in _PRODUCTS
    is_simple |= op.fn in (np.float64, np.float32)
    if op.fn in _COMPARISONS and op.args[0] is op.args[1] and _is_int(op.args[0]):
        return Const(op.fn(0, 0))
    if not is_simple or not all(isinstance(arg, Const) for arg in op.args):
        return None
    try:
        with np.errstate(all="raise"):
            return Const(op.fn(*(arg.value for arg in op.args)))
    except (ArithmeticError, ValueError, TypeError, IndexError):
        return None


def _is_int(value: Value) -> bool:
    return isinstance(value.type, Number) and value.type.kinds == INT.kinds


def _identity(builder: Builder, maker: Maker, op: Call) -> Value | None:
    fn, args, result = op.fn, op.args, op.results[0].number
    same: Value | None = None
    if fn is operator.add and is_const(args[1], 0) and not op.backward and _is_signed(args[0]):
        return None  # the idiom that turns -0.0 into 0.0
    if fn in (operator.add, operator.sub) and is_const(args[1], 0):
        same = args[0]
    elif fn in (operator.mul, operator.truediv, operator.pow) and is_const(args[1], 1):
        same = args[0]
    elif fn in (operator.add, operator.mul) and is_const(args[0], 0 if fn is operator.add else 1):
        same = args[1]
    elif fn in (operator.neg, np.transpose) and len(args) == 1 and (inner := maker(args[0], fn)):
        same = inner.args[0] if len(inner.args) == 1 and not inner.kwargs else None
    elif fn is nan_unless and isinstance(args[0], Const) and args[0].value:
        same = args[1] if args[1].number.shape == result.shape else None
    elif fn in (np.real, np.conj, np.sum, np.asarray, bool, float) and len(args) == 1:
        is_real = isinstance(args[0].type, Number) and args[0].number.dtype.kind != "c"
        same = args[0] if is_real and (fn is not np.sum or args[0].number.is_scalar) else None
    elif fn in (helpers.spread, helpers.unbroadcast, np.reshape) and len(args) == 2:
        is_known = isinstance(args[1].type, Shape) and bool(result.shape)
        return args[0] if is_known and args[0].number.shape == result.shape else None
    if same is None or not same.number.kinds <= result.kinds:
        return None
    return same if same.number.dtype == result.dtype else None


def _is_signed(value: Value) -> bool:
    return isinstance(value.type, Number) and value.number.dtype.kind in "fc"


def _signs(builder: Builder, maker: Maker, op: Call) -> Value | None:
    """Move a negation outwards until a sum absorbs it, and gather constant factors."""
    if len(op.args) != 2 or not all(isinstance(arg.type, Number) for arg in op.args):
        return None
    fn, (a, b) = op.fn, op.args
    left, right = (maker(v, operator.neg) if _is_signed(v) else None for v in (a, b))
    if fn in (operator.add, operator.sub) and right:
        return builder.call(operator.sub if fn is operator.add else operator.add, a, right.args[0])
    if fn is operator.add and left:
        return builder.call(operator.sub, b, left.args[0])
    if fn is operator.add and a is b and op.backward and _is_signed(a):
        return builder.call(operator.mul, 2.0, a)
    if not op.backward or fn not in _PRODUCTS:
        return None
    if fn is operator.mul and isinstance(a, Const):
        inner = maker(b, operator.mul)
        if inner and isinstance(inner.args[0], Const):
            return builder.call(fn, a.value * inner.args[0].value, inner.args[1])
        if right:
            return builder.call(fn, -a.value, right.args[0])
        if is_const(a, -1) and _is_signed(b):
            return builder.call(operator.neg, b)
    if left and (a.number.is_array or op.results[0].number.is_scalar):
        return builder.call(operator.neg, builder.call(fn, left.args[0], b))
    return None


def _is_ordinary(value: Value) -> bool:
    return isinstance(value, Const) and value.value != 0 and math.isfinite(abs(value.value))


def _unguarded(builder: Builder, maker: Maker, op: Call) -> Value | None:
    if op.fn in _GUARDED and any(map(_is_ordinary, op.args)):
        return builder.call(_GUARDED[op.fn], *op.args)
    if op.fn is helpers.quiet_div and _is_ordinary(op.args[1]):
        return builder.call(operator.truediv, *op.args)
    return None


def _retyped(builder: Builder, maker: Maker, op: Call) -> Value | None:
    """A seed of either precision has been folded to a constant, so its array has one dtype."""
    if op.fn is not helpers.spread or not isinstance(op.args[0], Const):
        return None
    return builder.call(op.fn, *op.args) if len(op.results[0].number.kinds) > 1 else None


def _without_spread(builder: Builder, maker: Maker, op: Call) -> Value | None:
    """Apply an elementwise operation to a value before it is broadcast, not after."""
    result, rule = op.results[0].number, op.rule
    is_entry = op.fn is operator.getitem and result.is_scalar
    if is_entry and (source := maker(op.args[0], helpers.spread)):
        scalar: Value = source.args[0]
        return scalar if scalar.number.is_scalar and scalar.number.dtype == result.dtype else None
    if rule.form != "elementwise" or rule.result != "fresh" or rule.operands != len(op.args):
        return None
    spreads = [maker(arg, helpers.spread) for arg in op.args]
    whole = next(
        (s for s in spreads if s and assume_fills(s.results[0].number.shape, result.shape)), None
    )
    if whole is None or op.fn in (np.copy, np.ndarray.copy):
        return None
    args: list[Any] = [s.args[0] if s else arg for s, arg in zip(spreads, op.args, strict=True)]
    smaller = builder.call(op.fn, *args)
    if smaller.number.dtype != result.dtype:
        return None
    if assume_fills(broadcast(arg.number.shape for arg in args), result.shape):
        return smaller
    return builder.call(helpers.spread, smaller, whole.args[1])


def narrow_write(maker: Maker, op: Call) -> None:
    """A write broadcasts its value by itself."""
    if op.fn in (helpers.add_at, operator.setitem) and isinstance(op.args[0].type, Number):
        if (source := maker(op.args[2], helpers.spread)) and indexing.is_basic(op.args[1]):
            op.args = (*op.args[:2], source.args[0])
