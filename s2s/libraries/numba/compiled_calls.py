"""Calls that only Numba can make as compiled code does: random draws, and overloaded functions."""

from __future__ import annotations

import functools
import random
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from s2s.dynamic import poison
from s2s.errors import NotStatic
from s2s.ir.primitive import Primitive
from s2s.ir.types import Kind, number
from s2s.libraries.numba.engines import Compiling, Running, dtype_of, numba_type
from s2s.specialize import trees

_DRAW = Primitive("unknown", effect=True)
_GENERATORS = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
_SCALED: dict[Any, tuple[float, ...]] = {
    **dict.fromkeys((np.random.normal, random.gauss, random.normalvariate), (0.0, 1.0)),
    **dict.fromkeys((np.random.uniform, random.uniform), (0.0, 1.0)),
    np.random.exponential: (1.0,),
}
"""The distributions that only shift and scale a draw, with the parameters of that draw."""


def is_draw(fn: Any) -> bool:
    """Compiled code has generators of its own, in place of the global ones."""
    owner = getattr(fn, "__self__", None)
    is_alias = any(fn is alias for alias in (np.random.seed, np.random.ranf, np.random.sample))
    return is_alias or any(owner is generator for generator in _GENERATORS)


@functools.lru_cache(maxsize=256)
def compiled_call(fn: Any, count: int, keywords: tuple[str, ...]) -> Any:
    names = [f"a{k}" for k in range(count + len(keywords))]
    passed = [*names[:count], *map("{}={}".format, keywords, names[count:])]
    caller = eval(f"lambda {', '.join(names)}: fn({', '.join(passed)})", {"fn": fn})
    caller.__name__ = caller.__qualname__ = f"compiled_{fn.__name__}"
    return numba.njit(caller)


def draw(engine: Running, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    standard = _SCALED.get(fn, ())
    if not standard or len(args) < len(standard):
        return call(engine, fn, args, kwargs)
    *shift, scale = args[: len(standard)]
    unit = call(engine, fn, (*map(engine.lift, standard), *args[len(standard) :]), kwargs)
    if fn.__name__ == "uniform":
        scale = engine.call(np.subtract, scale, *shift)
    scaled = engine.call(np.multiply, scale, unit)
    return engine.call(np.add, *shift, scaled) if shift else scaled


def call(engine: Running, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    compiled, args = compiled_call(fn, len(args), tuple(kwargs)), (*args, *kwargs.values())
    if isinstance(engine, Compiling):
        return _emit(engine, fn, compiled, args)
    for level in engine.level.lineage if engine.level else ():
        if level.reaches(args):
            why = "in compiled code, Numba calls something else in its place."
            named = functools.wraps(fn)(lambda *a: compiled(*a))
            return poison.call_opaque(level, named, args, {}, why)
    return compiled(*args)


def _emit(engine: Compiling, fn: Any, compiled: Any, args: tuple[Any, ...]) -> Any:
    types = tuple(numba_type(engine, arg) for arg in args)
    if not is_draw(fn) or fn.__name__ == "shuffle" or None in types:
        raise NotStatic(f"`{fn.__name__}` is left to Numba")
    try:
        compiled.compile(types)
    except NumbaError:
        raise NotStatic(f"Numba cannot compile `{fn.__name__}`") from None
    result = compiled.overloads[types].signature.return_type
    dtype = dtype_of(getattr(result, "dtype", result))
    if isinstance(result, numba.types.Array) and dtype is not None:
        type_ = number([Kind("array", dtype, result.ndim)])
    elif dtype is not None:
        type_ = number([Kind("python", np.dtype(type(dtype.type().item())))])
    else:
        type_ = None
    operands = tuple(trees.to_tree(engine.cx, arg) for arg in args)
    op = engine.cx.builder.typed(compiled, operands, {}, type_, _DRAW)
    return op.results[0] if op.results else engine.lift(None)
