"""Counts and histograms. Derivatives pass through the weights, the edges and the densities."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Kind, Number, integer, number
from s2s.rules.numpy.along import as_positions, lined_up
from s2s.rules.queries import is_sequence, literal
from s2s.rules.registry import Array, composite, constant, linear
from s2s.rules.shapes import is_number
from s2s.runtime.groups import bin_numbers, estimated_bins
from s2s.runtime.helpers import quiet_div


def _bin_type(sample: Value, edges: Value) -> Number:
    return number([Kind("array", np.dtype(np.intp), 1)], sample.number.shape)


def _totals(x: Value, weights: Value, minlength: Tree = 0) -> Number:
    return number([Kind("array", np.dtype(float), 1)])


constant(bin_numbers, infer=_bin_type)
constant(estimated_bins, infer=lambda *_: integer())


def _has_whole_bins(x: Tree, *_: Tree, **__: Tree) -> bool:
    return is_number(x) and x.number.dtype.kind in "biu"


@linear(np.bincount, operands=2, core_axes=1, infer=_totals, accepts=_has_whole_bins)
def bincount(g: Array, x: Array, /, weights: Array, minlength: int = 0) -> tuple[None, Array]:
    return None, g[x.astype(np.intp) if x.dtype == np.bool_ else x]


@composite(np.bincount)
def bincount_anything(x: Array, /, weights: Array = None, minlength: int = 0) -> Array:
    x = as_positions(x)
    if weights is not None:
        return np.bincount(x, weights, minlength)
    return np.bincount(x, np.ones(len(x)), minlength).astype(np.intp)


def _edges(sample: Array, bins: Any, bounds: Any) -> Array:
    if isinstance(bins, str):
        bins = estimated_bins(sample, bins, bounds)
    if np.ndim(bins):
        edges = np.asarray(bins)
        if np.any(edges[:-1] > edges[1:]):
            raise ValueError("`bins` must increase monotonically, when an array")
        return edges
    if bins < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if bounds is not None:
        low, high = bounds
        dtype = np.result_type(low, high, sample, 0.0)
    else:
        dtype = np.result_type(sample, 0.0)
        low, high = (np.min(sample), np.max(sample)) if len(sample) else (0.0, 1.0)
    if not (np.isfinite(high - low) and low <= high):
        raise ValueError("the range of a histogram must be finite and in order")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, bins + 1).astype(dtype)


def _counts(labels: Array, weights: Array, count: int) -> Array:
    """The total weight of each label. Those from `count` up stand for no bin."""
    if weights is None:
        return np.bincount(labels, minlength=count)[:count]
    if len(weights) != len(labels):
        raise ValueError("there must be one weight for each sample")
    totals = np.zeros(count + 1, weights.dtype)
    np.add.at(totals, labels, weights)
    return totals[:count]


@composite(np.histogram_bin_edges)
def histogram_bin_edges(
    a: Array, bins: Any = 10, range: Any = None, weights: Array = None
) -> Array:
    if weights is not None and isinstance(bins, str):
        raise TypeError("the number of bins cannot be estimated for weighted data")
    return _edges(np.ravel(a), bins, range)


@composite(np.histogram)
def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> tuple[Array, Array]:
    edges = histogram_bin_edges(a, bins, range, weights)
    labels = bin_numbers(np.ravel(a), edges)
    counts = _counts(labels, None if weights is None else np.ravel(weights), len(edges) - 1)
    if weights is not None and np.ndim(bins) and not np.isfinite(np.sum(weights)):
        # NumPy subtracts running totals, so such a weight spoils all the bins above it.
        spoiling = np.ravel(a)[np.logical_not(np.isfinite(np.ravel(weights)))]
        is_clean = np.logical_not(np.any(spoiling[:, None] < edges[:-1], axis=0))
        counts = counts + quiet_div(np.zeros_like(counts), is_clean)
    return counts / np.diff(edges).astype(float) / np.sum(counts) if density else counts, edges


def _columns(sample: Any) -> list[Array]:
    if not isinstance(sample, np.ndarray) and np.ndim(sample[0]):
        return [np.asarray(column) for column in sample]
    table = np.asarray(sample)
    return [table] if table.ndim == 1 else [table[:, k] for k in range(literal(table.shape[1]))]


def _grid(columns: Any, bins: Any, bounds: Any, density: Any, weights: Array) -> Any:
    rank = len(columns)
    has_each = is_sequence(bins)
    if has_each and len(bins) != rank:
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    edges, shape, labels, is_inside = [], [], 0, True
    for k in range(rank):
        each = _edges(
            columns[k], bins[k] if has_each else bins, None if bounds is None else bounds[k]
        )
        found, count = bin_numbers(columns[k], each), len(each) - 1
        labels, is_inside = labels * count + found, is_inside & (found < count)
        edges.append(each)
        shape.append(count)
    size = math.prod(shape)
    weights = None if weights is None else np.asarray(weights, float)
    counts = _counts(np.where(is_inside, labels, size), weights, size).astype(float)
    counts = np.reshape(counts, tuple(shape))
    if density:
        counts = counts / np.sum(counts)
        for k in range(rank):
            counts = counts / lined_up(np.diff(edges[k]), k, rank)
    return counts, edges


@composite(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> tuple[Array, list[Array]]:
    counts, edges = _grid(_columns(sample), bins, range, density, weights)
    return counts, edges


@composite(np.histogram2d)
def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Array = None,
) -> tuple[Array, Array, Array]:
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if is_sequence(bins) and literal(len(bins)) > 2:
        bins = (bins, bins)  # the same edges for both axes
    dtype = np.result_type(x, y)
    counts, edges = _grid(
        (np.asarray(x, dtype), np.asarray(y, dtype)), bins, range, density, weights
    )
    return counts, edges[0], edges[1]
