"""Conversions that ask for a layout in memory, and views that read memory as another dtype."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import BOOL, Dims, Number
from s2s.rules.core.methods import ARRAY_PROPERTIES
from s2s.rules.numpy.along import symbolic
from s2s.rules.registry import Array, composite, constant, general, linear, unknown
from s2s.rules.shapes import array_type, constant_of, given_shape, is_given, rearranged
from s2s.runtime.arrays import has_flags, in_order, is_in_fortran_order, reshapes_in_place

constant(np.isfortran, is_in_fortran_order, has_flags, reshapes_in_place, infer=lambda *_: BOOL)


@linear(in_order, result="shared", infer=lambda a, _: a.type)
def from_order(g: Array, a: Array, is_fortran: bool) -> Array:
    return g


def _strided(x: Value, shape: Tree = None, *_: Tree, **__: Tree) -> Dims | None:
    return given_shape(shape) if is_given(shape) else x.number.shape


# What it shows depends on the memory behind `x`. Dynamic calls follow views by their memory.
unknown(as_strided, result="shared", infer=rearranged(_strided))

ARRAY_PROPERTIES["itemsize"] = lambda a: a.dtype.itemsize
ARRAY_PROPERTIES["nbytes"] = lambda a: np.size(a) * a.dtype.itemsize


@composite(np.reshape)
def reshape(
    a: Array, /, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: Any = None
) -> Array:
    if (shape is None) == (newshape is None):  # its name before NumPy 2.1
        raise TypeError("reshape() takes one shape")
    shape = newshape if shape is None else shape
    if copy is not None and not copy and not reshapes_in_place(a, shape, order):
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    order = "C" if order is None else order.upper()
    if order not in ("C", "F", "A"):
        raise ValueError("order must be one of 'C', 'F' or 'A'")
    if order == "F" or (order == "A" and np.isfortran(np.asarray(a))):
        return np.reshape(np.copy(a, "F") if copy else a, shape, "F")
    return np.reshape(np.copy(a, "C") if copy else a, shape)


@composite(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return np.atleast_1d(np.asarray(a, dtype, "C"))


@composite(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Array:
    return np.atleast_1d(np.asarray(a, dtype, "F"))


@composite(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Array:
    letters = [word[0].upper() for word in requirements or ()]
    if "C" in letters and "F" in letters:
        raise ValueError('Cannot specify both "C" and "F" order')
    order: Any = "C" if "C" in letters else "F" if "F" in letters else "A"
    array = np.asarray(a, dtype, order)
    flags = tuple([letter for letter in letters if letter not in "CFE"])
    return array if not flags or has_flags(array, flags) else array.copy(order)


def _pairs_parts(a: Value, dtype: Tree) -> bool:
    """Whether it reads complex numbers as pairs of real ones, or the reverse."""
    old, new = a.number.dtype, np.dtype(constant_of(dtype))
    is_plain = len(a.number.kinds) == 1 and bool(a.number.rank)
    return is_plain and {old.kind, new.kind} == {"f", "c"} and old.char.lower() == new.char.lower()


def _paired(a: Value, dtype: Tree) -> Number:
    shape, new = a.number.shape, np.dtype(constant_of(dtype))
    assert shape is not None
    last = symbolic("({} // 2)" if new.kind == "c" else "({} * 2)", shape[-1])
    return array_type(new, (*shape[:-1], last))


def _view_adjoint(g: Array, out: Array, a: Array, /, dtype: Any) -> Array:
    return np.ascontiguousarray(g, out.dtype).view(a.dtype)


@general(
    np.ndarray.view,
    result="shared",
    literal=("dtype",),
    accepts=_pairs_parts,
    infer=_paired,
    adjoint=_view_adjoint,
)
def view_parts(d_a: Array, out: Array, a: Array, /, dtype: Any) -> Array:
    return np.ascontiguousarray(d_a, a.dtype).view(dtype)


def _is_array_class(dtype: Any) -> bool:
    return isinstance(dtype, type) and issubclass(dtype, np.ndarray)


@composite(np.ndarray.view)
def view(a: Array, /, dtype: Any = np.ndarray, type: Any = np.ndarray) -> Array:
    if not isinstance(a, np.ndarray) and _is_array_class(dtype):
        return a  # a scalar stays one
    if type is not np.ndarray or _is_array_class(dtype) and dtype is not np.ndarray:
        raise NotImplementedError("it makes an instance of a subclass")
    if dtype is not np.ndarray and np.dtype(dtype) != a.dtype:
        raise NotImplementedError("it reads the bytes of an array as something else")
    return a[...] if isinstance(a, np.ndarray) else a
