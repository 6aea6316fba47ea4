"""Linear algebra and filters where the textbook formulas fail, and on bad input."""

import numpy as np
import pytest
from checking import check, close, compiler, slope
from samples import complex_normal, normal, positive_definite
from scipy import linalg, ndimage, signal

import s2s

BASIS = np.linalg.qr(normal(3, 3))[0]
REPEATED = BASIS @ np.diag([1.0, 1.0, 3.0]) @ BASIS.T
WEIGHTS, DIRECTION = normal(3, 3, seed=1), normal(3, 3, seed=2)


def trace_of_exponential(a):
    return np.sum(np.exp(np.linalg.eigvalsh(a)))


def projector(a):
    v = np.linalg.eigh(a)[1][:, :2]
    return v @ v.T


def nearest_rotation(a):
    u, _, vh = np.linalg.svd(a)
    return u @ vh


def spectral_radius(a):
    return np.max(np.abs(np.linalg.eigvals(a)))


@pytest.mark.parametrize(
    ("f", "a"),
    [
        (trace_of_exponential, REPEATED),
        (projector, REPEATED),
        (nearest_rotation, np.eye(3)),
        (spectral_radius, np.array([[1.0, 1.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 3.0]])),
    ],
)
def test_outputs_that_do_not_depend_on_the_basis_of_a_cluster(f, a):
    check(f, a, second=False, switches=())


def test_reverse_mode_through_a_function_of_repeated_eigenvalues():
    def loss(a):
        w, v = np.linalg.eigh(a)
        return np.sum(WEIGHTS * ((v * np.exp(w)) @ v.T))

    want = slope(lambda h: loss(REPEATED + h * DIRECTION))
    close(np.sum(s2s.grad(loss)(REPEATED) * DIRECTION), want, 1e-6, "gradient")


def test_one_eigenvector_of_a_cluster_has_no_derivative():
    gradient = s2s.grad(lambda a: WEIGHTS[0] @ np.linalg.eigh(a)[1][:, 0])(REPEATED)
    assert np.isnan(gradient).any()


def test_pseudo_inverse_at_constant_rank():
    check(lambda a, b: np.linalg.pinv(a @ b), normal(4, 2), normal(2, 3), second=False, switches=())


def test_logarithm_with_a_negative_eigenvalue():
    check(linalg.logm, np.diag([1.0, -2.0, 3.0]) + 0.1 * WEIGHTS, second=False, switches=())


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_slope_of_the_exponential_is_linear_at_any_scale(size):
    _, unit = s2s.jvp(linalg.expm, (WEIGHTS,), (DIRECTION,))
    close(s2s.jvp(linalg.expm, (WEIGHTS,), (size * DIRECTION,))[1] / size, unit, 1e-12, "tangent")


def test_tiny_weights_are_not_taken_for_symmetric():
    def smooth(w):
        return ndimage.correlate1d(normal(4, 9), w)

    w, change = normal(5), normal(5, seed=1)
    close(s2s.jvp(smooth, (w,), (1e-30 * change,))[1] * 1e30, smooth(change), 1e-12, "tangent")


def test_interpolation_has_the_inner_slope_at_the_last_sample():
    def at(x):
        return ndimage.map_coordinates(np.array([0.0, 1.0, 4.0]), [[x]], order=1)[0]

    assert s2s.grad(at)(2.0) == 3.0


def test_constant_images_of_ints_are_rounded_by_scipy():
    image = np.arange(30).reshape(5, 6) ** 2
    gradient = s2s.grad(lambda x: np.sum(x * ndimage.gaussian_filter(image, 1.0)))(normal(5, 6))
    assert np.array_equal(gradient, ndimage.gaussian_filter(image, 1.0))


@pytest.mark.parametrize(
    ("f", "x", "error"),
    [
        (lambda a: linalg.solve(a, np.ones(3)), np.full((3, 3), np.nan), ValueError),
        (lambda a: linalg.cho_factor(a)[0], -positive_definite(3, 3), np.linalg.LinAlgError),
        (lambda x: signal.filtfilt([1.0, 1.0], [2.0, 1.0], x), normal(4), ValueError),
        (lambda x: signal.convolve(x, x.T, "valid"), normal(2, 3), ValueError),
        (lambda x: ndimage.correlate1d(x, [1.0, 1.0], origin=3), normal(5), ValueError),
    ],
)
def test_bad_input_raises_what_the_library_raises(f, x, error):
    for function in (f, s2s.elementwise_grad(f)):
        with pytest.raises(error):
            function(x)


def test_schur_forms_are_refused():
    with pytest.raises(s2s.UnsupportedError, match="schur"):
        s2s.grad(lambda a: np.sum(linalg.schur(a)[0]))(WEIGHTS)


def test_a_result_that_is_real_at_run_time_has_a_real_tangent():
    a = np.diag([1.0, 2.0])
    _, tangent = s2s.jvp(lambda m: np.linalg.eigvals(m), (a,), (a,))
    np.testing.assert_allclose(tangent, np.linalg.eigvals(a), strict=True)  # complex in NumPy 2.5


@pytest.mark.filterwarnings("error")
def test_second_order_through_a_logarithm_that_turns_out_real():
    def loss(a):
        product = np.tensordot(np.multiply.outer(a, a), linalg.logm(a))
        return np.sqrt((product**2).sum())

    with compiler(specialize=False):
        at = np.eye(2) + 0.1
        assert np.isrealobj(s2s.jvp(loss, (at,), (at,))[1])
        s2s.check_grads(loss, (at,), order=2)


@pytest.mark.parametrize(
    "a",
    [normal(95, 95), complex_normal(85, 43), normal(41, 90)],
    ids=["square", "tall", "wide"],
)
def test_lu_factors_of_several_blocks(a):
    dominant = np.roll(30 * np.eye(*a.shape), 7, axis=0)  # so that no step changes a pivot
    check(lambda m: linalg.lu_factor(m)[0], a + dominant, static=True)
