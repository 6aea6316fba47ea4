"""One call of a function, with its arguments and its result taken apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.api.engine import Engine, Invoke, Leaves, Sweep
from s2s.api.nested import Nested
from s2s.api.request import Request
from s2s.runtime.helpers import as_direction

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


def as_float(value: Any) -> Any:
    return value.astype(np.float64) if isinstance(value, np.ndarray) else float(value)


def as_floats(items: Any) -> Any:
    return [item * 1.0 for item in items]


def directions(given: Any, values: Any, name: str) -> Any:
    if len(given) != len(values):
        raise ValueError(f"{name} has {len(given)} items, but its value has {len(values)}")
    return [as_direction(given[k], values[k], name) for k in range(len(values))]


class Call:
    """One call of a function, with the arguments to differentiate taken apart."""

    def __init__(
        self, engine: Engine, fn: Any, request: Request, args: Args, kwargs: Kwargs
    ) -> None:
        self.engine, self.fn, self.request = engine, fn, request
        self.arguments: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        self.count = len(args)
        wrt = range(len(args)) if request.wrt is None else request.wrt
        self.keys = [self._locate(key) for key in wrt]
        if len(set(self.keys)) < len(self.keys):
            engine.misuse(ValueError("argnums names an argument twice"))
        for key in self.keys if request.wrt is not None else ():
            self.arguments[key] = self._inexact(key)
        self.nested = [Nested(engine, self.arguments[key]) for key in self.keys]
        self.inputs = [leaf for nested in self.nested for leaf in nested.leaves]
        self.watched = [True] * len(self.inputs)
        self.names = " and ".join(f"`{self.name(key)}`" for key in self.keys)
        self.output: Nested

    def name(self, key: int | str) -> str:
        names = self.engine.parameters(self.fn)
        return (
            key if isinstance(key, str) else names[key] if key < len(names) else f"argument {key}"
        )

    def _locate(self, key: int | str) -> int | str:
        if isinstance(key, int) and -self.count <= key < self.count:
            return key % self.count
        names = self.engine.parameters(self.fn)
        name = key if isinstance(key, str) else names[key] if 0 <= key < len(names) else ""
        if name in names[: self.count]:
            return names.index(name)
        if name not in self.arguments:
            found = self.engine.default(self.fn, name)
            if not found:
                what = f"argnames={key!r}" if isinstance(key, str) else f"argnums={key}"
                self.engine.misuse(
                    TypeError(f"{what} names an argument that the call does not have")
                )
            self.arguments[name] = found[0]
        return name

    def _inexact(self, key: int | str) -> Any:
        """The argument, with floats for the ints that a user who names it means as floats."""
        engine, value = self.engine, self.arguments[key]
        if engine.kind(value) in ("i", "u"):
            return engine.call(as_float, value)
        if engine.kind(value) == "int list":
            return engine.call(as_floats, value)
        if engine.kind(value) in ("f", "c", "list"):
            return value
        children = engine.children(value)
        if children is None:
            name, what = self.name(key), engine.class_of(value).__name__
            what = "bool" if engine.kind(value) == "b" else what
            hint = (
                " Pass `np.asarray` of it." if hasattr(engine.class_of(value), "__array__") else ""
            )
            engine.misuse(
                TypeError(f"cannot differentiate with respect to `{name}`, a {what}.{hint}")
            )
        kinds = [
            engine.kind(child) if engine.rank(child) == 0 else "" for child in children.values()
        ]
        if (
            engine.class_of(value) in (list, tuple)
            and all(kinds)
            and {"i", "u"}.intersection(kinds)
        ):
            pairs = zip(children.items(), kinds, strict=True)
            floats = {k: engine.call(as_float, c) if kind in "iu" else c for (k, c), kind in pairs}
            return engine.filled(value, engine.blank(value, False), floats)
        return value

    def body(self, watched: Leaves, invoke: Invoke) -> tuple[Leaves, Any]:
        engine, arguments, fresh = self.engine, dict(self.arguments), iter(watched)
        leaves = iter(
            [
                next(fresh) if on else leaf
                for leaf, on in zip(self.inputs, self.watched, strict=True)
            ]
        )
        for key, nested in zip(self.keys, self.nested, strict=True):
            if nested.leaves:
                arguments[key] = nested.rebuilt(
                    [next(leaves) for _ in nested.leaves], keep=True, is_stand_in=True
                )
        args = tuple(arguments.pop(k) for k in range(self.count))
        result = differentiated = invoke(self.fn, args, arguments)  # type: ignore[arg-type]
        if self.request.has_aux:
            pair = engine.children(result) if engine.class_of(result) in (tuple, list) else None
            if pair is None or len(pair) != 2:
                engine.misuse(
                    TypeError("with has_aux=True the function must return a pair (value, aux)")
                )
            differentiated = pair[0]
        self.output = Nested(engine, differentiated)
        for array in self.output.subclassed:
            if array is not differentiated:
                what = engine.class_of(array).__name__
                engine.misuse(TypeError(f"the result holds a {what}. Return `np.asarray` of it."))
            self.output = Nested(engine, engine.call(np.asarray, array))
        return self.output.leaves, result

    def aux(self, result: Any) -> Any:
        return (self.engine.children(result) or {})[1]

    def split(self, derivatives: Leaves) -> Any:
        """The derivatives of the inputs, in the structure of the arguments."""
        each = iter(derivatives)
        parts = tuple(nested.rebuilt([next(each) for _ in nested.leaves]) for nested in self.nested)
        return parts[0] if self.request.is_single else parts

    def checked(self, given: Leaves, values: Leaves, name: str) -> Leaves:
        engine = self.engine

        def one(direction: Any, value: Any) -> Any:
            if engine.kind(value) == "list":
                return engine.call(directions, direction, value, engine.lift(name))
            if engine.rank(direction) == engine.rank(value) == 0 and engine.kind(
                direction
            ) == engine.kind(value):
                return direction
            if not engine.kind(direction) and engine.children(direction) is None:
                engine.misuse(TypeError(f"{name} must be a number or an array, like its value"))
            return engine.call(as_direction, direction, value, engine.lift(name))

        return [
            None if d is None else one(d, value) for d, value in zip(given, values, strict=True)
        ]

    def push(self, tangents: Any, name: str) -> tuple[Any, Any]:
        """The result, and its tangent along one tangent for each differentiated argument."""
        parts = {0: tangents} if self.request.is_single else self.engine.children(tangents)
        if parts is None or len(parts) != len(self.keys):
            self.engine.misuse(
                ValueError(f"{name} must have {len(self.keys)} items, one for each argument")
            )
        given = [
            leaf for k, nested in enumerate(self.nested) for leaf in nested.matched(parts[k], name)
        ]
        given = self.checked(given, self.inputs, name)
        self.watched = [tangent is not None for tangent in given]
        inputs = [leaf for leaf, on in zip(self.inputs, self.watched, strict=True) if on]
        found, result = self.engine.forward(
            self.body, inputs, [t for t in given if t is not None], self.names
        )
        return result, self.output.rebuilt(found)

    def pull(self, sweep: Sweep) -> tuple[Any, Callable[[Leaves], Any]]:
        _, result, pullback = self.engine.reverse(self.body, self.inputs, sweep, self.names)
        return result, lambda seeds: self.split(pullback(seeds))

    def seeds(self, cotangent: Any) -> Leaves:
        return self.checked(
            self.output.matched(cotangent, "cotangent"), self.output.leaves, "cotangent"
        )
