"""The built-in functions that only move objects about, and so can run as they are.

A derivative follows the identity of its value, so a `deque` or a heap needs no rule. Care is due
only where such a function would loop over an array, or call back, out of sight.
"""

from __future__ import annotations

import bisect
import collections
import functools
import heapq
import io
import itertools
import json
import math
import operator
import pickle
import types
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from s2s.dynamic import escapes, poison, tie_tests
from s2s.dynamic.dispatch import CALLABLE_HANDLERS, HANDLERS, METHOD_HANDLERS, python_method
from s2s.dynamic.shadows import NUMBERS, SCALARS
from s2s.dynamic.syntax import Runtime
from s2s.frontend import operators
from s2s.frontend.synthetic import UNSET
from s2s.rules.python.builtins import SINKS
from s2s.rules.registry import composite_of
from s2s.runtime.helpers import detach
from s2s.runtime.ties import shift_at_tie

Handler = Callable[..., Any]
_BLIND = (
    *(isinstance, issubclass, type, id, callable, range, slice, vars, dir, super, object),
    *(property, staticmethod, classmethod, functools.partial, types.MethodType, weakref.ref),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller, operator.index),
    itertools.repeat,
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj, np.isscalar),
    *(np.dtype, np.may_share_memory, np.shares_memory, np.can_cast, np.finfo, np.errstate),
)
_WITH_HOOKS = (
    *(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heappushpop),
    *(heapq.heapreplace, bisect.bisect_left, bisect.bisect_right, bisect.insort_left),
    *(bisect.insort_right, *SINKS),
)
_LOOPING = (
    *(list, tuple, set, frozenset, zip, enumerate, collections.deque),
    *(itertools.chain, itertools.product, itertools.permutations, itertools.combinations),
    *(
        itertools.combinations_with_replacement,
        itertools.cycle,
        itertools.islice,
        itertools.pairwise,
    ),
    *(itertools.tee, itertools.zip_longest, itertools.compress, itertools.groupby),
)
_SEARCHES = (bisect.bisect_left, bisect.bisect_right)
_COMPARING = (set, frozenset, itertools.groupby, itertools.compress)
_CALLING_BACK = (itertools.takewhile, itertools.dropwhile, itertools.filterfalse)
_WRITTEN_IN_PYTHON = (
    map,
    filter,
    functools.reduce,
    itertools.starmap,
    itertools.accumulate,
    itertools.chain.from_iterable,
)
_LOOPING_METHODS = ("extend", "update", "union", "intersection", "symmetric", "__init", "__iadd")
"""How their names start."""
_LOOKUPS = ("get", "pop", "setdefault", "__getitem__", "__contains__")


def _handles(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update({fn: functools.partial(handler, fn) for fn in functions})
        return handler

    return register


def _tracked(level: Runtime, fn: Any) -> Any:
    is_plain = fn is None or fn in (list, dict, set, int) or not callable(fn)
    return fn if is_plain else level.tracked(fn)


def _with_key(level: Runtime, kwargs: dict[str, Any]) -> dict[str, Any]:
    return kwargs | {"key": _tracked(level, kwargs["key"])} if "key" in kwargs else kwargs


@_handles(*_BLIND, detach, shift_at_tie)
def _as_it_is(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args, **kwargs)


@_handles(*_WITH_HOOKS)
def _with_hooks(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    if fn in _SEARCHES:
        tie_tests.unseen(level, args)
    return poison.call_with_hooks(level, fn, args, kwargs)


@_handles(hash)
def _hash(fn: Any, level: Runtime, key: Any) -> Any:
    return tie_tests.hashed(level, key, poison.call_with_hooks(level, fn, (key,), {}))


@_handles(any, all)
def _quantifier(fn: Any, level: Runtime, items: Any) -> Any:
    return fn(map(level.truth, level.iterable(items)))


@_handles(print)
def _print(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    shown = functools.wraps(fn)(functools.partial(_with_hooks, fn, level))
    return escapes.write_file(level, shown, kwargs.get("file"), args, kwargs)


@_handles(np.save, np.savez, np.savez_compressed, np.savetxt)
def _saving(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    file = args[0] if args else kwargs.get("file", kwargs.get("fname"))
    return escapes.write_file(level, fn, file, args, kwargs)


@_handles(pickle.dump, json.dump)
def _dumping(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    file = args[1] if len(args) > 1 else kwargs.get("file", kwargs.get("fp"))
    return escapes.write_file(level, fn, file, args, kwargs)


@_handles(operator.contains)
def _contains(fn: Any, level: Runtime, container: Any, item: Any) -> Any:
    return level.is_in(item, container)


@_handles(len, delattr, operator.delitem)
def _special(fn: Any, level: Runtime, /, *args: Any) -> Any:
    return level.specially(fn, *args)


@_handles(bool, operator.truth, operator.not_)
def _truth(fn: Any, level: Runtime, /, *args: Any) -> Any:
    return fn(*map(level.truth, args))


@_handles(*operators.COMPARISONS.values())
def _comparison(fn: Any, level: Runtime, a: Any, b: Any) -> Any:
    return level.compare(fn.__name__, a, b)


@_handles(itertools.count)
def _count(fn: Any, level: Runtime, start: Any = 0, step: Any = 1) -> Any:
    if type(start) is type(step) is int:
        return fn(start, step)
    add = level.tracked(operator.add)
    return itertools.accumulate(itertools.repeat(step), add, initial=start)


@_handles(*_LOOPING)
def _looping(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    if "iterable" in kwargs:
        kwargs["iterable"] = level.iterable(kwargs["iterable"])
    if fn in _COMPARING:
        tie_tests.unseen(level, args)
    return fn(*map(level.iterable, args), **_with_key(level, kwargs))


@_handles(*_CALLING_BACK)
def _calling_back(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*[_tracked(level, arg) for arg in args[:1]], *map(level.iterable, args[1:]), **kwargs)


@_handles(*_WRITTEN_IN_PYTHON)
def _by_definition(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    return level.rewritten(composite_of(fn), args, kwargs)


def _is_single_number(value: Any) -> bool:
    return type(value) in NUMBERS and type(value) is not np.ndarray


@_handles(min, max, sorted)
def _ordering(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    args = (list(level.iterable(*args)),) if len(args) == 1 else args
    items = args[0] if len(args) == 1 else args
    if fn is not sorted and not kwargs and items and all(map(_is_single_number, items)):
        beats = "gt" if fn is max else "lt"
        return functools.reduce(lambda a, b: b if level.compare(beats, b, a) else a, items)
    if "key" in kwargs and not level.reaches([*args, kwargs["key"]]):
        return level.run(fn, *args, **kwargs)
    return poison.call_with_hooks(level, fn, args, _with_key(level, kwargs))


@_handles(sum, math.fsum, math.prod, np.fromiter)
def _gathering(fn: Any, level: Runtime, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    items = items if type(items) is np.ndarray else list(level.iterable(items))
    if all(type(item) in NUMBERS for item in items):
        return level.by_rule(fn, (items, *args), kwargs)
    return level.rewritten(composite_of(fn), (items, *args), kwargs)


def _pairs(level: Runtime, source: Any) -> Any:
    return level.keywords(source) if hasattr(source, "keys") else level.each(source, (None, None))


@_handles(dict, collections.OrderedDict)
def _mapping(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*[_pairs(level, arg) for arg in args], **kwargs)


@_handles(collections.defaultdict)
def _with_factory(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args[:1], *[_pairs(level, arg) for arg in args[1:]], **kwargs)


@_handles(collections.Counter)
def _counter(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    tie_tests.unseen(level, args)
    return level.instantiate(fn, args, kwargs)


@_handles(iter)
def _iterator(fn: Any, level: Runtime, items: Any, *end: Any) -> Any:
    return iter(_tracked(level, items), *end) if end else iter(level.iterable(items))


@_handles(next)
def _next(fn: Any, level: Runtime, iterator: Any, *default: Any) -> Any:
    is_own = python_method(type(iterator), "__next__") is not None
    return next(level._advanced(iterator) if is_own else iter(level.iterable(iterator)), *default)


@_handles(reversed)
def _reversed(fn: Any, level: Runtime, items: Any) -> Any:
    if (method := python_method(type(items), "__reversed__")) is not None:
        return level.call(method, items)
    is_foreign = level.table.poison_of(items) is not None
    if is_foreign or isinstance(items, np.ndarray) or python_method(type(items), "__getitem__"):
        return (level.getitem(items, k) for k in reversed(range(len(items))))
    return reversed(items)


@_handles(getattr)
def _getattr(fn: Any, level: Runtime, owner: Any, name: str, *default: Any) -> Any:
    try:
        return level.getattr(owner, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


HANDLERS.update(
    {setattr: Runtime.setattr, operator.getitem: Runtime.getitem, operator.setitem: Runtime.setitem}
)
HANDLERS[object.__setattr__] = lambda level, *args: level.set_plainly(*args, object.__setattr__)
HANDLERS[object.__getattribute__] = Runtime.plain_attribute
HANDLERS[pow] = lambda level, a, b, *mod: (
    pow(a, b, *mod) if mod else level.operate(operator.pow, a, b)
)
HANDLERS[hasattr] = lambda level, *args: level.call(getattr, *args, UNSET) is not UNSET
HANDLERS[ThreadPoolExecutor.submit] = escapes.submit_here
HANDLERS[operator.is_] = Runtime.is_same
HANDLERS[operator.is_not] = lambda level, a, b: not level.is_same(a, b)
HANDLERS[operator.call] = Runtime.call


@_handles(*operators.BINARY.values(), *operators.IN_PLACE.values())
def _operator(fn: Any, level: Runtime, a: Any, b: Any) -> Any:
    return level.operate(fn, a, b)


@_handles(operator.neg, operator.pos, operator.invert, operator.abs, abs, float)
def _converted(fn: Any, level: Runtime, *args: Any) -> Any:
    if len(args) == 1 and not isinstance(args[0], str | bytes):
        return level.apply(fn, *args)
    return poison.call_opaque(level, fn, args, {}, poison.AS_TEXT, False)


@_handles(str, repr, format, ascii, str.format)
def _text(fn: Any, level: Runtime, /, *args: Any, **kwargs: Any) -> Any:
    def shown(*args: Any, **kwargs: Any) -> Any:
        return poison.call_opaque(level, fn, args, kwargs, poison.AS_TEXT, False)

    return poison.call_with_hooks(level, functools.wraps(fn, updated=())(shown), args, kwargs)


def _container_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    name, is_mapping = method.__name__, isinstance(method.__self__, dict)
    if name.startswith(_LOOPING_METHODS):
        args = [_pairs(level, arg) if is_mapping else level.iterable(arg) for arg in args]
    if name == "__setitem__" and isinstance(args[0], slice):
        args = [args[0], level.iterable(args[1])]
    if name in _LOOKUPS and args and isinstance(method.__self__, dict | set):
        tie_tests.look_up(level, method.__self__, args[0])
    if name == "count" and len(args) == 1:
        return tie_tests.decided(level, count := method(*args), count > 0, [method.__self__, *args])
    if name in ("__getitem__", "__missing__") and isinstance(
        method.__self__, collections.defaultdict
    ):
        level.supply(method.__self__, *args)
        return dict.__getitem__(method.__self__, *args)
    if name == "sort":
        given = (method.__self__, *args)
        return poison.call_with_hooks(level, list.sort, given, _with_key(level, kwargs))
    return method(*args, **kwargs)


def _object_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    if method.__name__ == "__init__":
        return method(*args, **kwargs)
    return HANDLERS[getattr(object, method.__name__)](level, method.__self__, *args)


def _number_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    """A special method of a number, called by name."""
    name, owner = method.__name__, method.__self__
    if name == "is_integer" and type(owner) in SCALARS:
        return bool(tie_tests.decided(level, is_whole := method(), is_whole, [owner]))
    if name == "as_integer_ratio":
        poison.refuse(level, f"`{name}`", "whole numbers have no derivative.", [owner])
    if name == "tofile":
        return escapes.write_file(level, type(owner).tofile, args[0], (owner, *args), kwargs)
    if type(owner) in NUMBERS and not kwargs:
        if name.startswith("__") and callable(fn := vars(operator).get(name)):
            return level.call(fn, owner, *args)
        if name.startswith("__r") and callable(fn := vars(operator).get(f"__{name[3:]}")):
            return level.call(fn, *args, owner)
    return poison.call_opaque(level, method, args, kwargs)


def _text_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    args = [list(level.iterable(arg)) for arg in args] if method.__name__ == "join" else args
    return poison.call_opaque(level, method, args, kwargs, poison.AS_TEXT, False)


def _file_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    if method.__name__ in ("write", "writelines"):
        return escapes.write_file(level, method, method.__self__, args, kwargs)
    return poison.call_opaque(level, method, args, kwargs)


def _generator_method(level: Runtime, method: Any, args: Any, kwargs: Any) -> Any:
    is_tracked = level.iterable(method.__self__) is method.__self__
    return (
        method(*args, **kwargs) if is_tracked else poison.call_opaque(level, method, args, kwargs)
    )


METHOD_HANDLERS.update(
    dict.fromkeys(
        (list, tuple, dict, set, frozenset, collections.deque, BaseException), _container_method
    )
)
METHOD_HANDLERS[io.IOBase.__base__ or io.IOBase] = _file_method
METHOD_HANDLERS.update(dict.fromkeys((np.ndarray, np.generic, float, complex), _number_method))
METHOD_HANDLERS.update(
    {object: _object_method, str: _text_method, types.GeneratorType: _generator_method}
)


def _getter(level: Runtime, getter: Any, owner: Any) -> Any:
    cls, wanted = getter.__reduce__()[:2]
    if cls is operator.itemgetter:
        found = [level.getitem(owner, key) for key in wanted]
    else:
        found = [functools.reduce(level.getattr, path.split("."), owner) for path in wanted]
    return found[0] if len(found) == 1 else tuple(found)


def _method_caller(level: Runtime, caller: Any, owner: Any) -> Any:
    make, args = caller.__reduce__()[:2]
    given = [*getattr(make, "args", ()), *args]
    return level.call(level.getattr(owner, given[0]), *given[1:], **getattr(make, "keywords", {}))


CALLABLE_HANDLERS.update({operator.itemgetter: _getter, operator.attrgetter: _getter})
CALLABLE_HANDLERS[operator.methodcaller] = _method_caller
CALLABLE_HANDLERS[weakref.ref] = lambda level, reference: reference()
