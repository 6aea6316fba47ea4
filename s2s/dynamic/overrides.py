"""NumPy's calls that a class takes over, by `__array_ufunc__` or `__array_function__`.

`subclasses` does the same where all such classes derive from `ndarray`.
"""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.shadows import LABELS, NUMBERS
from s2s.frontend import origins
from s2s.rules.registry import primitive_of

DISPATCHER: Any = type(np.sum)
PLAIN = NUMBERS | LABELS | {str}
_DEEPEST = 4
"""How far NumPy may look into nested lists for a class that takes over, as `np.block` does."""


def ufunc_of(fn: Any) -> Any:
    """The ufunc that `fn` is, or is a method of, or else None."""
    owner = fn.__self__ if type(fn) is types.BuiltinMethodType else fn
    return owner if type(owner) is np.ufunc else None


def like_another(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """A call with `like=`, if that is of a class that takes it over. Else `NotImplemented`."""
    options = dict(kwargs)
    like = options.pop("like")
    if (hook := python_method(level, type(like), "__array_function__")) is None:
        return NotImplemented
    return level.call(hook, like, fn, (type(like),), args, options)


def has_no_hooks(values: list[Any]) -> bool:
    """Whether a dispatcher would leave the call to its `_implementation`."""
    return not _classes_with(values, "__array_function__")


def taken_over(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The result of a ufunc, its method or a dispatcher. `NotImplemented` if NumPy computes it."""
    if not kwargs and PLAIN.issuperset(map(type, args)):
        return NotImplemented
    name = "__array_function__" if type(fn) is DISPATCHER else "__array_ufunc__"
    hooked = _classes_with([*args, *kwargs.values()], name)
    if not (classes := {cls for cls in hooked if not issubclass(cls, np.ndarray)}):
        return NotImplemented
    is_flat = getattr(primitive_of(fn), "form", "") == "constant"
    if (is_flat and all(map(origins.is_library_class, classes))) or not level.reaches(
        [args, kwargs]
    ):
        return NotImplemented
    if (heard := ask_numpy(fn, args, kwargs, name)) is None:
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


def _classes_with(values: Any, name: str, depth: int = _DEEPEST) -> set[type]:
    classes = set(map(type, values)) - PLAIN
    found = {cls for cls in classes if hasattr(cls, name)}
    if depth and not classes.isdisjoint((list, tuple)):
        for value in values:
            if type(value) in (list, tuple):
                found |= _classes_with(value, name, depth - 1)
    return found


class _Stop(BaseException):
    """Ends a call that is made only to see how NumPy dispatches it."""


def ask_numpy(
    fn: Any, args: Args, kwargs: Kwargs, name: str
) -> tuple[list[Any], Args, Kwargs] | None:
    """The arguments whose classes NumPy asks to take the call, and what it passes to each hook.

    Only NumPy knows which count, so it gets a probe for each, whose hook records the call.
    """
    asked: list[Any] = []

    def probed(value: Any, depth: int = _DEEPEST) -> Any:
        if type(value) in (list, tuple) and depth and not PLAIN.issuperset(map(type, value)):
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
