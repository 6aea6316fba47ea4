"""The functions of `statistics` that sum exact fractions, which carry no derivative.

The others are differentiated from their source.
"""

from __future__ import annotations

import math
import statistics
from typing import Any

import numpy as np

from s2s.rules.numpy.moments import root_of
from s2s.rules.queries import at_run_time, is_fixed
from s2s.rules.registry import Array, composite, elementwise, optional


def _sample(data: Any, least: int) -> tuple[Array, Any]:
    """The data as a vector of doubles, and the class that a result computed from them has."""
    items = data if is_fixed(data) or isinstance(data, np.ndarray | list) else list(data)
    values = np.asarray(items)
    if values.dtype.kind != "f" or values.ndim != 1:  # the class of the result depends on its value
        at_run_time()
    if len(values) < least:
        raise statistics.StatisticsError("there are too few data points")
    is_python = not isinstance(items, np.ndarray) and not isinstance(items[0], np.generic)
    return np.asarray(values, float), float if is_python else values.dtype.type


@composite(statistics.mean)
def mean(data: Any) -> Any:
    values, cls = _sample(data, 1)
    return cls(math.fsum(values) / len(values))


@composite(statistics.harmonic_mean)
def harmonic_mean(data: Any, weights: Any = None) -> Any:
    if weights is None:
        values, cls = _sample(data, 1)
        shares = np.ones(len(values))
    else:
        items, given = [1.0 * x for x in data], list(weights)
        values, shares = _sample(items, 1)[0], np.asarray(given, float)
        cls = _sample([items[0] * w for w in given], 1)[1]
    if len(shares) != len(values):
        raise statistics.StatisticsError("Number of weights does not match data size")
    if np.any(values < 0) or np.any(shares < 0):
        raise statistics.StatisticsError("harmonic mean does not support negative values")
    if not np.any(shares):
        raise statistics.StatisticsError("Weighted sum must be positive")
    values = np.where((shares == 0) & (values == 0), 1.0, values)
    is_zero = values == 0
    if np.any(is_zero):  # near a zero, the mean is proportional to it
        return cls(np.sum(shares) * np.sum(values[is_zero]) / np.sum(shares[is_zero]))
    return cls(np.sum(shares) / np.sum(shares / values))


def _variance(data: Any, center: Any, lost: int) -> tuple[Array, Any]:
    values, cls = _sample(data if center is None else [1.0 * x for x in data], 1 + lost)
    deviations = values - (math.fsum(values) / len(values) if center is None else center)
    return np.sum(deviations * deviations) / (len(values) - lost), cls


@composite(statistics.variance)
def variance(data: Any, xbar: Any = None) -> Any:
    result, cls = _variance(data, xbar, 1)
    return cls(result)


@composite(statistics.pvariance)
def pvariance(data: Any, mu: Any = None) -> Any:
    result, cls = _variance(data, mu, 0)
    return cls(result)


def _error_at_infinity() -> type[Exception] | None:
    """What a standard deviation of infinite data raises, which depends on Python's version."""
    try:
        statistics.stdev([math.inf, 0.0])
    except Exception as error:
        return type(error)
    return None


_NOT_FINITE = _error_at_infinity()


def _deviation(data: Any, center: Any, lost: int) -> float:
    squared = _variance(data, center, lost)[0]
    if _NOT_FINITE is not None and math.isnan(squared):
        raise _NOT_FINITE("the data hold an infinity or a NaN")
    return float(root_of(squared))


@composite(statistics.stdev)
def stdev(data: Any, xbar: Any = None) -> float:
    return _deviation(data, xbar, 1)


@composite(statistics.pstdev)
def pstdev(data: Any, mu: Any = None) -> float:
    return _deviation(data, mu, 0)


@composite(optional(statistics, "_mean_stdev"))
def mean_and_stdev(data: Any) -> tuple[float, float]:
    """For `NormalDist.from_samples`."""
    values = _sample(data, 2)[0]
    return float(mean(values)), float(root_of(_variance(values, None, 1)[0]))


@elementwise(optional(statistics, "_normal_dist_inv_cdf"), singular=True)
def normal_quantile(out: float, p: float, mu: float, sigma: float, /) -> tuple[float, ...]:
    """For `NormalDist.inv_cdf`."""
    score = statistics._normal_dist_inv_cdf(p, 0.0, 1.0)  # type: ignore[attr-defined]
    return sigma * math.sqrt(math.tau) * math.exp(0.5 * score * score), 1.0, score
