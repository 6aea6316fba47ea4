"""`memory_limit=` changes what is stored, and never the derivative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.linspace(0.5, 0.9, 1000)
LIMIT = 600_000


def relaxed(u, steps):
    for _ in range(steps):
        u = u - 0.002 * np.sin(u)
    return u


def in_a_helper(u):
    return np.sum(relaxed(u, 300) ** 2)


def in_place(u):
    u = u.copy()
    for _ in range(300):
        u[1:] -= 0.002 * u[:-1] ** 2
    return np.sum(u)


def until_cool(u):
    while u[0] > 0.3:
        u = u - 0.002 * np.sin(u)
    return np.sum(u)


def nested(u):
    for _ in range(3):
        u = np.sqrt(relaxed(u, 100))
    return np.sum(u)


def left_early(u):
    for t in range(3, 2000, 2):
        u = u - 0.002 * np.sin(u) * np.cos(t) ** 2
        if u[0] < 0.33:
            break
    return np.sum(u) * t


def recorded_wave(u):
    before, now, trace = np.zeros_like(u), np.zeros_like(u), np.zeros(397)
    for t in range(397):
        after = 2 * now - before
        after[1:-1] += 0.3 * u[1:-1] * (now[2:] - 2 * now[1:-1] + now[:-2])
        after[5] += np.sin(0.1 * t)
        before, now, trace[t] = now, after, after[9]
    return np.sum((trace - 1) ** 2)


@pytest.mark.parametrize(
    "f", [in_a_helper, in_place, until_cool, nested, left_early, recorded_wave]
)
def test_a_loop_is_checkpointed_without_an_edit(f):
    assert s2s.grad(f).explain(X).tape_bytes > 3 * LIMIT
    assert_allclose(s2s.grad(f, memory_limit=LIMIT)(X), s2s.grad(f)(X), rtol=1e-12)


def test_a_chunk_of_iterations_has_a_tape_and_one_snapshot():
    source = s2s.grad(in_a_helper, memory_limit=LIMIT).source(X)
    assert "for first in range(0, 300, " in source and "tape.append(" in source


@pytest.mark.parametrize("f", [until_cool, recorded_wave])
def test_chunks_in_a_kernel(f):
    pytest.importorskip("numba")
    limited = s2s.grad(f, backend="numba", memory_limit=1e6)
    assert_allclose(limited(X), s2s.grad(f)(X), rtol=1e-9, atol=1e-12)
    assert "On NumPy" not in str(limited.explain(X))


def test_second_derivatives_through_chunks():
    limited = s2s.hvp(in_a_helper, memory_limit=3 * LIMIT)
    assert_allclose(limited(X, X**2), s2s.hvp(in_a_helper)(X, X**2), rtol=1e-11)


def test_a_limit_that_is_far_away_changes_nothing():
    assert s2s.grad(in_place, memory_limit=1e9).source(X) == s2s.grad(in_place).source(X)


def test_a_limit_that_cannot_be_met_raises():
    with pytest.raises(MemoryError, match="memory_limit is 1,000"):
        s2s.grad(in_a_helper, memory_limit=1000)(X)


def test_random_numbers_are_not_drawn_again():
    def noisy(u, generator):
        for _ in range(300):
            u = u + 0.01 * np.sin(u) * generator.normal()
        return np.sum(u)

    with pytest.raises(MemoryError, match="memory_limit"):
        s2s.grad(noisy, memory_limit=LIMIT)(X, np.random.default_rng(0))


def pair_energy(x):
    return np.sum(np.exp(-((x[:, None] - x) ** 2)))


def test_columns_are_carried_in_blocks():
    x, bounded = np.linspace(0, 3, 40), s2s.hessian(pair_energy, memory_limit=1e6)
    assert_allclose(bounded(x), s2s.hessian(pair_energy)(x), atol=1e-12)
    assert "for first in range" in bounded.source(x)


def test_blocks_span_several_arguments():
    def blurred(x, width):
        return np.exp(-((x[:, None] - x) ** 2) / width).sum(axis=0)

    x = np.linspace(0, 3, 40)
    found = s2s.jacfwd(blurred, (0, 1), memory_limit=5e5)(x, 0.7)
    for block, wanted in zip(found, s2s.jacrev(blurred, (0, 1))(x, 0.7), strict=True):
        assert_allclose(block, wanted, atol=1e-12)


@pytest.mark.parametrize("limit", [0, -1, "1GB"])
def test_a_limit_is_a_positive_number(limit):
    with pytest.raises((TypeError, ValueError), match="memory_limit"):
        s2s.grad(in_place, memory_limit=limit)
