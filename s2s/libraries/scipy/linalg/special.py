"""`scipy.linalg`: matrices that are made from vectors, and products and solves with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Value
from s2s.ir.primitive import Function
from s2s.ir.types import Number
from s2s.libraries.scipy.linalg.stacks import require_known_rank, require_single
from s2s.libraries.scipy.linalg.systems import as_matrix, checked
from s2s.rules.numpy.linalg_solving import define_solver
from s2s.rules.numpy.matrices import floating
from s2s.rules.queries import conj
from s2s.rules.registry import Array, composite, observed, optional
from s2s.rules.shapes import typed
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
    rows = _windows(_joined(c[..., ::-1], r[..., 1:]), r.shape[-1])
    return rows[..., : c.shape[-1], :][..., ::-1, :].copy()  # an empty `r` gives one too many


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


@composite(linalg.fiedler)
def fiedler(a: Array) -> Array:
    require_known_rank(1, a)
    return np.abs(_vector(a)[..., None] - _vector(a)[..., None, :])


@composite(linalg.block_diag)
def block_diag(*arrs: Any) -> Array:
    require_known_rank(2, *arrs)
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


@composite(optional(linalg, "kron"))
def kron(a: Array, b: Array) -> Array:
    require_single(2, a, b)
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
    if x.ndim > 2:
        raise NotImplementedError("a stack of right-hand sides")
    if len(x) != len(r):
        raise ValueError("x must be a vector or a matrix, with a row for each entry of r")
    circle = np.concatenate([c, r[:0:-1]]).astype(np.result_type(c, r, np.float64))
    x = np.asarray(x, np.result_type(x, np.float64))
    product = np.fft.ifft(np.fft.fft(circle) * np.fft.fft(x.T, len(circle))).T[: len(c)]
    return product if np.iscomplexobj(circle) or np.iscomplexobj(x) else product.real
