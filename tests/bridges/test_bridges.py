"""A NumPy function inside PyTorch and JAX, checked by those libraries' own transforms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.linspace(0.2, 1.0, 4)
WEIGHTS = 0.9 ** np.arange(3, -1, -1)


def smoothed(x, decay=0.9):
    level = 0.0
    for v in x:
        level = decay * level + v * v
    return level


def two_results(parts):
    x = parts["x"]
    x *= 2  # the caller's tensor must not see this
    return np.sin(x), int(np.argmax(x))


def noisy(x):
    return np.sum(x * np.random.normal(size=x.shape))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    return jax


class TestTorch:
    def test_both_modes_to_second_order(self, torch):
        args = [torch.tensor(a, requires_grad=True, dtype=torch.float64) for a in (X, 0.9)]
        assert torch.autograd.gradcheck(s2s.to_torch(smoothed), args, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(s2s.to_torch(smoothed), args)

    def test_under_its_transforms(self, torch):
        layer, x = s2s.to_torch(smoothed), torch.tensor(X)
        found = torch.func.vmap(torch.func.grad(layer))(torch.stack([x, 2 * x]))
        assert_allclose(found, [2 * X * WEIGHTS, 4 * X * WEIGHTS])
        assert_allclose(torch.func.hessian(layer)(x), np.diag(2 * WEIGHTS))

    def test_containers_ints_and_single_precision(self, torch):
        x = torch.tensor(X, dtype=torch.float32, requires_grad=True)
        y, place = s2s.to_torch(two_results)({"x": x})
        y.sum().backward()
        assert place == 3 and y.dtype == x.grad.dtype == torch.float32
        assert_allclose([x.detach(), x.grad], [X, 2 * np.cos(2 * X)], atol=1e-6)

    def test_a_function_that_does_not_repeat_is_refused(self, torch):
        y = s2s.to_torch(noisy)(torch.tensor(X, requires_grad=True))
        with pytest.raises(s2s.UnsupportedError, match="random"):
            y.backward()

    def test_a_tensor_given_to_s2s_names_the_bridge(self, torch):
        for given in (torch.tensor(X), {"x": torch.tensor(X)}):
            with pytest.raises(TypeError, match="to_torch"):
                s2s.grad(lambda x: 1.0)(given)


class TestJax:
    def test_under_its_transforms(self, jax):
        layer, slopes = s2s.to_jax(smoothed), 2 * X * WEIGHTS
        assert_allclose(jax.jit(jax.grad(layer))(X), slopes)
        assert_allclose(jax.jvp(layer, (X,), (X,))[1], slopes @ X)
        assert_allclose(jax.vmap(jax.grad(layer))(np.stack([X, 2 * X])), [slopes, 2 * slopes])
        assert_allclose(jax.hessian(layer)(X), np.diag(2 * WEIGHTS))

    def test_complex_gradients_follow_its_convention(self, jax):
        z = X * (1 + 2j)
        found = jax.grad(s2s.to_jax(lambda z: np.sum(np.abs(z) ** 2 * np.real(z))))(z)
        assert_allclose(found, jax.grad(lambda z: (abs(z) ** 2 * z.real).sum())(z))

    def test_like_says_where_to_learn_the_shape(self, jax):
        def determinant(a):
            return np.prod(np.diag(np.linalg.cholesky(a))) ** 2

        layer = s2s.to_jax(determinant, like=(np.eye(2),))
        assert jax.jit(layer)(np.diag([2.0, 3.0])) == pytest.approx(6.0)

    def test_an_array_given_to_s2s_names_the_bridge(self, jax):
        with pytest.raises(TypeError, match="to_jax"):
            s2s.grad(smoothed)(jax.numpy.asarray(X))


def test_torch_keeps_a_numpy_argument_as_it_was():
    torch = pytest.importorskip("torch")
    x, weights = torch.ones(2, dtype=torch.float64, requires_grad=True), np.array([1.0, 0.0])
    y = s2s.to_torch(lambda x, weights: np.sum(weights * x * x))(x, weights)
    weights[:] = [0, 1]
    y.backward()
    assert x.grad.tolist() == [2, 0]
