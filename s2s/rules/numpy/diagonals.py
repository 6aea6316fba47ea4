"""Diagonals, triangles and Vandermonde matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value, is_const
from s2s.ir.types import Dims
from s2s.rules.numpy.along import symbolic
from s2s.rules.registry import Array, composite, constant, general, linear
from s2s.rules.shapes import constant_of, is_given, length_of, rearranged


def _is_main(offset: Tree) -> bool:
    return offset == 0 if isinstance(offset, int) else is_const(offset, 0)


def _embedded(v: Value, k: Tree = 0) -> Dims:
    assert v.number.shape is not None
    length = v.number.shape[0]
    return (length if _is_main(k) else symbolic("({} + abs({}))", length, k),) * 2


@linear(np.diag, accepts=lambda v, k=0: v.number.rank == 1, infer=rearranged(_embedded))
def diag(g: Array, v: Array, k: int = 0) -> Array:
    return np.diagonal(g, k).copy()


@composite(np.diag)
def diag_of_matrix(v: Array, k: int = 0) -> Array:
    if np.ndim(v) == 1:  # a rank that is known only at run time
        return np.diagflat(v, k)
    if np.ndim(v) != 2:
        raise ValueError("Input must be 1- or 2-d.")
    return np.diagonal(v, k)


@composite(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    return np.diag(np.ravel(v), k)


def _along_diagonal(a: Value, offset: Tree = 0, axis1: Tree = 0, axis2: Tree = 1) -> Dims | None:
    shape = a.number.shape
    if shape is None:
        return None
    axes = [constant_of(axis1), constant_of(axis2)]
    if not all(-len(shape) <= k < len(shape) for k in axes) or len(shape) < 2:
        raise NotStatic("an axis is out of bounds")
    i, j = (k % len(shape) for k in axes)
    length = shape[i]
    if shape[i] != shape[j] or not _is_main(offset):
        template = "max(min({0} + min({2}, 0), {1} - max({2}, 0)), 0)"
        length = symbolic(template, shape[i], shape[j], offset)
    return (*(n for k, n in enumerate(shape) if k not in (i, j)), length)


@linear(
    np.diagonal,
    result="shared",
    read_only=True,
    selects=True,
    literal=("axis1", "axis2"),
    infer=rearranged(_along_diagonal),
)
def diagonal(g: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    d_a = np.zeros(np.shape(a), np.result_type(g))
    steps = np.arange(np.shape(g)[-1])
    rows = steps if offset >= 0 else steps - offset
    columns = steps if offset <= 0 else steps + offset
    if np.ndim(a) == 2 and axis1 % 2 == 0:
        d_a[rows, columns] = g
    else:
        np.moveaxis(d_a, (axis1, axis2), (-2, -1))[..., rows, columns] = g
    return d_a


def _triangular(m: Value, k: Tree = 0) -> Dims | None:
    shape = m.number.shape
    return shape * 2 if shape is not None and len(shape) == 1 else shape


@linear(np.tril, selects=True, shape=_triangular)
def tril(g: Array, m: Array, k: int = 0) -> Array:
    return np.tril(g, k)


@linear(np.triu, selects=True, shape=_triangular)
def triu(g: Array, m: Array, k: int = 0) -> Array:
    return np.triu(g, k)


def _tri_shape(N: Value, M: Tree = None, *_: Tree, **__: Tree) -> Dims:
    return length_of(N), length_of(M if is_given(M) else N)


constant(np.tri, shape=_tri_shape)


def _powers_shape(x: Value, N: Tree = None, increasing: Tree = False) -> Dims | None:
    shape = x.number.shape
    return shape and (shape[0], length_of(N) if is_given(N) else shape[0])


def _power_slopes(powers: Array, increasing: bool) -> Array:
    """The slope of each column is a multiple of its neighbour, so nothing is divided by `x`."""
    rising = powers if increasing else powers[:, ::-1]
    slopes = np.zeros_like(rising)
    slopes[:, 1:] = rising[:, :-1] * np.arange(1, np.shape(powers)[1])
    return slopes if increasing else slopes[:, ::-1]


@general(np.vander, shape=_powers_shape)
def vander(d_x: Array, out: Array, x: Array, N: Any = None, increasing: bool = False) -> Array:
    return d_x[:, None] * _power_slopes(out, increasing)
