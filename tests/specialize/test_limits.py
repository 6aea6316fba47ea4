"""Large programs, long runs, threads and interrupts."""

import concurrent.futures
import gc
import itertools
import math
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from checking import is_static
from numpy.testing import assert_allclose

import s2s
from s2s import pipeline
from s2s.frontend import synthetic
from s2s.specialize import flow

X = np.array([0.7, -0.4, 1.3])
_serial = itertools.count()


def defined(text):
    synthetic.define(text, f"<large program {next(_serial)}>", scope := {"math": math, "np": np})
    return scope["f"]


def repeated(line, count, head="y = x", tail="return y"):
    lines = [head, *(line.format(k=k) for k in range(count)), tail]
    return defined("def f(x):\n" + "".join(f"    {line}\n" for line in lines))


def assert_slope(f, x):
    assert_allclose(s2s.grad(f)(x), (f(x + 1e-6) - f(x - 1e-6)) / 2e-6, rtol=1e-5)


def test_a_long_function_gives_code_in_proportion():
    short, long = (repeated("y = math.sin(y) + x", count) for count in (200, 2000))
    assert_slope(long, 0.3)
    assert len(s2s.grad(long).source(0.3)) < 12 * len(s2s.grad(short).source(0.3))


def test_a_long_sum():
    assert_slope(defined(f"def f(x): return {' + '.join(['x'] * 2000)}"), 0.3)


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("if x < 0: y = x", "elif x < {k}: y = {k} * x"),
        ("if x < 0: return x", "elif x < {k}: return {k} * x"),
        ("y = x", "if x < {k}: return {k} * x"),
    ],
)
def test_two_hundred_branches(head, line):
    f = repeated(line, 200, head, "else: y = x * x\n    return y" if "elif" in line else "return y")
    for x in (-1.0, 0.5, 99.5, 150.5, 300.0):
        assert_slope(f, x)
    assert is_static(s2s.grad(f), 0.5)


def test_many_ways_to_leave_a_pass():
    line = "    if t * x < {k}: y = y * x + {k}; " + "continue"
    f = repeated(line, 40, "y = x\n    for t in range(0, 90, 9):", "    break\n    return y")
    assert_slope(f, 0.7)


def test_a_deep_call_graph_whose_helpers_are_each_called_twice():
    helper = "def f{k}(x): return f{j}(x * 0.9) if x > 0 else f{j}(-x)\n"
    helpers = "".join(helper.format(k=k + 1, j=k) for k in range(100))
    assert_slope(defined(f"f0 = math.sin\n{helpers}f = f100"), 30.0)


def nested(x, levels):
    return x if levels < 1 else np.sin(nested(x, levels - 1)) + x


@pytest.mark.parametrize("f", [lambda x: nested(x, 300), lambda x: nested(x, x + 700)])
def test_deep_recursion(f):
    limit = sys.getrecursionlimit()
    assert_slope(f, 0.3)
    assert sys.getrecursionlimit() == limit


def test_endless_recursion_raises_as_a_plain_call_does():
    with pytest.raises(RecursionError):
        s2s.grad(nested)(0.3, math.inf)


@pytest.mark.parametrize("parameter", [0.5, np.full(1, 0.5)])
def test_ten_thousand_parameters(parameter):
    gradient = s2s.grad(lambda p: sum(np.sum(v * v) for v in p))
    assert_allclose(gradient(given := [parameter * k for k in range(10_000)]), 2 * np.array(given))
    assert len(gradient.source(given)) < 2000


def test_a_million_steps():
    def f(x):
        y = x
        for _ in range(1_000_000):
            y = 0.5 * y + x
        return y

    assert_allclose(s2s.grad(f)(1.0), 2.0)


def static(x, scale=2.0):
    return scale * (x @ x)


def dynamic(x, scale=2.0):
    try:
        return scale * (x @ x)
    finally:
        pass


def fresh_closure(f, scale):
    return s2s.grad(lambda x: f(x, scale))(X)


@pytest.mark.parametrize(
    ("call", "count"),
    [
        (lambda k, g=s2s.grad(static): g(X, float(k)), 20_000),  # noqa: B008
        (lambda k: fresh_closure(static, float(k)), 2000),
        (lambda k: fresh_closure(dynamic, float(k)), 300),
        (lambda k: s2s.vjp(static, np.full(k % 50 + 2, 1.0))[1](1.0), 300),
    ],
)
def test_many_calls_neither_compile_nor_leak(call, count, monkeypatch):
    call(0)
    monkeypatch.setattr(pipeline, "build", None)
    tracemalloc.start()
    try:
        for k in range(count):
            call(k)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 20_000


@pytest.mark.parametrize("body", ["return {}", "try: return {}\n    finally: pass"])
def test_threads_share_a_derivative_from_its_first_call(body):
    f = defined("def f(x):\n    " + body.format("sum(np.sin(x[k]) * k for k in range(len(x)))"))
    gradient, start = s2s.grad(f), threading.Barrier(6)

    def work(k):
        x = (X * k).astype([np.float32, np.float64][k % 2])
        start.wait()
        for _ in range(20):
            assert_allclose(gradient(x), np.cos(x) * np.arange(3), rtol=1e-5)

    interval, limit = sys.getswitchinterval(), sys.getrecursionlimit()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert sys.getrecursionlimit() == limit


def interrupted(action, after):
    """Run `action` with a Ctrl-C at one of the calls in it. Returns whether that came."""
    calls = itertools.count()

    def trace(frame, *_):
        is_own = frame.f_globals.get("__name__", "").startswith("s2s.")
        if is_own and not frame.f_code.co_flags & 0x20 and next(calls) == after:
            signal.default_int_handler(signal.SIGINT, frame)

    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


@pytest.mark.parametrize("body", ["return {}", "try: return {}\n    finally: pass"])
def test_the_call_after_an_interrupt_is_right(body):
    text = "def f(x):\n    y = x * x\n    y[0] = x[1]\n    " + body.format("y.sum()")
    for after in (int(2.2**k) for k in itertools.count()):
        gradient = s2s.grad(defined(text))
        came = interrupted(lambda: gradient(X), after)  # noqa: B023
        assert_allclose(gradient(X), [0, 2 * X[1] + 1, 2 * X[2]])
        if not came:
            break
    assert after > 100


def test_the_work_does_not_double_with_the_depth_of_loops(installed, monkeypatch):
    lines = ["def f(x):", " s0 = 0.0"]
    for k in range(1, 13):
        lines += [f"{' ' * k}for i{k} in range(len(x)):", f"{' ' * (k + 1)}s{k} = 0.0"]
    lines += [f"{' ' * 13}s12 += x[i12]; x = x * 0.9"]
    lines += [f"{' ' * (k + 1)}s{k - 1} += s{k}" for k in range(12, 0, -1)]
    f = installed("\n".join([*lines, " return s0"])).f
    rounds, run = [], flow._run_iteration
    monkeypatch.setattr(flow, "_run_iteration", lambda *args: rounds.append(1) or run(*args))
    assert "dynamic" not in s2s.grad(f).source(np.ones(5))
    assert len(rounds) < 2 * 12**2
