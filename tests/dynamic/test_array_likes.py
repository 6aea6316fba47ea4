"""NumPy's functions on objects that take a call over, or that NumPy treats in its own way."""

import numpy as np
import pytest
from array_likes import Convertible
from numpy.testing import assert_allclose

import s2s

X = np.array([1.0, 2.0, 4.0])


def bare(value):
    if isinstance(value, list | tuple):
        return type(value)(map(bare, value))
    return value.number if isinstance(value, Kilometres) else value


class Kilometres(Convertible):
    def __array_function__(self, func, types, args, kwargs):
        return type(self)(func(*bare(args), **{k: bare(v) for k, v in kwargs.items()}))

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        options = {k: bare(v) for k, v in kwargs.items()}
        return type(self)(getattr(ufunc, method)(*bare(inputs), **options))


class Miles(Kilometres):
    pass


class Forwarding(Kilometres):
    def __array_function__(self, func, types, args, kwargs):
        return Kilometres(getattr(func, "_implementation", func)(*bare(args), **kwargs))


class Wrapping(Convertible):
    def __array_wrap__(self, array, context=None, return_scalar=False):
        return Kilometres(array)


class Reducing(Convertible):
    def max(self, axis=None, out=None):
        return Kilometres(np.max(self.number))

    def round(self, decimals=0, out=None):
        return Kilometres(self.number)

    @property
    def real(self):
        return Kilometres(self.number)


def metres(length):
    scale = {Kilometres: 1000.0, Miles: 1609.0}.get(type(length), 1.0)
    return scale * np.sum(bare(length) ** 2)


CALLS = {
    "sum": lambda x: np.sum(Kilometres(x)),
    "median": lambda x: np.median(Kilometres(x)),
    "norm": lambda x: np.linalg.norm(Kilometres(x)),
    "no rule": lambda x: np.atleast_3d(Kilometres(x)),
    "keyword": lambda x: np.average(x, weights=Kilometres(x)),
    "in a list": lambda x: np.concatenate([x, Kilometres(x)]),
    "in nested lists": lambda x: np.block([[x], [Kilometres(x)]]),
    "a constant one": lambda x: np.dot(x, Kilometres(X)),
    "subclass first": lambda x: np.dot(Kilometres(x), Miles(x)),
    "not asked": lambda x: np.interp(5.0, X, x, right=Kilometres(3.0).number),
    "ufunc": lambda x: np.hypot(x, Kilometres(x)),
    "ufunc of a subclass": lambda x: np.multiply(Kilometres(x), Miles(x)),
    "reduce": lambda x: np.add.reduce(Kilometres(x)),
    "outer": lambda x: np.multiply.outer(x, Kilometres(x)),
    "out": lambda x: np.sin(x, out=Kilometres(np.zeros(3))),
    "operator": lambda x: x * Kilometres(x),
    "implementation": lambda x: np.linalg.norm(Forwarding(x)),
    "implementation in C": lambda x: np.where(x > 1.5, Forwarding(x), 0.0),
    "like": lambda x: np.asarray(x, like=Kilometres(1.0)),
    "a method is not taken over": lambda x: x.dot(Kilometres(x)),
    "but its ufunc is": lambda x: x.clip(Kilometres(x[::-1] * 1.1)),
    "wrapped, with a dtype": lambda x: np.sin(Wrapping(x), dtype=float),
    "wrapped, by name": lambda x: np.cumsum(a=Wrapping(x)),
    "wrapped by a ufunc's method": lambda x: np.add.accumulate(Wrapping(x)),
    "wrapped by linalg": lambda x: np.linalg.inv(Wrapping(np.diag(x))),
    "wrapped, with a callback": lambda x: np.apply_along_axis(np.sin, 0, Wrapping(x)),
    "converted": lambda x: np.std(Convertible(x)),
    "wrapped by a ufunc": lambda x: np.sin(Wrapping(x)),
    "wrapped by a function": lambda x: np.cumsum(Wrapping(x)),
    "method of another name": lambda x: np.amax(Reducing(x)),
    "flat, but for the method": lambda x: np.around(Reducing(x)),
    "property": lambda x: np.real(Reducing(x)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_goes_where_numpy_sends_it(name):
    call = CALLS[name]

    def size(x):
        return metres(call(x))

    expected = [(size(X + h) - size(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    for _ in range(2):
        value, gradient = s2s.value_and_grad(size)(X)
        assert_allclose(value, size(X))
        assert_allclose(gradient, expected, rtol=1e-6, atol=1e-4)
    assert_allclose(s2s.jvp(size, (X,), (X,))[1], X @ expected, rtol=1e-6)


def test_a_class_that_declines_raises_as_in_the_plain_call():
    class Declining(Convertible):
        def __array_function__(self, func, types, args, kwargs):
            return NotImplemented

    with pytest.raises(TypeError, match="no implementation found"):
        s2s.grad(lambda x: np.sum(Declining(x)))(X)


@pytest.mark.parametrize("nothing", [None, np.array(None)])
def test_none_is_stored_as_nan(nothing):
    def rest(x):
        y = x * x
        y[x < 1.5] = nothing
        return np.nansum(y)

    assert_allclose(s2s.grad(rest)(X), [0.0, 4.0, 8.0])
