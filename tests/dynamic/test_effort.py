"""What dynamic calls compile, and what they leave to run one operation at a time."""

import heapq
import math
import operator

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose

import s2s
from s2s.dynamic import fragments, level

X = np.linspace(0.5, 1.5, 6)


@pytest.fixture
def operations(monkeypatch):
    """The functions that have run by themselves."""
    found, fragment = [], level.Level.fragment

    def noting(self, fn, args, kwargs, is_whole):
        found.extend([] if is_whole else [fn])
        return fragment(self, fn, args, kwargs, is_whole)

    monkeypatch.setattr(level.Level, "fragment", noting)
    return found


@pytest.fixture
def compiled(monkeypatch):
    """The names of the fragments that have been made."""
    found, start = [], fragments.Fragment.__init__
    monkeypatch.setattr(
        fragments.Fragment, "__init__", lambda *args: found.append(args[1]) or start(*args)
    )
    return found


def names_a_variable_dir(x):
    dir = heapq.nsmallest(1, [1.0, 2.0])[0]
    y = np.sin(x) * dir
    return np.sum(y * y)


def reads_its_globals(x):
    scale = 1.0 if "MISSING" not in globals() else 2.0
    y = np.sin(x) * scale
    return np.sum(y * y)


def deletes_an_item(x):
    heapq.nsmallest(1, [1.0, 2.0])
    for _ in range(1):
        parts = {"kept": np.sin(x), "dropped": x}
        del parts["dropped"]
    return np.sum(sum(parts.values()) ** 2)


@pytest.mark.parametrize("f", [names_a_variable_dir, reads_its_globals, deletes_an_item])
def test_the_statements_are_compiled(f, operations):
    assert_allclose(s2s.grad(f)(X), np.sin(2 * X))
    assert np.sin not in operations


class Peak:
    height = None

    def track(self, x):
        for value in x:
            if value > 1.0:
                self.height = np.exp(value)


def test_a_region_stores_a_number_or_none(operations):
    def f(x):
        (peak := Peak()).height = None
        heapq.heapify([peak])
        peak.track(x)
        return x[0] if peak.height is None else peak.height

    gradient = s2s.grad(f)
    assert_allclose(gradient(X), [0, 0, 0, 0, 0, math.exp(1.5)])
    assert_allclose(gradient(X / 2), [1, 0, 0, 0, 0, 0])
    assert np.exp not in operations
    check(f, X)


SERIES = """
    import numpy as np

    def series(x):
        return np.sin(x) * x + np.cos(x) * x + np.exp(x) * x

    def twice(x):
        return series(x) * 2.0 + x * x
"""


def total_of(function):
    def total(x):
        heapq.heapify([])
        return sum(map(function, heapq.merge([x] * 40)))

    return s2s.grad(total)


def slope_of_series(x):
    return (1 - x) * math.sin(x) + (1 + x) * (math.cos(x) + math.exp(x))


@pytest.mark.parametrize("allowance", [1e9, -1e9])
def test_a_package_waits_once_a_call_has_compiled_for_long(
    installed, monkeypatch, compiled, allowance
):
    monkeypatch.setattr(level, "_ALLOWANCE", allowance)
    assert_allclose(total_of(installed(SERIES).series)(0.3), 40 * slope_of_series(0.3))
    assert ("series" in compiled) == (allowance > 0)


@pytest.mark.parametrize("most", [5, 400])
def test_a_large_function_of_a_package_is_compiled_once(installed, monkeypatch, compiled, most):
    monkeypatch.setattr(level, "_MOST_INLINED", most)
    monkeypatch.setattr(level, "_LARGE_FUNCTIONS", set())
    package = installed(SERIES)
    total_of(package.series)(0.3)
    assert_allclose(total_of(package.twice)(0.3), 40 * (2 * slope_of_series(0.3) + 0.6))
    assert ("twice" in compiled) == (most == 400)


def test_text_that_names_only_constants_is_evaluated_without_a_search(monkeypatch):
    def scaled(x, text):
        factor = 3.0  # noqa: F841
        return x * eval(text)

    assert s2s.grad(scaled)(2.0, "factor * x") == 12.0
    monkeypatch.delattr("s2s.dynamic.poison.call_opaque")
    monkeypatch.delattr("s2s.dynamic.texts.run_rewritten")
    assert s2s.grad(scaled)(2.0, " factor / 4") == 0.75


def iterates_then_reports(x):
    y = x
    for count in range(50):
        new = np.cos(y) * x
        if np.abs(new - y).sum() < 1e-3:
            return heapq.nsmallest(1, [new @ x + count])[0]
        y = new
    return y.sum()


def test_a_loop_compiles_though_what_it_returns_does_not(operations):
    gradient = s2s.grad(iterates_then_reports)
    gradient(X / 3)
    operations.clear()
    gradient(X / 3)
    assert np.cos not in operations
    check(iterates_then_reports, X / 3)


def reads_what_may_be_unbound(x):
    if heapq.nsmallest(1, [x[0]])[0] > 5:
        extra = x * 2
    heapq.heapify([])
    return np.sum(np.sin(x) * (extra if x[0] > 5 else x))


@pytest.mark.parametrize("x", [X, X + 6])
def test_a_region_with_an_input_that_has_no_value(x):
    check(reads_what_may_be_unbound, x)


def reads_entries_around_a_write(x):
    table = np.outer(x, x)[::-1].T
    first = heapq.nsmallest(1, [table[0, 1]])[0]
    table[0, 1] = x[2]
    return heapq.nsmallest(1, [table[0, 1]])[0] * first * heapq.nsmallest(1, [x[-1]])[0]


def test_single_entries_need_no_fragment(operations):
    s2s.grad(reads_entries_around_a_write)(X)
    assert operator.getitem not in operations
    check(reads_entries_around_a_write, X)


def test_a_method_of_a_constant_scalar():
    def loss(x):
        return heapq.nsmallest(1, [np.float64(2.0).view() * np.False_.view() + x[0] ** 2])[0]

    assert_allclose(s2s.grad(loss)(X), np.eye(6)[0])


def root_or_nan(t):
    return math.sqrt(t) * 2 if t > 0 else np.nan


def test_a_nan_that_a_branch_returns_stays_a_constant():
    def loss(x):
        root = heapq.nsmallest(1, [root_or_nan(-x)])[0]
        return x * x * (len(f"{np.nan}") + float(str(np.nan) == "nan")) if root != root else x

    assert s2s.grad(loss)(1.5) == 12.0
