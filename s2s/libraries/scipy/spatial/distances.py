"""`scipy.spatial.distance`: all the distances between two sets of points, or within one.

The functions of two single vectors need no rules: their own source is compiled.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import spatial, special
from scipy.spatial import distance

from s2s.extend.implicit import constant_call
from s2s.ir.nodes import Value
from s2s.ir.types import Dims, Kind, Number, Symbol, number
from s2s.rules.confirming import (
    confirmed,
    declined,
    is_extreme,
    turn_down,
)
from s2s.rules.registry import (
    Array,
    Partials,
    composite,
    constant,
    elementwise,
    general,
    linear,
)
from s2s.rules.shapes import array_type, rearranged
from s2s.runtime.distances import (
    bounded_cosine,
    centre_of,
    close_pairs,
    close_pairs_within,
    slope_of_root,
    squared_distances,
    squares_within,
    to_condensed,
    to_square,
    unsquared,
)


def _table_type(a: Value, b: Value) -> Number:
    sizes = tuple(points.number.shape[0] if points.number.shape else Symbol() for points in (a, b))
    return array_type(np.float64, sizes)


def _square_shape(_: Value) -> Dims:
    side = Symbol()
    return side, side


def _vectors(dtype: type, count: int) -> tuple[Number, ...]:
    """The types of vectors that have the same new length."""
    return (array_type(dtype, (Symbol(),)),) * count


def _centre_type(points: Value) -> Number:
    shape = points.number.shape
    return number({Kind("array", np.dtype(np.float64), 1)}, shape[1:] if shape else None)


constant(close_pairs, infer=lambda squares: _vectors(np.intp, 2))
constant(close_pairs_within, infer=lambda squares, count: _vectors(np.intp, 3))
constant(centre_of, infer=_centre_type)


def _finite_if_unused(points: Array, weights: Array) -> Array:
    """`weights` has a row for each point. One at infinity must not spoil the others' slopes."""
    is_used = np.any(weights != 0, axis=1)[:, None]
    return np.where(is_used | np.isfinite(points), points, 0.0)


def _squares_adjoint(g: Array, out: Array, a: Array, b: Array) -> Partials:
    if is_extreme(a, b):
        a, b = _finite_if_unused(a, g), _finite_if_unused(b, g.T)
    rows, columns = close_pairs(out)
    pulls = g[rows, columns][:, None] * (a[rows] - b[columns])
    far, centre = np.copy(g), centre_of(b)
    far[rows, columns] = 0.0
    a, b = a - centre, b - centre
    d_a = np.sum(far, axis=1)[:, None] * a - far @ b
    d_b = np.sum(far, axis=0)[:, None] * b - far.T @ a
    np.add.at(d_a, rows, pulls)
    np.add.at(d_b, columns, -pulls)
    return 2.0 * d_a, 2.0 * d_b


@general(squared_distances, operands=2, infer=_table_type, mixes=True, adjoint=_squares_adjoint)
def squares(d_a: Array, d_b: Array, out: Array, a: Array, b: Array) -> Partials:
    """Matrix products serve the distant pairs. They would cancel for close ones."""
    rows, columns = close_pairs(out)
    gaps, centre = a[rows] - b[columns], centre_of(b)
    a, b = a - centre, b - centre
    from_a = np.sum(a * d_a, axis=1)[:, None] - d_a @ b.T
    from_b = np.sum(b * d_b, axis=1) - a @ d_b.T
    from_a[rows, columns] = np.sum(gaps * d_a[rows], axis=1)
    from_b[rows, columns] = -np.sum(gaps * d_b[columns], axis=1)
    return 2.0 * from_a, 2.0 * from_b


def _within_adjoint(g: Array, out: Array, points: Array) -> Array:
    if is_extreme(points):
        points = _finite_if_unused(points, to_square(g)[: len(points)])
    close, rows, columns = close_pairs_within(out, len(points))
    pulls = g[close][:, None] * (points[rows] - points[columns])
    far, points = np.copy(g), points - centre_of(points)
    far[close] = 0.0
    weights = to_square(far)[: len(points), : len(points)]
    d_points = np.sum(weights, axis=1)[:, None] * points - weights @ points
    np.add.at(d_points, rows, pulls)
    np.add.at(d_points, columns, -pulls)
    return 2.0 * d_points


@general(
    squares_within, infer=lambda points: _vectors(float, 1)[0], mixes=True, adjoint=_within_adjoint
)
def condensed_squares(d_points: Array, out: Array, points: Array) -> Array:
    close, rows, columns = close_pairs_within(out, len(points))
    centred = points - centre_of(points)
    from_rows = np.sum(centred * d_points, axis=1)[:, None] - d_points @ centred.T
    change = to_condensed(from_rows + from_rows.T)
    gaps = points[rows] - points[columns]
    change[close] = np.sum(gaps * (d_points[rows] - d_points[columns]), axis=1)
    return 2.0 * change


@elementwise(unsquared, selects=True)
def root(out: Array, square: Array) -> Array:
    return slope_of_root(out)


@elementwise(slope_of_root)
def root_curvature(out: Array, root: Array) -> Array:
    return -2.0 * out * out


@elementwise(bounded_cosine)
def rounded_cosine(out: Array, cosine: Array) -> Array:
    return np.abs(cosine) < 1.001  # what rounding takes past the bounds still moves


@linear(to_square, infer=rearranged(_square_shape), mixes=True)
def square_form(g: Array, condensed: Array) -> Array:
    return to_condensed(g + g.T)


@linear(to_condensed, infer=rearranged(lambda _: (Symbol(),)), selects=True, mixes=True)
def condensed_form(g: Array, square: Array) -> Array:
    return np.triu(to_square(g))[: len(square), : len(square)]


@composite(distance.squareform)
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    if np.ndim(X) == 1 and force.lower() != "tovector":
        return to_square(X)
    if np.ndim(X) != 2 or force.lower() == "tomatrix" or np.shape(X)[0] != np.shape(X)[1]:
        raise ValueError("`X` must be a distance vector or a square matrix, as `force` says")
    if checks and (np.any(X != X.T) or np.any(np.diagonal(X) != 0)):
        raise ValueError("Distance matrix 'X' must be symmetric, with zeros on its diagonal.")
    return to_condensed(X)


def _weighted(terms: Array, w: Array) -> Array:
    return terms if w is None else terms * w


def _gaps(a: Array, b: Array) -> Array:
    return np.abs(a[:, None, :] - b)


def _sqeuclidean(a: Array, b: Array, w: Array = None) -> Array:
    if w is None:
        return squared_distances(a, b)
    return (a[:, None, :] - b) ** 2 @ w


def _euclidean(a: Array, b: Array, w: Array = None) -> Array:
    return unsquared(_sqeuclidean(a, b, w))


def _seuclidean(a: Array, b: Array, V: Array) -> Array:
    return _euclidean(a / np.sqrt(V), b / np.sqrt(V))


def _mahalanobis(a: Array, b: Array, VI: Array) -> Array:
    gaps = a[:, None, :] - b
    return unsquared(np.sum((gaps @ VI) * gaps, axis=2))


def _cityblock(a: Array, b: Array, w: Array = None) -> Array:
    return np.sum(_weighted(_gaps(a, b), w), axis=2)


def _chebyshev(a: Array, b: Array, w: Array = None) -> Array:
    found = np.max(_weighted(_gaps(a, b), None if w is None else w > 0), axis=2)
    if is_extreme(found):  # some versions skip a NaN
        options = {} if w is None else {"w": w}
        return confirmed(found, distance.cdist, a, b, "chebyshev", **options)
    return found


def _power_or_zero(base: Array, exponent: Array) -> Array:
    return np.where(base == 0, 0.0, (base + (base == 0)) ** exponent)


def _minkowski(a: Array, b: Array, p: Array = 2.0, w: Array = None) -> Array:
    if p <= 0:
        turn_down("`p` is not positive", distance.cdist, a, b, "minkowski", p=p)
        raise ValueError("p must be greater than 0")
    if math.isinf(p):
        return _chebyshev(a, b, w)
    gaps = a[:, None, :] - b
    powers = _power_or_zero(np.abs(gaps), p)
    if p == 2:  # the one power whose curvature at 0 is neither 0 nor infinite
        powers = np.where(gaps == 0, gaps * gaps, powers)
    return _power_or_zero(np.sum(_weighted(powers, w), axis=2), 1.0 / p)


def _cosine(a: Array, b: Array, w: Array = None) -> Array:
    squares = [np.sum(_weighted(p * p, w), axis=1, keepdims=True) for p in (a, b)]
    units = a / np.sqrt(squares[0]), b / np.sqrt(squares[1])
    found = 1.0 - bounded_cosine(_weighted(units[0], w) @ units[1].T)
    if w is not None and is_extreme(w):
        return declined(found, distance.cdist, a, b, "cosine", w=w)
    return found


def _correlation(a: Array, b: Array, w: Array = None) -> Array:
    if w is not None and not np.any(w):
        turn_down("all weights are 0", distance.cdist, a, b, "correlation", w=w)
    a, b = [p - np.average(p, axis=1, weights=w)[:, None] for p in (a, b)]
    return _cosine(a, b, w)


def _canberra(a: Array, b: Array, w: Array = None) -> Array:
    sizes = np.abs(a)[:, None, :] + np.abs(b)
    return np.sum(_weighted(_gaps(a, b) / (sizes + (sizes == 0)), w), axis=2)


def _braycurtis(a: Array, b: Array, w: Array = None) -> Array:
    return _cityblock(a, b, w) / _cityblock(a, -b, w)


def _jensenshannon(a: Array, b: Array) -> Array:
    p, q = (a / np.sum(a, axis=1, keepdims=True))[:, None, :], b / np.sum(b, axis=1, keepdims=True)
    middle = 0.5 * (p + q)
    left, right = [np.where(r == 0, 0.0, special.rel_entr(r, middle)) for r in (p, q)]
    found = unsquared(np.maximum(0.5 * np.sum(left + right, axis=2), 0.0))
    if is_extreme(a, b) or np.any(a < 0) or np.any(b < 0):
        return confirmed(found, distance.cdist, a, b, "jensenshannon")
    return found


_FORMULAS = (
    (("euclidean", "euclid", "eu", "e"), _euclidean),
    (("sqeuclidean", "sqeuclid", "sqe"), _sqeuclidean),
    (("seuclidean", "se", "s"), _seuclidean),
    (("mahalanobis", "mahal", "mah"), _mahalanobis),
    (("cityblock", "cblock", "cb", "c"), _cityblock),
    (("chebyshev", "chebychev", "cheby", "cheb", "ch"), _chebyshev),
    (("minkowski", "pnorm", "mi", "m"), _minkowski),
    (("cosine", "cos"), _cosine),
    (("correlation", "co"), _correlation),
    (("canberra",), _canberra),
    (("braycurtis",), _braycurtis),
    (("jensenshannon", "js"), _jensenshannon),
)
_COUNTS = ("hamming", "hamm", "ha", "h", "matching", "jaccard", "jacc", "ja", "j")
"""The metrics that count mismatches, and so have no slope."""


def _named_metric(sets: tuple[Array, ...], metric: str, given: dict[str, Any]) -> Array:
    """The distances from the first of the `sets` to the last."""
    options = {key: np.asarray(v) if key != "p" else v for key, v in given.items() if v is not None}
    if any([np.iscomplexobj(option) for option in options.values()]):
        raise NotImplementedError("its options must be real")
    if "w" in options and np.any(options["w"] < 0):
        raise ValueError("Input weights should be all non-negative")
    for names, formula in _FORMULAS:
        if metric.lower() in names:
            if formula is _seuclidean and "V" not in options:
                options["V"] = np.var(np.concatenate(sets), axis=0, ddof=1)
            if formula is _mahalanobis and "VI" not in options:
                options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(np.concatenate(sets).T)))
            return formula(sets[0], sets[-1], **options)
    if metric.lower() not in _COUNTS:
        raise NotImplementedError("this metric is meant for booleans")
    if given:
        raise NotImplementedError("this metric has no derivative in its weights")
    return constant_call(distance.cdist, sets[0], sets[-1], metric)


def _points(x: Array) -> Array:
    if np.ndim(x) != 2:
        raise ValueError("The points must be given as a 2-dimensional array.")
    if np.iscomplexobj(x):
        raise NotImplementedError("the points must be real")
    return np.asarray(x, np.float64)


@composite(distance.cdist)
def cdist(XA: Array, XB: Array, metric: Any = "euclidean", **kwargs: Any) -> Array:
    a, b = _points(XA), _points(XB)
    if np.shape(a)[1] != np.shape(b)[1]:
        raise ValueError("XA and XB must have the same number of columns.")
    if isinstance(metric, str):
        return _named_metric((a, b), metric, kwargs)
    table = np.zeros((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            table[i, j] = metric(XA[i], XB[j], **kwargs)
    return table


@composite(distance.pdist)
def pdist(X: Array, metric: Any = "euclidean", **kwargs: Any) -> Array:
    points = _points(X)
    if isinstance(metric, str) and metric in ("euclidean", "sqeuclidean") and not kwargs:
        squares = squares_within(points)
        return unsquared(squares) if metric == "euclidean" else squares
    if isinstance(metric, str):
        return to_condensed(_named_metric((points,), metric, kwargs))
    table = np.zeros((len(points), len(points)))
    for i in range(len(points)):
        for j in range(i + 1, len(points)):
            table[i, j] = metric(X[i], X[j], **kwargs)
    return to_condensed(table)


@composite(spatial.distance_matrix)
def distance_matrix(x: Array, y: Array, p: Array = 2, threshold: int = 1000000) -> Array:
    """`threshold` only bounds SciPy's memory."""
    if isinstance(p, int) and p == 2:
        return cdist(x, y)
    if p <= 0:
        turn_down("`p` is not positive", spatial.distance_matrix, x, y, p)
    return cdist(x, y, "minkowski", p=p)
