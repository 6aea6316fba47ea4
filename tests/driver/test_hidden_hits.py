"""Caches whose test is made by compiled code, and verdicts that a change of state overturns."""

import collections
import contextlib
import ctypes
import math
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_ties import engine, runs  # noqa: F401

import s2s


def by_index():
    points, values = [], []

    def f(x):
        with contextlib.suppress(ValueError):
            return values[points.index(x)]
        points.append(x)
        values.append(np.sin(x))
        return values[-1]

    return f, points


def by_a_handler():
    points, values = [], []

    def f(x):
        try:
            return values[points.index(x)]
        except ValueError:
            points.append(x)
            values.append(np.sin(x))
            return values[-1]

    return f, points


def by_sets(is_new):
    points, last = set(), [None]

    def f(x):
        if is_new({x}, points):
            points.add(x)
            last[0] = np.sin(x)
        return last[0]

    return f, points


@pytest.mark.parametrize(
    "make",
    [
        by_index,
        by_a_handler,
        lambda: by_sets(lambda new, old: new - old),
        lambda: by_sets(lambda new, old: new.isdisjoint(old)),
        lambda: by_sets(lambda new, old: not new <= old),
    ],
)
def test_a_hit_at_a_point_that_is_not_round(make):
    (f, points), x = make(), 0.7123456789
    f(x)
    assert_allclose(s2s.grad(f)(x), np.cos(x))
    assert list(points) == [x]


def test_curvature_where_a_counter_merges_equal_entries():
    def cubes(x):
        return sum(count * value**3 for value, count in collections.Counter(x.tolist()).items())

    assert_allclose(s2s.hessian(cubes)(np.ones(3)), 6 * np.eye(3), atol=1e-9)


def test_a_verdict_does_not_outlive_the_state_that_it_rests_on(engine):  # noqa: F811
    model = types.SimpleNamespace(gain=0.0)
    slope = s2s.grad(lambda x: x + (model.gain * x if model.gain * x != 0 else 0.0))
    assert slope(0.0) == 1.0
    model.gain = 3.0
    assert slope(0.0) == 4.0


def test_a_verdict_holds_along_a_line_of_symmetry(runs):  # noqa: F811
    slope = s2s.grad(lambda x: np.sum(np.where(x - x == 0, x * x, 0.0)))
    slope(np.full(2, np.pi))
    count = len(runs)
    assert_allclose(slope(np.full(2, np.e)), 2 * np.e)
    assert len(runs) == count > 0


def test_compiled_code_that_writes_what_a_buffer_already_holds():
    buffer = np.zeros(1)

    def copied(x):
        ctypes.memmove(buffer.ctypes, np.sin(x).ctypes, 8)  # it returns an address
        return buffer[0]

    copied(x := np.array([0.7123456789]))
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(copied)(x)


def test_a_varying_default_of_a_keyword():
    def scaled(t, *, factor=1.0):
        return factor * t

    def f(x):
        scaled.__kwdefaults__["factor"] = x
        return scaled(2.0)

    assert [s2s.grad(f)(x) for x in (1.0, 0.7)] == [2.0, 2.0]


def test_curvature_behind_a_handler_is_refused():
    def growth(x):
        try:
            return math.expm1(x) / x
        except ZeroDivisionError:
            return 1.0

    with pytest.raises(s2s.UnsupportedError, match="tie"):
        s2s.hessian(growth)(0.0)


def test_curvature_of_an_angle_that_rounding_has_lost_is_refused():
    with pytest.raises(s2s.UnsupportedError, match="tie"):
        s2s.hessian(lambda x: np.arccos(np.cos(x)) ** 2)(0.0)
