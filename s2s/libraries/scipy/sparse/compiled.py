"""The operations on sparse matrices that compile: those that keep or drop the structure whole.

A matrix is an object whose `data` may vary. The other modules here cover the rest, and
these same methods where the composite gives up.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from s2s.extend.tracking import methods
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number, Symbol
from s2s.libraries.scipy.private import SHAPE_FIELD
from s2s.rules.queries import at_run_time, conj, literal
from s2s.rules.registry import Array, composite, constant, linear
from s2s.rules.shapes import array_type, constant_of, given_shape, length_of
from s2s.runtime.helpers import new_object
from s2s.runtime.sparse import sparse_dot, sparse_outer, sparse_places, transposed_diagonals

Sparse = Any
"""A SciPy sparse array or matrix."""
FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
CLASSES = [getattr(sparse, f"{form}_{kind}") for form in FORMATS for kind in ("array", "matrix")]
_SCALARS = (int, float, complex, np.number)


def sparse_methods(names: str) -> list[Any]:
    return methods(CLASSES, names)


def _product(data: Value, x: Value, layout: Tree, transposed: Tree = False) -> Number:
    rows, shape = length_of(layout[1][constant_of(transposed)]), x.number.shape
    dtype = np.promote_types(data.number.dtype, x.number.dtype)
    return array_type(dtype, None if shape is None else (rows, *shape[1:]))


def _entries(u: Value, v: Value, layout: Tree, stored: Tree) -> Number:
    return array_type(np.promote_types(u.number.dtype, v.number.dtype), given_shape(stored))


def _places(*_: Tree) -> tuple[Number, ...]:
    return (array_type(np.intp, (Symbol(),)),) * 3


def _columns(*_: Tree) -> tuple[Number, ...]:
    shape = (Symbol(), Symbol())
    return array_type(np.intp, shape), array_type(bool, shape)


constant(sparse_places, infer=_places)
constant(transposed_diagonals, infer=_columns)


def outer_entries(left: Array, right: Array, layout: Any, data: Array, transposed: bool) -> Array:
    """The adjoint of `data` in a product with `right` whose result has the adjoint `left`."""
    if transposed:
        return sparse_outer(conj(right), left, layout, np.shape(data))
    return sparse_outer(left, conj(right), layout, np.shape(data))


@linear(sparse_dot, operands=2, mixes=True, core_axes=3, literal=("transposed",), infer=_product)
def dot(g: Array, data: Array, x: Array, layout: Any, transposed: bool = False) -> Any:
    d_x = sparse_dot(conj(data), g, layout, not transposed)
    return outer_entries(g, x, layout, data, transposed), d_x


@linear(sparse_outer, operands=2, mixes=True, core_axes=3, infer=_entries)
def outer(g: Array, u: Array, v: Array, layout: Any, stored: Any) -> Any:
    return sparse_dot(g, conj(v), layout), sparse_dot(g, conj(u), layout, True)


def has_layout(a: Sparse) -> bool:
    return a.format not in ("lil", "dok") and len(a.shape) == 2


def layout_of(a: Sparse) -> Any:
    if not has_layout(a):
        at_run_time()
    if a.format == "coo":
        return ("coo", a.shape, *a.coords)
    if a.format == "dia":
        return "dia", a.shape, a.offsets
    return a.format, a.shape, a.indices, a.indptr


def _made(cls: type, like: Sparse, data: Array, layout: Any) -> Sparse:
    fields = {SHAPE_FIELD: layout[1], "maxprint": like.maxprint, "data": data}
    if layout[0] == "coo":
        fields.update(coords=layout[2:], has_canonical_format=False)
    elif layout[0] == "dia":
        fields.update(offsets=layout[2])
    else:
        fields.update(indices=layout[2], indptr=layout[3])
    return new_object(cls, fields)


def _with_data(a: Sparse, data: Array) -> Sparse:
    # SciPy sorts indices in place, so matrices with different data must not share them.
    form, shape, *index = layout_of(a)
    return _made(type(a), a, data, (form, shape, *[part.copy() for part in index]))


def _stored(a: Sparse) -> Array:
    layout_of(a)
    return a.data


def times_dense(a: Sparse, x: Any, transposed: bool) -> Array:
    x = np.array(x) if isinstance(x, list | tuple) else x
    if not isinstance(x, np.ndarray) or np.ndim(x) not in (1, 2):
        at_run_time()
    if transposed:
        return sparse_dot(_stored(a), x.T, layout_of(a), True).T
    return sparse_dot(_stored(a), x, layout_of(a))


@composite(*sparse_methods("__matmul__"))
def matmul(self: Sparse, other: Any) -> Array:
    return times_dense(self, other, False)


@composite(*sparse_methods("__rmatmul__"))
def reflected_matmul(self: Sparse, other: Any) -> Array:
    return times_dense(self, other, True)


@composite(*sparse_methods("dot"))
def dot_method(self: Sparse, other: Any) -> Any:
    return self * other if isinstance(other, _SCALARS) else self @ other


@composite(*sparse_methods("__mul__"))
def times(self: Sparse, other: Any) -> Any:
    if isinstance(other, _SCALARS):
        return _with_data(self, _stored(self) * other)
    return self @ other if isinstance(self, sparse.spmatrix) else at_run_time()


@composite(*sparse_methods("__rmul__"))
def reflected_times(self: Sparse, other: Any) -> Any:
    if isinstance(other, _SCALARS):
        return self * other
    return times_dense(self, other, True) if isinstance(self, sparse.spmatrix) else at_run_time()


@composite(*sparse_methods("__truediv__"))
def divided(self: Sparse, other: Any) -> Sparse:
    if not isinstance(other, _SCALARS):
        at_run_time()
    data = _stored(self)
    if np.can_cast(data.dtype, np.float64):  # as in SciPy, float32 is widened
        data = np.asarray(data, np.float64)
    return _with_data(self, data * (1.0 / other))


@composite(*sparse_methods("__neg__"))
def negative(self: Sparse) -> Sparse:
    return _with_data(self, -_stored(self))


@composite(*sparse_methods("copy"))
def copy(self: Sparse) -> Sparse:
    return _with_data(self, _stored(self).copy())


@composite(*sparse_methods("transpose"))
def transpose(self: Sparse, axes: Any = None, copy: bool = False) -> Sparse:
    a = self.copy() if copy else self
    form, (m, n), *index = layout_of(a)
    if axes is not None or form == "bsr":
        at_run_time()
    if form == "coo":
        return _made(type(a), a, a.data, (form, (n, m), index[1], index[0]))
    if form == "dia":
        cols, is_inside = transposed_diagonals(layout_of(a), np.shape(a.data))
        data = np.where(is_inside, a.data[np.arange(len(cols))[:, None], cols], 0)
        return _made(type(a), a, data, (form, (n, m), -index[0]))
    if form == "csr":
        cls = sparse.csc_matrix if isinstance(a, sparse.spmatrix) else sparse.csc_array
        return _made(cls, a, a.data, ("csc", (n, m), *index))
    cls = sparse.csr_matrix if isinstance(a, sparse.spmatrix) else sparse.csr_array
    return _made(cls, a, a.data, ("csr", (n, m), *index))


@composite(*sparse_methods("toarray"))
def toarray(self: Sparse) -> Array:
    places, rows, cols = sparse_places(layout_of(self), np.shape(self.data))
    dense = np.zeros(self.shape, self.data.dtype, "F" if self.format == "csc" else "C")
    np.add.at(dense, (rows, cols), np.ravel(self.data)[places])
    return dense


@composite(*sparse_methods("diagonal"))
def diagonal(self: Sparse, k: int = 0) -> Array:
    places, rows, cols = sparse_places(layout_of(self), np.shape(self.data), k)
    m, n = self.shape
    found = np.zeros(max(min(m + min(k, 0), n - max(k, 0)), 0), self.data.dtype)
    np.add.at(found, np.minimum(rows, cols), np.ravel(self.data)[places])
    return found


@composite(*sparse_methods("sum"))
def total(self: Sparse, axis: Any = None) -> Array:
    data, axis = _stored(self), literal(axis)
    gives_matrix = axis is not None and isinstance(self, sparse.spmatrix)
    if gives_matrix or data.dtype.kind not in "fc" or axis not in (None, -2, -1, 0, 1):
        at_run_time()
    by_columns = axis in (0, -2)
    ones = np.ones(self.shape[0 if by_columns else 1], data.dtype)
    sums = sparse_dot(data, ones, layout_of(self), by_columns)
    return np.sum(sums) if axis is None else sums
