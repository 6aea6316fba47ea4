import numpy as np

from s2s.rules.numpy.ufunc_methods import FLAT, FOLDING, PAIRING
from s2s.runtime import groups
from samples import Fixed, normal, sample, uniform

X, V, W = uniform(0.5, 1.5, 4, 2), normal(6), uniform(1, 2, 6)
LABELS = np.array([1, 3, 1, 0, 1, 3])
# The rules of a method share their code, so a few ufuncs get the slower checks for all.
THOROUGH = (np.multiply, np.maximum, np.logaddexp)


def written(at, a, b):
    a = a.copy()
    at(a, (LABELS, 1), b)
    return a


def of_each(ufuncs, method, *args, **options):
    return [
        case
        for ufunc in ufuncs
        for is_thorough in [ufunc in THOROUGH]
        for case in sample(
            getattr(ufunc, method), *args, second=is_thorough, single=is_thorough, **options
        )
    ]


SAMPLES = [
    *of_each(FOLDING, "reduce", X),
    *of_each(FOLDING, "accumulate", X),
    *of_each(FOLDING, "reduceat", X, [0, 3, 1]),
    *of_each(PAIRING, "outer", X, W[:2]),
    *sample(
        [u.outer for u in FLAT], X, via=lambda f, a: a.sum() * f([0, 1], (0, 1, 1)), second=False
    ),
    *of_each(PAIRING, "at", X, W, via=written),
    *sample(np.logaddexp.reduce, X, -1, where=np.array([True, False]), initial=0.3),
    *sample(groups.group_extremes, normal(4), V, LABELS, np.minimum),
    *sample(np.bincount, LABELS, W, minlength=5),
    *sample(np.histogram, V, 3, density=True, weights=W),
    *sample(np.histogram, V, Fixed((-1.0, 0.0, 0.5)), weights=W),
    *sample(np.histogram_bin_edges, V, "sturges"),
    *sample(np.histogram2d, V, W, (2, 3), density=True, weights=W),
    *sample(np.histogramdd, X, 2, weights=W[:4]),
]
