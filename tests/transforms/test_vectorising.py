"""Loops with independent passes become operations on arrays, and mean what they meant."""

import math
import random
import re

import numpy as np
import pytest
from checking import check, compiler, flat, leaves
from numpy.testing import assert_allclose
from samples import normal

import s2s
from s2s.driver.evaluator import Evaluator
from s2s.frontend import synthetic

X, POINTS = normal(40), normal(40, 3)
EDGES = np.stack([np.arange(60) % 40, (7 * np.arange(60) + 1) % 40], axis=1)


@pytest.fixture
def retreats(monkeypatch):
    """The errors at which a program has given way to another."""
    errors, after = [], Evaluator._after
    monkeypatch.setattr(Evaluator, "_after", lambda *args: errors.append(args[2]) or after(*args))
    return errors


def loops_in(derivative, x):
    return sum(line.lstrip().startswith("for ") for line in derivative.source(x).splitlines())


def springs(x):
    force, energy = np.zeros_like(x), 0.0
    for i, j in EDGES:
        d = x[i] - x[j]
        r = math.sqrt(d @ d + 0.1)
        energy += (r - 1) ** 2
        force[i] += d / r
        force[j, 0] -= r
    return energy + np.sum(force**3)


def near_pairs(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            if (gap := abs(x[i] - x[j])) > 1.5:
                continue
            total += 1 / (0.3 + gap)
    return total


def ring(x):
    y = np.empty(len(x))
    for k in range(len(x)):
        y[k] = x[k - 1] * x[(k + 1) % len(x)] - x[k] / (k + 1)
    return y @ y


def table(x):
    grid = np.ones((len(x), 5))
    for i in range(len(x)):
        for j in range(5):
            grid[i, j] = grid[i, j] * np.sin(j * x[i])
    return np.sum(grid**2)


def paths(x):
    ends = []
    for start in x:
        state = start
        for _ in range(7):
            state = state + 0.1 * np.cos(state)
        ends.append(state)
    return np.sum(np.array(ends) ** 2)


def checked_logs(x):
    total = 0
    for value in x:
        if value * value > 1e3:
            raise ValueError("too large")
        total += math.log(value) if value > 0 else max(value, -0.5)
    return total


def lookups(x):
    return sum(x[int(3 * abs(value))] * value for value in x)


@pytest.mark.parametrize(
    ("f", "x"),
    [(springs, POINTS), *((f, X) for f in (near_pairs, ring, table, paths, checked_logs, lookups))],
)
def test_a_loop_runs_at_once(f, x, retreats):
    assert loops_in(s2s.grad(f), x) == (2 if f is paths else 0)
    s2s.grad(f)(x)
    assert not retreats
    check(f, x)


def running_sum(x):
    y = x.copy()
    for k in range(1, len(y)):
        y[k] = y[k] * np.cos(y[k - 1])
    return y @ y


def reads_its_total(x):
    total = 0.0
    for value in x:
        total += value * np.cos(total)
    return total


def overlapping_stores(x):
    y = np.zeros(len(x) + 1)
    for k in range(len(x)):
        y[k], y[k + 1] = x[k], x[k] ** 2
    return y @ y


def through_a_view(x):
    y = x * x
    tail = y[1:]
    for k in range(len(tail)):
        tail[k] += np.sin(y[k])
    return y @ y


@pytest.mark.parametrize("f", [running_sum, reads_its_total, overlapping_stores, through_a_view])
def test_passes_that_depend_on_each_other_stay_a_loop(f):
    assert loops_in(s2s.grad(f), X) == 2
    check(f, X, second=False)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("term", "error"),
    [
        (lambda x, k: math.sqrt(x[k]), ValueError),
        (lambda x, k: x[k] * (1 / (k - 7)), ZeroDivisionError),
        (lambda x, k: x[k] * (9 // (k - 7)), ZeroDivisionError),
        (lambda x, k: x[k + 1], IndexError),
    ],
)
def test_the_loop_raises_what_python_does(term, error):
    gradient = s2s.grad(lambda x: sum(term(x, k) for k in range(len(x))))
    assert not loops_in(gradient, X)
    with pytest.raises(error):
        gradient(X)


def test_a_list_keeps_its_aliases_and_its_ints():
    def f(x):
        grid = np.outer(np.ones(48), x)
        rows = [grid[k] for k in range(48)]
        rows[3] *= x
        mixed = [k if k % 2 else k * x[0] for k in range(48)]
        return np.sum(grid[3]) + x[mixed[1]] * isinstance(mixed[3], int)

    assert_allclose(s2s.grad(f)(X[:2]), 2 * X[:2] + [0, 1])


def test_a_total_in_single_precision_keeps_its_order():
    def total(x):
        return sum((value for value in x), np.float32(2**24))

    x = np.ones(40, np.float32)
    assert s2s.value_and_grad(total)(x)[0] == total(x) == 2**24


def test_many_rows_are_scattered_by_flat_positions():
    picks, x = np.arange(900) * 7 % 40 - 20, POINTS
    gradient = s2s.grad(lambda x: np.sum(x[picks] ** 2))
    assert "scatter_add(" in gradient.source(x)
    assert_allclose(gradient(x), 2 * np.bincount(picks % 40)[:, None] * x)


def test_ints_do_not_wrap_round():
    gradient = s2s.grad(lambda x: sum(x[k] * (k * 10**9 * (k * 10**9)) for k in range(len(x))))
    assert_allclose(gradient(X), 1e18 * np.arange(40) ** 2)


def test_a_negative_counter_may_share_its_place():
    def twice(x):
        y = x.copy()
        for k in range(-len(x), len(x)):
            y[k] = y[k] * y[k]
        return np.sum(y)

    assert_allclose(s2s.grad(twice)(X), 4 * X**3)


def test_a_loop_that_grows_is_compiled_again():
    gradient = s2s.grad(lambda x: ring(x))
    gradient(X[:5])
    assert [loops_in(gradient, normal(n)) for n in (5, 200)] == [2, 0]


def test_a_count_that_turns_negative_or_zero():
    gradient = s2s.grad(lambda x, n: sum(x[k] ** 2 for k in range(n)) + x[0])
    assert [gradient(X, n)[1] for n in (40, -3, 0)] == [2 * X[1], 0, 0]


def test_a_skipped_zero_keeps_its_slope():
    x = np.where(np.arange(40) % 2, X, 0.0)
    assert_allclose(s2s.grad(lambda x: sum(3 * v for v in x if v != 0))(x), 3.0)


@pytest.mark.parametrize("other", [X > 0, X.astype(np.float32)])
@pytest.mark.parametrize("constant", [False, 1, 0.1])
def test_each_arm_of_a_branch_keeps_its_dtype(other, constant):
    def f(x):
        total = 0.0
        for i in range(40):
            a = other[i] if i % 2 else constant
            total += x[i] * ((a + a + 1e6) - 1e6)
        return total

    assert_allclose(s2s.grad(f)(X), [f(row) for row in np.eye(40)])


class Loops:
    """Random nests of loops and branches, of which many have independent passes."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def index(self, counters):
        k = self.pick(counters)
        return self.pick([k, k, k, f"{k} - 1", f"({k} + 2) % 4", f"order[{k}]", "1", f"3 - {k}"])

    def number(self, counters, depth=2):
        i, j = self.index(counters), self.index(counters)
        if not depth:
            read = [f"x[{i}]", f"x[{i}]", f"m[{i}, {j}]", f"m[{i}] @ m[:, {j}]", f"m[{i}][{j}]"]
            return self.pick([*read, *read, f"y[{counters[0]}]", f"({counters[-1]} / 3)", "0.7"])
        a, b = (self.number(counters, self.pick(range(depth))) for _ in range(2))
        forms = ["({} * {})", "({} - {})", "math.sin({} + {})", "max({}, 0.1 + {})"]
        forms += ["({0} if {1} > 0.2 else 0)", "np.sum(np.array([{}, {}]) ** 2)"]
        return self.pick(forms).format(a, b)

    def block(self, counters, depth):
        for _ in range(self.pick([1, 1, 2, 3])):
            i, j, value = self.index(counters), self.index(counters), self.number(counters)
            simple = [
                f"s += {value}",
                f"s -= {value}",
                f"v = v + {value} * x",
                f"y[{i}] += {value}",
            ]
            simple += [f"y[{i}] = {value}", f"z[{i}, {j}] = {value}", f"z[:, {j}] += {value} * x"]
            simple += [f"z[{i}] = m[{j}] * {value}", f"items.append(x[0] * {value})", "n += 1"]
            if not depth or self.pick([0, 1]):
                yield self.pick(simple)
                continue
            k, last = f"k{depth}", counters[-1]
            ranges = ["4", last, f"{last} + 1, 4", "0, 4, 2"]
            tests = [f"{value} > 0.1", f"{last} != 2", f"{last} % 2", "x[0] > 0"]
            if self.pick([0, 1]):
                parts = [(f"for {k} in range({self.pick(ranges)}):", [*counters, k])]
            else:
                parts = [(f"if {self.pick(tests)}:", counters), ("else:", counters)]
            for head, names in parts[: self.pick([1, 2])]:
                yield head
                yield from (f"    {line}" for line in self.block(names, depth - 1))

    def function(self):
        lines = ["s, n, v, y, z, items = 0.0, 0, 0 * x, np.cos(x), m * m, [x[1]]"]
        lines += [f"for k in range({self.pick(['4', '1, 4', 'len(x)'])}):"]
        lines += [f"    {line}" for line in self.block(["k"], 2)]
        lines += ["return s + n, v, y, z, np.array(items)"]
        scope = {"np": np, "math": math, "order": np.array([2, 0, 2, 3]), "__name__": __name__}
        text = "\n    ".join(["def f(x, m):", *lines]) + "\n"
        synthetic.define(text, f"<loops {id(scope)}>", scope)
        return scope["f"], text


class Grids(Loops):
    """Nests whose inner bounds are the same in each pass."""

    def index(self, counters):
        k = self.pick(counters)
        return self.pick([k, k, k, k, f"{k} - 1", f"order[{k}]", "1", f"{k} - {counters[0]}"])

    def number(self, counters, depth=2):
        while re.search(r" if |max|y\[", text := super().number(counters, depth)):
            pass
        return text

    def block(self, counters, depth):
        if not depth:
            i, j, value = counters[0], counters[-1], self.number(counters)
            own = [f"z[{i}, {j}] = {value}", f"z[{j}, {i}] *= {value}", f"y[{i}] += {value}"]
            yield from self.pick([[self.pick(own)], list(super().block(counters, 0))[:2]])
            return
        k, bounds = f"k{depth}", self.pick(["4", "1, 4", "len(x) - 1", "0, 4, 2", "len(x) - 4"])
        yield from (f"t{depth} = 0.0", f"for {k} in range({bounds}):")
        yield from (f"    {line}" for line in self.block([*counters, k], self.pick(range(depth))))
        yield f"    t{depth} += {self.number([*counters, k])}"
        yield f"s += t{depth} ** 2"


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.parametrize("writer", [Loops, Grids])
def test_a_random_loop_agrees_with_itself(writer, seed):
    (f, text), args = writer(seed).function(), (normal(4, seed=seed), normal(4, 4, seed=seed + 1))
    found = []
    for all_lanes in (False, True):
        with compiler(all_lanes=all_lanes):
            pushed = s2s.jvp(f, args, (args[0] ** 2, args[1] + 1))
            found.append(flat(leaves([pushed, s2s.adjoint(f, (0, 1))(*args, cotangent=f(*args))])))
    assert_allclose(*found, atol=1e-10, err_msg=text)


def test_a_rectangular_nest_becomes_slices(retreats):
    def smoothed(u):
        v = np.zeros_like(u)
        for i in range(1, len(u) - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = u[i + 1, j] * u[i, j - 1]
        return np.sum(v)

    u, gradient = normal(12, 9), s2s.grad(smoothed)
    expected = np.zeros_like(u)
    expected[2:, 1:-1] += u[1:-1, :-2]
    expected[1:-1, :-2] += u[2:, 1:-1]
    assert_allclose(gradient(u), expected)
    assert not loops_in(gradient, u) and "add.at" not in gradient.source(u) and not retreats
