import statistics

import numpy as np

from samples import normal, sample, uniform

V, P = normal(4), uniform(0.5, 2, 4)
SPREADS = [statistics.variance, statistics.pvariance, statistics.stdev, statistics.pstdev]
SCALAR = {"single": False}

SAMPLES = [
    *sample([statistics.mean, *SPREADS], V),
    *sample(statistics.mean, [0.5, 2, -1.5], **SCALAR),
    *sample(statistics.pvariance, V, 0.3, **SCALAR),
    *sample(statistics.harmonic_mean, P, P[::-1], **SCALAR),
    *sample(getattr(statistics, "_mean_stdev", None), V, **SCALAR),
    *sample(getattr(statistics, "_normal_dist_inv_cdf", None), 0.3, -1.0, 2.0, **SCALAR),
    *sample([statistics.fmean, statistics.median], V, static=None, second=False, **SCALAR),
    *sample(np.emath.arccos, 3 * V, static=None, second=False, **SCALAR),
]
