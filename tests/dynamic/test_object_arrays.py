"""Arithmetic on arrays whose items are arrays of different shapes."""

import numpy as np
import pytest
from checking import check

X = np.array([0.7, 1.3, 2.1])


def ragged(x):
    parts = np.empty(3, object)
    parts[0], parts[1], parts[2] = x[:2, None] ** 2, x[None, :], x[2]
    return parts


class Components(np.ndarray):
    def __array_wrap__(self, result, context=None):
        return result.view(Components)


def updated(x):
    parts = ragged(x)
    first = parts[0]
    parts *= x[1]
    return parts.sum() + first


@pytest.mark.filterwarnings("ignore:__array_wrap__ must accept:DeprecationWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum((ragged(x) - x) ** 2),
        lambda x: sum(-ragged(x) / 2 + abs(ragged(x)) * ragged(x)),
        lambda x: np.inner(ragged(x), x),
        lambda x: x @ ragged(x) + np.dot(ragged(x), [1.0, 2.0, 3.0]),
        lambda x: (np.outer(x, x) @ ragged(x))[1] + (ragged(x) @ np.outer(x, x + 1))[2],
        lambda x: np.multiply(ragged(x)[:, None], x).sum(axis=0)[1],
        lambda x: np.inner(ragged(x).view(Components) - x, x),
        lambda x: np.linalg.norm(ragged(x) - x),
        lambda x: (np.array([x[0], None])[:1] * 2).sum(),
        updated,
    ],
)
def test_ragged_arithmetic(f):
    check(f, X)


class Model:
    def __init__(self, rate):
        self.rate = rate

    def decay(self, t):
        return np.exp(-self.rate * t)


def test_a_vectorised_method_gets_its_object():
    check(lambda x: np.vectorize(Model.decay)(Model(x[0]), x[1:]), X)


def test_a_vectorised_function_gets_the_arrays_in_a_ragged_one():
    def squares(x):
        ragged = np.empty(2, object)
        ragged[0], ragged[1] = x[:1], x[1:]
        return np.vectorize(lambda row: np.sum(row * row) * len(row))(ragged)

    check(squares, X)


@pytest.mark.parametrize("pair", [tuple, np.array])
def test_a_vectorised_function_returns_objects(pair):
    def f(x):
        found = np.vectorize(lambda v: pair([v * v, np.sin(v)]), otypes=[np.ndarray])(x)
        return np.array(found.tolist()) * found.ndim

    check(f, X)
