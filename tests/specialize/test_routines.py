"""Recursion and repeated helpers compile once, as functions of the IR."""

import numpy as np
import pytest
from checking import check, check_kernels, is_static

import s2s

X = np.linspace(0.5, 1.1, 7)


def subtree(x, node):
    if 2 * node + 2 >= len(x):
        return x[node]
    return np.tanh(x[node] * subtree(x, 2 * node + 1) - subtree(x, 2 * node + 2) / 2)


def over_a_tree(x):
    return subtree(x, 0)


def pairwise(x):
    if len(x) <= 1:
        return np.sin(x[0])
    half = len(x) // 2
    return pairwise(x[:half]) * pairwise(x[half:])


def fourier(x):
    if len(x) == 1:
        return x + 0j
    even, odd = fourier(x[::2]), fourier(x[1::2])
    turned = np.exp(-2j * np.pi * np.arange(len(x) // 2) / len(x)) * odd
    return np.concatenate([even + turned, even - turned])


def spectrum(x):
    return np.abs(fourier(np.concatenate([x, x[:1]]))) ** 2


def two_results(x):
    def walk(k):
        if k == len(x):
            return 0.0, 1.0
        total, product = walk(k + 1)
        return total + x[k] * product, product * np.cos(x[k])

    return walk(0)


def in_a_loop_over_children(x):
    def weight(node):
        total = x[node]
        for child in range(2 * node + 1, min(2 * node + 3, len(x))):
            total += np.sin(weight(child)) * x[node]
        return total

    return weight(0)


def is_even(x, k):
    return x[0] if k == 0 else x[k] * is_odd(x, k - 1)


def is_odd(x, k):
    return -x[0] if k == 0 else np.sin(is_even(x, k - 1)) + x[k]


def mutual(x):
    return is_even(x, len(x) - 1)


def simpson(f, a, b, whole, tolerance):
    middle = (a + b) / 2
    left = (middle - a) / 6 * (f(a) + 4 * f((a + middle) / 2) + f(middle))
    right = (b - middle) / 6 * (f(middle) + 4 * f((middle + b) / 2) + f(b))
    if abs(left + right - whole) < tolerance:
        return left + right
    return simpson(f, a, middle, left, tolerance) + simpson(f, middle, b, right, tolerance)


def adaptive(x):
    return simpson(lambda t: np.exp(-x[0] * t * t), 0.0, x[1], np.float64(9), 1e-5)


def damped(v, k):
    return v if k == 0 else damped(np.sin(v) * v[k], k - 1)


def input_is_written_later(x):
    y = x.copy()
    z = damped(y * y, len(x) - 3)
    w = pairwise(y)
    y[:] = 0.3 * x
    return z * y + w


def called_in_a_loop(x):
    total = 0.0
    for k in range(len(x)):
        total = np.cos(total) + subtree(x * total + 1, k)
    return total


def checkpointed(x):
    y = x
    for k in s2s.checkpointed(range(len(x)), snapshots=2):
        y = np.sin(y) * subtree(y, k // 3)
    return y


class Cascade:
    def __init__(self, gains):
        self.gains = gains

    def stage(self, signal, k):
        return (
            signal if k == len(self.gains) else self.stage(np.tanh(self.gains[k] * signal), k + 1)
        )


def method(x):
    return Cascade(x).stage(np.float64(0.7), 0)


def cofactors(a):
    if len(a) == 1:
        return a[0, 0]
    total = 0.0
    for j in range(len(a)):
        total += (-1) ** j * a[0, j] * cofactors(np.delete(a[1:], j, axis=1))
    return total


def determinant(x):
    return cofactors(np.cos(np.outer(x[:4], x[3:]) ** 2))


NATIVE = [
    *(over_a_tree, pairwise, two_results, in_a_loop_over_children, mutual, adaptive),
    *(input_is_written_later, called_in_a_loop, method, determinant, spectrum),
]


@pytest.mark.parametrize("f", [*NATIVE, checkpointed])
def test_recursion_compiles(f):
    check(f, X, static=True, second=f in (over_a_tree, two_results))


@pytest.mark.parametrize("f", [*NATIVE, checkpointed])
def test_recursion_in_a_kernel(f):
    pytest.importorskip("llvmlite")
    check_kernels(f, X)
    if f in NATIVE:
        report = s2s.adjoint(f, backend="numba").explain(X, cotangent=f(X))
        assert report.kernels and not report.fallbacks


def test_a_kernel_leaves_a_deep_recursion_to_python():
    def product(x, k):
        return 1.0 if k == 0 else x * product(x, k - 1)

    pytest.importorskip("llvmlite")
    gradient = s2s.grad(product, backend="numba")
    assert [gradient(1.0, k) for k in (300, 600)] == [300, 600]
    with pytest.raises(RecursionError):
        gradient(1.0, -1)


def test_the_rows_of_a_jacobian_share_a_pullback_in_a_kernel():
    pytest.importorskip("llvmlite")
    found, expected = (s2s.jacrev(damped, backend=name)(X, 5) for name in ("numba", "numpy"))
    assert np.allclose(found, expected, rtol=1e-12)


def test_a_write_through_a_result_that_is_the_argument():
    def f(x):
        y = 2 * x
        same = damped(y, len(x) - 7)
        same[0] = x[1] ** 2
        return y

    check(f, X, second=False)


def test_a_recursion_that_writes_is_left_to_dynamic_calls():
    def fill(out, x, k):
        if k < len(x):
            out[k] = out[k - 1] * x[k]
            fill(out, x, k + 1)

    def f(x):
        fill(out := np.ones(len(x)), x, 0)
        return out

    check(f, X, static=False, second=False)


def test_a_jacobian_of_a_recursion():
    np.testing.assert_allclose(s2s.jacfwd(pairwise)(X), s2s.grad(pairwise)(X))
    np.testing.assert_allclose(s2s.jacrev(spectrum)(X), s2s.jacfwd(spectrum)(X), atol=1e-12)


def test_a_tie_inside_a_recursion_is_settled():
    def total(x, k):
        if k == len(x):
            return 0.0
        return total(x, k + 1) if x[k] == 0 else total(x, k + 1) + 3 * x[k]

    gradient = s2s.grad(lambda x: total(x, 0))
    assert is_static(gradient, X)
    np.testing.assert_allclose(gradient(np.array([1.0, 0.0, 2.0])), 3.0)


def test_a_recursive_bisection_is_refused():
    def search(a, low, high):
        middle = (low + high) / 2
        if high - low < 1e-13:
            return middle
        return search(a, low, middle) if middle * middle > a else search(a, middle, high)

    with pytest.raises(s2s.UnsupportedError, match="bisection"):
        s2s.grad(lambda a: search(a, 0.0, 4.0))(2.3)


def step(v):
    return np.tanh(v) * np.cos(v) + np.sqrt(v * v + 1) / (2 + np.sin(v))


def four(v):
    return step(step(step(step(v))))


def sixty_four(v):
    v = four(four(four(four(four(four(four(four(v))))))))
    return four(four(four(four(four(four(four(four(v))))))))


def test_a_repeated_helper_is_compiled_once():
    check(sixty_four, X, static=True, second=False)
    assert s2s.elementwise_grad(sixty_four).source(X).count("np.tanh(v)") == 2  # with its comment


def test_what_is_left_out_counts_for_nothing_across_a_call():
    def root(v):
        return np.sqrt(v) * np.cos(v) + np.sin(v) ** 2 + v * np.exp(-v) / (2 + v * v)

    def f(x):
        terms = [root(x * k) for k in (1.0,) * 70]
        return np.sum(np.where(x > 0, sum(terms), 0.0))

    assert s2s.grad(f)(np.array([0.0, 1.0]))[0] == 0


def test_a_helper_sees_the_fields_as_they_are_at_each_call():
    class Filter:
        def apply(self, v):
            return step(v) * self.gain + np.sin(v) * v

    def f(x):
        device = Filter()
        for gain in (0.9, 1.0) * 30:
            device.gain = gain * x[0]
            x = device.apply(x) / 2
        return x

    check(f, X, static=True, second=False, switches=())


def reflected(x, scale):
    return reflected(-x, scale) + x if x > 0 else np.exp(x * scale)


def test_a_recursive_function_is_shared_by_calls_with_other_numbers():
    def loss(x):
        y = reflected(x[0], x[1]) + reflected(x[1], x[2]) + reflected(x[2], x[3])
        y += reflected(x[3], x[4]) + reflected(x[4], x[5]) + reflected(x[5], x[6])
        return y + reflected(x[6], x[0]) + reflected(y, x[0] * x[1])

    assert s2s.grad(loss).source(X).count("np.exp") <= 4
    check(loss, X, second=False, static=True)
