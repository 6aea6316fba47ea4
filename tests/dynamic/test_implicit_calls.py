"""Calls and computations that Python or NumPy makes without a call in the user's text."""

import cmath
import heapq
import typing

import numpy as np
import pytest
from array_likes import Percent
from checking import compiler
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, 1.3, 2.1])


class ScalarPercent(Percent):
    ndim = 0

    def __complex__(self):
        return complex(self.number) / 100


class Adding(np.ndarray):
    def __mul__(self, other):
        return np.asarray(self) + np.asarray(other)


class Intercepting(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **kwargs):
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **kwargs)
        if out is not None:
            out[0].view(np.ndarray)[...] = result
            return out[0]
        return np.asarray(result).view(Intercepting)


def scalar_type(x):
    return np.float64(ScalarPercent(x[0]))


def complex_math(x):
    return cmath.exp(ScalarPercent(x[0])).real


def filled(x):
    y = np.ones(3)
    y.fill(ScalarPercent(x[0]))
    return y @ x


def complex_entry(x):
    y = np.ones(3, complex)
    y[0] = ScalarPercent(x[0])
    return y.real @ x


def list_of_entries(x):
    y = np.ones(3)
    y[[0, 2]] = [ScalarPercent(x[0]), ScalarPercent(x[1])]
    return y @ x


def inherited_update(x):
    y = x.copy().view(Adding)
    y *= x
    return np.asarray(y).sum()


def reduction_by_position(x):
    return float(np.ptp(x.view(Intercepting)))


def no_output(x):
    return float(np.subtract(x.view(Intercepting), 1.0, out=None)[0])


def own_vars(x):
    def vars():
        return x[0] * x[1]

    return vars()


def own_eval(x):
    def eval(t):
        return t * t

    return eval(x[1])


def annotated_field(x):
    class Setting:
        gain: typing.Annotated[float, x[0] * 2] = 1.0

    return Setting.__annotations__["gain"].__metadata__[0]


def annotated_parameter(x):
    def helper(a: x[0] * x[1]):
        pass

    return helper.__annotations__["a"]


def computed_handler(x):
    try:
        raise KeyError
    except KeyError if (t := x[1] * x[2]) > 0 else OSError:  # noqa: B030
        return t


def reshaped_afterwards(x):
    y = x.copy()
    y.flat[1:] *= x[0]
    y.shape = (3, 1)
    return (y * x).sum()


def agrees_with_differences(f):
    expected = np.array([(f(X + h) - f(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)])
    value, gradient = s2s.value_and_grad(f)(X)
    assert_allclose(value, f(X))
    assert_allclose(gradient, expected, rtol=1e-6, atol=1e-8)
    assert_allclose(s2s.jvp(f, (X,), (X,))[1], X @ expected, rtol=1e-6)


@pytest.mark.parametrize("specialize", [True, False])
@pytest.mark.parametrize(
    "f",
    [
        *(scalar_type, complex_math, filled, complex_entry, list_of_entries, inherited_update),
        *(reduction_by_position, no_output, own_vars, own_eval, annotated_field),
        *(annotated_parameter, computed_handler, reshaped_afterwards),
    ],
)
def test_derivative(f, specialize):
    with compiler(specialize=specialize):
        agrees_with_differences(f)


def test_a_reshaped_array_in_a_hessian():
    with compiler(specialize=False):
        hessian = s2s.hessian(reshaped_afterwards)(X)
    gradient = s2s.grad(lambda x: (x[0] + x[0] * x[1] + x[0] * x[2]) * x.sum())
    assert_allclose(hessian, s2s.jacfwd(gradient)(X))


def test_divmod_aligns_labels():
    pd = pytest.importorskip("pandas")

    def f(x):
        _, rest = divmod(pd.Series(x, index=[2, 0, 1]), pd.Series([0.4, 0.8, 1.2]))
        return (rest**2).sum()

    agrees_with_differences(f)


class Counting:
    def __init__(self, x):
        self.x, self.items = x, [x, 2 * x]

    def __len__(self):
        self.x = 3 * self.x
        return 2

    def __iter__(self):
        return iter(self.items)


@pytest.mark.parametrize(
    "gather", [list, tuple, sorted, lambda a: [*a], lambda a: [max(a) + sum(a)]]
)
def test_python_asks_for_a_length_before_some_loops(gather):
    def f(x):
        items = gather(counting := Counting(x))
        return items[0] + counting.x

    assert s2s.value_and_grad(f)(1.0) == (f(1.0), f(1.0))


@pytest.mark.parametrize(
    "items",
    [iter, reversed, lambda xs: map(abs, xs), lambda xs: (x for x in xs), heapq.merge],
    ids=["list", "reversed", "map", "generator", "merge"],
)
def test_an_iterator_is_advanced_by_its_method(items):
    def product(x):
        take = items([x, x * x]).__next__
        return take() * take()

    assert s2s.grad(product)(2.0) == 12.0
