"""At a tie the derivative is right or refused. Real kinks keep their conventions."""

import functools
import heapq
import importlib.util
import logging
import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
from checking import compiler
from numpy.testing import assert_allclose, assert_array_equal

import s2s
from s2s.driver.ties import trials

X = np.array([0.5, -1.0, 2.0])
ZERO = np.zeros(3)


@pytest.fixture(params=["static", "dynamic"])
def engine(request):
    with compiler(specialize=request.param == "static"):
        yield


@pytest.fixture
def runs(monkeypatch):
    """The trials that have been made."""
    made, sample = [], trials.Trials.sample
    monkeypatch.setattr(trials.Trials, "sample", lambda s, t: made.append(t) or sample(s, t))
    return made


def skips_zero_weights(w):
    total = 0.0
    for weight, part in zip(w, X, strict=True):
        if weight != 0:
            total += weight * part
    return total


def skips_false_weights(w):
    return sum(weight * part for weight, part in zip(w, X, strict=True) if weight)


def masks_zero_weights(w):
    used = np.flatnonzero(w)
    return w[used] @ X[used]


def skips_tiny_weights(w):
    return w @ X if np.abs(w).max() > 1e-12 else 0.0


def skips_if_all_close(w):
    return 0.0 if np.allclose(w, 0.0) else w @ X


def skips_a_factor_of_one(w):
    scale = 1.0 + w[0]
    return (X[0] if scale == 1 else X[0] * scale) + (w[1] or 0.0) * X[1] + w[2] * X[2]


def splits_by_sign(w):
    return np.sum((w * X)[w > 0]) + np.sum((w * X)[w < 0])


def splits_by_extremes(w):
    return sum((max(v, 0.0) + min(v, 0.0)) * part for v, part in zip(w, X, strict=True))


def sigmoid(z):
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1 / (1 + small), small / (1 + small))


def stable_sigmoid(w):
    return 4 * sigmoid(w) @ X


def signed_logarithm(w):
    return (np.sign(w) * np.log1p(np.abs(w))) @ X


def in_a_list_of_defaults(w):
    return sum(0.0 if v in (0.0, 7.0) else v * part for v, part in zip(w, X, strict=True))


def compares_tuples(w):
    return 0.0 if tuple(w) == (0.0, 0.0, 0.0) else w @ X


def chains_comparisons(w):
    return sum(0.0 if -1e-9 < v < 1e-9 else v * part for v, part in zip(w, X, strict=True))


SMOOTH = [
    *(skips_zero_weights, skips_false_weights, masks_zero_weights, skips_tiny_weights),
    *(skips_if_all_close, skips_a_factor_of_one, splits_by_sign, splits_by_extremes),
    *(stable_sigmoid, signed_logarithm, in_a_list_of_defaults, compares_tuples),
    chains_comparisons,
]


@pytest.mark.parametrize("f", SMOOTH)
def test_shortcuts_and_cancelling_kinks(f, engine):
    value, gradient = s2s.value_and_grad(f)(ZERO)
    assert value == f(ZERO)
    assert_allclose(gradient, X, rtol=1e-14)


def test_every_mode(engine):
    f, ones = skips_zero_weights, np.ones(3)
    assert s2s.jvp(f, (ZERO,), (ones,)) == (0.0, X.sum())
    assert s2s.tangent(f)(ZERO, tangent=ones) == (0.0, X.sum())
    assert_array_equal(s2s.adjoint(f)(ZERO, cotangent=2.0)[1], 2 * X)
    assert_array_equal(s2s.vjp(f, ZERO)[1](2.0)[0], 2 * X)
    for jacobian in (s2s.jacfwd, s2s.jacrev, s2s.elementwise_grad):
        assert_array_equal(jacobian(f)(ZERO), X)
    assert_array_equal(s2s.grad(f).add_into(np.ones(3), ZERO), X + 1)
    gradient, aux = s2s.grad(lambda w: (f(w), "note"), has_aux=True)(ZERO)
    assert (list(gradient), aux) == (list(X), "note")


def test_single_precision_and_structures(engine):
    def f(p):
        return skips_zero_weights(p["w"]) + (p["b"] if p["b"] != 1 else 1.0)

    found = s2s.grad(f)({"w": ZERO.astype(np.float32), "b": 1.0})
    assert found["w"].dtype == np.float32
    assert (list(found["w"]), found["b"]) == (list(X), 1.0)


def test_on_numba():
    pytest.importorskip("numba")
    assert_array_equal(s2s.grad(skips_zero_weights, backend="numba")(ZERO), X)


@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda u: np.linalg.norm(u) ** 2, 2.0),
        (lambda u: np.sqrt(u @ u) ** 2, 2.0),
        (lambda u: np.cos(np.linalg.norm(u)), -1.0),
        (lambda u: np.sum(np.abs(u) ** 2), 2.0),
        (lambda u: np.sum(np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u)))), 0.25),
        (lambda u: np.sum(np.where(u == 0, 1.0, np.cosh(u))), 1.0),
        (lambda u: np.linalg.norm((u + X) - X) ** 2, 2.0),
    ],
)
def test_curvature_at_a_tie(f, curvature, engine):
    assert_allclose(s2s.hessian(f)(ZERO), curvature * np.eye(3), atol=1e-14)
    assert_allclose(s2s.hvp(f)(ZERO, X), curvature * X)


def test_a_derivative_inside_the_function(engine):
    def f(scale):
        return scale**2 * s2s.grad(skips_zero_weights)(ZERO)[2]

    assert s2s.value_and_grad(f)(3.0) == (18.0, 12.0)


def test_a_block():
    @s2s.differentiable
    def slope(w):
        with s2s.GradientTape() as tape:
            y = skips_zero_weights(w)
        return tape.gradient(y, w)

    assert_array_equal(slope(ZERO), X)


# Caches


def response(x):
    return np.sum(np.sin(x) * X)


class LastPoint:
    def __init__(self, is_same):
        self.is_same, self.point, self.misses = is_same, None, 0

    def __call__(self, x):
        if self.point is None or not self.is_same(x, self.point):
            self.point, self.value, self.misses = x.copy(), response(x), self.misses + 1
        return self.value


@pytest.mark.parametrize(
    "is_same",
    [
        np.array_equal,
        np.allclose,
        lambda a, b: (a == b).all(),
        lambda a, b: not np.any(a - b),
        lambda a, b: np.linalg.norm(a - b) < 1e-12,
        lambda a, b: a.tobytes() == b.tobytes(),
        lambda a, b: list(a) == list(b),
    ],
)
def test_a_cache_of_the_last_point(is_same, engine):
    cached = LastPoint(is_same)
    cached(X)
    assert_allclose(s2s.grad(cached)(X), np.cos(X) * X, rtol=1e-14)
    assert cached.misses == 1
    assert_array_equal(cached.point, X)


@pytest.mark.parametrize(
    "key_of",
    [
        tuple,
        np.ndarray.tobytes,
        repr,
        lambda x: hash(x.tobytes()),
        lambda x: tuple(np.round(x, 12)),
        lambda x: tuple((x * 1e8).astype(int)),
        lambda x: tuple(x // 1e-9),
    ],
)
def test_a_cache_with_keys(key_of):
    known = {}

    def cached(x):
        key = key_of(x)
        if key not in known:
            known[key] = response(x)
        return known[key]

    gradient = s2s.grad(cached)
    for _ in range(2):  # it misses, and then hits
        assert_allclose(gradient(X), np.cos(X) * X, rtol=1e-14)
    assert list(known) == [key_of(X)]


def test_minimize_moves_though_the_objective_remembers():
    cached = LastPoint(np.array_equal)

    def misfit(x):
        return (cached(x) - 1.0) ** 2

    assert scipy.optimize.minimize(misfit, ZERO, jac=s2s.grad(misfit)).fun < 1e-10


def test_a_cache_in_an_installed_package(installed):
    package = installed(
        """
        KNOWN = {}
        def square(x):
            try:
                return KNOWN[x]
            except KeyError:
                return KNOWN.setdefault(x, x * x)
        """
    )
    gradient = s2s.grad(lambda x: package.square(x) + package.square(x + 0.0))
    assert [gradient(3.0), gradient(3.0)] == [12.0, 12.0]
    assert package.KNOWN == {3.0: 9.0}


def test_a_cache_that_compiled_code_of_a_package_fills(installed):
    package = installed(
        """
        LAST = {"x": -1.0, "y": 0.0, "calls": 0}
        class Model:
            def square(self, x):
                LAST["calls"] += 1
                if x == LAST["x"]:
                    return LAST["y"]
                LAST["x"], LAST["y"] = x, x * x
                return LAST["y"]
        """
    )
    model = package.Model()

    @s2s.grad
    def gradient(x):
        (x,) = heapq.nlargest(1, [x, 0.0])  # the rest is a region of a dynamic function
        return np.sqrt(model.square(x)) ** 2

    assert_allclose([gradient(3.1) for _ in range(3)], 6.2)
    assert package.LAST["calls"] == 3


class Disc:
    def __init__(self, radius):
        self.radius = radius

    @functools.cached_property
    def area(self):
        return np.pi * self.radius**2


def test_a_cached_property_that_has_its_value():
    disc, gradient = Disc(2.0), s2s.grad(lambda d: d.area)
    assert [gradient(disc).radius, gradient(disc).radius] == [4 * np.pi, 4 * np.pi]
    disc.area = 1.0  # now it is a field like any other
    assert vars(gradient(disc)) == {"radius": 0.0, "area": 1.0}


def test_one_array_passed_twice_is_one_object():
    assert s2s.value_and_grad(lambda a, b: a @ b + (a is b))(X, X)[0] == X @ X + 1
    assert_array_equal(s2s.grad(lambda a, b: a @ a if a is b else a @ b)(X, X), X)


# Refusals


def annuity(rate):
    if rate == 0:
        return 10.0
    return (1 - (1 + rate) ** -10) / rate


def cube_root_by_halving(a):
    low, high = 0.0, 4.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if middle**3 < a else (low, middle)
    return low


@pytest.mark.parametrize(
    ("f", "point", "shown"),
    [(annuity, 0.0, "rate == 0"), (cube_root_by_halving, 5.0, r"middle\*\*3 < a")],
)
def test_a_loss_that_no_path_repairs_is_refused_at_its_test(f, point, shown, engine):
    gradient = s2s.grad(f)
    for _ in range(2):
        with pytest.raises(s2s.UnsupportedError, match=shown):
            gradient(point)


def test_bisection_is_refused_inside_a_derivative_too():
    for second in (
        s2s.hessian(cube_root_by_halving),
        s2s.grad(lambda a: s2s.grad(cube_root_by_halving)(a)),
    ):
        with pytest.raises(s2s.UnsupportedError, match="bisection"):
            second(5.0)


def test_a_table_of_points_is_refused():
    with pytest.raises(s2s.UnsupportedError, match="dict"):
        s2s.grad(lambda x: {0.5: 3.0}[x])(0.5)


def newton(a, x):
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


def test_an_iteration_that_starts_at_its_solution(engine):
    gradient = s2s.grad(newton)
    assert [gradient(4.0, start) for start in (9.0, 2.0)] == pytest.approx([0.25, 0.25])


def test_a_rotation_by_no_angle(engine):
    def rotated(turn):
        angle = np.linalg.norm(turn)
        return X[0] if angle < 1e-9 else (X + np.sin(angle) * np.cross(turn / angle, X))[0]

    assert_allclose(s2s.grad(rotated)(ZERO), [0.0, 2.0, 1.0], atol=1e-14)


# What must stay as it is


def minmod(w):
    return 0.0 if w[0] * w[1] <= 0 else w[0] if abs(w[0]) < abs(w[1]) else w[1]


def checked_sum(w):
    if not math.isclose(np.sum(w + 1), 3.0):
        raise ValueError("the shares do not add up")
    return w @ X


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda w: w[0] * 3.0 if w[0] > 0 else w[0] * 5.0, [5.0, 0.0, 0.0]),
        (lambda w: w @ X + np.count_nonzero(w), X),
        (lambda w: 7.0 if w[0] == 0 else w @ X, ZERO),
        (lambda w: np.sum(np.where(w == 0, 1.0, np.sin(w) / (w + (w == 0)))), ZERO),
        (lambda w: -sum(v * math.log(v) for v in w if v > 0) + 0.0, ZERO),
        (minmod, ZERO),
        (checked_sum, X),
        (lambda w: skips_zero_weights(w) + np.sum(np.abs(w)), X),
        (lambda w: stable_sigmoid(w) + 9 * np.sum(np.abs(2 * w)), X),
    ],
)
def test_kinks_and_jumps_keep_their_conventions(f, expected, engine):
    value, gradient = s2s.value_and_grad(f)(ZERO)
    assert value == f(ZERO)
    assert_allclose(gradient, expected, rtol=1e-14)


def pair_energy(x):
    return sum(1 / (a - b) ** 2 for a in x for b in x if a - b != 0)


def test_a_tie_that_holds_nearby_is_judged_once(runs, engine):
    gradient = s2s.grad(pair_energy)
    gradient(np.sin(X))
    assert runs
    runs.clear()
    gradient(np.cos(X))
    assert not runs


def test_a_tie_that_was_harmless_by_chance_is_judged_again():
    gradient = s2s.grad(lambda w, x: w * x if w != 0 else 0.0)
    assert [gradient(0.0, 0.0), gradient(0.0, 3.0)] == [0.0, 3.0]


def test_code_without_a_test_counts_nothing():
    assert "note_ties" not in s2s.grad(lambda w: np.sum(np.abs(w) + np.maximum(w, 0))).source(X)
    assert "note_ties" not in s2s.grad(checked_sum).source(X)


def test_effects_happen_once(engine, capsys, caplog, tmp_path):
    history, random = [], np.random.default_rng(0)

    def f(w, steps):
        print("called")
        logging.warning("called")
        history.append(len(history))
        steps += 1
        return skips_zero_weights(w) * random.uniform() * steps[0]

    steps, twin = np.zeros(1), np.random.default_rng(0)
    assert_allclose(s2s.grad(f)(ZERO, steps), X * twin.uniform())
    assert (capsys.readouterr().out, len(caplog.records)) == ("called\n", 1)
    assert (history, steps[0], random.uniform()) == ([0], 1.0, twin.uniform())


def test_a_file_is_written_once(tmp_path):
    def f(w):
        with open(tmp_path / "log", "a") as log:
            log.write("called\n")
        np.save(tmp_path / "point.npy", w)
        return skips_zero_weights(w)

    assert_array_equal(s2s.grad(f)(ZERO), X)
    assert (tmp_path / "log").read_text() == "called\n"
    assert_array_equal(np.load(tmp_path / "point.npy"), ZERO)


def test_an_iterator_loses_no_item_to_a_trial():
    batches = iter([1.0, 2.0, 3.0])
    with pytest.raises(s2s.UnsupportedError, match="iterator"):
        s2s.grad(lambda w: skips_zero_weights(w) * next(batches))(ZERO)
    assert next(batches) == 2.0


def test_a_dump_refuses_a_loss_and_passes_a_harmless_tie(tmp_path):
    text = "def f(x):\n    return sum(a * (a - b) for a in x for b in x if a - b != 0 and a != 0)\n"
    (tmp_path / "model.py").write_text(text)
    command = "-m s2s dump model.py:f --args float64[:] -o dumped.py".split()
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    assert "import s2s" not in (tmp_path / "dumped.py").read_text()
    spec = importlib.util.spec_from_file_location("dumped", tmp_path / "dumped.py")
    spec.loader.exec_module(dumped := importlib.util.module_from_spec(spec))
    assert_allclose(dumped.f_grad(X), 6 * X - 2 * X.sum())
    with pytest.raises(s2s.UnsupportedError, match="tie"):
        dumped.f_grad(np.array([0.0, 1.0, 2.0]))
