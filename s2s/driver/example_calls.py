"""Example calls that stand for every call of their kind, to compile for without data."""

from __future__ import annotations

import ast
import contextlib
import inspect
import typing
from collections.abc import Iterator
from typing import Any

import gast
import numpy as np

from s2s.driver import modes, structure
from s2s.driver.evaluator import Evaluator
from s2s.driver.request import DIRECTIONS
from s2s.driver.runner import Runner
from s2s.errors import NotStatic
from s2s.frontend.source import NoSource, definition_of
from s2s.ir import markers
from s2s.ir.nodes import Block, Record, Tree, Value
from s2s.ir.types import FLOAT, FLOAT64, INT, Kind, Number, kind_of, number
from s2s.specialize import calls, compilation, trees
from s2s.specialize.compilation import Attempts, Example
from s2s.specialize.context import Context
from s2s.specialize.inputs import Specimen

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
ANY_FLOATS = Specimen(number([*FLOAT.kinds, Kind("scalar", FLOAT64), Kind("array", FLOAT64, None)]))
_LONGEST_SPELLED_OUT = 16


def any_scalar(cls: type) -> Specimen:
    kind = kind_of(cls(0))
    assert kind is not None
    return Specimen(number([kind]))


def any_array(dtype: Any, rank: int | None) -> Specimen:
    """A rank of None stands for any."""
    return Specimen(number([Kind("array", np.dtype(dtype), rank)]))


def from_annotation(annotation: Any) -> Specimen | None:
    if annotation in (int, float, complex) or annotation in np.sctypeDict.values():
        return any_scalar(annotation) if kind_of(annotation(0)) else None
    if (typing.get_origin(annotation) or annotation) is not np.ndarray:
        return None
    element = [t for part in typing.get_args(annotation)[1:] for t in typing.get_args(part)]
    return any_array(
        element[0] if element and element[0] in np.sctypeDict.values() else float, None
    )


def hints_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except Exception:  # annotations may be anything
        return {}


def general(value: Any, whole_numbers: bool, within: tuple[int, ...] = ()) -> Any:
    """`value` with a specimen for each number and array. Ints and bools may stay as they are."""
    if (kind := kind_of(value)) is not None:
        is_whole = kind.form != "array" and kind.dtype.kind in "biu"
        return value if is_whole and not whole_numbers else Specimen(number([kind]))
    parts = None if isinstance(value, Specimen) else structure.children(value)
    if parts is None or id(value) in within:
        return value
    if type(value) is list and len(value) > _LONGEST_SPELLED_OUT and all(map(kind_of, value)):
        return value  # it compiles to a loop over a list of any length
    parts = {key: general(part, whole_numbers, (*within, id(value))) for key, part in parts.items()}
    return structure.filled(value, structure.blank(value), parts)


def _original(fun: Any) -> Any:
    """The function behind decorators and derivatives."""
    fun = inspect.unwrap(fun, stop=lambda f: isinstance(f, Evaluator))
    return _original(fun.fun) if isinstance(fun, Evaluator) else fun


def _counts(fun: Any) -> set[str]:
    """The names that a function hands to `range`, perhaps after arithmetic."""
    try:
        tree = gast.gast_to_ast(definition_of(_original(fun)).node)
    except (AttributeError, NoSource):
        return set()
    pending = [
        argument
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "range"
        for argument in node.args
    ]
    for node in pending:
        if isinstance(node, ast.BinOp):
            pending += [node.left, node.right]
    return {node.id for node in pending if isinstance(node, ast.Name)}


def completed(fun: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Arguments:
    """An argument for every parameter: as given, or what its default or annotation suggests."""
    signature = structure.signature_of(fun)
    bound, hints = signature.bind_partial(*given, **named), hints_of(_original(fun))
    for name, parameter in signature.parameters.items():
        if name in bound.arguments or parameter.kind is parameter.VAR_KEYWORD:
            continue
        hinted, default = from_annotation(hints.get(name)), parameter.default
        if parameter.kind is parameter.VAR_POSITIONAL:
            bound.arguments[name] = () if bound.arguments else (ANY_FLOATS,)
        elif default is parameter.empty:
            guess = any_scalar(int) if name in _counts(fun) else ANY_FLOATS
            bound.arguments[name] = hinted or (
                any_scalar(bool) if hints.get(name) is bool else guess
            )
        elif hinted and kind_of(default) and hinted.type.dtype.kind in "fc":
            bound.arguments[name] = hinted
        else:
            bound.arguments[name] = default
    return bound.args, bound.kwargs


def trace_call(fun: Any, args: Any, kwargs: Any) -> tuple[Block, Context]:
    """The SSA of a plain call, which ends by returning its result."""
    example = Example(fun, args, kwargs, structure.positional_names(fun)[: len(args)])

    def trace(cx: Context) -> None:
        explored = compilation.explore(cx, example)
        result = calls.call(cx, explored.callee, explored.args, explored.kwargs)
        cx.builder.position = None
        cx.builder.do(markers.RETURN, trees.to_tree(cx, result, seen=set()))

    attempts = Attempts()
    with compilation.compiling():
        attempts.run(trace)
    attempts.cx.builder.block.params = list(attempts.cx.inputs.leaves)
    return attempts.cx.builder.block, attempts.cx


def _like(result: Tree) -> Any:
    """An example cotangent."""
    if isinstance(result, Value):
        is_inexact = isinstance(result.type, Number) and result.type.dtype.kind in "fc"
        return Specimen(number(result.number.kinds)) if is_inexact else None
    if isinstance(result, Record) and issubclass(result.cls, tuple):
        result = tuple(result.fields.values())
    parts = result.fields if isinstance(result, Record) else result
    if isinstance(parts, dict):
        return {key: _like(part) for key, part in parts.items()}
    return tuple(map(_like, parts))


def example_arguments(
    derivative: Evaluator, given: tuple[Any, ...] = (), named: dict[str, Any] | None = None
) -> Arguments:
    """A whole call of a derivative, from some of the arguments of its function."""
    fun, request, named = derivative.fun, derivative.request, dict(named or {})
    word = DIRECTIONS.get(request.mode, "")
    direction = {word: named.pop(word)} if word in named else {}
    args, kwargs = completed(fun, given, named)
    everything: dict[int | str, Any] = {
        **dict(enumerate(args)),
        **{k - len(args): value for k, value in enumerate(args)},
        **dict(zip(structure.positional_names(fun), args, strict=False)),
        **dict[Any, Any](kwargs),
    }
    parts = tuple(_as_direction(everything.get(key)) for key in request.wrt or ())
    like_input = parts[0] if request.is_single else parts
    if request.mode == "hvp":
        place = modes.direction_place(Runner(), fun, request, len(args))
        args = (*args[:place], like_input, *args[place:])
    elif request.mode == "tangent" and not direction:
        direction = {word: like_input}
    elif request.mode == "adjoint" and not direction:
        direction = {word: ANY_FLOATS}
        with contextlib.suppress(NotStatic):
            direction = {word: _like(trace_call(fun, args, kwargs)[0].ops[-1].args[0])}
    return args, kwargs | direction


def _as_direction(value: Any) -> Any:
    """An example tangent of an argument that is differentiated, where ints count as floats."""
    found = general(value, True)
    if isinstance(found, Specimen) and found.type.dtype.kind in "iu":
        return Specimen(number(kind._replace(dtype=FLOAT64) for kind in found.type.kinds))
    return found


def generalisations(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Arguments]:
    """The calls to try compiling for: with any ints and bools, and then with just these."""
    for whole_numbers in (True, False):
        yield general((args, kwargs), whole_numbers)


def roles(derivative: Evaluator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    """For each argument of a derivative's call: "differentiated", "direction" or "constant"."""
    fun, request = derivative.fun, derivative.request
    count = len(args) - (request.mode == "hvp")
    names = dict(enumerate(structure.positional_names(fun)))
    keys = [{k, k - count, names.get(k)} for k in range(count)] + [{name} for name in kwargs]
    found = [
        "direction"
        if own == {DIRECTIONS.get(request.mode)}
        else "differentiated"
        if own.intersection(request.wrt or ())
        else "constant"
        for own in keys
    ]
    if request.mode == "hvp":
        found.insert(modes.direction_place(Runner(), fun, request, count), "direction")
    return found


def widenings(
    derivative: Evaluator, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[Arguments]:
    """The call with Python's numbers and NumPy's alike, and first with ints for constant floats."""
    for takes_ints in (True, False):
        pairs = zip([*args, *kwargs.values()], roles(derivative, args, kwargs), strict=True)
        wide = [_widened(value, takes_ints and role == "constant") for value, role in pairs]
        yield tuple(wide[: len(args)]), dict(zip(kwargs, wide[len(args) :], strict=True))


def _widened(value: Any, takes_ints: bool, within: tuple[int, ...] = ()) -> Any:
    if isinstance(value, Specimen):
        kinds = set(value.type.kinds)
        for cls in (bool, int, float, complex):
            twins = {Kind("python", np.dtype(cls)), Kind("scalar", np.dtype(cls))}
            if twins & kinds:
                kinds |= twins | (INT.kinds if takes_ints and cls is float else set())
        return Specimen(number(kinds))
    parts = structure.children(value)
    if parts is None or id(value) in within:
        return value
    parts = {key: _widened(part, takes_ints, (*within, id(value))) for key, part in parts.items()}
    return structure.filled(value, structure.blank(value), parts)
