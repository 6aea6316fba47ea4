"""Medians, quantiles and percentiles: each is a blend of two entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Dims, Number
from s2s.rules.registry import Array, Axes, composite, constant, general, observed
from s2s.rules.shapes import reduced, retyped
from s2s.runtime.helpers import guarded_mul
from s2s.runtime.segments import quantile_sources


def _source_types(out: Value, *_: Tree) -> tuple[Number, ...]:
    return tuple(retyped(out, dtype) for dtype in (np.intp, np.intp, float, float))


constant(quantile_sources, infer=_source_types)


def _blend(d_a: Array, lower: Array, upper: Array, fraction: Array) -> Array:
    entries = np.ravel(d_a)
    return guarded_mul(1.0 - fraction, entries[lower]) + guarded_mul(fraction, entries[upper])


@general(np.median, np.nanmedian, shape=reduced, selects=True)
def median(d_a: Array, out: Array, a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    lower, upper, offset, slope = quantile_sources(out, a, 0.5, axis, "linear", None)
    return _blend(d_a, lower, upper, offset + 0.5 * slope)


def _define_median(fn: Any) -> None:
    @composite(fn)
    def median_with_options(
        a: Array, axis: Axes = None, *, overwrite_input: bool = False, keepdims: bool = False
    ) -> Array:
        return fn(np.asarray(a), axis, keepdims=keepdims)


_define_median(np.median)
_define_median(np.nanmedian)


def _quantiles(a: Value, q: Value, axis: Tree = None, **options: Tree) -> Dims | None:
    levels, rest = q.number.shape, reduced(a, axis, **options)
    return None if levels is None or rest is None else (*levels, *rest)


_WRAPS = bool(observed(np.quantile, np.array([-100, 100], np.int8), 0.25) != -50.0)
_NARROW = (np.int8, np.int16) if _WRAPS else ()
"""NumPy subtracts two entries in these types, in which the difference may wrap round."""


def _cannot_wrap(a: Value, *_: Tree, **__: Tree) -> bool:
    return a.number.dtype not in _NARROW


def _define_quantile(whole: float, fn: Any) -> None:
    """Weights only choose an entry, so they carry no derivative."""

    @general(fn, operands=2, shape=_quantiles, selects=True, accepts=_cannot_wrap)
    def quantile(
        d_a: Array,
        d_q: Array,
        out: Array,
        a: Array,
        q: Array,
        axis: Axes = None,
        *,
        method: str = "linear",
        keepdims: bool = False,
        weights: Array = None,
    ) -> tuple[Array, Array]:
        level, d_level = (q, d_q) if whole == 1.0 else (q / whole, d_q / whole)
        lower, upper, offset, slope = quantile_sources(out, a, level, axis, method, weights)
        if np.ndim(q):
            index = (..., *(None,) * (np.ndim(out) - np.ndim(q)))
            level, d_level = level[index], d_level[index]
        entries = np.ravel(a)
        rise = guarded_mul(slope, entries[upper] * 1.0 - entries[lower])
        return _blend(d_a, lower, upper, offset + slope * level), rise * d_level

    @composite(fn)
    def quantile_with_options(
        a: Array,
        q: Array,
        axis: Axes = None,
        *,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        weights: Array = None,
    ) -> Array:
        if np.asarray(a).dtype in _NARROW:
            raise NotImplementedError("convert its data to floats first")
        return fn(np.asarray(a), q, axis, method=method, keepdims=keepdims, weights=weights)


_define_quantile(1.0, np.quantile)
_define_quantile(1.0, np.nanquantile)
_define_quantile(100.0, np.percentile)
_define_quantile(100.0, np.nanpercentile)
