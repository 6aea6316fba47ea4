import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2s.runtime import arrays
from samples import complex_normal, normal, sample, since, uniform

V, W, M, T = normal(4), normal(4, seed=1), normal(3, 4), normal(2, 3, 4)
Z, EMPTY = complex_normal(3, 4), np.zeros((0, 4))
MASK = np.array([True, False, True, True])
DOUBLE_ONLY = {"single": False}


def written(function, a, *args, **kwargs):
    """Write through a view, so that the array behind it must see the change."""
    whole = a * a
    function(whole[::-1], *args, **kwargs)
    return np.sin(whole)


def subscripted(method, *items):
    return np.r_[items], np.c_[items[0], items[0]], np.r_["0,2,0", items[0], 0:1:3j]


def filled_with(make, values):
    made = make(values.shape, dtype=values.dtype)
    made[...] = values
    return made


def gridded(method, low, high):
    return np.mgrid[low:high:3j, 0:2], np.ogrid[low:high:0.4, low:high:2j], np.mgrid[low:high:3j]


SAMPLES = [
    *sample([np.atleast_1d, np.atleast_2d, np.atleast_3d], 0.5, V, T),
    *sample([np.flip, np.flipud, np.fliplr, np.rot90], M),
    *sample(np.rot90, T, -1, (2, 0), **DOUBLE_ONLY),
    *sample(np.rollaxis, T, 2, 1),
    *sample(np.roll, Z, (1, -2), (0, 1)),
    *sample(np.broadcast_arrays, V, normal(3, 1), 0.5),
    *sample(sliding_window_view, M, (2, 3)),
    *sample(arrays.overlap_add, T, 1),
    *sample(np.tile, Z, (2, 1, 2)),
    *sample(np.tile, M, 2),
    *sample(np.repeat, Z, 2, 0),
    *sample(np.repeat, M, [2, 0, 1, 3], -1),
    *sample(np.resize, V, (2, 5)),
    *sample([np.vstack, np.hstack, np.dstack, np.column_stack], (V, W)),
    *sample([np.vstack, np.hstack, np.column_stack], M, **DOUBLE_ONLY),
    *sample(np.block, [[M, normal(3, 1)], [V, 0.5]]),
    *sample(np.append, M, 0.5),
    *sample(np.append, EMPTY, M, 0, **DOUBLE_ONLY),
    *sample(np.insert, M, 1, normal(3), axis=1),
    *sample(np.insert, V, [3, 1, 1], normal(3)),
    *sample(np.delete, Z, [0, -1], 1),
    *sample([np.split, np.hsplit, np.dsplit], T, [1, 3]),
    *sample([np.array_split, np.vsplit], M, 3),
    *sample(getattr(np, "unstack", None), M, axis=-1),
    *sample([np.diag, np.diagflat], V, -1),
    *sample([np.diag, np.tril, np.triu], Z, 1),
    *sample(np.diagonal, T, -1, 2, 0),
    *sample(np.vander, np.array([0.0, 1.5, -0.7]), 4),
    *sample(np.arange, 0.3, 2.0, 0.4),
    *sample(np.linspace, 0.3, V, 5),
    *sample(np.linspace, V, W, 3, False, True, axis=-1),
    *sample(np.logspace, 0.3, 1.2, 4, base=uniform(2, 3, 2)),
    *sample(np.geomspace, -0.3, uniform(-3, -2, 2), 4),
    *sample(np.meshgrid, V, normal(2), 0.5),
    *sample(np.ndarray, V, via=filled_with),
    *sample(np.fromiter, V, float, via=lambda f, v, dtype: f((x * x for x in v), dtype)),
    *sample([np.ascontiguousarray, np.asfortranarray, np.asarray_chkfinite], M),
    *sample(type(np.r_).__getitem__, V, 0.5, [1.5, 2], via=subscripted),
    *sample(type(np.mgrid).__getitem__, 0.3, 1.4, via=gridded),
    *sample(np.pad, Z, ((1, 0), (2, 1))),
    *sample(np.pad, M, (2, 5), "reflect"),
    *sample(np.pad, M, 1, constant_values=(0.5, 1.5)),
    *sample(np.pad, M, (7, 2), "symmetric", reflect_type="odd", **DOUBLE_ONLY),
    *sample(np.pad, M, 2, "linear_ramp", end_values=0.5, **DOUBLE_ONLY),
    *sample(np.pad, M, 1, "mean", stat_length=2, **DOUBLE_ONLY),
    *sample(arrays.fold_padding, normal(5, 6), (3, 4), 1, "wrap"),
    *sample(np.take, Z, [[5, 1], [1, -2]], 1, mode="wrap"),
    *sample(np.take_along_axis, M, np.array([[0, 2, 2, 1]]), 0),
    *sample(np.compress, MASK, M, 1),
    *sample(np.ndarray.compress, V, MASK),
    *sample(np.extract, MASK, V),
    *sample(np.choose, [0, 2, 1, 0], [V, M, 0.5]),
    *sample(np.choose, [0, 2, 1, 0], M),
    *sample(np.ndarray.choose, MASK.astype(int), V, W, **DOUBLE_ONLY),
    *sample(np.select, [MASK, M > 0], [V, M], 0.5),
    *sample(np.piecewise, V, [V < -0.5, V > 0.5], [np.sin, 0.3, np.exp]),
    *sample(np.trim_zeros, V, via=lambda f, v: f(v * [0, 1, 1, 0])),
    *sample(np.nan_to_num, V, 0.5, via=lambda f, v, c: f(v + [0, np.nan, 0, 0], nan=c)),
    *sample([np.sort, np.sort_complex], M),
    *sample(np.sort, Z, None),
    *sample(np.partition, normal(2, 9), 4),
    *sample(np.partition, M, (2, 5), None, **DOUBLE_ONLY),
    *sample(np.unique, M, return_counts=True),
    *sample(since("2.3", np.unique), M, axis=0, sorted=True, **DOUBLE_ONLY),
    *sample([np.unique_all, np.unique_counts, np.unique_inverse], V, **DOUBLE_ONLY),
    *sample([np.union1d, np.setdiff1d, np.setxor1d], V, W, **DOUBLE_ONLY),
    *sample(np.ndarray.sort, M, 0, via=written),
    *sample(np.ndarray.partition, V, 1, via=written),
    *sample(np.copyto, M, V, where=MASK, via=written),
    *sample([np.put, np.ndarray.put], M, [1, -2, 1], normal(2), via=written),
    *sample([np.putmask, np.place], M, M > 0, normal(5), via=written),
    *sample(np.put_along_axis, M, np.array([[0], [3], [1]]), normal(3, 1), 1, via=written),
    *sample(np.fill_diagonal, M, normal(2), via=written),
    *sample(np.where, V, via=lambda f, v: v[f(v > 0)]),
    *sample(np.diag_indices, M, via=lambda f, m: m[f(3)]),
    *sample(np.diag_indices_from, normal(3, 3), via=lambda f, m: m[f(m)]),
    *sample(np.ix_, M, via=lambda f, m: m[f([2, 0, 2], MASK)]),
    *sample(np.ndindex, M, via=lambda f, m: sum(m[i, j] ** j for i, j in f(m.shape))),
    *sample(np.ndenumerate, M, via=lambda f, m: sum(x**j for (_, j), x in f(m))),
]
