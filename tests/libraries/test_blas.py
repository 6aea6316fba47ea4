"""SciPy's wrappers of BLAS and LAPACK: options, precisions, writes in place and refusals."""

import array

import numpy as np
import pytest
from checking import check, is_static
from numpy.testing import assert_allclose
from samples import complex_normal, normal, positive_definite
from scipy import linalg
from scipy.linalg import blas, lapack

import s2s
from s2s.rules import registry

A, B, C = (complex_normal(3, 3, seed=k) + 5 * np.eye(3) for k in range(3))
X, Y, TALL = complex_normal(3), complex_normal(3, seed=1), complex_normal(3, 2)
M, V = positive_definite(3, 3), normal(3)
CALLS = [
    (blas.zaxpy, (X, Y, 3, 0.5j), {}),
    (blas.daxpy, (M, M.T + 1), {}),
    (blas.daxpy, (V[:2], V), {}),
    (blas.zscal, (0.5j, X), {}),
    (blas.zdscal, (0.5, X), {"overwrite_x": 1}),
    (blas.zcopy, (X[:2], Y), {}),
    (blas.ddot, (M, A.real), {}),
    (blas.zgemm, (0.5j, A, B, 0.3, C), {"trans_b": 2, "overwrite_c": True}),
    (blas.dgemm, (0.5, V, M), {"trans_a": 1}),
    (blas.zgemv, (0.5j, TALL, X, 0.3, Y[:2]), {"trans": 2, "overwrite_y": 1}),
    (blas.zgerc, (0.5j, X, Y, 1, 1, A), {"overwrite_a": 1}),
    (blas.zhemm, (0.5j, A, B, 0.3, C), {"overwrite_c": 1}),
    (blas.zherk, (0.5, TALL, 0.3, C), {"overwrite_c": 1}),
    (blas.ztrmm, (0.5j, A, TALL), {"trans_a": 1, "diag": 1, "overwrite_b": 1}),
    (blas.ztrsm, (0.5j, A, X), {"lower": 1, "overwrite_b": 1}),
    (lapack.zpotrf, (A,), {}),
    (lapack.zpotrf, (A, 1, 0), {"overwrite_a": 1}),
    (lapack.zpotrs, (A, TALL, 1), {"overwrite_b": 1}),
    (lapack.zposv, (A, X), {"overwrite_a": 1, "overwrite_b": 1}),
    (lapack.dpotri, (M,), {"overwrite_c": 1}),
    (lapack.dpotri, (M, 1), {}),
    (lapack.ztrtrs, (A, TALL, 1, 2), {}),
    (lapack.ztrtri, (A, 1, 1), {"overwrite_c": 1}),
    (lapack.zgetrf, (TALL,), {"overwrite_a": 1}),
    (lapack.zgetrs, (A, np.array([2, 1, 2]), X, 2), {}),
    (lapack.zgesv, (A[::-1], TALL), {"overwrite_a": 1}),
]


def quick(f, *args, **options):
    check(f, *args, **{"second": False, "switches": (), **options})


def name_of(fn):
    return fn.__name__.split()[-1]


@pytest.mark.parametrize(("fn", "args", "options"), CALLS, ids=[name_of(c[0]) for c in CALLS])
def test_results_and_operands_afterwards(fn, args, options):
    def f(*given):
        given = [np.array(a, order="F") if isinstance(a, np.ndarray) else a for a in given]
        return fn(*given, **options), given

    quick(f, *args)


def test_the_parameters_are_those_of_the_wrappers():
    registry.load()
    from s2s.libraries.scipy.linalg.wrappers import _ROUTINES

    for fn, (*_, names) in _ROUTINES.items():
        line = fn.__doc__.splitlines()[0].replace("[", "").replace("]", "")
        assert line.endswith(f"({','.join(names)})")


class Field(np.ndarray):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda c: c.copy().T,
        lambda c: c.copy().view(Field).T,
        lambda c: c.copy(),
        lambda c: c.real.copy().T,
        lambda c: np.repeat(c, 2, 1)[:, ::2].T,
        lambda c: blas.zgemm(1, c, c),
    ],
    ids=["fortran", "subclass", "c order", "real", "strided", "a result"],
)
def test_a_write_needs_the_dtype_and_the_order(make):
    def f(a, c):
        c = make(c)
        found = blas.zgemm(1, a, a, 0.5, c=c, overwrite_c=True)
        return np.asarray(found) * (2 if found is c else 1), np.asarray(c)

    quick(f, A, C)


def test_a_buffer_is_used_again_and_not_read():
    buffer = np.full((3, 3), np.nan, order="F")

    def f(a):
        blas.dgemm(1, a, a, c=buffer, overwrite_c=True)
        first = np.sin(buffer)
        blas.dgemm(1, M, M, c=buffer, overwrite_c=True)
        second = a * buffer
        buffer[...] = np.nan
        return first + second

    quick(f, M, second=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_each_precision(dtype):
    def f(a, v):
        gemv, nrm2, axpy = linalg.get_blas_funcs(("gemv", "nrm2", "axpy"), dtype=dtype)
        x, info = linalg.get_lapack_funcs("potrf", dtype=dtype)(a)
        found = axpy(v, gemv(2, x, v))
        assert found.dtype == dtype and info == 0
        return nrm2(found)

    def plain(a, v):
        return np.linalg.norm(v + 2 * linalg.cholesky(a) @ v)

    assert s2s.jvp(f, (M, V), (M, V))[0] == f(M, V)
    assert_allclose(s2s.jvp(f, (M, V), (M, V)), s2s.jvp(plain, (M, V), (M, V)), 1e-4)
    assert_allclose(s2s.grad(f)(M, V), s2s.grad(plain)(M, V), 1e-4)


def test_a_call_that_cannot_write_is_compiled():
    gradient = s2s.grad(lambda a: blas.sdot(V, blas.sgemv(1.0, a, V, incx=1, overwrite_y=False)))
    assert is_static(gradient, M)
    assert_allclose(gradient(M), np.outer(V, V), 1e-5)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_beta_of_zero_has_a_slope(overwrite):
    quick(lambda beta, c: blas.dgemm(1, M, M, beta, c.T * 2, overwrite_c=overwrite), 0.0, M)


def test_constants_need_no_rule():
    def f(x):
        return x * blas.dgemv(1, M[:, :2], V) * blas.dnrm2(V, incx=2) * lapack.dpotrf(-M)[0]

    quick(f, 0.5)
    quick(lambda x: x * blas.dgemv(1, M[:, :2], V), 0.5)


def test_a_tridiagonal_system():
    quick(lambda *given: lapack.zgtsv(*given)[3], X[:2], Y + 3, X[1:], TALL)


def test_a_program_may_try_again_after_a_failure():
    def f(a):
        factor, info = lapack.dpotrf(-a)
        return factor if info == 0 else lapack.dpotrf(a)[0]

    quick(f, M)


def workspace(a):
    diagonal = np.diag(a).copy()
    lapack.dgtsv(V[:2], diagonal, V[1:], V, overwrite_d=1)
    return diagonal


def overlapping(a):
    c = np.asfortranarray(2 * a)
    return blas.dgemm(1, c, a, c=c, overwrite_c=1)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: blas.ddot(a[0], a[1], n=2),
        lambda a: blas.dnrm2(a[0], incx=2),
        lambda a: blas.dasum(a[0], offx=1),
        lambda a: blas.daxpy(a[0], np.ones(3), incy=-1),
        lambda a: blas.dgemv(1, a[:, :2], a[0]),
        lambda a: blas.dtrsv(a - np.diag(np.diag(a)), V),
        lambda a: blas.dtrmv(a, np.array([np.inf, 1, 1]))[1:],
        lambda a: blas.zher(0 * a[0, 0], V, a=A).real,
        lambda a: lapack.dpotrf(-a)[0],
        lambda a: lapack.dgtsv(V[:2], a[0], V[1:], V)[1],
        lambda a: blas.dscal(a[0, 0], array.array("d", V)),
        workspace,
        overlapping,
    ],
)
def test_refused(f):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(lambda a: np.sum(f(a)))(M)
    with pytest.raises(s2s.UnsupportedError):
        s2s.jvp(f, (M,), (M,))
