import numpy as np

from s2s.runtime import segments
from samples import complex_normal, normal, sample, uniform

V, X, Z = normal(5), normal(3, 4), complex_normal(4)
KNOTS = np.cumsum(uniform(0.5, 1, 5))
POINTS = np.array([[-1.0, 1.1, 1.7], [2.5, 3.05, 9.0]])

SAMPLES = [
    *sample(np.diff, X, 2),
    *sample(np.diff, X, axis=0, prepend=0.5, append=normal(2, 4)),
    *sample(np.ediff1d, X, [0.5, 1.5], 0.3),
    *sample(np.gradient, X, 0.3),
    *sample(np.gradient, normal(5, 2), KNOTS, axis=0, edge_order=2),
    *sample(np.trapezoid, normal(5, 2), KNOTS, axis=0),
    *sample(np.trapezoid, X, dx=0.3),
    *sample(np.interp, POINTS, KNOTS, V),
    *sample(np.interp, 1.7, KNOTS, complex_normal(5)),
    *sample(np.interp, POINTS, KNOTS, V, 0.3, -0.2),
    *sample(np.interp, POINTS, KNOTS, V, period=2.3),
    *sample([np.convolve, np.correlate], Z, complex_normal(6), "same"),
    *sample([np.convolve, np.correlate], V, normal(2)),
    *sample(np.convolve, 0.5, V, "valid"),
    *sample(segments.convolution_window, V, Z, 1, 3),
]
