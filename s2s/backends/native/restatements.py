"""Functions that have no translation, restated in terms of those that have one.

Each is plain NumPy, which the specialiser compiles, and loops are welcome. It must leave its
arguments as they are. `NotImplementedError` leaves the call to NumPy, and any error at run time
makes the kernel give up.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from s2s.rules.queries import literal
from s2s.runtime import elementary, groups, lanes, polynomials, recurrences, segments

F = TypeVar("F", bound=Callable[..., Any])
_RESTATEMENTS: dict[Any, Callable[..., Any]] = {}


def restates(*functions: Any) -> Callable[[F], F]:
    """A helper whose module imports SciPy is given by its name."""

    def register(restatement: F) -> F:
        _RESTATEMENTS.update(dict.fromkeys(functions, restatement))
        return restatement

    return register


def restatement_of(fn: Any) -> Callable[..., Any] | None:
    name = f"{getattr(fn, '__module__', '')}.{getattr(fn, '__name__', '')}"
    return _RESTATEMENTS.get(fn) or _RESTATEMENTS.get(name)


def _real(rank: int, *operands: Any) -> None:
    for operand in operands:
        if np.ndim(operand) != rank or np.iscomplexobj(operand):
            raise NotImplementedError


def check(condition: Any) -> None:
    if not condition:
        raise ValueError


# Checks


@restates(lanes.require)
def _require(holds: Any) -> None:
    check(np.all(holds))


@restates(lanes.require_finite, "s2s.runtime.lapack.require_finite")
def _require_finite(a: Any) -> None:
    check(np.all(np.isfinite(a)))


@restates(lanes.require_small)
def _require_small(*factors: Any) -> None:
    for factor in factors:
        check(np.all(abs(factor) < 2**31))


@restates(lanes.require_exact)
def _require_exact(*numbers: Any) -> None:
    for number in numbers:
        check(np.all((abs(number) < 2**53) | ~np.isfinite(number)))


# Ranges and patterns


@restates(np.linspace)
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    _real(0, start, stop)
    check(num > 1)
    found = np.arange(num) * ((stop - start) / (num - 1 if endpoint else num)) + start
    if endpoint:
        found[-1] = stop
    return found


@restates(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    first, last = (0, start) if stop is None else (start, stop)
    _real(0, first, last, step)
    return first + np.arange(math.ceil((last - first) / step)) * ((first + step) - first)


@restates(np.tri)
def _tri(N: int, M: Any = None, k: int = 0, dtype: Any = None) -> Any:
    return np.arange(N)[:, None] + k >= np.arange(N if M is None else M)


@restates(np.tril)
def _tril(m: Any, k: int = 0) -> Any:
    return np.where(_tri(m.shape[-2], m.shape[-1], k), m, False)


@restates(np.triu)
def _triu(m: Any, k: int = 0) -> Any:
    return np.where(_tri(m.shape[-2], m.shape[-1], k - 1), False, m)


# Entry by entry


@restates(np.isposinf)
def _isposinf(x: Any) -> Any:
    _real(np.ndim(x), x)
    return x == np.inf


@restates(np.isneginf)
def _isneginf(x: Any) -> Any:
    return _isposinf(-x)


@restates(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return ((np.abs(a - b * 1.0) <= atol + rtol * np.abs(b)) & np.isfinite(b)) | (a == b)


@restates(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.all(_isclose(a, b, rtol, atol))


@restates(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    check(np.shape(a1) == np.shape(a2))
    return np.all(a1 == a2)


@restates(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0) -> Any:
    check(not np.any(np.isinf(x)))
    _real(np.ndim(x), x)
    return np.where(x == x, x, nan)


@restates(np.add.outer)
def _sums(a: Any, b: Any) -> Any:
    return np.asarray(a)[(...,) + (None,) * np.ndim(b)] + np.asarray(b)


@restates(np.subtract.outer)
def _differences(a: Any, b: Any) -> Any:
    return np.asarray(a)[(...,) + (None,) * np.ndim(b)] - np.asarray(b)


@restates(np.multiply.outer)
def _products(a: Any, b: Any) -> Any:
    return np.asarray(a)[(...,) + (None,) * np.ndim(b)] * np.asarray(b)


@restates("s2s.runtime.distributions.nan_unless")
def _nan_unless(is_valid: Any, x: Any) -> Any:
    return np.where(is_valid, x, np.nan)


@restates("s2s.runtime.distributions.impossible_where")
def _impossible_where(is_outside: Any, log_p: Any) -> Any:
    return np.where(is_outside, -np.inf, log_p)


@restates(polynomials.horner)
def _horner(p: Any, x: Any) -> Any:
    total = np.zeros(np.shape(x), np.result_type(p, x))
    for coefficient in p:
        total = total * x + coefficient
    return total


@restates(elementary.cross_product)
def _cross_product(a: Any, b: Any) -> Any:
    first = a[..., 1] * b[..., 2] - a[..., 2] * b[..., 1]
    found = np.empty((*np.shape(first), 3), np.result_type(a, b))
    found[..., 0] = first
    found[..., 1] = a[..., 2] * b[..., 0] - a[..., 0] * b[..., 2]
    found[..., 2] = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return found


# Reductions


@restates(np.trace)
def _trace(a: Any, offset: int = 0) -> Any:
    return np.sum(np.diagonal(a, offset), axis=-1)


@restates(np.ptp)
def _ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis=axis) - np.min(a, axis=axis)


@restates(np.var)
def _var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    _real(np.ndim(a), a)
    centre = np.mean(a, axis=axis, keepdims=True)
    count = np.size(a) // np.size(centre) - ddof
    check(count > 0)
    return np.sum((a - centre) ** 2, axis=axis, keepdims=keepdims) / count


@restates(np.std)
def _std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


@restates("s2s.runtime.special.largest_exponent")
def _largest_exponent(a: Any, axis: Any = None) -> Any:
    top = np.max(np.real(a), axis=axis, keepdims=True)
    return np.where(np.isfinite(top), top, 0)


@restates("s2s.runtime.special.log_sum_exp")
def _log_sum_exp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = _largest_exponent(a, axis)
    total = np.log(np.sum(np.exp(a - top), axis=axis, keepdims=True)) + top
    return np.sum(total, axis=axis, keepdims=keepdims)  # which only drops the axes


@restates("s2s.runtime.special.weights_of")
def _weights_of(x: Any, axis: Any = None) -> Any:
    terms = np.exp(x - _largest_exponent(x, axis))
    total = np.sum(terms, axis=axis, keepdims=True)
    return terms / (total + (total == 0))


@restates("scipy.special._logsumexp.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@restates(groups.bin_numbers)
def _bin_numbers(sample: Any, edges: Any) -> Any:
    count = len(edges) - 1
    check(count > 0)
    bins, scale = np.empty(len(sample), np.int64), count / (np.float64(edges[-1]) - edges[0])
    for k in range(len(sample)):
        value = sample[k]
        guess = (value - edges[0]) * scale
        found = int(guess) if 0 <= guess < count else 0
        if not edges[found] <= value < edges[found + 1]:  # edges are mostly even
            found = _bisected(edges, value, True) - 1 - int(value == edges[-1])
        bins[k] = count if found < 0 else found
    return bins


@restates(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    check(np.min(x) >= 0 and minlength >= 0 and (weights is None or len(weights) == len(x)))
    found = np.zeros(max(int(np.max(x)) + 1, minlength))
    for k in range(len(x)):
        found[x[k]] += 1.0 if weights is None else weights[k]
    return found


# Along an axis


@restates(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if literal(n) != 1:
        raise NotImplementedError
    rows = np.swapaxes(a, axis, 0)
    return np.swapaxes(rows[1:] - rows[:-1], axis, 0)


@restates(np.cumprod)
def _cumprod(a: Any, axis: Any = None) -> Any:
    rows = (np.ravel(a) if axis is None else np.swapaxes(a, axis, 0)) * 1
    if rows.dtype.kind not in "fc":
        raise NotImplementedError
    for k in range(1, len(rows)):
        rows[k] *= rows[k - 1]
    return rows if axis is None else np.swapaxes(rows, axis, 0)


@restates(recurrences.shifted)
def _shifted(a: Any, axis: int, fill: float) -> Any:
    found = np.empty_like(a)
    rows = np.swapaxes(found, axis, 0)
    rows[0], rows[1:] = fill, np.swapaxes(a, axis, 0)[:-1]
    return found


@restates(recurrences.product_of_others)
def _product_of_others(a: Any, product: Any, axis: Any) -> Any:
    """NumPy's own code takes over at a zero."""
    check(np.all((np.abs(product) > 1e-30) & (np.abs(product) < 1e30)))
    return product / a


@restates("s2s.runtime.fourier.scale_part")
def _scale_part(a: Any, factor: float, start: int, stop: int, axis: int) -> Any:
    found = a * 1.0
    np.swapaxes(found, axis, 0)[start:stop] *= factor
    return found


@restates(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    _real(1, a, v)
    short, long = min(len(a), len(v)), max(len(a), len(v))
    check(short > 0)
    start = {"full": 0, "same": (short - 1) // 2, "valid": short - 1}[literal(mode)]
    return _convolution_window(
        a, v, start, long if mode == "same" else long + short - 1 - 2 * start
    )


@restates(segments.convolution_window)
def _convolution_window(a: Any, v: Any, start: int, count: int) -> Any:
    _real(1, a, v)
    found = np.zeros(count, np.result_type(a, v))
    for k in range(count):
        for j in range(max(start + k + 1 - len(a), 0), min(start + k + 1, len(v))):
            found[k] += a[start + k - j] * v[j]
    return found


@restates(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    if literal(mode) == "same":
        raise NotImplementedError
    return _convolve(a, v[::-1], mode)


# Searches


def _bisected(a: Any, x: Any, is_right: bool) -> int:
    check(x == x)
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if a[middle] <= x if is_right else a[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@restates(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    _real(1, a)
    _real(np.ndim(v), v)
    is_right = {"left": False, "right": True}[literal(side)]
    if np.ndim(v) == 0:
        return _bisected(a, v, is_right)
    check(np.all(a[1:] >= a[:-1]))  # or NumPy's answer depends on the order of `v`
    flat, found = np.ravel(v), np.empty(np.size(v), np.int64)
    for k in range(len(flat)):
        found[k] = _bisected(a, flat[k], is_right)
    return found.reshape(np.shape(v))


@restates(segments.segment_of)
def _segment_of(x: Any, knots: Any) -> Any:
    last = len(knots) - 1
    check(np.all(knots[1:] >= knots[:-1]) and knots[0] > -np.inf)
    is_closed = knots[last - 1] < knots[last] < np.inf
    upper = _searchsorted(knots, x, "right") - (is_closed & (x == knots[last]))
    return np.maximum(upper - 1, 0), np.minimum(upper, last)


@restates(np.interp)
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    _real(1, xp, fp)
    check(len(xp) == len(fp) and np.all(xp[1:] >= xp[:-1]))
    upper = _searchsorted(xp, x, "right")
    low, high = np.maximum(upper - 1, 0), np.minimum(upper, len(xp) - 1)
    start, run = np.float64(1) * fp[low], np.float64(1) * xp[high] - xp[low] + (low == high)
    found = (fp[high] - start) / run * (np.float64(1) * x - xp[low]) + start
    check(np.all(np.isfinite(found)))
    return found


# Sparse matrices


@restates("s2s.runtime.sparse.sparse_dot")
def _sparse_dot(data: Any, x: Any, layout: Any, transposed: bool = False) -> Any:
    form, shape, *index = layout
    m, n = shape[::-1] if literal(transposed) else shape
    check(len(x) == n)
    y = np.zeros((m, *x.shape[1:]), np.result_type(data, x))
    if literal(form) == "coo":
        for k in range(len(data)):
            y[index[1 if transposed else 0][k]] += data[k] * x[index[0 if transposed else 1][k]]
    elif form == "dia":
        for d in range(len(data)):
            offset = int(index[0][d])
            for j in range(max(offset, 0), min(shape[0] + offset, shape[1], data.shape[1])):
                row, column = (j, j - offset) if transposed else (j - offset, j)
                y[row] += data[d, j] * x[column]
    elif form in ("csr", "csc"):
        for i in range(len(index[1]) - 1):
            for k in range(index[1][i], index[1][i + 1]):
                row, column = (
                    (i, index[0][k]) if (form == "csr") != transposed else (index[0][k], i)
                )
                y[row] += data[k] * x[column]
    else:
        raise NotImplementedError
    return y
