"""Operators, casts, comparisons and the guarded products of generated code."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.ir.builder import broadcast_shape
from s2s.ir.nodes import Const, Tree, Value
from s2s.rules.queries import conj, is_literal
from s2s.rules.registry import Array, Partials, composite, constant, elementwise, linear, optional
from s2s.rules.shapes import is_number, same_shape
from s2s.runtime.elementary import harmless_divisor
from s2s.runtime.helpers import absorbing_mul, guarded_div, guarded_mul, quiet_div, quiet_power
from s2s.runtime.refusals import real_power


@elementwise(operator.add, np.add)
def add(out: Array, a: Array, b: Array) -> Partials:
    return 1.0, 1.0


@elementwise(operator.sub, np.subtract)
def subtract(out: Array, a: Array, b: Array) -> Partials:
    return 1.0, -1.0


@elementwise(operator.neg, np.negative)
def negative(out: Array, a: Array) -> Array:
    return -1.0


@elementwise(operator.pos, np.positive)
def positive(out: Array, a: Array) -> Array:
    return 1.0


@elementwise(guarded_mul, absorbing_mul, absorbs=True)
@elementwise(operator.mul, np.multiply)
def multiply(out: Array, a: Array, b: Array) -> Partials:
    return b, a


@elementwise(operator.truediv, np.divide, singular=True)
def divide(out: Array, a: Array, b: Array) -> Partials:
    return 1.0 / b, -(out / b)


@elementwise(quiet_div, singular=True)
def divide_quietly(out: Array, a: Array, b: Array) -> Partials:
    return quiet_div(1.0, b), -quiet_div(out, b)


@elementwise(guarded_div, absorbs=True, singular=True)
def divide_unless_zero(out: Array, a: Array, b: Array) -> Partials:
    # A derivative is divided by `b` before it meets `out`, since `out / b` may underflow.
    return quiet_div(1.0, b), -quiet_div(out, harmless_divisor(a, b))


@elementwise(harmless_divisor)
def same_divisor(out: Array, a: Array, b: Array) -> Partials:
    return None, 1.0


def _power_slope(x: Array, y: Array) -> Array:
    if not is_literal(y) or np.iscomplexobj(y):
        return absorbing_mul(y * 1.0, quiet_power(x, y - 1))
    if y == 0:
        return None
    if y == 1:
        return 1.0
    if y == 2:
        return 2.0 * x
    return float(y) * (x ** (y - 1) if y > 1 else quiet_power(x, y - 1))


@elementwise(real_power, singular=True, checks=True)
@elementwise(operator.pow, np.power, np.float_power, quiet_power, singular=True)
def power(out: Array, x: Array, y: Array) -> Partials:
    # At a base of 0 the result is flat in the exponent, so take the logarithm of 1 there.
    base = x + (x == 0)
    log = np.log(base + 0j if np.iscomplexobj(out) else base)
    return _power_slope(x, y), out * log if is_literal(x) else guarded_mul(out, log)


def may_turn_complex(base: Value, exponent: Value) -> bool:
    """Whether `**` may get a negative number and a fraction that are Python's own."""
    kinds = [{k.dtype.kind for k in v.number.kinds if k.form == "python"} for v in (base, exponent)]
    if any(value.number.dtype.kind == "c" for value in (base, exponent)):
        return False
    if not kinds[0] - {"b"} or "f" not in kinds[1]:
        return False
    is_whole = isinstance(exponent, Const) and exponent.value % 1 == 0
    return not is_whole and not (isinstance(base, Const) and base.value >= 0)


@elementwise(operator.mod, np.remainder)
def remainder(out: Array, a: Array, b: Array) -> Partials:
    return 1.0, -(a // b)


@composite(divmod, np.divmod)
def quotient_and_remainder(a: Array, b: Array, /) -> Partials:
    return a // b, a % b


@elementwise(abs, operator.abs, np.absolute, np.fabs)
def absolute(out: Array, a: Array) -> Array:
    return conj(a) / (out + (out == 0)) if np.iscomplexobj(a) else np.sign(a)


@elementwise(np.sign, accepts=lambda a: all(kind.dtype.kind != "c" for kind in a.number.kinds))
def sign(out: Array, a: Array) -> Array:
    return None


@composite(np.sign)
def complex_sign(x: Array, /) -> Array:
    if not np.iscomplexobj(x):
        raise NotImplementedError("its argument is not a number or an array of numbers")
    size = np.abs(x)
    return x * (size != 0) / (size + (size == 0))


@elementwise(np.real, result="shared")
def real(out: Array, val: Array) -> Array:
    return 1.0


@elementwise(np.imag, result="shared")
def imag(out: Array, val: Array) -> Array:
    return -1j if np.iscomplexobj(val) else None


@linear(np.conj, shape=broadcast_shape)
def conjugate(g: Array, a: Array) -> Array:
    return conj(g)


@elementwise(np.where, selects=True)
def where(out: Array, condition: Array, x: Array, y: Array, /) -> Partials:
    chosen = condition if np.result_type(condition) == np.bool_ else condition != 0
    return None, chosen, np.logical_not(chosen)


def _has_no_axes(value: Value, *_: Tree) -> bool:
    return not value.number.shape


@elementwise(float, complex, accepts=_has_no_axes)
@elementwise(np.ndarray.item, accepts=_has_no_axes)
@elementwise(np.float16, np.float32, np.float64, np.longdouble, result="shared")
@elementwise(np.complex64, np.complex128, result="shared")
def cast(out: Array, a: Array, /) -> Array:
    return 1.0


@composite(np.ndarray.item)
def item(a: Array, /, *position: Any) -> Array:
    if len(position) > 1:
        return a[position].item()
    if not position:
        return np.reshape(a, ()).item()
    return (a[position[0]] if isinstance(position[0], tuple) else np.ravel(a)[position[0]]).item()


@composite(complex)
def complex_from_parts(real: Array = 0.0, imag: Array = 0.0) -> Array:
    return complex(real + 1j * imag)


@composite(np.complex128)
def double_from_parts(x: Array = 0.0, y: Array = 0.0, /, **named: Any) -> Array:
    if named:  # though the signature of older versions has them
        raise TypeError("complex128() takes no keyword arguments")
    return np.complex128(x + 1j * y)


@elementwise(np.ndarray.astype, operands=1, accepts=lambda *_, copy=None, **__: copy is None)
def astype(out: Array, a: Array, dtype: Any, *, casting: str = "unsafe", copy: Any = None) -> Array:
    return 1.0


@composite(np.ndarray.astype, np.astype)
def astype_or_same(
    a: Array, /, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Array:
    if order != "K" or casting != "unsafe":
        return np.asarray(
            a.astype(dtype, casting=casting) if copy or a.dtype != np.dtype(dtype) else a,
            None,
            order,
        )
    return a if not copy and a.dtype == np.dtype(dtype) else a.astype(dtype)


@elementwise(np.copy, np.ndarray.copy, shape=same_shape)
def copy(out: Array, a: Array, order: str = "K") -> Array:
    return 1.0


@elementwise(np.asarray, np.asanyarray, result="shared", accepts=lambda a, *_, **__: is_number(a))
def asarray(out: Array, a: Array, dtype: Any = None, order: Any = None) -> Array:
    return 1.0


constant(
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
    *(operator.and_, operator.or_, operator.xor, operator.invert, operator.not_),
    *(operator.lshift, operator.rshift, operator.floordiv, operator.index),
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
    *(np.floor, np.ceil, np.trunc, np.rint, np.floor_divide, np.signbit, np.spacing),
    *(np.isnan, np.isinf, np.isfinite, np.isposinf, np.isneginf, np.isreal, np.iscomplex),
    *(np.gcd, np.lcm, optional(np, "fix")),
    shape=broadcast_shape,
)
constant(np.round, np.around, shape=same_shape)
constant(np.int8, np.int16, np.int32, np.int64, np.intp, np.bool_, shape=same_shape)
constant(np.uint8, np.uint16, np.uint32, np.uint64, shape=same_shape)
constant(int, bool, round, accepts=lambda *args, **_: all(map(is_number, args)))
