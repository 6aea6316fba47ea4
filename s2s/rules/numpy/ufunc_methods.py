"""The `reduce`, `accumulate`, `outer`, `reduceat` and `at` of binary ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Number, Symbol
from s2s.rules.core.reductions import keep_axes
from s2s.rules.numpy.along import as_positions, positions
from s2s.rules.numpy.moments import root_of
from s2s.rules.queries import along, distinct_axes, literal
from s2s.rules.registry import Array, Axes, composite, constant, general, linear
from s2s.rules.shapes import array_type, constant_of, is_number, rearranged, reduced, same_shape
from s2s.runtime.groups import group_extremes, rounds, segment_tails, slot_labels
from s2s.runtime.helpers import guarded_mul
from s2s.runtime.recurrences import recurrence, shifted

EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
FOLDING: tuple[Any, ...] = (
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.hypot,
    np.logaddexp,
    np.logaddexp2,
    *EXTREMES,
)
PAIRING = (*FOLDING, np.power, np.arctan2)
"""NumPy's vectorised loops for the last two do not reduce from left to right."""
FLAT = (
    *(np.logical_and, np.logical_or, np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
)


def _reduced_first(a: Value, axis: Tree = 0, *args: Tree, **options: Tree) -> Dims | None:
    shape: Dims | None = reduced(a, axis, *args, **options)
    return shape


def _side_by_side(a: Value, b: Value) -> Dims | None:
    left, right = a.number.shape, b.number.shape
    return None if left is None or right is None else (*left, *right)


def _are_numbers(*operands: Tree, **_: Tree) -> bool:
    return all(map(is_number, operands))


constant(slot_labels, infer=lambda *_: positions((Symbol(),)))
constant(segment_tails, rounds, infer=lambda *_: (positions((Symbol(),)), positions((Symbol(),))))
constant(*(ufunc.reduce for ufunc in FLAT))
constant(*(ufunc.accumulate for ufunc in FLAT))
constant(*(ufunc.outer for ufunc in FLAT), shape=_side_by_side, accepts=_are_numbers)


def _exp_of_gap(a: Array, out: Array, is_binary: bool) -> Array:
    """The weight of `a` in a sum in log space. It is 0 where both are -inf."""
    gap = a - np.maximum(out, np.finfo(np.result_type(out)).min)
    return np.exp2(gap) if is_binary else np.exp(gap)


def _define_log_space(ufunc: Any, is_binary: bool) -> None:
    @general(ufunc.reduce, shape=_reduced_first, selects=True)
    def log_sum(
        d_array: Array, out: Array, array: Array, axis: Axes = 0, *, keepdims: bool = False
    ) -> Array:
        weights = _exp_of_gap(array, keep_axes(out, array, axis, keepdims), is_binary)
        return np.sum(guarded_mul(weights, d_array), axis=axis, keepdims=keepdims)

    @general(ufunc.accumulate, shape=same_shape, selects=True)
    def running_log_sum(d_array: Array, out: Array, array: Array, axis: int = 0) -> Array:
        kept = _exp_of_gap(shifted(out, axis, -np.inf), out, is_binary)
        return recurrence(kept, guarded_mul(_exp_of_gap(array, out, is_binary), d_array), axis)


_define_log_space(np.logaddexp, is_binary=False)
_define_log_space(np.logaddexp2, is_binary=True)


@general(*(ufunc.accumulate for ufunc in EXTREMES), shape=same_shape, selects=True)
def running_extreme(d_array: Array, out: Array, array: Array, axis: int = 0) -> Array:
    """The mean of the tangents of the entries that have reached the extreme so far."""
    stays, reaches = out == shifted(out, axis, 0), array == out
    total = recurrence(stays, np.where(reaches, d_array, 0.0), axis)
    return total / np.maximum(recurrence(stays, reaches, axis), 1.0)


@general(group_extremes, operands=2, infer=rearranged(same_shape), selects=True)
def extremes_of_groups(
    d_starts: Array,
    d_values: Array,
    out: Array,
    starts: Array,
    values: Array,
    labels: Array,
    ufunc: Any,
) -> tuple[Array, Array]:
    stays, reaches = starts == out, values == out[labels]
    count, total = stays.astype(float), np.zeros(np.shape(out), out.dtype)
    np.add.at(count, labels, reaches.astype(float))
    np.add.at(total, labels, np.where(reaches, d_values, 0.0))
    count = np.maximum(count, 1.0)
    return np.where(stays, d_starts, 0.0) / count, total / count


def _fold_groups(ufunc: Any, starts: Array, values: Array, labels: Array) -> Array:
    """Combine each of `starts`, in order, with the values that have its position as label."""
    if ufunc in EXTREMES:
        return group_extremes(starts, values, labels, ufunc)
    result = starts.copy()
    if ufunc is np.add or ufunc is np.subtract:
        np.add.at(result, labels, values if ufunc is np.add else -values)
        return result
    order, bounds = rounds(labels)
    for k in range(len(bounds) - 1):
        chosen = order[bounds[k] : bounds[k + 1]]
        slots = labels[chosen]
        result[slots] = ufunc(result[slots], values[chosen])
    return result


def _segmented(array: Value, indices: Value, axis: Tree = 0) -> Number:
    dtype = np.zeros(1, array.number.dtype).sum().dtype
    if not array.number.shape or not indices.number.shape:
        return array_type(dtype, None)
    shape = list(array.number.shape)
    shape[constant_of(axis)] = indices.number.shape[0]
    return array_type(dtype, tuple(shape))


def _has_plain_indices(array: Value, indices: Value, axis: Tree = 0) -> bool:
    return indices.number.dtype != np.uint64 and not isinstance(axis, tuple)


@linear(np.add.reduceat, operands=2, selects=True, infer=_segmented, accepts=_has_plain_indices)
def sums_of_segments(g: Array, array: Array, indices: Array, axis: int = 0) -> tuple[Array, None]:
    tails, labels = segment_tails(indices, np.shape(array)[axis])
    d_array = np.zeros(np.shape(array), g.dtype)
    np.add.at(d_array, along(axis, indices), g)
    np.add.at(d_array, along(axis, tails), g[along(axis, labels)])
    return d_array, None


def _one_axis(axis: Axes, array: Array) -> Any:
    if axis is not None and not isinstance(axis, tuple):
        return axis
    axes = distinct_axes(axis, np.ndim(array))
    if len(axes) != 1:
        raise ValueError("this method of a ufunc does not allow multiple axes")
    return axes[0]


def _for_loop(ufunc: Any, array: Array, dtype: Any) -> Array:
    """`array` in the `dtype` that is asked for, for which the ufunc must have a loop."""
    if dtype is not None and ufunc(np.ones(0, dtype), np.ones(0, dtype)).dtype != np.dtype(dtype):
        raise TypeError("the ufunc has no loop for this dtype")
    return np.asarray(array, dtype)


def _front(array: Array, axis: int) -> Array:
    return array if literal(axis) == 0 else np.swapaxes(array, 0, axis)


def _in_turn(ufunc: Any, array: Array, axis: int) -> Array:
    """`ufunc.accumulate`, one step at a time."""
    rows = _front(array, axis)
    result = rows.astype(ufunc(rows[:0], rows[:0]).dtype)
    for k in range(1, len(rows)):
        result[k] = ufunc(result[k - 1], rows[k])
    return _front(result, axis)


def _reduce_in_turn(ufunc: Any, array: Array, axis: Axes, keepdims: bool, initial: Array) -> Array:
    axes = distinct_axes(axis, np.ndim(array))
    if len(axes) != 1:
        raise ValueError("the reduction is not reorderable, so at most one axis may be specified")
    rows = np.moveaxis(array, axes[0], 0)
    if initial is not None:
        rows = np.concatenate([np.full((1, *rows.shape[1:]), initial, rows.dtype), rows])
    if len(rows) == 0:
        raise ValueError("zero-size array to a reduction operation which has no identity")
    result = rows[0] - np.sum(rows[1:], 0) if ufunc is np.subtract else _in_turn(ufunc, rows, 0)[-1]
    return np.expand_dims(result, axes) if keepdims else result


def _norm(array: Array, axis: Axes, keepdims: bool) -> Array:
    """`np.hypot.reduce`, scaled so that no square overflows."""
    size = np.max(np.abs(array), axis, keepdims=True, initial=0.0)
    scale = np.ldexp(size.dtype.type(0.5), np.frexp(size)[1])
    squares = np.sum((array / scale) ** 2, axis, keepdims=keepdims)
    return root_of(squares) * np.reshape(scale, np.shape(squares))


def _define_folds(ufunc: Any, reduction: Any = None, accumulation: Any = None) -> None:
    @composite(ufunc.reduce)
    def reduce(
        array: Array,
        axis: Axes = 0,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Array:
        if reduction is not None and initial is None and where is True and dtype is None:
            return reduction(array, axis, keepdims=keepdims)
        array = _for_loop(ufunc, array, dtype)
        if reduction is not None:
            total = reduction(array, axis, keepdims=keepdims, initial=initial, where=where)
            return total if dtype is None else total.astype(dtype)
        if ufunc.identity is None:
            if where is not True:
                raise NotImplementedError("`where=` needs a reduction that has an identity")
            return _reduce_in_turn(ufunc, array, axis, keepdims, initial)
        nothing = np.ones(0, array.dtype)
        array = np.asarray(array, ufunc(nothing, nothing).dtype)
        terms = array if where is True else np.where(where, array, ufunc.identity)
        if ufunc is np.hypot:
            total = _norm(terms, axis, keepdims)
        else:
            total = ufunc.reduce(terms, axis, keepdims=keepdims)
        return total if initial is None else ufunc(total, np.asarray(initial, total.dtype))

    @composite(ufunc.accumulate)
    def accumulate(array: Array, axis: int = 0, dtype: Any = None) -> Array:
        axis = _one_axis(axis, array)
        if accumulation is not None:
            return accumulation(array, axis) if dtype is None else accumulation(array, axis, dtype)
        if dtype is not None:
            return ufunc.accumulate(_for_loop(ufunc, array, dtype), axis)
        return _in_turn(ufunc, array, axis)

    @composite(ufunc.reduceat)
    def reduceat(array: Array, indices: Array, axis: int = 0, dtype: Any = None) -> Array:
        axis, indices = _one_axis(axis, array), np.asarray(as_positions(indices), np.intp)
        rows = _front(_for_loop(ufunc, array, dtype), axis)
        if rows.dtype.kind not in "fc" and ufunc not in EXTREMES:
            raise NotImplementedError("`reduceat` has a rule for floats only")
        if np.any(indices < 0):
            raise IndexError("an index of `reduceat` is out of bounds")
        tails, labels = segment_tails(indices, len(rows))
        return _front(_fold_groups(ufunc, rows[indices], rows[tails], labels), axis)


def _define_outer(ufunc: Any) -> None:
    @composite(ufunc.outer)
    def outer(A: Array, B: Array, /) -> Array:
        return ufunc(np.asarray(A)[(..., *(None,) * np.ndim(B))], np.asarray(B))


def _define_at(ufunc: Any) -> None:
    @composite(None if ufunc is np.add else ufunc.at)
    def at(a: Array, indices: Any, b: Array, /) -> None:
        if ufunc is np.subtract:
            np.add.at(a, indices, -np.asarray(b, np.result_type(a, b)))
            return
        if ufunc in EXTREMES and np.iscomplexobj(b) and not np.iscomplexobj(a):
            raise NotImplementedError("it compares complex numbers, and stores their real parts")
        before, labels = a[indices], slot_labels(np.shape(a), indices)
        values = np.ravel(np.broadcast_to(b, np.shape(before)))
        after = _fold_groups(ufunc, np.ravel(before), values, labels)
        a[indices] = np.reshape(after[labels], np.shape(before))


_SHORTCUTS: dict[Any, tuple[Any, ...]] = {
    np.add: (np.sum, np.cumsum),
    np.multiply: (np.prod, np.cumprod),
    np.maximum: (np.max,),
    np.minimum: (np.min,),
    np.fmax: (np.nanmax,),
    np.fmin: (np.nanmin,),
}
for _ufunc in FOLDING:
    _define_folds(_ufunc, *_SHORTCUTS.get(_ufunc, ()))
for _ufunc in PAIRING:
    _define_at(_ufunc)
for _ufunc in (*PAIRING, *FLAT):
    _define_outer(_ufunc)
