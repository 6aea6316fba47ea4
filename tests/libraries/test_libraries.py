"""Installed libraries, differentiated through their own source, against their own derivatives."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import normal, uniform
from scipy import optimize, special, stats
from scipy.spatial import distance
from sklearn import linear_model, metrics
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import s2s

DESIGN, RESPONSE, WEIGHTS = normal(20, 3), normal(20), 0.3 * normal(3)
COUNTS, LABELS = np.arange(20) % 4, np.arange(20) % 2


def test_rosenbrock():
    assert_allclose(s2s.grad(optimize.rosen)(RESPONSE), optimize.rosen_der(RESPONSE))
    assert_allclose(s2s.hessian(optimize.rosen)(WEIGHTS), optimize.rosen_hess(WEIGHTS))


@pytest.mark.parametrize(
    "model",
    [
        sm.Logit(LABELS, DESIGN),
        sm.Probit(LABELS, DESIGN),
        sm.Poisson(COUNTS, DESIGN),
        sm.GLM(LABELS, DESIGN, family=sm.families.Binomial()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_likelihoods_of_statsmodels(model):
    assert_allclose(s2s.grad(model.loglike)(WEIGHTS), model.score(WEIGHTS))
    assert_allclose(s2s.hessian(model.loglike)(WEIGHTS), model.hessian(WEIGHTS), rtol=1e-6)


def test_state_space_likelihood():
    model, at = sm.tsa.SARIMAX(RESPONSE, order=(1, 0, 1)), np.array([0.3, 0.2, 1.1])
    assert_allclose(s2s.grad(model.loglike)(at), model.score(at), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize(
    ("is_diffuse", "use"),
    [
        (True, lambda model, at: model.loglike(at)),
        (False, lambda model, at: model.filter(at).llf),
        (False, lambda model, at: np.sum(model.simulate(at, 3))),
    ],
)
def test_the_compiled_kalman_filter_is_refused(is_diffuse, use):
    model = sm.tsa.UnobservedComponents(RESPONSE, "llevel", use_exact_diffuse=is_diffuse)
    at = np.array([1.0, 0.5])
    use(model, at)  # it now holds compiled views of its matrices
    with pytest.raises(s2s.UnsupportedError, match="Kalman"):
        s2s.grad(use, 1)(model, at)


def test_metrics():
    found = s2s.grad(metrics.mean_squared_error, 1)(COUNTS, RESPONSE)
    assert_allclose(found, (RESPONSE - COUNTS) / 10)
    p = special.expit(RESPONSE)
    assert_allclose(s2s.grad(metrics.log_loss, 1)(LABELS, p), (p - LABELS) / (p * (1 - p)) / 20)


def test_validation_still_rejects_bad_input():
    with pytest.raises(ValueError, match="NaN"):
        s2s.grad(metrics.mean_squared_error)(np.array([np.nan, 1.0]), np.ones(2))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        s2s.grad(metrics.mean_squared_error)(np.ones(3), np.ones(2))


def test_fitted_estimator():
    model = linear_model.Ridge().fit(DESIGN, RESPONSE)
    assert_allclose(s2s.elementwise_grad(model.predict)(DESIGN[:1])[0], model.coef_)


def test_gaussian_process_likelihood():
    kernel = kernels.ConstantKernel() * kernels.Matern() + kernels.WhiteKernel()
    likelihood = GaussianProcessRegressor(kernel, optimizer=None).fit(DESIGN, RESPONSE)
    likelihood = likelihood.log_marginal_likelihood
    assert_allclose(s2s.grad(likelihood)(WEIGHTS), likelihood(WEIGHTS, eval_gradient=True)[1])


def test_distances_keep_their_digits_far_from_the_origin():
    points = 1e8 + np.array([[0.0, 0.0], [3 * 2.0**-20, 4 * 2.0**-20], [30.0, 40.0]])
    found = s2s.grad(lambda x: distance.pdist(x)[0])(points)
    assert_allclose(found, [[-0.6, -0.8], [0.6, 0.8], [0, 0]], rtol=1e-14)


@pytest.mark.filterwarnings("error")
def test_what_lies_outside_the_support_adds_nothing():
    def mass(shape, scale, edges):
        return np.sum(stats.gamma.cdf(edges, shape, scale=scale))

    gradient = s2s.grad(mass, (0, 1))
    assert_allclose(gradient(0.5, 2.0, np.array([-1, 0, 1, np.inf])), gradient(0.5, 2.0, 1.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda skew: stats.pearson3.logpdf(0.3, skew),
        lambda df: stats.ncx2.cdf(1.0, df + 2, 1.0),
        lambda n: stats.binom.pmf(2, n + 5, 0.3),
        lambda shape: stats.gamma.rvs(shape + 1, random_state=0),
        lambda order: special.jv(order, 1.0),
    ],
)
def test_an_unknown_partial_is_refused(function):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(function)(0.0)


def test_a_parameter_with_no_partial_may_be_a_constant():
    x = uniform(0.5, 2, 3)
    found = s2s.elementwise_grad(stats.pearson3.logpdf)(x, 0.0)
    assert_allclose(found, -x)
