"""`explain` says what ran where, and a long compilation announces itself."""

import io
import struct
import sys
import time

import numpy as np
import pytest

import s2s
from s2s import effort
from s2s.cli import main

X = np.linspace(0.2, 1.0, 8)


def settled(x):
    for _ in range(50):
        x = np.sin(x)
    return np.sum(x)


def with_a_header(x):
    y = np.sin(x)
    order = sorted(range(len(x)), key=lambda k: struct.pack("d", -y[k]))
    return np.sum(y[order] * np.arange(len(x)))


def with_a_transform(x):
    for _ in range(3):
        x = np.sin(x) * np.abs(np.fft.fft(x))
    return np.sum(x)


def test_a_whole_program_has_a_tape_and_nothing_else():
    report = s2s.grad(settled).explain(X)
    assert report.dynamic == report.kernels == report.fallbacks == []
    assert 49 * X.nbytes <= report.tape_bytes <= 500 * X.nbytes
    assert "compiled whole" in str(report)


def test_a_dynamic_call_is_led_back_to_the_users_line():
    report = s2s.grad(with_a_header).explain(X)
    assert {(part.file, part.line) for part in report.dynamic} == {
        (__file__, with_a_header.__code__.co_firstlineno + 2)
    }
    assert 0 < sum(part.share for part in report.dynamic) <= 1 + 1e-9
    assert "order = sorted(" in str(report)


def test_a_cause_in_a_package_is_shown_at_the_users_call(installed):
    package = installed(
        """
        import heapq

        def least(x):
            heap = list(x)
            heapq.heapify(heap)
            return heap[0] * heap[0]
        """
    )

    def f(x):
        return package.least(x)

    (part,) = s2s.grad(f).explain(X).dynamic
    assert part.file == __file__ and "package.py" in part.advice and "register_jvp" in part.advice


def test_what_stays_on_numpy_has_a_reason():
    pytest.importorskip("numba")
    report = s2s.grad(with_a_transform, backend="numba").explain(X)
    assert any("fft" in part.reason for part in report.fallbacks)


def test_a_jacobian_tells_its_mode():
    tall = s2s.jacobian(lambda p: p[0] * X + p[1]).explain(np.ones(2))
    wide = s2s.jacobian(lambda x: np.array([x @ x, x.sum()])).explain(X)
    assert (tall.mode, tall.sweeps, wide.mode, wide.sweeps) == ("forward", 1, "reverse", 2)


def test_the_function_runs_once(capsys):
    def noisy(x):
        print("called")
        return x @ x

    s2s.grad(noisy).explain(X)
    assert capsys.readouterr().out == "called\n"


def test_the_command_prints_the_report(capfd):
    assert main(["explain", f"{__file__}:with_a_header", "--at", "np.arange(3.0)"]) == 0
    assert "makes dynamic calls" in capfd.readouterr().out


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_compilation_is_announced_on_a_terminal(is_terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    monkeypatch.setattr(effort, "PATIENCE", 0.0)
    with effort.counted("`loss_grad`"):
        for _ in range(500 if is_terminal else 5):
            time.sleep(0 if stream.getvalue() else 0.01)
    assert ("compiling `loss_grad`" in stream.getvalue()) == is_terminal
