import numpy as np
from scipy import spatial
from scipy.spatial import distance

from s2s.runtime import distances as helpers
from samples import normal, sample, uniform

A, B, W = normal(4, 3), normal(2, 3), uniform(0.5, 2, 3)
QUICK = {"single": False}
FIRST = {"single": False, "second": False}


def with_itself(function, points, *args):
    return function(points, points, *args)


def there_and_back(function, condensed):
    return function(function(condensed) ** 2)


def manhattan(u, v):
    return np.sum(np.abs(u - v))


SAMPLES = [
    *sample([distance.cdist, spatial.distance_matrix], A, B),
    *sample(distance.cdist, A, via=with_itself),
    *sample(distance.cdist, A, "sqeuclidean", via=with_itself, **QUICK),
    *sample(distance.pdist, A),
    *sample(distance.pdist, A[[0, 1, 2, 1, 2]], "sqeuclidean", **QUICK),
    *sample(distance.pdist, A[:1], **FIRST),
    *sample(distance.squareform, normal(6), via=there_and_back),
    *sample(helpers.squared_distances, A, B, **QUICK),
    *sample([helpers.unsquared, helpers.bounded_cosine, helpers.to_square], W / 3, **FIRST),
    *sample(helpers.to_condensed, normal(3, 3), **FIRST),
    *sample(distance.cdist, A, B, "minkowski", p=2.0, w=W, **QUICK),
    *sample(distance.pdist, A, "minkowski", p=3, **FIRST),
    *sample(distance.cdist, A, B, manhattan, **FIRST),
    *sample(distance.pdist, A, manhattan, **FIRST),
    *sample(distance.pdist, np.abs(A), "js", **FIRST),
    *sample(distance.cdist, A, B, "seuclidean", **FIRST),
    *sample(distance.cdist, A, B, "mahalanobis", **FIRST, static=None),
    *[
        case
        for metric in "euclidean cityblock chebyshev cosine correlation canberra braycurtis".split()
        for case in sample(distance.cdist, A, B, metric, w=W, **FIRST)
    ],
]
