"""`scipy.linalg.blas`: a formula for each routine. `wrappers` does the casts and the writes."""

from __future__ import annotations

import functools

import numpy as np
from scipy import linalg

from s2s.libraries.scipy.linalg import wrappers
from s2s.libraries.scipy.linalg.systems import substitution
from s2s.libraries.scipy.linalg.wrappers import Matrix, Scalar, Vector, require
from s2s.rules.confirming import refuse
from s2s.rules.numpy.matrices import dagger, hermitian_from, identity_like, triangle
from s2s.rules.queries import conj
from s2s.rules.registry import Array

routine = functools.partial(wrappers.routine, linalg.blas)
_STEPS = "offx incx offy incy"


def _op(a: Array, trans: int) -> Array:
    return a if trans == 0 else a.T if trans == 1 else dagger(a)


def _plus(product: Array, beta: Array, c: Array) -> Array:
    if c is None:
        return product
    require(c.shape == product.shape)
    # With a `beta` of 0, `c` is not read, and may come from `np.empty`.
    return product + beta * np.where((beta != 0) | np.isfinite(c), c, 0)


def _square(a: Array) -> Array:
    require(a.shape[0] == a.shape[1])
    return a


def _mirrored(a: Array, lower: int, is_hermitian: bool) -> Array:
    if is_hermitian:
        return hermitian_from(_square(a), bool(lower))
    return triangle(_square(a), bool(lower)) + triangle(a, bool(lower), 1).T


def _require_finite(b: Array) -> None:
    """The zeros of the other triangle would spread an infinity to entries that BLAS spares."""
    if not np.all(np.isfinite(b)):
        refuse("BLAS has no rule for a triangular matrix with an operand that is not finite.")


def _triangular(a: Array, lower: int, diag: int) -> Array:
    part = triangle(_square(a), bool(lower), int(diag))
    return part + identity_like(a) if diag else part


def in_triangle(new: Array, old: Array, lower: int, offset: int = 0) -> Array:
    """One triangle of `new`, and the rest of `old`, or else zeros."""
    part = triangle(new, bool(lower), offset)
    return part if old is None else part + triangle(old, not lower, 1 - offset)


def _substituted(a: Array, b: Array, trans: int, lower: int, diag: int) -> Array:
    require(a.shape == (len(b), len(b)) and (bool(diag) or bool(np.all(np.diag(a) != 0))))
    _require_finite(b)
    return substitution(int(trans), bool(lower), bool(diag))(a, b)


# Vectors


@routine("?axpy", f"x y n a {_STEPS}", compiled=False)
def axpy(x: Vector, y: Vector, a: Scalar = 1) -> Array:
    return np.concatenate([a * x + y[: len(x)], y[len(x) :]])


@routine("?copy", f"x y n {_STEPS}", compiled=False)
def copy(x: Vector, y: Vector) -> Array:
    return np.concatenate([x, y[len(x) :]])


@routine("?scal", "a x n offx incx", compiled=False)
def scal(a: Scalar, x: Vector) -> Array:
    return a * x


@routine("?sscal ?dscal", "a x n offx incx overwrite_x")
def scal_by_real(a: Scalar, x: Vector) -> Array:
    return np.real(a) * x


@routine("?dot ?dotu", f"x y n {_STEPS}")
def dot(x: Vector, y: Vector) -> Array:
    require(0 < len(x) <= len(y))
    return x @ y[: len(x)]


@routine("?dotc", f"x y n {_STEPS}")
def dotc(x: Vector, y: Vector) -> Array:
    return dot(conj(x), y)


@routine("?nrm2 s?nrm2 d?nrm2", "x n offx incx")
def nrm2(x: Vector) -> Array:
    return linalg.norm(x, check_finite=False)


@routine("?asum s?asum d?asum", "x n offx incx")
def asum(x: Vector) -> Array:
    return np.sum(np.abs(x.real) + np.abs(x.imag) if np.iscomplexobj(x) else np.abs(x))


# General matrices


@routine("?gemm", "alpha a b beta c trans_a trans_b overwrite_c")
def gemm(
    alpha: Scalar,
    a: Matrix,
    b: Matrix,
    beta: Scalar = 0,
    c: Matrix = None,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Array:
    return _plus(alpha * (_op(a, trans_a) @ _op(b, trans_b)), beta, c)


@routine("?gemv", f"alpha a x beta y {_STEPS} trans overwrite_y")
def gemv(
    alpha: Scalar, a: Matrix, x: Vector, beta: Scalar = 0, y: Vector = None, trans: int = 0
) -> Array:
    require(a.shape[0 if trans else 1] == len(x))
    return _plus(alpha * (_op(a, trans) @ x), beta, y)


_OUTER = "alpha x y incx incy a overwrite_x overwrite_y overwrite_a"


@routine("?ger ?geru", _OUTER)
def ger(alpha: Scalar, x: Vector, y: Vector, a: Matrix = None) -> Array:
    return _plus(np.outer(alpha * x, y), 1, a)


@routine("?gerc", _OUTER)
def gerc(alpha: Scalar, x: Vector, y: Vector, a: Matrix = None) -> Array:
    return ger(alpha, x, conj(y), a)


# Symmetric and Hermitian matrices


def _define_mirrored(kind: str, is_hermitian: bool) -> None:
    @routine(f"?{kind}mm", "alpha a b beta c side lower overwrite_c")
    def times_matrix(
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar = 0,
        c: Matrix = None,
        side: int = 0,
        lower: int = 0,
    ) -> Array:
        a = _mirrored(a, lower, is_hermitian)
        return _plus(alpha * (b @ a if side else a @ b), beta, c)

    @routine(f"?{kind}mv", f"alpha a x beta y {_STEPS} lower overwrite_y")
    def times_vector(
        alpha: Scalar, a: Matrix, x: Vector, beta: Scalar = 0, y: Vector = None, lower: int = 0
    ) -> Array:
        return gemv(alpha, _mirrored(a, lower, is_hermitian), x, beta, y)

    @routine(f"?{kind}rk", "alpha a beta c trans lower overwrite_c")
    def rank_k(
        alpha: Scalar, a: Matrix, beta: Scalar = 0, c: Matrix = None, trans: int = 0, lower: int = 0
    ) -> Array:
        if np.iscomplexobj(a) and trans == (1 if is_hermitian else 2):
            raise NotImplementedError("BLAS rejects this `trans`")
        other = dagger(a) if is_hermitian else a.T
        alpha, beta = (np.real(alpha), np.real(beta)) if is_hermitian else (alpha, beta)
        if is_hermitian and c is not None and alpha == 0 and np.any(np.diag(c).imag != 0):
            refuse("BLAS has no rule for an `alpha` of 0 with a diagonal that is not real.")
        total = _plus(alpha * (other @ a if trans else a @ other), beta, c)
        return in_triangle(_mirrored(total, lower, True) if is_hermitian else total, c, lower)

    @routine(f"?{kind}r", "alpha x lower incx offx n a overwrite_a")
    def rank_one(alpha: Scalar, x: Vector, lower: int = 0, a: Matrix = None) -> Array:
        return rank_k(alpha, x[:, None], 1, a, 0, lower)


_define_mirrored("sy", False)
_define_mirrored("he", True)


# Triangular matrices

_TRIANGULAR = "alpha a b side lower trans_a diag overwrite_b"


@routine("?trmm", _TRIANGULAR)
def trmm(
    alpha: Scalar,
    a: Matrix,
    b: Matrix,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
) -> Array:
    _require_finite(b)
    a = _op(_triangular(a, lower, diag), trans_a)
    return alpha * (b @ a if side else a @ b)


@routine("?trmv", "a x offx incx lower trans diag overwrite_x")
def trmv(a: Matrix, x: Vector, lower: int = 0, trans: int = 0, diag: int = 0) -> Array:
    _require_finite(x)
    return gemv(1, _triangular(a, lower, diag), x, trans=trans)


@routine("?trsm", _TRIANGULAR)
def trsm(
    alpha: Scalar,
    a: Matrix,
    b: Matrix,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
) -> Array:
    if side:
        return alpha * _substituted(a.T, b.T, trans_a, not lower, diag).T
    return alpha * _substituted(a, b, trans_a, lower, diag)


@routine("?trsv", "a x incx offx lower trans diag overwrite_x")
def trsv(a: Matrix, x: Vector, lower: int = 0, trans: int = 0, diag: int = 0) -> Array:
    return _substituted(a, x, trans, lower, diag)
