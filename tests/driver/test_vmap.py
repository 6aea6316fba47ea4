"""`vmap` gives what a loop over the points and a stack give."""

import numpy as np
import pytest
from checking import check, compiler
from numpy.testing import assert_allclose

import s2s

TABLE = np.linspace(1, 2, 5)


def smooth(p):
    return np.tanh(p @ p) * np.outer(p, np.roll(p, 1)).sum(axis=0)


def own_path(p):
    y = p.copy()
    while y @ y < 30:
        y *= 2
    y[np.argmax(y)] = 0.5
    return np.sum(y**2) if y[0] > 0 else np.sum(np.sin(y))


def own_writes(p):
    y = np.zeros(3)
    for k in range(3):
        y[k] = p[k] * y[k - 1] + p[0]
    return y


FUNCTIONS = [
    smooth,
    own_path,
    own_writes,
    lambda p: TABLE[int(abs(p[0]) * 10) % 5] * p[1],
    lambda p: p[np.argmin(p)] * np.linalg.norm(p),
    lambda p: np.linalg.solve(np.eye(3) + np.outer(p, p), p),
    lambda p: np.sum(p[p > 0] ** 2),
    lambda p: np.where(p > 0, p, 0.1 * p).max() + len(p),
    lambda p: np.sort(p)[::-1].cumsum(),
]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_values_and_gradients_are_those_of_a_loop(f, rng):
    points = rng.normal(size=(4, 3))
    assert_allclose(s2s.vmap(f)(points), [f(p) for p in points])
    each = [s2s.elementwise_grad(f)(p) for p in points]
    assert_allclose(s2s.vmap(s2s.elementwise_grad(f))(points), each)
    assert_allclose(s2s.elementwise_grad(s2s.vmap(f))(points), each)


def test_it_can_be_differentiated_twice(rng):
    check(lambda points: s2s.vmap(smooth)(points), rng.normal(size=(2, 3)))


def test_points_that_take_one_path_need_no_loop(rng):
    source = s2s.vmap(smooth).source(rng.normal(size=(4, 3)))
    assert "for " not in "".join(line.partition("#")[0] for line in source.splitlines())


def test_dynamic_calls_give_the_same(rng):
    points = rng.normal(size=(3, 3))
    with compiler(specialize=False):
        found = s2s.vmap(s2s.grad(own_path))(points)
    assert_allclose(found, [s2s.grad(own_path)(p) for p in points])


def test_kernels_give_the_same(rng):
    pytest.importorskip("numba")
    points = rng.normal(size=(5, 3))
    found = s2s.vmap(s2s.grad(own_path), backend="numba")(points)
    assert_allclose(found, [s2s.grad(own_path)(p) for p in points])


def test_axes_follow_containers(rng):
    def both(model, x):
        return {"scaled": model["w"] * x, "offset": model["b"]}

    w, x = rng.normal(size=(2, 3, 4))
    mapped = s2s.vmap(both, ({"w": 1, "b": None}, -1), {"scaled": 1, "offset": None})
    found = mapped({"w": w, "b": 2.0}, x)
    assert_allclose(found["scaled"], w * x)
    assert found["offset"] == 2.0


def test_maps_nest(rng):
    x = rng.normal(size=(4, 3))
    assert_allclose(s2s.vmap(s2s.vmap(np.dot, (None, 0)), (0, None))(x, x[:2]), x @ x[:2].T)


def test_each_point_draws_its_own_numbers():
    def noisy(p, generator):
        return p + generator.normal()

    found = s2s.vmap(noisy, (0, None))(np.zeros(4), np.random.default_rng(3))
    assert_allclose(found, np.random.default_rng(3).normal(size=4))


def test_a_point_writes_to_its_own_row():
    def doubled(p):
        p *= 2
        return p.sum()

    points = np.ones((2, 3))
    assert_allclose(s2s.vmap(doubled)(points), [6, 6])
    assert_allclose(points, 2)


@pytest.mark.parametrize(
    ("mapped", "args", "message"),
    [
        (s2s.vmap(np.add), (np.ones(2), np.ones(3)), "2 and 3"),
        (s2s.vmap(np.add, (0,)), (np.ones(2), np.ones(2)), "in_axes has 1"),
        (s2s.vmap(np.sin, 2), (np.ones((2, 2)),), "axis 2"),
        (s2s.vmap(np.sin, None), (np.ones(2),), "no array"),
        (s2s.vmap(np.sin, 0, None), (np.arange(2.0),), "differs between points"),
    ],
)
def test_wrong_use_is_named(mapped, args, message):
    with pytest.raises(ValueError, match=message):
        mapped(*args)
