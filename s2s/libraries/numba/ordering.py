"""Orders that NumPy leaves open, of equal entries and within a partition, as Numba has them."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.types import Kind, number
from s2s.libraries.numba import compiled_calls
from s2s.libraries.numba.engines import Running


def argsort(engine: Running, a: Any, kind: Any = None) -> Any:
    if kind is not None and engine.known(kind) in ("mergesort", "stable"):
        return engine.call(np.argsort, a, kind=kind)
    return _rearranged(engine, a)


def argpartition(engine: Running, a: Any, kth: Any) -> Any:
    return _rearranged(engine, a, engine.call(np.asarray, kth))


def partition(engine: Running, a: Any, kth: Any) -> Any:
    a = engine.call(np.asarray, a)
    return engine.call(np.take_along_axis, a, argpartition(engine, a, kth), engine.lift(-1))


def _rearranged(engine: Running, a: Any, *kth: Any) -> Any:
    """It starts from NumPy's order, so that ties and hidden derivatives are still noticed."""
    a = engine.call(np.asarray, a)
    order = engine.call(np.argsort, a, kind=engine.lift("stable"))
    type_ = number([Kind("array", np.dtype(np.intp), kind.rank) for kind in engine.kinds(a)])
    places = engine.helper(numbas_places, type_, a, *kth)
    return engine.call(np.take_along_axis, order, places, engine.lift(-1))


def numbas_places(a: Any, *kth: Any) -> Any:
    """Where each entry of Numba's `argsort`, or `argpartition` at `kth`, is in the stable order."""
    order = np.argsort(a, kind="stable")
    if not kth and np.all(a[order[:-1]] < a[order[1:]]):
        return np.arange(len(a))
    theirs = compiled_calls.compiled_call(np.argpartition if kth else np.argsort, 1 + len(kth), ())
    return np.take_along_axis(np.argsort(order), theirs(a, *map(np.ravel, kth)), -1)
