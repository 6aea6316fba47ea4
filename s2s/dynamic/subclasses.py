"""NumPy's functions on subclasses of `ndarray`, such as masked arrays and matrices.

Derivatives are found by memory, so a plain view of such an array shares its derivative. What a
class defines in Python is read like any other code. What NumPy does in C is done on plain views.
"""

from __future__ import annotations

import functools
import operator
import types
from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.conversion import clipped, is_plain_clip, wrapped_by
from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.overrides import DISPATCHER, ask_numpy
from s2s.dynamic.shadows import base_of
from s2s.frontend import operators
from s2s.rules.overwriting import overwritable
from s2s.rules.registry import composite_of, primitive_of
from s2s.specialize import rule_calls

UFUNCS: dict[Any, Any] = {
    **{operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply},
    **{operator.truediv: np.divide, operator.mod: np.remainder, operator.pow: np.power},
    **{operator.neg: np.negative, operator.pos: np.positive, operator.matmul: np.matmul},
    **{operator.abs: np.absolute, abs: np.absolute, operator.floordiv: np.floor_divide},
}
_BOOKKEEPING = frozenset(
    f"__{name}__"
    for name in "new init doc module repr str reduce reduce_ex setstate getattribute setattr "
    "array_finalize array_priority".split()
)


def is_subclass(value: Any) -> bool:
    return isinstance(value, np.ndarray) and type(value) is not np.ndarray


def among(values: Any) -> list[Any]:
    """The instances of subclasses in `values`, and in its lists and tuples."""
    return [
        found
        for value in values
        for found in (among(value) if type(value) in (list, tuple) else [value])
        if is_subclass(found)
    ]


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple) and among(value):
        return type(value)(map(_plain, value))
    return np.ndarray.view(value, np.ndarray) if is_subclass(value) else value


def _on_views(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    return level.call(fn, *map(_plain, args), **{k: _plain(v) for k, v in kwargs.items()})


@functools.lru_cache(maxsize=256)
def _only_holds_data(cls: type) -> bool:
    """Whether the class computes just as a plain array does."""
    added = [base for base in cls.__mro__ if base not in (np.ndarray, object, np.memmap)]
    names = {name for base in added if base is not np.recarray for name in vars(base)}
    return not any(hasattr(np.ndarray, name) for name in names - _BOOKKEEPING)


def _overriding(arrays: list[Any], name: str) -> Any:
    """The first of the arrays whose class has a hook of its own."""
    default = getattr(np.ndarray, name)
    return next((a for a in arrays if getattr(type(a), name) is not default), None)


def call(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    arrays = among([*args, *kwargs.values()])
    if operators.PLAIN_FORM.get(fn) in UFUNCS:
        fn, kwargs = operators.PLAIN_FORM[fn], {"out": args[0]}
    fn = UFUNCS.get(fn, fn)
    ufunc = getattr(fn, "__self__", fn)
    if isinstance(ufunc, np.ufunc):
        if fn is ufunc and len(args) > fn.nin:
            args, kwargs = args[: fn.nin], {**kwargs, "out": args[fn.nin :]}
        if not isinstance(kwargs.get("out", ()), tuple):
            kwargs = {**kwargs, "out": (kwargs["out"],)}
        if (owner := _overriding(arrays, "__array_ufunc__")) is not None:
            if (heard := ask_numpy(fn, args, kwargs, "__array_ufunc__")) is None:
                return poison.call_opaque(level, fn, args, kwargs)
            return level.call(owner.__array_ufunc__, *heard[1], **heard[2])
        if fn is ufunc and fn.nout == 1:
            return _wrapped(level, fn, args, kwargs)
    elif isinstance(fn, DISPATCHER):
        if (owner := _overriding(arrays, "__array_function__")) is not None:
            classes = tuple(dict.fromkeys(map(type, arrays)))
            return level.call(owner.__array_function__, fn, classes, args, kwargs)
    return _implemented(level, fn, args, kwargs)


def _implemented(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The call as NumPy makes it, once no class has taken it over."""
    source = fn.__wrapped__ if isinstance(fn, DISPATCHER) else fn
    classes = map(type, arrays := among([*args, *kwargs.values()]))
    is_readable = isinstance(source, types.FunctionType) and not _is_on_data(fn)
    if is_readable and not all(map(_only_holds_data, classes)):
        return run_rewritten(level, source, args, kwargs)
    # If it may overwrite its input, its second run is on copies, and so must come first.
    if type(fn) is types.MethodDescriptorType and kwargs.get("out") is not None:
        if _overriding(arrays, "__array_ufunc__") is not None or not _wraps_plainly(arrays):
            return poison.call_opaque(level, fn, args, kwargs, "its ufunc is taken over.")
    early = None
    if _overwrites(fn, args, kwargs):
        early = source(*map(_copied, args), **{k: _copied(v) for k, v in kwargs.items()})
    computed, rule = _on_views(level, fn, args, kwargs), primitive_of(fn)
    calls_back = any(callable(arg) and not isinstance(arg, type) for arg in args)
    if computed is None or calls_back or getattr(rule, "effect", False):
        return computed  # it must not run twice
    outputs = kwargs.get("out")
    for target in [*(outputs if isinstance(outputs, tuple) else [outputs]), *args[1:]]:
        if _is_same_view(computed, target):
            return target
    result = source(*args, **kwargs) if early is None else early
    if isinstance(result, np.broadcast | np.nditer):  # they show plain entries
        return computed
    if _adopts(level, result, computed):
        return result if among([result]) or isinstance(result, np.ndarray) else computed
    if fn is np.ndarray.clip and is_plain_clip(args, kwargs):  # its ufunc has been taken over
        if _adopts(level, result, level.call(clipped, *args, **kwargs)):
            return result
    why = "a subclass of `ndarray` changes its result."
    return poison.call_opaque(level, source, args, kwargs, why, False)


def _wraps_plainly(arrays: list[Any]) -> bool:
    return not any(operators.users_method(type(array), "__array_wrap__") for array in arrays)


def _is_on_data(fn: Any) -> bool:
    """Whether it hands the entries of any array straight to C."""
    return fn is np.einsum or fn.__module__.startswith(("numpy.linalg", "numpy.fft"))


def _overwrites(fn: Any, args: Args, kwargs: Kwargs) -> bool:
    if (composite := composite_of(fn)) is None or not rule_calls.fits(composite, args, kwargs):
        return False
    return any(flag for flag, _ in overwritable(composite, args, kwargs).values())


def _copied(value: Any) -> Any:
    return np.ndarray.copy(value, "K") if isinstance(value, np.ndarray) else value


def _is_same_view(a: Any, b: Any) -> bool:
    are_arrays = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    return are_arrays and a.__array_interface__ == _plain(b).__array_interface__


def _adopts(level: Level, result: Any, computed: Any) -> bool:
    """Give the arrays in `result` the derivatives of `computed`, if the two are equal."""
    if isinstance(result, tuple | list):
        return all(_adopts(level, *pair) for pair in zip(result, computed, strict=True))
    if not level.reaches([computed]) and level.parent is None:
        return True
    if isinstance(result, np.void):  # a record is a view
        return result.base is not None and base_of(result) is base_of(computed)
    if isinstance(result, np.ndarray) and result.dtype.names and result.shape == np.shape(computed):
        if base_of(result) is not base_of(computed):
            level.call(operator.setitem, _plain(result), ..., computed)
        return True
    entries, computed = _plain(result), _plain(computed)
    if np.size(entries) != np.size(computed) or np.result_type(entries).kind not in "fc":
        return np.result_type(entries).kind in "biu"
    if not np.array_equal(np.ravel(entries), np.ravel(computed), equal_nan=True):
        return False
    if isinstance(result, np.ndarray) and not (
        isinstance(computed, np.ndarray) and base_of(result) is base_of(computed)
    ):
        level.call(operator.setitem, entries, ..., level.call(np.reshape, computed, entries.shape))
    return True


def _wrapped(level: Level, ufunc: np.ufunc, args: Args, kwargs: Kwargs) -> Any:
    """A ufunc, whose result is then handed to the `__array_wrap__` of its output or an input."""
    result = _on_views(level, ufunc, args, kwargs)
    (out,) = kwargs.get("out", (None,))
    inputs = [a for a in args if isinstance(a, np.ndarray)]
    # A subclass wins a tie with a plain array.
    first = max(inputs, key=lambda a: (a.__array_priority__, is_subclass(a)), default=None)
    owner: Any = first if out is None else out
    if not is_subclass(owner) or (out is None and not kwargs.get("subok", True)):
        return result
    array = level.call(np.asarray, result) if out is None else out
    context = (ufunc, args if out is None else (*args, out), 0)
    return wrapped_by(level, owner, array, context, out is None and array.ndim == 0)


def call_method(level: Level, method: Any, args: Args, kwargs: Kwargs) -> Any:
    """A method that the class inherits from `ndarray`, or that it reaches through `super`."""
    name, owner = method.__name__, method.__self__
    if name in ("__array_wrap__", "__array_finalize__", "__delattr__"):
        return method(*args, **kwargs)  # they compute nothing, and need the object itself
    if name in ("__setattr__", "__getattribute__"):
        return level.call(getattr(object, name), owner, *args)
    if name == "__array_ufunc__":
        ufunc, kind, *inputs = args
        if _overriding(among([*inputs, *kwargs.values()]), name) is not None:
            return NotImplemented
        return level.call(ufunc if kind == "__call__" else getattr(ufunc, kind), *inputs, **kwargs)
    if name == "__array_function__":
        return _implemented(level, args[0], args[2], args[3])
    for fn in [*UFUNCS, *operators.PLAIN_FORM]:
        if name == operators.method_name(fn):
            return call(level, fn, (owner, *args), {})
        if name == operators.reflected_name(fn):
            return call(level, fn, (*args, owner), {})
    return _implemented(level, getattr(np.ndarray, name), (owner, *args), kwargs)
