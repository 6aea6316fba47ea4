"""Variances, averages and covariances, and the reductions that skip NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import can_vary
from s2s.rules.core.reductions import count_of, keep_axes
from s2s.rules.queries import conj, distinct_axes, is_literal
from s2s.rules.registry import Array, Axes, composite, general, observed
from s2s.rules.shapes import reduced
from s2s.runtime.helpers import absorbing_mul, detach, guarded_mul, quiet_div


def _has_whole_ddof(a: Value, axis: Tree = None, *, ddof: Tree = None, **_: Tree) -> bool:
    return ddof is None or not can_vary(ddof.type)


def _mean(a: Array, axis: Axes) -> Array:
    if axis is None:
        return quiet_div(np.sum(a), np.size(a))
    return np.sum(a, axis=axis, keepdims=True) / max(count_of(a, axis), 1)


def _centered_for_root(a: Array, root: Array, axis: Axes, keepdims: bool) -> Array:
    """Centred twice where the rounding of the mean would show, once it is divided by `root`."""
    mean = _mean(a, axis)
    centered, precision = a - mean, float(np.finfo(np.result_type(root)).eps) ** 0.5
    is_lost = keep_axes(root, a, axis, keepdims) < precision * abs(mean)
    if np.any(is_lost) if np.ndim(is_lost) else is_lost:
        centered = centered - _mean(centered, axis)
    return centered


def _per_freedom(value: Array, a: Array, axis: Axes, ddof: int) -> Array:
    count = count_of(a, axis)
    return quiet_div(value, count if is_literal(ddof) and ddof == 0 else max(count - ddof, 0))


def _squares_adjoint(g: Array, centered: Array, axis: Axes, ddof: int, keepdims: bool) -> Array:
    scale = _per_freedom(2.0 * keep_axes(g, centered, axis, keepdims), centered, axis, ddof)
    return guarded_mul(scale, centered)


def _squares_tangent(d_a: Array, centered: Array, axis: Axes, ddof: int, keepdims: bool) -> Array:
    total = np.sum(np.real(conj(centered) * d_a), axis=axis, keepdims=keepdims)
    return _per_freedom(2.0 * total, centered, axis, ddof)


def _var_adjoint(
    g: Array, out: Array, a: Array, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    return _squares_adjoint(g, a - _mean(a, axis), axis, ddof, keepdims)


@general(np.var, shape=reduced, accepts=_has_whole_ddof, adjoint=_var_adjoint)
def var(
    d_a: Array, out: Array, a: Array, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    return _squares_tangent(d_a, a - _mean(a, axis), axis, ddof, keepdims)


def _through_root(change: Array, root: Array) -> Array:
    """A standard deviation is a norm, so its slope at 0 is 0."""
    return absorbing_mul(change, 0.5 / (root + (root == 0)))


def _std_adjoint(
    g: Array, out: Array, a: Array, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    centered = _centered_for_root(a, out, axis, keepdims)
    return _squares_adjoint(_through_root(g, out), centered, axis, ddof, keepdims)


@general(np.std, shape=reduced, accepts=_has_whole_ddof, adjoint=_std_adjoint)
def std(
    d_a: Array, out: Array, a: Array, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    centered = _centered_for_root(a, out, axis, keepdims)
    return _through_root(_squares_tangent(d_a, centered, axis, ddof, keepdims), out)


def _variance(
    a: Array, axis: Axes, dtype: Any, lost: Array, keepdims: bool, where: Array, mean: Array
) -> Array:
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise NotImplementedError("it rounds its terms to whole numbers")
    a = np.asarray(a, dtype)
    centered = a - (np.mean(a, axis, keepdims=True, where=where) if mean is None else mean)
    count = count_of(a, axis)
    if where is not True:
        centered = np.where(where, centered, 0)
        count = np.sum(np.broadcast_to(where, a.shape), axis=axis, keepdims=keepdims)
    squares = np.sum(np.real(centered * conj(centered)), axis=axis, keepdims=keepdims)
    return squares / np.maximum(count - lost, 0).astype(squares.dtype)


def _lost(ddof: Array, correction: Array) -> Array:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    lost = ddof if correction is None else correction
    return int(lost) if isinstance(lost, np.integer) else lost  # a count may not fit its type


def root_of(variance: Array) -> Array:
    """The square root, with the slope 0 at 0 that a norm has."""
    is_flat = variance == 0
    return np.sqrt(variance + is_flat) * np.logical_not(is_flat)


def _define_spread(fn: Any, is_root: bool, skips_nan: bool) -> None:
    @composite(fn)
    def spread_with_options(
        a: Array,
        axis: Axes = None,
        dtype: Any = None,
        *,
        ddof: Array = 0,
        keepdims: bool = False,
        where: Array = True,
        mean: Array = None,
        correction: Array = None,
    ) -> Array:
        lost, kept = _lost(ddof, correction), _present(a, where) if skips_nan else where
        variance = _variance(a, axis, dtype, lost, keepdims, kept, mean)
        if skips_nan:
            count = np.sum(kept, axis=axis, keepdims=keepdims)
            variance = np.where(count > lost, variance, np.nan)[()]
        result = root_of(variance) if is_root else variance
        return result if dtype is None else result.astype(dtype)


_define_spread(np.var, is_root=False, skips_nan=False)
_define_spread(np.std, is_root=True, skips_nan=False)
_define_spread(np.nanvar, is_root=False, skips_nan=True)
_define_spread(np.nanstd, is_root=True, skips_nan=True)


def _present(a: Array, where: Array) -> Array:
    present = np.logical_not(np.isnan(a))
    return present if where is True else present & where


def _filled(a: Array, value: int) -> Array:
    return np.where(np.isnan(a), np.result_type(a).type(value), a)


def _define_total(fn: Any, plain: Any, neutral: int) -> None:
    @composite(fn)
    def total_without_nan(
        a: Array,
        axis: Axes = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Array:
        terms = _filled(a, neutral)
        if initial is None and where is True and dtype is None:
            return plain(terms, axis, keepdims=keepdims)
        start = neutral if initial is None else initial
        return plain(terms, axis, dtype, keepdims=keepdims, initial=start, where=where)


_define_total(np.nansum, np.sum, 0)
_define_total(np.nanprod, np.prod, 1)


@composite(np.nancumsum)
def nancumsum(a: Array, axis: Any = None, dtype: Any = None) -> Array:
    return np.cumsum(_filled(a, 0), axis, dtype)


@composite(np.nancumprod)
def nancumprod(a: Array, axis: Any = None, dtype: Any = None) -> Array:
    return np.cumprod(_filled(a, 1), axis, dtype)


@composite(np.nanmean)
def nanmean(
    a: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False, where: Array = True
) -> Array:
    if dtype is not None and np.dtype(dtype).kind not in "fc" and np.result_type(a).kind in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    return np.mean(a, axis, dtype, keepdims=keepdims, where=_present(a, where))


@composite(np.ptp)
def ptp(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def _aligned(weights: Array, a: Array, axis: Axes) -> Array:
    """Weights for the axes that are reduced, in a shape that broadcasts against `a`."""
    if axis is None or np.ndim(weights) == np.ndim(a):
        if np.shape(weights) == np.shape(a):
            return weights
        if axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = distinct_axes(axis, np.ndim(a))
    if np.shape(weights) != tuple([np.shape(a)[k] for k in axes]):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    order = tuple([axes.index(k) for k in sorted(axes)])
    index = tuple([slice(None) if k in axes else None for k in range(np.ndim(a))])
    return (weights if len(axes) == 1 else np.transpose(weights, order))[index]


@composite(np.average)
def average(
    a: Array,
    axis: Axes = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    if weights is None:
        mean = np.mean(a, axis, keepdims=keepdims)
        total = mean.dtype.type(count_of(a, axis))
    else:
        a, weights = np.asarray(a), np.asarray(weights)
        is_whole = a.dtype.kind in "biu"
        dtype = np.result_type(a.dtype, weights.dtype, np.float64 if is_whole else a.dtype)
        weights = _aligned(np.asarray(weights, dtype), a, axis)
        total = np.sum(weights, axis, keepdims=keepdims)
        if np.any(total == 0.0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = np.sum(a * weights, axis, keepdims=keepdims) / total
    if not returned:
        return mean
    return mean, np.broadcast_to(total, np.shape(mean)).copy() if np.ndim(mean) else total


# Before NumPy 2.2, a single row is one variable whatever `rowvar` says.
_TURNS_ONE_ROW = np.ndim(observed(np.cov, np.ones((1, 2)), rowvar=False, ddof=0)) > 0


def _as_variables(m: Array, rowvar: bool, dtype: Any) -> Array:
    if np.ndim(m) > 2:
        raise ValueError("an array of observations has more than 2 dimensions")
    m = np.asarray(m, dtype)
    return np.ravel(m)[None] if m.ndim < 2 else m if rowvar else m.T


def _checked_weights(weights: Array, count: int) -> Array:
    weights = np.asarray(weights, float)
    if weights.ndim > 1 or len(weights) != count:
        raise RuntimeError("there must be one weight for each observation")
    if np.any(weights < 0):
        raise ValueError("weights cannot be negative")
    return weights


@composite(np.cov)
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: Any = None,
) -> Array:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if dtype is None:
        dtype = np.result_type(m, m if y is None else y, np.float64)
    if np.dtype(dtype).kind not in "fc":
        raise TypeError("the dtype of a covariance must be inexact")
    is_row = not _TURNS_ONE_ROW and not rowvar and len(np.atleast_2d(m)) == 1
    rows = _as_variables(m, rowvar or is_row, dtype)
    if y is not None:
        rows = np.concatenate([rows, _as_variables(y, rowvar or len(np.atleast_2d(y)) == 1, dtype)])
    lost, count = (0 if bias else 1) if ddof is None else int(ddof), rows.shape[1]
    if fweights is None and aweights is None:
        centered = rows - np.mean(rows, 1, keepdims=True)
        return np.squeeze(centered @ conj(centered.T) / np.asarray(max(count - lost, 0), dtype))
    if fweights is not None and np.any(fweights != np.round(fweights)):
        raise TypeError("fweights must be integer")
    repeats = 1.0 if fweights is None else _checked_weights(fweights, count)
    trust = 1.0 if aweights is None else _checked_weights(aweights, count)
    weights = repeats * trust
    total = np.sum(weights)
    if total == 0.0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    centered = rows - (rows @ weights / total).astype(dtype)[:, None]
    freedom = np.maximum(total - lost * np.sum(weights * trust) / total, 0.0)
    return np.squeeze(centered @ conj(centered * weights).T / freedom)


@composite(np.corrcoef)
def corrcoef(x: Array, y: Array = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    c = np.cov(x, y, rowvar, dtype=dtype)
    if np.ndim(c) == 0:
        return c / c
    each = np.arange(len(c))
    deviations = np.sqrt(np.real(c[each, each]))
    c = c / deviations[:, None] / deviations
    # The clipping only undoes rounding, so it leaves the derivative alone.
    clipped = np.clip(np.real(c), -1, 1)
    if np.iscomplexobj(c):
        clipped = clipped + 1j * np.clip(np.imag(c), -1, 1)
    return c + detach(clipped - c)
