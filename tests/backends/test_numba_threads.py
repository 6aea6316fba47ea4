import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import s2s

pytest.importorskip("numba")

from test_numba import agree  # noqa: E402

from s2s.cli import main  # noqa: E402
from s2s.runtime.native import kernels, teams  # noqa: E402

M = np.random.default_rng(5).uniform(-1.0, 1.5, (2000, 7))


@pytest.fixture
def finished(monkeypatch):
    """The teams that ran to their end. Every kernel that can gets three threads."""
    found, run = [], teams.Team.run

    def recorded(self, *args):
        results = run(self, *args)
        found.append(self)
        return results

    monkeypatch.setattr(teams.Team, "run", recorded)
    monkeypatch.setattr(kernels, "team_size", lambda *_: 3)
    return found


def stencil(m):
    m[1:] += 0.5 * m[:-1] ** 2
    first = m[0, 0]
    m[0] = np.tanh(m[-1]) * first
    return np.sum((m[1:] - m[:-1] ** 2) ** 2 * first) + np.sum(np.cumsum(m, axis=1) ** 2)


def mixture(m):
    centred = (m - m.mean(axis=0)) / np.sqrt(np.sum(m * m, axis=0))
    top = centred.max(axis=1, keepdims=True)
    shares = np.exp(centred - top) * m.max(axis=0) / m.max()
    return np.sum(shares.sum(axis=1) ** 2) + np.sum(top * top)


def scatters(m):
    picks = (np.abs(m[:, 0]) * 4).astype(int)
    return np.sum(np.tanh(m[picks, 1] * m[:, 2] + m[picks, 3]) ** 2 * np.exp(m[:, 4]))


@pytest.mark.parametrize("f", [stencil, mixture, scatters])
def test_a_team_gives_numpys_answers(f, finished):
    agree(s2s.value_and_grad, f, M)
    assert finished


def test_a_team_larger_than_the_loop_and_a_second_call(finished):
    gradient = s2s.grad(mixture, backend="numba")
    np.testing.assert_array_equal(gradient(M), gradient(M))
    np.testing.assert_allclose(gradient(M[:2]), s2s.grad(mixture)(M[:2]), atol=1e-12)
    assert len(finished) == 3


def test_one_thread_that_gives_up_stops_the_others(finished):
    gradient, spoilt = s2s.grad(scatters, backend="numba"), M.copy()
    spoilt[-1, 0] = 1e6
    before = threading.active_count()
    with pytest.raises(IndexError, match="4000000"):
        gradient(spoilt)
    assert not finished and threading.active_count() == before


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_ends_the_team_and_the_next_call_is_right(finished, monkeypatch, request):
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    gradient, add_up = s2s.grad(mixture, backend="numba"), teams.Team.add_up
    right = gradient(M)

    def interrupt(team):
        monkeypatch.setattr(teams.Team, "add_up", add_up)
        team.barrier._action = None
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(teams.Team, "add_up", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gradient(M)
    np.testing.assert_array_equal(gradient(M), right)


def test_only_large_kernels_get_the_threads_that_are_allowed(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "4")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [teams.team_size(n, 4) for n in (1000, 10**9)] == [1, 4]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert teams.team_size(10**9, 4) == 2


def large(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_a_dump_has_threads_without_s2s(tmp_path):
    options = ["--args", "float64[:]", "--backend", "numba", "-o", str(tmp_path / "dumped.py")]
    assert main(["dump", f"{__file__}:large", *options]) == 0
    code = "import sys; sys.modules['s2s'] = None; import dumped, numpy as np; "
    code += "dumped.team_size = lambda *_: 2; print(dumped.large_grad(np.arange(9.0)).sum())"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert "in share(" in (tmp_path / "dumped.py").read_text()
    assert float(done.stdout) == pytest.approx(s2s.grad(large)(np.arange(9.0)).sum())
