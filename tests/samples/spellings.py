"""Names that share a rule with another, or that reach one through a library's own source."""

import math

import numpy as np
from scipy import stats
from scipy.cluster import vq
from scipy.sparse import linalg

from s2s.libraries.scipy.private import CLUSTER_MEANS, NEAREST_CODES
from samples import normal, positive_definite, sample, uniform

X, Y, UNIT, COUNTS = normal(2, 3), normal(3, seed=1), uniform(0.1, 0.9, 3), np.array([0, 1, 1])
FIRST = {"single": False, "second": False, "static": None}
EVERY = "pdf logpdf cdf logcdf sf logsf ppf isf"
WITHOUT_QUANTILES = "pdf logpdf cdf logcdf sf logsf"


def as_method(unbound, a, *args, **kwargs):
    return getattr(a, unbound.__name__)(*args, **kwargs)


def array_methods(names, *args, **options):
    found = [getattr(np.ndarray, name) for name in names.split()]
    return sample(found, *args, via=as_method, **options)


def distribution(dist, names, *args):
    names = tuple(names.split())
    return sample(dist, *args, via=lambda d, *a: [getattr(d, name)(*a) for name in names], **FIRST)


def clustered(_, points):
    return vq.kmeans(vq.whiten(points), X), vq.kmeans2(points[:, 0], Y[:2], minit="matrix")[0]


SAMPLES = [
    *sample([np.add, np.subtract, np.divide, np.fmin], X, Y),
    *sample([np.negative, np.positive, np.fabs, np.degrees, np.radians], X),
    *sample([np.amax, np.amin, np.asanyarray, np.linalg.matrix_transpose], X),
    *sample(np.float_power, UNIT, X, single=False),
    *sample(np.float32, 0.7, rtol=1e-2, **FIRST),
    *sample(getattr(np, "row_stack", None), [X, Y]),
    *sample([np.linalg.matmul, np.linalg.outer], UNIT, Y),
    *sample([math.atan, math.atanh, math.cbrt, math.degrees, math.radians, math.tan], 0.7),
    *sample([math.exp, math.exp2, math.log10, math.log1p, math.log2], 0.7),
    *array_methods("conj conjugate copy diagonal ravel squeeze trace", X),
    *array_methods("cumprod cumsum max mean min prod repeat std sum take var", X, 1),
    *sample(np.ravel_multi_index, X, via=lambda f, a: a.take(f(([0, 1], 2), a.shape))),
    *sample(np.ravel_multi_index, X, via=lambda f, a: a.take(f((1, 2), (2, 3)))),
    *sample(np.ravel_multi_index, X, via=lambda f, a: a.take(f(np.eye(2, dtype=int), (2, 3)))),
    *array_methods("dot", X, Y),
    *array_methods("swapaxes", X, 0, 1),
    *array_methods("clip", X, -0.5, 0.4),
    *sample(
        [linalg.cg, linalg.bicgstab],
        positive_definite(3, 3),
        Y,
        via=lambda solve, a, b: solve(a + a.T, b, rtol=1e-13)[0],
        **FIRST,
    ),
    *sample(vq.vq, normal(5, 3), X, via=lambda f, points, book: f(points, book)[1], **FIRST),
    *sample(
        NEAREST_CODES.find(),
        normal(5),
        Y,
        via=lambda _, points, book: vq.vq(points, book)[1],
        **FIRST,
    ),
    *sample(CLUSTER_MEANS.find(), normal(7, 3), via=clustered, **FIRST),
    *sample(stats.gaussian_kde, normal(6), Y, via=lambda f, data, at: f(data)(at), **FIRST),
    *distribution(stats.norm, EVERY, UNIT, 0.2, 1.5),
    *distribution(stats.cauchy, EVERY, UNIT, 0.2, 1.5),
    *distribution(stats.logistic, EVERY, UNIT, 0.2, 1.5),
    *distribution(stats.laplace, EVERY, UNIT, -0.2, 1.5),
    *distribution(stats.expon, EVERY, UNIT, -0.2, 1.5),
    *distribution(stats.uniform, EVERY, UNIT, -0.2, 1.5),
    *distribution(stats.beta, WITHOUT_QUANTILES, UNIT, 1.5, 2.5),
    *distribution(stats.gamma, WITHOUT_QUANTILES, UNIT, 1.5),
    *distribution(stats.chi2, WITHOUT_QUANTILES, UNIT, 2.5),
    *distribution(stats.t, WITHOUT_QUANTILES, Y, 4.5),
    *distribution(stats.bernoulli, "pmf logpmf cdf", COUNTS, UNIT),
    *distribution(stats.binom, "pmf logpmf cdf", COUNTS, 4, UNIT),
    *distribution(stats.poisson, "pmf logpmf cdf", COUNTS, UNIT),
]
