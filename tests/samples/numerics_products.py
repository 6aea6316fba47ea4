import numpy as np

from s2s.runtime import contractions, elementary
from samples import before, complex_normal, normal, sample

A, B, T, Z = normal(2, 3), normal(3, 2), normal(2, 3, 4), complex_normal(3)


def with_diagonal_added(einsum, a, v):
    a = a.copy()
    einsum("ii->i", a)[:] += v
    return a


SAMPLES = [
    *sample(np.tensordot, T, complex_normal(4, 5, 2), ([2, 0], [0, -1])),
    *sample(np.tensordot, A, A),
    *sample(np.dot, A, T),
    *sample([np.inner, np.kron, np.cross, np.vecdot, elementary.cross_product], Z, A),
    *sample(before("2.5", np.cross), B, normal(2), axisa=0, axisc=0),
    *sample(getattr(np, "matvec", None), A, complex_normal(4, 3)),
    *sample(getattr(np, "vecmat", None), Z, T),
    *sample(np.einsum, "ij,jk", A, complex_normal(3, 2)),
    *sample(np.einsum, "...j,j...->...", T[:, :, :3], normal(3, 1)),
    *sample(np.einsum, "bij,i,bk->kb", T, Z, A, optimize=True),
    *sample(np.einsum, "iij,j->j", normal(3, 3, 2), normal(1)),
    *sample(np.einsum, "ii", normal(3, 3)),
    *sample(np.einsum, "iji->ji", normal(3, 2, 3)),
    *sample(np.einsum, ",ij->i", 0.5, A, dtype=complex),
    *sample(np.einsum, A, B, via=lambda f, a, b: f(a, [0, 1], b, [1, 2], [2, 0])),
    *sample(np.einsum, normal(3, 3), normal(3), via=with_diagonal_added),
    *sample(contractions.refitted, normal(1, 3), (2, 1)),
    *sample(contractions.diagonal_view, normal(2, 3, 2), 0, 0, 2),
    *sample(np.trace, A),
    *sample(np.trace, T, 1, 2, 0, complex),
]
