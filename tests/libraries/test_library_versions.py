"""Calls whose meaning depends on the version of NumPy or SciPy, against the installed one."""

import inspect

import numpy as np
import pytest
from checking import check
from samples import complex_normal, normal, positive_definite

import s2s

linalg = pytest.importorskip("scipy.linalg")
ndimage = pytest.importorskip("scipy.ndimage")
signal = pytest.importorskip("scipy.signal")
interpolate = pytest.importorskip("scipy.interpolate")
sparse = pytest.importorskip("scipy.sparse")
stats = pytest.importorskip("scipy.stats")
special = pytest.importorskip("scipy.special")

V, M, IMAGE, P = normal(4), normal(4, 4), normal(5, 6), positive_definite(4, 4)
FACTORS = linalg.cho_factor(P)
CALLS = {
    "cov of one row": (lambda v: np.cov(v[None], rowvar=False, ddof=0), V),
    "insert by booleans": (lambda v: np.insert(v, np.array([True, False, True, False]), v[0]), V),
    "complex128 of parts": (lambda v: np.complex128(v[0], v[1]), V),
    "dot into a buffer": (lambda m: np.dot(m, m, np.empty((4, 4))), M),
    "toeplitz of a column": (lambda m: linalg.toeplitz(m[:, :1]), M),
    "toeplitz of rows": (lambda m: linalg.toeplitz(m[:1], m[1:2]), M),
    "circulant of rows": (lambda m: linalg.circulant(m[:2]), M),
    "cho_factor": (lambda p: linalg.cho_factor(p)[0], P),
    "cho_solve with fixed factors": (lambda v: linalg.cho_solve(FACTORS, v), V),
    "procrustes": (lambda z: linalg.orthogonal_procrustes(z, z**2), complex_normal(3, 3)),
    "lfiltic": (lambda v: signal.lfiltic(v[:2], v[1:] + 3, v[:2], v[2:]), V),
    "modes of a Gaussian Laplacian": (
        lambda m: ndimage.gaussian_laplace(m, 0.7, mode=("wrap", "nearest")),
        IMAGE,
    ),
    "modes of a gradient's magnitude": (
        lambda m: ndimage.gaussian_gradient_magnitude(m, 0.7, mode=("wrap", "nearest")),
        IMAGE,
    ),
    "sizes for reversed axes": (lambda m: ndimage.median_filter(m, (2, 3), axes=(1, 0)), IMAGE),
    "svd": (lambda m: np.linalg.svd(m)[0][:, 0] ** 2, M),
    "mean of a sparse matrix": (lambda m: sparse.csr_array(m).mean(), M),
    "ttest_ind": (lambda v: stats.ttest_ind(v, M[0]).statistic, V),
    "one size for reversed axes": (lambda m: ndimage.median_filter(m, 3, axes=(1, 0)), IMAGE),
}


def takes(function, keyword):
    why = f"this version of `{function.__name__}` has no `{keyword}`"
    return pytest.mark.skipif(keyword not in inspect.signature(function).parameters, reason=why)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", CALLS)
def test_rules_follow_the_installed_library(name):
    check(*CALLS[name], second=False)


@takes(np.reshape, "newshape")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_old_name_of_a_shape():
    check(lambda v: np.reshape(v, newshape=(2, 2)), V, static=True)


@takes(ndimage.gaussian_laplace, "axes")
@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
def test_gaussian_derivatives_along_some_axes(name):
    function = getattr(ndimage, name)
    check(lambda m: function(m, 0.7, axes=(1,)), IMAGE, second=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "sine"), [("sici", np.sin), ("shichi", np.sinh)])
def test_sine_integrals_at_and_below_zero(name, sine):
    integrals = getattr(special, name)
    slopes = s2s.elementwise_grad(lambda x: integrals(x)[0])(np.array([0.0, -2.0]))
    np.testing.assert_allclose(slopes, [1.0, sine(2.0) / 2.0])


def test_residues_of_dependent_columns():
    def residues(a):
        return linalg.lstsq(a, a[:, :2] ** 2, 0.9)[1]

    a = normal(6, 3)
    np.testing.assert_array_equal(s2s.jvp(residues, (a,), (a,))[0], residues(a), strict=True)


def test_a_smoothing_spline_is_followed_or_refused():
    def height(y):
        return interpolate.make_smoothing_spline(np.arange(6.0), y, lam=0.5)(2.3)

    try:
        gradient = s2s.grad(height)(IMAGE[0])
    except s2s.UnsupportedError:
        return
    np.testing.assert_allclose(gradient, [height(unit) for unit in np.eye(6)])


def test_a_function_whose_source_names_a_fortran_routine():
    linalg = pytest.importorskip("scipy.linalg")
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(lambda a: linalg.qr(a, mode="raw")[1].sum())(np.eye(3) + 0.1)
