"""Lists of lists that grow in loops."""

import numpy as np
import pytest
from checking import check, check_kernels, is_static
from numpy.testing import assert_allclose
from samples import normal

import s2s

X = normal(70)
WEIGHTS = np.array([1.0, 3.0])


def pairs(x):
    return np.array([[v, np.sin(v)] for v in x]) @ WEIGHTS


def chosen_pairs(x):
    rows = []
    for k, v in enumerate(x):
        if v > 0:
            rows += [[k, v * v]]
    return sum(k * square for k, square in rows) + rows[-1][1]


def states(x):
    path = [[x[0], x[1]]]
    for v in x:
        p, q = path[-1]
        path.append([p + 0.1 * q, q - 0.1 * v * p])
    return np.vstack(path)


def matrices(x):
    return np.array([[[v, 1.0], [0, v * v]] for v in x])


def table(x):
    return np.array([[np.sin(v * w) for w in x[:66]] for v in x])


def table_by_appends(x):
    rows = []
    for v in x:
        row = []
        for w in x:
            row.append(v * w * w)
        rows.append(row)
    return np.sum(rows, axis=0)


def table_of_pairs(x):
    return np.asarray([[(v * w, w) for w in x] for v in x])


def triangle(x):
    return np.concatenate([[x[i] * x[j] for j in range(i + 1)] for i in range(len(x))])


@pytest.mark.parametrize(
    "f", [pairs, chosen_pairs, states, matrices, table, table_by_appends, table_of_pairs, triangle]
)
def test_it_compiles(f):
    def total(x):
        return np.sum(np.sin(f(x)))

    assert is_static(s2s.grad(total), X)
    check(total, X)


def filled_afterwards(x):
    rows = []
    for v in x:
        rows.append(row := [v * w for w in x])
        row.append(v * v)
    return np.array(rows)


def changed_in_the_next_pass(x):
    rows, last = [], [w for w in x]  # noqa: C416
    for v in x:
        last[0] = v * v
        rows.append(last := [v * w for w in x])
    return np.array(rows)


def one_long_row_throughout(x):
    rows, row = [], [2 * w for w in x]
    for v in x:
        row[0] = v * v
        rows.append(row)
    return np.array(rows)


def one_short_row_throughout(x):
    rows, row = [], [0.0, 1.0]
    for v in x:
        row[0] = v * v
        rows.append(row)
    return np.array(rows)


def changed_through_the_outer_list(x):
    rows = [[v, v] for v in x]
    rows[1][0] = x[0] * x[2]
    return np.array(rows)


def arrays_that_change(x):
    y = x[:2] * 1.0
    rows = [[y for _ in x] for _ in x]
    y *= x[3]
    return np.array(rows)


def blocks(x):
    return np.block([[v * np.eye(2), v * v * np.ones((2, 2))] for v in x])[3]


def read_by_items(x):
    rows = [[v * w for w in x] for v in x]
    return np.array([rows[2][3], sum(rows[-1])])


@pytest.mark.parametrize(
    "f",
    [
        *(filled_afterwards, changed_in_the_next_pass, one_long_row_throughout, blocks),
        *(one_short_row_throughout, changed_through_the_outer_list, arrays_that_change),
        read_by_items,
    ],
)
def test_a_row_is_more_than_its_numbers(f):
    x, direction = X[:9], normal(9, seed=1)
    value, tangent = s2s.jvp(f, (x,), (direction,))
    assert_allclose(value, f(x))
    expected = (f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6
    assert_allclose(tangent, expected, atol=1e-7)


def test_empty_and_ragged_tables_are_as_numpy_makes_them():
    def products(x, n, m):
        return np.array([[x[i] * x[j] for j in range(m - i // 3)] for i in range(n)])

    for n, m in [(3, 4), (0, 4), (3, 0)]:
        value, tangent = s2s.jvp(lambda x, n=n, m=m: products(x, n, m), (X,), (X,))
        assert value.shape == products(X, n, m).shape
        assert_allclose(tangent, 2 * products(X, n, m))
    with pytest.raises(ValueError):
        s2s.grad(lambda x, n: np.sum(products(x, n, 4)))(X, 5)


def test_in_a_kernel():
    check_kernels(lambda x: np.sum(table(x) ** 2) + np.sum(pairs(x) ** 2), X)
