"""A sparse matrix stores what it does in a plain call, also where an entry that varies is zero."""

import contextlib
import copy

import numpy as np
import pytest
from checking import check, close, slope
from numpy.testing import assert_allclose, assert_array_equal
from test_sparse import (
    CONSTRUCTIONS,
    EVERY_FORMAT,
    FORMATS,
    INDEXABLE,
    VALUES,
    X,
    dense,
    kind_for,
    matrix,
    quick,
)

import s2s

sp = pytest.importorskip("scipy.sparse")
integrate = pytest.importorskip("scipy.integrate")
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

LINKS = np.array([[1.0, 0.0, 2.0], [0.0, 3.0, 0.0], [0.5, 0.0, 1.0]])
P = np.array([0.7, -1.3, 0.4])


def assert_same(got, want):
    assert type(got) is type(want)
    if not sp.issparse(want):
        return
    assert (got.dtype, got.shape, got.nnz) == (want.dtype, want.shape, want.nnz)
    for name in {"indices", "indptr", "coords", "offsets", "rows"} & vars(want).keys():
        assert_array_equal(vars(got)[name], vars(want)[name], name)
    if want.format == "dok":
        assert [*got.keys()] == [*want.keys()]
    elif want.format != "lil":
        assert_allclose(got.data, want.data, atol=1e-14)
    assert_allclose(got.toarray(), want.toarray(), atol=1e-14)


def check_patterns(make, *args):
    seen = []

    def f(*args):
        seen.extend(make(*args))
        return args[0].sum()

    s2s.grad(f, tuple(range(len(args))))(*copy.deepcopy(args))
    for got, want in zip(seen, make(*copy.deepcopy(args)), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", [*EVERY_FORMAT, *INDEXABLE])
def test_operations_give_the_plain_pattern(name, form):
    operations = EVERY_FORMAT if name in EVERY_FORMAT else INDEXABLE
    kind = kind_for(operations, name, form)

    def make(values, x):
        return operations[name](matrix(values, form, kind), x)

    try:
        make(VALUES, X)
    except (AttributeError, NotImplementedError, TypeError):
        pytest.skip("SciPy has no such operation for this format")
    check_patterns(make, VALUES, X)


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_constructions_give_the_plain_pattern(name):
    check_patterns(lambda v: [CONSTRUCTIONS[name](v)], VALUES)


def row_means(scale):
    links = sp.csr_array(scale[0] * LINKS)
    return links @ np.ones(3) / np.diff(links.indptr)


def weights_of_edges(p):
    graph = sp.csr_array(np.diag(p))
    graph.data = np.exp(-graph.data)
    return graph.sum()


def scaled_through_the_transpose(p):
    a = sp.csr_array(LINKS * p)
    b = a.T
    b.data *= p[0]
    return a @ p


def compared_while_unsorted(p):
    a = sp.csr_array((p * p, [2, 0, 1], [0, 3]))
    return (a > 0.3).sum() * a.data * [1, 2, 3]


def by_items(cls, p):
    a = cls((3, 3))
    for (i, j), link in np.ndenumerate(LINKS):
        a[i, j] = link * p[i]
    return a


def decayed(p):
    a = sp.csr_array(-LINKS * p**2)
    return integrate.solve_ivp(lambda t, y: a @ y, (0, 1), P, rtol=1e-10, atol=1e-12).y[:, -1]


def inner_derivative(p):
    a = sp.csr_array(LINKS * p)
    return s2s.grad(lambda x: np.sum(np.sin(a @ x)))(P)


READERS = {
    "row means": row_means,
    "data": weights_of_edges,
    "count": lambda p: sp.coo_array(LINKS * p).nnz * p,
    "order": lambda p: (sp.csr_array(LINKS * p) @ sp.csr_array(LINKS)).data,
    "find": lambda p: sp.find(LINKS * p)[2],
    "reciprocals": lambda p: sp.csr_array(LINKS * p).power(-1).toarray(),
    "roots": lambda p: sp.csr_array(LINKS * p**2).sqrt().toarray(),
    "infinity": lambda p: sp.csr_array(LINKS * p).multiply(np.where(LINKS, 2, np.inf)).toarray(),
    "alias": scaled_through_the_transpose,
    "comparison": compared_while_unsorted,
    "lil": lambda p: [sum(row) * len(row) for row in by_items(sp.lil_array, p).data],
    "dok": lambda p: list(by_items(sp.dok_array, p).values()),
    "solver": decayed,
    "inner derivative": inner_derivative,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", READERS)
def test_zeros_that_stay_zero(name):
    check(READERS[name], P, second=name in ("row means", "data"), switches=())


def from_data(p):
    return sp.csr_array(np.diag(p)).data.sum()


def by_positions(p):
    a = sp.coo_array(np.diag(p))
    return np.diag(p)[a.row, a.col].sum()


MOVING = {
    "data": from_data,
    "positions": by_positions,
    "nonzero": lambda p: p[sp.diags_array(p).nonzero()[0]].sum(),
    "find": lambda p: sp.find(np.diag(p))[2].sum(),
    "lil": lambda p: sum(map(sum, by_items(sp.lil_array, p).data), 0.0),
    "dok": lambda p: sum(by_items(sp.dok_array, p).values(), 0.0),
}


@pytest.mark.parametrize("p", [np.array([0.0, 1.0, 2.0]), np.zeros(3)])
@pytest.mark.parametrize("name", MOVING)
def test_reading_past_a_zero_that_moves_is_refused(name, p):
    for derivative in (s2s.grad(MOVING[name]), lambda p: s2s.jvp(MOVING[name], (p,), (P,))):
        with pytest.raises(s2s.UnsupportedError, match=r"test_sparse_patterns\.py"):
            derivative(p)


def test_a_zero_that_moves_at_second_order_only():
    def f(p):
        return from_data(p**2)

    assert_allclose(s2s.grad(f)(np.array([0.0, 1.0])), [0, 2])
    with pytest.raises(s2s.UnsupportedError):
        s2s.hessian(f)(np.array([0.0, 1.0]))


def changed_later(change):
    def f(p):
        a = sp.csr_array(LINKS * p)
        b = a.T
        change(a, p)
        return a.toarray(), b.toarray()

    return f


CHANGES = {
    "entry": lambda a, p: a.__setitem__((0, 0), p[1] ** 2),
    "scaled": lambda a, p: a.__imul__(p[1]),
    "data": lambda a, p: np.multiply(a.data, p[0], out=a.data),
    "new data": lambda a, p: setattr(a, "data", p[0] * np.ones(a.nnz)),
    "diagonal": lambda a, p: a.setdiag(p**2),
}


@pytest.mark.parametrize("name", CHANGES)
def test_changes_reach_what_shares_the_data(name):
    quick(changed_later(CHANGES[name]), P)


def test_arithmetic_follows_zeros_that_move():
    def f(p):
        a = sp.csr_array(np.outer(p, P))
        assert a.nnz == 3 * np.count_nonzero(p) and a.dtype == float
        return dense((a @ a.T + a).tanh()), a @ P, dense(by_items(sp.lil_array, p).tocsr())

    quick(f, np.array([0.0, 1.0, 2.0]), second=True)


FROM_SOURCE = {
    "rows": lambda a: [row.sum() for row in a],
    "abs": lambda a: abs(a.multiply(a)).sum(),
    "laplacian": lambda a: [dense(part) for part in sp.csgraph.laplacian(a, return_diag=True)],
    "expm": lambda a: dense(sp.linalg.expm(a.tocsc())),
    "norm": lambda a: sp.linalg.norm(a),
}


@pytest.mark.parametrize("name", FROM_SOURCE)
def test_scipys_own_source_follows_zeros_that_move(name):
    quick(lambda p: FROM_SOURCE[name](sp.csr_array(LINKS * p)), np.array([0.0, 0.3, 0.2]))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_the_object_loses_nothing(duplicate):
    def f(p):
        return duplicate(sp.csr_array(np.diag(p))).sum()

    at = np.array([0.0, 1.0])
    with contextlib.suppress(s2s.UnsupportedError):
        close(s2s.grad(f)(at).sum(), slope(lambda h: f(at + h)), 1e-6, "gradient")
