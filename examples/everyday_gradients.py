"""Gradient buffers, results that are not scalars, detaching, and Python's control flow."""

import numpy as np

import s2s


def squared_error(w, x, y):
    return np.sum((x @ w - y) ** 2)


def buffers():
    """`.into` overwrites an array of yours, and `.add_into` accumulates, here over batches."""
    rng = np.random.default_rng(0)
    w, x, y = rng.normal(size=3), rng.normal(size=(8, 3)), rng.normal(size=8)
    gradient, total = s2s.grad(squared_error), np.empty(3)
    gradient.into(total, w, x[:4], y[:4])
    gradient.add_into(total, w, x[4:], y[4:])
    print("sum over two batches:", total)
    assert np.allclose(total, gradient(w, x, y))


def running_squares(x):
    return np.cumsum(x**2)


def non_scalar_results():
    """A vector result has a Jacobian. Reverse mode gives a weighted sum of its rows."""
    x, weights = np.array([1.0, 2.0, 3.0]), np.array([0.0, 1.0, -1.0])
    jacobian = s2s.jacobian(running_squares)(x)
    summed = s2s.elementwise_grad(running_squares)(x)
    _, weighted = s2s.adjoint(running_squares)(x, cotangent=weights)
    print(f"Jacobian:\n{jacobian}\nsum of its rows: {summed}\nweighted sum: {weighted}")
    assert np.allclose(summed, jacobian.sum(axis=0)) and np.allclose(weighted, weights @ jacobian)


def rounded(x):
    """The value of `round(x)` with the derivative of `x`: the straight-through estimator."""
    return x + s2s.stop_gradient(np.round(x) - x)


def detaching():
    x = np.array([0.4, 1.7, -2.2])
    gradient = s2s.grad(lambda x: np.sum(rounded(x) ** 2))(x)
    print("through rounding:", gradient)
    assert np.allclose(gradient, 2 * np.round(x))


def signed_root(a):
    """Heron's iteration. Both the branch and the number of passes depend on `a`."""
    if a < 0:
        return -signed_root(-a)
    root = max(a, 1.0)
    while abs(root * root - a) > 1e-14 * a:
        root = (root + a / root) / 2
    return root


def control_flow():
    for a in (0.25, 2.0, -900.0):
        slope = s2s.grad(signed_root)(a)
        print(f"slope of the signed root at {a}: {slope:.6f}")
        assert np.isclose(slope, 0.5 / np.sqrt(abs(a)))


if __name__ == "__main__":
    for part in (buffers, non_scalar_results, detaching, control_flow):
        part()
