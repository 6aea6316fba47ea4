"""Matrix and vector products."""

from __future__ import annotations

import operator

import numpy as np

from s2s.ir.nodes import Value
from s2s.ir.types import Dims, Number, Symbol
from s2s.rules.core.outputs import with_output
from s2s.rules.queries import conj, has_rank
from s2s.rules.registry import Array, composite, general, linear
from s2s.rules.shapes import array_type, multiplied, size_of
from s2s.runtime.helpers import matmul_left, matmul_right


@linear(
    operator.matmul,
    np.matmul,
    np.linalg.matmul,
    operands=2,
    mixes=True,
    core_axes=2,
    shape=multiplied,
)
def matmul(g: Array, a: Array, b: Array, /) -> tuple[Array, Array]:
    a, b = conj(a), conj(b)
    if not has_rank(a) or not has_rank(b):
        return matmul_left(g, a, b), matmul_right(g, a, b)
    if a.ndim == 1 and b.ndim == 1:
        return g * b, g * a
    if b.ndim == 1:
        return g[..., None] * b, a.T @ g if a.ndim == 2 else (g[..., None, :] @ a)[..., 0, :]
    if a.ndim == 1:
        return b @ g if b.ndim == 2 else (b @ g[..., None])[..., 0], a[:, None] * g[..., None, :]
    if b.ndim == 2 and a.ndim > 2:  # one product, instead of a stack of them to be summed
        rows = np.size(a) // max(a.shape[-1], 1)
        return g @ b.T, a.reshape(rows, a.shape[-1]).T @ g.reshape(rows, g.shape[-1])
    return g @ b.mT, a.mT @ g


def _are_vectors_or_matrices(a: Value, b: Value) -> bool:
    return a.number.rank in (1, 2) and b.number.rank in (1, 2)


@linear(
    np.dot, operands=2, mixes=True, core_axes=2, shape=multiplied, accepts=_are_vectors_or_matrices
)
def dot(g: Array, a: Array, b: Array) -> tuple[Array, Array]:
    return matmul(g, a, b)


@composite(np.dot)
def dot_of_any_rank(a: Array, b: Array, out: Array = None) -> Array:
    if out is not None:  # older versions of NumPy have no signature that tells its position
        return with_output(np.dot, out, a, b)
    a, b = np.asarray(a), np.asarray(b)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b
    if np.ndim(b) <= 2:
        return a @ b
    return np.tensordot(a, b, (-1, -2))


@linear(np.vdot, operands=2, shape=lambda a, b: ())
def vdot(g: Array, a: Array, b: Array, /) -> tuple[Array, Array]:
    return np.reshape(conj(g) * b, np.shape(a)), np.reshape(g * a, np.shape(b))


def _outer(a: Value, b: Value) -> Dims:
    return tuple(Symbol() if v.number.shape is None else size_of(v.number.shape) for v in (a, b))


@linear(np.outer, np.linalg.outer, operands=2, shape=_outer)
def outer(g: Array, a: Array, b: Array) -> tuple[Array, Array]:
    d_a, d_b = g @ np.ravel(conj(b)), np.ravel(conj(a)) @ g
    return np.reshape(d_a, np.shape(a)), np.reshape(d_b, np.shape(b))


def _any_rank(*operands: Value) -> Number:
    return array_type(np.result_type(*(v.number.dtype for v in operands)), None)


def _left_adjoint(h: Array, out: Array, g: Array, a: Array, b: Array) -> Array:
    g, b = conj(g), conj(b)
    if a.ndim == 1 and b.ndim > 1:  # `h` is a stack of vectors
        return (h[..., None, :] @ b)[..., 0, :], None, h[..., None] * g[..., None, :]
    return h @ b, None, matmul_right(g, h, b)


def _right_adjoint(h: Array, out: Array, g: Array, a: Array, b: Array) -> Array:
    g, a = conj(g), conj(a)
    if b.ndim == 1 and a.ndim > 1:
        return (a @ h[..., None])[..., 0], g[..., None] * h[..., None, :], None
    return a @ h, matmul_left(g, a, h), None


def _lacks_a_rank(*operands: Value) -> bool:
    return any(value.number.rank is None for value in operands)


composite(matmul_left)(matmul_left)
composite(matmul_right)(matmul_right)


@general(
    matmul_left,
    accepts=_lacks_a_rank,
    operands=3,
    mixes=True,
    infer=_any_rank,
    adjoint=_left_adjoint,
)
def left(d_g: Array, d_a: Array, d_b: Array, out: Array, g: Array, a: Array, b: Array) -> Array:
    return matmul_left(d_g, a, b), None, matmul_left(g, a, d_b)


@general(
    matmul_right,
    accepts=_lacks_a_rank,
    operands=3,
    mixes=True,
    infer=_any_rank,
    adjoint=_right_adjoint,
)
def right(d_g: Array, d_a: Array, d_b: Array, out: Array, g: Array, a: Array, b: Array) -> Array:
    return matmul_right(d_g, a, b), matmul_right(g, d_a, b), None
