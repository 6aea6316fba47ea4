"""The functions that call a function of the user's on entries, lanes or grids."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.numpy.along import as_tuple, checked_axis
from s2s.rules.registry import Array, Axes, composite


@composite(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    grids = np.indices(shape, dtype)
    return function(*[grids[k] for k in range(len(shape))], **kwargs)


@composite(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    axis = checked_axis(axis, np.ndim(arr))
    lanes = arr if axis == np.ndim(arr) - 1 else np.moveaxis(arr, axis, -1)
    outer, results = np.shape(lanes)[:-1], []
    if any([length == 0 for length in outer]):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    for index in np.ndindex(outer):
        # A copy, as NumPy makes: the function may return the same buffer each time.
        results.append(np.array(func1d(lanes[index], *args, **kwargs)))
    table = np.array(results, results[0].dtype)  # the first result decides
    inner = np.ndim(table) - 1
    table = table if len(outer) == 1 else np.reshape(table, (*outer, *np.shape(table)[1:]))
    if inner == 0 or axis == len(outer):
        return table
    return np.moveaxis(table, tuple(range(-inner, 0)), tuple(range(axis, axis + inner)))


@composite(np.apply_over_axes)
def apply_over_axes(func: Any, a: Array, axes: Axes) -> Array:
    rank = np.ndim(a)
    for axis in as_tuple(axes):
        a = func(a, checked_axis(axis, rank))
        a = a if np.ndim(a) == rank else np.expand_dims(a, axis)
        if np.ndim(a) != rank:
            raise ValueError("function is not returning an array of the correct shape")
    return a


def _core_ranks(signature: str) -> list[int]:
    """How many axes of each argument a signature such as `(m,n),(n)->(m)` hands over."""
    inputs = signature.replace(" ", "").split("->")[0][1:-1].split("),(")
    return [len(names.split(",")) if names else 0 for names in inputs]


def _outputs(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _single(result: Any) -> tuple[Any, ...]:
    """The only output may be an object, and that may be a tuple."""
    return (result,)


def _as_python(a: Array, index: tuple[int, ...]) -> Any:
    """An array of objects, such as `np.vectorize` makes of a `self`, hands out what it holds."""
    return a[index] if a.dtype == object else a[index].item()


def _as_objects(items: list[Any]) -> Array:
    """Unlike `np.array`, it does not look into items that are sequences."""
    vector = np.empty(len(items), object)
    for k, item in enumerate(items):
        vector[k] = item
    return vector


def _mapped(self: Any, call: Any, shape: Any) -> list[Array]:
    """Each output of `call`, for every index."""
    is_plain, dtypes, first = self.signature is None, self.otypes, None
    if dtypes is None:
        if any([length == 0 for length in shape]):
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        # NumPy takes the dtypes from the first entry, and may then compute that one again.
        probe = _outputs(call((0,) * len(shape), False))
        dtypes = [np.asarray(y).dtype for y in probe]
        first = probe if self.cache or not is_plain else None
    columns: list[list[Array]] = [[] for _ in dtypes]
    split = _single if is_plain and len(columns) == 1 else _outputs
    for index in np.ndindex(shape):
        is_known = first is not None and len(columns[0]) == 0
        outputs: Any = first if is_known else split(call(index, is_plain))
        for column, y in zip(columns, outputs, strict=True):
            column.append(y if is_plain else np.array(y))
    tables = [
        _as_objects(column) if is_plain and np.dtype(dtype) == object else np.array(column, dtype)
        for column, dtype in zip(columns, dtypes, strict=True)
    ]
    return [np.reshape(table, (*shape, *np.shape(table)[1:])) for table in tables]


@composite(np.vectorize.__call__)
def call_vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = dict(enumerate(args)) | kwargs
    keys = [key for key in given if key not in self.excluded]
    if not keys:
        return self.pyfunc(*args, **kwargs)
    arrays = [np.asarray(given[key]) for key in keys]
    ranks = [0] * len(keys) if self.signature is None else _core_ranks(self.signature)
    splits = [(a, np.ndim(a) - rank) for a, rank in zip(arrays, ranks, strict=True)]
    shape = np.broadcast_shapes(*[np.shape(a)[:k] for a, k in splits])
    arrays = [np.broadcast_to(a, (*shape, *np.shape(a)[k:])) for a, k in splits]

    def call(index: tuple[int, ...], is_python: bool) -> Any:
        entries = [_as_python(a, index) if is_python else a[index] for a in arrays]
        values = given | dict(zip(keys, entries, strict=True))
        return self.pyfunc(*[values[k] for k in range(len(args))], **{k: values[k] for k in kwargs})

    results = _mapped(self, call, shape)
    return results[0] if len(results) == 1 else tuple(results)


class Vectorized:
    """An `np.vectorize` that is made in compiled code."""

    def __init__(
        self, pyfunc: Any, otypes: Any, excluded: Any, cache: bool, signature: Any
    ) -> None:
        self.pyfunc, self.otypes, self.excluded = pyfunc, otypes, excluded
        self.cache, self.signature = cache, signature

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return call_vectorized(self, *args, **kwargs)


@composite(np.vectorize)
def vectorize(
    pyfunc: Any,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: bool = False,
    signature: Any = None,
) -> Vectorized:
    return Vectorized(pyfunc, otypes, () if excluded is None else excluded, cache, signature)
