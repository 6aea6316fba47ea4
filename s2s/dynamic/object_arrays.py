"""Arithmetic on arrays of objects, such as ragged ones. NumPy applies Python's to each item."""

from __future__ import annotations

import functools
import operator
import types
from typing import Any

import numpy as np

from s2s.dynamic import fallbacks
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.subclasses import UFUNCS
from s2s.frontend import operators

_OPERATORS = {ufunc: fn for fn, ufunc in UFUNCS.items()} | {fn: fn for fn in UFUNCS}


def call(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """The result, or `NotImplemented` for a call of another kind."""
    if not any(type(x) is np.ndarray and x.dtype == object for x in args):
        return NotImplemented
    if fn is np.sum and len(args) <= 2 and kwargs.keys() <= {"axis"}:
        return _total(level, *args, **kwargs)
    plain = operator.matmul if fn is np.dot else _OPERATORS.get(operators.PLAIN_FORM.get(fn, fn))
    if plain is None and isinstance(getattr(fn, "__wrapped__", None), types.FunctionType):
        if any(map(_is_ragged, args)):  # a rule would make floats of its items
            return fallbacks.by_its_source(level, fn, args, kwargs)
    if plain is None or kwargs or len(args) != UFUNCS[plain].nin:
        return NotImplemented
    if any(hasattr(x, "__array_ufunc__") and type(x) is not np.ndarray for x in args):
        return NotImplemented
    arrays = [_as_objects(level, x) for x in args]
    if plain is operator.matmul:
        return _product(level, *arrays) if fn not in operators.PLAIN_FORM else NotImplemented
    result = _itemwise(level, plain, arrays)
    if fn not in operators.PLAIN_FORM:
        return result[()]
    if args[0].dtype != object:
        return NotImplemented
    level.note_store(args[0])
    args[0][...] = result
    return args[0]


def _is_ragged(value: Any) -> bool:
    is_of_objects = type(value) is np.ndarray and value.dtype == object
    return is_of_objects and any(isinstance(item, np.ndarray) for item in value.flat)


def _as_objects(level: Level, value: Any) -> Any:
    array = level.call(np.asarray, value)
    if array.dtype != object:
        fallbacks.store_objects(level, objects := np.empty(array.shape, object), ..., array)
        return objects
    return array


def _itemwise(level: Level, fn: Any, arrays: list[Any]) -> Any:
    arrays = list(np.broadcast_arrays(*arrays))
    result = np.empty(arrays[0].shape, object)
    for place in np.ndindex(result.shape):
        result[place] = level.call(fn, *(array[place] for array in arrays))
    return result


def _total(level: Level, objects: Any, axis: Any = None) -> Any:
    if isinstance(axis, tuple) or not objects.size:
        return NotImplemented
    rows = objects.ravel() if axis is None else np.moveaxis(objects, axis, -1)
    result, add = np.empty(rows.shape[:-1], object), functools.partial(level.call, operator.add)
    for place in np.ndindex(result.shape):
        result[place] = functools.reduce(add, rows[place])
    return result[()]


def _product(level: Level, a: Any, b: Any) -> Any:
    if not (0 < a.ndim <= 2 and 0 < b.ndim <= 2) or a.shape[-1] != len(b):
        return NotImplemented
    terms = _itemwise(level, operator.mul, [a[..., None] if b.ndim == 2 else a, b])
    return _total(level, terms, -b.ndim)
