"""`numexpr.evaluate`: its functions and types, where it finds variables, and `out=`."""

import numpy as np
import pandas as pd
import pytest
from checking import check
from numpy.testing import assert_allclose
from samples import complex_normal, normal, uniform

import s2s

ne = pytest.importorskip("numexpr")
X, Y, Z = uniform(0.2, 0.8, 2, 3), uniform(1.2, 2.0, 3), complex_normal(2, 3)
SCALE = np.arange(1.0, 4.0)
EXPRESSIONS = [
    "-x * y + x / y - 2 ** x + y ** x + x ** 1.5 + x ** -2 + y % x + k / 2 * x",
    "sin(x) + cos(x) * tan(x) + sinh(x) + cosh(y) * tanh(x) + exp(x) + expm1(y)",
    "sqrt(x) + log(x) + log1p(x) + log10(y) + arcsin(x) + arccos(x) * arctan(y)",
    "arcsinh(x) + arccosh(y) + arctanh(x) + arctan2(x, y) + fmod(y, x) + floor(y) * abs(x - 0.5)",
    "where((x > 0.5) & ~(k == 2), sqrt(x - 0.5), y)",
    "(x < 0.5) * y",
    "real(abs(z)) ** 2 + z.imag * x",
    "abs(z)",
    "sqrt(abs(z) - 9) + conj(z) * exp(1j * x) + complex(x, y) ** 2 + log(z)",
    "sum(x * y)",
    "sum(z * y, axis=1)",
    "prod(x + y, axis=0)",
    "max(x * y, axis=1)",
    "x",
]


def quick(f, *args, **options):
    check(f, *args, **{"second": False, "switches": (), **options})


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression(text):
    quick(lambda x, y, z: ne.evaluate(text, {"x": x, "y": y, "z": z, "k": np.arange(3)}), X, Y, Z)


@pytest.mark.parametrize("text", ["x * x", "x * 2.0", "x ** 2.0", "x * s", "z * x"])
def test_result_types_and_second_order(text):
    def f(x, z, s):
        return ne.evaluate(text, local_dict={"x": x, "z": z}, global_dict={"s": s, "x": 0})

    quick(f, X, Z, 0.7, single=True, second=text == "z * x")


def test_a_power_has_its_slope_at_zero():
    assert s2s.grad(lambda x: ne.evaluate("sum(x ** 1.5)", {"x": x}))(np.zeros(1)) == 0


def test_variables_of_the_caller():
    def f(x, y):
        return ne.evaluate("x * y * SCALE")

    quick(f, X, Y, second=True)
    quick(lambda x: [ne.evaluate("x * x") for x in (2 * x, 3 * x)], X)


def test_a_variable_that_only_the_expression_reads_is_never_stale():
    def f(x):
        x = np.sin(x)
        for _ in range(3):
            x = 2 * x
        return ne.evaluate("sum(x * x)")

    quick(f, X)


def test_out():
    def f(x, y):
        a, b, c = 2 * x, 3 * x, np.empty((2, 3), complex)
        assert ne.evaluate("a * a * y", {"a": a, "y": y}, out=a) is a
        ne.evaluate("2 * k", {"k": SCALE}, out=b[0])
        ne.evaluate("exp(y)", {"y": y}, out=c[1])
        return a, b, c[1]

    quick(f, X, Y, second=True)


def test_errors_are_those_of_numexpr():
    with pytest.raises(KeyError):
        s2s.grad(lambda x: ne.evaluate("x * missing", {"x": x}))(1.0)


def again(x):
    ne.evaluate("x * x", {"x": x})
    return ne.re_evaluate({"x": 2 * x})


@pytest.mark.parametrize("f", [again, lambda x: ne.NumExpr("x * x")(x)])
def test_refused(f):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(lambda x: np.sum(f(x)))(X)


def test_pandas_evaluates_with_it():
    def f(x, s):
        table = pd.DataFrame({"a": x[0], "b": x[1]})
        return table.eval("a * sin(b) + @s", engine="numexpr", local_dict={"s": s}).to_numpy()

    quick(f, X, 0.7)


def test_pandas_computes_large_frames_with_it():
    def f(x):
        table = pd.DataFrame(x)
        return (table * table + table / 2).where(table > 0, 0.0).to_numpy().sum()

    x = normal(510_000, 2)
    slopes = np.where(x > 0, 2 * x + 0.5, 0)
    assert_allclose(s2s.grad(f)(x), slopes)
    assert_allclose(s2s.jvp(f, (x,), (np.ones_like(x),))[1], slopes.sum())
