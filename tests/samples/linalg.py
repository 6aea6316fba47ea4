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
]
