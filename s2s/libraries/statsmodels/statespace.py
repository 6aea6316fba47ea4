"""The likelihood of statsmodels' state space models, whose own Kalman filter is compiled code."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother
from statsmodels.tsa.statespace.simulation_smoother import SimulationSmoother

from s2s.dynamic import blame, poison
from s2s.extend.implicit import constant_call, without_derivative
from s2s.extend.tracking import Level, methods, run_time_composite, varies
from s2s.ir.primitive import Function
from s2s.libraries.statsmodels.private import HAND_OVER
from s2s.rules.registry import Array, run_time

LOG_TWO_PI = math.log(2.0 * math.pi)
FILTER = "statsmodels' Kalman filter"
ONLY_LIKELIHOOD = "of a state space model, only `loglike` and `loglikeobs` have a derivative."


def _at(matrices: Array, t: int) -> Array:
    """A system matrix has time as its last axis, which has length 1 if it never changes."""
    return matrices[..., min(t, matrices.shape[-1] - 1)]


def _innovations(
    endog: Array,
    observation: tuple[Array, ...],
    evolution: tuple[Array, ...],
    mean: Array,
    cov: Array,
) -> tuple[Array, Array]:
    """For each period, the log determinant of the forecast's covariance and its squared error."""
    (design, offset, noise), (transition, drift, selection, shocks) = observation, evolution
    periods = endog.shape[1]
    log_dets, squares = np.zeros(periods), np.zeros(periods)
    for t in range(periods):
        seen = np.flatnonzero(np.logical_not(np.isnan(endog[:, t])))
        loading = _at(design, t)[seen]
        error = endog[seen, t] - _at(offset, t)[seen] - loading @ mean
        cross = cov @ loading.T
        forecast_cov = loading @ cross + _at(noise, t)[seen][:, seen]
        precision = np.linalg.inv(forecast_cov)
        log_dets[t], squares[t] = np.linalg.slogdet(forecast_cov)[1], error @ precision @ error
        gain, move, mixing = cross @ precision, _at(transition, t), _at(selection, t)
        mean = move @ (mean + gain @ error) + _at(drift, t)
        cov = move @ (cov - gain @ cross.T) @ move.T + mixing @ _at(shocks, t) @ mixing.T
        cov = 0.5 * (cov + cov.T)
    return log_dets, squares


def _terms(model: Any, options: dict[str, Any]) -> Array:
    """The log likelihood of each period, or None if the initial state is exactly diffuse."""
    mean, diffuse, cov = model.initialization(model=model)
    if np.any(diffuse):
        return None
    observation = model.design, model.obs_intercept, model.obs_cov
    evolution = model.transition, model.state_intercept, model.selection, model.state_cov
    log_dets, squares = _innovations(model.endog, observation, evolution, mean, cov)
    counts = np.sum(np.logical_not(np.isnan(model.endog)), axis=0)
    burn = options.get("loglikelihood_burn", model.loglikelihood_burn)
    scale = np.sum(squares[burn:]) / np.sum(counts[burn:]) if model.filter_concentrated else 1.0
    terms = -0.5 * (counts * (LOG_TWO_PI + np.log(scale)) + log_dets + squares / scale)
    terms[:burn] = 0.0
    return terms


def _likelihood(method: Function, model: Any, options: dict[str, Any]) -> Array:
    """The filter has options that change the model, so its own value has the last word."""
    try:
        terms = _terms(model, options)
    except (ValueError, np.linalg.LinAlgError):  # the compiled filter carries on regardless
        why = "its initial state is not stationary, or a forecast has no variance."
        return without_derivative(constant_call(method, model, **options), FILTER, why)
    original = constant_call(method, model, **options)
    if terms is not None:
        value = terms if np.ndim(original) else np.sum(terms)
        if np.allclose(value, original, rtol=1e-6, atol=1e-6):
            return original + (value - constant_call(np.copy, value))
    why = "only the conventional filter, with no exactly diffuse state, has a derivative."
    return without_derivative(original, FILTER, why)


@run_time_composite(KalmanFilter.loglike)
def loglike(self: Any, **kwargs: Any) -> Array:
    return _likelihood(KalmanFilter.loglike, self, kwargs)


@run_time_composite(KalmanFilter.loglikeobs)
def loglikeobs(self: Any, **kwargs: Any) -> Array:
    return _likelihood(KalmanFilter.loglikeobs, self, kwargs)


@run_time(KalmanFilter.filter, KalmanSmoother.smooth, always=True)
def _estimates(level: Level, method: Function, /, *args: Any, **kwargs: Any) -> Any:
    return poison.call_opaque(level, method, args, kwargs, ONLY_LIKELIHOOD)


# If the private method is gone, the public ones that lead to it are refused in its place.
_PUBLIC_ROUTES = methods([SimulationSmoother], "simulate impulse_responses simulation_smoother")


@run_time(*([found] if (found := HAND_OVER.find()) else _PUBLIC_ROUTES), always=True)
def _hand_to_compiled_code(
    level: Level, method: Function, model: Any, *args: Any, **kwargs: Any
) -> Any:
    """Compiled objects keep hidden views of the matrices, so their results would seem constant."""
    if varies(level, model):
        raise blame.origin_here(FILTER, ONLY_LIKELIHOOD, []).refusal("the input")
    return level.run(method, model, *args, **kwargs)
