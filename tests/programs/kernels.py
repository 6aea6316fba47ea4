"""Functions of a 4 by 3 matrix whose loops the Numba backend must run natively."""

import math

import numpy as np


def scalar_control_flow(m):
    total, k = 0, 0
    while total < 3 and k < 40:
        x = m[k % 4, -1 - k % 3]
        k += 1
        if x > 0.5:
            total += math.sqrt(x) * max(x, 0.9)
        elif k % 2:
            continue
        else:
            total -= x**3 / (1 + abs(x)) + x**k
    for i in range(3, -1, -2):
        total *= np.cos(m[i, 0])
        if total > 10:
            break
    return total


def slices_and_swapped_buffers(m):
    old, new = m.copy(), np.zeros_like(m)
    for k in range(len(m)):
        new[1:-1] = old[2:] - old[:-2] * old[1:-1, ::-1]
        new[k:, ::2] += np.tanh(new[: 4 - k, ::-2])
        new[0] = np.roll(old, (1, k), (0, 1)).mean(axis=0)
        old, new = new, old
    return np.sum(old**2)


def overlapping_writes(m):
    a = m.ravel().copy()
    for _ in range(len(m)):
        a[1:] = np.sin(a[:-1])
        a[:] += 0.5 * a[::-1]
    return a @ a


def masks_and_picks(m):
    a, picks = m * 1.0, np.array([2, 0, 2])
    for k in range(len(m)):
        a[a > 0.8] *= 0.5
        a[picks, picks] = a[k] ** 2
        np.add.at(a, (picks, 1), a[picks, k % 3])
        a = np.where(a > 0, np.sqrt(a), a) + a[np.argmax(a[:, 0])]
    return np.sum(np.sin(a[:, picks]))


def reductions(m):
    total = 0.0
    for row in m:
        shifted = m * row - np.max(m * row, axis=1, keepdims=True)
        weights = np.exp(shifted) / np.exp(shifted).sum(axis=0)
        total += np.cumsum(weights, axis=1)[1].min() + np.linalg.norm(row)
        total += np.einsum("ij,kj->ik", weights, m).mean()
    return total


def small_algebra(m):
    p, total = np.eye(3), 0.0
    for row in m:
        s = p @ p.T + np.outer(row, row) + np.diag(row**2)
        p = np.linalg.cholesky(s) + 0.1 * np.linalg.inv(s)
        total += np.log(np.linalg.det(s)) + row @ np.linalg.solve(p[::-1], row)
    return total


def history_in_a_list(m):
    states = [m[0]]
    for k in range(len(m)):
        joined = np.concatenate((states[-1], states[k // 2][:1]))
        states.append(np.sin(joined @ m) + np.array([m[k, 0], 1.0, k]))
    return np.sum(np.array(states) ** 2)


def lags_behind(m):
    before, now = m[0], m[1]
    for row in m:
        before, now = now, now * row - before if row[0] > 0 else before
    return np.dot(before, now)


def tape_crosses_numpy_code(m):
    a = m * 1.0
    for _ in range(len(m)):
        a = np.sin(a) * m
    return np.sum(np.sort(a.ravel()) * np.arange(12))


def writes_its_argument(m):
    for i in range(1, len(m)):
        m[i] += np.sin(m[i - 1])
    return np.sum(m * m)
