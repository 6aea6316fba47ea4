"""Calls that s2s cannot see into, and the refusal when a derivative depends on one.

Such a call just runs. What it returns or writes is poisoned, as is all that is computed from that.
Only poison that reaches a differentiated output is an error, so the user's `except` never sees it.
"""

from __future__ import annotations

import functools
import io
import operator
import os
from types import BuiltinFunctionType, MethodDescriptorType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from s2s.dynamic import memory, tie_tests
from s2s.dynamic.blame import AS_TEXT, Origin, name_of, origin_here
from s2s.dynamic.level import Level
from s2s.dynamic.reach import carriers, in_packages, reachable
from s2s.dynamic.shadows import NUMBERS, SCALARS, base_of
from s2s.frontend import operators, origins
from s2s.ir.ties import Count
from s2s.ir.types import kind_of
from s2s.runtime.helpers import detach

_BUILT_IN = (BuiltinFunctionType, MethodDescriptorType)
_TEXT = (str, bytes, bytearray, memoryview)
_CONTAINERS = (list, tuple, dict, set, frozenset)
_HOOKS = [f"__{name}__" for name in "lt gt eq hash bool len contains repr str format".split()]


def carriers_in(level: Level, roots: Any) -> list[Any]:
    """The values that `roots` lead to and that depend on a differentiated input."""
    return list(carriers(roots, level.carries))


def refuse(level: Level, what: str, why: str, roots: Any) -> None:
    """Refuse outright if `roots` vary: their derivative is lost where no poison can follow it."""
    for outer in level.lineage:
        if given := carriers_in(outer, roots):
            outer.refusals.append(origin_here(what, why, given))


def call_with_hooks(level: Level, fn: Any, args: Any, kwargs: Any) -> Any:
    """Call a builtin that may run the user's `__lt__` or `__repr__`, and so fill a cache."""
    values = [*args, *kwargs.values()]
    if not any(map(_has_hooks, values)):
        return fn(*args, **kwargs)
    before = {id(value): value for value in reachable(values)}
    result = fn(*args, **kwargs)
    if given := list(filter(level.carries, before.values())):
        why = "a special method that it called has stored a value out of sight."
        spread_to(level, values, origin_here(name_of(fn), why, given), before)
    return result


def as_text(level: Level, fn: Any, args: Any, kwargs: Any) -> Any:
    def shown(*args: Any, **kwargs: Any) -> Any:
        return call_opaque(level, fn, args, kwargs, AS_TEXT, False)

    return call_with_hooks(level, functools.wraps(fn, updated=())(shown), args, kwargs)


def _has_hooks(value: Any) -> bool:
    """The first item of a list stands for all, so that this takes constant time."""
    if (cls := type(value)) in NUMBERS:
        return False
    if issubclass(cls, tuple | list):
        base: Any = list if issubclass(cls, list) else tuple
        items = base.__getitem__(value, slice(1 if base is list else 8))
        return not NUMBERS.issuperset(map(type, items)) and any(map(_has_hooks, items))
    return origins.is_python_class(cls) and any(
        operators.users_method(cls, name) for name in _HOOKS
    )


def spread_to(
    level: Level, result: Any, origin: Origin, known: Any = (), whole_numbers: bool = False
) -> Any:
    """Poison what is new in `result`. Returns it, or a copy if the object may be shared."""
    if type(result) in SCALARS:
        result = detach(result)
    for value in reachable([result]):
        if id(value) not in known and can_carry(value, whole_numbers):
            level.table.poison(value, origin)
    return result


def can_carry(value: Any, whole_numbers: bool = False) -> bool:
    if isinstance(value, np.ndarray):
        # As in a list, each item of an array of objects has its own derivative, or poison.
        return value.dtype.kind not in "bO" and (whole_numbers or value.dtype.kind not in "iu")
    if isinstance(value, _TEXT):
        return len(value) > 1
    return not isinstance(value, (*_CONTAINERS, io.TextIOWrapper)) and not origins.is_plain_class(
        type(value)
    )


def call_opaque(
    level: Level, fn: Any, args: Any, kwargs: Any, why: str = "", may_write: bool = True
) -> Any:
    if type(fn) in _BUILT_IN:
        if level.at_a_glance([_owner_of(fn), *args, *kwargs.values()]) is False:
            return level.run(fn, *args, **kwargs)
    roots, seen = [fn, *args, *kwargs.values()], dict[int, Any]()
    before = {id(value): value for value in reachable(roots, seen)}
    given = list(
        filter(level.carries, [*before.values(), *in_packages(roots, seen, level.carries)])
    )
    if not given:
        return level.run(fn, *args, **kwargs)
    earlier = next(filter(None, map(level.table.poison_of, given)), None)
    origin = origin_here(name_of(fn), why or "it has no Python source to read.", given, earlier)
    origin = earlier if earlier is not None and len(earlier.chain) >= 4 else origin
    targets = list(filter(memory.is_writable, before.values())) if may_write else []
    contents = list(map(memory.content_of, targets))
    is_encoded = any(
        isinstance(v, _TEXT) or (isinstance(v, np.ndarray) and v.dtype.kind in "iu") for v in given
    )
    result = None
    try:
        result = level.run(fn, *args, **kwargs)
    except Exception as error:  # as the end of a coroutine does, it may carry a result
        for value in reachable([error.args, vars(error)]):
            if id(value) not in before and (type(value) in SCALARS or type(value) is np.ndarray):
                level.table.poison(value, origin)
        raise
    finally:
        stored = _stored_in(fn, args)
        for target, content in zip(targets, contents, strict=True):
            # A constant that seems unchanged may have been given the values that it had.
            is_output = (result is None or result is target) and not level.carries(target)
            is_output = (is_output or target is stored) and _holds_numbers(target)
            if is_output or memory.content_of(target) != content:
                level.table.poison_written(target, origin)
                level.note_write(target)
            elif not level.carries(target) and _holds_numbers(target):
                level.note_unseen_test(Count.KEY)  # at a neighbour, a write would show
        if may_write:
            spread_to(level, roots, origin, before)
            for name in filter(None, map(name_of_written_file, before.values())):
                level.table.poison_file(name, origin)
            for holder in [getattr(fn, "__self__", None), *args]:
                if id(holder) in before and _keeps_state(holder):
                    level.table.poison(holder, origin)
    if _is_verdict(result):
        tie_tests.unseen(level, roots)
    # A view of an active array is tracked by its memory.
    views = {
        id(v)
        for v in reachable([result])
        if isinstance(v, np.ndarray) and id(base_of(v)) in level.table.active
    }
    kept = {
        key
        for key, value in before.items()
        if not isinstance(value, np.ndarray) or level.carries(value)
    }
    return spread_to(level, result, origin, views | kept, is_encoded)


def _owner_of(fn: Any) -> Any:
    owner = getattr(fn, "__self__", None)
    return None if isinstance(owner, ModuleType) else owner


def _stored_in(fn: Any, args: Any) -> Any:
    """The container, if the call assigns to its items."""
    if type(fn) is MethodWrapperType and fn.__name__ == "__setitem__":
        return fn.__self__
    return args[0] if fn is operator.setitem else None


def _holds_numbers(target: Any) -> bool:
    """Whether floats that are stored in it become mere bytes."""
    return not isinstance(target, np.ndarray) or target.dtype.kind not in "biuO"


def _is_verdict(result: Any) -> bool:
    """Whether it is bools, ints or one character, which no poison marks and a test may give."""
    if isinstance(result, str | bytes):
        return len(result) == 1
    parts = result if type(result) is tuple and result else [result]
    return all((kind := kind_of(part)) is not None and kind.dtype.kind in "biu" for part in parts)


def name_of_written_file(file: Any) -> Any:
    """The path of a file on disk that is open for writing, or None for anything else."""
    is_open = isinstance(file, io.IOBase) and not file.closed and file.writable()
    name = getattr(file, "name", None) if is_open else None
    return name if isinstance(name, str | os.PathLike) and os.path.isfile(name) else None


def _keeps_state(value: Any) -> bool:
    return (
        not isinstance(value, (*SCALARS, np.ndarray, str, bytes))
        and not callable(value)
        and can_carry(value, False)
    )
