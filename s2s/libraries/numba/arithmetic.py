"""Operators and conversions with Numba's types: ints have 64 bits, and narrow numbers widen."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

from s2s.frontend.operators import PLAIN_FORM
from s2s.ir.types import Kind, integer, number
from s2s.libraries.numba.engines import Running, dtype_of, numba_type
from s2s.runtime.integers import narrowed, whole_power, wrapped

_WIDE = tuple(map(np.dtype, (int, float, complex)))
"""In these Numba and NumPy agree on the type of every result."""
_PYTHON: dict[Any, type] = {np.dtype(cls): cls for cls in (bool, int, float, complex)}
_DIVISIONS = {
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
}
_SUMS = (operator.add, operator.sub)
_GROWING = (*_SUMS, operator.mul, operator.pow, operator.lshift)


def is_scalar(engine: Running, value: Any, sorts: str = "biufc") -> bool:
    kinds = engine.kinds(value)
    return bool(kinds) and all(k.form != "array" and k.dtype.kind in sorts for k in kinds)


def as_python(engine: Running, cls: type, value: Any) -> Any:
    is_already = engine.kinds(value) == {Kind("python", np.dtype(cls))}
    convert: Any = operator.index if cls is int and is_scalar(engine, value, "iu") else cls
    return value if is_already else engine.call(convert, value)


def cast(engine: Running, value: Any, dtype: np.dtype[Any]) -> Any:
    """A number or an array in this dtype. Ints lose their high bits."""
    kinds = engine.kinds(value)
    if not kinds or (all(kind.dtype == dtype for kind in kinds) and not engine.is_huge(value)):
        return value
    if not is_scalar(engine, value):
        return engine.call(np.asarray, value, engine.lift(dtype))
    if dtype.kind not in "iu":
        return engine.call(_PYTHON.get(dtype, dtype.type), value)
    whole = as_python(engine, int, value)
    if dtype != np.int64:
        return _narrowed(engine, whole, dtype)
    may_wrap = engine.is_huge(value) or any(kind.dtype == np.uint64 for kind in kinds)
    return engine.helper(wrapped, integer(), whole) if may_wrap else whole


@functools.lru_cache(maxsize=1024)
def _result_dtype(fn: Any, types: tuple[Any, ...]) -> np.dtype[Any] | None:
    context = cpu_target.typing_context
    cpu_target.target_context.refresh()
    try:
        found = context.resolve_function_type(context.resolve_value_type(fn), types, {})
    except (NumbaError, ValueError):
        return None
    return found and dtype_of(getattr(found.return_type, "dtype", found.return_type))


def compute(engine: Running, fn: Any, args: tuple[Any, ...], is_quiet: bool) -> Any:
    """Apply an operator or a function of numbers. `is_quiet`: division by zero does not raise."""
    kinds = [engine.kinds(arg) for arg in args]
    if fn in PLAIN_FORM and args[0] is not args[1] and engine.may_overlap(*args):
        return engine.call(entry_by_entry, engine.lift(PLAIN_FORM[fn]), args[0], *args)
    if not all(kinds) or (fn in PLAIN_FORM and not is_scalar(engine, args[0])):
        return engine.call(fn, *args)
    fn, dtype = PLAIN_FORM.get(fn, fn), None
    if any(k.dtype not in _WIDE for own in kinds for k in own) or any(map(engine.is_huge, args)):
        types = tuple(numba_type(engine, arg) for arg in args)
        dtype = None if None in types else _result_dtype(fn, types)
        if dtype is None or dtype.kind == "b" or not all(_fits(own, dtype) for own in kinds):
            is_flag = fn is operator.invert and is_scalar(engine, args[0], "b")
            return engine.call(operator.not_ if is_flag else fn, *args)
        args = tuple(cast(engine, arg, dtype) for arg in args)
    if isinstance(fn, np.ufunc) or not all(is_scalar(engine, arg) for arg in args):
        return engine.call(fn, *args)
    if all(is_scalar(engine, arg, "iu") for arg in args) and fn is not operator.truediv:
        return _of_ints(engine, fn, args, is_quiet, dtype)
    return _of_floats(engine, fn, args, is_quiet)


def entry_by_entry(fn: Any, out: Any, *operands: Any) -> Any:
    """In Numba's `+=` and `out`, later entries see the earlier ones changed. NumPy copies first."""
    if out.ndim == 0:
        out[()] = fn(*operands)
        return out
    for x in operands:
        if np.ndim(x) == out.ndim and len(x) != 1 and len(x) != len(out):
            raise ValueError("operands could not be broadcast together")
    for k in range(len(out)):
        parts = [x if np.ndim(x) < out.ndim else x[k % len(x)] for x in operands]
        if out.ndim > 1:
            entry_by_entry(fn, out[k], *parts)
        else:
            out[k] = fn(*parts)
    return out


def rounded(engine: Running, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Numba's `round` scales by a power of ten, where Python's rounds the exact decimal."""
    digits = [*args, *kwargs.values()]
    if not digits or not is_scalar(engine, x, "f"):
        return engine.call(round, x, *digits)
    result = engine.call(_scaled_round, as_python(engine, float, x), *digits)
    return cast(engine, result, np.result_type(*(kind.dtype for kind in engine.kinds(x))))


def _scaled_round(x: float, digits: int) -> Any:
    if digits < 0:
        return np.rint(x / 10.0**-digits) * 10.0**-digits
    first, second = 10.0 ** (digits - 22 if digits > 22 else digits), 1e22 if digits > 22 else 1.0
    scaled = x * first * second
    return x if np.isinf(scaled) else np.rint(scaled) / second / first


def _fits(kinds: frozenset[Kind], dtype: np.dtype[Any]) -> bool:
    sorts = {"i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[dtype.kind]
    return all(kind.dtype.kind in sorts for kind in kinds)


def _of_ints(engine: Running, fn: Any, args: Any, is_quiet: bool, dtype: Any) -> Any:
    if fn in _DIVISIONS and is_quiet and not engine.known(args[1]):
        return engine.call(_DIVISIONS[fn], *args)
    is_wide = dtype is None or dtype == np.int64
    if is_wide and fn not in (*_GROWING, *_DIVISIONS, operator.rshift):
        return engine.call(fn, *args)
    args = [as_python(engine, int, arg) for arg in args]
    if fn in (operator.lshift, operator.rshift):
        args[1] = engine.call(operator.and_, args[1], engine.lift(63))
    is_power = fn is operator.pow and engine.known(args[1]) not in (0, 1, 2, 3, 4)
    result = engine.helper(whole_power, integer(), *args) if is_power else engine.call(fn, *args)
    if not is_wide:
        return _narrowed(engine, result, dtype)
    if fn is operator.lshift:
        return engine.helper(wrapped, integer(), result)
    return engine.signed(result, args if fn in _SUMS else ()) if fn in _GROWING else result


def _narrowed(engine: Running, whole: Any, dtype: np.dtype[Any]) -> Any:
    return engine.helper(narrowed, number([Kind("scalar", dtype)]), whole, engine.lift(dtype.type))


def _of_floats(engine: Running, fn: Any, args: Any, is_quiet: bool) -> Any:
    """Python's floats raise at a division by zero and make complex powers, and NumPy's do not."""
    is_division = fn in _DIVISIONS and not engine.known(args[1])
    is_root = fn is operator.pow and engine.known(args[1]) not in (0, 1, 2, 3, 4)
    if not (is_division or is_root) or not all(is_scalar(engine, arg, "iuf") for arg in args):
        return engine.call(fn, *args)
    if is_division and not is_quiet:
        result = engine.call(fn, *(as_python(engine, float, arg) for arg in args))
        is_single = all(kind.dtype == np.float32 for kind in engine.kinds(args[0]))
        return engine.call(np.float32, result) if is_single else result
    if all(any(kind.form == "python" for kind in engine.kinds(arg)) for arg in args):
        args = (engine.call(np.float64, args[0]), args[1])
    return engine.call(fn, *args)
