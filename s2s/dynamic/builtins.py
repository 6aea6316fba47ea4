"""The built-in functions that only move objects about, and so can run as they are.

A derivative follows the identity of its value, so a `deque` or a heap needs no rule. Care is due
only where such a function would loop over an array, or call back, out of sight.
"""

from __future__ import annotations

import collections
import functools
import gc
import io
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import attributes, blame, caching, classes, escapes, poison, tie_tests
from s2s.dynamic.boxes import unboxed
from s2s.dynamic.callees import VIEWING_METHODS
from s2s.dynamic.containers import advanced, all_items, is_rewritten, item_of_dict, supply
from s2s.dynamic.functions import python_method, run_rewritten
from s2s.dynamic.level import as_it_is
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.shadows import NUMBERS, SCALARS
from s2s.dynamic.syntax import Interpreter
from s2s.frontend import operators
from s2s.frontend.synthetic import UNSET
from s2s.rules.python.builtins import SINKS
from s2s.rules.registry import MethodsOf, Rule, composite_of, run_time
from s2s.runtime.helpers import detach
from s2s.runtime.ties import shift_at_tie

_BLIND = (
    *(isinstance, issubclass, id, callable, slice, vars, dir, super, object),
    *(property, staticmethod, classmethod, types.MethodType, detach, shift_at_tie),
)
_SIZED = frozenset([list, tuple, dict, set, str, np.ndarray])
_LOOPING_METHODS = ("extend", "update", "__init", "__iadd")
"""How their names start."""
_STORING_METHODS = ("append", "extend", "insert", "add", "update", "setdefault", "__set", "__iadd")
_SET_ALGEBRA = ("is", "union", "intersection", "difference", "symmetric")
_CONVERSIONS = {"__float__": float, "__round__": round, "__divmod__": divmod, "__bool__": bool}
_SEARCHES = ("index", "count", "remove")
_LOOKUPS = ("get", "pop", "setdefault", "__getitem__", "__contains__", "add", "remove", "discard")


def always(*targets: Any) -> Callable[[Rule], Rule]:
    return run_time(*targets, always=True)


def tracked(level: Interpreter, fn: Any) -> Any:
    is_plain = not callable(fn) or (type(fn) is type and fn in (list, dict, set, int))
    return fn if is_plain else level.tracked(fn)


def with_key(level: Interpreter, kwargs: dict[str, Any]) -> dict[str, Any]:
    return kwargs | {"key": tracked(level, kwargs["key"])} if "key" in kwargs else kwargs


always(*_BLIND)(as_it_is)


@always(*SINKS)
def with_hooks(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return poison.call_with_hooks(level, fn, args, kwargs)


@always(hash)
def _hash(level: Interpreter, fn: Any, key: Any) -> Any:
    return tie_tests.hashed(level, key, poison.call_with_hooks(level, fn, (key,), {}))


@always(any, all)
def _quantifier(level: Interpreter, fn: Any, items: Any) -> Any:
    return fn(map(level.truth, level.iterable(items)))


@always(print)
def _print(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    shown = functools.wraps(fn)(functools.partial(with_hooks, level, fn))
    return escapes.write_file(level, shown, kwargs.get("file"), args, kwargs)


@always(operator.contains)
def _contains(level: Interpreter, fn: Any, container: Any, item: Any) -> Any:
    return level.is_in(item, container)


@always(len, operator.delitem)
def _special(level: Interpreter, fn: Any, /, *args: Any) -> Any:
    is_plain = fn is len and len(args) == 1 and type(args[0]) in _SIZED
    return len(*args) if is_plain else level.specially(fn, *args)


@always(bool, operator.truth, operator.not_)
def _truth(level: Interpreter, fn: Any, /, *args: Any) -> Any:
    return fn(*map(level.truth, args))


@always(*operators.COMPARISONS.values())
def _comparison(level: Interpreter, fn: Any, a: Any, b: Any) -> Any:
    return level.compare(fn.__name__, a, b)


@always(list, tuple, zip, enumerate)
def looping(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not kwargs:
        return fn(*map(level.iterable, args))
    if "iterable" in kwargs:
        kwargs["iterable"] = level.iterable(kwargs["iterable"])
    return fn(*map(level.iterable, args), **with_key(level, kwargs))


@always(set, frozenset)
def _set(level: Interpreter, fn: Any, items: Any = (), /) -> Any:
    """Only the items count, and not what else their container leads to."""
    items = items if type(items) in (set, frozenset, dict) else all_items(level, items)
    if not level.table.constants.issuperset(map(type, items)):
        tie_tests.matched(level, items)
        caching.fill(level, items, ("__hash__", "__eq__"))
    return fn(items)


def comparing(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a function that loops over its arguments and compares their items, out of sight."""
    tie_tests.unseen(level, args)
    caching.fill(level, args, ("__hash__", "__eq__"))
    return looping(level, fn, *args, **kwargs)


def by_definition(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return run_rewritten(level, composite_of(fn), args, kwargs)


@always(map, filter)
def _lazy(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    for items in filter(_has_no_items, args[1:]):
        iter(items)  # it raises now, and the rule only when it is read
    return by_definition(level, fn, *args, **kwargs)


def _has_no_items(value: Any) -> bool:
    return value is None or (type(value) in NUMBERS and not np.ndim(value))


def _is_single_number(value: Any) -> bool:
    return type(value) in NUMBERS and type(value) is not np.ndarray


@always(min, max, sorted)
def _ordering(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1:
        args = (list(level.iterable(*args)) if fn is sorted else all_items(level, *args),)
    items = args[0] if len(args) == 1 else args
    if fn is not sorted and not kwargs and items and all(map(_is_single_number, items)):
        beats = "gt" if fn is max else "lt"
        return functools.reduce(lambda a, b: b if level.compare(beats, b, a) else a, items)
    if "key" in kwargs and not level.reaches([*args, kwargs["key"]]):
        return level.run(fn, *args, **kwargs)
    caching.fill(level, args if "key" not in kwargs else (), ("__lt__", "__gt__"))
    return poison.call_with_hooks(level, fn, args, with_key(level, kwargs))


@always(sum)
def gathering(level: Interpreter, fn: Any, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    items = items if type(items) is np.ndarray else all_items(level, items)
    if all(type(item) in NUMBERS for item in items):
        return by_rule(level, fn, (items, *args), kwargs)
    return run_rewritten(level, composite_of(fn), (items, *args), kwargs)


def pairs(level: Interpreter, source: Any) -> Any:
    return level.keywords(source) if hasattr(source, "keys") else level.each(source, (None, None))


@always(dict)
def mapping(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*[pairs(level, arg) for arg in args], **kwargs)


@always(iter)
def _iterator(level: Interpreter, fn: Any, items: Any, *end: Any) -> Any:
    return iter(tracked(level, items), *end) if end else iter(level.iterable(items))


@always(next)
def _next(level: Interpreter, fn: Any, iterator: Any, *default: Any) -> Any:
    is_own = python_method(level, type(iterator), "__next__") is not None
    return next(advanced(level, iterator) if is_own else iter(level.iterable(iterator)), *default)


@always(reversed)
def _reversed(level: Interpreter, fn: Any, items: Any) -> Any:
    if (method := python_method(level, type(items), "__reversed__")) is not None:
        return level.call(method, items)
    is_foreign = level.table.poison_of(items) is not None
    if hasattr(type(items), "__reversed__") and not is_foreign:
        return reversed(items)
    if (
        is_foreign
        or isinstance(items, np.ndarray)
        or python_method(level, type(items), "__getitem__")
    ):
        return (level.getitem(items, k) for k in reversed(range(len(items))))
    return reversed(items)


@always(getattr)
def _getattr(level: Interpreter, fn: Any, owner: Any, name: str, *default: Any) -> Any:
    try:
        return level.getattr(owner, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


_PROTOCOLS: dict[Any, Callable[..., Any]] = {
    setattr: Interpreter.setattr,
    delattr: attributes.delete_attribute,
    object.__delattr__: functools.partial(attributes.delete_attribute, delete=object.__delattr__),
    operator.getitem: Interpreter.getitem,
    operator.setitem: Interpreter.setitem,
    operator.is_: Interpreter.is_same,
    operator.is_not: lambda level, a, b: not level.is_same(a, b),
    object.__getattribute__: attributes.plain_attribute,
    object.__setattr__: functools.partial(attributes.set_plainly, store=object.__setattr__),
    hasattr: lambda level, *args: _getattr(level, getattr, *args, UNSET) is not UNSET,
}


@always(*_PROTOCOLS)
def _protocol(level: Interpreter, fn: Any, /, *args: Any) -> Any:
    return _PROTOCOLS[fn](level, *args)


@always(pow)
def _power(level: Interpreter, fn: Any, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return level.operate(operator.pow, base, exp)
    method = python_method(level, type(base), "__pow__")
    return fn(base, exp, mod) if method is None else level.call(method, base, exp, mod)


@always(range, operator.index)
def _counting(level: Interpreter, fn: Any, /, *args: Any) -> Any:
    caching.fill(level, args, ("__index__",), 0)
    return fn(*args)


@always(operator.call)
def _call(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return level.call(*args, **kwargs)


@always(*operators.BINARY.values(), *operators.IN_PLACE.values())
def _operator(level: Interpreter, fn: Any, a: Any, b: Any) -> Any:
    return level.operate(fn, a, b)


@always(operator.neg, operator.pos, operator.invert, operator.abs, abs, float)
def _converted(level: Interpreter, fn: Any, *args: Any) -> Any:
    if len(args) == 1 and not isinstance(args[0], str | bytes):
        return level.apply(fn, *args)
    return poison.call_opaque(level, fn, args, {}, blame.AS_TEXT, False)


@always(str, repr, format, ascii, str.format)
def _text(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if level.at_a_glance([*args, *kwargs.values()]) is False:
        return level.run(fn, *args, **kwargs)
    return poison.as_text(level, fn, args, kwargs)


@always(*map(MethodsOf, (list, tuple, dict, set, frozenset, collections.deque, BaseException)))
def container_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (name := method.__name__) in VIEWING_METHODS:
        return method(*args, **kwargs)
    if name == "__getitem__" and isinstance(method.__self__, dict):
        return item_of_dict(level, method.__self__, *args)
    if args and (name in _LOOKUPS or name in _SEARCHES):
        caching.as_key(level, args[0])
    if name in _SEARCHES and type(method.__self__) in (list, tuple):
        caching.fill(level, method.__self__, ("__eq__",))
    is_mapping = isinstance(method.__self__, dict)
    if name.startswith(_STORING_METHODS):
        level.note_store(method.__self__)
    if name.startswith(_LOOPING_METHODS):
        args = tuple(pairs(level, arg) if is_mapping else level.iterable(arg) for arg in args)
    if name == "__setitem__" and isinstance(args[0], slice):
        args = (args[0], level.iterable(args[1]))
    if name in _LOOKUPS and args and isinstance(method.__self__, dict | set):
        tie_tests.look_up(level, method.__self__, args[0])
    elif name in ("index", "remove") and args and type(args[0]) is not str:
        tie_tests.matched(level, method.__self__, args[:1])
    if name.startswith(_SET_ALGEBRA) and isinstance(method.__self__, set | frozenset):
        args = tuple(x if type(x) in (set, frozenset) else all_items(level, x) for x in args)
        tie_tests.matched(level, method.__self__, *args)
    if name == "count" and len(args) == 1:
        return tie_tests.decided(level, count := method(*args), count > 0, [method.__self__, *args])
    if name == "__missing__" and isinstance(method.__self__, collections.defaultdict):
        supply(level, method.__self__, *args)
        return dict.__getitem__(method.__self__, *args)
    if name == "sort":
        given = (method.__self__, *args)
        return poison.call_with_hooks(level, list.sort, given, with_key(level, kwargs))
    return method(*args, **kwargs)


@always(MethodsOf(property))
def _property_method(level: Interpreter, method: Any, /, *args: Any) -> Any:
    if method.__name__ == "__get__" and args and args[0] is not None and method.__self__.fget:
        return level.call(method.__self__.fget, args[0])
    if method.__name__ == "__delete__" and method.__self__.fdel:
        return level.call(method.__self__.fdel, *args)
    if method.__name__ == "__set__" and method.__self__.fset:
        return level.call(method.__self__.fset, *args)
    return poison.call_with_hooks(level, method, args, {})


@always(types.MappingProxyType)
def _proxy(level: Interpreter, fn: Any, mapping: Any) -> Any:
    is_plain = type(mapping) in (dict, collections.OrderedDict)
    return fn(mapping) if is_plain else poison.call_opaque(level, fn, (mapping,), {})


@always(MethodsOf(types.MappingProxyType))
def _proxy_method(level: Interpreter, method: Any, /, *args: Any) -> Any:
    (mapping,) = gc.get_referents(method.__self__)
    return level.call(getattr(mapping, method.__name__), *args)


@always(type)
def _type(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return classes.by_type(level, *args, **kwargs) if len(args) == 3 else fn(*args, **kwargs)


@always(MethodsOf(object))
def _object_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if method.__name__ in ("__init__", "__getstate__"):
        return method(*args, **kwargs)
    return level.call(getattr(object, method.__name__), method.__self__, *args)


@always(*map(MethodsOf, (np.ndarray, np.generic, float, complex)))
def _number_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A special method of a number, called by name."""
    name, owner = method.__name__, method.__self__
    if (plain := unboxed(level, owner)) is not owner and not kwargs:
        if not all(isinstance(arg, int | float) for arg in args):  # it declines, or makes text
            return poison.call_opaque(level, method, args, kwargs, "", False)
        return level.call(getattr(plain, name), *(unboxed(level, arg) for arg in args))
    if name == "is_integer" and type(owner) in SCALARS:
        return bool(tie_tests.decided(level, is_whole := method(), is_whole, [owner]))
    if name == "as_integer_ratio":
        poison.refuse(level, f"`{name}`", "whole numbers have no derivative.", [owner])
    if name == "getfield" and isinstance(owner, np.void):
        return level.getitem(np.asarray(owner).getfield(*args, **kwargs), ())
    if name == "setfield" and args:  # as `record.field = value` calls it
        field = np.asarray(owner).getfield(*args[1:], **kwargs)
        return level.setitem(field, ..., args[0])
    if name == "tofile":
        return escapes.write_file(level, type(owner).tofile, args[0], (owner, *args), kwargs)
    if type(owner) in NUMBERS and not kwargs:
        if name in _CONVERSIONS:
            return level.call(_CONVERSIONS[name], owner, *args)
        if name.startswith("__") and callable(fn := vars(operator).get(name)):
            return level.call(fn, owner, *args)
        if name.startswith("__r") and callable(fn := vars(operator).get(f"__{name[3:]}")):
            return level.call(fn, *args, owner)
    return poison.call_opaque(level, method, args, kwargs)


@always(MethodsOf(str))
def _text_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if method.__name__ == "join":
        args = tuple(all_items(level, arg) for arg in args)
    return poison.as_text(level, method, args, kwargs)


@always(MethodsOf(io.IOBase.__base__ or io.IOBase))
def _file_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if method.__name__ in ("write", "writelines"):
        return escapes.write_file(level, method, method.__self__, args, kwargs)
    return poison.call_opaque(level, method, args, kwargs)


@always(MethodsOf(types.GeneratorType))
def _generator_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    if is_rewritten(method.__self__.gi_code):
        return method(*args, **kwargs)
    return poison.call_opaque(level, method, args, kwargs)
