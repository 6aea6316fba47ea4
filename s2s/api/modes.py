"""The meaning of each transform, in terms of one forward and one reverse sweep."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.selection import Zeros
from s2s.api.engine import Engine, Invoke, Leaves, Nested, Request, Sweep
from s2s.runtime.helpers import add_at, as_direction, check_buffer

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


def ones_for(value: Any) -> Any:
    if isinstance(value, list):
        return [ones_for(item) for item in value]
    return 1.0 if np.isscalar(value) else np.ones(np.shape(value), np.result_type(value, 0.0))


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


def _require_scalar(call: Call) -> None:
    engine, value = call.engine, call.output.root
    kind, rank = engine.kind(value), engine.rank(value)
    if kind == "c":
        engine.misuse(
            TypeError(
                "grad needs a real result, and this one is complex. "
                "Take its real part or its modulus."
            )
        )
    if kind not in ("f", "i", "u", "b") or rank not in (0, None):
        what = (
            f"an array with {rank} {'axis' if rank == 1 else 'axes'}"
            if kind and rank
            else f"a {engine.class_of(value).__name__}"
        )
        engine.misuse(TypeError(
            f"grad needs a scalar result, and this one is {what}. Use `jacobian` for the "
            "derivative of each entry, `elementwise_grad` for that of their sum, "
            "or has_aux=True to return more."
        ))  # fmt: skip


def _value_and_grad(call: Call) -> tuple[Any, Any]:
    result, pullback = call.pull(Sweep(Zeros.NONE))
    _require_scalar(call)
    one = call.engine.lift(1.0)
    seeds = [
        one if call.engine.rank(y) == 0 else call.checked([one], [y], "the seed of grad")[0]
        for y in call.output.leaves
    ]
    return result, pullback(seeds)


def _grad(call: Call) -> Any:
    result, gradient = _value_and_grad(call)
    return (gradient, call.aux(result)) if call.request.has_aux else gradient


def _grad_into(call: Call, buffers: Any) -> None:
    """All the buffers are checked before anything is written."""
    engine = call.engine
    parts = {0: buffers} if call.request.is_single else engine.children(buffers)
    if parts is None or len(parts) != len(call.keys):
        engine.misuse(
            ValueError(f"buffers must have {len(call.keys)} items, one for each argument")
        )
    given = [b for k, nested in enumerate(call.nested) for b in nested.matched(parts[k], "buffers")]
    for buffer, value in zip(given, call.inputs, strict=True):
        if buffer is None or not issubclass(engine.class_of(buffer), np.ndarray):
            engine.misuse(TypeError("buffers must hold an array for each part of the gradient"))
        engine.call(check_buffer, buffer, value)
    write = operator.setitem if call.request.mode == "into" else add_at
    gradient = Nested(engine, _value_and_grad(call)[1])
    for buffer, part in zip(given, gradient.leaves, strict=True):
        engine.call(write, buffer, engine.lift(...), part)


def _elementwise_grad(call: Call) -> Any:
    _, pullback = call.pull(Sweep(Zeros.NONE))
    return pullback([call.engine.call(ones_for, leaf) for leaf in call.output.leaves])


def _vjp(call: Call) -> Any:
    result, pullback = call.pull(Sweep(Zeros.RARE, is_deferred=True, is_repeated=True))

    def user_pullback(engine: Engine, cotangent: Any) -> Any:
        return pullback(call.seeds(cotangent))

    return result, call.engine.callable(user_pullback)


def _jacobian(call: Call) -> Any:
    blocks, result = call.engine.jacobians(call.body, call.inputs, call.request.mode, call.names)
    jacobian = call.output.rebuilt(list(map(call.split, blocks)))
    return (jacobian, call.aux(result)) if call.request.has_aux else jacobian


_PLAIN: dict[str, Callable[[Call], Any]] = {
    "grad": _grad,
    "value_and_grad": _value_and_grad,
    "elementwise_grad": _elementwise_grad,
    "vjp": _vjp,
    **dict.fromkeys(("jacfwd", "jacrev", "jacobian"), _jacobian),
}


def direction_place(engine: Engine, fn: Any, request: Request) -> int:
    """Where `hvp` takes its vector: after the last argument that it differentiates."""
    names = engine.parameters(fn)
    places = [names.index(key) if key in names else key for key in request.wrt or ()]
    return 1 + max((place for place in places if isinstance(place, int)), default=0)


def evaluate(engine: Engine, fn: Any, request: Request, args: Args, kwargs: Kwargs) -> Any:
    mode = request.mode
    if mode in _PLAIN:
        return _PLAIN[mode](Call(engine, fn, request, args, kwargs))
    if mode in ("into", "add_into"):
        _grad_into(Call(engine, fn, request, args[1:], kwargs), args[0])
        return engine.lift(None)
    if mode == "jvp":
        is_sequence = issubclass(engine.class_of(args[0]), tuple | list)
        primals = engine.children(args[0]) if is_sequence else None
        if primals is None:
            engine.misuse(TypeError("jvp takes a tuple of primals and a tuple of tangents"))
        tangents = engine.children(args[1]) or {}
        moved = tuple(
            k
            for k, tangent in tangents.items()
            if k in primals
            and engine.kind(primals[k]) in ("i", "u")
            and engine.kind(tangent) == "f"
        )
        given = tuple(engine.call(as_float, p) if k in moved else p for k, p in primals.items())
        return Call(engine, fn, request, given, {}).push(args[1], "tangents")
    if mode in ("hessian", "hvp"):
        gradient = engine.derivative(fn, request._replace(mode="grad"))
        if mode == "hessian":
            return _jacobian(Call(engine, gradient, request._replace(mode="jacfwd"), args, kwargs))
        place = direction_place(engine, fn, request)
        if len(args) <= place:
            engine.misuse(
                TypeError("hvp takes the vector after the arguments that it differentiates")
            )
        return Call(engine, gradient, request, args[:place] + args[place + 1 :], kwargs).push(
            args[place], "v"
        )[1]
    word, kwargs = {"tangent": "tangent", "adjoint": "cotangent"}[mode], dict(kwargs)
    if word not in kwargs:
        engine.misuse(TypeError(f"the {mode} function needs the keyword argument `{word}=`"))
    direction = kwargs.pop(word)
    call = Call(engine, fn, request, args, kwargs)
    if mode == "tangent":
        return call.push(direction, word)
    result, pullback = call.pull(Sweep(Zeros.RARE))
    return result, pullback(call.seeds(direction))
