"""Sparse Jacobians and Hessians equal the dense ones, and their patterns come from the code."""

import pickle
import struct

import numpy as np
import pytest
from checking import compiler
from numpy.testing import assert_allclose, assert_array_equal

import s2s
from s2s.driver.sparse import jacobians
from s2s.driver.sparse.colouring import colours_of
from s2s.driver.sparse.patterns import Pattern

sparse = pytest.importorskip("scipy.sparse")
optimize = pytest.importorskip("scipy.optimize")
LAPLACIAN = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(12, 12)).tocsr()
CELLS = np.arange(12) // 2


def stencil(u):
    rate = np.zeros_like(u)
    rate[1:-1] = -u[1:-1] * (u[2:] - u[:-2])
    return rate


def upwind(u):
    flux = np.empty(len(u) - 2)
    for i in range(1, len(u) - 1):
        flux[i - 1] = u[i] * (u[i] - u[i - 1]) if u[i] > 0 else u[i] * (u[i + 1] - u[i])
    return flux


def written_through_a_view(u):
    v = u.copy()
    pairs = v.reshape(-1, 2)
    pairs[:, 0] *= pairs[:, 1]
    return v


def scattered(u):
    totals = np.zeros(6)
    np.add.at(totals, CELLS, u**2)
    return totals + np.bincount(CELLS, np.sin(u))


def gathered_in_a_list(u):
    found = []
    for left, right in zip(u[:-1], u[1:], strict=True):
        found.append(left * right)
    return np.array(found)


MOST_ENTRIES = {
    stencil: 30,
    upwind: 30,
    written_through_a_view: 18,
    scattered: 12,
    gathered_in_a_list: 22,
    lambda u: LAPLACIAN @ u**3: 34,
    lambda u: np.convolve(u**2, [1.0, 2.0, 3.0], "same"): 34,
    lambda u: np.cumsum(u.reshape(4, 3) ** 2, axis=1): 24,
    lambda u: np.linalg.det(u.reshape(3, 2, 2)): 12,
    lambda u: np.einsum("ij,ij->i", u.reshape(4, 3), np.cos(u).reshape(4, 3)): 12,
    lambda u: np.append(u[:-1] * u[-1], u @ u): 34,
    lambda u: np.diff(np.sort(u + 1e-3 * np.arange(12))) ** 2: 132,
}


@pytest.mark.parametrize("f", MOST_ENTRIES)
def test_a_jacobian_equals_the_dense_one(f, rng):
    jacobian = s2s.jacobian(f, sparse=True)
    for u in [np.zeros(12), *rng.normal(size=(2, 12))]:
        found = jacobian(u)
        assert isinstance(found, sparse.csr_array) and found.nnz <= MOST_ENTRIES[f]
        assert_allclose(found.toarray(), s2s.jacobian(f)(u).reshape(found.shape), atol=1e-12)


@pytest.mark.parametrize("f", [stencil, upwind, scattered])
def test_dynamic_calls_give_the_same(f, rng):
    points, jacobian = rng.normal(size=(2, 12)), s2s.jacobian(f, sparse=True)
    with compiler(specialize=False):
        found = [jacobian(u).toarray() for u in points]
    assert_allclose(found, [s2s.jacobian(f)(u) for u in points], atol=1e-12)


def test_the_jacobian_of_a_scalar_is_one_row():
    found = s2s.jacobian(lambda u: u @ u, sparse=True)(np.arange(12.0))
    assert_allclose(found.toarray(), [2 * np.arange(12.0)])


def test_springs_that_share_their_ends(rng):
    def energy(u):
        return np.sum(np.cos(u[CELLS] - u[::-1]))

    hessian = s2s.hessian(energy, sparse=True)
    start = rng.normal(size=12)
    for u in [start, start, -start]:
        assert_allclose(hessian(u).toarray(), s2s.hessian(energy)(u), atol=1e-12)
    assert np.all(s2s.sparsity(energy, u, order=2).toarray() >= (s2s.hessian(energy)(u) != 0))


def test_a_pattern_that_fails_its_check_fails_it_again(monkeypatch, rng):
    diagonal = Pattern(np.arange(12), np.arange(12), (12, 12), False)
    monkeypatch.setattr(jacobians, "pattern_of", lambda *_: diagonal)
    jacobian, u = s2s.jacobian(stencil, sparse=True), rng.normal(size=12)
    for _ in range(3):
        assert_allclose(jacobian(u).toarray(), s2s.jacobian(stencil)(u), atol=1e-12)


def test_large_values_leave_no_tolerance_behind():
    def rates(x, k):
        return np.exp(x[k]) + 0.3 * np.exp(x) + np.exp(np.roll(x, 1))

    for row in range(8):
        jacobian, k = s2s.jacobian(rates, sparse=True), np.arange(8)
        jacobian(40 + np.linspace(0, 1, 8), k)
        k[row] = (row + 4) % 8
        assert_allclose(jacobian(np.zeros(8), k).toarray(), s2s.jacobian(rates)(np.zeros(8), k))


def test_a_pattern_covers_what_a_mask_or_an_index_may_select():
    def masked(x):
        y = np.zeros(2)
        y[x > 0] = x[x > 0] ** 2
        return y

    x = np.array([1.0, -1.0])
    assert_array_equal(s2s.sparsity(masked, x).toarray(), np.eye(2))
    assert s2s.sparsity(lambda x: x[np.argmax(x)], x).nnz == 2


def test_a_constraint_that_returns_a_list():
    jacobian = s2s.constraint(lambda x: [x[0] ** 2 + x[1], x[0] * x[1]], 0, 1).jac
    assert_allclose(jacobian(np.ones(2)).toarray(), [[2, 1], [1, 1]])


def test_kernels_give_the_same(rng):
    pytest.importorskip("numba")
    u = rng.normal(size=12)
    found = s2s.jacobian(upwind, sparse=True, backend="numba")(u)
    assert_allclose(found.toarray(), s2s.jacobian(upwind)(u), atol=1e-12)


def test_a_pattern_has_both_arms_and_the_entries_that_are_zero_here():
    band = sum(np.eye(4, 6, k) for k in range(3)) > 0
    assert_array_equal(s2s.sparsity(upwind, np.zeros(6)).toarray(), band)


def test_an_index_that_changes_in_place_is_noticed():
    jacobian, index = s2s.jacobian(lambda x, index: x[index] ** 2, sparse=True), np.array([0, 2])
    assert_allclose(jacobian(np.arange(1.0, 4.0), index).toarray(), [[2, 0, 0], [0, 0, 6]])
    index[0] = 1
    assert_allclose(jacobian(np.arange(1.0, 4.0), index).toarray(), [[0, 4, 0], [0, 0, 6]])


def test_a_trip_count_that_changes_is_noticed():
    def smoothed(u, passes):
        for _ in range(passes):
            u = u + 0.1 * np.roll(u, 1) ** 2
        return u

    jacobian, u = s2s.jacobian(smoothed, sparse=True), np.linspace(1, 2, 9)
    for passes in (2, 4, 1):
        assert_allclose(jacobian(u, passes).toarray(), s2s.jacobian(smoothed)(u, passes))


def chain(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a: x * np.roll(x, int(a)),
        lambda x, a: x * np.roll(x, len(np.arange(0.0, a))),
        lambda x, a: np.where(np.arange(8) < a, x, x[::-1]) ** 2,
        lambda x, a: x * (x if a < 2 else x[::-1]),
        lambda x, a: x * x[np.argsort(np.sin(a * np.arange(8)))],
    ],
)
def test_a_constant_float_that_changes_the_pattern_is_noticed(f, rng):
    sparse, x = s2s.jacobian(f, sparse=True), rng.uniform(1, 2, 8)
    for a in (1.5, 1.5, 3.5, 3.5, 1.5):
        assert_allclose(sparse(x, a).toarray(), s2s.jacobian(f)(x, a))


def test_a_rigid_pattern_is_tested_only_once(monkeypatch, rng):
    def links(x, weights, other):
        return weights * np.abs(x - x[other])

    sparse, other = s2s.jacobian(links, sparse=True), np.roll(np.arange(8), 1)
    sparse(*rng.uniform(1, 2, (2, 8)), other)
    monkeypatch.delattr(jacobians.Plan, "holds")
    args = *rng.uniform(1, 2, (2, 8)), other.copy()
    assert_allclose(sparse(*args).toarray(), s2s.jacobian(links)(*args))


@pytest.mark.parametrize("reach", [6, 7, 12])
def test_a_large_sweep_goes_in_blocks(monkeypatch, rng, reach):
    def windows(x):
        return np.convolve(x**2, np.arange(1.0, reach + 1), "valid")

    monkeypatch.setattr("s2s.driver.jacobians._USUAL_LIMIT", 9000)
    sparse = s2s.jacobian(windows, sparse=True)
    for x in rng.uniform(1, 2, (2, 40)):
        assert_allclose(sparse(x).toarray(), s2s.jacrev(windows)(x))
    assert "for first in" in sparse.source(x)


def test_a_hessian_needs_few_sweeps(rng):
    x, v = rng.uniform(size=(2, 5000))
    hessian = s2s.hessian(chain, sparse=True)
    assert_allclose(hessian(x) @ v, optimize.rosen_hess_prod(x, v), atol=1e-9)
    assert hessian(x).nnz == 3 * 5000 - 2 and hessian.explain(x).sweeps == 1


def test_a_hessian_with_a_dense_border(rng):
    def arrow(x):
        return np.sum(np.sin(x[1:] * x[0]))

    x = rng.normal(size=9)
    assert_allclose(s2s.hessian(arrow, sparse=True)(x).toarray(), s2s.hessian(arrow)(x), atol=1e-13)


def test_each_argument_gets_a_matrix():
    by_x, by_scale = s2s.jacobian(lambda x, s: s * x**2, (0, 1), sparse=True)(np.arange(3.0), 2.0)
    assert_allclose(by_x.toarray(), np.diag([0, 4, 8]))
    assert_allclose(by_scale.toarray(), [[0], [1], [4]])


def test_effects_happen_once(capsys):
    def noisy(x):
        print("called")
        return x[1:] * x[:-1]

    found = s2s.jacobian(noisy, sparse=True)(np.arange(1.0, 4.0))
    assert_allclose(found.toarray(), [[2, 1, 0], [0, 3, 2]])
    assert capsys.readouterr().out == "called\n"


def test_it_pickles():
    restored = pickle.loads(pickle.dumps(s2s.jacobian(stencil, sparse=True)))
    assert_allclose(restored(np.arange(5.0)).toarray(), s2s.jacobian(stencil)(np.arange(5.0)))


def test_a_constraint_has_the_hessian_of_its_weighted_sum():
    circles = s2s.constraint(lambda z: z[::2] ** 2 + z[1::2] ** 2, 1.0, 1.0)
    assert_allclose(circles.jac(np.arange(4.0)).toarray(), [[0, 2, 0, 0], [0, 0, 4, 6]])
    assert_allclose(circles.hess(np.arange(4.0), [1, 3]).toarray(), np.diag([2, 2, 6, 6]))


def test_a_lost_derivative_is_refused():
    def packed(x):
        return x * struct.unpack("d", struct.pack("d", x[0]))[0]

    with pytest.raises(s2s.UnsupportedError, match="pack"):
        s2s.jacobian(packed, sparse=True)(np.ones(3))


def test_wrong_use_is_named():
    with pytest.raises(ValueError, match="order"):
        s2s.sparsity(stencil, np.ones(4), order=3)
    with pytest.raises(TypeError, match="real"):
        s2s.jacobian(np.square, sparse=True)(np.ones(3, complex))


def test_columns_of_one_colour_share_no_row(rng):
    pattern = rng.uniform(size=(30, 40)) < 0.08
    colours = colours_of(*np.nonzero(pattern), pattern.shape)
    assert colours.max() < 20
    assert all(pattern[:, colours == colour].sum(axis=1).max() <= 1 for colour in set(colours))


def test_an_iteration_on_the_entries_that_a_mask_keeps():
    def anomalies(e):
        mean = np.array([0.1, 1.0, 2.0])
        x, is_open = mean.copy(), np.ones(3, bool)
        while is_open.any():
            miss = x[is_open] - e[is_open] * np.sin(x[is_open]) - mean[is_open]
            step = miss / (1 - e[is_open] * np.cos(x[is_open]))
            x[is_open] -= step
            is_open[is_open] = abs(step) > 1e-12
        return x

    x = anomalies(e := np.full(3, 0.3))
    found = s2s.jacobian(anomalies, sparse=True)(e).toarray()
    np.testing.assert_allclose(found, np.diag(np.sin(x) / (1 - e * np.cos(x))))


def springs(z, ends):
    d = z.reshape(-1, 2)[ends[:, 0]] - z.reshape(-1, 2)[ends[:, 1]]
    return np.sum((np.sqrt(np.sum(d * d, axis=1)) - 0.2) ** 2)


def bent(z, ends):
    y = z.copy()
    y[0] = ends.size
    return np.sum(np.sin(y[1:] * y[:-1]))


@pytest.mark.parametrize(("energy", "is_one_by_one"), [(springs, True), (bent, False)])
def test_a_kernel_takes_colours_one_by_one_if_it_repeats_no_dear_work(energy, is_one_by_one, rng):
    pytest.importorskip("numba")
    z, ends = rng.normal(size=400), np.stack([np.arange(199), np.arange(1, 200)], axis=1)
    hessian = s2s.hessian(energy, sparse=True, backend="numba")
    assert_allclose(hessian(z, ends).toarray(), s2s.hessian(energy)(z, ends), atol=1e-10)
    assert ("for column in" in hessian.source(z, ends)) == is_one_by_one


def test_numpy_takes_colours_one_by_one_only_where_they_do_not_fit(rng):
    z, ends = rng.normal(size=4000), np.stack([np.arange(1999), np.arange(1, 2000)], axis=1)
    whole = s2s.hessian(springs, sparse=True)
    limited = s2s.hessian(springs, sparse=True, memory_limit=2_000_000)
    assert abs(limited(z, ends) - whole(z, ends)).max() < 1e-10
    assert "for column in" in limited.source(z, ends)
    assert "for column in" not in whole.source(z, ends)
