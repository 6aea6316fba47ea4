"""`scipy.stats`: summaries of a sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special, stats

from s2s.rules.confirming import (
    declined,
    is_extreme,
    refuse,
    turn_down,
    vet,
)
from s2s.rules.core.reductions import count_of
from s2s.rules.registry import Array, Axes, composite, constant, observed
from s2s.runtime.distributions import nan_unless
from s2s.runtime.helpers import quiet_div

constant(stats.rankdata)


class Sample:
    """Means along an axis, which leave NaNs out or not as a `nan_policy` says."""

    def __init__(self, a: Array, axis: Axes, nan_policy: str, keepdims: bool) -> None:
        if nan_policy not in ("propagate", "omit", "raise"):
            raise ValueError("nan_policy must be one of 'propagate', 'omit' and 'raise'")
        if isinstance(axis, tuple) and not axis:
            raise NotImplementedError("`axis` names no axis")
        if nan_policy == "omit" and np.iscomplexobj(a):
            refuse("a summary with `nan_policy='omit'` has a rule only for real samples.")
        if nan_policy == "raise" and np.any(np.isnan(a)):
            raise ValueError("The input contains nan values")
        self.values, self.axis, self.keepdims = np.atleast_1d(a), axis, keepdims
        self.present = np.logical_not(np.isnan(self.values)) if nan_policy == "omit" else None

    def mean(self, terms: Array, weights: Array = None) -> Array:
        """It keeps the axes, until `finished`."""
        if weights is None and self.present is None:
            return np.mean(terms, axis=self.axis, keepdims=True)
        weights = np.ones_like(terms) if weights is None else weights + np.zeros_like(terms)
        kept = True if self.present is None else self.present & np.logical_not(np.isnan(weights))
        total = np.sum(weights * terms, axis=self.axis, keepdims=True, where=kept)
        return total / np.sum(weights, axis=self.axis, keepdims=True, where=kept)

    def count(self) -> Array:
        if self.present is None:
            return count_of(self.values, self.axis)
        ones = np.ones_like(self.values * 1.0)
        return np.sum(ones, axis=self.axis, keepdims=True, where=self.present)

    def moment(self, order: Array) -> Array:
        return self.mean((self.values - self.mean(self.values)) ** order)

    def deviation(self, ddof: int) -> Array:
        gaps = self.values - self.mean(self.values)
        squares = np.real(gaps * np.conj(gaps)) if np.iscomplexobj(gaps) else gaps**2
        return np.sqrt(self.mean(squares) * quiet_div(self.count(), self.count() - ddof))

    def standardised_moment(self, order: int) -> Array:
        """NaN where the variance is lost in rounding."""
        variance = self.moment(2)
        floor = (np.finfo(variance.dtype).eps * self.mean(self.values)) ** 2
        return self.moment(order) / nan_unless(variance > floor, variance) ** (order / 2)

    def finished(self, result: Array) -> Array:
        return result if self.keepdims else np.squeeze(result, axis=self.axis)[()]


_WIDENS_SEM = bool(observed(stats.sem, np.ones(3, np.float32)).dtype == np.float64)  # SciPy 1.13


@composite(stats.sem)
def sem(
    a: Array,
    axis: Axes = 0,
    ddof: int = 1,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    sample = Sample(a, axis, nan_policy, keepdims)
    root = np.sqrt(sample.count()) if _WIDENS_SEM else sample.count() ** 0.5
    return sample.finished(sample.deviation(ddof) / root)


@composite(stats.variation)
def variation(
    a: Array,
    axis: Axes = 0,
    nan_policy: str = "propagate",
    ddof: int = 0,
    *,
    keepdims: bool = False,
) -> Array:
    sample = Sample(a, axis, nan_policy, keepdims)
    return sample.finished(quiet_div(sample.deviation(ddof), sample.mean(a)))


@composite(stats.zmap)
def zmap(
    scores: Array, compare: Array, axis: Axes = 0, ddof: int = 0, nan_policy: str = "propagate"
) -> Array:
    sample = Sample(compare, axis, nan_policy, True)
    found = quiet_div(scores - sample.mean(compare), sample.deviation(ddof))
    if np.any(sample.count() < ddof):
        return declined(found, stats.zmap, scores, compare, axis, ddof, nan_policy)
    return found


@composite(stats.zscore)
def zscore(a: Array, axis: Axes = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    sample = Sample(a, axis, nan_policy, True)
    mean, deviation = sample.mean(a), sample.deviation(ddof)
    is_resolved = deviation > np.finfo(deviation.dtype).eps * np.abs(mean)  # else SciPy gives NaN
    return (a - mean) / nan_unless(is_resolved, deviation)


@composite(stats.moment)
def moment(
    a: Array,
    order: Array = 1,
    axis: Axes = 0,
    nan_policy: str = "propagate",
    *,
    center: Array = None,
    keepdims: bool = False,
) -> Array:
    if np.any(order % 1 != 0):
        raise ValueError("All elements of `order` must be integral.")
    if np.ndim(order):
        options = {"center": center, "keepdims": keepdims}
        return np.array([moment(a, int(k), axis, nan_policy, **options) for k in order])
    sample = Sample(a, axis, nan_policy, keepdims)
    if order < 0:
        turn_down("`order` is negative", stats.moment, a, order, axis)
    deviations = a - (sample.mean(a) if center is None else center)
    if order == 1 and center is None:  # exactly 0, and not to rounding
        deviations = np.where(np.isfinite(deviations), 0, deviations)
    return sample.finished(sample.mean(deviations ** int(order)))


@composite(stats.skew)
def skew(
    a: Array,
    axis: Axes = 0,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    sample = Sample(a, axis, nan_policy, keepdims)
    value, n = sample.standardised_moment(3), sample.count()
    if not bias:
        value = np.where(n > 2, value * (n * (n - 1.0)) ** 0.5 / (n - 2.0 + (n == 2)), value)
    return sample.finished(value)


@composite(stats.kurtosis)
def kurtosis(
    a: Array,
    axis: Axes = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    sample = Sample(a, axis, nan_policy, keepdims)
    excess, n = sample.standardised_moment(4) - 3.0, sample.count()
    if not bias:
        divisor = (n - 2.0) * (n - 3.0) + (n <= 3)
        excess = np.where(n > 3, ((n + 1.0) * excess + 6.0) * (n - 1.0) / divisor, excess)
    return sample.finished(excess if fisher else excess + 3.0)


def _weights_for(mean: Any, a: Array, axis: Axes, dtype: Any, weights: Array) -> Array:
    """Only some versions of SciPy take weights that broadcast, or that are all 0."""
    if weights is None:
        return None
    weights = np.asarray(weights, dtype)
    if np.shape(weights) != np.shape(a) or not np.any(weights):
        vet(mean, a, axis, dtype, weights=weights)
    return weights


@composite(stats.gmean)
def gmean(
    a: Array,
    axis: Axes = 0,
    dtype: Any = None,
    weights: Array = None,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    sample = Sample(np.asarray(a, dtype), axis, nan_policy, keepdims)
    weights = _weights_for(stats.gmean, a, axis, dtype, weights)
    return sample.finished(np.exp(sample.mean(np.log(sample.values), weights)))


@composite(stats.hmean)
def hmean(
    a: Array,
    axis: Axes = 0,
    dtype: Any = None,
    *,
    weights: Array = None,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    sample = Sample(np.asarray(a, dtype), axis, nan_policy, keepdims)
    weights = _weights_for(stats.hmean, a, axis, dtype, weights)
    if np.any(sample.values < 0):  # older versions raise
        vet(stats.hmean, sample.values)
    values = nan_unless(sample.values >= 0, sample.values)
    is_zero = values == 0
    if not np.any(is_zero):
        return sample.finished(1.0 / sample.mean(1.0 / values, weights))
    # Multiplying above and below by an entry of 0 cancels its infinite reciprocal.
    count = np.sum(is_zero, axis=axis, keepdims=True, dtype=values.dtype)
    zeros = np.sum(np.where(is_zero, values, 0.0), axis=axis, keepdims=True)
    pivot = np.where(count > 0, zeros / np.maximum(count, 1.0), 1.0)
    ratios = np.where(is_zero, 1.0, pivot / np.where(is_zero, 1.0, values))
    return sample.finished(quiet_div(pivot, sample.mean(ratios, weights)))


_BROADCASTS_FIRST = bool(observed(stats.entropy, [1.0], [0.5, 0.5]) == 0.0)


@composite(stats.entropy)
def entropy(
    pk: Array,
    qk: Array = None,
    base: Array = None,
    axis: Axes = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    if isinstance(axis, tuple) and not axis:
        raise NotImplementedError("`axis` names no axis")
    if nan_policy != "propagate":
        if nan_policy not in ("omit", "raise") or is_extreme(pk, 0.0 if qk is None else qk):
            why = "it leaves out NaNs"
            turn_down(why, stats.entropy, pk, qk, base, axis, nan_policy=nan_policy)
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    if qk is None:
        terms = special.entr(pk / np.sum(pk, axis=axis, keepdims=True))
    else:
        p, q = np.broadcast_arrays(pk, qk)
        whole = p if _BROADCASTS_FIRST else pk
        p, q = (
            whole / np.sum(whole, axis=axis, keepdims=True),
            q / np.sum(q, axis=axis, keepdims=True),
        )
        terms = special.rel_entr(p, q)
    # An outcome of probability 0 is left out, or its infinite slope would spoil the others.
    total = np.sum(np.where((pk == 0) & (terms == 0), 0, terms), axis=axis, keepdims=keepdims)
    return total if base is None else total / math.log(base)


def _normal_or(scale: Any, of_normal: float) -> Array:
    if isinstance(scale, str) and scale.lower() != "normal":
        raise ValueError(f"{scale} is not a valid scale value.")
    return of_normal if isinstance(scale, str) else scale


QUARTILE = float(special.ndtri(0.75))


@composite(stats.iqr)
def iqr(
    x: Array,
    axis: Axes = None,
    rng: Any = (25, 75),
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    interpolation: Any = "linear",
    keepdims: bool = False,
) -> Array:
    values = Sample(x, axis, nan_policy, keepdims).values
    percentile = np.nanpercentile if nan_policy == "omit" else np.percentile
    low, high = [
        percentile(values, q, axis=axis, method=interpolation, keepdims=keepdims)
        for q in (min(rng[0], rng[1]), max(rng[0], rng[1]))
    ]
    return (high - low) / _normal_or(scale, 2.0 * QUARTILE)


@composite(stats.median_abs_deviation)
def median_abs_deviation(
    x: Array,
    axis: Axes = 0,
    center: Any = None,
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    values = Sample(x, axis, nan_policy, keepdims).values
    median = np.nanmedian if nan_policy == "omit" else np.median
    if center is None or center is np.median:
        middle = median(values, axis=axis, keepdims=True)
    elif nan_policy == "omit":
        raise NotImplementedError("give `center` data without NaNs")
    else:
        middle = center(values) if axis is None else np.expand_dims(center(values, axis=axis), axis)
    spread = median(np.abs(values - middle), axis=axis, keepdims=keepdims)
    return spread / _normal_or(scale, QUARTILE)


_TRIMS_NAN = not np.isnan(observed(stats.trim_mean, [0.0, 1.0, np.nan], 0.4))


@composite(stats.trim_mean)
def trim_mean(a: Array, proportiontocut: float, axis: Any = 0) -> Array:
    ordered = np.moveaxis(np.sort(a, axis=axis), axis or 0, 0)
    if proportiontocut < 0:
        turn_down("the proportion is negative", stats.trim_mean, a, proportiontocut, axis)
    cut = int(proportiontocut * len(ordered))
    if 2 * cut > len(ordered):
        raise ValueError("Proportion too big.")
    mean = np.mean(ordered[cut : len(ordered) - cut], axis=0)
    return mean if _TRIMS_NAN else nan_unless(np.logical_not(np.isnan(ordered[-1])), mean)


@composite(stats.yeojohnson)
def yeojohnson(x: Array, lmbda: Array = None) -> Array:
    if lmbda is None:
        raise NotImplementedError("give `lmbda`: the fitted one has no derivative")
    side = np.where(x >= 0, 1, -1).astype(np.result_type(x, 0.0))
    found = side * special.boxcox1p(side * x, 1.0 + side * (lmbda - 1.0))
    return declined(found, stats.yeojohnson, x, lmbda) if np.any(np.isnan(lmbda)) else found
