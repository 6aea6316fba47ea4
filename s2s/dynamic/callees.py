"""Find out once how a callee is called, so that later calls pass no dispatch.

`f(x)` is rewritten as `__s2s__.callee(f)(x)`. What `callee` gives behaves as
`partial(level.call, f)`, which is what it gives where it knows no shorter way. In a package that
mostly keeps books, nearly all calls take one.
"""

from __future__ import annotations

import abc
import functools
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from s2s.dynamic import packages, rewritten_code
from s2s.dynamic.functions import python_method, users_method
from s2s.dynamic.level import Level, as_it_is
from s2s.dynamic.overrides import DISPATCHER, PLAIN
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.profiles import PROFILES
from s2s.dynamic.shadows import NUMBERS
from s2s.rules import registry
from s2s.rules.core.methods import method_function

Callee = Callable[..., Any]
_FUNCTION, _METHOD, _BUILT_IN = types.FunctionType, types.MethodType, types.BuiltinFunctionType
_LASTING = frozenset([_FUNCTION, _BUILT_IN, type, abc.ABCMeta, np.ufunc, DISPATCHER])
"""Their instances are hashed by identity."""
_CONTAINERS = frozenset([list, tuple, dict, set, frozenset, str])
VIEWING_METHODS = frozenset(["items", "keys", "values", "copy"])
_KEYED = frozenset(["get", "pop", "setdefault", "add", "discard"])


def callee(level: Level, fn: Any) -> Callee:
    cls = type(fn)
    if cls is _METHOD:
        if type(inner := fn.__func__) is _FUNCTION:
            if (found := level.callees.get(inner) or _bookkeeper(level, inner)) is not None:
                return _METHOD(found, fn.__self__)
    elif cls is _BUILT_IN and (owners := type(fn.__self__)) in _CONTAINERS:
        if (name := fn.__name__) in VIEWING_METHODS:
            return fn  # type: ignore[no-any-return]
        if id(fn.__self__) not in packages.CENSUS:
            if name == "append":
                return fn  # type: ignore[no-any-return]
            if name in _KEYED or owners is str:
                return partial(_with_constants if owners is str else _with_key, level, fn)
    elif cls is _BUILT_IN and owners is np.ndarray:
        return partial(_of_array, level, fn)
    elif cls in _LASTING:
        if (found := level.callees.get(fn) or _first_found(level, fn)) is not None:
            return found
    return partial(level.call, fn)


def _with_key(level: Level, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not args or type(args[0]) in level.table.constants:
        return method(*args, **kwargs)
    return level.call(method, *args, **kwargs)


def _with_constants(level: Level, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    constants = level.table.constants
    if str in constants and not kwargs and constants.issuperset(map(type, args)):
        return method(*args)
    return level.call(method, *args, **kwargs)


def _of_array(level: Level, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    array, function = method.__self__, _function_for(method.__name__)
    if level.are_constant(values := (array, *args, *kwargs.values())):
        return method(*args, **kwargs)
    if function and array.dtype.kind in "fc" and "correction" not in kwargs and _are_plain(values):
        return callee(level, function)(array, *args, **kwargs)
    return level.call(method, *args, **kwargs)


_function_for = functools.cache(method_function)


def _are_plain(values: tuple[Any, ...]) -> bool:
    """Whether none is of a class that may take over a call of NumPy's."""
    return PLAIN.issuperset(map(type, values)) or all(
        _are_plain(value) if type(value) is tuple else isinstance(value, np.dtype)
        for value in values
        if type(value) not in PLAIN
    )


def _first_found(level: Level, fn: Any) -> Callee | None:
    if type(fn) is _FUNCTION:
        return _bookkeeper(level, fn)
    found: Callee | None = None
    if (rule := registry.run_time_rule_of(fn)) is not None:
        if rule.always and type(fn) not in (np.ufunc, DISPATCHER):
            found = fn if rule.apply is as_it_is else partial(rule.apply, level, fn)
    elif registry.has_rule(fn):
        measures = getattr(registry.primitive_of(fn), "measures", False)
        found = partial(_measured if measures else _by_rule, level, fn)
    elif isinstance(fn, type) and _only_initialises(level, fn):
        found = partial(_construct, level, fn)
    level.callees[fn] = found = partial(level.call, fn) if found is None else found
    return found


def _by_rule(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _are_plain(values := (*args, *kwargs.values())) or level.are_constant(values):
        return by_rule(level, fn, args, kwargs)
    return level.call(fn, *args, **kwargs)


def _measured(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A shape or the like, which says nothing of the entries."""
    if not kwargs and NUMBERS.issuperset(map(type, args)):
        return fn(*args)
    return level.call(fn, *args, **kwargs)


def _only_initialises(level: Level, cls: Any) -> bool:
    """Whether a call of the class comes down to one of its `__init__`."""
    return (
        cls.__new__ is object.__new__
        and type(python_method(level, cls, "__init__")) is _FUNCTION
        and users_method(level, cls, "__del__") is None
        and registry.rule_of_instances(cls) is None
    )


def _construct(level: Level, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    callee(level, cls.__init__)(instance := object.__new__(cls), *args, **kwargs)
    return instance


def _bookkeeper(level: Level, fn: Any) -> Callee | None:
    """The rewritten function, if it is a package's that repays neither a search nor compiling."""
    profile = PROFILES.get(id(fn.__code__))
    if profile is None or not profile.keeps_books or not profile.searching.pause:
        return None
    if registry.is_listed(fn) or registry.is_listed_as_method(fn):
        return None
    profile.searching.pause -= 1
    if level.witness is not None and level.witness.state is not None:
        level.witness.state.cover_globals(fn)
    found = _METHOD(rewritten_code.rewritten(fn, profile.has_regions), level)
    if "<locals>" not in fn.__qualname__:  # it must not keep a passing closure alive
        level.callees[fn] = found
    return found
