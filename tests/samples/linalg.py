import numpy as np
from numpy import linalg as la

from s2s.runtime import linalg as runtime
from samples import complex_normal, normal, positive_definite, sample

A, STACK, Z = normal(3, 3), normal(2, 3, 3), complex_normal(3, 3)
V, COLUMNS = normal(3), normal(3, 2)
HERMITIAN = Z @ Z.conj().T + 3 * np.eye(3)
FIRST = {"second": False, "single": False}


def with_factor(solve, a, b):
    factor = la.cholesky(a)
    return solve(factor.T, solve(factor, b))


def by_name(function, a):
    result = function(a)
    return result.sign * result.logabsdet


def as_complex(function, a):
    result = function(a)
    return [part + 0j for part in result] if isinstance(result, tuple) else result + 0j


def leading(function, a, **options):
    w, v = function(a, **options)[:2]
    return w[..., -1], v[..., -1]


SAMPLES = [
    *sample(la.solve, A, V),
    *sample(la.solve, STACK, complex_normal(3)),
    *sample(la.solve, Z, normal(2, 3, 2)),
    *sample(la.solve, positive_definite(70, 70), normal(70), via=with_factor, **FIRST),
    *sample(runtime.solve_factor, A, COLUMNS, **FIRST),
    *sample([la.inv, la.det, la.slogdet], A),
    *sample([la.inv, la.det, la.slogdet], complex_normal(2, 3, 3)),
    *sample(runtime.slogdet, STACK, **FIRST),
    *sample(la.slogdet, A, via=by_name, **FIRST),
    *sample(la.det, np.outer(V, V), single=False),
    *sample(la.det, np.array([A, np.zeros((3, 3)), A * [1, 1, 0]]), single=False),
    *sample(runtime.cofactors, Z, via=lambda f, a: f(a, la.det(a)), single=False),
    *sample(la.cholesky, positive_definite(2, 3, 3)),
    *sample(la.cholesky, HERMITIAN, upper=True),
    *sample(runtime.cholesky_adjoint, Z, HERMITIAN, via=lambda f, g, a: f(g, la.cholesky(a))),
    *sample(runtime.half_lower, Z, **FIRST),
    *sample(la.tensorsolve, normal(2, 6, 3), normal(6), (0, 2), **FIRST),
    *sample(la.tensorinv, normal(2, 2, 4), **FIRST),
    *sample(la.matrix_power, STACK, 5),
    *sample(la.matrix_power, Z, -2, **FIRST),
    *sample(la.multi_dot, [V, A, COLUMNS], **FIRST),
    *sample(la.multi_dot, [A, A, COLUMNS], **FIRST),
    *sample([la.trace, la.diagonal], STACK, offset=1, **FIRST),
    *sample([la.cross, la.vecdot], STACK, V, **FIRST),
    *sample(la.tensordot, STACK, A, **FIRST),
    *sample(la.norm, Z),
    *sample(la.norm, STACK, axis=1),
    *sample(la.norm, np.zeros((0, 2)), axis=1, **FIRST),
    *(s for p in (1, 2, 3, 0.7, np.inf, -np.inf) for s in sample(la.norm, V, p, second=False)),
    *(s for p in ("fro", "nuc", 2, -1) for s in sample(la.norm, STACK, p, (2, 0), True, **FIRST)),
    *sample(la.matrix_norm, STACK, ord=1, **FIRST),
    *sample(la.vector_norm, STACK, axis=(0, 2), ord=3, keepdims=True, **FIRST),
    *sample(la.cond, STACK, **FIRST),
    *sample(la.cond, A, "fro", **FIRST),
    *sample(la.eigh, STACK),
    *sample(la.eigh, Z, UPLO="U"),
    *sample(la.eigh, Z, **FIRST),
    *sample(la.eigh, np.eye(3) + np.outer(V, V), via=leading, single=False),
    *sample(la.eigvalsh, Z, single=False),
    *sample(la.eig, A, via=as_complex, single=False),
    *sample(la.eig, Z, second=False),
    *sample(la.eigvals, positive_definite(2, 3, 3), via=as_complex, single=False),
    *sample(la.svd, normal(2, 4, 3)),
    *sample(la.svd, complex_normal(2, 3), full_matrices=False),
    *sample(la.svd, Z, **FIRST),
    *sample(la.svd, A, hermitian=True, **FIRST),
    *sample(la.svdvals, COLUMNS),
    *sample(la.qr, complex_normal(2, 4, 2), mode="complete"),
    *sample(la.qr, COLUMNS.T),
    *sample(la.qr, COLUMNS, mode="r", **FIRST),
    *sample(la.pinv, complex_normal(2, 4, 2)),
    *sample(la.pinv, COLUMNS.T, **FIRST),
    *sample(
        la.pinv, np.diag([3.0, 2.0, 0.1]) + 0.1 * A, rtol=1e-6, via=lambda f, a: f(a, 0.3), **FIRST
    ),
    *sample(la.lstsq, COLUMNS, V),
    *sample(la.lstsq, complex_normal(2, 4), normal(2, 2), -1, second=False),
]
