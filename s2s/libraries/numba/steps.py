"""What a twin calls in place of its operators, calls and stores."""

from __future__ import annotations

import math
import operator
from typing import Any

import numba
import numpy as np

from s2s.libraries.numba import arithmetic, compiled_calls, dispatchers, frozen, ordering
from s2s.libraries.numba.engines import Running, dtype_of, step
from s2s.libraries.numba.twins import NUMERIC_BUILTINS

_QUIET = "exp expm1 log log2 log10 log1p sqrt sinh cosh sin cos tan"
_REPLACED: dict[Any, Any] = {
    **{getattr(math, name): getattr(np, name) for name in _QUIET.split()},
    **{math.asin: np.arcsin, math.acos: np.arccos, math.acosh: np.arccosh, math.atanh: np.arctanh},
    **{math.pow: np.float_power, pow: operator.pow, numba.prange: range},
}
"""Compiled, the functions of `math` return NaN or infinity where Python's raise."""
_OWN_WAY: dict[Any, Any] = {
    round: arithmetic.rounded,
    np.argsort: ordering.argsort,
    np.argpartition: ordering.argpartition,
    np.partition: ordering.partition,
}


@step
def operate(engine: Running, name: Any, is_quiet: Any, *args: Any) -> Any:
    fn = getattr(operator, engine.known(name))
    return arithmetic.compute(engine, fn, args, engine.known(is_quiet))


@step
def is_own_array(engine: Running, value: Any, *others: Any) -> Any:
    """Whether it is an array, with which the others share no memory."""
    is_shared = any(engine.may_overlap(value, other) for other in others)
    return engine.lift(engine.is_array(value) and not is_shared)


@step
def declared(engine: Running, value: Any, dtype: Any) -> Any:
    return arithmetic.cast(engine, value, np.dtype(engine.known(dtype)))


@step
def stored(engine: Running, container: Any, value: Any) -> Any:
    """An array of narrow ints keeps the low bits of `value`, where NumPy would raise."""
    dtypes = {kind.dtype for kind in engine.kinds(container)}
    dtype = dtypes.pop() if len(dtypes) == 1 else np.dtype(float)
    is_cast = dtype.kind in "iu" and arithmetic.is_scalar(engine, value, "iu")
    return arithmetic.cast(engine, value, dtype) if is_cast else value


@step
def method(engine: Running, owner: Any, name: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`owner.name(...)`, which for an array is NumPy's function of that name."""
    if engine.is_array(owner):
        return _call(engine, engine.lift(getattr(np, engine.known(name))), (owner, *args), kwargs)
    return _call(engine, engine.call(getattr, owner, name), args, kwargs)


@step
def call(engine: Running, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _call(engine, callee, args, kwargs)


def _call(engine: Running, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if frozen.is_numbas(getattr(engine.known(callee), "__self__", None)):
        return engine.apply(callee, args, kwargs)
    args = tuple(_as_numpys(engine, arg) for arg in args)
    kwargs = {name: _as_numpys(engine, arg) for name, arg in kwargs.items()}
    if dispatchers.is_compiled(engine, callee):
        return dispatchers.enter(engine, callee, args, kwargs, is_inner=True)
    fn = engine.known(callee := _as_numpys(engine, callee))
    if compiled_calls.is_draw(fn):
        return compiled_calls.draw(engine, fn, args, kwargs)
    if frozen.is_overloaded(fn := engine.function(callee)):
        return compiled_calls.call(engine, fn, args, kwargs)
    if any(fn is other for other in _OWN_WAY):
        return _OWN_WAY[fn](engine, *args, **kwargs)
    count = fn.nin if isinstance(fn, np.ufunc) and fn.nout == 1 else 3 if fn is np.clip else 0
    outs = [*args[count:], *[kwargs[name] for name in kwargs if name == "out"]]
    if count and outs and len(args) >= count:
        operands, out = args[:count], outs[0]
        if any(arg is not out and engine.may_overlap(out, arg) for arg in operands):
            return engine.call(arithmetic.entry_by_entry, callee, out, *operands)
    if any(fn is other for other in _REPLACED) and (fn is not math.log or len(args) == 1):
        callee = engine.lift(fn := _REPLACED[fn])
    if isinstance(fn, type) and issubclass(fn, np.integer) and len(args) == 1:
        return arithmetic.cast(engine, args[0], np.dtype(fn))
    is_numeric = any(fn is other for other in (*NUMERIC_BUILTINS, operator.pow))
    if isinstance(fn, np.ufunc):
        is_numeric = len(args) == fn.nin and fn is not np.ldexp
    if is_numeric and not kwargs:
        return arithmetic.compute(engine, fn, args, is_quiet=False)
    return engine.apply(callee, args, kwargs)


def _as_numpys(engine: Running, value: Any) -> Any:
    """`np.float32` for `numba.float32`. Anything else is left as it is."""
    dtype = dtype_of(engine.known(value))
    return value if dtype is None else engine.lift(dtype.type)
