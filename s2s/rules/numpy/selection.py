"""Picking entries by index, by mask or by condition."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.rules.confirming import (
    vet,
)
from s2s.rules.numpy.along import (
    as_array,
    as_operand,
    as_positions,
    in_c_order,
    in_mode,
    lined_up,
    mode_name,
)
from s2s.rules.numpy.joining import array_and_axis
from s2s.rules.queries import along, distinct_axes, is_fixed
from s2s.rules.registry import Array, Axes, composite


def as_mask(condition: Array) -> Array:
    return condition if np.result_type(condition) == np.bool_ else condition != 0


@composite(np.take)
def take(a: Array, indices: Array, axis: Any = None, *, mode: str = "raise") -> Array:
    a, axis = array_and_axis(a, axis)
    picked = a[along(axis, in_mode(as_positions(indices), np.shape(a)[axis], mode))]
    return picked.copy() if np.ndim(picked) and not np.ndim(indices) else in_c_order(picked)


def lane_index(shape: Any, indices: Array, axis: int) -> tuple[Array, ...]:
    """The index that applies `indices` to each lane along `axis` of an array of `shape`."""
    rank = len(shape)
    if np.result_type(indices).kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if np.ndim(indices) != rank:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        [indices if k == axis else lined_up(np.arange(shape[k]), k, rank) for k in range(rank)]
    )


@composite(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: Any = -1) -> Array:
    arr, axis = array_and_axis(arr, axis)
    return arr[lane_index(np.shape(arr), indices, axis)]


@composite(np.compress)
def compress(condition: Array, a: Array, axis: Any = None) -> Array:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis)


@composite(np.ndarray.compress)
def compress_method(a: Array, /, condition: Array, axis: Any = None) -> Array:
    return np.compress(condition, a, axis)


@composite(np.extract)
def extract(condition: Array, arr: Array) -> Array:
    return np.take(arr, np.flatnonzero(condition))


def _listed(items: Any) -> list[Array]:
    return [as_operand(item) for item in items]


@composite(np.choose)
def choose(a: Array, choices: Any, *, mode: str = "raise") -> Array:
    which = in_mode(as_positions(a), len(choices), mode)
    if mode_name(mode) == "raise" and np.any((which < 0) | (which >= len(choices))):
        raise ValueError("invalid entry in choice array")
    if is_fixed(choices):
        if any([isinstance(choice, str) for choice in choices]):
            raise NotImplementedError("it makes text of the numbers among its choices")
        options = _listed(choices)
        result = np.zeros((), np.result_type(*options))
        for k, option in enumerate(options):
            result = np.where(which == k, option, result)
        return result if np.ndim(result) else result[()]
    table = np.asarray(choices)
    rank = np.ndim(table) - 1
    return table[(which, *[lined_up(np.arange(table.shape[k + 1]), k, rank) for k in range(rank)])]


@composite(np.ndarray.choose)
def choose_method(a: Array, /, *choices: Any, mode: Any = "raise") -> Array:
    return np.choose(a, choices[0] if len(choices) == 1 else choices, mode=mode)


@composite(np.select)
def select(condlist: Any, choicelist: Any, default: Array = 0) -> Array:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if len(condlist) == 0:
        raise ValueError("select with an empty condition list is not possible")
    conditions, choices = _listed(condlist), _listed(choicelist)
    kinds = choices if is_fixed(choices) else [choices[0]]
    result = np.asarray(default, np.result_type(*kinds, default))
    for k in reversed(range(len(conditions))):
        if np.result_type(conditions[k]) != np.bool_:
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        result = np.where(conditions[k], choices[k], result)
    return result


@composite(np.piecewise)
def piecewise(x: Array, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    x, conditions = as_array(x), np.array(condlist, bool)
    if np.ndim(conditions) <= np.ndim(x):
        conditions = conditions[None]
    if not 0 <= len(funclist) - len(conditions) <= 1:
        raise ValueError("there must be as many functions as conditions, or one more")
    y = np.zeros_like(x)
    for k, function in enumerate(funclist):
        chosen = conditions[k] if k < len(conditions) else ~np.any(conditions, axis=0)
        if not callable(function):
            y[chosen] = function
        elif np.any(chosen):
            y[chosen] = function(x[chosen], *args, **kw)
    return y


@composite(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Axes = None) -> Any:
    ends = trim.lower()
    if ends not in ("fb", "bf", "f", "b") or np.ndim(filt) > 1:
        vet(np.trim_zeros, filt, trim)  # what it takes depends on the version
    places = np.nonzero(np.asarray(filt))
    axes, spans = distinct_axes(axis, len(places)), []
    for k, found in enumerate(places):
        start, stop = 0, np.shape(filt)[k]
        if k in axes and len(found) == 0 and ("f" in ends or "b" in ends):
            stop = 0
        elif k in axes:
            start = int(np.min(found)) if "f" in ends else start
            stop = int(np.max(found)) + 1 if "b" in ends else stop
        spans.append(slice(start, stop))
    return filt[spans[0] if len(spans) == 1 else tuple(spans)]
