"""`scipy.linalg`: linear systems, and the Cholesky factors that solve them.

The `overwrite_*` options are left to `s2s.rules.overwriting`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.nodes import Tree, Value
from s2s.ir.types import Number
from s2s.libraries.scipy.linalg.factored import arguments_behind
from s2s.libraries.scipy.linalg.stacks import and_in_loop, require_known_rank, require_single
from s2s.rules.confirming import is_extreme, turn_down
from s2s.rules.numpy.linalg_solving import (
    SOLVER,
    apply_to_columns,
    cholesky_change,
    cholesky_pullback,
    outer_with_solution,
    times_solution,
)
from s2s.rules.numpy.matrices import (
    dagger,
    floating,
    hermitian_from,
    identity_like,
    like_first,
    matrix_axes,
    option,
    triangle,
)
from s2s.rules.queries import conj, literal
from s2s.rules.registry import Array, Pair, composite, constant, general, observed, optional
from s2s.rules.shapes import typed
from s2s.rules.ties import predicate
from s2s.runtime.helpers import detach, never_written
from s2s.runtime.lapack import factored_solve, packed_cholesky, require_finite, structured_solve

constant(require_finite, effect=True, checks=True, infer=lambda a: None)
predicate(linalg.bandwidth, linalg.issymmetric, linalg.ishermitian)
constant(linalg.hilbert, linalg.invhilbert, linalg.dft, linalg.helmert, optional(linalg, "tri"))


def checked(a: Array, check_finite: bool) -> Array:
    """An operand as LAPACK gets it: of floats, and finite if that is asked for."""
    require_known_rank(2, a)
    return _of_any_rank(a, check_finite)


def _of_any_rank(a: Array, check_finite: bool) -> Array:
    a = a if np.ndim(a) else np.asarray(a)
    if check_finite:
        require_finite(a)
    return a if a.dtype.kind in "fc" else a.astype(float)


def as_matrix(a: Array) -> Array:
    return a if np.ndim(a) > 1 else np.atleast_2d(a)


def _read_as(a: Array, assume_a: str | None, lower: bool) -> Array:
    """The matrix that a solver sees when it is told that `a` has a structure."""
    if assume_a in ("pos", "positive definite", "her", "hermitian"):
        return hermitian_from(a, lower)
    if assume_a in ("sym", "symmetric"):
        return triangle(a, lower) + triangle(a, lower, 1).mT
    if assume_a in ("lower triangular", "upper triangular"):
        return triangle(a, assume_a == "lower triangular")
    if assume_a in ("diagonal", "tridiagonal"):
        width = int(assume_a == "tridiagonal")
        return np.triu(np.tril(a, width), -width)
    if assume_a not in (None, "gen", "general", "banded"):
        raise ValueError("assume_a is not a recognized matrix structure")
    return a


def _solve_adjoint(g: Array, out: Array, a: Array, b: Array, assume_a: Any) -> Pair:
    d_b = apply_to_columns(np.linalg.solve, dagger(a), g, b)
    return outer_with_solution(d_b, out, b), d_b


def _solution(a: Value, b: Value, *_: Tree, **__: Tree) -> Number:
    matrix_axes(a)
    return typed(floating(a, b), SOLVER["shape"](a, b) or matrix_axes(b)[0])


@general(structured_solve, adjoint=_solve_adjoint, infer=_solution, **SOLVER)
def solve_tangent(d_a: Array, d_b: Array, out: Array, a: Array, b: Array, assume_a: Any) -> Pair:
    moved = -times_solution(d_a, out, b)
    return apply_to_columns(np.linalg.solve, a, moved, b), np.linalg.solve(a, d_b)


@composite(linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = as_matrix(checked(a, check_finite)), checked(b, check_finite)
    a, b = _read_as(a, literal(assume_a), literal(lower)), b if b.ndim else b[None]
    if literal(transposed):
        a, assume_a = a.mT, None
    return structured_solve(a, b, assume_a)


@composite(linalg.inv)
def inv(
    a: Array,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    a = _read_as(checked(a, check_finite), literal(assume_a), literal(lower))
    if assume_a == "pos":
        return cho_solve((linalg.cholesky(a), False), identity_like(a), check_finite=False)
    return np.linalg.inv(a)


@composite(linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = _of_any_rank(a, check_finite)
    return np.linalg.det(np.asarray(a, np.result_type(a, np.float64)))


@composite(linalg.norm)
def norm(
    a: Array, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Array:
    a = _of_any_rank(a, check_finite)
    is_euclidean = ord is None or (isinstance(ord, int) and ord == 2)
    if is_euclidean and axis is None and a.ndim == 1 and a.dtype.kind in "fc":
        largest = np.max(np.abs(detach(a)), initial=0.0)
        limit = np.finfo(a.dtype).max ** 0.4
        if limit < largest < np.inf or 0 < largest < 1 / limit:  # BLAS scales such a vector too
            return largest * np.linalg.norm(a / largest, ord, axis, keepdims)
    return np.linalg.norm(a, ord, axis, keepdims)


# Triangular systems


def substitution(trans: int, lower: bool, unit: bool) -> Any:
    return lambda a, b: linalg.solve_triangular(a, b, trans, lower, unit, check_finite=False)


def _transposed_as(a: Array, trans: int) -> Array:
    return a if trans == 0 else a.mT if trans == 1 else dagger(a)


def _triangular_adjoint(
    g: Array, out: Array, a: Array, b: Array, trans: int, lower: bool, unit: bool, **_: Any
) -> Pair:
    back = substitution(2 if trans == 0 else 0, lower, unit)
    d_b = apply_to_columns(back, conj(a) if trans == 1 else a, g, b)
    return triangle(_transposed_as(outer_with_solution(d_b, out, b), trans), lower, int(unit)), d_b


def _is_normal_form(a: Value, b: Value, trans: Tree, *_: Tree, **__: Tree) -> bool:
    return trans.value in (0, 1, 2) and a.number.dtype.kind in "fc"


@general(
    linalg.solve_triangular,
    adjoint=_triangular_adjoint,
    infer=_solution,
    accepts=_is_normal_form,
    literal=("trans", "lower", "unit"),
    **SOLVER,
)
def triangular_tangent(
    d_a: Array,
    d_b: Array,
    out: Array,
    a: Array,
    b: Array,
    trans: int,
    lower: bool,
    unit: bool,
    /,
    *,
    check_finite: bool = True,
) -> Pair:
    again = substitution(trans, lower, unit)
    d_a = _transposed_as(triangle(d_a, lower, int(unit)), trans)
    if is_extreme(out):  # the zeros of the other triangle must not spread an overflow
        moved = -times_solution(d_a, np.where(np.isfinite(out), out, 0), b) * (1 + 0 * out)
    else:
        moved = -times_solution(d_a, out, b)
    return apply_to_columns(again, a, moved, b), again(a, d_b)


@composite(linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    trans = option(trans)
    if trans not in (0, 1, 2, "N", "T", "C"):
        turn_down("`trans` is unknown", linalg.solve_triangular, a, b, trans)
        return b
    trans = "NTC".index(trans) if isinstance(trans, str) else trans
    return linalg.solve_triangular(
        checked(a, False), b, trans, lower, unit_diagonal, check_finite=check_finite
    )


# Cholesky factors


@general(
    linalg.cholesky,
    infer=like_first(1),
    mixes=True,
    literal=("lower",),
    accepts=lambda a, *_, **__: (a.number.rank or 0) > 1,
    adjoint=lambda g, out, a, lower=False, **_: cholesky_pullback(g, out, lower),
)
def cholesky_tangent(
    d_a: Array, out: Array, a: Array, lower: bool = False, *, check_finite: bool = True
) -> Array:
    return cholesky_change(d_a, out, lower)


@composite(linalg.cholesky)
def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    return linalg.cholesky(as_matrix(a), lower, check_finite=check_finite)


# SciPy leaves the other triangle as it was, or since version 1.18 clears it.
_KEEPS_OTHER_TRIANGLE = bool(observed(linalg.cho_factor, np.eye(2) + 1.0)[0][1, 0])


def _packed_adjoint(g: Array, out: Array, a: Array, lower: bool, check_finite: bool) -> Array:
    d_a = cholesky_pullback(triangle(g, lower), triangle(out, lower), lower)
    return d_a + triangle(g, not lower, 1) if _KEEPS_OTHER_TRIANGLE else d_a


@general(
    packed_cholesky, infer=like_first(1), mixes=True, literal=("lower",), adjoint=_packed_adjoint
)
def packed_tangent(d_a: Array, out: Array, a: Array, lower: bool, check_finite: bool) -> Array:
    change = cholesky_change(d_a, triangle(out, lower), lower)
    return change + triangle(d_a, not lower, 1) if _KEEPS_OTHER_TRIANGLE else change


@composite(*and_in_loop(linalg.cho_factor))
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    require_single(2, a)
    a, lower = as_matrix(a).copy("K"), literal(lower)  # solves refer to it, and nothing writes it
    return packed_cholesky(a, lower, check_finite), lower


def _by_factor(c: Array, b: Array, lower: bool) -> Array:
    first, second = (0, 2) if lower else (2, 0)
    half = substitution(first, lower, False)(c, b)
    return apply_to_columns(substitution(second, lower, False), c, half, b)


@composite(linalg.cho_solve)
def cho_solve(
    c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    c, b = checked(np.asarray(c_and_lower[0]), check_finite), checked(b, check_finite)
    lower = option(c_and_lower[1])  # since SciPy 1.18 an array, which is known only at run time
    if np.ndim(lower):
        raise NotImplementedError("give one `lower` for the whole stack")
    given = arguments_behind(packed_cholesky, c_and_lower[0])
    if given is not None and b.ndim <= 2 and lower == given[1] and never_written(given[0], c):
        a = hermitian_from(given[0], given[1])
        return factored_solve(a, b, (detach(c), bool(given[1])), False)
    return _by_factor(c, b, True) if lower else _by_factor(c, b, False)
