"""NumPy's functions on objects that are not arrays, such as quantities and labelled arrays.

A class may take a call over, by `__array_ufunc__` or `__array_function__`. Else NumPy mostly
converts its instances, and so do the rules. Whether that is all that NumPy does is checked
against the plain call, since it may also call a method, or wrap the result.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.shadows import LABELS, NUMBERS
from s2s.frontend import operators, origins
from s2s.rules.registry import primitive_of

DISPATCHER: Any = type(np.sum)
_PLAIN = NUMBERS | LABELS | {str}
_DEEPEST = 4
"""How far NumPy may look into nested lists for a class that takes over, as `np.block` does."""
_only_converts: dict[tuple[Any, ...], bool] = {}
"""By the function and the classes of its arguments."""


def taken_over(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The result of a ufunc, its method or a dispatcher. `NotImplemented` if NumPy computes it."""
    if not kwargs and _PLAIN.issuperset(map(type, args)):
        return NotImplemented
    name = "__array_function__" if type(fn) is DISPATCHER else "__array_ufunc__"
    if not (classes := _foreign_classes([*args, *kwargs.values()], name)):
        return NotImplemented
    is_flat = getattr(primitive_of(fn), "form", "") == "constant"
    if (is_flat and all(map(origins.is_library_class, classes))) or not level.reaches(
        [args, kwargs]
    ):
        return NotImplemented
    if (heard := _ask_numpy(fn, args, kwargs, name)) is None:
        return NotImplemented
    owners, given, options = heard
    if classes.isdisjoint(map(type, owners)) or not all(getattr(type(x), name) for x in owners):
        return NotImplemented
    for owner in _by_precedence(owners):
        if (hook := getattr(type(owner), name)) is getattr(np.ndarray, name):  # it would decline
            continue
        if (result := level.call(hook, owner, *given, **options)) is not NotImplemented:
            return result
    return poison.call_opaque(level, fn, args, kwargs)  # for NumPy's own error


def _foreign_classes(values: Any, name: str, depth: int = _DEEPEST) -> set[type]:
    classes = set(map(type, values)) - _PLAIN
    found = {c for c in classes if hasattr(c, name) and not issubclass(c, np.ndarray)}
    if depth and not classes.isdisjoint((list, tuple)):
        for value in values:
            if type(value) in (list, tuple):
                found |= _foreign_classes(value, name, depth - 1)
    return found


class _Stop(BaseException):
    """Ends a call that is made only to see how NumPy dispatches it."""


def _ask_numpy(
    fn: Any, args: Args, kwargs: Kwargs, name: str
) -> tuple[list[Any], Args, Kwargs] | None:
    """The arguments whose classes NumPy asks to take the call, and what it passes to each hook.

    Only NumPy knows which count, so it gets a probe for each, whose hook records the call.
    """
    asked: list[Any] = []

    def probed(value: Any, depth: int = _DEEPEST) -> Any:
        if type(value) in (list, tuple) and depth and not _PLAIN.issuperset(map(type, value)):
            return type(value)(probed(item, depth - 1) for item in value)
        is_candidate = hasattr(type(value), name) and not isinstance(value, np.generic)
        cls: Any = type(value)
        return _probe_for(cls, name)(value, asked) if is_candidate else value

    with contextlib.suppress(_Stop, TypeError):  # NumPy raises once all have declined
        fn(*map(probed, args), **{key: probed(value) for key, value in kwargs.items()})
    if not asked:
        return None
    owners = [probe.value for probe, _, _ in asked]
    _, given, options = asked[0]
    if name == "__array_function__":
        return owners, (fn, tuple(map(type, _by_precedence(owners))), args, kwargs), {}
    return owners, _unprobed(given), {key: _unprobed(value) for key, value in options.items()}


class _Probe:
    def __init__(self, value: Any, asked: list[Any]) -> None:
        self.value, self._asked = value, asked

    def decline(self, /, *args: Any, **kwargs: Any) -> Any:
        self._asked.append((self, args, kwargs))
        return NotImplemented

    def __getattr__(self, name: str) -> Any:
        raise _Stop  # no hook was asked, and NumPy has begun to compute


@functools.lru_cache(maxsize=256)
def _probe_for(cls: type, name: str) -> Any:
    """NumPy asks each class once, so each needs a class of probes."""
    return type("Probe", (_Probe,), {name: _Probe.decline})


def _unprobed(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unprobed, value))
    return value.value if issubclass(type(value), _Probe) else value


def _by_precedence(owners: list[Any]) -> list[Any]:
    """From left to right, but a subclass before its base."""
    order: list[Any] = []
    for owner in owners:
        bases = (k for k, other in enumerate(order) if isinstance(owner, type(other)))
        order.insert(next(bases, len(order)), owner)
    return order


def converted(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The call with arrays for the objects that NumPy converts, or else `NotImplemented`."""
    is_math = getattr(fn, "__module__", None) == "math"
    plain = tuple((_as_float if is_math else as_array)(level, arg) for arg in args)
    if all(a is b for a, b in zip(args, plain, strict=True)):
        return NotImplemented
    compute = functools.partial(level.call, fn, *plain, **kwargs)
    if not _may_run_twice(fn, args, kwargs):
        return compute()
    if _only_converts.get(key := (fn, *map(type, args))):
        return compute()
    if key not in _only_converts:
        expected, result = fn(*args, **kwargs), compute()
        if _only_converts.setdefault(key, _are_alike(result, expected)):
            return result
    return _as_numpy_does(level, fn, args, kwargs, compute)


def _may_run_twice(fn: Any, args: Args, kwargs: Kwargs) -> bool:
    if type(fn) not in (DISPATCHER, np.ufunc) or len(args) > getattr(fn, "nin", len(args)):
        return False
    rule = primitive_of(fn)
    has_effect = rule is not None and (rule.writes or rule.effect)
    return not (has_effect or "out" in kwargs or any(map(callable, [*args, *kwargs.values()])))


def _are_alike(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple):
        return isinstance(b, type(a)) and len(a) == len(b) and all(map(_are_alike, a, b))
    if type(a) not in NUMBERS or type(b) not in NUMBERS or np.result_type(a).kind not in "fc":
        return type(a) is type(b)
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-4, 1e-12, equal_nan=True)


def _as_numpy_does(
    level: Level, fn: Any, args: Args, kwargs: Kwargs, compute: Callable[[], Any]
) -> Any:
    if isinstance(getattr(fn, "__wrapped__", None), types.FunctionType):
        return level.by_kind(fn, args, kwargs)
    wrapping = [arg for arg in args if python_method(level, type(arg), "__array_wrap__")]
    if type(fn) is np.ufunc and fn.nout == 1 and wrapping:
        owner = max(wrapping, key=lambda arg: getattr(arg, "__array_priority__", 0.0))
        array = level.call(np.asarray, compute())
        return level.call(owner.__array_wrap__, array, (fn, args, 0), array.ndim == 0)
    return poison.call_opaque(level, fn, args, kwargs, "NumPy does more than convert its input.")


def as_array(level: Level, value: Any) -> Any:
    """The array behind an object that NumPy would convert, or the object."""
    if type(value) is np.flatiter:
        return level.call(np.ndarray.flatten, value.base)
    hook = None if isinstance(value, np.ndarray) else python_method(level, type(value), "__array__")
    if hook is not None:
        return level.call(hook, value)
    if isinstance(value, collections.deque | list) and type(value) is not list:
        return level.call(list, value)
    if _is_users_sequence(value):
        return level.call(np.array, level.call(list, value))
    if isinstance(value, int | float) and type(value) not in NUMBERS:  # such as an `IntEnum`
        return int.__int__(value) if isinstance(value, int) else _as_float(level, value)
    return value


def _as_float(level: Level, value: Any) -> Any:
    if (hook := python_method(level, type(value), "__float__")) is not None:
        return level.call(hook, value)
    is_constant = isinstance(value, int | float) and not level.carries(value)
    return float(value) if is_constant and type(value) not in NUMBERS else value


def _is_users_sequence(value: Any) -> bool:
    if callable(value) or isinstance(value, np.ndarray) or hasattr(type(value), "keys"):
        return False
    return all(operators.users_method(type(value), name) for name in ("__len__", "__getitem__"))
