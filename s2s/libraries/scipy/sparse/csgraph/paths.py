"""`scipy.sparse.csgraph`. Compiled code picks the edges, and their lengths are added up again."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.primitive import Function
from s2s.libraries.scipy.sparse.patterns import attach, complete, on_complete
from s2s.libraries.scipy.sparse.provenance import built, entries, keys_of, placed
from s2s.libraries.scipy.sparse.structure import from_source, if_veiled
from s2s.rules.registry import Array
from s2s.runtime.helpers import detach

_PATH_OPTIONS = {
    csgraph.shortest_path: "method directed return_predecessors unweighted overwrite indices",
    csgraph.dijkstra: "directed indices return_predecessors unweighted limit min_only",
    csgraph.bellman_ford: "directed indices return_predecessors unweighted",
    csgraph.johnson: "directed indices return_predecessors unweighted",
    csgraph.floyd_warshall: "directed return_predecessors unweighted overwrite",
}


def _edges(level: Level, graph: Any) -> tuple[Array, Array]:
    """The sorted keys of the edges, and their lengths."""
    if sparse.issparse(graph):
        keys, lengths = entries(level, complete(level, graph))
        is_edge = np.isin(keys, placed(graph)[0])  # as in a dense graph, a dropped zero is none
        return keys[is_edge], level.call(np.compress, is_edge, lengths)
    if np.ma.isMaskedArray(graph):
        raise NotImplementedError("its graph is a masked array. Pass a dense or a sparse one")
    dense = as_array(level, graph)
    keys = np.flatnonzero(np.isfinite(dense) & (dense != 0))
    return keys, level.call(np.take, dense, keys)


def _shorter(lengths: Array, forth: Array, back: Array) -> Array:
    padded = np.append(lengths, np.inf)
    return np.minimum(padded[forth], padded[back])


def _lengths(level: Level, graph: Any, starts: Array, ends: Array, directed: bool) -> Array:
    """The length of each step. In an undirected graph it is the less of two entries."""
    keys, lengths = _edges(level, graph)

    def places(*coords: Array) -> Array:
        wanted = keys_of(coords, np.shape(graph))
        return np.where(np.isin(wanted, keys), np.searchsorted(keys, wanted), len(keys))

    forth = places(starts, ends)
    return level.call(_shorter, lengths, forth, forth if directed else places(ends, starts))


def _from_the_roots(steps: Array, reached: Array, parents: Array, size: int) -> Array:
    """Sums along the branches of a forest, over twice as many steps in each round."""
    totals, above = np.zeros(size + 1), np.full(size + 1, size)
    totals[reached], above[reached] = steps, parents
    reach = 1
    while reach <= size and np.any(above != size):  # negative lengths can leave a cycle
        reach *= 2
        totals = totals + totals[above]
        above = above[above]
    return totals[:size]


def _following(plain: Array, totals: Array) -> Array:
    return plain + np.reshape(totals - detach(totals), plain.shape)


@replaces(*_PATH_OPTIONS)
def shortest_paths(level: Level, fn: Function, /, csgraph: Any, *args: Any, **kwargs: Any) -> Any:
    options = dict(zip(_PATH_OPTIONS[fn].split(), args, strict=False), **kwargs)
    if options.get("overwrite"):
        raise NotImplementedError("it is differentiated only without `overwrite`")
    distances, before, *rest = fn(csgraph, **options | {"return_predecessors": True})
    reached = np.flatnonzero(before >= 0)
    if reached.size and not options.get("unweighted"):
        starts, ends = before.flat[reached], reached % before.shape[-1]
        steps = _lengths(level, csgraph, starts, ends, options.get("directed", True))
        totals = level.call(_from_the_roots, steps, reached, reached - ends + starts, before.size)
        if not np.allclose(totals[reached], distances.flat[reached], 1e-6, 1e-9 * abs(steps).max()):
            raise NotImplementedError(
                "its graph has a negative cycle, or repeats an edge and needs `sum_duplicates`"
            )
        distances = level.call(_following, distances, totals)
    return (distances, before, *rest) if options.get("return_predecessors") else distances


@replaces(csgraph.minimum_spanning_tree)
def spanning_tree(level: Level, fn: Function, /, csgraph: Any, overwrite: bool = False) -> Any:
    if overwrite:
        raise NotImplementedError("it is differentiated only without `overwrite`")
    tree = fn(csgraph)
    if not _edges(level, csgraph)[1].all():
        raise NotImplementedError("an edge has length 0, and SciPy drops it from the tree")
    found = tree.tocoo()
    order = np.argsort(keys := keys_of(found.coords, tree.shape))
    lengths = _lengths(level, csgraph, found.row[order], found.col[order], directed=False)
    if not np.allclose(lengths, found.data[order], 1e-6, 0):
        raise NotImplementedError("its graph repeats an edge. Call `sum_duplicates` first")
    return attach(
        level, tree, built(level, tree, keys[order], as_array(level, lengths, tree.dtype))
    )


@replaces(
    *(csgraph.connected_components, csgraph.breadth_first_order, csgraph.depth_first_order),
    *(csgraph.reverse_cuthill_mckee, csgraph.structural_rank, csgraph.maximum_bipartite_matching),
)
def searched(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A question about which edges exist. Its answer is whole numbers."""
    return fn(*args, **kwargs)


def _laplacian(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    makes_a_matrix = kwargs.get("copy", True) and kwargs.get("form", "array") == "array"
    return (on_complete(from_source) if makes_a_matrix else from_source)(level, fn, *args, **kwargs)


if_veiled([csgraph.laplacian], _laplacian)
