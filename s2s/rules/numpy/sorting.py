"""Sorting, partitioning and sets. Of equal entries, the earlier one comes first."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Symbol
from s2s.rules.confirming import (
    vet,
)
from s2s.rules.numpy.along import positions
from s2s.rules.numpy.selection import lane_index
from s2s.rules.registry import Array, composite, constant, general, unknown
from s2s.rules.shapes import constant_of, rearranged, same_shape
from s2s.runtime.arrays import first_occurrences, partition_order, sorting_order
from s2s.runtime.helpers import add_at

constant(sorting_order, partition_order, shape=same_shape)
constant(first_occurrences, infer=lambda *_: positions((Symbol(),)))


def _unsorted(g: Array, order: Array, axis: int) -> Array:
    """The transpose of taking `order`, which is a permutation of each lane."""
    d_a = np.zeros(np.shape(g), np.result_type(g))
    add_at(d_a, lane_index(np.shape(g), order, axis % np.ndim(g)), g)
    return d_a


def _sort_adjoint(
    g: Array, out: Array, a: Array, axis: int = -1, kind: Any = None, *, stable: Any = None
) -> Array:
    return _unsorted(g, sorting_order(a, out, axis), axis)


def _sorts_lanes(a: Value, axis: Tree = -1, *_: Tree, **__: Tree) -> bool:
    return constant_of(axis) is not None


@general(np.sort, shape=same_shape, accepts=_sorts_lanes, adjoint=_sort_adjoint)
def sort(
    d_a: Array, out: Array, a: Array, axis: int = -1, kind: Any = None, *, stable: Any = None
) -> Array:
    return np.take_along_axis(d_a, sorting_order(a, out, axis), axis)


@composite(np.sort)
def sort_flat(a: Array, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    if axis is None:
        a, axis = np.ravel(a), 0
    return np.sort(a, axis, kind, stable=stable)


def _require_axis(axis: Any) -> None:
    if axis is None:
        raise TypeError("'NoneType' object cannot be interpreted as an integer")


@composite(np.ndarray.sort)
def sort_in_place(a: Array, /, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    _require_axis(axis)
    a[...] = np.sort(a, axis, kind, stable=stable)


@composite(np.sort_complex)
def sort_complex(a: Array) -> Array:
    is_small = a.dtype.char in "bhBH"
    dtype = a.dtype if np.iscomplexobj(a) else np.complex64 if is_small else np.complex128
    return np.sort(a).astype(dtype)


# `np.argpartition` need not arrange the two sides as `np.partition` does, so match the entries.
def _partition_adjoint(
    g: Array, out: Array, a: Array, kth: Any, axis: int = -1, kind: str = "introselect"
) -> Array:
    return _unsorted(g, partition_order(a, out, kth, axis), axis)


@general(
    np.partition,
    infer=rearranged(same_shape),
    accepts=lambda a, kth, *args, **named: _sorts_lanes(a, *args, **named),
    adjoint=_partition_adjoint,
)
def partition(
    d_a: Array, out: Array, a: Array, kth: Any, axis: int = -1, kind: str = "introselect"
) -> Array:
    return np.take_along_axis(d_a, partition_order(a, out, kth, axis), axis)


@composite(np.partition)
def partition_flat(a: Array, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Array:
    if axis is None:
        a, axis = np.ravel(a), 0
    return np.partition(a, kth, axis, kind)


@composite(np.ndarray.partition)
def partition_in_place(a: Array, /, kth: Any, axis: int = -1, kind: Any = "introselect") -> None:
    _require_axis(axis)
    a[...] = np.partition(a, kth, axis, kind)


@general(
    np.unique, selects=True, literal=("return_index", "return_inverse", "return_counts", "axis")
)
def unique(
    d_ar: Array,
    out: Any,
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
) -> Any:
    first = out[1] if return_index else first_occurrences(ar, axis, equal_nan)
    d_values = np.take(d_ar, first, axis)
    return (d_values,) + (None,) * (len(out) - 1) if isinstance(out, tuple) else d_values


@composite(np.unique)
def unique_sorted(ar: Array, *args: Any, sorted: bool, **options: Any) -> Any:
    if not sorted:
        raise NotImplementedError("the order of its result is unspecified")
    return np.unique(ar, *args, **options)


def _define_unique(function: Any, *wanted: bool) -> None:
    cls = type(function([0]))

    @composite(function)
    def named_parts(*args: Any, **named: Any) -> Any:
        if named or len(args) != 1:  # some versions take `x` only by position
            vet(function, *args, **named)
        unique: Any = np.unique
        return cls(*unique(np.asarray(args[0] if args else named["x"]), *wanted, equal_nan=False))


_define_unique(np.unique_all, True, True, True)
_define_unique(np.unique_counts, False, False, True)
_define_unique(np.unique_inverse, False, True, False)


@composite(np.union1d)
def union1d(ar1: Array, ar2: Array) -> Array:
    return np.unique(np.append(ar1, ar2))


@composite(np.setdiff1d)
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    values = np.ravel(ar1) if assume_unique else np.unique(ar1)
    return values[np.isin(values, ar2, invert=True)]


@composite(np.setxor1d)
def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    only_first = np.setdiff1d(ar1, ar2, assume_unique)
    return np.sort(np.append(only_first, np.setdiff1d(ar2, ar1, assume_unique)))


# Which floats are equal changes with any step, so an intersection has no derivative. The order of
# `unique_values` is unspecified.
unknown(np.intersect1d, np.unique_values, literal=("return_indices",))
