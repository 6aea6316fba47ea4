"""Making arrays, and moving their entries about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from s2s.backends.native.code import Int, NotNative, minus, plus, times
from s2s.backends.native.tensors import (
    ZEROS,
    Arrays,
    Index,
    Memory,
    Tensor,
    formula,
    kind_of,
    literal,
    pointer_to,
    stored,
)
from s2s.backends.native.translations import axes_of, known, require_tensors, translates
from s2s.ir import markers
from s2s.runtime import helpers
from s2s.runtime.arrays import in_order, is_in_fortran_order
from s2s.runtime.native.assembly import ELEMENTS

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


def _in_range(arrays: Arrays, a: Tensor) -> Tensor:
    """NumPy raises where one of Python's ints does not fit the dtype that it is to get."""
    is_narrow = np.dtype(arrays.dtype).kind in "iu" and arrays.dtype != "int64"
    return arrays.fitting(a, arrays.dtype) if is_narrow and a.kind == "i" and not a.shape else a


def _full(entry: float, arrays: Arrays, shape: Any, dtype: Any = None) -> Tensor:
    return arrays.broadcast(literal(entry), lengths(arrays, shape))


def _full_like(entry: float, arrays: Arrays, a: Tensor, dtype: Any = None) -> Tensor:
    return arrays.broadcast(literal(entry), a.shape)


translates(np.zeros)(partial(_full, 0.0))
translates(np.ones)(partial(_full, 1.0))
translates(np.zeros_like, np.empty_like)(partial(_full_like, 0.0))
translates(np.ones_like)(partial(_full_like, 1.0))


@translates(np.full)
def full(arrays: Arrays, shape: Any, fill_value: Tensor, dtype: Any = None) -> Tensor:
    return spread(arrays, _in_range(arrays, fill_value), shape)


@translates(np.empty)
def empty(arrays: Arrays, shape: Any, dtype: Any = None, order: Any = None) -> Tensor:
    _c_order(order)
    return arrays.allocate(lengths(arrays, shape), kind_of(dtype))


@translates(np.eye)
def eye(arrays: Arrays, N: Any, M: Any = None, k: Any = None, dtype: Any = None) -> Tensor:
    offset, shape = arrays.whole(k) if k else 0, lengths(arrays, (N, M or N))
    return formula(shape, "b", lambda at: f"({plus(at[0], offset)} == {at[1]})")


@translates(np.identity)
def identity(arrays: Arrays, n: Any, dtype: Any = None) -> Tensor:
    return eye(arrays, n)


@translates(np.arange)
def arange(arrays: Arrays, first: Any, last: Any = None) -> Tensor:
    start, stop = (0, arrays.whole(first)) if last is None else map(arrays.whole, (first, last))
    count = minus(stop, start)
    count = max(count, 0) if isinstance(count, int) else arrays.code.pure(f"max({count}, 0)")
    return Tensor((count,), "i", lambda k: str(plus(start, k[0])))


@translates(np.copy, np.ndarray.copy, markers.OWN, helpers.detach)
def copy(arrays: Arrays, a: Tensor, order: Any = None) -> Tensor:
    _c_order(order)
    return replace(a, memory=None)


@translates(np.ndarray.astype, float, int, bool, np.ndarray.item)
def converted(arrays: Arrays, a: Tensor, dtype: Any = None) -> Tensor:
    return copy(arrays, a)


@translates(np.asarray, np.asanyarray, in_order, *(np.dtype(name).type for name in ELEMENTS))
def same(arrays: Arrays, a: Tensor, dtype: Any = None, order: Any = None) -> Any:
    """No order matters: a program that could tell one from another gets no kernels."""
    return _in_range(arrays, a)


@translates(is_in_fortran_order)
def never_in_fortran_order(arrays: Arrays, a: Tensor) -> Tensor:
    return literal(False)


def _part(name: str, arrays: Arrays, a: Tensor) -> Tensor:
    """The real or imaginary parts, which are a view."""
    if a.kind != "c":
        return a if name == "real" else arrays.broadcast(literal(0), a.shape)
    if a.memory is None or not a.shape:
        return formula(a.shape, "f", lambda k: f"({a.at(k)}).{name}", a)
    dtype = np.finfo(a.memory.dtype).dtype.name
    pointer = arrays.code.let(pointer_to(dtype, f"address_of({arrays.pointer(a)})"), name)
    strides = tuple(times(2, stride) for stride in a.memory.strides)
    return stored(a.shape, Memory(pointer, int(name == "imag"), strides, dtype), a.reads)


translates(np.real)(partial(_part, "real"))
translates(np.imag)(partial(_part, "imag"))


def widest(parts: Iterable[Tensor]) -> str:
    return max((part.kind for part in parts), key="bifc".index, default="f")


def _joined(arrays: Arrays, parts: list[Tensor], axis: int) -> Tensor:
    code, shape = arrays.code, list(parts[0].shape)
    if any(part.rank != len(shape) for part in parts):
        raise NotNative("the ranks differ")
    starts: list[Int] = [0]
    for part in parts:
        starts.append(code.pure(plus(starts[-1], code.resolve(part.shape[axis]))))
        shape = [n if k == axis else code.same(n, part.shape[k]) for k, n in enumerate(shape)]
    shape[axis] = starts[-1]
    result = arrays.allocate(tuple(shape), widest(parts))
    for part, start in zip(parts, starts, strict=False):
        arrays.fill(result.window(part.shape, axis, start), part)
    return result


@translates(np.array)
def array(arrays: Arrays, items: Any, dtype: Any = None) -> Tensor:
    if not isinstance(items, tuple | list):
        return _in_range(arrays, copy(arrays, items))
    parts = [array(arrays, item) for item in items]
    if not parts:
        return arrays.broadcast(literal(0.0), (0,))
    if len(parts) > _MOST_CHOICES or any(part.shape for part in parts):
        return _joined(arrays, [p.permuted([None, *range(p.rank)]) for p in parts], 0)
    kind = widest(parts)
    texts = [arrays.evaluated(part.cast(kind)).at(()) for part in parts]

    def at(index: Index) -> str:
        if isinstance(index[0], int):
            return texts[index[0]]
        choices = "".join(f"choose({index[0]} == {k}, {t}, " for k, t in enumerate(texts[:-1]))
        return choices + texts[-1] + ")" * (len(texts) - 1)

    return Tensor((len(parts),), kind, at)


@translates(np.concatenate)
def concatenate(arrays: Arrays, parts: Any, axis: Any = 0) -> Tensor:
    if not isinstance(parts, tuple | list):
        raise NotNative("the parts are in a long list")
    require_tensors(*parts)
    return _joined(arrays, list(parts), axes_of(axis, parts[0].rank)[0])


@translates(np.transpose)
def transpose(arrays: Arrays, a: Tensor, axes: Any = None) -> Tensor:
    order = axes_of(axes, a.rank)
    return a.permuted(order[::-1] if axes is None else order)


@translates(np.swapaxes)
def swapaxes(arrays: Arrays, a: Tensor, axis1: Any, axis2: Any) -> Tensor:
    i, j = axes_of((axis1, axis2), a.rank)
    return a.permuted([{i: j, j: i}.get(k, k) for k in range(a.rank)])


@translates(np.squeeze)
def squeeze(arrays: Arrays, a: Tensor, axis: Any = None) -> Tensor:
    ones = [k for k, n in enumerate(a.shape) if arrays.code.resolve(n) == 1]
    gone = ones if axis is None else axes_of(axis, a.rank)
    for k in gone:
        arrays.code.same(a.shape[k], 1)
    return a.permuted([k for k in range(a.rank) if k not in gone])


@translates(np.reshape)
def reshape(arrays: Arrays, a: Tensor, shape: Any) -> Tensor:
    code, parts = arrays.code, list(shape) if isinstance(shape, tuple | list) else [shape]
    require_tensors(*parts)
    free = [k for k, part in enumerate(parts) if part.constant == -1][:1]
    new = list(lengths(arrays, [p for k, p in enumerate(parts) if k not in free]))
    size, others = code.size(a.shape), code.size(new)
    if free:
        new.insert(free[0], size if others == 1 else code.pure(f"{size} // max({others}, 1)"))
        code.require(f"{others} > 0")
    code.same(size, code.size(new))
    return in_shape(arrays, a, tuple(new))


def in_shape(arrays: Arrays, a: Tensor, shape: Index) -> Tensor:
    """`shape` must have the size of `a`."""
    if a.memory is not None and a.rank > 1 and shape[1:] and not arrays.is_packed(a):
        row, resolve = a.window(a.shape[1:], 0, 0), arrays.code.resolve
        if resolve(shape[0]) == resolve(a.shape[0]) and arrays.is_packed(row):  # each row by itself
            strides = (a.memory.strides[0], *arrays.strides(shape[1:]))
            return stored(shape, replace(a.memory, strides=strides), a.reads)
    packed = a if arrays.is_packed(a) else arrays.copy(a)
    assert packed.memory is not None
    memory = replace(packed.memory, strides=arrays.strides(shape))
    return stored(shape, memory, packed.reads)


@translates(np.ravel)
def ravel(arrays: Arrays, a: Tensor) -> Tensor:
    return reshape(arrays, a, literal(-1))


@translates(helpers.spread, np.broadcast_to)
def spread(arrays: Arrays, a: Tensor, shape: Any) -> Tensor:
    if a.rank > len(wanted := lengths(arrays, shape)):
        raise NotNative("the array has more axes than the shape")
    return replace(arrays.broadcast(a, wanted), memory=None)


@translates(helpers.as_direction)
def direction(arrays: Arrays, given: Tensor, value: Tensor, name: Any) -> Any:
    return replace(given, shape=arrays.same_shape(given.shape, value.shape))


@translates(np.diagonal)
def diagonal(arrays: Arrays, a: Tensor, offset: Any = 0) -> Tensor:
    if a.rank != 2:
        raise NotNative("it is not a matrix")
    starts = max(-known(offset), 0), max(known(offset), 0)
    rows, columns = (arrays.code.pure(minus(n, k)) for n, k in zip(a.shape, starts, strict=True))
    is_square = rows == columns and starts == (0, 0)
    length = rows if is_square else arrays.code.pure(f"max(min({rows}, {columns}), 0)")
    return a.viewed((length,), starts, [(1, 1)])


@translates(np.diag)
def diag(arrays: Arrays, a: Tensor, k: Any = 0) -> Tensor:
    if a.rank != 1 or known(k):
        return diagonal(arrays, a, k)
    zero, a = ZEROS[a.kind], arrays.cheap(a)
    return formula(
        a.shape * 2, a.kind, lambda k: f"choose({k[0]} == {k[1]}, {a.at(k[:1])}, {zero})", a
    )


@translates(np.roll)
def roll(arrays: Arrays, a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    if axis is None and a.rank != 1:
        raise NotNative("it rolls the flattened array")
    axes, shifts = axes_of(axis, a.rank), shift if isinstance(shift, tuple) else (shift,)
    if len(shifts) != len(axes):
        raise NotNative("the shifts are broadcast against the axes")
    for k, amount in zip(axes, shifts, strict=True):
        a = _rolled(arrays, a, arrays.whole(amount), k)
    return a


def _rolled(arrays: Arrays, a: Tensor, shift: Int, axis: int) -> Tensor:
    code, length = arrays.code, a.shape[axis]
    moved = code.pure(f"{shift} % max({length}, 1)", "shift")
    kept = code.pure(minus(length, moved))
    if axis < a.rank - 1 and not arrays.are_few(a.shape[-1]):  # an index outside the inner loop

        def at(index: Index) -> str:
            k = index[axis]
            source = code.pure(f"choose({k} < {moved}, {k} + {kept}, {k} - {moved})", "rolled")
            return a.at((*index[:axis], source, *index[axis + 1 :]))

        return Tensor(a.shape, a.kind, at, a.cost, a.reads)
    parts = [
        a.window((*a.shape[:axis], n, *a.shape[axis + 1 :]), axis, start)
        for start, n in ((kept, moved), (0, kept))
    ]
    joined = _joined(arrays, parts, axis)
    code.same(joined.shape[axis], length)
    return joined
