"""Lists of lists that grow in loops."""

import re

import numpy as np
import pytest
from checking import check, check_kernels, is_static
from numpy.testing import assert_allclose
from samples import normal

import s2s
from s2s.frontend import synthetic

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


def filled_table(x):
    n = len(x)
    cells = [[0.0] * (n + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            cells[i][j] = 0.3 * (cells[i - 1][j] + cells[i][j - 1]) + x[i - 1] * x[j - 1]
    return np.array(cells[-1])


def swapped_rows(x):
    rows = [[v, v * v] for v in x]
    for k in range(1, len(rows)):
        if rows[k][0] < rows[k - 1][0]:
            rows[k], rows[k - 1] = rows[k - 1], rows[k]
        rows[k][1] += 0.1 * rows[k - 1][-1]
    return np.array(rows)


def records(x):
    log = [{"time": k, "the value": v * v} for k, v in enumerate(x)]
    log[3]["the value"] *= x[0]
    return sum(0.1 * entry["time"] * entry["the value"] for entry in log)


NEIGHBOURS = [[(3 * k + j) % 70 for j in range(k % 4)] for k in range(300)]
SAMPLES = [[0.01 * k, k % 3] for k in range(300)]
READINGS = [{"t": 0.01 * k, "site": "north", 'it\'s "y"': k % 3} for k in range(300)]


def from_outside(x):
    edges = sum(x[k % 70] * x[j] for k, others in enumerate(NEIGHBOURS) for j in others)
    misfit = sum((x[0] * t - y) ** 2 for t, y in SAMPLES)
    return 0.01 * (edges + misfit + sum(x[1] * row["t"] * row['it\'s "y"'] for row in READINGS))


@pytest.mark.parametrize(
    "f",
    [
        filled_table,
        swapped_rows,
        records,
        from_outside,
        pairs,
        chosen_pairs,
        states,
        matrices,
        table,
        table_by_appends,
        table_of_pairs,
        triangle,
    ],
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


def read_by_its_old_name(x):
    rows = []
    for v in x:
        rows.append(row := [v * w for w in x])
        rows[-1][0] = v * v * v
    return np.array([row[0], rows[0][0]])


def one_row_repeated(x):
    rows = [[0.0] * len(x)] * len(x)
    for k, v in enumerate(x):
        rows[k][k] = v * v
    return np.array(rows)


def read_by_items(x):
    rows = [[v * w for w in x] for v in x]
    return np.array([rows[2][3], sum(rows[-1])])


@pytest.mark.parametrize(
    "f",
    [
        *(filled_afterwards, changed_in_the_next_pass, one_long_row_throughout, blocks),
        *(one_short_row_throughout, changed_through_the_outer_list, arrays_that_change),
        *(read_by_items, read_by_its_old_name, one_row_repeated),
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


USES = """len(row); bool(row); row[-1]; row[-9]; row[9]; sum(row[1:]); sum(row[::-1]); max(row)
np.sum(row); np.dot(row, row); np.prod(np.array(row) + 1); (row + [x[0]])[-1]; (2 * row)[-1]
row == rows[1]; row is rows[2]; isinstance(row, list); hasattr(row, "append"); x[0] in row
sum(reversed(row)); sum(a * b for a, b in zip(row, rows[3])); row.append(x[0]) or rows[2][-1]
row.pop() + rows[2][-1]; row.reverse() or rows[2][0]; list(row)[0]; tuple(row)[1]; sorted(row)[0]
np.sum(x[: len(row)] * row); np.sum(np.concatenate(rows)); np.array(rows[0]).dtype == float
rows.pop()[0] + rows[-1][0]; rows[1:][1][0]; row.index(row[1]); max(*row); sum(map(len, rows))"""


@pytest.mark.parametrize("use", re.split("; |\n", USES))
def test_an_inner_list_acts_as_a_list(use):
    text = f"""def f(x):
    rows = [[x[i] * x[j] for j in range(i)] for i in range(len(x))]
    rows[1][0] += x[2]
    row = rows[2]
    return x[0] * ({use})\n"""
    synthetic.define(text, f"<{use}>", scope := {"np": np, "__name__": __name__})
    f, x, direction = scope["f"], X[:5], normal(5, seed=1)
    try:
        expected = f(x), (f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6
    except IndexError:
        with pytest.raises(IndexError):
            s2s.grad(f)(x)
    else:
        value, gradient = s2s.value_and_grad(f)(x)
        assert_allclose([value, gradient @ direction], expected, atol=1e-7)


def test_a_row_of_the_callers_that_is_written_by_another_name():
    def f(x, rows, first):
        first[0] = x * x
        return sum(row[0] * x for row in rows)

    for width in (2, 20):
        rows = [[1.0] * width for _ in range(300)]
        assert s2s.grad(f)(2.0, rows, [0.0] * width) == 300
        assert s2s.grad(f)(2.0, rows, rows[0]) == 299 + 12
