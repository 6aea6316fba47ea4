"""Lists that may turn out empty, so that no item tells their rank or dtype."""

import numpy as np


def no_rows_have_no_columns(x):
    rows = [(v, v * v) for v in x if v > 5]
    return x[0] * len(list(zip(*rows))) + x[1] * x[2]


def no_rows_make_a_vector(x):
    rows = [(v, v * v) for v in x if v > 5]
    return x[1] * np.array(rows).ndim + x[2] ** 2 * np.array(rows).shape[-1]


def no_arrays_make_a_vector(x):
    chosen = [x * v for v in x if v > 5]
    return x[0] ** 2 * np.asarray(chosen).ndim + np.sum(np.sum(chosen, axis=0) + x[1])


def no_arrays_after_a_write(x):
    x *= 2
    return no_arrays_make_a_vector(x) + no_rows_make_a_vector(x)


def no_ints_make_floats(x):
    places = [k for k in range(len(x)) if x[k] > 5]
    joined, appended = np.concatenate([places, [1, 2]]), np.append(np.asarray(places), 1)
    joined[0], appended[0] = x[0] * 3.3, x[1] * 3.3
    return joined @ x[2:] + appended[0] ** 2


def no_ints_inside_a_sequence(x):
    places = [k for k in range(len(x)) if x[k] > 5]
    joined = np.concatenate([places, np.arange(2)])
    nested = np.append(np.array([[places], [places]]), 1)
    joined[0], nested[0] = x[0] * 3.3, x[1] * 3.3
    return joined @ x[2:] + nested[0] ** 2


def no_ints_are_still_indices(x):
    places = [k for k in range(len(x)) if x[k] > 5]
    picked = np.take(x, places)
    counted = np.bincount(places, picked, len(x)) @ x + np.repeat(picked, places).sum()
    return counted + np.delete(x, places) @ np.insert(x, places, 1.0)


def some_ints_after_a_write(x):
    x *= 2
    places = np.array([k for k in range(len(x)) if x[k] > 1])
    return np.prod(x[places]) + np.sum(x[np.array([v > 2 for v in x])] ** 2)


def some_arrays_make_a_matrix(x):
    chosen = np.array([x * v for v in x if v > 1])
    return np.trace(chosen.T @ chosen)
