"""Linear algebra and filters where the textbook formulas fail, and on bad input."""

import contextlib

import numpy as np
import pytest
from checking import check, close, compiler, slope
from samples import complex_normal, normal, positive_definite
from scipy import fft, linalg, ndimage, signal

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
    with pytest.raises(s2s.UnsupportedError, match="repeated eigenvalue"):
        s2s.grad(lambda a: WEIGHTS[0] @ np.linalg.eigh(a)[1][:, 0])(REPEATED)


def by_eigh(a, f):
    w, v = np.linalg.eigh(a)
    return (v * f(w)) @ v.T


def by_eig(a, f):
    w, v = np.linalg.eig(a)
    return (v @ np.diag(f(w)) @ np.linalg.inv(v)).real


def by_svd(a, f):
    u, s, vh = np.linalg.svd(a)
    return (u * f(s)) @ vh


def sinh_of_lowest(a):
    w, v = np.linalg.eigh(a)
    return (v[:, :2] * np.sinh(w[:2])) @ v[:, :2].T


AT_CLUSTERS = {
    "exp by eigh": (lambda a: by_eigh(a, np.exp)[0, 1], np.eye(3)),
    "log by eigh": (lambda a: by_eigh(a, np.log)[0, 1], np.eye(3)),
    "log of a stretch": (lambda a: by_eigh(a, np.log)[0, 1], np.diag([1.0, 1.0, 2.0])),
    "svd of a stretch": (lambda a: by_svd(a, np.log)[0, 1], np.diag([1.0, 1.0, 2.0])),
    "sinh at zeros": (lambda a: by_eigh(a, np.sinh)[1, 0], np.diag([0.0, 0.0, 1.0])),
    "sinh near zeros": (lambda a: by_eigh(a, np.sinh)[1, 0], np.diag([1e-17, 0.0, 1.0])),
    "sinh of a part": (lambda a: sinh_of_lowest(a)[1, 0], np.diag([0.0, 0.0, 1.0])),
    "part of a spectrum": (lambda a: np.sum(WEIGHTS * by_eigh(a, np.sqrt)), REPEATED),
    "exp by eig": (lambda a: by_eig(a, np.exp)[0, 1], np.eye(3)),
    "log by eig": (lambda a: by_eig(a, np.log)[0, 1], np.eye(3)),
    "svd": (lambda a: by_svd(a, np.log)[0, 1], np.eye(3)),
    "values": (trace_of_exponential, REPEATED),
    "space": (lambda a: np.sum(WEIGHTS * projector(a)), REPEATED),
    "rank": (lambda a: np.linalg.svd(a)[0][0, 0] ** 2, np.outer(*WEIGHTS[:2])),
}


def hessian_by_rows(f):
    return s2s.grad(lambda a: np.sum(s2s.grad(f)(a) * DIRECTION))


@pytest.mark.parametrize("specialize", [True, False])
@pytest.mark.parametrize("name", AT_CLUSTERS)
def test_a_cluster_gives_the_derivative_or_a_refusal(name, specialize):
    f, a = AT_CLUSTERS[name]
    first = slope(lambda h: f(a + h * DIRECTION))
    second = slope(lambda k: slope(lambda h: f(a + (h + k) * DIRECTION), 1e-3), 1.3e-3)
    for derivative, want in [
        (lambda: s2s.jvp(f, (a,), (DIRECTION,))[1], first),
        (lambda: np.sum(s2s.grad(f)(a) * DIRECTION), first),
        (lambda: np.sum(s2s.grad(f)(a.astype(np.float32)) * DIRECTION), first),
        (lambda: np.sum(s2s.grad(f).into(np.zeros((3, 3)), a) * DIRECTION), first),
        (lambda: np.sum(s2s.hvp(f)(a, DIRECTION) * DIRECTION), second),
        (lambda: np.sum(hessian_by_rows(f)(a) * DIRECTION), second),
    ]:
        with compiler(specialize=specialize), contextlib.suppress(s2s.UnsupportedError):
            close(derivative(), want, 1e-3, name)


def test_a_principal_axis_beside_features_that_never_vary():
    data = normal(9, 4) * [1, 0, 1, 0]

    def loss(scale):
        w, v = np.linalg.eigh(np.cov(scale * data, rowvar=False))
        return w[-1] * v[0, -1] ** 2

    close(s2s.grad(loss)(np.ones(4)).sum(), slope(lambda h: loss(np.ones(4) + h)), 1e-6, "gradient")


def by_sorting(x, k):
    w, v = np.linalg.eigh(x.T @ x)
    order = np.argsort(w)[::-1]
    return np.sum((x @ v[:, order][:, :k]) ** 4 / w[order][:k])


def by_singular_vectors(x, k):
    _, s, vh = np.linalg.svd(x, full_matrices=False)
    return np.sum((x @ vh[:k].T) ** 4 / s[:k])


@pytest.mark.parametrize("components", [by_sorting, by_singular_vectors])
def test_whitening_beside_features_that_never_vary(components):
    def loss(scale, k=2):
        return components(scale * normal(9, 4) * [1, 0, 1, 0], k)

    want = slope(lambda h: loss(1 + h * np.arange(4.0)))
    close(s2s.grad(loss)(np.ones(4), 2) @ np.arange(4.0), want, 1e-6, "gradient")


def test_a_nan_of_the_program_is_not_refused():
    gradient = s2s.grad(lambda a, c: c * trace_of_exponential(a))(REPEATED, np.nan)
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


OVERWRITING = {
    "solve": lambda a: linalg.solve(a + 3 * np.eye(3), a[:, 0], overwrite_b=True),
    "triangular": lambda a: linalg.solve_triangular(WEIGHTS, a, overwrite_b=True),
    "lu_factor": lambda a: linalg.lu_factor(a, True)[0],
    "cholesky": lambda a: linalg.cholesky(a, overwrite_a=True),
    "inv": lambda a: linalg.inv(a, overwrite_a=True),
    "dct": lambda a: fft.dct(a, overwrite_x=True),
    "detrend": lambda a: signal.detrend(a, overwrite_data=True),
    "median": lambda a: np.median(a, axis=0, overwrite_input=True),
    "svdvals": lambda a: linalg.svdvals(a, overwrite_a=True),
}


@pytest.mark.parametrize("name", OVERWRITING)
def test_an_input_that_may_be_overwritten(name):
    call, start = OVERWRITING[name], np.asfortranarray(positive_definite(3, 3))

    def read_again(x):
        a = 2 * x
        return call(a), a * 1.0

    check(lambda x: call(2 * x), start, second=False, switches=(), static=True)
    try:
        check(read_again, start, second=name == "triangular", switches=())
    except s2s.UnsupportedError as error:
        assert name in ("median", "svdvals", "detrend") and "overwrite" in str(error)


def test_the_callers_array_is_overwritten_as_in_the_plain_call():
    check(OVERWRITING["svdvals"], np.asfortranarray(WEIGHTS), second=False, switches=())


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
