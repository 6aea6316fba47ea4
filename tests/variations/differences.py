"""Slopes by finite differences, with bounds on their errors, and where they can be trusted."""

import copy
from typing import NamedTuple

import numpy as np
from checking import flat, leaves

from s2s.driver.runner import nested

MOST_PARTIALS = 61
"""The entries of a larger operand move in so many groups. A prime keeps neighbours apart."""


class Slopes(NamedTuple):
    """For each entry of a result: its slope, the error of that, and whether it is smooth."""

    value: np.ndarray
    error: np.ndarray
    is_smooth: np.ndarray


def largest(array):
    return np.max(np.abs(array), initial=0.0, where=np.isfinite(array))


def is_huge(direction):
    return largest(flat(direction)) > 1e6


def fresh(value):
    """A copy in which arrays keep their strides, as they do not in `deepcopy`."""
    if type(value) in (tuple, list):
        return type(value)(map(fresh, value))
    if type(value) is np.ndarray and value.size and not value.flags.forc:
        reach = [(n - 1) * step for n, step in zip(value.shape, value.strides, strict=True)]
        memory = np.zeros(sum(map(abs, reach)) // value.itemsize + 1, value.dtype)
        start = -sum(min(r, 0) for r in reach) // value.itemsize
        result = np.ndarray(value.shape, value.dtype, memory, start * value.itemsize, value.strides)
        result[...] = value
        return result
    return copy.deepcopy(value)


def moved(args, direction, step):
    tree, shifted = nested(fresh(args)), []
    for leaf, change in zip(tree.leaves, direction, strict=True):
        if isinstance(leaf, np.ndarray):
            leaf += step * change
            shifted.append(leaf)
        else:
            shifted.append(type(leaf)(leaf + step * change))
    return tree.rebuilt(shifted, keep=True)


def slopes(function, args, direction, eps):
    """Compares one-sided differences of the second order, from both sides and with two steps."""
    centre = leaves(function(*fresh(args)))
    middle = flat(centre).astype(complex)

    def change(step):
        try:
            found = leaves(function(*moved(args, direction, step)))
        except Exception:  # the edge of the domain
            found = []
        if list(map(np.shape, found)) != list(map(np.shape, centre)):
            return np.full(middle.shape, np.nan)
        return flat(found) - middle

    large = eps**0.27
    steps = np.array([large, -large, large / 3.7, -large / 3.7])
    sided = np.array([(4 * change(h) - change(2 * h)) / (2 * h) for h in steps])
    value = (sided[2] + sided[3]) / 2
    spread = np.max(np.abs(sided - value), axis=0)
    # An entry may be the small difference of terms as large as the other entries.
    sizes = flat([np.full(np.size(part), largest(part)) for part in centre])
    rounding = 30 * eps * sizes / steps[2]
    # Beside much larger entries, that would pass one that the steps do not resolve, as sin(1e150).
    noise = np.minimum(rounding, 1e4 * eps * np.maximum(np.abs(middle), 1) / steps[2])
    if is_huge(direction):  # and so it would a small ripple, as that of sinc
        noise = 0.0
    is_smooth = np.isfinite(spread) & (spread <= min(30 * large, 0.02) * np.abs(value) + noise)
    if is_huge(direction):  # or a phase that wraps round, beside a large real part
        is_smooth &= np.ptp(sided.imag, axis=0) <= 0.04 * np.abs(value.imag)
    # Near a stationary point the slope is less than the differences' own error, which shrinks.
    coarse, fine = (np.max(np.abs(pair), axis=0) for pair in (sided[:2], sided[2:]))
    is_smooth |= (fine < coarse / 10) & (coarse < 1e9 * noise)
    if np.any(is_flat := value == 0):  # it may be a stair of a narrow type inside the function
        is_smooth &= ~is_flat | (np.abs(change(0.01) - change(-0.01)) <= noise)
    if len(centre) > 1 and np.isnan(middle).any() and not np.isnan(flat(leaves(args))).any():
        is_smooth &= ~is_flat  # a routine that fails leaves its other results at their first guess
    return Slopes(value, 4 * spread + rounding, is_smooth)


def is_differentiable(function, args, direction, eps, along):
    """For each entry, whether its partial derivatives exist and add up to the slope of a line.

    The median of three equal numbers is smooth along every line, and has no derivative. Among
    more ties the sum may be right by chance, so a line on which all entries rise is tried too.
    """
    rising = [np.abs(np.flip(part)).astype(np.result_type(part)) for part in direction]
    found = _adds_up(function, args, direction, eps, along)
    if not _has_ties(args):
        return found
    return found & _adds_up(function, args, rising, eps, slopes(function, args, rising, eps))


def _has_ties(args):
    entries = flat(leaves(args))
    return len(np.unique(entries)) < len(entries)


def _adds_up(function, args, direction, eps, along):
    total, error, is_smooth = 0.0, along.error, along.is_smooth
    for k, part in enumerate(direction):
        groups = np.arange(np.size(part)).reshape(np.shape(part)) % MOST_PARTIALS
        for group in range(min(np.size(part), MOST_PARTIALS)):
            axis = [np.zeros_like(other) for other in direction]
            axis[k][...] = np.where(groups == group, part, 0)
            partial = slopes(function, args, [a[()] for a in axis], eps)
            total, error = total + partial.value, error + partial.error
            is_smooth = is_smooth & partial.is_smooth
    return is_smooth & (np.abs(total - along.value) <= error + 1e-6 * np.abs(along.value))
