"""The meaning of each transform, in terms of one forward and one reverse sweep."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.exact_zeros import Zeros
from s2s.driver import mapping
from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import Args, BoundCall, Kwargs, hidden_result, holds_ints, with_floats
from s2s.driver.engine import Engine, Sweep
from s2s.driver.request import DIRECTIONS, UNDIFFERENTIATED, Request
from s2s.runtime.helpers import add_at, check_buffer


def ones_for(value: Any) -> Any:
    if isinstance(value, list):
        return [ones_for(item) for item in value]
    return 1.0 if np.isscalar(value) else np.ones(np.shape(value), np.result_type(value, 0.0))


def _require_scalar(call: BoundCall) -> None:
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


def _value_and_grad(call: BoundCall) -> tuple[Any, Any]:
    result, pullback = call.pull(Sweep(Zeros.NONE))
    _require_scalar(call)
    one = call.engine.lift(1.0)
    seeds = [
        one if call.engine.rank(y) == 0 else call.checked([one], [y], "the seed of grad")[0]
        for y in call.output.leaves
    ]
    return result, pullback(seeds)


def _grad(call: BoundCall) -> Any:
    result, gradient = _value_and_grad(call)
    return (gradient, call.aux(result)) if call.request.has_aux else gradient


def write_gradient(call: BoundCall, buffers: Any, gradient: Callable[[], Any]) -> None:
    """All the buffers are checked before anything is written."""
    engine = call.engine
    pairs = zip(call.nested, call.per_argument(buffers, "buffers"), strict=True)
    given = [buffer for nested, part in pairs for buffer in nested.matched(part, "buffers")]
    for buffer, value in zip(given, call.inputs, strict=True):
        if buffer is None or not issubclass(engine.class_of(buffer), np.ndarray):
            engine.misuse(TypeError("buffers must hold an array for each part of the gradient"))
        engine.call(check_buffer, buffer, value)
    write = operator.setitem if call.request.mode == "into" else add_at
    for buffer, part in zip(given, Nested(engine, gradient()).leaves, strict=True):
        engine.call(write, buffer, engine.lift(...), part)


def _elementwise_grad(call: BoundCall) -> Any:
    _, pullback = call.pull(Sweep(Zeros.NONE))
    for node in call.hidden:
        call.engine.misuse(hidden_result(call.engine.class_of(node)))
    return pullback([call.engine.call(ones_for, leaf) for leaf in call.output.leaves])


def _vjp(call: BoundCall) -> Any:
    result, pullback = call.pull(Sweep(Zeros.RARE, is_deferred=True, is_repeated=True))
    return result, call.engine.callable(lambda cotangent: pullback(call.seeds(cotangent)))


def _jacobian(call: BoundCall) -> Any:
    blocks, result = call.engine.jacobians(call.body, call.point(), call.request, call.names)
    jacobian = call.output.rebuilt(list(map(call.split, blocks)))
    return (jacobian, call.aux(result)) if call.request.has_aux else jacobian


def _columns(call: BoundCall, stacks: Any) -> Any:
    seeds = list((call.engine.children(stacks) or {}).values())
    found, result = call.engine.columns(call.body, call.point(), seeds, call.request, call.names)
    columns = call.output.rebuilt(found)
    return (columns, call.aux(result)) if call.request.has_aux else columns


_PLAIN: dict[str, Callable[[BoundCall], Any]] = {
    "grad": _grad,
    "value_and_grad": _value_and_grad,
    "elementwise_grad": _elementwise_grad,
    "vjp": _vjp,
    **dict.fromkeys(("jacfwd", "jacrev", "jacobian"), _jacobian),
}
_FORWARD = {"tangent": "tangent", "jvp": "tangents", "hvp": "v"}
"""What each of these modes calls its direction."""


def direction_place(engine: Engine, fn: Any, request: Request, count: int) -> int:
    """Where `hvp` takes its vector: after the last that it differentiates of `count` arguments."""
    names = engine.parameters(fn)
    places = [names.index(key) if key in names else key for key in request.wrt or ()]
    return 1 + max((k + count * (k < 0) for k in places if isinstance(k, int)), default=0)


def _primals(engine: Engine, primals: Any, tangents: Any) -> Args:
    is_sequence = issubclass(engine.class_of(primals), tuple | list)
    values = engine.children(primals) if is_sequence else None
    if values is None:
        engine.misuse(TypeError("jvp takes a tuple of primals and a tuple of tangents"))
    directions = engine.children(tangents) or {}
    # Ints are meant as floats if their tangents are floats, or if nothing else could move.
    has_floats = bool(Nested(engine, primals).leaves)
    for k, value in values.items():
        if k in directions and not engine.is_none(directions[k]) and holds_ints(engine, value):
            if not has_floats or _moves_ints(Nested(engine, value), directions[k]):
                values[k] = with_floats(engine, value)
    return tuple(values.values())


def _moves_ints(primal: Nested, tangent: Any) -> bool:
    matches = primal.matches(tangent, "tangents")
    given = [m.other for m in matches if m.other is not None and not primal.varies(m.own)]
    return any(Nested(primal.engine, part).leaves for part in given)


def prepared(
    engine: Engine, fn: Any, request: Request, args: Args, kwargs: Kwargs
) -> tuple[BoundCall, Any]:
    """The call that a mode differentiates, and the tangent, cotangent or buffers that it takes."""
    mode = request.mode
    if mode in _PLAIN:
        return BoundCall(engine, fn, request, args, kwargs), None
    if mode in UNDIFFERENTIATED:
        plain = engine.derivative(fn, request._replace(is_probe=False))
        return BoundCall(engine, plain, request, args, kwargs), None
    if mode in ("into", "add_into", "columns"):
        return BoundCall(engine, fn, request, args[1:], kwargs), args[0]
    if mode == "jvp":
        return BoundCall(engine, fn, request, _primals(engine, *args), {}), args[1]
    if mode in DIRECTIONS:
        word, kwargs = DIRECTIONS[mode], dict(kwargs)
        if word not in kwargs:
            engine.misuse(TypeError(f"the {mode} function needs the keyword argument `{word}=`"))
        direction = kwargs.pop(word)
        return BoundCall(engine, fn, request, args, kwargs), direction
    limit = request.memory_limit and request.memory_limit // 3  # tangents at least double a tape
    inner = request._replace(mode="grad", is_probe=False, memory_limit=limit)
    gradient = engine.derivative(fn, inner)
    if mode == "hessian":
        return BoundCall(engine, gradient, request._replace(mode="jacfwd"), args, kwargs), None
    place = direction_place(engine, fn, request, len(args) - 1)
    if not 0 < place < len(args):
        engine.misuse(TypeError("hvp takes the vector after the arguments that it differentiates"))
    return BoundCall(engine, gradient, request, args[:place] + args[place + 1 :], kwargs), args[
        place
    ]


def weights_for(value: Any, place: int) -> Any:
    """A cotangent with no pattern, in which the derivatives of two outputs will not cancel."""
    if isinstance(value, list):
        return [weights_for(value[k], place + k) for k in range(len(value))]
    weights: Any = 1.0 + 0.5 * np.sin(place + 1.0 + 2.4 * np.arange(np.size(value)))
    weights = weights * (1.0 + 0.7j) if np.iscomplexobj(value) else weights
    return np.reshape(weights, np.shape(value)).astype(np.result_type(value, 0.0))[()]


def _probe(call: BoundCall) -> tuple[Any, Any]:
    engine = call.engine
    _, _, pullback = engine.reverse(call.body, call.point(), Sweep(Zeros.RARE), call.names)
    numbers = call.numbers()
    places = [k for k, y in enumerate(numbers) if call.output.varies(y)]
    seeds = [engine.call(weights_for, numbers[k], engine.lift(k)) for k in places]
    return tuple(numbers), tuple(pullback(seeds))


def evaluate(engine: Engine, fn: Any, request: Request, args: Args, kwargs: Kwargs) -> Any:
    mode = request.mode
    if request.is_sparse:
        engine.misuse(TypeError("a sparse derivative cannot be differentiated, mapped or dumped"))
    if mode == "jit" and not request.is_probe:
        return engine.invoke(fn, args, kwargs)
    if mode == "vmap" and not request.is_probe:
        return mapping.mapped(engine, fn, request.axes, args, kwargs)
    call, given = prepared(engine, fn, request, args, kwargs)
    if request.is_probe:
        if mode in _FORWARD:
            call.watch(given, _FORWARD[mode])
        return _probe(call)
    if mode in _FORWARD:
        found = call.push(given, _FORWARD[mode])
        return found[1] if mode == "hvp" else found
    if mode in ("into", "add_into"):
        write_gradient(call, given, lambda: _value_and_grad(call)[1])
        return engine.lift(None)
    if mode == "columns":
        return _columns(call, given)
    if mode == "adjoint":
        result, pullback = call.pull(Sweep(Zeros.RARE))
        return result, pullback(call.seeds(given))
    return _PLAIN[call.request.mode](call)
