import numpy as np
import scipy
from scipy import linalg as la

from s2s.runtime import lapack
from samples import complex_normal, normal, positive_definite, sample, since

A, Z, P, TALL = normal(3, 3), complex_normal(3, 3), positive_definite(3, 3), normal(4, 3)
V, W, COLUMNS = normal(3), complex_normal(4), normal(3, 2)
BAND = complex_normal(2, 3) + np.array([[5], [0]])
FIRST = {"second": False, "single": False}


def on_stacks(function):
    return since("1.16", function, scipy)


def with_factors(factor):
    return lambda solve, a, b, **options: solve(factor(a), b, **options)


def by_own_factors(_, a, b):
    return la.lu_solve(la.lu_factor(a), b, 1)


def signless(function, *args, **options):
    w, v = function(*args, **options)
    return w, v * np.sign(v[0].real)


def real_part(function, *args):
    return np.real(function(*args))


def regulator(function, a, b, q, r, **options):
    return function(a, b, q + q.T, r, **options)


SAMPLES = [
    *sample(la.solve, A, V),
    *sample(la.solve, P + 0.1 * Z, COLUMNS, assume_a="pos", **FIRST),
    *sample(la.solve, A, V, lower=True, assume_a="sym", **FIRST),
    *sample(on_stacks(la.solve), normal(2, 3, 3), V, lower=True, assume_a="sym", **FIRST),
    *sample([la.inv, la.det, la.norm], A, **FIRST),
    *sample(la.solve_triangular, P, V, lower=True),
    *sample(la.solve_triangular, Z, COLUMNS, "T", unit_diagonal=True, **FIRST),
    *sample([la.cholesky, la.cho_factor], P + 0.1 * Z, **FIRST),
    *sample(la.cho_solve, P, V, via=with_factors(la.cho_factor)),
    *sample([la.lu_factor, la.lu], TALL, **FIRST),
    *sample(la.lu_solve, Z, V, trans=2, via=with_factors(la.lu_factor), **FIRST),
    *sample(lapack.factored_solve, Z, COLUMNS, via=by_own_factors),
    *sample(la.solve_banded, (2, 1), complex_normal(4, 5), normal(5)),
    *sample(la.solveh_banded, BAND, V, lower=True, **FIRST),
    *sample(la.cholesky_banded, BAND[::-1], **FIRST),
    *sample(la.cho_solve_banded, (BAND, True), V, **FIRST),
    *sample(la.expm, A),
    # SciPy 1.13 returns this root in extended precision.
    *sample([la.logm, la.sqrtm], Z, via=lambda f, z: f(z).astype(complex), **FIRST),
    *sample([la.expm, on_stacks(la.logm), on_stacks(la.sqrtm)], complex_normal(2, 2, 2), **FIRST),
    *sample([la.logm, la.sqrtm], np.eye(2), via=real_part, single=False),
    *sample(la.expm_frechet, A, Z, **FIRST),
    *sample(la.fractional_matrix_power, P, 0.3, via=real_part, **FIRST),
    *sample([la.signm, la.cosm, la.sinm, la.tanm, la.coshm, la.sinhm, la.tanhm], A, **FIRST),
    *sample(la.solve_sylvester, Z, complex_normal(2, 2), COLUMNS, **FIRST),
    *sample([la.solve_continuous_lyapunov, la.solve_discrete_lyapunov], 0.3 * A, P, single=False),
    *sample(
        [la.solve_continuous_are, la.solve_discrete_are],
        A,
        V[:, None],
        P,
        2.0,
        via=regulator,
        **FIRST,
    ),
    *sample([la.toeplitz, la.hankel, la.leslie], W, V, **FIRST),
    *sample([la.circulant, la.companion, la.fiedler, la.fiedler_companion], normal(6), **FIRST),
    *sample(la.convolution_matrix, V, 4, "same", **FIRST),
    *sample(la.block_diag, COLUMNS, V, 1.5, **FIRST),
    *sample(la.diagsvd, V, 3, 4, **FIRST),
    *sample([la.khatri_rao, getattr(la, "kron", None)], A, TALL, **FIRST),
    *sample([la.solve_toeplitz, la.matmul_toeplitz], (W, normal(4)), TALL, **FIRST),
    *sample(la.solve_circulant, W, TALL, **FIRST),
    *sample(la.eigh, A, subset_by_index=(0, 1), via=signless, **FIRST),
    *sample(la.eigh, Z, P, lower=False, via=signless, **FIRST),
    *sample([la.eigvalsh, la.eigvals], A, P, **FIRST),
    *sample(la.eigh_tridiagonal, normal(4), V, via=signless, **FIRST),
    *sample(la.eigvalsh_tridiagonal, normal(4), V, "i", (1, 2), **FIRST),
    *sample(la.eigvals_banded, BAND, lower=True, **FIRST),
    *sample(la.eig_banded, BAND.real, lower=True, via=signless, **FIRST),
    *sample(la.eig, Z, left=True, **FIRST),
    *sample(la.rsf2csf, normal(2, 2), normal(2, 2, seed=1), static=None, **FIRST),
    *sample([la.svd, la.svdvals, la.orth, la.pinv, la.qr, la.rq], TALL, **FIRST),
    *sample(la.qr, TALL, mode="economic", pivoting=True, **FIRST),
    *sample(la.polar, np.eye(2)),
    *sample(la.orthogonal_procrustes, Z, A, **FIRST),
    *sample(la.null_space, TALL.T, **FIRST),
    *sample(la.pinvh, A, **FIRST),
    *sample(la.lstsq, COLUMNS, A, **FIRST),
]
