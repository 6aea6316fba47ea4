"""Zeros, ties, NaNs and huge numbers, at which a rule has to agree with its library or refuse."""

import numpy as np
import pytest
from scipy import fftpack, integrate, linalg, ndimage, signal, sparse, special, stats
from scipy.sparse import csgraph
from scipy.spatial import distance

import s2s

Y = np.array([0.3, -1.2, 0.8, 2.0])
GAPPY = np.array([0.3, -1.2, np.nan, 2.0])


def from_far(end):
    return lambda x: distance.cdist(x * np.array([[3.0, 4.0], [end, 1.0]]), np.zeros((1, 2)))[0, 0]


SLOPES = {
    "simpson without a step": (lambda dx: integrate.simpson(np.ones(4), dx=dx), 0.0, 3.0),
    "running simpson": (lambda dx: integrate.cumulative_simpson(np.ones(4), dx=dx)[-1], 0.0, 3.0),
    "one of the roots at zero": (lambda b: np.roots([1, 0.5, b, 0, 0])[1], 0.0, -2.0),
    "coefficient beside a NaN": (lambda x: np.poly1d(np.array([x, np.nan, 1.0]))[2], 0.0, 1.0),
    "opening of a level line": (lambda x: ndimage.grey_opening(1 + x * Y, 2)[0], 0.0, 0.3),
    "whole part of a huge number": (lambda x: np.modf(x)[1], 1e150, 1.0),
    "distance beside a NaN": (from_far(np.nan), 1.0, 5.0),
    "distance beside infinity": (from_far(np.inf), 1.0, 5.0),
    "convolution before a NaN": (lambda x: signal.convolve(GAPPY, x * Y[:2])[0], 1.0, 0.09),
    "filter before a NaN": (lambda x: signal.lfilter([x], [1.0, 0.5], GAPPY)[1], 1.0, -1.35),
    "real part beside a NaN": (lambda x: fftpack.irfft(x + GAPPY[:3])[0], 0.0, 1.0),
    "zeta where all floats are even": (special.zeta, -1e150, 0.0),
    "density at infinity": (lambda m: stats.multivariate_normal.pdf([np.inf], [m]), 0.0, 0.0),
    "quantile at an end": (lambda a: stats.skewnorm.ppf([0.0, 0.5], 0.0, a)[1], 0.0, 1.0),
    "empty row": (lambda x: x * len(linalg.toeplitz(x * Y, np.zeros(0))), 1.0, 4.0),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SLOPES)
def test_slope(name):
    function, x, right = SLOPES[name]
    np.testing.assert_allclose(s2s.grad(function)(x), right, rtol=1e-10)


def tree_length(x):
    graph = sparse.csr_array((x + np.arange(2.0), (np.int32([0, 1]), np.int32([1, 2]))), (3, 3))
    return csgraph.minimum_spanning_tree(graph).sum()


def from_its_own_entries(x):
    matrix = sparse.csr_array(x + np.arange(1.0, 10.0).reshape(3, 3))
    matrix.setdiag(matrix.data[:2], 1)
    return matrix.sum()


REFUSED = {
    "edge of length 0": tree_length,
    "diagonal from a view": from_its_own_entries,
    "far coordinate": lambda x: ndimage.map_coordinates(x + Y, [[1e150]], mode="wrap")[0],
    "singular sign": lambda x: linalg.signm(x * np.eye(2))[0, 0],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", REFUSED)
def test_refusal(name):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(REFUSED[name])(0.0)


def test_an_operand_that_does_not_vary_gets_the_librarys_value():
    def scaled(x, at):
        return x * ndimage.map_coordinates(Y, at, mode="wrap")[0]

    far = np.array([[1e150]])
    assert s2s.grad(scaled)(1.0, far) == scaled(1.0, far)


def test_the_first_central_moment_is_exactly_zero():
    assert s2s.value_and_grad(lambda x: stats.moment(x * Y, 1))(0.7) == (0.0, 0.0)


def test_a_constant_dtype_is_a_dtype():
    def both(x):
        return np.array(x).dtype, 2.0 * x

    def doubled(x):
        dtype, value = eval("both", {"both": both})(x)  # it keeps the two functions apart
        return value * dtype.itemsize

    assert s2s.grad(doubled)(1.0) == 16.0
