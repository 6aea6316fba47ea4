"""The builtins and iterator tools that loop or call back, in plain Python."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import logging
import operator
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.frontend.synthetic import UNSET, init_fields
from s2s.ir.types import FLOAT
from s2s.rules.queries import is_compensated, is_fixed, literal
from s2s.rules.registry import FOLDED, composite, constant
from s2s.runtime.helpers import detach

_LEVELS = ("debug", "info", "warning", "error", "critical", "log")
FOLDED.update([abs, bool, chr, complex, divmod, float, format, frozenset, int, max, min, ord, pow])
FOLDED.update([repr, round, set, sorted, str, sum, issubclass])
LOG_LEVELS = {logging.Logger.debug: logging.DEBUG, logging.Logger.info: logging.INFO}
"""Those that are usually switched off."""
SINKS = (
    *(print, warnings.warn),
    *(getattr(owner, level) for owner in (logging, logging.Logger) for level in _LEVELS),
)
"""They show their arguments and keep nothing that the program reads back."""

constant(*SINKS, effect=True, infer=lambda *_, **__: None)
constant(time.time, time.perf_counter, time.monotonic, effect=True, infer=lambda: FLOAT)


@composite(sum)
def sum_(items: Any, /, start: Any = 0) -> Any:
    total, lost = start, 0
    for item in items:
        before, total = total, total + item
        if is_compensated(total):
            lost = lost + _rounding_error(detach(before), detach(item))
    if is_compensated(lost):
        return total + (lost if lost * 0 == 0 else 0)  # an infinite sum has no error to add
    return total


def _rounding_error(a: Any, b: Any) -> Any:
    """Exactly what `a + b` loses."""
    total = a + b
    share = total - a
    return (a - (total - share)) + (b - share)


def _extreme(sign: int, args: tuple[Any, ...], key: Any, default: Any) -> Any:
    items = args[0] if len(args) == 1 else args
    items = items if is_fixed(items) or isinstance(items, np.ndarray) else list(items)
    if default is not UNSET and len(items) == 0:
        return default
    best = items[0]
    score = best if key is None else key(best)
    for item in items if key is None and not is_fixed(items) else items[1:]:
        rival = item if key is None else key(item)
        if rival > score if sign > 0 else rival < score:
            best, score = item, rival
    return best


@composite(max)
def max_(*args: Any, key: Any = None, default: Any = UNSET) -> Any:
    return _extreme(1, args, key, default)


@composite(min)
def min_(*args: Any, key: Any = None, default: Any = UNSET) -> Any:
    return _extreme(-1, args, key, default)


@composite(any)
def any_(items: Any, /) -> bool:
    for item in items:
        if item:
            return True
    return False


@composite(all)
def all_(items: Any, /) -> bool:
    for item in items:
        if not item:
            return False
    return True


@composite(map)
def map_(fn: Any, /, *iterables: Any, strict: bool = False) -> Iterator[Any]:
    if len(iterables) == 1:
        for item in iterables[0]:
            yield fn(item)
    else:
        for items in zip(*iterables, strict=strict):
            yield fn(*items)


@composite(filter)
def filter_(keep: Any, items: Any, /) -> Iterator[Any]:
    for item in items:
        if item if keep is None else keep(item):
            yield item


@composite(functools.reduce)
def reduce(fn: Any, items: Any, /, initial: Any = UNSET) -> Any:
    total = None if initial is UNSET else initial
    if initial is not UNSET:
        for item in items:
            total = fn(total, item)
        return total
    items = list(items)
    if len(items) == 0:
        raise TypeError("reduce() of empty iterable with no initial value")
    total = items[0]
    for k in range(1, len(items)):
        total = fn(total, items[k])
    return total


@composite(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Iterator[Any]:
    pools = [pool if isinstance(pool, range) else list(pool) for pool in iterables] * repeat
    yield from _nested(tuple(pools), ())


def _nested(pools: tuple[Any, ...], chosen: tuple[Any, ...]) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _nested(pools[1:], (*chosen, item))


@composite(itertools.combinations)
def combinations(iterable: Any, r: int) -> Iterator[Any]:
    return _rising(list(iterable), _size(r), 1, 0, ())


@composite(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: int) -> Iterator[Any]:
    return _rising(list(iterable), _size(r), 0, 0, ())


def _size(r: int) -> int:
    size: int = operator.index(literal(r))
    if size < 0:
        raise ValueError("r must be non-negative")
    return size


def _rising(pool: Any, size: int, gap: int, start: int, chosen: tuple[Any, ...]) -> Iterator[Any]:
    if len(chosen) == size:
        yield chosen
    else:
        for k in range(start, len(pool)):
            yield from _rising(pool, size, gap, k + gap, (*chosen, pool[k]))


@composite(itertools.permutations)
def permutations(iterable: Any, r: Any = None) -> Iterator[Any]:
    pool = list(iterable)
    return _distinct(pool, _size(len(pool) if r is None else r), ())


def _distinct(pool: Any, size: int, places: tuple[int, ...]) -> Iterator[Any]:
    if len(places) == size:
        yield tuple([pool[k] for k in places])
    else:
        for k in range(len(pool)):
            if k not in places:
                yield from _distinct(pool, size, (*places, k))


@composite(itertools.pairwise)
def pairwise(iterable: Any, /) -> Iterator[Any]:
    if not isinstance(iterable, tuple | list | range | np.ndarray):
        raise NotImplementedError("an iterator is paired at run time")
    if len(iterable) > 0:
        before = iterable[0]
        for k in range(1, len(iterable)):
            after = iterable[k]
            yield before, after
            before = after


@composite(itertools.chain)
def chain(*iterables: Any) -> Iterator[Any]:
    for items in iterables:
        yield from items


@composite(itertools.chain.from_iterable)
def chain_from(iterables: Any, /) -> Iterator[Any]:
    for items in iterables:
        yield from items


@composite(itertools.starmap)
def starmap(fn: Any, items: Any, /) -> Iterator[Any]:
    for args in items:
        yield fn(*args)


@composite(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = initial
    if total is not None:
        yield total
    for item in iterable:
        total = item if total is None else total + item if func is None else func(total, item)
        yield total


@composite(operator.itemgetter)
def itemgetter(item: Any, /, *items: Any) -> Any:
    return lambda owner: tuple([owner[key] for key in (item, *items)]) if items else owner[item]


@composite(operator.attrgetter)
def attrgetter(attr: str, /, *attrs: str) -> Any:
    def follow(owner: Any, path: str) -> Any:
        return functools.reduce(getattr, path.split("."), owner)

    return lambda o: (
        tuple([follow(o, path) for path in (attr, *attrs)]) if attrs else follow(o, attr)
    )


@composite(operator.methodcaller)
def methodcaller(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return lambda owner: getattr(owner, name)(*args, **kwargs)


@composite(dataclasses.replace)
def replace(obj: Any, /, **changes: Any) -> Any:
    kept = {name: getattr(obj, name) for name in init_fields(type(obj))}
    return type(obj)(**(kept | changes))


constant(warnings.simplefilter, warnings.filterwarnings, effect=True, infer=lambda *_, **__: None)
