"""`scipy.linalg`: functions of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Kind, Number, broadcast, number
from s2s.libraries.scipy.linalg.stacks import as_from_loop
from s2s.libraries.scipy.linalg.systems import as_matrix, checked
from s2s.rules.confirming import (
    is_extreme,
    turn_down,
    vet,
)
from s2s.rules.numpy.matrices import floating, matrix_axes
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, general, observed
from s2s.rules.shapes import constant_of, typed
from s2s.runtime.lapack import matrix_slope, principal_root, sylvester

MATRICES: dict[str, Any] = {"mixes": True, "core_axes": 2}


def stacked_type(like: Value, *operands: Value) -> Number:
    """Matrices in the shape of `like`, in the stack and the dtype that all operands make."""
    stack = broadcast([matrix_axes(operand)[0] for operand in (like, *operands)]) or ()
    return typed(floating(like, *operands), (*stack, *matrix_axes(like)[1:]))


def _is_matrix(a: Value) -> bool:
    return (a.number.rank or 0) > 1


def _real_or_complex(a: Value) -> Number:
    found = stacked_type(a)
    as_complex = Kind("array", np.result_type(found.dtype, np.complex64), found.rank)
    return number([*found.kinds, as_complex], found.shape)


def _slope_type(a: Value, e: Value, name: Tree) -> Number:
    found = stacked_type(a, e)
    dtype = np.result_type(found.dtype, 1j if constant_of(name) == "logm" else 1.0)
    return typed(dtype, found.shape or ())


def _pulled_back(a: Array, g: Array, name: str) -> Array:
    # Conjugating `a` instead would take it to the other side of a branch cut.
    return conj(matrix_slope(a.mT, conj(g), name))


def _second_slope(a: Array, e: Array, f: Array, name: str) -> Array:
    n, zeros = a.shape[-1], np.zeros_like(a + e + f)
    a, e, f = a + zeros, e + zeros, f + zeros
    block = np.concatenate([np.concatenate([a, e], -1), np.concatenate([zeros, a], -1)], -2)
    both = np.concatenate([np.concatenate([f, zeros], -1), np.concatenate([zeros, f], -1)], -2)
    return matrix_slope(block, both, name)[..., :n, n:]


def _slope_adjoint(g: Array, out: Array, a: Array, e: Array, name: str) -> Pair:
    return conj(_second_slope(a.mT, e.mT, conj(g), name)), _pulled_back(a, g, name)


@general(matrix_slope, operands=2, infer=_slope_type, adjoint=_slope_adjoint, **MATRICES)
def slope_tangent(d_a: Array, d_e: Array, out: Array, a: Array, e: Array, name: str) -> Pair:
    return _second_slope(a, e, d_a, name), matrix_slope(a, d_e, name)


@general(
    linalg.expm,
    infer=stacked_type,
    accepts=_is_matrix,
    adjoint=lambda g, out, a: _pulled_back(a, g, "expm"),
    **MATRICES,
)
def expm_tangent(d_a: Array, out: Array, a: Array, /) -> Array:
    return matrix_slope(a, d_a, "expm")


@composite(linalg.expm)
def expm(A: Array) -> Array:
    return linalg.expm(as_matrix(A))


@general(
    linalg.logm,
    infer=_real_or_complex,
    adjoint=lambda g, out, a: _pulled_back(a, g, "logm"),
    **MATRICES,
)
def logm_tangent(d_a: Array, out: Array, A: Array) -> Array:
    return matrix_slope(A, d_a, "logm")


@composite(linalg.logm)
def logm(A: Array, disp: bool = True) -> Any:
    log = linalg.logm(A)
    if literal(disp):
        return log
    sizes = [np.linalg.norm(matrix, 1, (-2, -1)) for matrix in (linalg.expm(log) - A, A)]
    return as_from_loop(linalg.logm, (log, sizes[0] / sizes[1]), A)


def _sqrtm_adjoint(g: Array, out: Array, A: Array) -> Array:
    return sylvester(np.conj(out).mT, np.conj(out).mT, g)


@general(principal_root, infer=_real_or_complex, adjoint=_sqrtm_adjoint, **MATRICES)
def sqrtm_tangent(d_a: Array, out: Array, A: Array) -> Array:
    return sylvester(out, out, d_a)


_ROOT_IS_EXTENDED = observed(linalg.sqrtm, 1j * np.eye(2)).dtype.itemsize > 16


@composite(linalg.sqrtm)
def sqrtm(A: Array, disp: bool = True, blocksize: Any = None) -> Any:
    if blocksize is not None:
        vet(linalg.sqrtm, A, blocksize=blocksize)
    if _ROOT_IS_EXTENDED and is_extreme(A):
        turn_down("its matrix is huge or not finite", linalg.sqrtm, A)
    root = principal_root(A)
    if _ROOT_IS_EXTENDED and A.dtype == np.complex128:
        root = root.astype(np.clongdouble)
    if literal(disp):
        return root
    if A.ndim > 2:
        raise NotImplementedError("it estimates no error for a stack")
    return root, np.linalg.norm(root @ root - A) ** 2 / np.linalg.norm(A)


@composite(linalg.expm_frechet)
def expm_frechet(
    A: Array, E: Array, method: Any = None, compute_expm: bool = True, check_finite: bool = True
) -> Any:
    if method not in (None, "SPS", "blockEnlarge"):
        raise ValueError("Unknown implementation")
    A, E = checked(A, check_finite), checked(E, check_finite)
    if A.shape[-1] != E.shape[-1] or A.shape[-2] != E.shape[-2]:
        raise ValueError("expected A and E to be the same shape")
    slope = matrix_slope(A, E, "expm")
    A = A.astype(slope.dtype) if method == "blockEnlarge" else A
    if not literal(compute_expm):
        return slope
    exponential = linalg.expm(A) + np.zeros(slope.shape, bool) if E.ndim > 2 else linalg.expm(A)
    return as_from_loop(linalg.expm_frechet, (exponential, slope), A, E)


@composite(linalg.fractional_matrix_power)
def fractional_matrix_power(A: Array, t: Any) -> Array:
    if isinstance(t, int | np.integer | np.bool_):
        return np.linalg.matrix_power(A, int(t))
    if not np.isfinite(t) or (t == np.round(t) and np.any(np.linalg.det(A) == 0)):
        why = "its power is not finite, or is a whole float and its matrix singular"
        turn_down(why, linalg.fractional_matrix_power, A, t)
    return linalg.expm(checked(t, True) * linalg.logm(A))


@composite(linalg.signm)
def signm(A: Array, disp: bool = True) -> Array:
    if not literal(disp):
        raise NotImplementedError("its estimate of the error has no derivative")
    if np.any(np.linalg.slogdet(A)[0] == 0):
        turn_down("its matrix is singular", linalg.signm, A)
    sign = np.linalg.solve(principal_root(A @ A), A)
    sign = 0.5 * (sign + np.linalg.inv(sign))  # a Newton step clears the rounding from its slope
    return sign if np.iscomplexobj(A) else np.real(sign)
