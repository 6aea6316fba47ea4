"""One call of a function, with its arguments and its result taken apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.argument_trees import Match, Nested
from s2s.driver.engine import Engine, Invoke, Leaves, Sweep
from s2s.driver.request import Request
from s2s.runtime.helpers import as_direction
from s2s.runtime.ties import enter_derivative, leave_derivative, offset_of

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


def as_float(value: Any) -> Any:
    return value.astype(np.float64) if isinstance(value, np.ndarray) else float(value)


def as_floats(items: Any) -> Any:
    return [item * 1.0 for item in items]


def holds_ints(engine: Engine, value: Any) -> bool:
    """Whether it is an int, an array of ints, or a flat list or tuple of numbers with some."""
    if kind := engine.kind(value):
        return kind in ("i", "u", "int list")
    items = engine.children(value) if engine.class_of(value) in (list, tuple) else None
    kinds = [engine.kind(x) if engine.rank(x) == 0 else "" for x in (items or {}).values()]
    return all(kinds) and not {"i", "u"}.isdisjoint(kinds)


def with_floats(engine: Engine, value: Any) -> Any:
    """A value that `holds_ints`, with floats in their places."""
    if kind := engine.kind(value):
        return engine.call(as_floats if kind == "int list" else as_float, value)
    items = {
        k: with_floats(engine, item) if holds_ints(engine, item) else item
        for k, item in (engine.children(value) or {}).items()
    }
    return engine.filled(value, engine.blank(value, False), items)


def directions(given: Any, values: Any, name: str) -> Any:
    if len(given) != len(values):
        raise ValueError(f"{name} has {len(given)} items, but its value has {len(values)}")
    return [as_direction(given[k], values[k], name) for k in range(len(values))]


def moved(value: Any) -> Any:
    if isinstance(value, list):
        return [item + offset_of(item) for item in value]
    found = value + offset_of(value)
    return np.asarray(found) if isinstance(value, np.ndarray) else found


def require_zero(tangent: Any, message: str) -> None:
    if np.any(tangent != 0):
        raise TypeError(message)


def hidden_result(cls: type) -> TypeError:
    is_convertible = hasattr(cls, "__array__") and cls is not np.ndarray
    hint = "`np.asarray` of it" if is_convertible else "its floats in arrays, lists or dicts"
    what = "an array of objects" if cls is np.ndarray else f"a {cls.__name__}"
    return TypeError(f"the result holds {what}. Return {hint}.")


def _refuse_tensor(engine: Engine, value: Any) -> None:
    cls = engine.class_of(value)
    library = {"torch": "torch", "jax": "jax", "jaxlib": "jax"}.get(cls.__module__.split(".")[0])
    if library is not None and hasattr(cls, "shape"):
        message = (
            f"s2s differentiates NumPy's arrays, and got one of {library}'s. Pass `np.asarray` of "
            f"it, or make the function an operation of that library with `s2s.to_{library}`."
        )
        engine.misuse(TypeError(message))


class BoundCall:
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
        for node in (node for nested in self.nested for node in nested.opaque):
            _refuse_tensor(engine, node)
        self.inputs = [leaf for nested in self.nested for leaf in nested.leaves]
        self.watched = [True] * len(self.inputs)
        self.names = " and ".join(f"`{self.name(key)}`" for key in self.keys)
        self.output: Nested
        self.hidden: list[Any] = []
        """The parts of the result that vary, and in which no leaves can be told."""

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
        if holds_ints(engine, value):
            return with_floats(engine, value)
        if engine.kind(value) not in ("f", "c", "list") and engine.children(value) is None:
            _refuse_tensor(engine, value)
            cls = engine.class_of(value)
            what = "bool" if engine.kind(value) == "b" else cls.__name__
            hint = " Pass `np.asarray` of it." * hasattr(cls, "__array__")
            message = f"cannot differentiate with respect to `{self.name(key)}`, a {what}.{hint}"
            engine.misuse(TypeError(message))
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
        if engine.is_trial:
            engine.call(enter_derivative)
        result = differentiated = invoke(self.fn, args, arguments)  # type: ignore[arg-type]
        if self.request.has_aux:
            pair = engine.children(result) if engine.class_of(result) in (tuple, list) else None
            if pair is None or len(pair) != 2:
                engine.misuse(
                    TypeError("with has_aux=True the function must return a pair (value, aux)")
                )
            differentiated = pair[0]
        self.output = self._taken_apart(differentiated, invoke)
        if engine.is_trial:
            engine.call(leave_derivative, *self.numbers())
        return self.output.leaves, result

    def _taken_apart(self, result: Any, invoke: Invoke) -> Nested:
        engine = self.engine
        output = Nested(engine, result)
        for node in output.opaque:
            cls = engine.class_of(node)
            is_subclass = issubclass(cls, np.ndarray) and cls is not np.ndarray
            if not is_subclass and not engine.hides_derivative(node):
                continue
            if node is result and issubclass(cls, float):
                return self._taken_apart(invoke(engine.lift(float.__float__), (node,), {}), invoke)
            if node is result and cls is not np.ndarray and hasattr(cls, "__array__"):
                return self._taken_apart(invoke(engine.lift(np.asarray), (node,), {}), invoke)
            if is_subclass or not output.leaves:
                engine.misuse(hidden_result(cls))
            self.hidden.append(node)
        return output

    def numbers(self) -> Leaves:
        """The outputs, ints too: a shortcut may return 0 where its neighbours return floats."""
        parts = [match.own for match in self.output.matches(None, "")]
        return [part for part in parts if self.engine.kind(part) in ("f", "c", "i", "u", "list")]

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

    def per_argument(self, given: Any, name: str) -> list[Any]:
        """The parts of something that stands for all the differentiated arguments."""
        parts = {0: given} if self.request.is_single else self.engine.children(given)
        if parts is None or len(parts) != len(self.keys):
            self.engine.misuse(
                ValueError(f"{name} must have {len(self.keys)} items, one for each argument")
            )
        return [parts[k] for k in range(len(self.keys))]

    def _require_unmoved(self, match: Match) -> None:
        """A tangent for what counts as a constant must not be dropped in silence."""
        engine, tangent = self.engine, match.other
        is_floats = engine.kind(tangent) in ("f", "c")
        if is_floats or (not engine.kind(tangent) and hasattr(engine.class_of(tangent), "shape")):
            is_whole = bool(engine.kind(match.own))
            what = "whole numbers" if is_whole else f"a {engine.class_of(match.own).__name__}"
            message = (
                f"{match.name} would move {what}, which s2s holds constant. "
                "Give None as the tangent, or pass the value as a float or a plain array of floats."
            )
            if not is_floats:
                engine.misuse(TypeError(message))
            engine.call(require_zero, tangent, engine.lift(message))

    def point(self) -> Leaves:
        """The inputs at which to differentiate."""
        inputs = [leaf for leaf, on in zip(self.inputs, self.watched, strict=True) if on]
        return list(map(self.engine.moved, inputs)) if self.engine.is_trial else inputs

    def watch(self, tangents: Any, name: str) -> Leaves:
        """Watch only the inputs that have tangents. Returns those tangents."""
        given = []
        for nested, part in zip(self.nested, self.per_argument(tangents, name), strict=True):
            for match in nested.matches(part, name):
                if nested.varies(match.own):
                    given.append(match.other)
                elif match.other is not None and match.other is not match.own:
                    self._require_unmoved(match)
        given = self.checked(given, self.inputs, name)
        self.watched = [tangent is not None for tangent in given]
        return [tangent for tangent in given if tangent is not None]

    def push(self, tangents: Any, name: str) -> tuple[Any, Any]:
        """The result, and its tangent along one tangent for each differentiated argument."""
        given = self.watch(tangents, name)
        found, result = self.engine.forward(self.body, self.point(), given, self.names)
        return result, self.output.rebuilt(found)

    def pull(self, sweep: Sweep) -> tuple[Any, Callable[[Leaves], Any]]:
        sweep = sweep._replace(memory_limit=self.request.memory_limit)
        _, result, pullback = self.engine.reverse(self.body, self.point(), sweep, self.names)
        return result, lambda seeds: self.split(pullback(seeds))

    def seeds(self, cotangent: Any) -> Leaves:
        matches, hidden = self.output.matches(cotangent, "cotangent"), set(map(id, self.hidden))
        for match in matches:
            if match.other is not None and id(match.own) in hidden:
                self.engine.misuse(hidden_result(self.engine.class_of(match.own)))
        given = [match.other for match in matches if self.output.varies(match.own)]
        return self.checked(given, self.output.leaves, "cotangent")
