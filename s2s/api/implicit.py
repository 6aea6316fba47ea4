"""Tools for the rules of solvers, which differentiate a solution instead of the steps to it."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from s2s.api import structure
from s2s.api.custom import stop_gradient
from s2s.api.derivative import Derivative
from s2s.api.engine import Leaves, Nested
from s2s.api.running import Runner
from s2s.dynamic import poison
from s2s.dynamic.dispatch import HANDLERS
from s2s.dynamic.level import Level
from s2s.dynamic.reach import Sealed, reachable
from s2s.errors import NotStatic
from s2s.frontend import origins
from s2s.specialize.context import INTRINSICS


def constant_call(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `fn` as in a plain run. Its result has no derivative, at any order."""
    return fn(*args, **kwargs)


def order() -> int:
    """How many derivatives are being taken here."""
    return 0


def varies(*values: Any) -> bool:
    """Whether a derivative reaches any of the values, or anything that they lead to."""
    return False


def without_derivative(value: Any, what: str, why: str) -> Any:
    """`value`, marked so that a derivative which depends on it is refused."""
    return value


def lift_closure(value: Any) -> tuple[Leaves, Callable[[Leaves], Any]]:
    """The varying numbers and arrays inside `value`, and a function that puts others in their place.

    It looks into containers, objects, closures, defaults, bound methods and partials.
    """
    return [], lambda leaves: value


def _levels(level: Level | None) -> Iterator[Level]:
    while level is not None:
        yield level
        level = level.parent


def _constant_call(level: Level, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    arrays = [value for value in reachable([fn, args, kwargs]) if type(value) is np.ndarray]
    watched = [(a, a.tobytes(), each) for a in arrays for each in _levels(level) if each.carries(a)]
    result = fn(*args, **kwargs)
    for array, content, each in watched:
        if array.tobytes() != content:
            why = "it writes to an array that varies, out of sight."
            each.table.poison(array, poison.origin_here(poison.name_of(fn), why, [array]))
    return HANDLERS[stop_gradient](level, result)


def _without_derivative(level: Level, value: Any, what: str, why: str) -> Any:
    value = HANDLERS[stop_gradient](level, value)
    origin = poison.origin_here(what, why, [])
    for each in _levels(level):
        for part in reachable([value]):
            if poison.can_carry(part):
                each.table.poison(part, origin)
    return value


class _Opener(Runner):
    """Takes functions apart too, and counts as leaves only the values that vary."""

    def __init__(self, level: Level) -> None:
        super().__init__(None, Derivative)
        self.levels = list(_levels(level))

    def carries(self, value: Any) -> bool:
        return any(level.carries(value) for level in self.levels)

    def kind(self, value: Any) -> str:
        return super().kind(value) if self.carries(value) else ""

    def children(self, node: Any) -> dict[Hashable, Any] | None:
        if not any(map(self.carries, reachable([node]))):
            return None
        if isinstance(node, types.FunctionType):
            return {
                "cells": node.__closure__,
                "defaults": node.__defaults__,
                "named": node.__kwdefaults__,
            }
        if isinstance(node, types.CellType):
            return {"content": node.cell_contents}
        if isinstance(node, types.MethodType):
            return {"function": node.__func__, "self": node.__self__}
        if isinstance(node, functools.partial):
            return {"function": node.func, "args": node.args, "named": node.keywords}
        is_object = origins.is_plain_class(type(node))
        return dict(origins.fields_of(node).items()) if is_object else structure.children(node)

    def blank(self, node: Any, is_stand_in: bool) -> Any:
        if isinstance(node, types.CellType):
            return types.CellType()
        return None if isinstance(node, _CALLABLES) else structure.blank(node)

    def filled(self, node: Any, blank: Any, children: dict[Hashable, Any]) -> Any:
        if isinstance(node, types.FunctionType):
            twin = structure.with_closure(node, children["cells"])
            twin.__defaults__, twin.__kwdefaults__ = children["defaults"], children["named"]
            return twin
        if isinstance(node, types.CellType):
            blank.cell_contents = children["content"]
            return blank
        if isinstance(node, types.MethodType):
            return types.MethodType(children["function"], children["self"])
        if isinstance(node, functools.partial):
            return functools.partial(children["function"], *children["args"], **children["named"])
        return structure.filled(node, blank, children)


_CALLABLES = (types.FunctionType, types.MethodType, functools.partial)


class _Rebuilder(Sealed):
    def __init__(self, nested: Nested) -> None:
        self.nested = nested

    def __call__(self, leaves: Leaves) -> Any:
        return self.nested.rebuilt(list(leaves), keep=True)

    def __s2s_call__(self, level: Any, args: Any, kwargs: Any) -> Any:
        return self(list(level.iterable(args[0])))


def _lift_closure(level: Level, value: Any) -> tuple[Leaves, Callable[[Leaves], Any]]:
    opener = _Opener(level)
    rebuild = _Rebuilder(Nested(opener, value))
    blanks = [np.zeros(np.shape(leaf)) for leaf in rebuild.nested.leaves]
    hidden = [part for part in reachable([rebuild(blanks)]) if opener.carries(part)]
    if hidden:
        why = (
            "it reaches the solver through a global or a cycle. Pass it by `args=` or in a closure."
        )
        for each in opener.levels:
            if any(map(each.carries, hidden)):
                each.refusals.append(poison.origin_here("a solver's callback", why, hidden))
    return list(rebuild.nested.leaves), rebuild


def _at_run_time(cx: Any, /, *args: Any, **kwargs: Any) -> Any:
    raise NotStatic("a solver is differentiated at run time")


HANDLERS[constant_call] = _constant_call
HANDLERS[order] = lambda level: level.depth
HANDLERS[varies] = lambda level, *values: any(map(_Opener(level).carries, reachable(values)))
HANDLERS[without_derivative] = _without_derivative
HANDLERS[lift_closure] = _lift_closure
INTRINSICS.update(
    dict.fromkeys((constant_call, order, varies, without_derivative, lift_closure), _at_run_time)
)
