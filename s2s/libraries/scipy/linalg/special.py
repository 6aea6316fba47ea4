"""`scipy.linalg`: matrices that are made from vectors, and products and solves with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Value
from s2s.ir.primitive import Function
from s2s.ir.types import Number
from s2s.libraries.scipy.linalg.systems import as_matrix, checked
from s2s.rules.numpy.linalg_solving import define_solver
from s2s.rules.numpy.matrices import floating
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, composite, observed, optional
from s2s.rules.shapes import typed
from s2s.runtime.fourier import resized
from s2s.runtime.lapack import toeplitz_solve


def _vector(a: Array) -> Array:
    return a if np.ndim(a) else np.reshape(a, 1)


def _joined(first: Array, second: Array) -> Array:
    """Two stacks of vectors, end to end."""
    if first.ndim > 1 or second.ndim > 1:
        stack = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
        first = np.broadcast_to(first, (*stack, first.shape[-1]))
        second = np.broadcast_to(second, (*stack, second.shape[-1]))
    return np.concatenate([first, second], -1)


def _windows(line: Array, width: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(line, width, -1)


def _reader(function: Function) -> Function:
    """How it reads an array with several axes: older versions of SciPy flatten it."""
    return _vector if observed(function, np.ones((1, 1))).ndim > 2 else np.ravel


_TOEPLITZ_LINE, _CIRCULANT_LINE = _reader(linalg.toeplitz), _reader(linalg.circulant)


def _toeplitz(c: Array, r: Array) -> Array:
    return _windows(_joined(c[..., ::-1], r[..., 1:]), r.shape[-1])[..., ::-1, :].copy()


@composite(linalg.toeplitz)
def toeplitz(c: Array, r: Array = None) -> Array:
    c = _TOEPLITZ_LINE(c)
    return _toeplitz(c, conj(c) if r is None else _TOEPLITZ_LINE(r))


@composite(linalg.hankel)
def hankel(c: Array, r: Array = None) -> Array:
    if np.ndim(c) > 1 or (r is not None and np.ndim(r) > 1):
        raise NotImplementedError("versions of SciPy differ on what several axes mean here")
    r = np.zeros_like(c) if r is None else r
    return _windows(_joined(c, r[1:]), len(r)).copy()


@composite(linalg.circulant)
def circulant(c: Array) -> Array:
    c = _CIRCULANT_LINE(c)
    return _toeplitz(c, np.roll(c[..., ::-1], 1, -1))


@composite(linalg.convolution_matrix)
def convolution_matrix(a: Array, n: int, mode: str = "full") -> Array:
    if n <= 0 or mode not in ("full", "valid", "same"):
        raise ValueError("n must be positive, and mode 'full', 'valid' or 'same'")
    m = a.shape[-1]
    full = _toeplitz(resized(a, m + n - 1, -1), np.zeros(n, a.dtype))
    rows = m + n - 1 if mode == "full" else max(m, n) if mode == "same" else abs(m - n) + 1
    start = (m + n - 1 - rows) // 2
    return full[..., start : start + rows, :]


def _with_first_row(row: Array, below: Array) -> Array:
    """The matrix with this first row, and this diagonal below the main one."""
    n = row.shape[-1]
    result = np.zeros((*row.shape, n), np.result_type(row, below))
    result[..., 0, :] = row
    result[..., np.arange(1, n), np.arange(n - 1)] = below
    return result


def _monic(a: Array) -> Array:
    """The negated coefficients of a polynomial after the first, divided by that."""
    if np.any(a[..., 0] == 0):
        raise ValueError("The first coefficient(s) of `a` must not be zero.")
    return -a[..., 1:] / a[..., :1]


@composite(linalg.companion)
def companion(a: Array) -> Array:
    if a.shape[-1] < 2:
        raise ValueError("The length of `a` along the last axis must be at least 2.")
    return _with_first_row(_monic(a), 1)


@composite(linalg.leslie)
def leslie(f: Array, s: Array) -> Array:
    f, s = _vector(f), _vector(s)
    if f.shape[-1] != s.shape[-1] + 1 or s.shape[-1] == 0:
        raise ValueError("s must be one shorter than f, and not empty")
    return _with_first_row(f, s)


@composite(linalg.fiedler)
def fiedler(a: Array) -> Array:
    return np.abs(_vector(a)[..., None] - _vector(a)[..., None, :])


@composite(linalg.fiedler_companion)
def fiedler_companion(a: Array) -> Array:
    entries = _monic(a)
    n = entries.shape[-1]
    k = np.arange(n)
    # The coefficients zigzag along the diagonal, and the ones lie two places from it.
    result = np.zeros((*entries.shape, n), entries.dtype)
    result[..., k - k % 2, np.maximum(k - 1 + k % 2, 0)] = entries
    result[..., k[:-2:2], k[2::2]] = 1.0
    result[..., k[1::2], np.maximum(k[1::2] - 2, 0)] = 1.0
    return result


@composite(linalg.block_diag)
def block_diag(*arrs: Any) -> Array:
    blocks = [as_matrix(np.asarray(block)) for block in arrs]
    stack = np.broadcast_shapes(*[block.shape[:-2] for block in blocks])
    shape = [sum([block.shape[axis] for block in blocks]) for axis in (-2, -1)]
    result = np.zeros((*stack, *shape), np.result_type(*blocks))
    top, left = 0, 0
    for block in blocks:
        bottom, right = top + block.shape[-2], left + block.shape[-1]
        result[..., top:bottom, left:right] = block
        top, left = bottom, right
    return result


@composite(linalg.diagsvd)
def diagsvd(s: Array, M: int, N: int) -> Array:
    if s.shape[-1] != min(M, N):
        raise ValueError("Length of s must be M or N.")
    result, k = np.zeros((*s.shape[:-1], M, N), s.dtype), np.arange(s.shape[-1])
    result[..., k, k] = s
    return result


@composite(linalg.khatri_rao)
def khatri_rao(a: Array, b: Array) -> Array:
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("The number of columns for both arrays should be equal.")
    products = a[..., None, :] * b[..., None, :, :]
    return products.reshape((*products.shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1]))


@composite(optional(linalg, "kron"))
def kron(a: Array, b: Array) -> Array:
    return np.kron(a, b)


def _column_and_row(c_or_cr: Any, check_finite: bool) -> tuple[Array, Array]:
    is_pair = isinstance(c_or_cr, tuple)
    c = checked(np.asarray(c_or_cr[0] if is_pair else c_or_cr), check_finite)
    r = checked(np.asarray(c_or_cr[1]), check_finite) if is_pair else conj(c)
    if c.ndim != 1 or r.ndim != 1:
        raise NotImplementedError("a stack of Toeplitz matrices")
    return c, r


def _in_double(a: Value, b: Value) -> Number:
    return typed(np.result_type(floating(a, b), np.float64), b.number.shape or ())


define_solver(toeplitz_solve, infer=_in_double)


@composite(linalg.solve_toeplitz)
def solve_toeplitz(c_or_cr: Any, b: Array, check_finite: bool = True) -> Array:
    if b.ndim > 2:
        raise NotImplementedError("a stack of right-hand sides")
    matrix = _toeplitz(*_column_and_row(c_or_cr, check_finite))
    return toeplitz_solve(matrix, checked(b, check_finite))


@composite(linalg.matmul_toeplitz)
def matmul_toeplitz(
    c_or_cr: Any, x: Array, check_finite: bool = False, workers: Any = None
) -> Array:
    c, r = _column_and_row(c_or_cr, check_finite)
    x = checked(x, check_finite)
    if x.ndim > 2 or len(x) != len(r):
        raise ValueError("x must be a vector or a matrix, with a row for each entry of r")
    circle = np.concatenate([c, r[:0:-1]]).astype(np.result_type(c, r, np.float64))
    x = np.asarray(x, np.result_type(x, np.float64))
    product = np.fft.ifft(np.fft.fft(circle) * np.fft.fft(x.T, len(circle))).T[: len(c)]
    return product if np.iscomplexobj(circle) or np.iscomplexobj(x) else product.real


@composite(linalg.solve_circulant)
def solve_circulant(
    c: Array,
    b: Array,
    singular: str = "raise",
    tol: Any = None,
    caxis: int = -1,
    baxis: int = 0,
    outaxis: int = 0,
) -> Array:
    if c.shape[caxis] != b.shape[baxis]:
        raise ValueError("Shapes of c and b are incompatible")
    gains = np.fft.fft(np.moveaxis(c, caxis, -1))
    if tol is None:
        tol = np.max(np.abs(gains), -1, keepdims=True) * c.shape[caxis] * np.finfo(float).eps
    is_lost = np.abs(gains) <= tol
    if singular == "raise" and np.any(is_lost):
        raise np.linalg.LinAlgError("near singular circulant matrix.")
    ratios = np.fft.fft(np.moveaxis(b, baxis, -1)) / np.where(is_lost, 1.0, gains)
    x: Array = np.fft.ifft(np.where(is_lost, 0.0, ratios))
    x = x if np.iscomplexobj(c) or np.iscomplexobj(b) else x.real
    return np.moveaxis(x, -1, literal(outaxis))
