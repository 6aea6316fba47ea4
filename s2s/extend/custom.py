"""What the user's rules have in common: how a call finds one, and what the rule cannot cover."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s import versions
from s2s.dynamic import blame, poison
from s2s.dynamic.level import Level, by_its_method
from s2s.dynamic.reach import reachable
from s2s.extend.application import Application
from s2s.rules.registry import InstancesOf, Static, run_time

Function = Callable[..., Any]


class Custom:
    """A function whose derivative is given, not derived."""

    def __init__(self, fun: Function, nondiff_argnums: tuple[int, ...] = ()) -> None:
        functools.update_wrapper(self, fun, updated=())
        self.fun, self.nondiff_argnums = fun, tuple(nondiff_argnums)
        self.rules: tuple[Function, ...] = ()
        self.is_tested = False
        """Its rule has been found linear once."""

    @property
    def name(self) -> str:
        return getattr(self.fun, "__name__", "the function")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.fun(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __s2s_key__(self) -> Any:
        return versions.key_of(self.fun)

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = inspect.signature(self.fun).bind(*args, **kwargs)
        except ValueError:  # a C function
            bound = None
        if bound is not None:
            bound.apply_defaults()
        if kwargs if bound is None else bound.kwargs.keys() & kwargs.keys():
            raise TypeError("a function with a custom rule cannot take keyword-only arguments")
        return (
            args
            if bound is None or not isinstance(self.fun, types.FunctionType) and not kwargs
            else bound.args
        )

    def call_under(self, level: Level, args: Any, kwargs: Any) -> Any:
        args = self._positional(args, kwargs)
        places = [range(len(args))[k] for k in self.nondiff_argnums]
        fixed = tuple(args[k] for k in places)
        varying = tuple(arg for k, arg in enumerate(args) if k not in places)
        if not level.reaches([self.fun, *args]):
            return level.run(self, *args)
        name = self.name
        if not self.rules:
            raise TypeError(
                f"`{name}` has no rule yet: call its `def{type(self).__name__[-3:]}` first"
            )
        call = Application(level, name, varying)
        leaves = call.inputs.leaves
        seen = {id(leaf) for leaf in leaves if level.table.poison_of(leaf) is None}
        is_hidden = any(id(value) not in seen for value in poison.carriers_in(level, varying))
        if is_hidden or level.reaches([self.fun, *fixed]):
            why = "its custom rule covers only the numbers and arrays among its arguments."
            return poison.call_opaque(level, self.fun, args, {}, why)
        contents = [(leaf, leaf.tobytes()) for leaf in leaves if type(leaf) is np.ndarray]
        result = self._apply(call, fixed, args)
        if call.output.opaque:
            why = "its custom rule covers only the numbers and arrays in its result."
            origin = blame.origin_here(f"`{name}`", why, [])
            old = {id(part): part for part in reachable([self.fun, args])}
            for part in reachable(call.output.opaque):
                if id(part) not in old and call.engine.kind(part) in ("f", "c"):
                    level.table.poison(part, origin)
        for array, content in contents:
            if array.tobytes() != content:
                why = "it writes to an argument, which a custom rule cannot describe."
                level.table.poison(array, blame.origin_here(f"`{name}`", why, [array]))
                level.note_write(array)
        return result

    def _apply(self, call: Application, fixed: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        raise NotImplementedError


def register(f: Function, wrapped: Custom) -> None:
    run_time(f, static=Static.NOTHING)(lambda level, _, /, *a, **k: level.call(wrapped, *a, **k))
    versions.forget_all()


run_time(InstancesOf(Custom))(by_its_method)
