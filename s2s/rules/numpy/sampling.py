"""Random draws whose parameters vary, as functions of draws that have none.

Each rule takes the same numbers from the generator as NumPy does, and gives the same result, so
the derivative is that of the program with its seed fixed.
"""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from s2s.rules.confirming import (
    has_order,
    rejects,
)
from s2s.rules.numpy.along import as_operand, as_tuple, checked_axis
from s2s.rules.numpy.random import methods
from s2s.rules.registry import Array, Rule, composite


def _draw(name: str) -> Callable[[Rule], Rule]:
    """Register the rule for the methods of this name, and for the function of `np.random`."""

    def register(rule: Rule) -> Rule:
        def with_global_generator(*args: Any, **options: Any) -> Any:
            return rule(np.random, *args, **options)

        composite(getattr(np.random, name))(with_global_generator)
        return composite(*methods(name))(rule)

    return register


def _prepared(size: Any, *parameters: Any) -> tuple[Any, ...]:
    """The size of the draw, and then the parameters in double precision."""
    arrays = [as_operand(parameter) for parameter in parameters]
    doubles = [np.asarray(a, np.float64) if np.ndim(a) else float(a) for a in arrays]
    shapes = [np.shape(a) for a in doubles if np.ndim(a)]
    if shapes and size is None:
        size = shapes[0] if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    elif shapes and np.broadcast_shapes(size, *shapes) != as_tuple(size):
        raise ValueError("shape mismatch: the parameters cannot be broadcast to `size`")
    return (size, *doubles)


def _reject(is_wrong: Array, complaint: str) -> None:
    """NumPy tests for what is wrong, so NaN passes."""
    if np.any(is_wrong) if np.ndim(is_wrong) else is_wrong:
        raise ValueError(complaint)


def _require_scale(scale: Array) -> None:
    _reject(scale < 0, "scale < 0")


def _plain(draw: Array, size: Any) -> Array:
    return float(draw) if size is None else draw


@_draw("normal")
def normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    size, loc, scale = _prepared(size, loc, scale)
    _require_scale(scale)
    return loc + scale * rng.standard_normal(size)


@_draw("lognormal")
def lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Array:
    size, mean, sigma = _prepared(size, mean, sigma)
    return _plain(np.exp(normal(rng, mean, sigma, size)), size)


@_draw("uniform")
def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
    size, low, high = _prepared(size, low, high)
    if not np.all(np.isfinite(high - low)):
        raise OverflowError("Range exceeds valid bounds")
    if isinstance(rng, Generator):
        _reject(high < low, "high - low < 0")
    return low + (high - low) * rng.random(size)


@_draw("exponential")
def exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Array:
    size, scale = _prepared(size, scale)
    _require_scale(scale)
    return scale * rng.standard_exponential(size)


@_draw("gamma")
def gamma(rng: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Array:
    # The sampler rejects candidates, so it has no derivative in `shape`, and that is refused.
    size, shape, scale = _prepared(size, shape, scale)
    _require_scale(scale)
    return scale * rng.standard_gamma(shape, size)


@_draw("rayleigh")
def rayleigh(rng: Any, scale: Any = 1.0, size: Any = None) -> Array:
    size, scale = _prepared(size, scale)
    _require_scale(scale)
    return _plain(scale * np.sqrt(2.0 * rng.standard_exponential(size)), size)


@_draw("laplace")
def laplace(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    size, loc, scale = _prepared(size, loc, scale)
    _require_scale(scale)
    u = rng.random(size)
    return _plain(loc + scale * np.where(u < 0.5, np.log(u + u), -np.log(2.0 - u - u)), size)


@_draw("logistic")
def logistic(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    size, loc, scale = _prepared(size, loc, scale)
    _require_scale(scale)
    u = rng.random(size)
    return _plain(loc + scale * np.log(u / (1.0 - u)), size)


@_draw("gumbel")
def gumbel(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    size, loc, scale = _prepared(size, loc, scale)
    _require_scale(scale)
    return _plain(loc - scale * np.log(-np.log(1.0 - rng.random(size))), size)


@_draw("weibull")
def weibull(rng: Any, a: Any, size: Any = None) -> Array:
    size, a = _prepared(size, a)
    _reject(a < 0, "a < 0")
    if np.ndim(a) == 0 and a == 0:  # NumPy gives 0 there, and draws nothing
        return _plain(np.zeros(() if size is None else size), size)
    if np.ndim(a) and np.any(a == 0):
        shapes, draws = np.broadcast_to(a, size), np.zeros(size)
        drawn = shapes[shapes != 0]
        draws[shapes != 0] = rng.standard_exponential(len(drawn)) ** (1.0 / drawn)
        return draws
    return rng.standard_exponential(size) ** (1.0 / a)


_LEGACY_ROUNDS = bool(np.random.RandomState(0).pareto(1e20) == 0.0)


@_draw("pareto")
def pareto(rng: Any, a: Any, size: Any = None) -> Array:
    size, a = _prepared(size, a)
    _reject(a <= 0, "a <= 0")
    power = rng.standard_exponential(size) / a
    is_rounded = _LEGACY_ROUNDS and not isinstance(rng, Generator)
    return _plain(np.exp(power) - 1.0 if is_rounded else np.expm1(power), size)


@_draw("power")
def power(rng: Any, a: Any, size: Any = None) -> Array:
    size, a = _prepared(size, a)
    _reject(a <= 0, "a <= 0")
    return _plain((-np.expm1(-rng.standard_exponential(size))) ** (1.0 / a), size)


@_draw("triangular")
def triangular(rng: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Array:
    size, left, mode, right = _prepared(size, left, mode, right)
    _reject((left > mode) | (mode > right) | (left == right), "left <= mode <= right must hold")
    u, base = rng.random(size), right - left
    is_left = u <= (mode - left) / base
    reach = np.sqrt(base * np.where(is_left, u * (mode - left), (1.0 - u) * (right - mode)))
    return _plain(np.where(is_left, left + reach, right - reach), size)


def _square_root(cov: Array, method: str, check_valid: str, tol: float) -> Array:
    """The factor of a covariance matrix that NumPy uses."""
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
    if method == "eigh":
        variances, axes = np.linalg.eigh(cov)
        is_valid = not np.any(variances < -tol)
    elif method == "svd":
        axes, variances, rows = np.linalg.svd(cov)
        is_valid = np.allclose((rows.T * variances) @ rows, cov, rtol=tol, atol=tol)
    else:
        raise ValueError("method must be one of {'eigh', 'svd', 'cholesky'}")
    if check_valid != "ignore" and not is_valid:
        if check_valid == "raise":
            raise ValueError("covariance is not symmetric positive-semidefinite.")
        warnings.warn("covariance is not symmetric positive-semidefinite.", RuntimeWarning, 2)
    return axes * np.sqrt(np.abs(variances))


@_draw("multivariate_normal")
def multivariate_normal(
    rng: Any,
    mean: Any,
    cov: Any,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Array:
    mean, cov = np.asarray(mean, np.float64), np.asarray(cov, np.float64)
    if np.ndim(mean) != 1 or np.shape(cov) != (len(mean), len(mean)):
        raise ValueError("mean must be a vector, and cov a square matrix of the same length")
    noise = rng.standard_normal((*(() if size is None else as_tuple(size)), len(mean)))
    return mean + noise @ _square_root(cov, method, check_valid, tol).T


@_draw("choice")
def choice(
    rng: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    **options: Any,
) -> Array:
    population = as_operand(a)
    if np.ndim(population) == 0:
        return rng.choice(operator.index(population), size, replace, p, **options)
    if np.ndim(population) > 1 and not isinstance(rng, Generator):
        raise ValueError("a must be 1-dimensional")
    count = np.shape(population)[axis]
    return np.take(population, rng.choice(count, size, replace, p, **options), axis)


@_draw("permutation")
def permutation(rng: Any, x: Any, axis: int = 0) -> Array:
    items = as_operand(x)
    if np.ndim(items) == 0:
        return rng.permutation(operator.index(items))
    axis = checked_axis(axis, np.ndim(items))
    return np.take(items, rng.permutation(np.shape(items)[axis]), axis)


@_draw("shuffle")
def shuffle(rng: Any, x: Any, axis: int = 0) -> None:
    if isinstance(x, np.ndarray):
        if np.size(x) > 0:  # or else NumPy draws nothing
            x[...] = permutation(rng, x, axis)
    else:
        for k, item in enumerate([x[j] for j in rng.permutation(len(x))]):
            x[k] = item


@composite(Generator.permuted)
def permuted(rng: Any, x: Array, *, axis: Any = None, out: Any = None) -> Array:
    places = np.reshape(np.arange(np.size(x)), np.shape(x))
    if axis is None and np.ndim(x) > 1 and np.isfortran(np.empty_like(x) if out is None else out):
        places = np.asfortranarray(places)  # it shuffles in the order of the result's memory
    result = np.take(x, rng.permuted(places, axis=axis))
    if out is None:
        return result
    out[...] = result
    return out


def _into_buffer(method: Any) -> None:
    """`out=` gives a draw its size, so it cannot be left to the usual rule for that keyword."""
    shape = (1.0,) * (method is Generator.standard_gamma)
    needs_c_order = rejects(method, np.random.default_rng(0), *shape, out=np.ones((2, 2)).T)

    @composite(method)
    def draw(rng: Any, *args: Any, out: Any, **options: Any) -> Array:
        if out is None:
            return method(rng, *args, **options)
        size = options.pop("size", None)
        if size is not None and as_tuple(size) != np.shape(out):
            raise ValueError("size must match out.shape when used together")
        if np.dtype(options.get("dtype")) != out.dtype:
            raise TypeError("Supplied output array has the wrong type.")
        if not has_order(out, "C") and (needs_c_order or not has_order(out, "F")):
            raise ValueError("Supplied output array must be contiguous.")
        if np.ndim(out) > 1 and np.isfortran(out):  # it is filled in the order of memory
            out[...] = method(rng, *args, size=np.shape(out)[::-1], **options).T
        else:
            out[...] = method(rng, *args, size=np.shape(out), **options)
        return out


for _name in ("random", "standard_normal", "standard_exponential", "standard_gamma"):
    _into_buffer(getattr(Generator, _name))
