"""Linear algebra and filters where the textbook formulas fail, and on bad input."""

import itertools

import numpy as np
import pytest
from checking import check, close, compiler, slope
from samples import complex_normal, normal, positive_definite
from scipy import fft, linalg, ndimage, signal, sparse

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


NEARLY_REPEATED = BASIS @ np.diag([1.0, 1.0 + 1e-8, 3.0]) @ BASIS.T
ACROSS = np.outer(*np.linalg.eigh(REPEATED - np.eye(3))[1].T[:2])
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
    "small gap": (lambda a: np.sum(WEIGHTS * by_eigh(a, np.exp)), NEARLY_REPEATED),
    "equal weights": (lambda a: np.sum(ACROSS * by_eigh(a, np.sinh)), REPEATED - np.eye(3)),
    "phases": (lambda a: abs(by_eigh(a, lambda w: np.exp(1j * w))[1] @ [1, 0.5j, 0]), np.eye(3)),
    "values": (trace_of_exponential, REPEATED),
    "space": (lambda a: np.sum(WEIGHTS * projector(a)), REPEATED),
    "rank": (lambda a: np.linalg.svd(a)[0][0, 0] ** 2, np.outer(*WEIGHTS[:2])),
}


def by_dynamic_calls(f, a):
    with compiler(specialize=False):
        return np.sum(s2s.grad(f)(a) * DIRECTION)


def into_a_buffer(f, a):
    s2s.grad(f).into(buffer := np.zeros((3, 3)), a)
    return np.sum(buffer * DIRECTION)


def hessian_by_rows(f, a):
    return np.sum(s2s.grad(lambda a: np.sum(s2s.grad(f)(a) * DIRECTION))(a) * DIRECTION)


FIRST_ORDER = {
    "forward": lambda f, a: s2s.jvp(f, (a,), (DIRECTION,))[1],
    "reverse": lambda f, a: np.sum(s2s.grad(f)(a) * DIRECTION),
    "pullback": lambda f, a: np.sum(s2s.vjp(f, a)[1](1.0)[0] * DIRECTION),
    "dynamic": by_dynamic_calls,
    "into": into_a_buffer,
}
SECOND_ORDER = {
    "hvp": lambda f, a: np.sum(s2s.hvp(f)(a, DIRECTION) * DIRECTION),
    "rows": hessian_by_rows,
}


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *itertools.product(AT_CLUSTERS, ["forward", "reverse"]),
        *itertools.product(["log by eigh", "sinh at zeros"], ["pullback", "dynamic", "into"]),
        *itertools.product(["log by eigh", "values"], SECOND_ORDER),
        *itertools.product(["svd", "log by eig", "space", "rank", "small gap"], ["hvp"]),
    ],
)
def test_a_smooth_function_has_its_derivatives_at_a_cluster(name, mode):
    f, a = AT_CLUSTERS[name]
    if mode in FIRST_ORDER:
        close(FIRST_ORDER[mode](f, a), slope(lambda h: f(a + h * DIRECTION)), 1e-6, name)
    else:
        want = slope(lambda k: slope(lambda h: f(a + (h + k) * DIRECTION), 1e-3), 1.3e-3)
        close(SECOND_ORDER[mode](f, a), want, 1e-5, name)


def test_the_strain_of_an_undeformed_body():
    def strain(f):
        return 0.5 * by_eigh(f.T @ f, np.log)

    value, tangent = s2s.jvp(strain, (np.eye(3),), (WEIGHTS,))
    assert not value.any()
    np.testing.assert_allclose(tangent, (WEIGHTS + WEIGHTS.T) / 2, atol=1e-9)


def test_a_cluster_in_single_precision():
    f, a = AT_CLUSTERS["log of a stretch"]
    close(s2s.grad(f)(a.astype(np.float32)), s2s.grad(f)(a), 1e-3, "gradient")


def test_a_pullback_through_a_cluster_keeps_its_own_point():
    f, a = AT_CLUSTERS["exp by eigh"][0], np.eye(3)
    pullback = s2s.vjp(f, a)[1]
    a *= 2.0
    assert pullback(1.0)[0].sum() == pytest.approx(np.e, rel=1e-9)
    np.testing.assert_array_equal(a, 2.0 * np.eye(3))


def test_the_runs_for_a_limit_leave_no_trace(capsys):
    strains = []

    def shear(a):
        strains.append(by_eigh(a, np.log))
        print("called")
        return strains[-1][1, 0]

    assert s2s.grad(shear)(np.eye(3))[1, 0] == pytest.approx(1.0, rel=1e-9)
    assert capsys.readouterr().out == "called\n"
    np.testing.assert_array_equal(strains, np.zeros((1, 3, 3)))


def test_a_kink_at_a_cluster_is_refused():
    with pytest.raises(s2s.UnsupportedError, match="repeated eigenvalue"):
        s2s.grad(lambda a: by_eigh(a, np.abs)[1, 0])(np.zeros((3, 3)))


def test_draws_with_an_isotropic_covariance():
    def total(a):
        return np.random.default_rng(0).multivariate_normal(np.zeros(3), a * np.eye(3)).sum()

    assert s2s.grad(total)(4.0) == pytest.approx(total(4.0) / 8.0, rel=1e-9)


def test_columns_of_qr_before_one_of_zeros():
    def column(x, k):
        return np.linalg.qr(np.column_stack([x, 0.0 * x]))[0][:, k] @ WEIGHTS[0]

    check(lambda x: column(x, 0), WEIGHTS[1], switches=())
    with pytest.raises(s2s.UnsupportedError, match="lacks rank"):
        s2s.grad(column)(WEIGHTS[1], 1)


def test_a_tridiagonal_subset_chosen_by_number():
    def lowest(d):
        return linalg.eigh_tridiagonal(d, d[1:], select=2, select_range=(0, 1))[0].sum()

    check(lowest, WEIGHTS[0], second=False, switches=())


@pytest.mark.parametrize(("order", "want"), [(1, 6.0), (np.inf, 4.0)])
def test_norms_of_a_sparse_matrix(order, want):
    a = sparse.csr_array([[1.0, -2.0], [0.0, 4.0]])
    assert s2s.grad(lambda c: sparse.linalg.norm(c * a, order))(2.0) == want


def test_finite_eigenvalues_beside_an_infinite_one():
    def total(a):
        w = linalg.eigvals(a, np.diag([1.0, 1.0, 0.0]))
        return np.sum(w[np.isfinite(w)].real)

    want = slope(lambda h: total(REPEATED + h * DIRECTION))
    close(np.sum(s2s.grad(total)(REPEATED) * DIRECTION), want, 1e-6, "gradient")


@pytest.mark.parametrize("size", [1e170, 1e-170])
def test_scipys_norm_of_a_vector_does_not_overflow(size):
    gradient = s2s.grad(lambda x, size: linalg.norm(x * size) / size)(np.array([3.0, 4.0]), size)
    np.testing.assert_allclose(gradient, [0.6, 0.8])


def test_components_that_are_picked_out_of_the_compilers_sight():
    def variance(x):
        data = np.hstack([x, np.ones((3, 2))])
        w, v = np.linalg.eigh(np.cov(data.T))
        return np.sum((data @ v.T[::-1].copy()[0]) ** 2) / w[-1]

    check(variance, WEIGHTS[:, :2].copy(), second=False, switches=())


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


def test_a_determinant_by_its_sign_and_logarithm_at_a_singular_matrix():
    def determinant(x):
        sign, logarithm = np.linalg.slogdet(np.diag(x))
        return sign * np.exp(logarithm)

    np.testing.assert_allclose(s2s.grad(determinant)(np.array([0.0, 2, 3])), [6, 0, 0], atol=1e-6)


def test_qr_gives_the_null_vector_of_a_singular_matrix():
    def share_of_the_first(a, b):
        vector = np.linalg.qr(np.array([[-a, a], [b, -b]]))[0][:, -1]
        return vector[0] / vector.sum()

    for derivative in (s2s.grad, s2s.jacfwd):
        found = derivative(share_of_the_first, (0, 1))(3.0, 4.0)
        np.testing.assert_allclose(found, [-4 / 49, 3 / 49])
