import numpy as np

from s2s.runtime import recurrences
from samples import complex_normal, normal, sample, uniform

V, X, T, Z = normal(5), normal(3, 4), normal(2, 3, 4), complex_normal(2, 3)
MASK = np.array([True, False, True, True])
ZEROS = np.array([[2.0, 0.0, 1.5, -1.0], [0.0, 0.7, 0.0, 1.2], [0.5, 0.8, 1.1, -0.9]])
QUICK = {"single": False}
GAPS = np.where(np.eye(3, 4, dtype=bool), np.nan, 0.0)


def with_gaps(function, a, *args, **kwargs):
    return function(a + GAPS.astype(a.dtype), *args, **kwargs)


SAMPLES = [
    *sample([np.prod, np.cumprod, np.var, np.std, np.median, np.ptp], X),
    *sample([np.prod, np.cumprod], ZEROS, axis=1),
    *sample([np.prod, np.var, np.median], T, axis=(0, -1), keepdims=True),
    *sample([np.prod, np.cumprod, np.std], Z, 0),
    *sample([np.prod, np.cumprod, np.var], np.zeros((0, 2)), 1),
    *sample(np.prod, X, 1, where=MASK, initial=0.5),
    *sample([np.max, np.min, np.nanmax, np.nanmin], X, 1, where=MASK, initial=0.1),
    *sample(getattr(np, "cumulative_sum", None), X, axis=1, include_initial=True),
    *sample(getattr(np, "cumulative_prod", None), V, include_initial=True),
    *sample(recurrences.shifted, X, 1, 1),
    *sample(recurrences.recurrence, ZEROS, X, 1),
    *sample(
        recurrences.product_of_others, ZEROS, via=lambda f, a: f(a, a.prod(1, keepdims=True), 1)
    ),
    *sample(np.std, X, 1, ddof=1),
    *sample([np.var, np.std], X, 1, where=MASK, correction=0.5, mean=normal(3, 1)),
    *sample([np.nansum, np.nanprod, np.nancumsum, np.nancumprod, np.nanmean], X, 1, via=with_gaps),
    *sample([np.nanvar, np.nanstd, np.nanmedian], X, 1, via=with_gaps),
    *sample(np.average, X, 0, uniform(1, 2, 3)),
    *sample(np.average, T, (2, 0), uniform(1, 2, 4, 2), True),
    *sample([np.cov, np.corrcoef], X),
    *sample(np.cov, Z, rowvar=False, bias=True),
    *sample(np.cov, V, V**2, fweights=np.arange(1, 6), aweights=uniform(1, 2, 5)),
    *sample(np.quantile, X, [0.2, 0.9], 1),
    *sample(np.percentile, V, 37.0, method="hazen"),
    *sample(np.quantile, X, 0.4, 0, method="midpoint"),
    *sample(np.quantile, V, 0.4, method="inverted_cdf", weights=uniform(1, 2, 5)),
    *sample([np.median, np.nanmedian], X, 0, overwrite_input=False, **QUICK),
    *sample([np.quantile, np.nanquantile], X, 0.4, overwrite_input=False, **QUICK),
    *sample(np.nanpercentile, X, 30.0, axis=1, keepdims=True, via=with_gaps),
]
