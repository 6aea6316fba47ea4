"""Making arrays, and moving their entries about."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from s2s.backends.native.code import Int, NotNative, minus, plus
from s2s.backends.native.tensors import (
    ZEROS,
    Arrays,
    Entries,
    Index,
    cast,
    formula,
    literal,
    permuted,
    stored,
    unit,
    viewed,
)
from s2s.backends.native.translations import axes_of, known, numbers, translates
from s2s.ir import markers
from s2s.runtime import helpers

_MOST_CHOICES = 4


def lengths(arrays: Arrays, shape: Any) -> Index:
    """A shape that the program gives, checked."""
    parts = shape if isinstance(shape, tuple | list) else (shape,)
    found = tuple(map(arrays.whole, parts))
    if any(isinstance(length, int) and length < 0 for length in found):
        raise NotNative("a length is negative")
    unsure = [length for length in found if isinstance(length, str)]
    for length in unsure:
        arrays.code.require(f"{length} >= 0")
    if unsure and len(found) > 1:
        arrays.code.require(f"1.0 * {' * '.join(map(str, found))} < 1e15")
    return found


def _c_order(order: Any) -> None:
    if order not in (None, "C", "K"):
        raise NotNative("the order is not C's")


# The caller casts each result to the dtype that the types say, so `dtype` needs no attention.


@translates(np.zeros)
def zeros(arrays: Arrays, shape: Any, dtype: Any = None) -> Entries:
    return arrays.stretched(literal(0.0), lengths(arrays, shape))


@translates(np.ones)
def ones(arrays: Arrays, shape: Any, dtype: Any = None) -> Entries:
    return arrays.stretched(literal(1.0), lengths(arrays, shape))


@translates(np.empty)
def empty(arrays: Arrays, shape: Any, dtype: Any = None, order: Any = None) -> Entries:
    _c_order(order)
    return arrays.allocate(lengths(arrays, shape), np.dtype(dtype).kind)


@translates(np.zeros_like, np.empty_like)
def zeros_like(arrays: Arrays, a: Any, dtype: Any = None) -> Entries:
    numbers(a)
    return arrays.stretched(literal(0.0), a.shape)


@translates(np.ones_like)
def ones_like(arrays: Arrays, a: Any, dtype: Any = None) -> Entries:
    numbers(a)
    return arrays.stretched(literal(1.0), a.shape)


@translates(np.eye, np.identity)
def eye(arrays: Arrays, n: Any, *, dtype: Any = None) -> Entries:
    return formula(lengths(arrays, (n, n)), "b", lambda k: f"({k[0]} == {k[1]})")


@translates(np.arange)
def arange(arrays: Arrays, first: Any, last: Any = None) -> Entries:
    start, stop = (0, arrays.whole(first)) if last is None else map(arrays.whole, (first, last))
    count = minus(stop, start)
    count = max(count, 0) if isinstance(count, int) else arrays.code.pure(f"max({count}, 0)")
    return Entries((count,), "i", lambda k: str(plus(start, k[0])))


@translates(np.copy, np.ndarray.copy, markers.OWN, helpers.detach)
def copy(arrays: Arrays, a: Any, order: Any = None) -> Entries:
    _c_order(order)
    numbers(a)
    return replace(a, memory=None)  # type: ignore[no-any-return]


@translates(np.ndarray.astype, float, int, bool, np.ndarray.item)
def converted(arrays: Arrays, a: Any, dtype: Any = None) -> Entries:
    return copy(arrays, a)


@translates(np.asarray, np.asanyarray, np.real, np.float64, np.int64, np.bool_)
def same(arrays: Arrays, a: Any, dtype: Any = None) -> Any:
    numbers(a)
    return a


def _widest(parts: list[Entries]) -> str:
    return max((part.kind for part in parts), key="bif".index, default="f")


def _joined(arrays: Arrays, parts: list[Entries], axis: int) -> Entries:
    code, shape = arrays.code, list(parts[0].shape)
    if any(len(part.shape) != len(shape) for part in parts):
        raise NotNative("the ranks differ")
    starts: list[Int] = [0]
    for part in parts:
        starts.append(code.pure(plus(starts[-1], code.resolve(part.shape[axis]))))
        shape = [n if k == axis else code.same(n, part.shape[k]) for k, n in enumerate(shape)]
    shape[axis], rank = starts[-1], len(shape)
    result = arrays.allocate(tuple(shape), _widest(parts))
    steps = [unit(rank, k) for k in range(rank)]
    for part, start in zip(parts, starts, strict=False):
        arrays.fill(viewed(result, part.shape, unit(rank, axis, start), steps), part)
    return result


@translates(np.array)
def array(arrays: Arrays, items: Any, dtype: Any = None) -> Entries:
    if not isinstance(items, tuple | list):
        return copy(arrays, items)
    parts = [array(arrays, item) for item in items]
    if not parts:
        return arrays.stretched(literal(0.0), (0,))
    if len(parts) > _MOST_CHOICES or any(part.shape for part in parts):
        return _joined(arrays, [permuted(p, [None, *range(len(p.shape))]) for p in parts], 0)
    kind = _widest(parts)
    texts = [arrays.evaluated(cast(part, kind)).at(()) for part in parts]

    def at(index: Index) -> str:
        if isinstance(index[0], int):
            return texts[index[0]]
        choices = "".join(f"choose({index[0]} == {k}, {t}, " for k, t in enumerate(texts[:-1]))
        return choices + texts[-1] + ")" * (len(texts) - 1)

    return Entries((len(parts),), kind, at)


@translates(np.concatenate)
def concatenate(arrays: Arrays, parts: Any, axis: Any = 0) -> Entries:
    if not isinstance(parts, tuple | list):
        raise NotNative("the parts are in a long list")
    numbers(*parts)
    return _joined(arrays, list(parts), axes_of(axis, len(parts[0].shape))[0])


@translates(np.transpose)
def transpose(arrays: Arrays, a: Any, axes: Any = None) -> Entries:
    numbers(a)
    order = axes_of(axes, len(a.shape))
    return permuted(a, order[::-1] if axes is None else order)


@translates(np.swapaxes)
def swapaxes(arrays: Arrays, a: Any, axis1: Any, axis2: Any) -> Entries:
    numbers(a)
    i, j = axes_of((axis1, axis2), len(a.shape))
    return permuted(a, [{i: j, j: i}.get(k, k) for k in range(len(a.shape))])


@translates(np.squeeze)
def squeeze(arrays: Arrays, a: Any, axis: Any = None) -> Entries:
    numbers(a)
    ones = [k for k, n in enumerate(a.shape) if arrays.code.resolve(n) == 1]
    gone = ones if axis is None else axes_of(axis, len(a.shape))
    for k in gone:
        arrays.code.same(a.shape[k], 1)
    return permuted(a, [k for k in range(len(a.shape)) if k not in gone])


@translates(np.reshape)
def reshape(arrays: Arrays, a: Any, shape: Any) -> Entries:
    numbers(a)
    code, parts = arrays.code, list(shape) if isinstance(shape, tuple | list) else [shape]
    numbers(*parts)
    free = [k for k, part in enumerate(parts) if part.constant == -1][:1]
    new = list(lengths(arrays, [p for k, p in enumerate(parts) if k not in free]))
    size, others = code.size(a.shape), code.size(new)
    if free:
        new.insert(free[0], size if others == 1 else code.pure(f"{size} // max({others}, 1)"))
        code.require(f"{others} > 0")
    code.same(size, code.size(new))
    packed = a if arrays.is_packed(a) else arrays.copy(a)
    assert packed.memory is not None
    memory = replace(packed.memory, strides=arrays.strides(tuple(new)))
    return stored(tuple(new), a.kind, memory, packed.reads)


@translates(np.ravel)
def ravel(arrays: Arrays, a: Any) -> Entries:
    return reshape(arrays, a, literal(-1))


@translates(helpers.spread, np.broadcast_to)
def spread(arrays: Arrays, a: Any, shape: Any) -> Entries:
    numbers(a)
    return replace(arrays.stretched(a, lengths(arrays, shape)), memory=None)


@translates(helpers.as_direction)
def direction(arrays: Arrays, given: Any, value: Any, name: Any) -> Any:
    numbers(given, value)
    if len(given.shape) != len(value.shape):
        raise NotNative("the ranks differ")
    return replace(given, shape=tuple(map(arrays.code.same, given.shape, value.shape)))


@translates(np.diagonal)
def diagonal(arrays: Arrays, a: Any, offset: Any = 0) -> Entries:
    numbers(a)
    if len(a.shape) != 2 or known(offset):
        raise NotNative("it is not the main diagonal of a matrix")
    return viewed(a, (arrays.code.same(*a.shape),), (0, 0), [(1, 1)])


@translates(np.diag)
def diag(arrays: Arrays, a: Any, k: Any = 0) -> Entries:
    numbers(a)
    if len(a.shape) != 1 or known(k):
        return diagonal(arrays, a, k)
    zero, a = ZEROS[a.kind], arrays.cheap(a)
    return formula(
        a.shape * 2, a.kind, lambda k: f"choose({k[0]} == {k[1]}, {a.at(k[:1])}, {zero})", a
    )


@translates(np.roll)
def roll(arrays: Arrays, a: Any, shift: Any, axis: Any = None) -> Entries:
    numbers(a)
    if axis is None and len(a.shape) != 1:
        raise NotNative("it rolls the flattened array")
    axes, shifts = axes_of(axis, len(a.shape)), shift if isinstance(shift, tuple) else (shift,)
    if len(shifts) != len(axes):
        raise NotNative("the shifts are broadcast against the axes")
    for k, amount in zip(axes, shifts, strict=True):
        a = _rolled(arrays, a, arrays.whole(amount), k)
    return a  # type: ignore[no-any-return]


def _rolled(arrays: Arrays, a: Entries, shift: Int, axis: int) -> Entries:
    code, rank, length = arrays.code, len(a.shape), a.shape[axis]
    moved = code.pure(f"{shift} % max({length}, 1)", "shift")
    kept, steps = code.pure(minus(length, moved)), [unit(rank, k) for k in range(rank)]
    parts = [
        viewed(a, (*a.shape[:axis], n, *a.shape[axis + 1 :]), unit(rank, axis, start), steps)
        for start, n in ((kept, moved), (0, kept))
    ]
    joined = _joined(arrays, parts, axis)
    code.same(joined.shape[axis], length)
    return joined
