"""Decide, at run time, how to call something while derivatives are being kept."""

from __future__ import annotations

import collections
import functools
import types
from typing import Any

import numpy as np

from s2s.dynamic import (
    boxes,
    fallbacks,
    poison,
    subclasses,
)
from s2s.dynamic.conversion import as_array, by_number_hooks, converted
from s2s.dynamic.functions import call_function, python_method, run_rewritten, users_method
from s2s.dynamic.level import Args, Kwargs, Level, as_it_is
from s2s.dynamic.overrides import DISPATCHER, has_no_hooks, taken_over, ufunc_of
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.shadows import NUMBERS
from s2s.frontend import operators, origins
from s2s.rules.core.methods import method_function
from s2s.rules.registry import (
    RUN_TIME_RULES,
    composite_of,
    dispatcher_of,
    has_rule,
    is_listed,
    is_replaced,
    rule_of_instances,
    rule_of_methods,
    run_time_rule_of,
)

_OF_OBJECTS = ("tolist", "item", "fill")
"""The methods by which an array of objects only hands out or stores what it holds."""
_OF_ANY_OBJECT = (
    "__init__",
    "__setattr__",
    "__getattribute__",
    "__delattr__",
    "__getstate__",
    "__reduce_ex__",
)
_OF_ITERATION = {"__iter__": iter, "__next__": next}
_CONTAINERS = (list, tuple, dict, set, str)
_CACHE = type(functools.lru_cache(print))
_BUILT_IN_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
_UNBOUND_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


def call(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    cls = type(fn)
    if cls is types.FunctionType:
        if (found := level.callees.get(fn)) is not None:
            return found(*args, **kwargs)
        if not is_listed(fn) and dispatcher_of(fn) is None:
            return call_function(level, fn, args, kwargs)
    elif cls is types.MethodType:
        inner = fn.__func__
        if type(inner) is types.FunctionType and not (is_listed(fn) or is_listed(inner)):
            return call_function(level, inner, (fn.__self__, *args), kwargs)
    elif cls is types.BuiltinMethodType and type(fn.__self__) in _CONTAINERS:
        return rule_of_methods(type(fn.__self__)).apply(level, fn, *args, **kwargs)  # type: ignore[union-attr]
    elif cls is DISPATCHER or ufunc_of(fn) is not None:
        if (result := taken_over(level, fn, args, kwargs)) is not NotImplemented:
            return result
    if (rule := run_time_rule_of(fn)) is not None:
        if rule.apply is as_it_is:
            return fn(*args, **kwargs)
        if rule.always or level.reaches([*args, *kwargs.values(), getattr(fn, "__self__", None)]):
            return rule.apply(level, fn, *args, **kwargs)
        if _is_installed(fn) or not level.reaches([fn]):
            return level.run(fn, *args, **kwargs)  # the rule may apply to an outer derivative
    if has_rule(fn):
        return by_rule(level, fn, args, kwargs)
    # The hook of a class passes plain arrays on to `func._implementation`.
    if (public := dispatcher_of(fn)) is not None and has_no_hooks([*args, *kwargs.values()]):
        return level.call(public, *args, **kwargs)
    return by_kind(level, fn, args, kwargs)


def _is_installed(fn: Any) -> bool:
    """Whether it is a library's function with no closure. Its rule says all that it reads."""
    is_plain = type(fn) is types.FunctionType and fn.__closure__ is None
    return is_plain and origins.is_library_file(fn.__code__.co_filename)


def by_kind(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """Call `fn` as if it had no rule of its own."""
    cls = type(fn)
    if cls is types.FunctionType:
        return call_function(level, fn, args, kwargs)
    if cls is types.MethodType:
        return level.call(fn.__func__, fn.__self__, *args, **kwargs)
    if (rule := rule_of_instances(cls)) is not None:
        return rule.apply(level, fn, *args, **kwargs)
    if isinstance(fn, functools.partial) and python_method(level, cls, "__call__") is None:
        return _call_partial(level, fn, args, kwargs)
    if isinstance(fn, type) and python_method(level, cls, "__call__") is None:
        return instantiate(level, fn, args, kwargs)
    if cls in _UNBOUND_METHODS and args:
        return _built_in_method(level, fn.__get__(args[0]), args[1:], kwargs)
    if cls in _BUILT_IN_METHODS and not isinstance(fn.__self__, types.ModuleType | None):
        return _built_in_method(level, fn, args, kwargs)
    # A cache would return the right value with no derivative.
    if cls in (_CACHE, DISPATCHER) and (inner := getattr(fn, "__wrapped__", None)) is not None:
        if level.reaches([inner, *args, *kwargs.values()]):
            return by_kind(level, inner, args, kwargs)
        return level.run(fn, *args, **kwargs)  # no value that varies ever gets into the cache
    if (method := python_method(level, cls, "__call__")) is not None:
        return level.call(method, fn, *args, **kwargs)
    return poison.call_opaque(level, fn, args, kwargs)


def _call_partial(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    args = operators.partial_arguments(fn.args, args)
    return level.call(fn.func, *args, **(fn.keywords | kwargs))


def _built_in_method(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    owner, name = fn.__self__, fn.__name__
    if name == "__call__" and isinstance(owner, type) and type(owner) is not type:  # by `super`
        return instantiate(level, owner, args, kwargs)
    if name == "__call__" and isinstance(owner, functools.partial):
        return _call_partial(level, owner, args, kwargs)
    if name == "__call__" and not origins.is_python_class(type(owner)):
        return level.call(owner, *args, **kwargs)
    if name in _OF_ITERATION and not (args or kwargs or origins.is_python_class(type(owner))):
        return level.call(_OF_ITERATION[name], owner)
    if type(owner) is np.ndarray and owner.dtype == object and name in _OF_OBJECTS:
        return fn(*args, **kwargs)
    if name in ("tolist", "item") and isinstance(owner, np.ndarray | np.void) and not args:
        if owner.dtype.names and (name == "tolist" or not owner.ndim) and level.reaches([owner]):
            return fallbacks.records_as_tuples(level, owner)
    if type(owner) in NUMBERS and (function := method_function(name)) is not None:
        if "correction" in kwargs:  # only `np.std` and `np.var` take it
            fn(*args, **kwargs)
        if type(owner) is np.ndarray and any(map(_is_array_like, [*args, *kwargs.values()])):
            method = getattr(np.ndarray, name)  # unlike the function, no class takes it over
            for way in (by_number_hooks, converted):
                if (result := way(level, method, (owner, *args), kwargs)) is not NotImplemented:
                    return result
        return level.call(function, owner, *args, **kwargs)
    if type(owner) is np.flatiter and name in ("copy", "__array__") and not args:
        return as_array(level, owner)
    if subclasses.is_subclass(owner) and level.reaches([owner, *args, *kwargs.values()]):
        return subclasses.call_method(level, fn, args, kwargs)
    member = level.member(type(owner), name)
    if (
        member is not None
        and is_replaced(member)
        and level.reaches([owner, *args, *kwargs.values()])
    ):
        return level.call(member, owner, *args, **kwargs)
    for base in type(owner).__mro__:
        if (rule := rule_of_methods(base)) and (base is not object or name in _OF_ANY_OBJECT):
            return rule.apply(level, fn, *args, **kwargs)
    if isinstance(owner, type) and name in ("mro", "__subclasses__", "__class_getitem__"):
        return fn(*args, **kwargs)
    if isinstance(owner, type) and name in ("__new__", "fromkeys", "_make"):
        if owner is float and args and args[0] is not float:
            return boxes.new_box(level, *args, **kwargs)
        if issubclass(owner, np.ndarray | float | complex):
            return poison.call_opaque(level, fn, args, kwargs)
        if name == "fromkeys" and python_method(level, owner, "__setitem__") is not None:
            return run_rewritten(level, _from_keys, (owner, *args), kwargs)
        place = int(name == "__new__")
        if len(args) > place and issubclass(owner, tuple | frozenset | dict):
            is_read = name != "__new__" or not issubclass(owner, dict)
            items = level.call(list, args[place]) if is_read else args[place]
            args = (*args[:place], items, *args[place + 1 :])
        return fn(*args, **kwargs)
    if member is not None and composite_of(member) is not None:
        return by_rule(level, member, (owner, *args), kwargs)
    return poison.call_opaque(level, fn, args, kwargs)


def _from_keys(cls: Any, /, iterable: Any, value: Any = None) -> Any:
    made = cls()
    for key in iterable:
        made[key] = value
    return made


def _is_array_like(value: Any) -> bool:
    return origins.is_python_class(type(value)) and not isinstance(value, np.ndarray | type)


def _is_of_namedtuple(new: Any) -> bool:
    scope = getattr(new, "__globals__", {}).get("__name__", "")
    return bool(scope.startswith("namedtuple_") and new.__code__.co_filename == "<string>")


def instantiate(level: Level, cls: Any, args: Args, kwargs: Kwargs) -> Any:
    if rule_of_instances(cls) is not None:
        return cls(*args, **kwargs)
    if (finalizer := users_method(level, cls, "__del__")) is not None:
        poison.refuse(
            level, "`__del__`", "Python calls it out of sight.", [finalizer, args, kwargs]
        )
    new, init = python_method(level, cls, "__new__"), python_method(level, cls, "__init__")
    if init is None and _is_of_namedtuple(new):  # a function may make the class at each call
        return cls(*args, **kwargs)
    is_a_float = cls.__new__ is float.__new__
    if new is None and init is None and not (origins.is_plain_class(cls) or is_a_float):
        base = next(
            base
            for base in cls.__mro__
            if not origins.is_python_class(base) or base in RUN_TIME_RULES
        )
        if issubclass(cls, BaseException) or base is types.SimpleNamespace:
            return cls(*args, **kwargs)
        if base is collections.OrderedDict:
            level.call(base.__init__, instance := base.__new__(cls), *args, **kwargs)
            return instance
        if base is not cls and base in (list, tuple, dict, set):
            return cls(level.call(base, *args, **kwargs))
        return poison.call_opaque(level, cls, args, kwargs)
    if new is None and cls.__new__ is object.__new__ and (init is not None or not (args or kwargs)):
        instance = object.__new__(cls)
    elif new is None and init is None and not is_a_float:  # its `__init__` is compiled
        return poison.call_opaque(level, cls, args, kwargs)
    else:
        instance = level.call(cls.__new__, cls, *args, **kwargs)
    if isinstance(instance, cls) and type(instance).__init__ is not object.__init__:
        level.call(type(instance).__init__, instance, *args, **kwargs)
    return instance
