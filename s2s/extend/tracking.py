"""Rules for library objects whose structure is known only at run time.

Such a rule is ordinary Python that s2s does not look into. It works out the structure as it likes,
and hands the arithmetic on values that may vary to `level.call`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.level import as_it_is
from s2s.dynamic.poison import call_opaque
from s2s.dynamic.reach import Sealed, reachable
from s2s.dynamic.syntax import Interpreter
from s2s.extend.audit import audited
from s2s.ir.nodes import Const
from s2s.ir.primitive import Function
from s2s.rules.registry import RUN_TIME_RULES, Array, Rule, composite_of, run_time
from s2s.runtime.helpers import new_object
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.inputs import Inputs, explorer
from s2s.specialize.values import Abstract

Level = Interpreter
signature_of = functools.cache(inspect.signature)


class RunTimeOnly(Sealed):
    """An object of s2s that the compiler only hands on, and leaves to dynamic calls."""


explorer(RunTimeOnly)(Inputs.handle)
run_time(new_object, always=True)(as_it_is)


@intrinsic(new_object)
def _new_object(cx: Context, cls: Const, fields: Abstract) -> Abstract:
    return cx.new("object", cls.value, dict(cx.content(fields)))


def _by_position(fn: Function, args: Any, kwargs: Any) -> tuple[Any, Any]:
    bound = signature_of(fn).bind(*args, **kwargs)
    return bound.args, bound.kwargs


def _or_refused(rule: Function, level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    if not args and "self" in kwargs:
        args, kwargs = _by_position(fn, args, kwargs)
    if composite_of(fn) is not None:
        compiled = level.fragment(fn, args, kwargs, False)
        if isinstance(compiled, tuple):
            return compiled[0]
    counts = level.operations, level.operations_below
    try:
        return audited(rule, level, fn, args, kwargs)
    except NotImplementedError as refusal:  # if it was the library's own, the call raises it again
        why = f"{str(refusal).rstrip('.')}."
    finally:
        level.operations, level.operations_below = counts  # to compile the caller would spare none
    return call_opaque(level, fn, args, kwargs, why)


def replaces(*functions: Any) -> Callable[[Rule], Rule]:
    """A run-time rule that may refuse, by raising `NotImplementedError` before it changes anything.

    A composite for the same function comes first, where it compiles. The rule may call its library
    plainly: `audit` poisons the floats that lose their derivatives that way.
    """

    def register(rule: Rule) -> Rule:
        run_time(*functions)(functools.partial(_or_refused, rule))
        return rule

    return register


def _rewritten(rule: Function, level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return run_rewritten(level, rule, args, kwargs)
    except NotImplementedError as refusal:
        why = f"{str(refusal).rstrip('.')}."
    return call_opaque(level, fn, args, kwargs, why)


def run_time_composite(*functions: Any) -> Callable[[Rule], Rule]:
    """A run-time rule that has the function's signature, and is differentiated like user code."""

    def register(rule: Rule) -> Rule:
        run_time(*functions)(functools.partial(_rewritten, rule))
        return rule

    return register


def ahead_of_its_rule(function: Function, shortcut: Function) -> None:
    """Try `shortcut(level, function, *args)` first, which may answer `NotImplemented`.

    It spares the search of a large table or matrix for a value that varies, at each item read.
    """
    usual = RUN_TIME_RULES.get(function)

    def rule(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            args, _ = _by_position(fn, args, kwargs)
        if (found := shortcut(level, fn, *args)) is not NotImplemented:
            return found
        if not varies(level, *args):
            return fn(*args)
        return level.by_kind(fn, args, {}) if usual is None else usual.apply(level, fn, *args)

    register = run_time(function, always=True, static=None if usual is None else usual.static)
    register(rule if usual is None else functools.update_wrapper(rule, usual.apply))


def methods(classes: Any, names: str) -> list[Any]:
    """Every Python function that the classes or their bases define under one of the names."""
    bases = {base for cls in classes for base in cls.__mro__}
    members = {vars(base).get(name) for base in bases for name in names.split()}
    return list(filter(inspect.isfunction, members))


def getters(classes: Any, names: str) -> list[Any]:
    """The functions behind the classes' properties of these names."""
    members = {getattr(cls, name, None) for cls in classes for name in names.split()}
    return [member.fget for member in members if isinstance(member, property)]


def varies(level: Level, *values: Any) -> bool:
    """Whether this derivative, or one that encloses it, reaches anything in `values`."""
    return any(each.carries(part) for part in reachable(values) for each in level.lineage)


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
    while len(parts) > 1:  # in pairs, so that one compiled fragment serves any number of them
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [level.call(np.append, *pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0]
