import numpy as np
from scipy.linalg import blas, lapack

from samples import complex_normal, normal, positive_definite, sample

A, B, C = (complex_normal(3, 3, seed=k) + 3 * np.eye(3) for k in range(3))
X, Y, WIDE = complex_normal(3), complex_normal(3, seed=1), complex_normal(2, 3)
ALPHA, BETA = 0.7 - 0.2j, 0.4 + 0.3j


def compiled(*args, **kwargs):
    return sample(*args, single=False, **kwargs)


def at_run_time(*args, **kwargs):
    return sample(*args, single=False, static=False, **kwargs)


SAMPLES = [
    *compiled([blas.zdotu, blas.zdotc], X, Y),
    *compiled([blas.dznrm2, blas.dzasum], X),
    *compiled(blas.zdscal, 0.7, X),
    *compiled(blas.zgemm, ALPHA, A, WIDE, BETA, WIDE.T, 2, 1),
    *compiled(blas.dgemv, 0.7, normal(2, 3), normal(2), trans=1),
    *compiled([blas.zgeru, blas.zgerc], ALPHA, X, Y, a=A),
    *compiled([blas.zsymm, blas.zhemm], ALPHA, A, WIDE, side=1, lower=1),
    *compiled(blas.dsymv, 0.7, A.real, X.real, 0.4, Y.real),
    *compiled(blas.zhemv, ALPHA, A, X, lower=1),
    *compiled(blas.zsyrk, ALPHA, WIDE, BETA, C, 1),
    *compiled(blas.zherk, ALPHA, WIDE, BETA, C, 2, 1),
    *compiled([blas.zsyr, blas.zher], ALPHA, X, a=A),
    *compiled([blas.ztrmm, blas.ztrsm], ALPHA, A, WIDE, 1, 1, 2),
    *compiled([blas.ztrmv, blas.ztrsv], A, X, trans=1, diag=1),
    *at_run_time(blas.daxpy, X.real.copy(), Y.real.copy(), a=0.7),
    *at_run_time(lapack.dposv, positive_definite(3, 3), normal(3)),
]
