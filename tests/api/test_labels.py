"""An argument that wraps an array gets a derivative with the same labels, pattern or units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2s

pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
RATES = pd.Series({"birth": 0.3, "death": 0.1}, name="rates")


def growth(rates, years=1.0):
    return years * rates["birth"] * rates["death"] ** 2


def test_a_series_keeps_its_index_and_name():
    found = s2s.grad(growth)(RATES)
    pd.testing.assert_series_equal(found, pd.Series({"birth": 0.01, "death": 0.06}, name="rates"))


def test_a_series_beside_a_number():
    value, (by_rates, by_years) = s2s.value_and_grad(growth, (0, 1))(RATES, 2.0)
    assert_allclose([value, by_rates["death"], by_years], [0.006, 0.12, 0.003])


def test_a_series_by_name():
    assert s2s.grad(growth, argnames="rates")(rates=RATES)["death"] == pytest.approx(0.06)


def test_a_tangent_is_aligned_by_its_labels():
    direction = pd.Series({"death": 1.0, "birth": 0.0})
    assert s2s.tangent(growth)(RATES, tangent=direction)[1] == pytest.approx(0.06)
    assert s2s.jvp(growth, (RATES,), (direction,))[1] == pytest.approx(0.06)
    assert_allclose(s2s.hvp(growth)(RATES, direction)[["birth", "death"]], [0.2, 0.6])


def test_a_hessian_is_an_array():
    assert_allclose(s2s.hessian(growth)(RATES), [[0, 0.2], [0.2, 0.6]])


def test_a_frame_of_ints():
    table = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, index=["x", "y"])
    found = s2s.grad(lambda t: (t["a"] * t["b"]).sum())(table)
    wanted = pd.DataFrame({"a": [3.0, 4.0], "b": [1.0, 2.0]}, index=["x", "y"])
    pd.testing.assert_frame_equal(found, wanted)


def test_a_frame_with_text_is_named():
    with pytest.raises(TypeError, match="DataFrame"):
        s2s.grad(lambda t: t["a"].sum())(pd.DataFrame({"a": [1.0], "name": ["x"]}))


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_keeps_its_pattern(kind):
    matrix, x = kind(np.array([[1.0, 0.0], [2.0, 3.0]])), np.array([5.0, 7.0])
    found = s2s.grad(lambda a: np.sum(a @ x))(matrix)
    assert type(found) is kind and found.nnz == 3
    assert_allclose(found.toarray(), [[5, 0], [5, 7]])


def test_flatten_goes_there_and_back():
    vector, unflatten = s2s.flatten(RATES)
    assert_allclose(vector, [0.3, 0.1])
    pd.testing.assert_series_equal(unflatten(2 * vector), 2 * RATES)
    assert_allclose(s2s.grad(lambda v: growth(unflatten(v), 2.0))(vector), [0.02, 0.12])


def test_a_data_array_keeps_its_coordinates():
    xr = pytest.importorskip("xarray")
    field = xr.DataArray([1.0, 2.0], coords={"depth": [10, 20]})
    xr.testing.assert_allclose(s2s.grad(lambda a: float((a**2).sum()))(field), 2 * field)


def test_units_are_those_of_the_result_over_those_of_the_argument():
    units = pytest.importorskip("pint").UnitRegistry()
    value, slope = s2s.value_and_grad(lambda v: 2 * units.kg * v**2)(3.0 * units("m/s"))
    assert value.m_as("J") == 18 and slope.m_as("kg*m/s") == 12
