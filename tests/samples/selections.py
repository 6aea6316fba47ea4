"""Functions in which compiled code selects points, and arithmetic on those gives the result."""

import numpy as np
from scipy import optimize, signal, spatial
from scipy.signal import _peak_finding_utils as peaks

from samples import normal, sample

DYNAMIC = {"static": None, "single": False}
FIRST = DYNAMIC | {"second": False}
WAVE = np.sin(0.9 * np.arange(24)) + 0.3 * normal(24)


def properties(_, x):
    found = signal.find_peaks(x, prominence=0.1, width=0.5, threshold=0, distance=2)[1]
    return [found[key] for key in ("prominences", "widths", "left_ips", "right_thresholds")]


def widths(_, x, height):
    return signal.peak_widths(x, signal.argrelmax(x)[0], height, wlen=7)


def measures(make, points):
    hull = make(points)
    return hull.volume, hull.area, hull.points[hull.vertices], hull.max_bound, hull.equations


SAMPLES = [
    *sample(peaks._peak_prominences, WAVE, via=properties, **DYNAMIC),
    *sample(peaks._peak_widths, WAVE, 0.7, via=widths, **FIRST),
    *sample(peaks._peak_widths, WAVE, 1.3, via=widths, **FIRST),
    *sample(optimize.nnls, normal(7, 4), normal(7), **DYNAMIC),
    *sample(optimize.nnls, np.abs(normal(3, 2)), -np.ones(3), **FIRST),
    *sample(spatial.ConvexHull, normal(7, 3), via=measures, **DYNAMIC),
    *sample(spatial.ConvexHull, normal(6, 2).tolist(), via=measures, **FIRST),
]
