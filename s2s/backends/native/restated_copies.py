"""Restatements of the functions that only copy entries: padding, tiling and repeating."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.backends.native.restatements import check, restates
from s2s.rules.numpy.along import as_tuple, with_length
from s2s.rules.numpy.padding import ends_of
from s2s.rules.queries import along, literal
from s2s.runtime.arrays import fold_padding


def _widths(pad_width: Any, axis: int) -> tuple[int, int]:
    before, after = ends_of(pad_width, axis)
    check(before >= 0 and after >= 0)
    return before, after


def _sources(length: int, before: int, after: int, mode: str) -> Any:
    """For each entry of a padded axis, the entry that it copies."""
    check(length > 0)
    places = np.arange(before + length + after) - before
    if mode == "edge":
        return np.minimum(np.maximum(places, 0), length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length if mode == "symmetric" else max(2 * length - 2, 1)
    phase = places % period
    return np.where(phase < length, phase, period - phase - int(mode == "symmetric"))


@restates(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant") -> Any:
    widths = [_widths(pad_width, axis) for axis in range(array.ndim)]
    if literal(mode) == "constant":
        axes = list(zip(array.shape, widths, strict=True))
        found = np.zeros(tuple([before + n + after for n, (before, after) in axes]), array.dtype)
        found[tuple([slice(before, before + n) for n, (before, _) in axes])] = array
        return found
    for axis, (before, after) in enumerate(widths):
        array = array[along(axis, _sources(array.shape[axis], before, after, mode))]
    return array


@restates(fold_padding)
def _fold_padding(g: Any, shape: Any, pad_width: Any, mode: str) -> Any:
    for axis in range(g.ndim):
        before, after = _widths(pad_width, axis)
        folded = np.zeros(with_length(g.shape, axis, shape[axis]), g.dtype)
        np.add.at(folded, along(axis, _sources(shape[axis], before, after, literal(mode))), g)
        g = folded
    return g


@restates(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = as_tuple(reps)
    found = np.asarray(A)[(None,) * max(len(counts) - np.ndim(A), 0) + (...,)]
    for axis, count in enumerate(counts, found.ndim - len(counts)):
        check(count >= 0)
        length = found.shape[axis]
        found = found[along(axis, np.arange(count * length) % max(length, 1))]
    return found


@restates(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if np.ndim(repeats) or np.result_type(repeats).kind != "i":
        raise NotImplementedError
    check(repeats > 0)
    source, k = (np.ravel(a), 0) if axis is None else (a, literal(axis) % a.ndim)
    return source[along(k, np.arange(repeats * source.shape[k]) // repeats)]
