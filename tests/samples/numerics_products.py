import numpy as np

from s2s.runtime import elementary
from samples import complex_normal, normal, sample

A, B, T, Z = normal(2, 3), normal(3, 2), normal(2, 3, 4), complex_normal(3)

SAMPLES = [
    *sample(np.tensordot, T, complex_normal(4, 5, 2), ([2, 0], [0, -1])),
    *sample(np.tensordot, A, A),
    *sample(np.dot, A, T),
    *sample([np.inner, np.kron, np.cross, np.vecdot, elementary.cross_product], Z, A),
    *sample(np.cross, B, normal(2), axisa=0, axisc=0),
    *sample(getattr(np, "matvec", None), A, complex_normal(4, 3)),
    *sample(getattr(np, "vecmat", None), Z, T),
    *sample(np.trace, A),
    *sample(np.trace, T, 1, 2, 0, complex),
]
