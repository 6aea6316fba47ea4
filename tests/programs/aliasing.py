"""Writes to arrays, seen through other names."""

import types

import numpy as np
import pytest

WORK = np.zeros(4)


def _clipped(y):
    if y.max() > 10:
        y = y / 10
    return y


def result_may_be_the_argument(x):
    y = x * 2
    z = _clipped(y)
    z[0] = z[1] * z[2]
    return y @ y


def old_value_is_kept_by_name(x):
    u, total = x.copy(), 0.0
    for _ in range(4):
        old = u
        u = u * 0.5
        u[0] = old[1] ** 2
        old[2] = 0.0
        total += old @ u
    return total


def three_buffers_rotate(x):
    before, now, after = x.copy(), x * 0.9, np.zeros(4)
    for _ in range(5):
        after[1:-1] = 2 * now[1:-1] - before[1:-1] + x[0] * (now[2:] - now[:-2])
        before, now, after = now, after, before
    return now @ before


def view_moves_along(x):
    y = x.copy()
    rest = y
    while len(rest) > 1:
        rest[1:] *= rest[0]
        rest = rest[1:]
    return y.sum()


def elimination_with_pivots(x):
    a = np.outer(x, x[::-1])[:3, :3] + np.eye(3)
    for k in range(2):
        p = k + np.argmax(np.abs(a[k:, k]))
        a[[k, p]] = a[[p, k]]
        for i in range(k + 1, 3):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]
    return a[0, 0] * a[1, 1] + a[2, 2]


def update_reads_what_it_writes(x):
    y = x.copy()
    y += y[::-1]
    y[1:] -= y[:-1]
    y /= y[3]
    y **= 2
    return y @ x


def matrix_plus_its_transpose(x):
    a = np.outer(x, x**2)
    a += a.T
    a @= a
    return a[0, 1]


def _bump(y):
    y[0] *= 3
    return y[0]


def target_is_changed_by_the_right_side(x):
    y = x.copy()
    y[0] += _bump(y)
    y[:2] += _bump(y)
    return y @ y


def _axpy(a, u, v):
    v += a * u
    u *= 0.5


def views_overlap_in_a_callee(x):
    y = x.copy()
    _axpy(x[0], y[:3], y[1:])
    return y @ y


def field_is_shared_by_two_objects(x):
    a = types.SimpleNamespace(w=x.copy())
    b = types.SimpleNamespace(w=a.w)
    a.w += x**2
    b.w = b.w * x
    a.w[0] = 0.0
    return a.w @ b.w


def work_array_of_the_module(x):
    total = 0.0
    for v in x:
        WORK[:] = x * v
        total += np.sin(WORK) @ WORK
    return total


def write_through_a_reshape_in_a_loop(x):
    grid = np.zeros((2, 2))
    for k in range(4):
        grid.reshape(-1)[k] = x[k] * (1 + grid.sum())
    return np.sum(grid**2)


def shape_is_assigned(x):
    y = x * x
    y.shape = (2, 2)
    return (y @ y)[0, 1]


def write_through_flat(x):
    a = np.outer(x, x)
    a.flat[::5] += x
    return np.sum(a**2)


def parts_of_a_complex_array(x):
    z = np.zeros(2, complex)
    z.real, z.imag = x[:2], x[2:]
    z.imag[0] *= x[0]
    z *= z
    return np.sum(z.real + 2 * z.imag)


def floats_are_viewed_as_complex(x):
    z = (x * x).view(complex)
    return abs(z[0] * z[1])


def zero_dimensional_accumulator(x):
    total = np.array(0.0)
    alias = total
    for v in x:
        total += v * v
    return alias * x[0]


def conversion_that_does_not_copy(x):
    y = x * 1.0
    np.ascontiguousarray(y)[0] *= x[1]
    y.astype(float, copy=False)[1] *= x[2]
    y.astype(float)[2] = 0.0
    np.atleast_2d(y)[0, 3] *= x[0]
    return y @ y


def same_expression_twice_is_two_arrays(x):
    a, b = np.sin(x), np.sin(x)
    c, d = np.zeros(4), np.zeros(4)
    a[0], c[1] = x[1], x[2]
    return a @ b + c @ (d + x)


def same_read_before_and_after_a_write(x):
    y = x.copy()
    before = y.sum() * y[0]
    y[0] = x[1] ** 2
    return before * y.sum() * y[0]


def buffer_is_new_on_each_pass(x):
    total = 0.0
    for k in range(4):
        y = np.ones(4)
        y[k] = x[k]
        total += np.sum(y * x) ** 2
    return total


def index_is_changed_in_place(x):
    at, total = np.array([0, 1]), 0.0
    for _ in range(4):
        total += x[at] @ x[at[::-1]] ** 2
        at += 1
        at %= 4
    return total


def pieces_of_a_split_are_views(x):
    y = x.copy()
    left, right = np.split(y, 2)
    left *= right
    return y @ y


def outputs_are_given(x):
    y, t = np.empty(4), x.copy()
    for _ in range(4):
        np.multiply(t, x, out=y)
        np.sin(y, y)
        np.add(t, y, out=t)
    return t @ y


def masked_updates(x):
    y = x.copy()
    y[y < 0] *= -x[0]
    y[y > 1] = y[y > 1] ** 2
    y[y > 100] = 0.0
    return y @ x


def chained_assignment(x):
    y = np.zeros(4)
    y[0] = y[1:3] = t = x[0] * x[1]
    i, y[i] = 3, t * x[2]  # noqa: F821
    return y @ x


def argument_is_the_work_array(x):
    for k in range(1, 4):
        x[k] *= x[k - 1]
    return x @ x


def _filtered(source, target):
    pytest.importorskip("scipy.ndimage").uniform_filter1d(source, 3, 0, target)


def positional_output_is_the_input(x):
    y = x * x
    _filtered(y, y)
    return y @ x


def copy_of_a_row_goes_into_a_column(x):
    grid = np.sin(np.outer(x, x + 1).T)
    grid[:, 1][:] = grid[2].copy()
    return np.sum(np.sin(grid))
