"""Bottleneck. It gives each value itself, as its running sums round unlike NumPy's."""

from __future__ import annotations

from typing import Any

import bottleneck as bn
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s2s.ir.ties import Count
from s2s.rules import ties
from s2s.rules.confirming import confirmed, matched, vet
from s2s.rules.queries import literal
from s2s.rules.registry import Array, composite

ties.predicate(bn.anynan, bn.allnan, kind=Count.NAN, tied=ties.undefined)
ties.predicate(bn.argpartition, kind=Count.KINK, tied=ties.repeated)
ties.predicate(bn.nanargmin, bn.nanargmax, kind=Count.ORDER, tied=ties.repeated)
ties.predicate(bn.move_argmin, bn.move_argmax, kind=Count.ORDER, tied=ties.repeated)
ties.predicate(bn.rankdata, bn.nanrankdata, bn.move_rank, kind=Count.ORDER, tied=ties.repeated)
ties.PICKING.add(bn.argpartition)
ties.DECIDING.update([bn.nansum, bn.nanmean, bn.move_sum, bn.move_mean, bn.push, bn.replace])


def _require_floats(a: Array) -> None:
    """Integers have no derivative, and for other types Bottleneck follows other conventions."""
    if np.result_type(a) not in (np.dtype(np.float32), np.dtype(np.float64)):
        raise NotImplementedError("Bottleneck has rules for float32 and float64 only")


def _lanes(a: Array, axis: Any) -> Array:
    _require_floats(a)
    return np.ravel(a) if axis is None else np.moveaxis(a, literal(axis), -1)


def _restored(lanes: Array, axis: Any) -> Array:
    return lanes if axis is None else np.moveaxis(lanes, -1, literal(axis))


def _summary(statistic: Any, lanes: Array, least: int, ddof: int) -> Array:
    """A statistic of each lane that has `least` numbers, and a constant for the others."""
    count = np.sum(~np.isnan(lanes), -1)
    is_enough = (count >= least) & (count != ddof if statistic is np.nanvar else count > ddof)
    # NumPy would warn of lanes without numbers.
    found = statistic(np.where(np.expand_dims(is_enough, -1), lanes, 0), -1)
    if statistic is np.nanvar or statistic is np.nanstd:
        ratio = count / np.where(is_enough, count - ddof, 1)  # `move_var` lets it be negative
        found = found * (ratio if statistic is np.nanvar else np.sqrt(ratio))
    return np.where(is_enough, found, 0).astype(lanes.dtype)


def _as_returned(found: Array, fn: Any, *args: Any) -> Array:
    if np.ndim(found) == 0:  # a Python float, even for float32
        return float(matched(np.float64(found), fn, *args))
    return matched(found, fn, *args)


def _moving(statistic: Any, a: Array, window: int, min_count: Any, axis: Any, ddof: int) -> Array:
    lanes = _lanes(a, axis)
    before = np.full((*lanes.shape[:-1], window - 1), np.nan, lanes.dtype)
    windows = sliding_window_view(np.concatenate([before, lanes], -1), window, -1)
    least = window if min_count is None else min_count
    return _restored(_summary(statistic, windows, least, ddof), axis)


def _define(statistic: Any, whole: Any, moving: Any) -> None:
    @composite(whole)
    def reduction(a: Array, axis: Any = None) -> Array:
        return _as_returned(_summary(statistic, _lanes(a, axis), 1, 0), whole, a, axis)

    @composite(moving)
    def move(a: Array, window: int, min_count: Any = None, axis: int = -1) -> Array:
        vet(moving, a, window, min_count, axis)
        found = _moving(statistic, a, window, min_count, axis, 0)
        return matched(found, moving, a, window, min_count, axis)


def _define_spread(statistic: Any, whole: Any, moving: Any) -> None:
    @composite(whole)
    def spread(a: Array, axis: Any = None, ddof: int = 0) -> Array:
        found = _summary(statistic, _lanes(a, axis), max(ddof + 1, 1), ddof)
        return _as_returned(found, whole, a, axis, ddof)

    @composite(moving)
    def move(a: Array, window: int, min_count: Any = None, axis: int = -1, ddof: int = 0) -> Array:
        vet(moving, a, window, min_count, axis, ddof)
        found = _moving(statistic, a, window, min_count, axis, ddof)
        return matched(found, moving, a, window, min_count, axis, ddof)


_define(np.nansum, bn.nansum, bn.move_sum)
_define(np.nanmean, bn.nanmean, bn.move_mean)
_define(np.nanmin, bn.nanmin, bn.move_min)
_define(np.nanmax, bn.nanmax, bn.move_max)
_define(np.nanmedian, bn.nanmedian, bn.move_median)
_define_spread(np.nanvar, bn.nanvar, bn.move_var)
_define_spread(np.nanstd, bn.nanstd, bn.move_std)


@composite(bn.median)
def median(a: Array, axis: Any = None) -> Array:
    lanes = _lanes(a, axis)
    return _as_returned(_summary(np.median, lanes, lanes.shape[-1], 0), bn.median, a, axis)


@composite(bn.ss)
def ss(a: Array, axis: Any = None) -> Array:
    lanes = _lanes(a, axis)
    numbers = np.where(np.isnan(lanes), 0, lanes)
    return _as_returned(np.sum(numbers * numbers, -1), bn.ss, a, axis)


@composite(bn.partition)
def partition(a: Array, kth: int, axis: Any = -1) -> Array:
    _require_floats(a)
    found = np.take_along_axis(a, bn.argpartition(a, kth, axis), literal(axis))
    return confirmed(found, bn.partition, a, kth, axis)


@composite(bn.push)
def push(a: Array, n: Any = None, axis: Any = -1) -> Array:
    lanes = _lanes(a, axis)
    is_number, places = ~np.isnan(lanes), np.arange(lanes.shape[-1])
    sources = np.maximum.accumulate(np.where(is_number, places, 0), -1)
    found = np.take_along_axis(np.where(is_number, lanes, 0), sources, -1)
    found = found if n is None else np.where(places - sources <= n, found, 0)
    return confirmed(_restored(found, axis), bn.push, a, n, axis)


@composite(bn.replace)
def replace(a: Any, old: Any, new: Any) -> Array:
    if not isinstance(a, np.ndarray):
        raise TypeError("works in place so input must be an array, not (e.g.) a list")
    _require_floats(a)
    vet(bn.replace, np.zeros(0, a.dtype), old, new)
    a[...] = np.where((a == a.dtype.type(old)) | (np.isnan(a) & np.isnan(old)), new, a)
    return a
