"""`register_differences` gives a function without source a rule, and only on request."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

X = np.array([0.5, -2.0, 300.0])


def hidden(function):
    def box(x, scale=1.0):
        return np.frombuffer(np.asarray(scale * function(x), float).tobytes()).copy()

    return box


def test_the_refusal_offers_it():
    def packed(v):
        return struct.unpack("d", struct.pack("d", v**3))[0]

    with pytest.raises(s2s.UnsupportedError, match="register_differences"):
        s2s.grad(packed)(2.0)
    s2s.register_differences(packed)
    assert s2s.grad(lambda v: v * packed(v))(2.0) == pytest.approx(32.0, rel=1e-8)


def test_both_modes_and_every_argument():
    s2s.register_differences(box := hidden(lambda x: x[:2] * x[2]))
    by_x, by_scale = s2s.jacrev(lambda x, s: box(x, s), (0, 1))(X, 2.0)
    assert_allclose(by_x, [[600, 0, 1], [0, 600, -4]], rtol=1e-8)
    assert_allclose(by_scale, [150, -600], rtol=1e-8)
    assert_allclose(s2s.jvp(box, (X,), (np.array([0.0, 0.0, 1.0]),))[1], X[:2], rtol=1e-8)


def test_second_order():
    s2s.register_differences(box := hidden(lambda x: x**3), step=1e-3)
    assert_allclose(s2s.hessian(lambda x: box(x).sum())(X[:2]), np.diag(6 * X[:2]), atol=1e-5)


def test_wrong_use_is_named():
    with pytest.raises(ValueError, match="step"):
        s2s.register_differences(hidden(np.sin), step=0)
    with pytest.raises(TypeError, match="function"):
        s2s.register_differences(3)
