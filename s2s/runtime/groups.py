"""The helpers that sort entries into groups: for `ufunc.at`, `ufunc.reduceat` and histograms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def slot_labels(shape: tuple[int, ...], index: Any) -> Any:
    """For each entry of `a[index]`, flattened, the last one that is the same entry of `a`."""
    labels = np.empty(shape, np.intp)
    picked = np.shape(labels[index])
    labels[index] = np.arange(math.prod(picked)).reshape(picked)
    return np.ravel(labels[index])


def segment_tails(indices: Any, length: int) -> Any:
    """The positions that `reduceat` combines with those at `indices`, and the segment of each."""
    counts = np.maximum(np.diff(indices, append=length) - 1, 0)
    labels = np.repeat(np.arange(len(indices)), counts)
    return np.arange(len(labels)) + (indices + 1 - np.cumsum(counts) + counts)[labels], labels


def rounds(labels: Any) -> Any:
    """Deal positions into rounds in which no label repeats: their order, and the rounds' bounds."""
    order = np.argsort(labels, kind="stable")
    turns = np.empty(len(labels), np.intp)
    turns[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.argsort(turns, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(turns))])


def group_extremes(starts: Any, values: Any, labels: Any, ufunc: Any) -> Any:
    """The largest or smallest of each start and the values that have its position as label."""
    result = np.array(starts)
    ufunc.at(result, labels, values)
    return result


def bin_numbers(sample: Any, edges: Any) -> Any:
    """The bin of each value, or the number of bins if it is in none. The last bin is closed."""
    count = len(edges) - 1
    bins, missed = np.zeros(len(sample), np.intp), slice(None)
    if len(sample) > 1000 and count > 0:  # edges are mostly even, and a search is slow
        with np.errstate(all="ignore"):
            low, high = np.float64(edges[0]), np.float64(edges[-1])
            bins = ((sample - low) * (count / (high - low))).astype(np.intp).clip(0, count - 1)
        missed = ~((edges.take(bins) <= sample) & (sample < edges[1:].take(bins)))
    rest = sample[missed]
    found = np.searchsorted(edges, rest, "right") - 1 - (rest == edges[-1])
    bins[missed] = np.where(found < 0, count, found)
    return bins


def estimated_bins(sample: Any, rule: str, bounds: Any) -> int:
    """How many bins one of NumPy's estimators chooses."""
    return len(np.histogram_bin_edges(sample, rule, bounds)) - 1
