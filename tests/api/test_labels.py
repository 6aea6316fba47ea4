"""An argument that wraps an array gets a derivative with the same labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

pd, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
SERIES = pd.Series([1.0, 2.0], index=["a", "b"], name="rates")


def test_a_series_and_a_frame():
    pd.testing.assert_series_equal(s2s.grad(lambda s: s["a"] * s["b"] ** 2)(SERIES), SERIES * 0 + 4)
    frame = pd.DataFrame({"x": SERIES, "y": 2 * SERIES})
    found = s2s.grad(lambda table: (table.x * table.y).sum())(frame)
    pd.testing.assert_frame_equal(found, pd.DataFrame({"x": frame.y, "y": frame.x}))


def test_a_tangent_is_aligned_by_its_labels():
    assert s2s.jvp(lambda s: (s**2).sum(), (SERIES,), (pd.Series({"b": 1.0, "a": 0.0}),))[1] == 4
    with pytest.raises(ValueError, match="all the labels"):
        s2s.jvp(lambda s: (s**2).sum(), (SERIES,), (pd.Series({"a": 1.0}),))


@pytest.mark.parametrize("entries", [[1.0, 0.0, 2.0], [[1.0, 0.0], [0.0, 2.0]]])
def test_a_sparse_array_keeps_its_pattern(entries):
    found = s2s.grad(lambda a: np.sum(a.data**2))(sparse.coo_array(entries))
    assert found.nnz == 2
    assert_allclose(found.toarray(), 2 * np.array(entries))


def test_a_sparse_jacobian():
    found = s2s.jacobian(lambda s: s.to_numpy() ** 2, sparse=True)(SERIES)
    assert_allclose(found.toarray(), [[2, 0], [0, 4]])


def test_flatten_puts_the_labels_back():
    vector, unflatten = s2s.flatten(SERIES)
    pd.testing.assert_series_equal(unflatten(2 * vector), 2 * SERIES)


def test_units_with_an_offset():
    quantity = pytest.importorskip("pint").UnitRegistry().Quantity
    slope = s2s.grad(lambda temperature: temperature.to("K") ** 2)(quantity(20.0, "degC"))
    assert slope.m_as("K") == pytest.approx(2 * 293.15)
