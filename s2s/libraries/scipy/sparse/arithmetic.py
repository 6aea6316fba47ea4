"""Sums and products of sparse matrices.

SciPy computes the class and the pattern of a result from matrices of ones, in which nothing
cancels. The values at that pattern are then computed with NumPy.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from scipy import sparse

from s2s.extend.tracking import Level, as_array, methods, replaces, varies
from s2s.ir.primitive import Function
from s2s.libraries.scipy.private import SPARSE_BASE
from s2s.libraries.scipy.sparse.compiled import Sparse, has_layout, sparse_methods, times_dense
from s2s.libraries.scipy.sparse.patterns import changing_complete, complete, on_complete
from s2s.libraries.scipy.sparse.provenance import (
    Coding,
    added_at,
    built,
    entries,
    from_keys,
    keys_of,
    like,
    places_in,
)
from s2s.libraries.scipy.sparse.structure import become
from s2s.rules.registry import Array


def _subtracted_from(a: Array, b: Array) -> Array:
    return b - a


_ENTRYWISE: dict[str, Function] = {
    "__add__": operator.add,
    "__radd__": operator.add,
    "__sub__": operator.sub,
    "__rsub__": _subtracted_from,
    "multiply": operator.mul,
    "__mul__": operator.mul,
    "__rmul__": operator.mul,
    "__truediv__": operator.truediv,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def _is_scalar(value: Any) -> bool:
    return not sparse.issparse(value) and np.ndim(value) == 0


def _or_zero(values: Array, places: Array, is_stored: Array) -> Array:
    found = np.zeros(len(is_stored), values.dtype)
    found[is_stored] = values[places]
    return found


class _Operand:
    """A sparse or dense operand, with a stand-in that has ones wherever it may not be zero."""

    def __init__(self, level: Level, given: Any) -> None:
        self.level, self.given, self.is_sparse = level, given, sparse.issparse(given)
        if self.is_sparse:
            self.keys, self.values = entries(level, given)
            if not varies(level, self.values):
                is_kept = self.values != 0
                self.keys, self.values = self.keys[is_kept], self.values[is_kept]
            self.ones = like(given, from_keys(self.keys, np.ones(len(self.keys)), given.shape))
        elif _is_scalar(given):
            self.values = self.ones = given
        else:
            self.values = as_array(level, given)
            self.ones = np.broadcast_to(1.0, self.values.shape)

    def at(self, coords: tuple[Array, ...]) -> Array:
        """Its values at some positions of a result, to which it is broadcast."""
        if _is_scalar(self.given):
            return self.given
        shape = self.ones.shape
        coords = (np.zeros_like(coords[0]),) * (len(shape) - len(coords)) + coords[-len(shape) :]
        coords = tuple(k * (length > 1) for k, length in zip(coords, shape, strict=True))
        if not self.is_sparse:
            return self.level.call(operator.getitem, self.values, coords)
        places, is_stored = places_in(self.keys, keys_of(coords, shape))
        return self.level.call(_or_zero, self.values, places[is_stored], is_stored)

    def dense(self) -> Array:
        return self.level.call(self.given.toarray) if self.is_sparse else self.values


def _pattern(template: Sparse) -> Array:
    """The sorted keys of what a result stores."""
    stored = template.tocoo()
    keys = keys_of(stored.coords, template.shape)
    return np.sort(keys[stored.data != 0] if template.format == "bsr" else keys, kind="stable")


def _is_foreign(value: Any) -> bool:
    """Whether SciPy leaves the operation to `value`, as it does for a `LinearOperator`."""
    return _is_scalar(value) and np.asarray(value).dtype == object


def _template(fn: Function, a: Sparse, b: Any) -> Any:
    """What SciPy gives for stand-ins, by an operation of the same pattern that loses no entry."""
    operation = _ENTRYWISE[fn.__name__]
    if sparse.issparse(b) and operation in (operator.sub, _subtracted_from):
        return fn(a, like(b, -b))
    if operation is np.minimum:
        return a.maximum(-b if _is_scalar(b) else b)
    is_scaling = operation in (operator.mul, operator.truediv) and _is_scalar(b)
    with np.errstate(all="ignore"):
        return fn(a, 1.0 if is_scaling else b)


@replaces(*sparse_methods("__add__ __radd__ __sub__ __rsub__ multiply maximum minimum __truediv__"))
@on_complete
def entrywise(level: Level, fn: Function, self: Sparse, other: Any) -> Any:
    if _is_foreign(other):
        return NotImplemented
    operation, a, b = _ENTRYWISE[fn.__name__], _Operand(level, self), _Operand(level, other)
    template = _template(fn, a.ones, b.ones)
    if not sparse.issparse(template):
        with np.errstate(all="ignore"):
            return level.call(operation, a.dense(), b.dense()).view(type(template))
    if _is_scalar(other) and operation in (operator.add, operator.sub, _subtracted_from):
        if varies(level, other):  # it is 0, or SciPy would have raised
            raise NotImplementedError(
                "adding a scalar that varies to a sparse matrix is not sparse"
            )
    keys = _pattern(template)
    coords = np.unravel_index(keys, template.shape)
    return built(level, template, keys, level.call(operation, a.at(coords), b.at(coords)))


def _products(a: Array, b: Array, left: Array, right: Array, slots: Array, count: int) -> Array:
    return added_at(a[left] * b[right], slots, count)


def _sparse_product(level: Level, first: Sparse, second: Sparse) -> Any:
    a, b = _Operand(level, first), _Operand(level, second)
    template = a.ones @ b.ones
    if max(first.ndim, second.ndim) > 2:
        raise NotImplementedError("products of sparse arrays with more than two axes")
    inner, width = second.shape[0], second.shape[1] if second.ndim == 2 else 1
    (rows, links), starts = (
        np.divmod(a.keys, inner),
        np.searchsorted(b.keys, np.arange(inner + 1) * width),
    )
    counts = np.diff(starts)[links]
    left = np.repeat(np.arange(len(links)), counts)
    right = np.arange(len(left)) + (starts[links] - counts.cumsum() + counts)[left]
    keys, slots = np.unique(rows[left] * width + b.keys[right] % width, return_inverse=True)
    values = level.call(_products, a.values, b.values, left, right, slots, len(keys))
    if sparse.issparse(template):
        return built(level, template, keys, values)
    return level.call(np.sum, values)


def _dense_product(level: Level, a: Sparse, x: Any, is_reflected: bool) -> Array:
    dense = as_array(level, x)
    if dense.ndim > 2 or a.ndim > 2:
        raise NotImplementedError("products of sparse arrays with more than two axes")
    matrix = a if a.ndim == 2 else level.call(a.reshape, (-1, 1) if is_reflected else (1, -1))
    matrix = complete(level, matrix if has_layout(matrix) else level.call(matrix.tocsr))
    result = level.call(times_dense, matrix, dense, is_reflected)
    if a.ndim == 1:
        return level.call(
            operator.getitem, result, (slice(None),) * (dense.ndim - 1) * is_reflected + (0,)
        )
    return (
        np.asmatrix(result)
        if isinstance(x, np.matrix) and isinstance(a, sparse.spmatrix)
        else result
    )


@replaces(*sparse_methods("__matmul__ __rmatmul__"))
@on_complete
def matmul(level: Level, fn: Function, self: Sparse, other: Any) -> Any:
    is_reflected = fn.__name__.startswith("__r")
    if _is_scalar(other):
        return fn(self, other)  # an error, or `NotImplemented`
    if sparse.issparse(other):
        return _sparse_product(level, *((other, self) if is_reflected else (self, other)))
    return _dense_product(level, self, other, is_reflected)


@replaces(*sparse_methods("__mul__ __rmul__"))
def times(level: Level, fn: Function, self: Sparse, other: Any) -> Any:
    is_product = isinstance(self, sparse.spmatrix) and not _is_scalar(other)
    return (matmul if is_product else entrywise)(level, fn, self, other)


@replaces(*sparse_methods("__neg__"))
@on_complete
def negative(level: Level, fn: Function, self: Sparse) -> Sparse:
    a = _Operand(level, self)
    return built(level, fn(a.ones), a.keys, level.call(operator.neg, a.values))


_IN_PLACE = {
    "__iadd__": operator.add,
    "__isub__": operator.sub,
    "__imul__": operator.mul,
    "__itruediv__": operator.truediv,
}
_BASE = SPARSE_BASE.find()


@replaces(*methods([sparse.lil_array, sparse.dok_array], " ".join(_IN_PLACE)))
@changing_complete
def in_place(level: Level, fn: Function, self: Sparse, other: Any) -> Any:
    is_scaling = fn.__name__ in ("__imul__", "__itruediv__")
    if fn is getattr(_BASE, fn.__name__, None) or (is_scaling and not _is_scalar(other)):
        return NotImplemented
    coding = Coding(level)
    result = coding.anything(complete(level, level.call(_IN_PLACE[fn.__name__], self, other)))
    become(self, coding.fill(type(self)(result, copy=True), self.dtype))
    return self


@replaces(*sparse_methods("sum"))
@on_complete
def total(
    level: Level, fn: Function, self: Sparse, axis: Any = None, dtype: Any = None, out: Any = None
) -> Array:
    a = _Operand(level, self)
    template, values = fn(a.ones, axis), as_array(level, a.values, dtype)
    if np.ndim(template) == 0:
        sums = level.call(np.sum, values)
    else:
        gone = np.atleast_1d(axis) % self.ndim
        coords, shape = np.unravel_index(a.keys, self.shape), self.shape
        kept = [k for k in range(self.ndim) if k not in gone]
        slots = keys_of([coords[k] for k in kept], tuple(shape[k] for k in kept))
        sums = level.call(added_at, values, slots, template.size)
        sums = sums.reshape(template.shape).view(type(template))
    if out is not None:
        level.call(np.copyto, as_array(level, out), as_array(level, sums))
    return sums if out is None else out


def _every_product(a: Array, b: Array, order: Array) -> Array:
    return np.ravel(np.outer(a, b))[order]


@replaces(sparse.kron)
@on_complete
def kron(level: Level, fn: Function, A: Any, B: Any, format: Any = None) -> Sparse:
    a, b = (
        _Operand(
            level, m if sparse.issparse(m) else complete(level, level.call(sparse.coo_array, m))
        )
        for m in (A, B)
    )
    # Whether the result is an array or a matrix depends on which operands are sparse.
    ones = [x.ones if sparse.issparse(m) else x.ones.toarray() for x, m in ((a, A), (b, B))]
    template = fn(*ones, format)
    size = math.prod(b.ones.shape)
    if template.format == "bsr" and 2 * len(b.keys) >= size:  # SciPy multiplies its zeros too
        b.keys, b.values = np.arange(size), level.call(np.ravel, b.dense())
    rank = template.ndim
    outer, inner = ((1,) * (rank - x.ones.ndim) + x.ones.shape for x in (a, b))
    pairs = zip(
        np.unravel_index(a.keys, outer), np.unravel_index(b.keys, inner), inner, strict=True
    )
    keys = keys_of([np.add.outer(i * length, j).ravel() for i, j, length in pairs], template.shape)
    order = np.argsort(keys)
    return built(
        level, template, keys[order], level.call(_every_product, a.values, b.values, order)
    )
