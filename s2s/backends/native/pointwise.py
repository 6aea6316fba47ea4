"""Formulas for operations that work entry by entry."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.backends.native.code import NotNative, minus, plus
from s2s.backends.native.tensors import ZEROS, Arrays, Index, Tensor, formula, literal, scalar
from s2s.backends.native.translations import require_tensors
from s2s.runtime import elementary, helpers, integers
from s2s.runtime.refusals import real_power

_SLOW = 8
_ARITHMETIC: dict[Any, str] = {
    **dict.fromkeys((operator.add, np.add), "({0} + {1})"),
    **dict.fromkeys((operator.sub, np.subtract), "({0} - {1})"),
    **dict.fromkeys((operator.mul, np.multiply), "({0} * {1})"),
    **dict.fromkeys((operator.truediv, np.divide, helpers.quiet_div), "({0} / {1})"),
    **dict.fromkeys((operator.floordiv, np.floor_divide), "({0} // {1})"),
    **dict.fromkeys((operator.mod, np.remainder), "({0} % {1})"),
    **dict.fromkeys((operator.neg, np.negative), "(-{0})"),
    **dict.fromkeys((operator.pos, np.positive, np.conj, operator.index), "{0}"),
    **dict.fromkeys((abs, operator.abs, np.absolute, np.fabs, math.fabs), "abs({0})"),
    np.square: "({0} * {0})",
    **dict.fromkeys((np.round, np.around), "np.rint({0})"),
    np.sign: "np.sign({0})",
    np.maximum: "choose(({0} >= {1}) | ({0} != {0}), {0}, {1})",
    np.minimum: "choose(({0} <= {1}) | ({0} != {0}), {0}, {1})",
    max: "choose({1} > {0}, {1}, {0})",
    min: "choose({1} < {0}, {1}, {0})",
    helpers.guarded_mul: "choose({0} == 0, 0.0, {0} * {1})",
    helpers.guarded_div: "choose({0} == 0, 0.0, {0} / {1})",
    helpers.absorbing_mul: "choose(({0} == 0) | ({1} == 0), 0.0, {0} * {1})",
    elementary.harmless_divisor: "choose(({0} == 0) & (not abs({1}) > 0), 1.0, {1})",
}
_BITWISE = {
    **dict.fromkeys((operator.and_, np.bitwise_and, np.logical_and), "({0} & {1})"),
    **dict.fromkeys((operator.or_, np.bitwise_or, np.logical_or), "({0} | {1})"),
    **dict.fromkeys((operator.xor, np.bitwise_xor, np.logical_xor), "({0} ^ {1})"),
    **dict.fromkeys((operator.not_, np.logical_not), "(not {0})"),
    **dict.fromkeys((operator.invert, np.invert), "(~{0})"),
}
_TESTS = {
    **dict.fromkeys((operator.lt, np.less), "({0} < {1})"),
    **dict.fromkeys((operator.le, np.less_equal), "({0} <= {1})"),
    **dict.fromkeys((operator.gt, np.greater), "({0} > {1})"),
    **dict.fromkeys((operator.ge, np.greater_equal), "({0} >= {1})"),
    **dict.fromkeys((operator.eq, np.equal), "({0} == {1})"),
    **dict.fromkeys((operator.ne, np.not_equal), "({0} != {1})"),
    **dict.fromkeys((np.isnan, math.isnan), "({0} != {0})"),
    **dict.fromkeys((np.isinf, math.isinf), "(abs({0}) == np.inf)"),
    **dict.fromkeys((np.isfinite, math.isfinite), "(abs({0}) < np.inf)"),
}
_NUMPY = """exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan arcsin arccos arctan arctan2
    sinh cosh tanh arcsinh arccosh arctanh hypot logaddexp copysign floor ceil trunc rint fmax fmin
    reciprocal deg2rad rad2deg"""
_MATH = """exp expm1 log log2 log10 log1p sqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh
    acosh atanh hypot copysign erf erfc gamma lgamma"""
_FUNCTIONS = {getattr(np, name): f"np.{name}" for name in _NUMPY.split()}
_FUNCTIONS |= {getattr(math, name): f"math.{name}" for name in _MATH.split()}
_SPECIAL = {
    "erf": "math.erf({0})",
    "erfc": "math.erfc({0})",
    "gammaln": "math.lgamma({0})",
    "expit": "(1.0 / (1.0 + np.exp(-{0})))",
    "ndtr": "(0.5 * math.erfc(-0.7071067811865476 * {0}))",
}
_OF_THE_RUNTIME = {
    elementary.softplus_slope: "np.exp({0} - {1})",
    elementary.exp_share: "choose({0} == -np.inf, 0.0, 1.0 / (1.0 + np.exp({1} - {0})))",
    elementary.student_exponent: "(0.5 * ({1} + 1.0) * np.log1p({0} / {1}))",
    elementary.log1p_excess: (
        "choose({0} < 1e-4, {0} * {0} * (1 / 2 - {0} * (2 / 3 - 0.75 * {0})),"
        " np.log1p({0}) - {0} / (1.0 + {0}))"
    ),
}
_VECTORISED = {np.exp: "vector_exp", np.tanh: "vector_tanh"}
_ROUNDING = {math.floor: "np.floor", math.ceil: "np.ceil", math.trunc: "np.trunc", round: "np.rint"}
_POWERS = (operator.pow, np.power, np.float_power, helpers.quiet_power, math.pow, real_power)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, np.floor_divide, np.remainder)
_QUICK = (np.sqrt, np.floor, np.ceil, np.trunc, np.rint, np.copysign, np.reciprocal)


def calls_the_c_library(fn: Any) -> bool:
    """Whether each entry costs a call, where NumPy may do several at once."""
    return fn in _FUNCTIONS and fn not in _VECTORISED and fn not in _QUICK


def applied(arrays: Arrays, template: str, kind: str, *operands: Tensor) -> Tensor:
    shape = arrays.common_shape(operands)
    parts = [arrays.broadcast(operand, shape) for operand in operands]

    def at(index: Index) -> str:
        texts = [part.at(index) for part in parts]
        for k, text in enumerate(texts):
            texts[k] = arrays.code.let(text) if template.count(f"{{{k}}}") > 1 else text
        return template.format(*texts)

    return formula(shape, kind, at, *parts)


def pointwise(arrays: Arrays, fn: Any, args: list[Tensor], kind: str, is_python: bool) -> Tensor:
    """`is_python`: all operands may be Python's numbers, which raise where NumPy's do not."""
    require_tensors(*args)
    if fn is np.where and len(args) == 3:
        parts = args[0].cast("b"), args[1].cast(kind), args[2].cast(kind)
        return applied(arrays, "choose({0}, {1}, {2})", kind, *parts)
    if fn is integers.signed:  # a kernel gives up before an int leaves 64 bits
        return args[0].cast(kind)
    if fn in _TESTS:
        common = "f" if any(arg.kind == "f" for arg in args) else "i"
        return applied(arrays, _TESTS[fn], "b", *(arg.cast(common) for arg in args))
    if fn in _BITWISE:
        template = _BITWISE[fn].replace("~", "not ") if kind == "b" else _BITWISE[fn]
        return applied(arrays, template, kind, *(arg.cast(kind) for arg in args))
    if fn in _ROUNDING and len(args) == 1:
        return applied(arrays, _ROUNDING[fn] + "({0})", "f", args[0].cast("f")).cast(kind)
    if kind == "b":
        raise NotNative("it does arithmetic on bools")
    exponent, args = args[-1].constant, [arg.cast(kind) for arg in args]
    if fn in _POWERS:
        can_raise = fn is real_power or (is_python and fn in (operator.pow, math.pow))
        return _power(arrays, args, exponent, can_raise)
    if fn is elementary.direction_cosine:
        fn, args = helpers.guarded_div, args[::2]
    if fn in _DIVISIONS and (is_python or kind == "i") and not args[1].constant:
        args[1] = _nonzero(arrays, args[1])
    if fn in _ARITHMETIC and len(args) == (2 if "{1}" in _ARITHMETIC[fn] else 1):
        if kind == "i" and is_python and fn in (operator.add, operator.sub, operator.mul):
            return _python_int(arrays, fn, *args)
        return applied(arrays, _ARITHMETIC[fn].replace("0.0", ZEROS[kind]), kind, *args)
    if kind != "f":
        raise NotNative("it has no formula for ints")
    return _function(arrays, fn, args)


def _function(arrays: Arrays, fn: Any, args: list[Tensor]) -> Tensor:
    if fn in _FUNCTIONS and len(args) == {math.log: 1, math.hypot: 2}.get(fn, len(args)):
        name = _VECTORISED.get(fn, _FUNCTIONS[fn]) if args[0].shape else _FUNCTIONS[fn]
        template = f"{name}({', '.join(f'{{{k}}}' for k in range(len(args)))})"
        template = f"below({template}, np.inf)" if name.startswith("math.") else template
    elif fn in _OF_THE_RUNTIME:
        exp = _VECTORISED[np.exp] if any(arg.shape for arg in args) else "np.exp"
        template = _OF_THE_RUNTIME[fn].replace("np.exp", exp)
    elif isinstance(fn, np.ufunc) and fn.__name__ in _SPECIAL:
        template = _SPECIAL[fn.__name__]
    else:
        raise NotNative("it has no formula")
    result = applied(arrays, template, "f", *args)
    return replace(result, cost=result.cost + _SLOW)


def _power(arrays: Arrays, args: list[Tensor], exponent: Any, is_python: bool) -> Tensor:
    kind = args[0].kind
    if exponent in (1, 2, 3, 4) and kind == "i" and is_python:
        result = base = arrays.evaluated(args[0])
        for _ in range(int(exponent) - 1):
            result = _python_int(arrays, operator.mul, result, base)
        return result
    if exponent in (1, 2, 3, 4):
        template, cost = f"({' * '.join(['{0}'] * int(exponent))})", 0
    elif kind == "f":
        template, cost = "({0} ** {1})", _SLOW
    else:
        raise NotNative("it is a power of ints")
    template = f"below({template}, np.inf)" if is_python else template
    result = applied(arrays, template, kind, *args)
    return replace(result, cost=result.cost + cost)


def _nonzero(arrays: Arrays, divisor: Tensor) -> Tensor:
    def at(index: Index) -> str:
        name = arrays.code.let(divisor.at(index))
        arrays.code.add(f"require({name} != 0)")
        return name

    return formula(divisor.shape, divisor.kind, at, divisor)


def _python_int(arrays: Arrays, fn: Any, a: Tensor, b: Tensor) -> Tensor:
    """Python's ints have no limit. Kernels keep theirs below 2**62, or give up."""
    x, y = arrays.whole(a), arrays.whole(b)
    if isinstance(x, int) and isinstance(y, int):
        return literal(fn(x, y))
    text = _ARITHMETIC[fn].format(x, y)
    if fn is operator.mul:
        has_small_factor = any(isinstance(n, int) and abs(n) < 64 for n in (x, y))
        is_safe = a.is_small and b.is_small and has_small_factor
    else:
        text = str((plus if fn is operator.add else minus)(x, y))
        is_safe = (a.is_small and b.is_small) or any(n.is_small and n.constant for n in (a, b))
    if not is_safe:
        arrays.code.require(f"abs({_ARITHMETIC[fn].format(f'float({x})', y)}) < 4e18")
    is_small = a.is_small and b.is_small and fn is not operator.mul
    return scalar(arrays.code.pure(0 if text == "0" else text, arrays.wish), "i", is_small)
