"""Derivatives of the eigenvalues from `eigs`."""

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import eigs

import s2s

A, B = np.random.default_rng(0).normal(size=(2, 6, 6))
START = np.cos(np.arange(6.0))
both_modes = pytest.mark.parametrize(
    "derivative", [lambda f, x: s2s.jvp(f, (x,), (1.0,))[1], lambda f, x: s2s.grad(f)(x)]
)


def folded(values):
    """The same for either of two conjugates."""
    return np.sum(values.real + values.imag**2)


@pytest.mark.parametrize(
    ("f", "second"),
    [
        (lambda a: folded(eigs(a, 3, which="LR", v0=START)[0]), True),
        (lambda a: folded(eigs(sparse.csc_array(a), 2, sigma=0.3, v0=START)[0]), False),
        (lambda a: eigs(a + 1j * B, 1, a @ a.T + np.eye(6), return_eigenvectors=False), False),
    ],
)
def test_eigenvalues(f, second):
    check(f, A, second=second, switches=())


def hidden(diagonal, coupling, x):
    """A matrix with these eigenvalues at 0."""
    core = np.diag(diagonal) + np.diag([coupling, 0, 0, 0, 0], 1)
    return B @ (core + x * A) @ np.linalg.inv(B)


@both_modes
def test_a_simple_eigenvalue_beside_repeated_ones(derivative):
    def largest(x):
        values = eigs(hidden([2.0, 1, 1, 0, 0, 0], 0.0, x), 2, v0=START)[0].real
        return values[np.argmax(values)]

    assert_allclose(derivative(largest, 0.0), A[0, 0])


@both_modes
@pytest.mark.parametrize(
    ("f", "why"),
    [
        (lambda x: eigs(hidden([2.0, 2, 1, 0, 0, 0], 0.0, x), 1)[0][0].real, "repeated"),
        (lambda x: eigs(hidden([2.0, 2, 1, 0, 0, 0], 1.0, x), 1)[0][0].real, "repeated"),
        (lambda x: eigs(hidden([2.0, 2, 3, 0, 0, 0], 1.0, x), 2)[0].sum().real, "repeated"),
        (lambda x: eigs(A + x * B, 1)[1][0, 0].real, "phase"),
        (lambda x: eigs(A + x * B, 1, sigma=0, OPinv=np.linalg.inv(A))[0][0].real, "OPinv"),
    ],
)
def test_refusals(derivative, f, why):
    with pytest.raises(s2s.UnsupportedError, match=why):
        derivative(f, 0.0)
