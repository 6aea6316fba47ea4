"""`numpy.linalg`: norms and condition numbers. The slope of every norm at zero is zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.types import Dims
from s2s.rules.core.reductions import keep_axes
from s2s.rules.numpy.matrices import option
from s2s.rules.queries import conj, distinct_axes, literal
from s2s.rules.registry import Array, Axes, composite, general, observed
from s2s.rules.shapes import reduced
from s2s.rules.ties import predicate
from s2s.runtime.helpers import guarded_div, guarded_mul
from s2s.runtime.linalg import inverse_or_nan


def _is_euclidean(x: Value, ord: Tree = None, axis: Tree = None, keepdims: Tree = False) -> bool:
    return ord is None or (isinstance(ord, Const) and ord.value is None)


def _norm_shape(
    x: Value, ord: Tree = None, axis: Tree = None, keepdims: Tree = False
) -> Dims | None:
    shape: Dims | None = reduced(x, axis, keepdims=keepdims)
    return shape


def _euclidean_adjoint(
    g: Array, out: Array, x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    length = out + (out == 0)
    if axis is None:
        return (g / length) * x
    return guarded_mul(keep_axes(guarded_div(g, length), x, axis, keepdims), x)


@general(np.linalg.norm, shape=_norm_shape, accepts=_is_euclidean, adjoint=_euclidean_adjoint)
def euclidean(
    d_x: Array, out: Array, x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    if axis is None:
        return np.real(np.vdot(x, d_x)) / (out + (out == 0))
    return np.sum(np.real(conj(x) * d_x), axis=axis, keepdims=keepdims) / (out + (out == 0))


def _largest(sizes: Array, axis: int, keepdims: bool) -> Array:
    """The maximum of sizes, which is 0 if there are none."""
    if sizes.shape[axis] == 0:
        return np.sum(sizes, axis=axis, keepdims=keepdims)
    return np.max(sizes, axis=axis, keepdims=keepdims)


def _of_vectors(x: Array, ord: Any, axis: int, keepdims: bool) -> Array:
    if isinstance(ord, str):
        raise ValueError("Invalid norm order for vectors")
    if isinstance(ord, int) and ord == 2:
        return np.linalg.norm(x, None, None if x.ndim == 1 else axis, keepdims)
    size = np.abs(x)
    if ord == np.inf:
        return _largest(size, axis, keepdims)
    if ord == -np.inf:
        return np.min(size, axis=axis, keepdims=keepdims)
    if ord == 0:
        return np.sum((x != 0).astype(size.dtype), axis=axis, keepdims=keepdims)
    if isinstance(ord, int) and ord == 1:
        return np.sum(size, axis=axis, keepdims=keepdims)
    total = np.sum(size**ord, axis=axis, keepdims=keepdims)
    return ((total != 0) * (total + (total == 0)) ** (1.0 / ord)).astype(size.dtype)


def _of_matrices(x: Array, ord: Any) -> Array:
    if ord in ("fro", "f"):
        return np.linalg.norm(x) if x.ndim == 2 else np.linalg.norm(x, axis=(-2, -1))
    if ord == "nuc" or ord == 2 or ord == -2:
        values = np.linalg.svd(x, compute_uv=False)
        sizes = values * (values != 0)
    elif ord == 1 or ord == -1:
        sizes = np.sum(np.abs(x), axis=-2)
    elif ord == np.inf or ord == -np.inf:
        sizes = np.sum(np.abs(x), axis=-1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    if ord == "nuc":
        return np.sum(sizes, axis=-1)
    return _largest(sizes, -1, False) if ord > 0 else np.min(sizes, axis=-1)


@composite(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    x, ord, keepdims = np.asarray(x), option(ord), literal(keepdims)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    axes = distinct_axes(axis, x.ndim)
    if len(axes) == 1:
        return _of_vectors(x, ord, axes[0], keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    result = _of_matrices(x if axis is None else np.moveaxis(x, axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result


@composite(np.linalg.matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@composite(np.linalg.vector_norm)
def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Array:
    x = np.asarray(x)
    if isinstance(axis, int):
        return np.linalg.norm(x, ord, axis, keepdims)
    axes = distinct_axes(axis, x.ndim)
    moved = np.moveaxis(x, axes, tuple(range(len(axes))))
    result = np.linalg.norm(moved.reshape((-1, *moved.shape[len(axes) :])), ord, 0)
    return np.expand_dims(result, axes) if literal(keepdims) else result


_COND_IS_COMPLEX = np.iscomplexobj(observed(np.linalg.cond, [[1j]], 1))  # in older versions


@composite(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Array:
    p = option(p)
    if x.shape[-1] == 0 or x.shape[-2] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    with np.errstate(all="ignore"):
        if p is None or p == 2 or p == -2:
            s = np.linalg.svd(x, compute_uv=False)
            ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            ratio = _of_matrices(x, p) * _of_matrices(inverse_or_nan(x), p)
    singular = np.isnan(ratio) & ~np.any(np.isnan(x), axis=(-2, -1))
    ratio = np.where(singular, np.inf, ratio)
    keeps_dtype = _COND_IS_COMPLEX and np.iscomplexobj(x) and p not in (None, 2, -2)
    return (ratio.astype(x.dtype) if keeps_dtype else ratio)[()]


predicate(np.linalg.matrix_rank)
