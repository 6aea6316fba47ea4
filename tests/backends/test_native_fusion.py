"""Kernels that are shaped for their arrays give what the NumPy backend gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s
from s2s.backends.native.recycling import recycled

pytest.importorskip("llvmlite")


def turned(points, turn):
    total = np.zeros(points.shape)
    for _ in range(3):
        total += np.sin(points @ turn.T)
        turn = turn @ turn
    return np.sum(total**2)


def nearest(centres, points):
    return np.sum((points[:, None] - centres) ** 2, axis=2).min(axis=1).sum()


def test_a_short_product_is_written_out_and_another_width_gets_a_kernel_too(rng):
    native = s2s.grad(turned, (0, 1), backend="numba")
    for width in (3, 2, 6):
        args = rng.normal(size=(50, width)), rng.normal(size=(width, width)) / 2
        for found, expected in zip(native(*args), s2s.grad(turned, (0, 1))(*args), strict=True):
            assert_allclose(found, expected)
        assert not native.explain(*args).fallbacks
        assert ("fused(" in native.source(*args)) == (width <= 4)


def test_the_adjoint_of_a_minimum_skips_the_rows_that_were_not_selected(rng):
    args = rng.normal(size=(30, 9)), rng.normal(size=(500, 9))
    args[0][4] = np.inf
    native = s2s.grad(nearest, backend="numba")
    assert_allclose(native(*args), s2s.grad(nearest)(*args))
    assert "] != 0:" in native.source(*args)


def test_only_a_dead_buffer_of_the_same_size_is_used_again():
    def made(name, size="n"):
        return f"{name} = floats(scratch(memory, {size}))"

    lines = [made("a"), made("b"), made("c"), "b[0] = a[0]", "d = c", made("e", "m")]
    assert recycled([*lines, made("f"), made("g"), "f[0] = b[0]"], "")[6:8] == ["f = a", made("g")]
    assert recycled([*lines, "n += 1", made("f")], "")[-1] == made("f")
