"""Less usual tests, scales and states at a tie."""

import bisect
import collections
import itertools
import math
import queue

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.linalg
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import s2s

C, W, ONES = np.array([1.0, 2.0, 3.0]), np.array([0.0, 1.0, 2.0]), np.ones(3)


def skip_zero(x):
    return 0.0 if x == 0 else x


def skips(w):
    return sum(skip_zero(v) * c for v, c in zip(w, C, strict=True))


def in_a_box(w):
    if np.any(w < 0) or np.any(w > 1):
        raise ValueError("out of range")
    return skips(w)


def on_a_simplex(w):
    assert np.isclose(w.sum(), 1.0)
    return skips(w)


def interpolates(t):
    low, high = math.floor(t), math.ceil(t)
    return C[low] if low == high else C[low] + (t - low) * (C[high] - C[low])


def entropy(shares):
    return sum(q * np.log(q) if q else 0.0 for q in shares)


def kept_result(w):
    if np.any(w != 0):
        raise LookupError
    return 0.0


def recomputes_when_stale(w):
    try:
        return kept_result(w)
    except LookupError:
        return w @ C


def matches(x):
    match (x, 1):
        case (0, 1):
            return 0.0
    return 3 * x


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (lambda w: (w * C)[w.astype(bool)].sum(), W, C),
        (lambda w: (w * C)[np.logical_and(w, C)].sum(), W, C),
        (lambda w: np.compress(w, w * C).sum(), W, C),
        (lambda w: np.trim_zeros(w * C).sum(), W, C),
        (lambda w: sum(itertools.compress(w * C, w)), W, C),
        (lambda w: (w * C)[~np.isin(w, [0.0])].sum(), W, C),
        (lambda w: (w * C)[pd.Series(w).ne(0).to_numpy()].sum(), W, C),
        (lambda w: w @ C if np.linalg.matrix_rank(np.diag(w)) else 0.0, 0 * W, C),
        (lambda w: w @ C if scipy.sparse.csr_array(np.diag(w)).nnz else 0.0, 0 * W, C),
        (lambda w: 6 * w[0] if len(set(w.tolist())) == 1 else w @ C, ONES, C),
        (lambda w: sum(v * n for v, n in collections.Counter(w.tolist()).items()), ONES, ONES),
        (lambda w: w[w.argmax()] + w[w.argmin()], ONES[:2], ONES[:2]),
        (lambda p: 2.0 ** int(p) if p.is_integer() else 2.0**p, 3.0, 8 * math.log(2)),
        (
            lambda x: 4.0 if bisect.bisect([2.0], x) > bisect.bisect_left([2.0], x) else x * x,
            2.0,
            4,
        ),
        (lambda x: 1.0 if 1 - 1e-12 < x < 1 + 1e-12 else x**3, 1.0, 3.0),
        (lambda w: C @ C if not np.setdiff1d(w, C).size else w @ C, C.copy(), C),
        (lambda w: np.hypot(w[0], w[1]) * np.cos(np.arctan2(w[1], w[0])), np.zeros(2), [1, 0]),
        (lambda x: np.cbrt(x) ** 3, 0.0, 1.0),
        (lambda w: np.exp(-(np.sqrt(w @ w) ** 2)) + w @ C, 0 * W, C),
        (lambda w: np.sum(np.sqrt((w[:, None] - w) ** 2) ** 2), W, [-12.0, 0.0, 12.0]),
        (lambda v: 0.0 if v == 0 else -0.3 * np.sign(v) - v, 0.0, 0.0),
        (entropy, np.array([0.0, 0.5, 0.5]), [0.0, *[1 + math.log(0.5)] * 2]),
        (recomputes_when_stale, 0 * W, C),
        (lambda w: np.median(w) + w.max() + w.min(), ONES, ONES),
        (lambda x: 0.09 if round(x * 1e9) == 300_000_000 else x * x, 0.3, 0.6),
        (lambda x: 1.0 if f"{x:.10g}" == "0" else np.exp(x), 0.0, 1.0),
        (interpolates, 1.0, 1.0),
        (matches, 0.0, 3.0),
        (in_a_box, np.array([0.0, 1.0, 0.0]), C),
        (on_a_simplex, np.array([0.0, 0.5, 0.5]), C),
        (lambda x: np.tanh(skip_zero(x) / 1e-9), 0.0, 1e9),
        (lambda w: 1e14 * w[1] + skip_zero(w[0]), W, [1.0, 1e14, 0.0]),
        (lambda x: max(x, 0.0) + min(x, 0.0) + 5 * abs(x - 1e-4), 0.0, -4.0),
        (lambda a: scipy.optimize.brentq(lambda y: y - 1 - skip_zero(a), -5, 5), 0.0, 1.0),
        (lambda a: scipy.integrate.quad(lambda t: t * skip_zero(a), 0, 2)[0], 0.0, 2.0),
    ],
)
def test_right(f, point, expected):
    assert_allclose(s2s.grad(f)(point), expected, rtol=1e-10, atol=1e-15)


def halves_until_it_hits(p):
    low, high = 0.0, 2.0
    for _ in range(60):
        middle = (low + high) / 2
        if middle * middle - 1 == p:
            return middle
        low, high = (middle, high) if middle * middle - 1 < p else (low, middle)
    return low


def catches_a_division(x):
    try:
        return math.expm1(x) / x
    except ZeroDivisionError:
        return 1.0


@pytest.mark.parametrize(
    "f",
    [
        catches_a_division,
        halves_until_it_hits,
        lambda r: np.exp(100 * r) + (1.0 if r == 0 else np.expm1(r) / r),
        lambda r: 1e5 if r == 0 else -np.expm1(-r * 1e5) / r,
        lambda x: 3 * skip_zero(x) + np.random.default_rng().normal(),
    ],
)
def test_refused(f):
    with pytest.raises(s2s.UnsupportedError, match="on a tie"):
        s2s.grad(f)(0.0)


@pytest.mark.parametrize(("point", "rtol"), [(5e-6 * C, 1e-5), (C, 1e-3)])
def test_a_cache_with_a_wide_tolerance(point, rtol):
    def cached(x):
        return point @ point if np.allclose(x, point, rtol=rtol) else x @ x

    assert_allclose(s2s.grad(cached)(point.copy()), 2 * point)


def test_a_refusal_on_the_path_of_the_neighbours_counts():
    with pytest.raises(s2s.UnsupportedError, match="no derivative is known"):
        s2s.grad(lambda x: 0.0 if x == 0 else float(repr(float(x))))(0.0)


def test_a_trial_in_a_loop_over_short_vectors():
    def f(x):
        state = np.array([1.0, 2.0])
        for _ in range(3):
            state = state + np.array([skip_zero(x), 0.0])
            size = np.linalg.norm(2 * state)
        return size

    assert s2s.grad(f)(0.0) == pytest.approx(6 / np.sqrt(5))


def test_a_verdict_is_not_reused_at_other_round_numbers():
    gradient = s2s.grad(lambda x, a: 0.0 if x * a == 0 else np.sin(x * a))
    assert [gradient(1.0, 0.0), gradient(0.0, 2.0)] == [0.0, 2.0]
    gradient = s2s.grad(lambda x, b: b if x == 0 else 3 * x)
    assert [gradient(0.0, 5.0), gradient(0.0, 0.0)] == [0.0, 3.0]


def test_trials_put_back_a_large_array_a_file_and_a_spare_normal_number(tmp_path):
    (tmp_path / "gains").write_text("2.0\n5.0\n")
    large, random, twin = np.zeros(1_000_000), np.random.RandomState(1), np.random.RandomState(1)
    with open(tmp_path / "gains") as gains:

        def f(x):
            large[0] += 1
            return skip_zero(x) * large[0] * float(gains.readline()) * random.randn()

        assert s2s.grad(f)(0.0) == 2.0 * twin.randn()
        assert (large[0], gains.readline(), random.randn()) == (1.0, "5.0\n", twin.randn())


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: x.max() * x.min(), [[0, 1], [1, 0]]),
        (lambda x: 2 * x.std() ** 2, [[1, -1], [-1, 1]]),
    ],
)
def test_curvature_through_a_reduction(f, expected):
    assert_allclose(s2s.hessian(f)(np.ones(2)), expected, atol=1e-9)


def test_trials_put_back_the_globals_of_a_package(installed):
    package = installed(
        "calls = 0\ndef tick():\n    global calls\n    calls += 1\n    return calls"
    )
    assert s2s.grad(lambda x: skip_zero(x) * package.tick())(0.0) == 1.0
    assert package.calls == 1


def test_a_queue_loses_no_item_to_a_trial():
    items = queue.SimpleQueue()
    for item in C:
        items.put(item)
    with pytest.raises(s2s.UnsupportedError, match="undone"):
        s2s.grad(lambda w: skips(w) * items.get())(W)
    assert_array_equal([items.get(), items.get()], C[1:])


def test_removable_singularity_on_a_kink_of_the_same_entries():
    def f(w):
        c = np.ones_like(w)
        c[w != 0] = np.expm1(w[w != 0]) / w[w != 0]
        return np.sum(c) + 3 * np.sum(np.abs(w))

    with pytest.raises(s2s.UnsupportedError, match="w != 0"):
        s2s.grad(f)(np.array([0.0, 0.7]))
