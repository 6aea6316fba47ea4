import numpy as np
import pytest
import scipy
from checking import check
from samples import normal, positive_definite
from scipy import linalg

import s2s

A, P, B = normal(3, 3), positive_definite(3, 3), normal(3)


def by_lu(a, b):
    return np.sum(linalg.lu_solve(linalg.lu_factor(a), b) ** 2)


def by_cholesky(a, b):
    return np.sum(linalg.cho_solve(linalg.cho_factor(a), b) ** 2)


def time_steps(a, b):
    matrix = np.eye(3)
    matrix += 0.1 * a
    factors = linalg.lu_factor(matrix)
    matrix[0] = 0.0
    for _ in range(len(b)):
        b = linalg.lu_solve(factors, b)
    return np.sum(b**2)


@pytest.mark.parametrize("loss", [by_lu, by_cholesky, time_steps])
def test_factors_that_only_serve_solves_get_no_derivative(loss):
    check(loss, P + 0.1 * A, B, static=True)
    source = s2s.grad(loss, (0, 1)).source(P, B)
    assert "factored_solve" in source
    assert not any(word in source for word in ("solve_triangular", "inverse", "cholesky_adjoint"))


def scaled_later(a, b):
    factors = linalg.lu_factor(a)
    for k in range(len(b)):
        b = linalg.lu_solve(factors, b)
        factors[0][k] *= 1.0 + a[0, 0] - P[0, 0]
    return b


def with_determinant(a, b):
    c, lower = linalg.cho_factor(a, lower=True)
    return linalg.cho_solve((c, lower), b) * np.sum(np.log(np.diag(c)))


def other_triangle(a, b):
    return linalg.cho_solve((linalg.cho_factor(a)[0] + 0.0, False), b), linalg.cho_factor(a)[0]


@pytest.mark.parametrize("f", [scaled_later, with_determinant, other_triangle])
def test_factors_with_other_uses(f):
    check(f, P, B, second=False, switches=())


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="stacks")
@pytest.mark.parametrize(
    "f",
    [
        lambda a: linalg.cosm(a),
        lambda a: linalg.orth(a),
        lambda a: linalg.cho_factor(a)[0],
        lambda a: linalg.lstsq(A[:, :2], a)[0],
        lambda a: linalg.eigvalsh_tridiagonal(a[:, 0], B[:2]),
    ],
)
def test_stacks_in_scipys_loop(f):
    check(f, positive_definite(2, 3, 3), second=False, switches=())


@pytest.mark.parametrize("scale", [1.0, 1e-30])
def test_lu_gives_the_null_vector_of_a_singular_matrix(scale):
    def share_of_the_first(rates):
        generator = np.array([[-rates[0], rates[1]], [rates[0], -rates[1]]])
        packed, _ = linalg.lu_factor(scale * generator)
        return linalg.solve_triangular(packed[:-1, :-1], -packed[:-1, -1])[0]

    rates = np.array([2.0, 3.0])
    with pytest.warns(linalg.LinAlgWarning):
        for derivative in (s2s.grad, s2s.jacfwd):
            np.testing.assert_allclose(derivative(share_of_the_first)(rates), [-0.75, 0.5])
