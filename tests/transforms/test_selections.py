"""What a program leaves out counts for nothing, also behind a product or a transform."""

import numpy as np
import pytest
from checking import check, close, compiler, is_static, slope
from samples import normal
from scipy import signal, sparse, special
from scipy.spatial import distance

import s2s

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DESIGN = np.array([[np.nan, 1.0], [1.0, 2.0], [3.0, 1.0], [0.5, -1.0]])
SERIES = np.array([1.0, 2.0, -1.0, 0.5, 3.0, 2.0, np.nan])
STORED, MIXING, W = sparse.csr_array(DESIGN), normal(2, 2), np.array([0.3, 0.7])
SYSTEMS = np.stack([np.full((2, 2), np.nan), MIXING])

LEFT_OUT = {
    "nansum": lambda w: np.nansum((DESIGN @ w - 1.0) ** 2),
    "slice": lambda w: np.sum(np.dot(DESIGN, w)[1:] ** 2),
    "mask": lambda w: np.sum((w @ DESIGN.T)[~np.isnan(DESIGN[:, 0])] ** 2),
    "infinity": lambda w: np.sum((np.where(np.isnan(DESIGN), np.inf, DESIGN) @ w)[1:] ** 2),
    "layers": lambda w: np.nanmean(np.tanh(DESIGN @ (MIXING * w)) @ w),
    "before": lambda w: np.nansum(np.sin(DESIGN * w) @ MIXING),
    "einsum": lambda w: np.nansum(np.einsum("ij,j,j->i", DESIGN, w, w)),
    "tensordot": lambda w: np.nansum(np.tensordot(DESIGN, w, 1) ** 2),
    "outer": lambda w: np.nansum(np.outer(SERIES, w) ** 2),
    "sparse": lambda w: np.nansum((STORED @ w) ** 2),
    "fft": lambda w: np.nansum(np.abs(np.fft.fft(DESIGN * w)) ** 2),
    "convolve": lambda w: np.nansum(np.convolve(SERIES, w) ** 2),
    "signal.convolve": lambda w: np.nansum(signal.convolve(SERIES, w, method="direct") ** 2),
    "lfilter": lambda w: np.nansum(signal.lfilter(w, [1.0, 0.5 * w[0]], SERIES) ** 2),
    "cdist": lambda w: np.nansum(distance.cdist(DESIGN, w[None])),
    "solve": lambda w: np.nansum(np.linalg.solve(MIXING + np.diag(w), DESIGN.T)),
    "stack of solves": lambda w: np.nansum(np.linalg.solve(SYSTEMS + np.diag(w), W)),
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_nans_that_are_left_out(name):
    check(LEFT_OUT[name], W, second=name in ("nansum", "convolve", "layers"), switches=())


def test_hessian_through_two_layers():
    f = LEFT_OUT["layers"]
    close(s2s.hessian(f)(W).sum(1), slope(lambda h: s2s.grad(f)(W + h)), 1e-6, "Hessian")


def with_noise(w, rng):
    total = 0.0
    for k in range(3):
        total = total + np.sum((DESIGN @ (w + k))[1:] ** 2) * rng.uniform()
    return total


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_code_that_cannot_run_twice(backend):
    pytest.importorskip(backend)
    gradient = s2s.grad(with_noise, backend=backend)
    want = slope(lambda h: with_noise(W + h, np.random.default_rng(0)))
    close(gradient(W, np.random.default_rng(0)).sum(), want, 1e-7, "gradient")
    assert is_static(gradient, W, np.random.default_rng(0))


@pytest.mark.parametrize("specialize", [True, False])
def test_a_nan_that_is_used_stays_in_its_own_row(specialize):
    with compiler(specialize=specialize):
        np.testing.assert_array_equal(s2s.jacrev(lambda w: DESIGN @ w)(W), DESIGN)
        assert np.isnan(s2s.grad(lambda w: np.sum((DESIGN @ w)[:2]))(W)[0])


def test_the_usual_code_has_no_guard():
    assert "isfinite" not in s2s.grad(LEFT_OUT["slice"]).source(W)


@pytest.mark.parametrize("specialize", [True, False])
def test_a_constant_term_adds_nothing_whatever_its_slope(specialize, monkeypatch):
    monkeypatch.setattr(s2s.settings.settings, "specialize", specialize)
    times = np.array([0.0, 1.0, 4.0])
    for f in (lambda d: np.sum(np.sqrt(d * times)), lambda d: sum((d * t) ** 0.5 for t in times)):
        assert (
            s2s.grad(f)(4.0) == s2s.vjp(f, 4.0)[1](1.0)[0] == s2s.jvp(f, (4.0,), (1.0,))[1] == 0.75
        )


CUTS, TIMES = np.array([-np.inf, 0.5, np.inf]), np.array([0.0, 1.0, 2.5])
CONSTANT_TERMS = {
    "open ends": lambda w: np.sum(special.ndtr((CUTS - w[0]) / w[1])),
    "density": lambda w: np.sum(np.exp(-0.5 * (CUTS * w[0]) ** 2) / w[1]),
    "kernel": lambda w: np.sum(np.exp(-np.sqrt(TIMES / w[0] ** 2))),
    "survival": lambda w: np.sum(np.exp(-np.exp(w[0] * np.log(TIMES / w[1])))),
    "dose": lambda w: np.sum(1.0 / (1.0 + (w[0] / TIMES) ** w[1])),
    "diffusion": lambda w: np.sum(special.erfc(w[1] / np.sqrt(w[0] * TIMES))),
}


@pytest.mark.parametrize("name", CONSTANT_TERMS)
def test_constant_zeros_and_infinities_at_any_order(name):
    check(CONSTANT_TERMS[name], W, switches=())


def test_an_infinity_that_moves_is_not_taken_for_a_constant():
    def saturation(x):
        return np.sum(1.0 / (1.0 + TIMES[1:2] / x))

    zero = np.float64(0.0)
    for found in (s2s.grad(saturation)(zero), s2s.jvp(saturation, (zero,), (1.0,))[1]):
        assert np.isnan(found) or found == 1.0


def test_guards_leave_a_kernel_whole():
    pytest.importorskip("numba")

    def sweeps(x, a):
        for i in range(1, len(x)):
            x[i] = np.linalg.solve(a, a @ x)[i] - a[i, :i] @ x[:i]
        return x[1:].sum()

    source = s2s.grad(sweeps, (0, 1), backend="numba").source(np.ones(3), normal(3, 3))
    assert "isfinite" in source and source.count("@kernel") == 1


def test_scalar_products_are_plain_until_a_branch_leaves_out_an_infinity():
    def loss(x, weight):
        term = x[0] * x[1] * weight
        return term if weight < 10 else x[0] ** 2

    gradient, x = s2s.grad(loss), np.array([2.0, 3.0])
    assert "else 0.0" not in gradient.source(x, 1.0).split("# reverse")[-1]
    np.testing.assert_allclose(gradient(x, 2.0), [6.0, 4.0])
    np.testing.assert_allclose(gradient(x, np.inf), [4.0, 0.0])
