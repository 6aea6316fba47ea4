import numpy as np
import pytest
from checking import check, is_static
from numpy.testing import assert_allclose
from samples import complex_normal, normal

import s2s

sp = pytest.importorskip("scipy.sparse")
linalg = pytest.importorskip("scipy.sparse.linalg")
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

FORMATS = ["csr", "csc", "coo", "dia", "bsr", "lil", "dok"]
ROWS, COLS = np.array([0, 1, 2, 3, 0, 3, 1, 0]), np.array([0, 1, 2, 3, 2, 1, 0, 2])
# One position repeats, and one entry is zero but varies.
VALUES = np.array([4.0, 5.0, 6.0, 7.0, 0.5, 0.0, -1.0, 0.7])
X, DENSE = normal(4), normal(4, 4)
LIMITS = {linalg.lsqr: "iter_lim", linalg.lsmr: "maxiter"}
CONSTANT = sp.diags([1.0, -2.0, 3.0], [-1, 0, 2], shape=(4, 4))


def matrix(values, form="csr", kind="array"):
    return getattr(sp, f"coo_{kind}")((values, (ROWS, COLS)), shape=(4, 4)).asformat(form)


def dense(result):
    return result.toarray() if sp.issparse(result) else np.asarray(result)


def quick(f, *args, **options):
    check(f, *args, **{"second": False, "switches": (), **options})


def changed(a, change):
    change(a)
    return a


def assigned(a, key, value):
    a[key] = value
    return a


def increased(a, key, value):
    a[key] += value
    return a


def updated(a, x):
    a *= x[0]
    a += CONSTANT
    a /= x[1]
    return a


EVERY_FORMAT = {
    "products": lambda a, x: (a @ x, x @ a, a.dot(x), a.T @ x, a @ DENSE, DENSE[:3] @ a),
    "scaling": lambda a, x: (a * x[0], x[1] * a, a / x[2], -a, a.copy(), a.conj()),
    "sums": lambda a, x: (a + a.T, a - CONSTANT, CONSTANT - a, a - a * x[0], a + DENSE, DENSE - a),
    "entrywise": lambda a, x: (a.multiply(a.T), a.multiply(x), a.multiply(x[:, None]), a * a),
    "sparse products": lambda a, x: (a @ a, CONSTANT @ a, a @ sp.diags(x), a**2),
    "reductions": lambda a, x: (a.sum(), a.sum(0), a.sum(axis=1), a.mean(0), a.trace()),
    "conversions": lambda a, x: (*[a.asformat(form) for form in FORMATS], a.todense()),
    "pieces": lambda a, x: (a.diagonal(), a.diagonal(-2), sp.tril(a), a.reshape((2, 8))),
    "blocks": lambda a, x: (sp.kron(a, CONSTANT), sp.bmat([[a, None], [CONSTANT, a.T]])),
    "updates": lambda a, x: (updated(a.copy(), x), changed(a, lambda m: m.setdiag(x[:3], 1))),
}
INDEXABLE = {
    "reads": lambda a, x: (a[0, 2], a[3, 1], a[1:, :3], a[[3, 0]], a[:, [2, 0]], a[[0, 3], [2, 1]]),
    "more reads": lambda a, x: (a[np.ix_([0, 3], [1, 2])], a[X > 0][:, X > 0]),
    "writes": lambda a, x: (
        assigned(a.copy(), (2, 0), 0 * x[0] + x[1] - X[1]),
        assigned(a.copy(), (0, slice(None)), 0),
        assigned(a.copy(), (1, slice(None)), x),
        assigned(a.copy(), ([0, 1], [0, 3]), x[:2]),
        increased(a.copy(), (3, 1), x[0]),
        increased(a, np.ix_([0, 1], [0, 2]), x.reshape(2, 2)),
    ),
    "lines": lambda a, x: (a[0], a[:, 1]),
}


def check_operations(operations, form, kind):
    def f(values, x):
        return [dense(result) for result in operations(matrix(values, form, kind), x)]

    def classes(values, x):
        found = [type(result) for result in operations(matrix(values, form, kind), x)]
        assert found == [type(r) for r in operations(matrix(VALUES, form, kind), X)]
        return values.sum()

    quick(f, VALUES, X)
    s2s.grad(classes, (0, 1))(VALUES, X)


def kind_for(operations, name, form):
    """Arrays and matrices take turns, so that each format and each operation meets both."""
    return ("array", "matrix")[([*operations].index(name) + FORMATS.index(form)) % 2]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_every_format(name, form):
    if (name, form) == ("updates", "bsr"):
        pytest.skip("SciPy cannot set the diagonal of a BSR matrix")
    check_operations(EVERY_FORMAT[name], form, kind_for(EVERY_FORMAT, name, form))


@pytest.mark.parametrize("form", ["csr", "csc", "lil", "dok"])
@pytest.mark.parametrize("name", INDEXABLE)
def test_items(name, form):
    kind = kind_for(INDEXABLE, name, form)
    try:
        INDEXABLE[name](matrix(VALUES, form, kind), X)
    except NotImplementedError:
        pytest.skip("this version of SciPy has no sparse slices with one axis")
    check_operations(INDEXABLE[name], form, kind)


def by_items(cls, v):
    a = cls((4, 4))
    for i, j, value in zip(ROWS, COLS, v, strict=True):
        a[i, j] += value
    a[2, 3] = 1
    return a


CONSTRUCTIONS = {
    "triplets": lambda v: sp.csr_matrix((v, (ROWS, COLS))),
    "lists": lambda v: sp.csc_array(([v[5], 1, v[0]], ([0, 1, 1], [1, 0, 0])), (2, 3), float),
    "compressed": lambda v: sp.csr_array((v, COLS, [0, 2, 4, 6, 8])),
    "offsets": lambda v: sp.dia_matrix((v.reshape(2, 4), [0, -1]), shape=(4, 4)),
    "dense": lambda v: sp.csr_matrix(v.reshape(2, 4)) + sp.lil_matrix(v.reshape(2, 4)),
    "nested lists": lambda v: sp.coo_array([[v[5], 0], [1, v[1]]]),
    "diags": lambda v: sp.diags([v[4:7], v[:4], np.ones(3)], [-1, 0, 1], format="csc"),
    "scalar diags": lambda v: sp.diags_array([v[5], 2, v[0]], offsets=[-1, 0, 1], shape=(3, 3)),
    "one scalar": lambda v: sp.diags([v[0]], [1], shape=(3, 3)) + v[5] * sp.eye(3),
    "spdiags": lambda v: sp.spdiags([v[:4], v[4:]], [0, 1], 4, 4).tocsr(),
    "kronsum": lambda v: sp.kronsum(sp.diags(v[4:6]), matrix(v)),
    "dense kron": lambda v: sp.kron(sp.eye(2), v.reshape(2, 4), format="csr"),
    "stacks": lambda v: sp.vstack([sp.hstack([matrix(v), CONSTANT]), v[None]]).tocsr(),
    "block_diag": lambda v: sp.block_diag([matrix(v), v[4:].reshape(2, 2), CONSTANT]),
    "lil": lambda v: by_items(sp.lil_matrix, v).tocsr(),
    "dok": lambda v: by_items(sp.dok_array, v).tocsc(),
    "builtin sum": lambda v: sum(c * CONSTANT for c in v[4:6]),
    "functions": lambda v: matrix(v).tanh() + matrix(v).power(3) + abs(matrix(v + 0.1)),
    "extremes": lambda v: matrix(v + 0.1).maximum(CONSTANT) + matrix(v + 0.1).minimum(0),
    "data": lambda v: changed(matrix(v), lambda a: np.multiply(a.data, v[0], out=a.data)),
    "tidied": lambda v: changed(matrix(v), lambda a: a.eliminate_zeros()),
    "resized": lambda v: changed(matrix(v), lambda a: a.resize((4, 2))),
    "find": lambda v: sp.find(matrix(v + 0.1))[2],
    "norm": lambda v: linalg.norm(matrix(v)),
    "largest": lambda v: matrix(v).max(axis=1) * matrix(v).max(),
    "cast": lambda v: matrix(v).astype(complex) * 1j,
    "row sums": lambda v: sp.diags(1 / np.array(matrix(v, kind="matrix").sum(1)).flatten()),
    "A1": lambda v: matrix(v, kind="matrix").sum(axis=0).A1,
}


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_construction(name):
    quick(lambda v: dense(CONSTRUCTIONS[name](v)), VALUES)


SOLVES = {
    "csr": lambda a, b: linalg.spsolve(a, b),
    "csc": lambda a, b: linalg.spsolve(a.tocsc(), np.stack([b, b**2], 1)),
    "other": lambda a, b: linalg.spsolve(a.todia(), b[:, None]),
    "sparse side": lambda a, b: linalg.spsolve(a.tocsc(), sp.diags(b).tocsc()).toarray(),
    "inv": lambda a, b: linalg.inv(a.tocsc()) @ b,
    "splu": lambda a, b: [linalg.splu(a.tocsc()).solve(b, trans) for trans in "NTH"],
    "factorized": lambda a, b: linalg.factorized(a.tocsc())(b),
    "triangular": lambda a, b: linalg.spsolve_triangular(sp.tril(a, format="csr"), b),
    "cg": lambda a, b: linalg.cg(a + a.conj().T, b, rtol=1e-13)[0],
    "gmres": lambda a, b: linalg.gmres(a, b, x0=b, rtol=1e-13, M=sp.diags(1 / a.diagonal()))[0],
    "bicgstab": lambda a, b: linalg.bicgstab(a.toarray(), b, rtol=1e-13)[0],
    "operator": lambda a, b: linalg.gmres(
        linalg.LinearOperator(a.shape, lambda v: a @ v + b[0] * v, dtype=a.dtype), b, rtol=1e-13
    )[0],
}


@pytest.mark.parametrize("name", SOLVES)
def test_solve(name):
    quick(
        lambda v, b: SOLVES[name](matrix(v), b), VALUES, X, second=name in ("csr", "cg", "operator")
    )


@pytest.mark.parametrize("name", ["csr", "splu", "cg", "gmres", "operator"])
def test_complex_solve(name):
    quick(lambda v, b: SOLVES[name](matrix(v), b), VALUES + complex_normal(8), complex_normal(4))


def lowest_modes(v, b):
    a = matrix(v)
    values, vectors = linalg.eigsh(a + a.T, 2, sp.diags(2 + b**2), sigma=0, v0=X)
    return values, vectors**2


def fitted(v, b):
    return linalg.lsmr(matrix(v)[:, 1:], b, b[0].real, atol=1e-14, btol=1e-14, maxiter=20)[0]


def test_eigenpairs():
    quick(lowest_modes, VALUES, X, second=True)


def test_least_squares():
    quick(fitted, VALUES + complex_normal(8), complex_normal(4))


def test_exponential_at_several_times():
    quick(lambda v, b, t: linalg.expm_multiply(-matrix(v), b, 0.1, t, 3), VALUES, X, 1.2)


@pytest.mark.parametrize("solve", [linalg.expm_multiply, lambda a, b: linalg.lsqr(a, b)[0]])
def test_an_iteration_that_stops_at_once(solve):
    a = matrix(VALUES / 4)
    jacobian = s2s.jacobian(lambda b: solve(a, b))(np.zeros(4))
    assert_allclose(jacobian @ X, solve(a, X), rtol=1e-5)


def test_a_constant_matrix_compiles():
    def energy(x, c):
        return x @ (c * CONSTANT @ x) + np.sum(CONSTANT.T @ x)

    assert is_static(s2s.grad(energy, (0, 1)), X, 2.0)


def test_nothing_is_made_dense():
    n = 100_000  # the dense matrix would take 80 GB

    def total(c):
        a = sp.diags([c[1:] - 3, c, c[1:] - 3], [-1, 0, 1]).tocsr()
        return linalg.spsolve((a @ a.T + a)[1:, 1:], np.ones(n - 1)).sum()

    c = np.full(n, 2.5)
    want = (total(c + 1e-5) - total(c - 1e-5)) / 2e-5
    assert_allclose(s2s.grad(total)(c).sum(), want, rtol=1e-6)


def test_a_solve_that_did_not_converge_is_refused():
    def total(values, is_careful):
        x, info = linalg.gmres(matrix(values), X, rtol=1e-13, maxiter=1, restart=1)
        return (linalg.spsolve(matrix(values), X) if is_careful and info else x).sum()

    with pytest.raises(s2s.UnsupportedError, match="did not converge"):
        s2s.grad(total)(VALUES, False)
    quick(total, VALUES, True)


def test_a_singular_matrix_warns_and_gives_nan():
    with pytest.warns(linalg.MatrixRankWarning):
        gradient = s2s.grad(lambda v: linalg.spsolve(matrix(v), X).sum())(0 * VALUES)
    assert np.isnan(gradient).all()


@pytest.mark.parametrize(
    "f",
    [
        lambda v: linalg.splu(matrix(v, "csc")).U.sum(),
        lambda v: (matrix(v) + v[5]).sum(),
        lambda v: linalg.eigsh(sp.diags(v[[0, 0, 5, 6]]), 1, v0=X)[0][0],
        lambda v: linalg.lsqr(matrix(v)[:2], X[:2])[0][0],
    ],
)
def test_refusal(f):
    with pytest.raises(s2s.UnsupportedError, match=r"test_sparse\.py"):
        s2s.grad(f)(VALUES)


@pytest.mark.parametrize("name", ["shortest_path", "connected_components"])
def test_zeros_of_a_dense_graph_are_no_edges(name):
    def loss(lengths):
        graph = sp.csr_array(np.diag(lengths, 1))
        return lengths.sum() * np.sum(getattr(sp.csgraph, name)(graph, directed=False)[0])

    quick(loss, np.array([1.0, 2.0]))


def test_eigenvalues_of_a_complex_hermitian_matrix():
    def matrix(v):
        half = sp.diags([v, (1 + 1j) * v[1:]], [0, 1], format="csr")
        return half + half.conj().T

    v = np.array([0.3, 1.1, 0.7, 2.0, 1.6])
    got = s2s.hessian(lambda v: linalg.eigsh(matrix(v), 1, v0=np.ones(5))[0][0])(v)
    want = s2s.hessian(lambda v: np.linalg.eigvalsh(matrix(v).toarray())[-1])(v)
    np.testing.assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize(("reduce", "scale"), [(np.sum, 1), (np.mean, 1 / 16)])
def test_numpy_hands_a_reduction_to_the_matrix(reduce, scale):
    weights = sp.csr_array(CONSTANT)
    assert_allclose(s2s.grad(lambda a: reduce(weights * a))(DENSE), scale * weights.toarray())


@pytest.mark.parametrize("solve", [linalg.lsqr, linalg.lsmr])
def test_least_squares_with_an_operator(solve):
    def fit(a, b, damp):
        operator = linalg.LinearOperator(a.shape, lambda v: a @ v, lambda u: a.T @ u, dtype=float)
        return solve(operator, b, damp=damp, atol=1e-14, btol=1e-14, **{LIMITS[solve]: 50})[0]

    check(fit, DENSE[:, :3].copy(), X, 0.3, switches=())
    with pytest.raises(s2s.UnsupportedError, match="not independent"):
        s2s.grad(lambda a: fit(a, X[:2], 0.0)[0])(DENSE[:2])


def test_a_matrix_of_flags_from_values_that_vary():
    def loss(a):
        return sp.csr_array(a, dtype=bool).sum() * a.sum()

    assert_allclose(s2s.grad(loss)(DENSE), np.full((4, 4), 16.0))
