"""Find what a name means: a local, a variable of an enclosing function, a global or a builtin."""

from __future__ import annotations

import builtins

from s2s.errors import NotStatic
from s2s.ir.nodes import Const, Value
from s2s.specialize import flow
from s2s.specialize.context import Context
from s2s.specialize.values import UNBOUND, Abstract, Frame, Function, Maybe


def owner_of(cx: Context, name: str) -> Frame | None:
    frame: Frame | None = cx.frame
    while frame is not None and name not in frame.names:
        frame = None if name in frame.declared_global else frame.parent
    return frame


def load(cx: Context, name: str) -> Abstract:
    frame = owner_of(cx, name)
    if frame is None:
        return _outside(cx, cx.frame.function, name)

    def fail() -> None:
        cx.fail(UnboundLocalError, f"cannot access local variable {name!r}: it has no value")

    value = cx.usable(cx.heap.read((frame, name)))
    if value is UNBOUND:
        fail()
    if isinstance(value, Maybe) and value.absent is UNBOUND:
        flow.branch(cx, value.flag, lambda: None, fail)
        return value.value
    return value


def store(cx: Context, name: str, value: Abstract) -> None:
    frame = owner_of(cx, name)
    if frame is None:
        raise NotStatic(f"`{name}` is assigned, and lives outside the function")
    if isinstance(value, Value) and not isinstance(value, Const) and name != "_":
        if cx.in_rule:
            value.hint = value.hint or name
        elif not value.name or value.name == "result":
            value.name = name
    cx.heap.write((frame, name), value)


def _outside(cx: Context, function: Function, name: str) -> Abstract:
    fn, path, inputs = function.fn, function.path, cx.inputs
    if name in fn.__code__.co_freevars:
        k = fn.__code__.co_freevars.index(name)
        try:
            example = fn.__closure__[k].cell_contents
        except ValueError:
            raise NotStatic(f"`{name}` has no value yet") from None
        if path is None:
            return cx.lift(example)
        return inputs.part(path, f"{{}}.__closure__[{k}].cell_contents", example, name, root=True)
    namespace = fn.__globals__
    if name not in namespace and not hasattr(builtins, name):
        raise NotStatic(f"`{name}` is not defined")
    if path is None:
        return cx.lift(namespace[name] if name in namespace else getattr(builtins, name))
    guard = inputs.guard
    if "__spec__" in namespace:
        guard.reject(f"{path.variable}.__globals__ is not {guard.constant(namespace)}")
        scope = guard.fixed(namespace)
    else:  # cloudpickle gives each copy of a function its own globals
        scope = guard.follow(path, "{}.__globals__", namespace, "")
    if name in namespace:
        return inputs.part(scope, f"{{}}[{name!r}]", namespace[name], name, root=True)
    inputs.guard.reject(f"{name!r} in {scope.variable}")
    return Const(getattr(builtins, name))
