"""`scipy.ndimage`: sums and moments over labelled regions."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

from s2s.rules.registry import Array, composite, optional


def _groups(shape: Any, labels: Array, index: Array) -> tuple[Array, Array, Array]:
    """The distinct labels that are asked for, and for each entry its place there, if it has one."""
    wanted, labels = np.unique(index), np.ravel(np.broadcast_to(labels, shape))
    places = np.minimum(np.searchsorted(wanted, labels), len(wanted) - 1)
    return wanted, places, wanted[places] == labels


@composite(ndimage.sum_labels, optional(ndimage, "sum"))
def sum_labels(input: Array, labels: Array = None, index: Array = None) -> Array:
    if labels is None:
        return np.sum(input)
    if index is None or np.ndim(index) == 0:
        return np.sum(np.where(labels > 0 if index is None else labels == index, input, 0))
    wanted, places, is_wanted = _groups(input.shape, labels, index)
    sums = np.bincount(np.where(is_wanted, places, len(wanted)), np.ravel(input), len(wanted) + 1)
    return sums[np.searchsorted(wanted, index)]


@composite(ndimage.mean)
def mean(input: Array, labels: Array = None, index: Array = None) -> Array:
    return sum_labels(input, labels, index) / sum_labels(np.ones(input.shape), labels, index)


@composite(ndimage.variance)
def variance(input: Array, labels: Array = None, index: Array = None) -> Array:
    if labels is None or index is None or np.ndim(index) == 0:
        return mean((input - mean(input, labels, index)) ** 2, labels, index)
    wanted, places, _ = _groups(input.shape, labels, index)
    centres = mean(input, labels, wanted)[places].reshape(input.shape)
    return mean((input - centres) ** 2, labels, index)
