import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from samples import sample, uniform

# SciPy 1.13 searches only graphs whose indices have 32 bits.
STARTS, ENDS = np.array([[0, 1, 2, 3, 0, 4, 2], [1, 2, 3, 4, 3, 1, 1]], np.int32)
LENGTHS = uniform(0.5, 2, 7)
DYNAMIC = {"static": None, "single": False}
FIRST = DYNAMIC | {"second": False}
PATHS = [csgraph.dijkstra, csgraph.bellman_ford, csgraph.johnson, csgraph.floyd_warshall]


def graph(lengths):
    return sparse.csr_array((lengths, (STARTS, ENDS)), shape=(6, 6))  # node 5 has no edges


def finite(distances):
    return np.where(np.isfinite(distances), distances, 0.0) ** 2


def symmetric(find, lengths):
    dense = graph(lengths).toarray()
    return finite(find(dense + dense.T, "auto", False, True)[0])


def from_the_nearest(find, lengths):
    return finite(find(graph(lengths), indices=[0, 4], min_only=True, limit=2.5))


SAMPLES = [
    *sample(PATHS, LENGTHS, via=lambda f, a: finite(f(graph(a))), **FIRST),
    *sample(csgraph.shortest_path, LENGTHS, via=symmetric, **DYNAMIC),
    *sample(csgraph.dijkstra, LENGTHS, via=from_the_nearest, **FIRST),
    *sample(csgraph.dijkstra, LENGTHS, via=lambda f, a: finite(f(graph(a), False, 2)), **FIRST),
    *sample(
        csgraph.minimum_spanning_tree, LENGTHS, via=lambda f, a: f(graph(a)).toarray(), **FIRST
    ),
    *sample(csgraph.connected_components, LENGTHS, via=lambda f, a: a * f(graph(a))[0], **FIRST),
]
