"""Calls whose route through pandas depends on its version, or on NumPy's."""

import numpy as np
import pandas as pd
import pytest
from samples import normal

import s2s

X, DIRECTION = normal(6), normal(6, seed=1)
DAYS = pd.date_range("2021-03-01", periods=6)


def clipped_in_place(series):
    series.clip(-0.5, 0.5, inplace=True)
    return series


def into_an_array(series):
    return np.divide(1.0, series, out=np.ones(6), where=series > 0)


CALLS = {
    "rolling sem": lambda series: series.rolling(3).sem()[2:],
    "cumsum": np.cumsum,
    "clip": lambda series: np.clip(series, -0.5, 0.5),
    "clip in place": clipped_in_place,
    "out and where": into_an_array,
    "first complex difference": lambda series: (
        (1j * series).groupby(np.zeros(6)).diff().values.imag
    ),
}


def slopes_agree(function):
    def plain(x):
        return np.asarray(function(pd.Series(x, DAYS, copy=True)))

    value, tangent = s2s.jvp(plain, (X,), (DIRECTION,))
    np.testing.assert_allclose(value, plain(X))
    differences = (plain(X + 1e-6 * DIRECTION) - plain(X - 1e-6 * DIRECTION)) / 2e-6
    np.testing.assert_allclose(tangent, differences, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", CALLS)
def test_slopes(name):
    slopes_agree(CALLS[name])


def test_resampling_is_followed_or_refused():
    try:
        slopes_agree(lambda series: series.resample("2D").mean())
    except s2s.UnsupportedError:
        pass


def test_a_series_as_out_raises_with_where_as_it_does_in_pandas():
    def into_a_series(x):
        return np.divide(1.0, pd.Series(x), out=pd.Series(np.ones(6)), where=x > 0).sum()

    for function in (into_a_series, s2s.grad(into_a_series)):
        with pytest.raises(TypeError, match="putmask"):
            function(X)
