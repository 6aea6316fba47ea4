"""Rules for library objects whose structure is known only at run time.

Such a rule is ordinary Python that s2s does not look into. It works out the structure as it likes,
and hands the arithmetic on values that may vary to `level.call`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic.dispatch import HANDLERS, Dispatcher
from s2s.dynamic.poison import call_opaque
from s2s.dynamic.reach import reachable
from s2s.errors import NotStatic
from s2s.ir.primitive import Function
from s2s.rules.registry import STEPS, Array, Rule, composite_of
from s2s.runtime.helpers import new_object
from s2s.specialize.context import INTRINSICS

Level = Dispatcher
signature_of = functools.cache(inspect.signature)


def at_run_time() -> Any:
    """Makes a composite give up, so that the call is left to the rule that `replaces` gave it."""
    raise NotImplementedError("these arguments are differentiated only at run time")


def _give_up(cx: Any) -> Any:
    raise NotStatic("the structure of a library's object is known only at run time")


def _replaced(rule: Function, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args, **kwargs)


def _apply(level: Level, rule: Function, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    if composite_of(fn) is not None:
        compiled = level.piece(fn, args, kwargs, False)
        if isinstance(compiled, tuple):
            return compiled[0]
    try:
        return rule(level, fn, *args, **kwargs)
    except NotImplementedError as refusal:  # if it was the library's own, the call raises it again
        why = f"{str(refusal).rstrip('.')}."
    return call_opaque(level, fn, args, kwargs, why)


INTRINSICS[at_run_time] = _give_up
INTRINSICS[new_object] = lambda cx, cls, fields: cx.new(
    "object", cls.value, dict(cx.content(fields))
)
HANDLERS[new_object] = lambda level, cls, fields: new_object(cls, fields)
HANDLERS[_replaced] = _apply


def replaces(*functions: Any) -> Callable[[Rule], Rule]:
    """`rule(level, function, *args)` stands in for calls that a derivative reaches.

    A composite for the same function comes first, where it compiles. A rule refuses by raising
    `NotImplementedError` before it has changed anything.
    """

    def register(rule: Rule) -> Rule:
        STEPS.update({fn: functools.partial(_replaced, rule, fn) for fn in functions if fn})
        return rule

    return register


def methods(classes: Any, names: str) -> list[Any]:
    """Every Python function that the classes or their bases define under one of the names."""
    bases = {base for cls in classes for base in cls.__mro__}
    members = {vars(base).get(name) for base in bases for name in names.split()}
    return list(filter(inspect.isfunction, members))


def levels(level: Any) -> Iterator[Level]:
    while level is not None:
        yield level
        level = level.parent


def varies(level: Level, *values: Any) -> bool:
    """Whether this derivative, or one that encloses it, reaches anything in `values`."""
    return any(each.carries(part) for part in reachable(values) for each in levels(level))


def as_array(level: Level, value: Any, dtype: Any = None) -> Array:
    """`np.asarray(value, dtype)`, with its derivative."""
    if isinstance(value, np.ndarray):
        value = value.view(np.ndarray) if type(value) is not np.ndarray else value
        return value if dtype is None or value.dtype == dtype else level.call(_cast, value, dtype)
    return as_array(level, level.call(np.array, value), dtype)


def _cast(array: Array, dtype: Any) -> Array:
    return array.astype(dtype)


def joined(level: Level, parts: list[Array]) -> Array:
    """An array with the entries of all `parts` in turn, and their derivatives."""
    while len(parts) > 1:  # in pairs, so that one compiled piece serves any number of them
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [level.call(np.append, *pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0]
