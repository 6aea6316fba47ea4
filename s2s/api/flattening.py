"""`flatten`: nested parameters as one real vector, as SciPy's solvers want them, and back."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import BoundCall
from s2s.driver.emitter import Emitter
from s2s.driver.engine import Engine
from s2s.driver.labels import is_labelled, taken_apart
from s2s.driver.request import Request
from s2s.driver.runner import Runner
from s2s.rules.registry import run_time
from s2s.specialize.context import intrinsic


def flatten(parameters: Any) -> tuple[np.ndarray[Any, Any], Callable[[Any], Any]]:
    """A float64 vector of all that can vary in `parameters`, and the function that undoes this.

    A complex array takes its real parts and then its imaginary parts. What cannot vary, such as
    an int or a string, comes back as it was. Both directions can be differentiated.
    """
    if is_labelled(parameters):
        values, wrap = taken_apart(parameters)
        return flatten(values)[0], functools.partial(_relabelled, wrap, values)
    return _flattened(Runner(), parameters)


def _relabelled(wrap: Callable[[Any], Any], like: Any, vector: Any) -> Any:
    return wrap(unflatten(like, vector))


def unflatten(like: Any, vector: Any) -> Any:
    """The numbers of `vector`, in the structure, shapes and dtypes of `like`."""
    return _unflattened(Runner(), like, vector)


def _entries(leaf: Any) -> Any:
    if np.iscomplexobj(leaf):
        return np.concatenate([np.ravel(np.real(leaf)), np.ravel(np.imag(leaf))])
    return np.ravel(leaf)


def _list_entries(items: Any) -> Any:
    return np.concatenate([_entries(item) for item in items])


def _joined(*parts: Any) -> Any:
    return np.concatenate([np.zeros(0), *parts])


def _checked(vector: Any, *sizes: int) -> Any:
    vector, size = np.asarray(vector), sum(sizes)
    if np.ndim(vector) != 1 or np.size(vector) != size or np.iscomplexobj(vector):
        raise ValueError(f"these parameters need a real vector of {size} entries")
    return vector


def _size(like: Any) -> int:
    if isinstance(like, list):
        return sum(_size(item) for item in like)
    return int(np.size(like)) * (2 if np.iscomplexobj(like) else 1)


def _part(vector: Any, start: int, like: Any) -> Any:
    """The leaf whose entries begin at `start`."""
    size = np.size(like)
    entries = vector[start : start + size]
    if np.iscomplexobj(like):
        entries = entries + 1j * vector[start + size : start + 2 * size]
    if isinstance(like, np.ndarray):
        return entries.reshape(like.shape).astype(like.dtype)
    return type(like)(entries[0])


def _parts(vector: Any, start: int, like: Any) -> Any:
    items = []
    for item in like:
        items.append(_part(vector, start, item))
        start = start + _size(item)
    return items


def _in_both_engines(function: Any, action: Any) -> None:
    intrinsic(function)(lambda cx, /, *a, **k: action(Emitter(cx), *a, **k))
    run_time(function, always=True)(lambda level, _, /, *a, **k: action(Runner(level), *a, **k))


def _flattened(engine: Engine, parameters: Any) -> tuple[Any, Any]:
    # What can vary is what `grad` would differentiate.
    (nested,) = BoundCall(engine, engine.lift(flatten), Request("grad"), (parameters,), {}).nested
    parts = [
        engine.call(_list_entries if engine.kind(leaf) == "list" else _entries, leaf)
        for leaf in nested.leaves
    ]
    like = nested.rebuilt(nested.leaves, keep=True)
    return engine.call(_joined, *parts), engine.call(
        functools.partial, engine.lift(unflatten), like
    )


def _unflattened(engine: Engine, like: Any, vector: Any) -> Any:
    nested = Nested(engine, like)
    sizes = [engine.call(_size, leaf) for leaf in nested.leaves]
    vector, start, leaves = engine.call(_checked, vector, *sizes), engine.lift(0), []
    for leaf, size in zip(nested.leaves, sizes, strict=True):
        leaves.append(
            engine.call(_parts if engine.kind(leaf) == "list" else _part, vector, start, leaf)
        )
        start = engine.call(operator.add, start, size)
    return nested.rebuilt(leaves, keep=True)


_in_both_engines(flatten, _flattened)
_in_both_engines(unflatten, _unflattened)
