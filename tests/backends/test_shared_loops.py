"""The user's own loops on several threads."""

import numpy as np
import pytest
from checking import check_kernels
from numpy.testing import assert_allclose

import s2s

numba = pytest.importorskip("numba")

from s2s.runtime.native import shares  # noqa: E402

POINTS = np.random.default_rng(5).uniform(0.5, 1.5, (23, 3))
TARGETS = np.random.default_rng(6).integers(0, 4, 23)


@pytest.fixture
def shared(monkeypatch):
    """The number of threads for each share that was dealt out. Every loop that can gets three."""
    sizes, share_of = [], shares.LoopKernel.share_of

    def recorded(self, passes, rank, size):
        sizes.append(size)
        return share_of(self, passes, rank, size)

    monkeypatch.setattr(shares.LoopKernel, "share_of", recorded)
    monkeypatch.setattr(shares, "team_size", lambda entries, _: 3 if entries else 1)
    return sizes


def pair_energy(x):
    energy = 1.0
    for i in range(len(x)):
        for j in range(i):
            energy += np.exp(-np.sum((x[i] - x[j]) ** 2))
    return energy


def rows(x):
    y = x.copy()
    for i in range(1, len(x), 2):
        row = y[i]
        for k in range(1, 3):
            row[k] = np.sin(row[k] * row[k - 1])
    return y


def scattered(x):
    bins, moments = np.ones(4), np.ones(3)
    for i in range(len(x)):
        bins[TARGETS[i]] += x[i, 0] * x[i, 1]
        moments = moments + np.cos(x[i])
    return bins, moments


def iterated(x):
    total = 0.0
    for i in range(len(x)):
        root = x[i, 0] + 3.0
        while abs(root * root - x[i, 0]) > 1e-3:
            root = 0.5 * (root + x[i, 0] / root)
        total -= root
    return total


@numba.njit(parallel=True)
def by_prange(x):
    total = 0.0
    for i in numba.prange(len(x)):
        total += np.log(x[i, 0] + x[i, 1] * x[i, 2])
    return total


def calls_njit(x):
    return by_prange(x)


@pytest.mark.parametrize("f", [pair_energy, rows, scattered, iterated, calls_njit])
def test_threads_share_a_loop_and_its_reverse(f, shared):
    check_kernels(f, POINTS)
    assert set(shared) == {3} and len(shared) >= 3 * 3  # the tangent, and both sweeps


def recurrence(x):
    y = x[:, 0].copy()
    for i in range(1, len(y)):
        y[i] = np.sin(y[i] * y[i - 1])
    return y


def last_write_counts(x):
    y = np.zeros(4)
    for i in range(len(x)):
        y[TARGETS[i]] = np.sin(x[i, 0])
    return y


def product(x):
    total = 1.0
    for i in range(len(x)):
        total *= x[i, 0]
    return total


def wraps_round(x):
    y = x[:, 0].copy()
    for i in range(-len(y), len(y)):
        y[i] = np.sin(y[i])
    return y


@pytest.mark.parametrize("f", [recurrence, last_write_counts, product, wraps_round])
def test_passes_that_depend_on_each_other_stay_on_one_thread(f, shared):
    check_kernels(f, POINTS)
    assert 3 not in shared


def test_fewer_passes_than_threads_and_equal_rounding(shared):
    gradient = s2s.grad(pair_energy, backend="numba")
    for points in (POINTS, POINTS[:2], POINTS[:0]):
        assert_allclose(gradient(points), s2s.grad(pair_energy)(points), atol=1e-13)
    assert len({gradient(POINTS).tobytes() for _ in range(10)}) == 1
    assert "on several threads" in str(gradient.explain(POINTS))


def test_a_failed_check_in_one_share_raises_as_numpy_does(shared):
    def overruns(x, n):
        total = 0.0
        for i in range(n):
            total += np.sin(x[i, 0])
        return total

    gradient = s2s.grad(overruns, backend="numba")
    assert_allclose(gradient(POINTS, 23)[:, 0], np.cos(POINTS[:, 0]))
    with pytest.raises(IndexError, match="index 23 is out of bounds"):
        gradient(POINTS, 24)


def test_a_short_loop_gets_no_threads():
    def short(x):
        return pair_energy(x)

    assert "on_threads" not in s2s.grad(short, backend="numba").source(POINTS)
