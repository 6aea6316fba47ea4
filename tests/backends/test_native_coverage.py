"""Loops that stay in one kernel: other dtypes, restated functions, calls out, and lists."""

import cmath
import itertools

import numpy as np
import pytest
from checking import check_kernels, compiler
from numpy.testing import assert_allclose

import s2s

pytest.importorskip("llvmlite")
special, sparse = pytest.importorskip("scipy.special"), pytest.importorskip("scipy.sparse")

X = np.linspace(0.2, 1.4, 12)
BANDS = sparse.diags_array([X[1:], -2 * X, X[2:]], offsets=[-1, 0, 2])


def stepped(x, step, n=3):
    for _ in range(n):
        x = x + 0.1 * step(x)
    return np.sum(np.abs(x) ** 2)


def is_native(derivative, *args):
    report = derivative.explain(*args)
    return len(report.kernels) == 1 and not report.fallbacks


STEPS = {
    "cross": lambda x: np.cross(x.reshape(4, 3), x[:3]).ravel(),
    "stacked products": lambda x: (x.reshape(3, 2, 2) @ x[:4].reshape(2, 2)).ravel(),
    "a product for BLAS": lambda x: 0.01 * (np.outer(x, x) @ np.outer(x, np.sin(x))).sum(axis=0),
    "special functions": lambda x: special.gammaln(x) + special.j0(x),
    "a length of one": lambda x: (x.reshape(4, 3) / x.reshape(4, 3)[:, 2:]).ravel(),
    "an offset identity": lambda x: np.eye(12, 12, 1) @ x,
    "a table": lambda x: np.interp(x, X, X**2) + np.convolve(x, x[:3], "same"),
    "padding": lambda x: (
        np.pad(x.reshape(3, 4), 1, "edge")[2:, :-2].ravel() + np.pad(x, (2, 0))[:12]
    ),
    "copies": lambda x: np.tile(x[:4], 3) * np.repeat(x[:6], 2) + np.delete(x, 2)[0],
    "outer": lambda x: special.softmax(np.nan_to_num(np.subtract.outer(x[:3], x[8:]))).ravel(),
    "statistics": lambda x: x / x.std(ddof=1) + special.logsumexp(x),
    **{a.format: lambda x, a=a: a @ x for a in map(BANDS.asformat, ("csr", "csc", "coo", "dia"))},
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_loop_is_one_kernel(step):
    x, gradient = X + 0.01, s2s.grad(stepped, backend="numba")
    assert_allclose(gradient(x, step), s2s.grad(stepped)(x, step), rtol=1e-11)
    assert is_native(gradient, x, step) and "@on_numpy" not in gradient.source(x, step)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
def test_other_precisions(dtype):
    def step(x):
        return np.exp(0.3 * x) / (2 + x[::-1]) + np.sqrt(x) * np.conj(x).real

    x = (X + (0.2j if np.dtype(dtype).kind == "c" else 0)).astype(dtype)
    check_kernels(lambda x: stepped(x, step), x, rtol=100 * np.finfo(dtype).eps)
    assert is_native(s2s.grad(stepped, backend="numba"), x, step)


def test_a_python_float_takes_single_precision():
    def count(x):
        total = 0.0
        for entry in x:
            total += entry == 0.1
        return total

    assert s2s.jit(count)(np.full(3, 0.1, np.float32)) == 3


def test_narrow_ints_wrap_and_python_ints_must_fit():
    def shifted(codes, by):
        for _ in range(len(codes)):
            codes = codes * 3 + by
        return codes

    codes, compiled = np.array([7, 100, 250], np.uint8), s2s.jit(shifted)
    np.testing.assert_array_equal(compiled(codes, 9), shifted(codes, 9), strict=True)
    assert is_native(compiled, codes, 9)
    with pytest.raises(OverflowError):
        compiled(codes, 300)


def test_a_sum_that_turns_complex():
    def turned(x):
        total = 0.0
        for entry in x:
            total = total * 1j + cmath.sqrt(complex(entry, -1.0))
        return abs(total)

    check_kernels(turned, X)
    assert is_native(s2s.grad(turned, backend="numba"), X)


def spectral(x):
    total = 0.0
    for k in range(len(x) // 4):
        for j in range(len(x)):
            for i in range(len(x)):
                total += np.sin(x[i] * x[j] + k)
        total += np.linalg.eigvalsh(np.outer(x[:3], x[:3]) + np.diag(x[3:6] * k + x[6:9]))[0]
    return total


def test_a_call_out_leaves_the_rest_of_its_loop_native():
    check_kernels(spectral, X)
    report = s2s.grad(spectral, backend="numba").explain(X)
    assert len(report.kernels) == 1 and "has no translation" in report.fallbacks[0].reason


def test_an_error_in_a_call_out_is_that_of_the_plain_call():
    def f(x):
        for _ in range(len(x)):
            x = np.sin(x) + np.fft.irfft(x, len(x) - 12).sum()
        return x

    with compiler(all_kernels=True), pytest.raises(ValueError, match="FFT data points"):
        s2s.jit(f)(X)


def queue(x):
    waiting = [x[0], x[1]]
    for entry in x:
        waiting.insert(0, entry * waiting[1])
        waiting.append(np.sin(waiting.pop(0)))
    waiting.pop()
    return waiting[0] * waiting[3] + waiting[-2]


def grows(x):
    path = np.zeros(0)
    for entry in x:
        path = np.concatenate((path, np.array([entry * (1 + np.sum(path))])))
    return path[-1]


@pytest.mark.parametrize("f", [queue, grows])
def test_lists_and_arrays_that_change_length(f):
    check_kernels(f, X)
    assert is_native(s2s.grad(f, backend="numba"), X)


def test_lists_are_copied_in_and_out():
    def history(rates, masks):
        states = [masks[0] * 1.0]
        for rate, mask in zip(rates, masks, strict=True):
            states.append(states[-1] * rate + mask)
        return states

    args = X.repeat(30).tolist(), list(np.eye(360, 2)[:, ::-1])
    assert_allclose(s2s.jit(history)(*args), history(*args))
    assert is_native(s2s.jit(history), *args)


def test_a_tape_outlives_the_copy_that_it_points_to():
    def f(x, rows):
        total = 0.0
        for row in rows:
            total = np.sin(total) + np.sum(np.sin(row * x))
        return total * np.sort(np.tile(x, 4000) * total)[5]

    rows = np.asfortranarray(np.outer(np.linspace(0, 1, 4000), X))
    assert_allclose(s2s.grad(f, backend="numba")(X, rows), s2s.grad(f)(X, rows))


def test_code_for_short_arrays_is_compiled_again_for_long_ones():
    gradient = s2s.grad(lambda x: stepped(x, np.tanh), backend="numba")
    gradient(X[:5]), gradient(np.tile(X, 50))
    assert gradient.versions.compiled == 2


def test_an_array_made_by_its_class_and_a_view_of_it_through_a_branch():
    def f(x):
        table = np.ndarray((3, 4), dtype=x.dtype)
        table[...] = x.reshape(3, 4) ** 2
        return sum(
            np.sum(np.sin(table[:, k] if x[k] > 0.4 else table[:, -k])) for k in range(len(x) - 8)
        )

    check_kernels(f, X)
    assert is_native(s2s.grad(f, backend="numba"), X)


def test_large_results_stay_apart_in_the_workspace():
    x = np.linspace(0, 1, 1 << 19)
    gradient = s2s.grad(lambda a, b: np.sum(np.tanh(a + b) ** 3), (0, 1), backend="numba")
    first, again = gradient(x, x + 0), gradient(x + 1, x)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(first + again, 2))
    assert_allclose(first[1], 3 * np.tanh(2 * x) ** 2 / np.cosh(2 * x) ** 2, atol=1e-14)
