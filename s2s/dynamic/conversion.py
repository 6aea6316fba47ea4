"""NumPy's functions on objects that it converts to arrays, as the rules then do too.

That this is all that NumPy does is checked against the plain call, once for each function and
classes. It may also call a method of the object, or have it wrap the result.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import inspect
import math
import operator
import types
from typing import Any

import numpy as np

from s2s.dynamic import fallbacks, poison
from s2s.dynamic.boxes import unboxed
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.overrides import DISPATCHER, ufunc_of
from s2s.dynamic.shadows import NUMBERS
from s2s.frontend import operators
from s2s.rules.registry import primitive_of
from s2s.specialize.rule_calls import fits


class _Way(enum.Enum):
    CONVERTS = "NumPy computes with arrays, and returns one"
    WRAPS = "it then hands its result to an argument's `__array_wrap__`"
    OTHER = "only its source tells"


_ways: dict[tuple[Any, ...], _Way] = {}
"""By the function and the classes of its arguments."""
_ENTRY_HOOKS = {"f": ("__float__",), "c": ("__complex__", "__float__")}


def by_number_hooks(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The call if it goes through a special method of a number, or else `NotImplemented`."""
    if fn is divmod and len(args) == 2:
        for name, (first, second) in [("__divmod__", args), ("__rdivmod__", args[::-1])]:
            if hook := python_method(level, type(first), name):
                if (result := level.call(hook, first, second)) is not NotImplemented:
                    return result
    elif type(fn) is types.BuiltinFunctionType and fn is not math.pow:
        cls = type(args[0])
        if cls not in NUMBERS and (hook := operators.users_method(cls, operators.method_name(fn))):
            return level.call(hook, *args, **kwargs)  # as `round` does
    if fn is np.float64 and len(args) == 1 and entry_hook(level, "f", args[0]):
        with contextlib.suppress(TypeError, ValueError):  # NumPy then makes an array of it
            return level.call(fn, as_entry(level, "f", args[0]))
    plain = args
    if fn is np.ndarray.fill and len(args) == 2:
        plain = args[0], as_entry(level, args[0].dtype.kind, args[1])
    elif (fn is complex and len(args) == 1) or getattr(fn, "__module__", None) == "cmath":
        are_read = [isinstance(x, float) and not hasattr(x, "__complex__") for x in args]
        way = as_float if fn is not complex and all(are_read) else _as_complex
        plain = tuple(way(level, x) for x in args)
    is_same = all(map(operator.is_, args, plain))
    return NotImplemented if is_same else level.call(fn, *plain, **kwargs)


def entry_hook(level: Level, kind: str, value: Any) -> Any:
    """The method in Python by which `value` becomes one number of a kind of dtype, or None."""
    hooks = (python_method(level, type(value), name) for name in _ENTRY_HOOKS.get(kind, ()))
    return next(filter(None, hooks), None)


def as_entry(level: Level, kind: str, value: Any) -> Any:
    """It may differ from what the object's array holds, as for a quantity in percent."""
    hook = entry_hook(level, kind, value)
    return value if hook is None else level.call(hook, value)


def _as_complex(level: Level, value: Any) -> Any:
    return as_entry(level, "c", value)


def with_entries(level: Level, kind: str, value: Any) -> Any:
    """Nested lists, with the numbers that NumPy makes of their objects without axes."""
    if type(value) in (list, tuple):
        is_plain = NUMBERS.issuperset(map(type, value))
        return value if is_plain else type(value)(with_entries(level, kind, x) for x in value)
    is_single = entry_hook(level, kind, value) and getattr(value, "ndim", 0) == 0
    return as_entry(level, kind, value) if is_single else value


def converted(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The call with arrays for the objects that NumPy converts, or else `NotImplemented`."""
    takes_floats = getattr(fn, "__module__", None) == "math"
    if fn is np.float32 and args and not hasattr(args[0], "__array__"):
        takes_floats = entry_hook(level, "f", args[0]) is not None
    given = [*args, *kwargs.values()]
    plain = [as_float(level, x) if takes_floats else as_array(level, x) for x in given]
    if all(map(operator.is_, given, plain)):
        return NotImplemented
    options = dict(zip(kwargs, plain[len(args) :], strict=True))
    compute = functools.partial(level.call, fn, *plain[: len(args)], **options)
    if not _is_numpys(fn):
        return compute()
    if any(callable(x) and not isinstance(x, type) for x in given):  # it must not run twice
        names = getattr(getattr(inspect.unwrap(fn), "__code__", None), "co_names", ())
        return _wrapped(level, fn, given, compute()) if "wrap" in names else compute()
    if (way := _ways.get(key := (fn, *kwargs, *map(type, given)))) is None:
        expected = fn(*map(_spare, args), **{name: _spare(x) for name, x in kwargs.items()})
        if _are_alike(result := compute(), expected):
            _ways[key] = _Way.CONVERTS
            return result
        with contextlib.suppress(Exception):  # NumPy may not have called the hook at all
            if _are_alike(result := _wrapped(level, fn, given, result), expected):
                _ways[key] = _Way.WRAPS
                return result
        way = _ways[key] = _Way.OTHER
    if way is _Way.OTHER:
        return _unconverted(level, fn, args, kwargs)
    return _wrapped(level, fn, given, compute()) if way is _Way.WRAPS else compute()


def _is_numpys(fn: Any) -> bool:
    """Whether it is a function of arrays that has no other effect than to write to one."""
    is_method = getattr(fn, "__objclass__", None) is np.ndarray
    is_pure = not getattr(primitive_of(fn), "effect", False)
    return (type(fn) is DISPATCHER or ufunc_of(fn) is not None or is_method) and is_pure


def _spare(value: Any) -> Any:
    """A copy of what a call may write to."""
    if type(value) is tuple:
        return tuple(map(_spare, value))
    return value.copy("K") if type(value) is np.ndarray else value


def _are_alike(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple):
        return isinstance(b, type(a)) and len(a) == len(b) and all(map(_are_alike, a, b))
    if type(a) is not type(b) and not (type(a) in NUMBERS and type(b) in NUMBERS):
        return False
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype.kind not in "fc" or b.dtype.kind not in "fc":
        return True
    return a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-12, equal_nan=True)


def _wrapped(level: Level, fn: Any, given: list[Any], result: Any) -> Any:
    owners = [x for x in given if python_method(level, type(x), "__array_wrap__")]
    if not owners or type(result) not in NUMBERS:
        return result
    owner = max(owners, key=lambda x: getattr(x, "__array_priority__", 0.0))
    context = (fn, tuple(given[: fn.nin]), 0) if type(fn) is np.ufunc else None
    array = level.call(np.asarray, result)
    return wrapped_by(level, owner, array, context, array.ndim == 0)


def wrapped_by(level: Level, owner: Any, array: Any, context: Any, is_scalar: bool) -> Any:
    """Call `__array_wrap__`. NumPy still serves those that take fewer arguments."""
    given, hook = [array, context, is_scalar], python_method(level, type(owner), "__array_wrap__")
    while hook is not None and len(given) > 1 and not fits(hook, (owner, *given), {}):
        given.pop()
    return level.call(owner.__array_wrap__, *given)


def _unconverted(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    if isinstance(getattr(fn, "__wrapped__", None), types.FunctionType):
        return fallbacks.by_its_source(level, fn, args, kwargs)
    if fn is np.ndarray.clip and is_plain_clip(args, kwargs):  # it calls a ufunc
        return level.call(clipped, *args, **kwargs)
    return poison.call_opaque(level, fn, args, kwargs, "NumPy does more than convert its input.")


def is_plain_clip(args: Args, kwargs: Kwargs) -> bool:
    return len(args) <= 3 and kwargs.keys() <= {"min", "max", "out"} and kwargs.get("out") is None


def clipped(a: Any, /, min: Any = None, max: Any = None, out: None = None) -> Any:
    a = a if min is None else np.maximum(a, min)
    return a if max is None else np.minimum(a, max)


def as_array(level: Level, value: Any) -> Any:
    """The array behind an object that NumPy would convert, or the object."""
    if type(value) is np.flatiter:
        return level.call(np.ndarray.flatten, value.base)
    hook = None if isinstance(value, np.ndarray) else python_method(level, type(value), "__array__")
    if hook is not None:
        return level.call(hook, value)
    is_altered = operators.overrides(type(value), tuple, "__iter__")
    if is_altered or (isinstance(value, collections.deque | list) and type(value) is not list):
        return level.call(list, value)
    if _is_users_sequence(value):
        return level.call(np.array, level.call(list, value))
    if isinstance(value, int | float) and type(value) not in NUMBERS:  # such as an `IntEnum`
        if isinstance(value, int):
            return int.__int__(value)
        return unboxed(level, as_entry(level, "f", value))
    return value


def as_float(level: Level, value: Any) -> Any:
    if operators.is_altered_tuple(type(value)):  # `math.dist` reads a tuple's own items
        return tuple(tuple.__iter__(value))
    if isinstance(value, float):  # `math` asks no `__float__` of it
        return unboxed(level, value)
    if (hook := entry_hook(level, "f", value)) is not None:
        return level.call(hook, value)
    is_whole = isinstance(value, int) and type(value) not in NUMBERS and not level.carries(value)
    return float(value) if is_whole else value


def _is_users_sequence(value: Any) -> bool:
    if callable(value) or isinstance(value, np.ndarray) or hasattr(type(value), "keys"):
        return False
    return all(operators.users_method(type(value), name) for name in ("__len__", "__getitem__"))
