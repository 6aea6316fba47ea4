"""`collections`, `itertools`, `heapq` and their kin under dynamic calls. They only move objects."""

from __future__ import annotations

import bisect
import collections
import contextvars
import functools
import heapq
import itertools
import math
import operator
import weakref
from typing import Any

import numpy as np

from s2s.dynamic import poison, tie_tests
from s2s.dynamic.builtins import (
    always,
    by_definition,
    comparing,
    container_method,
    gathering,
    looping,
    mapping,
    pairs,
    tracked,
    with_hooks,
    with_key,
)
from s2s.dynamic.conversion import as_float
from s2s.dynamic.dispatch import instantiate
from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.level import as_it_is
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.syntax import Interpreter
from s2s.frontend.operators import overrides
from s2s.rules.registry import InstancesOf, MethodsOf

always(functools.partial, weakref.ref, itertools.repeat)(as_it_is)
always(operator.itemgetter, operator.attrgetter, operator.methodcaller)(as_it_is)
always(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heappushpop)(with_hooks)
always(heapq.heapreplace, bisect.insort_left, bisect.insort_right)(with_hooks)
always(collections.deque, itertools.chain, itertools.product, itertools.permutations)(looping)
always(itertools.combinations, itertools.combinations_with_replacement, itertools.cycle)(looping)
always(itertools.islice, itertools.pairwise, itertools.tee, itertools.zip_longest)(looping)
always(itertools.compress)(comparing)
always(functools.reduce, itertools.starmap, itertools.accumulate)(by_definition)
always(itertools.chain.from_iterable)(by_definition)
always(math.prod)(gathering)


@always(math.fsum)
def _fsum(level: Interpreter, fn: Any, items: Any) -> Any:
    is_array = type(items) is np.ndarray and items.dtype != object
    terms = items if is_array else [as_float(level, item) for item in level.iterable(items)]
    return by_rule(level, fn, (terms,), {})


always(collections.OrderedDict)(mapping)
always(MethodsOf(contextvars.ContextVar))(as_it_is)
always(InstancesOf(weakref.ref))(lambda level, reference: reference())


@always(bisect.bisect_left, bisect.bisect_right)
def _search(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    tie_tests.unseen(level, args)
    return with_hooks(level, fn, *args, **with_key(level, kwargs))


@always(itertools.groupby)
def _groups(level: Interpreter, fn: Any, /, iterable: Any, key: Any = None) -> Any:
    return comparing(level, fn, iterable, key=key)


@always(functools.cmp_to_key)
def _comparator(level: Interpreter, fn: Any, /, mycmp: Any) -> Any:
    def sign(a: Any, b: Any) -> int:
        difference = level.call(mycmp, a, b)
        return int(level.compare("gt", difference, 0)) - int(difference < 0)

    return fn(sign)


always(InstancesOf(type(functools.cmp_to_key(max))))(as_it_is)


@always(weakref.finalize)
def _finalizer(
    level: Interpreter, fn: Any, obj: Any, func: Any, /, *args: Any, **kwargs: Any
) -> Any:
    why = "Python calls it out of sight."
    poison.refuse(level, "a finalizer", why, [func, *args, *kwargs.values()])
    return fn(obj, func, *args, **kwargs)


def _update(self: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in [*_pairs_in(other), *more.items()]:
        self[key] = value


def _pairs_in(other: Any) -> Any:
    return [(key, other[key]) for key in other.keys()] if hasattr(other, "keys") else other


def _set_default(self: Any, /, key: Any, default: Any = None) -> Any:
    if key in self:
        return self[key]
    self[key] = default
    return default


def _copy(self: Any) -> Any:
    made = type(self)()
    _update(made, self)
    return made


_OF_ORDERED_DICTS = {
    "__init__": _update,
    "update": _update,
    "setdefault": _set_default,
    "copy": _copy,
}


@always(MethodsOf(collections.OrderedDict))
def _ordered_method(level: Interpreter, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Unlike those of `dict`, some call the `__getitem__` and `__setitem__` of a subclass."""
    owner, restated = method.__self__, _OF_ORDERED_DICTS.get(method.__name__)
    if restated and overrides(type(owner), collections.OrderedDict, "__getitem__", "__setitem__"):
        return run_rewritten(level, restated, (owner, *args), kwargs)
    return container_method(level, method, *args, **kwargs)


@always(itertools.count)
def _count(level: Interpreter, fn: Any, start: Any = 0, step: Any = 1) -> Any:
    if type(start) is type(step) is int:
        return fn(start, step)
    add = level.tracked(operator.add)
    return itertools.accumulate(itertools.repeat(step), add, initial=start)


@always(itertools.takewhile, itertools.dropwhile, itertools.filterfalse)
def _calling_back(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*[tracked(level, arg) for arg in args[:1]], *map(level.iterable, args[1:]), **kwargs)


@always(collections.defaultdict)
def _with_factory(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args[:1], *[pairs(level, arg) for arg in args[1:]], **kwargs)


@always(collections.Counter)
def _counter(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    tie_tests.unseen(level, args)
    return instantiate(level, fn, args, kwargs)


@always(InstancesOf(operator.itemgetter), InstancesOf(operator.attrgetter))
def _getter(level: Interpreter, getter: Any, owner: Any) -> Any:
    cls, wanted = getter.__reduce__()[:2]
    if cls is operator.itemgetter:
        found = [level.getitem(owner, key) for key in wanted]
    else:
        found = [functools.reduce(level.getattr, path.split("."), owner) for path in wanted]
    return found[0] if len(found) == 1 else tuple(found)


@always(InstancesOf(operator.methodcaller))
def _method_caller(level: Interpreter, caller: Any, owner: Any) -> Any:
    make, args = caller.__reduce__()[:2]
    given = [*getattr(make, "args", ()), *args]
    return level.call(level.getattr(owner, given[0]), *given[1:], **getattr(make, "keywords", {}))
