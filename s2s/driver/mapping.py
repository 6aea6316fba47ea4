"""The meaning of `vmap`: which parts of a call are mapped, and where the results' new axes go."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.engine import Engine, Leaves


class ByKey(NamedTuple):
    """A dict of axes, in a form that can be hashed."""

    pairs: tuple[tuple[Any, Any], ...]


def frozen(axes: Any, name: str) -> Any:
    if isinstance(axes, dict):
        return ByKey(tuple((key, frozen(part, name)) for key, part in axes.items()))
    if isinstance(axes, tuple | list):
        return tuple(frozen(part, name) for part in axes)
    if axes is None or (isinstance(axes, int | np.integer) and not isinstance(axes, bool)):
        return axes and int(axes)
    raise TypeError(f"{name} must be an int, None, or a tuple or dict of those, not {axes!r}")


class _Numbers(Nested):
    """Ints and bools differ between points too."""

    def varies(self, node: Any) -> bool:
        return bool(self.engine.kind(node))


def _axes_of(engine: Engine, node: Any, axes: Any, name: str) -> Iterator[tuple[Any, int | None]]:
    """Each number or array under `node`, with its axis."""
    if not isinstance(axes, tuple):
        nested = _Numbers(engine, node)
        for part in nested.opaque if axes is not None else ():
            if hasattr(cls := engine.class_of(part), "__array__"):
                engine.misuse(TypeError(f"vmap cannot map a {cls.__name__}. Use `np.asarray`."))
        yield from ((leaf, axes) for leaf in nested.leaves)
        return
    parts = engine.children(node) or {}
    given = dict(axes.pairs if isinstance(axes, ByKey) else enumerate(axes))
    if given.keys() != parts.keys():
        problem = f"{name} has entries for {list(given)}, but its value has {list(parts)}"
        engine.misuse(ValueError(problem))
    for key, part in parts.items():
        yield from _axes_of(engine, part, given[key], name)


def common_length(*arrays: Any) -> int:
    count = len(arrays[0])
    for array in arrays[1:]:
        if len(array) != count:
            raise ValueError(f"vmap got axes of different lengths: {count} and {len(array)}")
    if count == 0:
        raise ValueError("vmap needs at least one point")
    return count


def _moved(engine: Engine, array: Any, source: int, target: int, name: str) -> Any:
    rank, axis = engine.rank(array), source or target
    if "list" in engine.kind(array) or not rank or not -rank <= axis < rank:
        what = "a list or a number" if not rank else f"an array with {rank} axes"
        engine.misuse(ValueError(f"{name} names axis {axis} of {what}"))
    if not axis:
        return array
    return engine.call(np.moveaxis, array, engine.lift(source), engine.lift(target))


def mapped(engine: Engine, fn: Any, axes: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Keyword arguments are mapped along their first axis."""
    in_axes, out_axes = axes
    if type(in_axes) is tuple and len(in_axes) != len(args):
        problem = f"in_axes has {len(in_axes)} entries, but the call has {len(args)} arguments"
        engine.misuse(ValueError(problem))
    each = in_axes if type(in_axes) is tuple else [in_axes] * len(args)
    values, each = [*args, *kwargs.values()], [*each, *[0] * len(kwargs)]
    plans = {
        k: (_Numbers(engine, value), list(_axes_of(engine, value, axis, "in_axes")))
        for k, (value, axis) in enumerate(zip(values, each, strict=True))
        if axis is not None
    }
    pairs = [pair for _, found in plans.values() for pair in found if pair[1] is not None]
    if not pairs:
        engine.misuse(ValueError("in_axes names no array to map"))
    arrays = [_moved(engine, leaf, axis or 0, 0, "in_axes") for leaf, axis in pairs]
    outputs: list[tuple[Nested, list[int | None]]] = []

    def point(rows: Leaves) -> Leaves:
        given, fresh = list(values), iter(rows)
        for k, (nested, found) in plans.items():
            leaves = [leaf if axis is None else next(fresh) for leaf, axis in found]
            given[k] = nested.rebuilt(leaves, keep=True)
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        result = engine.invoke(fn, tuple(given[: len(args)]), named)
        output = _Numbers(engine, result)
        if not outputs:
            outputs.append((output, [a for _, a in _axes_of(engine, result, out_axes, "out_axes")]))
        if len(output.leaves) != len(outputs[0][1]):
            engine.misuse(ValueError("the results of two points differ in structure"))
        return output.leaves

    stacks = engine.over_points(point, arrays, engine.call(common_length, *arrays))
    output, places = outputs[0]
    return output.rebuilt(
        [
            engine.call(the_same, stack)
            if axis is None
            else _moved(engine, stack, 0, axis, "out_axes")
            for stack, axis in zip(stacks, places, strict=True)
        ]
    )


def the_same(stack: Any) -> Any:
    if np.any(stack != stack[0]):
        raise ValueError("out_axes is None for a result that differs between points")
    return stack[0]
