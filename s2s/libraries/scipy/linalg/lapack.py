"""`scipy.linalg.lapack`: a formula for each routine, which applies where `info` is 0."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import linalg

from s2s.libraries.scipy.linalg import wrappers
from s2s.libraries.scipy.linalg.blas import in_triangle, trsv
from s2s.libraries.scipy.linalg.wrappers import Matrix, Vector
from s2s.rules.numpy.matrices import dagger, identity_like

routine = functools.partial(wrappers.routine, linalg.lapack, compiled=False)


@routine("?potrf", "a lower clean overwrite_a")
def potrf(a: Matrix, lower: int = 0, clean: int = 1) -> Any:
    factor = linalg.cholesky(a, bool(lower), check_finite=False)
    return (factor if clean else in_triangle(factor, a, lower),)


@routine("?potrs", "c b lower overwrite_b")
def potrs(c: Matrix, b: Matrix, lower: int = 0) -> Any:
    return (linalg.cho_solve((c, bool(lower)), b, check_finite=False),)


@routine("?posv", "a b lower overwrite_a overwrite_b")
def posv(a: Matrix, b: Matrix, lower: int = 0) -> Any:
    (c,) = potrf(a, lower, 0)
    return c, *potrs(c, b, lower)


@routine("?potri", "c lower overwrite_c")
def potri(c: Matrix, lower: int = 0) -> Any:
    root = trsv(c, identity_like(c), lower)
    return (in_triangle(dagger(root) @ root if lower else root @ dagger(root), c, lower),)


@routine("?trtrs", "a b lower trans unitdiag lda overwrite_b")
def trtrs(a: Matrix, b: Matrix, lower: int = 0, trans: int = 0, unitdiag: int = 0) -> Any:
    return (trsv(a, b, lower, trans, unitdiag),)


@routine("?trtri", "c lower unitdiag overwrite_c")
def trtri(c: Matrix, lower: int = 0, unitdiag: int = 0) -> Any:
    return (in_triangle(trsv(c, identity_like(c), lower, 0, unitdiag), c, lower, int(unitdiag)),)


@routine("?getrf", "a overwrite_a")
def getrf(a: Matrix) -> Any:
    return linalg.lu_factor(a, check_finite=False)


@routine("?getrs", "lu piv b trans overwrite_b")
def getrs(lu: Matrix, piv: Any, b: Matrix, trans: int = 0) -> Any:
    return (linalg.lu_solve((lu, piv), b, int(trans), check_finite=False),)


@routine("?gesv", "a b overwrite_a overwrite_b")
def gesv(a: Matrix, b: Matrix) -> Any:
    lu, piv = getrf(a)
    return lu, piv, *getrs(lu, piv, b)


@routine("?gtsv", "dl d du b overwrite_dl overwrite_d overwrite_du overwrite_b")
def gtsv(dl: Vector, d: Vector, du: Vector, b: Matrix) -> Any:
    band = np.zeros((3, len(d)), d.dtype)
    band[0, 1:], band[1], band[2, :-1] = du, d, dl
    return None, None, None, linalg.solve_banded((1, 1), band, b, check_finite=False)
