"""Formulas for operations that work entry by entry."""

from __future__ import annotations

import cmath
import math
import operator
import re
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.analysis.whole_numbers import needs_every_digit
from s2s.backends.native.code import NotNative, minus, plus
from s2s.backends.native.lists import Form, may_be_real
from s2s.backends.native.tensors import Arrays, Index, Tensor, formula, literal, scalar
from s2s.backends.native.translations import require_tensors
from s2s.ir.types import Number
from s2s.runtime import elementary, helpers, integers
from s2s.runtime.native.arithmetic import C_LIBRARY
from s2s.runtime.native.foreign import WIDEST, ufunc_loop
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
    **dict.fromkeys((np.round, np.around), "{0}"),
    np.sign: "sign({0})",
    np.maximum: "choose(({0} >= {1}) | ({0} != {0}), {0}, {1})",
    np.minimum: "choose(({0} <= {1}) | ({0} != {0}), {0}, {1})",
    max: "choose({1} > {0}, {1}, {0})",
    min: "choose({1} < {0}, {1}, {0})",
    helpers.guarded_mul: "choose({0} == 0, 0.0, {0} * {1})",
    helpers.guarded_div: "choose({0} == 0, 0.0, {0} / {1})",
    helpers.absorbing_mul: "choose(({0} == 0) | ({1} == 0), 0.0, {0} * {1})",
    elementary.harmless_divisor: "choose(({0} == 0) & (not abs({1}) > 0), 1.0, {1})",
}
_ZERO_FACTORS = {helpers.guarded_mul: 1, helpers.guarded_div: 1, helpers.absorbing_mul: 2}
"""How many of the first operands make the result 0 by being 0."""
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
_MATH = """exp expm1 log log2 log10 log1p sqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh
    acosh atanh hypot copysign erf erfc gamma lgamma"""
_FUNCTIONS = {ufunc: f"np.{ufunc.__name__}" for ufunc in C_LIBRARY}
_FUNCTIONS |= {getattr(math, name): f"math.{name}" for name in _MATH.split()}
_OF_FLOATS: dict[object, str] = {
    **dict.fromkeys((operator.floordiv, np.floor_divide), "floor_quotient({0}, {1})"),
    **dict.fromkeys((operator.mod, np.remainder), "floor_remainder({0}, {1})"),
    **dict.fromkeys((np.deg2rad, np.radians, math.radians), f"({{0}} * {math.pi / 180})"),
    **dict.fromkeys((np.rad2deg, np.degrees, math.degrees), f"({{0}} * {180 / math.pi})"),
    **dict.fromkeys((np.round, np.around), "np.rint({0})"),
    np.reciprocal: "(1.0 / {0})",
}
_OF_COMPLEX: dict[object, str] = {
    **dict.fromkeys((operator.truediv, np.divide, helpers.quiet_div), "complex_quotient({0}, {1})"),
    np.conj: "complex({0}.real, -{0}.imag)",
    np.exp: "complex_exp({0})",
    complex: "{0}",
    **dict.fromkeys((np.angle, cmath.phase), "np.arctan2({0}.imag, {0}.real)"),
    helpers.guarded_div: "choose({0} == 0, 0.0, complex_quotient({0}, choose({0} == 0, 1.0, {1})))",
}
_OF_CMATH = {
    getattr(cmath, name): getattr(np, name)
    for name in "exp log sqrt sin cos sinh cosh tanh".split()
}
_AS_FOR_FLOATS = (
    *(operator.add, np.add, operator.sub, np.subtract, operator.mul, np.multiply, np.square),
    *(operator.neg, np.negative, operator.pos, np.positive, abs, operator.abs, np.absolute),
    *(helpers.guarded_mul, helpers.absorbing_mul),
)
"""These have one formula for real and complex operands."""
_SPECIAL = {
    "expit": "(1.0 / (1.0 + np.exp(-{0})))",
    "erf": "math.erf({0})",
    "erfc": "math.erfc({0})",
}
_DEAR = {
    np.logaddexp: "log_of_sum({0}, {1}, np.log1p(np.exp(-abs({0} - {1}))))",
    elementary.softplus_slope: "(1.0 / (1.0 + np.exp(-{0})))",
    elementary.exp_share: "choose({0} == -np.inf, 0.0, 1.0 / (1.0 + np.exp({1} - {0})))",
    elementary.student_exponent: "(0.5 * ({1} + 1.0) * np.log1p({0} / {1}))",
    elementary.log1p_excess: (
        "choose({0} < 1e-4, {0} * {0} * (1 / 2 - {0} * (2 / 3 - 0.75 * {0})),"
        " np.log1p({0}) - {0} / (1.0 + {0}))"
    ),
}
_VECTORISED = re.compile(r"np\.(exp|expm1|tanh|log|log1p|sin|cos)\(")
_ROUNDING = {math.floor: "np.floor", math.ceil: "np.ceil", math.trunc: "np.trunc", round: "np.rint"}
_POWERS = (operator.pow, np.power, np.float_power, helpers.quiet_power, math.pow, real_power)
_ROOTS = {
    0.5: "np.sqrt({0})",
    1.5: "choose({0} == -np.inf, np.inf, {0} * np.sqrt({0}))",
    -0.5: "choose({0} == -np.inf, 0.0, 1.0 / np.sqrt({0} + 0.0))",
}
_OF_PRECISION = (np.spacing, np.nextafter)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, np.floor_divide, np.remainder)
_QUICK = (np.sqrt, np.floor, np.ceil, np.trunc, np.rint, np.copysign, np.fmax, np.fmin)


def calls_the_c_library(fn: Any) -> bool:
    """Whether each entry costs a call, where NumPy may do several at once."""
    return fn in _FUNCTIONS and not _VECTORISED.match(f"{_FUNCTIONS[fn]}(") and fn not in _QUICK


def applied(arrays: Arrays, template: str, kind: str, *operands: Tensor) -> Tensor:
    shape = arrays.common_shape(operands)
    parts = [arrays.broadcast(operand, shape) for operand in operands]

    def at(index: Index) -> str:
        texts = [part.at(index) for part in parts]
        for k, text in enumerate(texts):
            texts[k] = arrays.code.let(text) if template.count(f"{{{k}}}") > 1 else text
        return template.format(*texts)

    return replace(formula(shape, kind, at, *parts), operands=tuple(parts))


def _yielding(arrays: Arrays, args: list[Tensor], types: list[Number]) -> list[Tensor]:
    """Python's numbers take the precision of the other operands, as in NumPy."""
    common = Number(frozenset().union(*(type_.kinds for type_ in types))).dtype
    if common.name in WIDEST.values():
        return args
    found = list(args)
    for k, type_ in enumerate(types):
        if any(kind.form == "python" for kind in type_.kinds) and not args[k].shape:
            if common.kind in "fc":
                found[k] = args[k].rounded(
                    (common if args[k].kind == "c" else np.finfo(common).dtype).name
                )
            else:
                found[k] = arrays.fitting(args[k].cast("i"), common.name)
    return found


def pointwise(
    arrays: Arrays, fn: Any, args: list[Tensor], types: list[Number], form: Form
) -> Tensor:
    require_tensors(*args)
    # Python's numbers raise where NumPy's do not.
    is_python = all(any(kind.form == "python" for kind in type_.kinds) for type_ in types)
    kind, exponent = form.kind, args[-1].constant
    if fn is np.where and len(args) == 3:
        parts = args[0].cast("b"), args[1].cast(kind), args[2].cast(kind)
        return applied(arrays, "choose({0}, {1}, {2})", kind, *parts)
    if fn is integers.signed:  # a kernel gives up before an int leaves 64 bits
        return args[0].cast(kind)
    if fn in _OF_PRECISION and form.dtype != "float64":
        raise NotNative("it depends on the precision")
    if fn is operator.neg and {"i", "f"} <= {k.dtype.kind for k in types[0].kinds}:
        fn, args = (
            operator.sub,
            [literal(0.0), *args],
        )  # a zero is likely the int, which has no sign
    if needs_every_digit(fn, types):
        args = [_exact(arrays, arg) for arg in args]
    may_be_double = is_python and kind in ("f", "c")
    if (form.dtype not in WIDEST.values() and not may_be_double) or (
        fn in _TESTS and any(a.kind in "fc" for a in args)
    ):
        args = _yielding(arrays, args, types)
    if kind == "c" or any(arg.kind == "c" for arg in args):
        is_plain = fn in _AS_FOR_FLOATS or fn in _OF_COMPLEX or fn in _OF_CMATH
        if not is_plain and any(map(may_be_real, types)):
            raise NotNative("only the values tell whether it is complex")
        return _on_complex(arrays, fn, args, kind, is_python)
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
    given, args = args, [arg.cast(kind) for arg in args]
    if fn in _POWERS:
        can_raise = fn is real_power or (is_python and fn in (operator.pow, math.pow))
        return _power(arrays, args, exponent, can_raise)
    if fn is elementary.direction_cosine:
        fn, args = helpers.guarded_div, args[::2]
    if fn in _DIVISIONS and (is_python or kind == "i") and not args[1].constant:
        args[1] = _nonzero(arrays, args[1])
    template = _OF_FLOATS[fn] if kind == "f" and fn in _OF_FLOATS else _ARITHMETIC.get(fn, "")
    if template and len(args) == (2 if "{1}" in template else 1):
        if kind == "i" and is_python and fn in (operator.add, operator.sub, operator.mul):
            return _python_int(arrays, fn, *args)
        template = template if kind == "f" else template.replace("0.0", "0")
        if count := _ZERO_FACTORS.get(fn):
            shape = arrays.common_shape(args)
            args = [arrays.broadcast(arg, shape) for arg in args]
        return replace(applied(arrays, template, kind, *args), factors=tuple(args[: count or 0]))
    if kind != "f":
        raise NotNative("it has no formula for ints")
    return _function(arrays, fn, args) or _by_its_loop(arrays, fn, given, kind)


def _on_complex(arrays: Arrays, fn: Any, args: list[Tensor], kind: str, is_python: bool) -> Tensor:
    args = [arg if arg.kind == "c" else arg.cast("f") for arg in args]
    if fn in _OF_CMATH and len(args) == 1:  # which raises where NumPy's is not finite
        found = arrays.evaluated(
            _on_complex(arrays, _OF_CMATH[fn], [args[0].cast("c")], kind, False)
        )
        arrays.code.add(f"require(abs({found.at(())}) < np.inf)")
        return found
    if not any(arg.kind == "c" for arg in args):
        if fn is not complex:
            raise NotNative("its result may be complex")
        return applied(arrays, "complex({0}, {1})", "c", *[*args, literal(0.0)][:2])
    if fn in _POWERS and args[1].constant in (1, 2, 3, 4):
        return _power(arrays, args[:1], args[1].constant.real, False)
    if fn in (operator.truediv, np.divide) and args[1].kind == "f":
        divisor = _nonzero(arrays, args[1]) if is_python else args[1]
        return applied(arrays, "({0} / {1})", "c", args[0], divisor)
    if fn in (operator.eq, np.equal, operator.ne, np.not_equal, np.isnan):
        return applied(arrays, _TESTS[fn], "b", *args)
    template = _ARITHMETIC[fn] if fn in _AS_FOR_FLOATS else _OF_COMPLEX.get(fn)
    if template is None or len(args) != (2 if "{1}" in template else 1):
        return _by_its_loop(
            arrays, np.power if fn is operator.pow and not is_python else fn, args, kind
        )
    result = applied(arrays, template, kind, *args)
    return replace(
        result, cost=result.cost + (1 if fn in _AS_FOR_FLOATS and kind == "c" else _SLOW)
    )


def _dear(arrays: Arrays, template: str, kind: str, args: list[Tensor]) -> Tensor:
    """A formula that is not worth computing twice."""
    lengths = [arg.shape[-1] for arg in args if arg.shape]
    if not all(map(arrays.are_few, lengths)):
        template = _VECTORISED.sub(r"vector_\1(", template)
    result = applied(arrays, template, kind, *args)
    return replace(result, cost=result.cost + _SLOW)


def _function(arrays: Arrays, fn: Any, args: list[Tensor]) -> Tensor | None:
    if fn in _FUNCTIONS and len(args) == {math.log: 1, math.hypot: 2}.get(fn, len(args)):
        template = f"{_FUNCTIONS[fn]}({', '.join(f'{{{k}}}' for k in range(len(args)))})"
        is_checked = template.startswith("math.")
        return _dear(arrays, f"below({template}, np.inf)" if is_checked else template, "f", args)
    found = _DEAR.get(fn) or (isinstance(fn, np.ufunc) and _SPECIAL.get(fn.__name__))
    return _dear(arrays, found, "f", args) if found else None


def _by_its_loop(arrays: Arrays, fn: Any, args: list[Tensor], kind: str) -> Tensor:
    """Any other ufunc is its own C loop, called for one entry at a time."""
    try:
        if not isinstance(fn, np.ufunc) or fn.signature or (fn.nin, fn.nout) != (len(args), 1):
            raise LookupError
        loop = ufunc_loop(fn, *(WIDEST[arg.kind] for arg in args))
    except LookupError:
        raise NotNative("it has no translation") from None
    if np.dtype(loop.dtypes[-1]).kind != kind:
        raise NotNative("it has no translation")
    operands = ", ".join(f"{{{k}}}" for k in range(len(args)))
    return _dear(arrays, f"{arrays.code.refer(fn, fn.__name__)}({operands})", kind, args)


def _power(arrays: Arrays, args: list[Tensor], exponent: Any, is_python: bool) -> Tensor:
    kind = args[0].kind
    if exponent in (1, 2, 3, 4) and kind == "i" and is_python:
        result = base = arrays.evaluated(args[0])
        for _ in range(int(exponent) - 1):
            result = _python_int(arrays, operator.mul, result, base)
        return result
    if exponent in range(1, 9):
        template, cost = f"({' * '.join(['{0}'] * int(exponent))})", 0
    elif kind != "f":
        raise NotNative("it is a power of ints")
    elif exponent in range(-8, 0):
        template, cost = f"(1.0 / ({' * '.join(['{0}'] * -int(exponent))}))", _SLOW
    else:
        template, cost = _ROOTS.get(exponent, "({0} ** {1})"), _SLOW
    template = f"below({template}, np.inf)" if is_python else template
    result = applied(arrays, template, kind, *args)
    return replace(result, cost=result.cost + cost)


def _nonzero(arrays: Arrays, divisor: Tensor) -> Tensor:
    def at(index: Index) -> str:
        name = arrays.code.let(divisor.at(index))
        arrays.code.add(f"require({name} != 0)")
        return name

    return formula(divisor.shape, divisor.kind, at, divisor)


def _exact(arrays: Arrays, number: Tensor) -> Tensor:
    """A float that stands for an int has all its digits, or the kernel gives up."""
    if number.is_small or (number.constant is not None and abs(number.constant) < 2**53):
        return number

    def at(index: Index) -> str:
        name = arrays.code.let(number.cast("f").at(index))
        arrays.code.add(f"require(not (abs({name}) >= 2.0**53) & (abs({name}) < np.inf))")
        return name

    return formula(number.shape, "f", at, number)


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
