import numpy as np
from numpy.lib.stride_tricks import as_strided

from samples import complex_normal, normal, sample, since

V, M, T = normal(4), normal(3, 4), normal(2, 3, 4)
FIRST_ORDER = {"second": False, "single": False}


def kinked(x, y=1.0):
    return x * y if x > 0 else np.sin(1.0 * x) + y


def flat_accesses(_, a):
    b = (a * a).T
    b.flat[::5] = a.flat[[-1, 2]]
    b.flat[1] += a.flat[3]
    return b, sum(x * x for x in b.flat)


def updated(nditer, a, v):
    b, carried = (a * a).T.copy("F"), 1.0
    with nditer([b, v[:3]], ["multi_index"], [["readwrite"], ["readonly"]]) as entries:
        for x, y in entries:
            carried = np.sin(carried * x) + entries.multi_index[0]
            x[...] = carried * y
    return b


def allocated(nditer, a, v):
    entries = nditer([a, v, None], ["f_index"])
    for x, y, product in entries:
        product[...] = x * y * entries.index
    return entries.operands[2]


def written_through(view, a, dtype):
    b = a * a
    view(b, dtype)[0] *= 3.0
    return b, view(np.sin(b), dtype)


def strided(as_strided, v):
    w = v * v
    return np.sin(as_strided(w, (len(w) - 1, 2), (w.itemsize, w.strides[0])))


VECTORIZED = np.vectorize(kinked)
SAMPLES = [
    *sample(np.flatiter, M, via=flat_accesses, second=False),
    *sample(np.nditer, M, V, via=updated, static=None, **FIRST_ORDER),
    *sample(np.nditer, M, via=lambda f, m: sum(x * x for x in f(m)), **FIRST_ORDER),
    *sample(np.fromfunction, 0.5, via=lambda f, c: f(lambda i, j: np.sin(c * i + j), (2, 3))),
    *sample(np.apply_along_axis, np.cumsum, 1, T, **FIRST_ORDER),
    *sample(np.apply_along_axis, lambda lane, c: lane @ lane * c, 0, M, 0.5),
    *sample(np.apply_over_axes, np.sum, T, (0, 2), **FIRST_ORDER),
    *sample(np.vectorize, V, 0.5, via=lambda f, v, c: f(kinked)(v, y=c)),
    *sample(np.vectorize.__call__, M, V, via=lambda f, m, v: VECTORIZED(m, v), **FIRST_ORDER),
    *sample(
        np.vectorize,
        M,
        V,
        via=lambda f, m, v: f(np.dot, signature="(n),(n)->()")(m, v),
        **FIRST_ORDER,
    ),
    *sample(np.nditer, M, V, via=allocated, static=None, **FIRST_ORDER),
    *sample(np.broadcast, M, V, via=lambda f, m, v: sum(a * b for a, b in f(m, v)), **FIRST_ORDER),
    *sample(since("2.1", np.reshape), M.T, (2, -1), "A", copy=True, **FIRST_ORDER),
    *sample(np.require, M, np.float64, ["F", "W"], **FIRST_ORDER),
    *sample(np.ndarray.view, M, complex, via=written_through, static=None, single=False),
    *sample(np.ndarray.view, complex_normal(2, 3), float, single=False),
    *sample(np.ndarray.view, M, float, via=written_through, **FIRST_ORDER),
    *sample(as_strided, V, via=strided, static=None),
]
