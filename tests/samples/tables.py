"""One call for each pandas rule. `test_pandas.py` has labels, gaps and options."""

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from pandas.api.typing import ExponentialMovingWindow, Rolling, SeriesGroupBy

from samples import normal, sample

DATA, KEYS = Series(normal(5), [3, 1, 4, 9, 2]), np.array([1, 0, 1, 1, 0])


def on_series(functions, via):
    """A sample of `via(function, series)`, for a Series whose values vary."""

    def call(f, values):
        found = np.asarray(via(f, Series(values, DATA.index)))
        return np.nan_to_num(found.astype(float) if found.dtype == object else found)

    return sample(functions, normal(5, seed=1), via=call, static=False, second=False, single=False)


def on_groups(functions, *args):
    return on_series(functions, lambda f, s: f(s.groupby(KEYS), *args))


def written(f, series):
    f(series, 4, series[9])
    return series


SAMPLES = [
    *on_series([Series.shift, Series.sort_values, Series.abs], lambda f, s: f(s)),
    *on_series([Series.std, Series.cumsum, Series.diff], lambda f, s: f(s)),
    *on_series([Series.mul, Series.__imul__, Series.dot], lambda f, s: f(s, DATA[::-1])),
    *on_series([Series.cov, Series.clip], lambda f, s: f(s, DATA)),
    *on_series([Series.size.fget, Series.rank], lambda f, s: f(s) * s),
    *on_series([Series.map, Series.apply], lambda f, s: f(s, lambda v: v * v)),
    *on_series(Series.__init__, lambda f, s: Series({"a": s[3], "b": 1.0})),
    *on_series(Series.__iter__, lambda f, s: list(f(s))),
    *on_series(Series.__setitem__, written),
    *on_series(pd.Index._getitem_slice, lambda f, s: (s[3] * s.index)[1:]),
    *on_series(Series.__array_ufunc__, lambda f, s: np.sin(s)),
    *on_series(Series.agg, lambda f, s: f(s, "mean")),
    *on_series(DataFrame.assign, lambda f, s: f(DATA.to_frame(), p=s)),
    *on_series(DataFrame.map, lambda f, s: f(s.to_frame(), lambda v: v * v)),
    *on_series(pd.to_timedelta, lambda f, s: s * len(f(s.to_numpy(), unit="s").array.isna())),
    *on_series(pd.Index.__new__, lambda f, s: Series(pd.Index([s[3], 1.0]).to_numpy())),
    *on_series(pd.concat, lambda f, s: f([s, DATA])),
    *on_series(Series.groupby, lambda f, s: f(s, KEYS).sum()),
    *on_series(SeriesGroupBy.size, lambda f, s: f(s.groupby(KEYS)) * s[3]),
    *on_series(SeriesGroupBy.__iter__, lambda f, s: [g.sum() for _, g in f(s.groupby(KEYS))]),
    *on_groups([SeriesGroupBy.first, SeriesGroupBy.var, SeriesGroupBy.cumprod, SeriesGroupBy.diff]),
    *on_groups(SeriesGroupBy.transform, "mean"),
    *on_series(Series.rolling, lambda f, s: f(s, 2).sum()),
    *on_series(Rolling.max, lambda f, s: f(s.rolling(3))),
    *on_series(ExponentialMovingWindow.mean, lambda f, s: f(s.ewm(com=2))),
]
