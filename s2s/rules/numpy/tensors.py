"""Tensor, inner, Kronecker and cross products, and traces."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Number, broadcast
from s2s.rules.queries import axis_tuple, conj, literal
from s2s.rules.registry import Array, composite, linear, optional
from s2s.rules.shapes import array_type, constant_of
from s2s.runtime.elementary import cross_product


def _paired(axes: Any, rank_a: int, rank_b: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The axes of each operand that `np.tensordot` sums over."""
    if isinstance(axes, tuple | list):
        return axis_tuple(axes[0], rank_a), axis_tuple(axes[1], rank_b)
    return tuple(range(rank_a - axes, rank_a)), tuple(range(axes))


def _array_of(shape: Dims, *operands: Value) -> Number:
    return array_type(np.result_type(*(operand.number.dtype for operand in operands)), shape)


def _contracted(a: Value, b: Value, axes: Tree = 2) -> Number:
    left, right = a.number.shape, b.number.shape
    if left is None or right is None:
        raise NotStatic("the rank of an operand of `tensordot` is known only at run time")
    summed = _paired(constant_of(axes), len(left), len(right))
    pairs = zip((left, right), summed, strict=True)
    kept = [n for shape, gone in pairs for k, n in enumerate(shape) if k not in gone]
    return _array_of(tuple(kept), a, b)


def _in_order(a: Array, places: tuple[int, ...]) -> Array:
    """`a`, with each axis moved to the place that is given for it."""
    if places == tuple(range(len(places))):
        return a
    return np.transpose(a, tuple([places.index(k) for k in range(len(places))]))


@linear(np.tensordot, operands=2, mixes=True, core_axes=64, infer=_contracted)
def tensordot(g: Array, a: Array, b: Array, axes: Any = 2) -> tuple[Array, Array]:
    in_a, in_b = _paired(axes, np.ndim(a), np.ndim(b))
    free_a = tuple([k for k in range(np.ndim(a)) if k not in in_a])
    free_b = tuple([k for k in range(np.ndim(b)) if k not in in_b])
    of_a, of_b = tuple(range(len(free_a))), tuple(range(len(free_a), np.ndim(g)))
    d_a = np.tensordot(g, conj(b), (of_b, free_b))
    d_b = np.tensordot(conj(a), g, (free_a, of_a))
    return (
        _in_order(d_a, free_a + tuple([in_a[in_b.index(k)] for k in sorted(in_b)])),
        _in_order(d_b, tuple([in_b[in_a.index(k)] for k in sorted(in_a)]) + free_b),
    )


@composite(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    if np.ndim(a) == 0 or np.ndim(b) <= 1:
        return np.dot(a, b)
    return a @ b.T if np.ndim(b) == 2 else np.tensordot(a, b, (-1, -1))


@composite(np.kron)
def kron(a: Array, b: Array) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    rank = max(a.ndim, b.ndim)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    a, b = a[(None,) * (rank - a.ndim)], b[(None,) * (rank - b.ndim)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return np.reshape(blocks, tuple([a.shape[k] * b.shape[k] for k in range(rank)]))


def _crossed(a: Value, b: Value) -> Number:
    shape = broadcast([a.number.shape, b.number.shape])
    assert shape is not None
    return _array_of(shape, a, b)


@linear(cross_product, operands=2, core_axes=1, infer=_crossed)
def cross_of_triples(g: Array, a: Array, b: Array) -> tuple[Array, Array]:
    return cross_product(conj(b), g), cross_product(g, conj(a))


def _last(a: Array, axis: int) -> Array:
    return a if literal(axis) in (-1, np.ndim(a) - 1) else np.moveaxis(a, axis, -1)


def _normal_part(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _plane_cross(a: Array, b: Array) -> Array:
    """`a` lies in the plane. A third entry of 0 would make NaN of an infinite one of `b`."""
    return np.stack([a[..., 1] * b[..., 2], -a[..., 0] * b[..., 2], _normal_part(a, b)], -1)


@composite(np.cross)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        raise ValueError("At least one array has zero dimension")
    a, b = _last(a, axisa), _last(b, axisb)
    m, n = literal(a.shape[-1]), literal(b.shape[-1])  # they decide the rank of the result
    if m not in (2, 3) or n not in (2, 3):
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    if m == 2 and n == 2:
        return np.asarray(_normal_part(a, b))
    if m == n:
        product = cross_product(a, b)
    else:
        product = _plane_cross(a, b) if m == 2 else -_plane_cross(b, a)
    return product if literal(axisc) == -1 else np.moveaxis(product, -1, axisc)


@composite(np.vecdot)
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1, keepdims: bool = False) -> Array:
    a, b = conj(_last(x1, axis)), _last(x2, axis)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("vecdot: the vectors have different lengths")
    result = a @ b if b.ndim == 1 else np.sum(a * b, -1)
    return np.expand_dims(result, axis) if keepdims else result


@composite(optional(np, "matvec"))
def matvec(x1: Array, x2: Array, /) -> Array:
    return x1 @ x2 if np.ndim(x2) == 1 else (x1 @ x2[..., None])[..., 0]


@composite(optional(np, "vecmat"))
def vecmat(x1: Array, x2: Array, /) -> Array:
    return conj(x1) @ x2 if np.ndim(x1) == 1 else (conj(x1)[..., None, :] @ x2)[..., 0, :]


def _traced(a: Value, offset: Tree = 0, axis1: Tree = 0, axis2: Tree = 1) -> Dims | None:
    shape = a.number.shape
    if shape is None:
        return None
    gone = axis_tuple(constant_of((axis1, axis2)), len(shape))
    return tuple(n for k, n in enumerate(shape) if k not in gone)


@linear(np.trace, selects=True, core_axes=64, shape=_traced, literal=("axis1", "axis2"))
def trace(g: Array, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    diagonal = np.eye(a.shape[axis1], a.shape[axis2], offset, bool)
    d_a = np.where(diagonal, g if a.ndim == 2 else g[..., None, None], 0.0)
    summed = axis_tuple((axis1, axis2), a.ndim)
    return _in_order(d_a, (*[k for k in range(a.ndim) if k not in summed], *summed))


@composite(np.trace)
def trace_as(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    total = np.trace(np.asarray(a, dtype), offset, axis1, axis2)
    return total if dtype is None else total.astype(dtype)
