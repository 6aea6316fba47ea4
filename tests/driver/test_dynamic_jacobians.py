"""Tall Jacobians of functions that make dynamic calls."""

import heapq

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s
from s2s.dynamic.level import Level

TIMES = np.linspace(0.0, 1.0, 300)


@pytest.fixture
def sweeps(monkeypatch):
    made, sweep = [], Level.sweep
    monkeypatch.setattr(Level, "sweep", lambda *args: made.append(None) or sweep(*args))
    return made


def test_one_run_and_a_sweep_for_each_column(sweeps):
    runs = []

    def model(p, scale):
        runs.append(heapq.nsmallest(1, [2, 1]))
        curve = p[0] * np.exp(-p[1] * TIMES)
        return {"curve": scale * curve.reshape(-1, 2), "end": curve[-1]}

    found = s2s.jacobian(model, (0, 1))(np.array([2.0, 0.7]), 3.0)
    decay = np.exp(-0.7 * TIMES)
    slopes = np.stack([decay, -2.0 * TIMES * decay], axis=1)
    assert_allclose(found["curve"][0], 3.0 * slopes.reshape(-1, 2, 2))
    assert_allclose(found["curve"][1], 2.0 * decay.reshape(-1, 2))
    assert_allclose([*found["end"][0], found["end"][1]], [*slopes[-1], 0.0])
    assert len(runs) == 1 and len(sweeps) == 1 + 3


def test_an_infinite_slope_stays_in_its_row():
    def roots(p):
        return np.sqrt(p[0] + TIMES) * heapq.nlargest(1, [p[1], 0.0])[0]

    with np.errstate(divide="ignore"):
        found = s2s.jacfwd(roots)(np.array([0.0, 2.0]))
    assert_allclose(found[1:], np.stack([TIMES[1:] ** -0.5, TIMES[1:] ** 0.5], axis=1))
    assert found[0, 0] == np.inf


def test_a_rule_that_clips_is_given_each_row():
    clipped = s2s.custom_vjp(lambda x: x * 1.0)
    clipped.defvjp(lambda x: (x * 1.0, None), lambda _, g: (np.clip(g, -0.25, 0.25),))
    found = s2s.jacobian(lambda a: clipped(a * TIMES))(2.0)
    assert_allclose(found, 0.25 * TIMES)
