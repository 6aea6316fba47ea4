"""One call for each sparse rule. `test_sparse.py` goes through the formats and classes."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.runtime.sparse import solve_with, sparse_dot, sparse_factors, sparse_outer, sparse_solve
from samples import complex_normal, normal, sample

A = sparse.csr_array(np.triu(normal(4, 4), -1) + 4 * np.eye(4))
LAYOUT = ("csr", A.shape, A.indices, A.indptr)
FACTORS = linalg.splu(A.tocsc())
X, COLUMNS = normal(4), complex_normal(4, 2)


def scaled(name, *args, via, **options):
    """A sample of a method of a matrix whose entries vary."""
    method = getattr(sparse.csr_array, name)
    return sample(method, 1.3, *args, via=lambda f, c, *rest: via(f(c * A, *rest)), **options)


def as_it_is(value):
    return value


def applied(matrix):
    return matrix @ X


def solved(f, data, b):
    return f(data, b, LAYOUT, sparse_factors(data, LAYOUT), True)


def at_run_time(function, via):
    """A sample of `via(function, matrix)`, for a matrix whose entries vary."""

    def call(f, data):
        result = via(f, sparse.csr_array((data, A.indices, A.indptr), copy=True))
        return result.toarray() if sparse.issparse(result) else result

    return sample(function, A.data, via=call, static=False, second=False, single=False)


def changed(change, a, *args):
    change(a, *args)
    return a


CSR = sparse.csr_array
SAMPLES = [
    *at_run_time(CSR.__init__, lambda f, a: CSR(a.toarray())),
    *at_run_time([CSR.tocoo, CSR.todense, sparse.find], lambda f, a: f(a)),
    *at_run_time(CSR.__getitem__, lambda f, a: f(a, slice(1, 3))),
    *at_run_time(CSR.__setitem__, lambda f, a: changed(f, a, (0, 1), a[2, 2])),
    *at_run_time(CSR.setdiag, lambda f, a: changed(f, a, a.data[4:8].copy())),
    *at_run_time(CSR.resize, lambda f, a: changed(f, a, (2, 3))),
    *at_run_time(CSR.sum_duplicates, lambda f, a: changed(f, a[:, [2, 0]])),
    *at_run_time(CSR.nonzero, lambda f, a: a.toarray()[f(a)]),
    *at_run_time(CSR.argmax, lambda f, a: f(a) * a),
    *at_run_time([CSR.multiply, sparse.kron], lambda f, a: f(a, a.T)),
    *at_run_time(sparse.lil_array.__iadd__, lambda f, a: f(a.tolil(), a.T)),
    *at_run_time(linalg.eigsh, lambda f, a: f(a + a.T, 2, v0=X, return_eigenvectors=False)),
    *at_run_time(linalg.eigs, lambda f, a: abs(f(a, 1, v0=X)[0])),
    *at_run_time(linalg.lsqr, lambda f, a: f(a[:, :3], X, atol=1e-14, btol=1e-14)[0]),
    *at_run_time(linalg.expm_multiply, lambda f, a: f(-a, X)),
    *at_run_time(linalg.svds, lambda f, a: a * (f(a, 1, v0=X)[1][0] > 0)),
    *at_run_time(linalg.inv, lambda f, a: f(a.tocsc())),
    *at_run_time(linalg.splu, lambda f, a: f(a.tocsc()).solve(X)),
    *at_run_time(linalg.factorized, lambda f, a: f(a.tocsc())(X)),
    *at_run_time(linalg.spsolve_triangular, lambda f, a: f(sparse.tril(a, format="csr"), X + 0)),
    *at_run_time(linalg.gmres, lambda f, a: f(a, X, rtol=1e-13)[0]),
    *sample(sparse_dot, A.data, COLUMNS, via=lambda f, data, x: f(data, x, LAYOUT)),
    *sample(sparse_outer, COLUMNS, COLUMNS**2, via=lambda f, u, v: f(u, v, LAYOUT, A.data.shape)),
    *sample(sparse_solve, A.data, X, via=solved),
    *sample(solve_with, X, via=lambda f, b: f(b, FACTORS), single=False),
    *sample(linalg.SuperLU.solve, X, via=lambda f, b: FACTORS.solve(b, "T")),
    *sample(linalg.spsolve, 1.3, X, via=lambda f, c, b: f(c * A, b)),
    *[s for name in ("__matmul__", "__rmatmul__", "dot") for s in scaled(name, X, via=as_it_is)],
    *[s for name in ("__mul__", "__rmul__", "__truediv__") for s in scaled(name, 0.7, via=applied)],
    *[s for name in ("__neg__", "copy", "transpose") for s in scaled(name, via=applied)],
    *[s for name in ("toarray", "diagonal", "sum") for s in scaled(name, via=as_it_is)],
]
