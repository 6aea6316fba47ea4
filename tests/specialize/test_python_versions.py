"""What the built-in functions do only in later versions of Python."""

import functools
import math
import operator
import sys

import numpy as np
import pytest
from checking import check, compiler, is_static

import s2s

X = np.array([0.7, -0.4, 1.3])
_ = getattr(functools, "Placeholder", None)
since_3_14 = pytest.mark.skipif(sys.version_info < (3, 14), reason="it needs Python 3.14")


def mixed(a, b, c):
    return np.sum(a * b**2 + c**3)


def with_gaps(x):
    inner = functools.partial(mixed, _, x[0])
    return inner(x, 2 * x) + functools.partial(inner, _, x[1])(x) + SQUARED(x[2])


SQUARED = functools.partial(pow, _, 2)


@since_3_14
@pytest.mark.parametrize(
    "f",
    [
        with_gaps,
        lambda x: sum(map(operator.mul, x, x[::-1], strict=True)),
        lambda x: functools.reduce(operator.mul, x, initial=x[0]),
    ],
)
def test_new_ways_to_call(f):
    check(f, X)
    assert is_static(s2s.grad(f), X)


@since_3_14
@pytest.mark.parametrize("specialize", [True, False])
def test_a_partial_with_a_gap_as_the_function(specialize):
    f = functools.partial(mixed, _, 3.0)
    with compiler(specialize=specialize):
        assert s2s.grad(f, argnums=(0, 1))(1.0, 2.0) == (9.0, 12.0)
        assert s2s.grad(f, argnames="c")(1.0, 2.0) == 12.0
        with pytest.raises(TypeError, match="missing positional"):
            s2s.grad(lambda x: x * f())(1.0)
        with pytest.raises(ValueError, match="shorter|differ"):
            s2s.grad(lambda x: sum(map(operator.mul, x, x[1:], strict=True)))(X)


@pytest.mark.parametrize("how", ["numpy", "numba", "dynamic"])
@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x, n: sum([1e16, x, -1e16]), 1),
        (lambda x, n: sum((x, -1e16), 1e16), 1),
        (lambda x, n: sum(0.1 * x for _ in range(n)), 1),
        (lambda x, n: sum(x + 1e16 * (k == 0) - 1e16 * (k == 9) for k in range(n)), 10),
        (lambda x, n: sum([1e16, np.float64(x), -1e16]), 1),
        (lambda x, n: sum([1e16, x, -1e16, np.ones(2)])[0], 1),
        (lambda x, n: sum([x, math.inf]), 1),
        (lambda x, n: sum([1e16j, x * 1j, -1e16j]).imag, 1),
        (lambda x, n: x * [1.0, 2.0][sum(x for _ in range(n - 10))], 1),
    ],
)
def test_sum_rounds_as_in_the_plain_call(f, slope, how):
    backend = "numba" if how == "numba" else "numpy"
    pytest.importorskip(backend)
    with compiler(specialize=how != "dynamic"):
        value, gradient = s2s.value_and_grad(f, backend=backend)(1.0, 10)
    assert value == f(1.0, 10) and gradient == pytest.approx(slope)
