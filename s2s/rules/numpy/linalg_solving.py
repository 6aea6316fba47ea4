"""`numpy.linalg`: linear systems, inverses, determinants and Cholesky factors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2s.ir.nodes import Value, made_by
from s2s.ir.types import Dims, Number, Symbol, broadcast
from s2s.rules.confirming import (
    is_extreme,
)
from s2s.rules.masked_nans import zero_if_unused
from s2s.rules.numpy.matrices import (
    dagger,
    floating,
    half_triangle,
    hermitian_from,
    like_first,
    matrix_axes,
    per_matrix,
    real_of,
    times_matrices,
)
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, constant, general
from s2s.rules.shapes import same_shape, typed
from s2s.runtime.helpers import guarded_mul
from s2s.runtime.linalg import (
    around_singular,
    cholesky_adjoint,
    cofactors,
    half_lower,
    inverse_or_nan,
    slogdet,
    solve_factor,
)

SlogdetResult: Any = type(np.linalg.slogdet(np.eye(1)))

# Linear systems. These helpers take the solver, so that SciPy's rules share them.


def solution_shape(a: Value, b: Value, *_: Any, **__: Any) -> Dims | None:
    left, right = a.number.shape, b.number.shape
    if not left or not right:
        return None
    stack = broadcast([left[:-2], right[:-2]])
    assert stack is not None
    return (*stack, *right[-2:])


SOLVER: dict[str, Any] = {"operands": 2, "mixes": True, "core_axes": 2, "shape": solution_shape}


def apply_to_columns(solver: Any, a: Array, columns: Array, b: Array) -> Array:
    """`solver(a, columns)`, for columns in the shape of the solution for `b`."""
    if np.ndim(b) == 1 and np.ndim(a) > 2:
        return solver(a, columns[..., None])[..., 0]
    return solver(a, columns)


def times_solution(a: Array, x: Array, b: Array) -> Array:
    return apply_to_columns(np.matmul, a, x, b)


def outer_with_solution(d_b: Array, x: Array, b: Array) -> Array:
    """The adjoint of the matrix of a system, from that of its right-hand side."""
    if np.ndim(b) > 1:
        return -d_b @ dagger(x)
    if np.ndim(x) == 1:
        return -d_b[:, None] * conj(x)
    return -d_b[..., None] * conj(x)[..., None, :]


def define_solver(solver: Any, **properties: Any) -> None:
    def adjoint(g: Array, out: Array, a: Array, b: Array) -> Pair:
        if np.iscomplexobj(out) and is_extreme(a):  # complex arithmetic makes NaN of infinity
            a = np.where(np.isinf(a), np.finfo(np.real(out).dtype).max ** 0.4, a)
        d_b = apply_to_columns(solver, dagger(a), g, b)
        d_b = zero_if_unused(d_b, g, np.ndim(g) - min(np.ndim(b), 2))
        return outer_with_solution(d_b, out, b), d_b

    def tangent(d_a: Array, d_b: Array, out: Array, a: Array, b: Array) -> Pair:
        return apply_to_columns(solver, a, -times_solution(d_a, out, b), b), solver(a, d_b)

    general(solver, adjoint=adjoint, **SOLVER, **properties)(tangent)


def _is_factor(a: Value) -> bool:
    view = made_by(a, np.transpose, np.swapaxes, np.conj)
    return _is_factor(view.args[0]) if view else bool(made_by(a, np.linalg.cholesky))


define_solver(np.linalg.solve, accepts=lambda a, b: not _is_factor(a))
define_solver(solve_factor)


@composite(np.linalg.solve)
def solve_with_cholesky_factor(a: Array, b: Array) -> Array:
    return solve_factor(a, b)


def _inverse_adjoint(g: Array, out: Array, a: Array) -> Array:
    return -(dagger(out) @ g @ dagger(out))


@general(np.linalg.inv, inverse_or_nan, shape=same_shape, mixes=True, adjoint=_inverse_adjoint)
def inverse(d_a: Array, out: Array, a: Array) -> Array:
    return -(out @ d_a @ out)


@composite(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array, axes: Any = None) -> Array:
    if axes is not None:
        if not all([0 <= k < a.ndim for k in axes]):
            raise ValueError("`axes` must be counted from the first axis of `a`")
        last = tuple(range(a.ndim - len(axes), a.ndim))
        a = np.moveaxis(a, tuple(axes), last)
    shape = a.shape[b.ndim :]
    size = math.prod(shape)
    if a.size != size * size:
        raise np.linalg.LinAlgError("prod(a.shape[b.ndim:]) must equal prod(a.shape[:b.ndim])")
    return np.linalg.solve(a.reshape(size, size), b.ravel()).reshape(shape)


@composite(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    ind = literal(ind)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(a.reshape(math.prod(a.shape[ind:]), -1))
    return inverse.reshape((*a.shape[ind:], *a.shape[:ind]))


# Determinants


def _det_adjoint(g: Array, out: Array, a: Array) -> Array:
    return times_matrices(g, conj(cofactors(a, out)))


@general(np.linalg.det, shape=per_matrix, mixes=True, adjoint=_det_adjoint)
def det(d_a: Array, out: Array, a: Array) -> Array:
    return np.sum(cofactors(a, out) * d_a, axis=(-2, -1))


def _shifts_and_weights(a: Value) -> tuple[Number, Number]:
    stack, n, _ = matrix_axes(a)
    count, dtype = Symbol(), floating(a)
    ones = (1,) * (len(stack) + 2)
    return typed(dtype, (count, *stack, n, n)), typed(real_of(dtype), (count, *ones))


constant(around_singular, infer=_shifts_and_weights)


@general(cofactors, infer=like_first(1), mixes=True)
def cofactor_matrix(d_a: Array, out: Array, a: Array, det: Array) -> Array:
    shifts, weights = around_singular(a)
    regular = a + shifts
    inverse = inverse_or_nan(regular)
    trace = np.sum(inverse.mT * d_a, axis=(-2, -1), keepdims=True)
    change = times_matrices(np.linalg.det(regular), trace * inverse - inverse @ d_a @ inverse)
    return np.sum(weights * change, axis=0).mT


def _sign_and_logarithm(a: Value) -> tuple[Number, Number]:
    stack, dtype = matrix_axes(a)[0], floating(a)
    return typed(dtype, stack), typed(real_of(dtype), stack)


def _slogdet_adjoint(g: Pair, out: Pair, a: Array) -> Array:
    weight = g[1] + 1j * np.imag(g[0] * np.conj(out[0])) if np.iscomplexobj(a) else g[1]
    weight = weight if a.ndim == 2 else weight[..., None, None]
    return guarded_mul(weight, dagger(inverse_or_nan(a)))


@general(slogdet, infer=_sign_and_logarithm, mixes=True, adjoint=_slogdet_adjoint)
def sign_and_logarithm(d_a: Array, out: Pair, a: Array) -> Pair:
    change = np.sum(inverse_or_nan(a).mT * d_a, axis=(-2, -1))
    return (1j * change.imag * out[0], change.real) if np.iscomplexobj(a) else (None, change)


@composite(np.linalg.slogdet)
def named_slogdet(a: Array) -> Any:
    sign, logarithm = slogdet(a)
    # The sign jumps at a singular matrix, and this test makes that a tie.
    return SlogdetResult(sign * (np.isfinite(logarithm) | (sign != 0)), logarithm)


# Cholesky factors


def _whitened(factor: Array, hermitian: Array) -> Array:
    return half_lower(solve_factor(factor, dagger(solve_factor(factor, hermitian))))


def cholesky_change(d_a: Array, factor: Array, lower: bool) -> Array:
    """The tangent of the factor, in the triangle of `a` that it was made from."""
    low = factor if lower else dagger(factor)
    d_a = hermitian_from(d_a, lower)
    if np.isfinite(np.vdot(low, low)):
        change = low @ _whitened(low, d_a)
    else:  # the finite entries depend only on each other, but a solve would mix in the rest
        pivots = np.where(np.isinf(low), np.finfo(low.dtype).max ** 0.4, 1).astype(low.dtype)
        finite = np.where(np.isfinite(low), low, pivots * np.eye(low.shape[-1], dtype=bool))
        change = finite @ _whitened(finite, d_a) + (low - low)
    return change if lower else dagger(change)


def cholesky_pullback(g: Array, factor: Array, lower: bool) -> Array:
    if lower:
        return half_lower(2.0 * cholesky_adjoint(g, factor))
    return half_triangle(2.0 * cholesky_adjoint(dagger(g), dagger(factor)), False)


@general(
    np.linalg.cholesky,
    shape=same_shape,
    mixes=True,
    literal=("upper",),
    adjoint=lambda g, out, a, upper=False: cholesky_pullback(g, out, not upper),
)
def cholesky(d_a: Array, out: Array, a: Array, /, *, upper: bool = False) -> Array:
    return cholesky_change(d_a, out, not upper)


def _second_adjoint(h: Array, out: Array, g: Array, factor: Array) -> Pair:
    h = 0.5 * (h + dagger(h))
    inner = _whitened(factor, h)
    return factor @ inner, g @ dagger(inner) - 2.0 * out @ dagger(solve_factor(factor, h))


@general(cholesky_adjoint, operands=2, infer=like_first(2), mixes=True, adjoint=_second_adjoint)
def adjoint_of_cholesky(d_g: Array, d_factor: Array, out: Array, g: Array, factor: Array) -> Pair:
    inner = dagger(solve_factor(dagger(factor), dagger(half_lower(dagger(d_factor) @ g))))
    half = solve_factor(dagger(factor), 0.5 * inner - dagger(d_factor) @ out)
    return cholesky_adjoint(d_g, factor), half + dagger(half)
