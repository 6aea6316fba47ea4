"""Calls that have a rule, and yet cannot run as one piece for the arguments at hand."""

from __future__ import annotations

import inspect
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from s2s.dynamic import poison
from s2s.frontend import operators
from s2s.rules.registry import composite_of, primitive_of

if TYPE_CHECKING:
    from s2s.dynamic.dispatch import Args, Dispatcher, Kwargs


def is_encoded(level: Dispatcher, value: Any) -> bool:
    """Whether it is an array of ints that holds the bits of an active one."""
    is_whole = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    return is_whole and level.carries(value)


def listed(level: Dispatcher, value: Any) -> Any:
    return level.call(np.array, value) if isinstance(value, list | tuple | range) else value


def nested_array(level: Dispatcher, items: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.array` of sequences that are too long or too mixed to compile item by item."""
    result = np.array(items, *args, **kwargs)
    if result.dtype.kind not in "fc":
        return (
            poison.call_opaque(
                level, np.array, (items, *args), kwargs, "it makes an array of objects."
            )
            if result.dtype == object
            else result
        )
    for k, item in enumerate(items):
        level.call(
            operator.setitem,
            result[(0,) * (result.ndim - np.ndim(items))],
            k,
            listed(level, item),
        )
    return result


def _written(fn: Any, args: Args, kwargs: Kwargs) -> int | str:
    """The position or the keyword of the argument that a call writes to."""
    if isinstance(fn, np.ufunc) and len(args) > fn.nin:
        return len(args) - 1
    composite = composite_of(fn)
    names = list(inspect.signature(composite).parameters) if composite else []
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    for name in ("out", "output"):
        if isinstance(given.get(name), np.ndarray | tuple):
            return name if name in kwargs else names.index(name)
    return 0


def with_copies(level: Dispatcher, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """NumPy computes as if the operands that overlap the output were copied first."""
    written = _written(fn, args, kwargs)

    def apart(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(apart, value))
        return level.call(np.copy, value) if type(value) is np.ndarray else value

    args = tuple(value if k == written else apart(value) for k, value in enumerate(args))
    kwargs = {name: value if name == written else apart(value) for name, value in kwargs.items()}
    found = level.piece(fn, args, kwargs, False)
    return (
        found[0]
        if isinstance(found, tuple)
        else poison.call_opaque(level, fn, args, kwargs, f"{found.reason}.")
    )


def poisoned(level: Dispatcher, fn: Any, args: Args, kwargs: Kwargs, origin: poison.Origin) -> Any:
    result, rule = level.run(fn, *args, **kwargs), primitive_of(fn)
    is_write = result is None or (rule is not None and rule.writes) or fn in operators.PLAIN_FORM
    for target in [kwargs.get("out"), *args[:is_write], *args[getattr(fn, "nin", len(args)) :]]:
        if isinstance(target, np.ndarray):
            level.table.poison(target, origin)
            level.note_write(target)
    holds_bits = any(is_encoded(level, arg) for arg in args)
    return poison.spread_to(level, result, origin, whole_numbers=holds_bits)
