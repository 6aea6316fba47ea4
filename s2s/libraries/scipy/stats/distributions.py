"""`scipy.stats`: the methods that all distributions of one variable share.

Each standardises its argument, masks what lies outside the support, and calls the distribution's
own formula, such as `_logpdf`. That is compiled from its source, so subclasses work too.
"""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from scipy import stats

from s2s.extend.implicit import without_derivative
from s2s.extend.tracking import run_time_composite
from s2s.ir.builder import broadcast_shape
from s2s.libraries.scipy import private
from s2s.rules.confirming import (
    refuse,
)
from s2s.rules.queries import is_literal
from s2s.rules.registry import Array, Partials, composite, constant, elementwise, unknown
from s2s.runtime.distributions import (
    impossible_where,
    inner_point,
    nan_unless,
    standard_draws,
    with_ends,
)

Shapes = tuple[Array, ...]
Continuous, Discrete = stats.rv_continuous, stats.rv_discrete
rv_frozen: Any = stats.distributions.rv_frozen

_BROADCASTING = [
    getattr(stats, name)
    for name in (
        "bernoulli beta betabinom binom cauchy chi chi2 expon f gamma genextreme genpareto geom "
        "gumbel_l gumbel_r halfcauchy halfnorm invgamma invgauss laplace logistic lognorm lomax "
        "maxwell nbinom norm pareto poisson rayleigh skewnorm t truncnorm uniform weibull_min"
    ).split()
]
BROADCASTS = frozenset(map(type, _BROADCASTING))
"""Their formulas take operands of any shapes. The others get the entries in the support, flat."""
FIXED_SUPPORT = {
    type(dist): (float(dist.a), float(dist.b), float(inner_point(dist.a, dist.b)))
    for dist in _BROADCASTING
    if type(dist)._get_support is Continuous._get_support
}
OPEN_SUPPORT = frozenset(type(dist) for dist in _BROADCASTING if private.has_open_support(dist))
RAISE_AT_ENDS = frozenset([type(stats.skewnorm), type(stats.invgauss)])
NEGATE_SHAPES = frozenset([type(stats.truncnorm), type(stats.kappa4)])
SWITCH_NEAR_ZERO = {type(stats.pearson3): 1.6e-5, type(stats.ncx2): 0.0, type(stats.ncf): 0.0}
"""This near to 0, SciPy drops their last shape and uses the formula of a simpler distribution."""

constant(inner_point, shape=broadcast_shape)
unknown(standard_draws)


@elementwise(nan_unless)
def invalidated(out: Array, is_valid: Array, x: Array) -> Partials:
    return None, 1.0


@elementwise(impossible_where, selects=True)
def impossible(out: Array, is_outside: Array, log_p: Array) -> Partials:
    return None, np.logical_not(is_outside)


@elementwise(with_ends)
def quantile_or_end(out: Array, z: Array, q: Array, first: Array, last: Array) -> Partials:
    return 1.0, None, None, None  # `z` equals the ends to rounding, and has their slopes


def in_double(x: Array) -> Array:
    is_ready = isinstance(x, np.ndarray | np.generic) and np.result_type(x) == np.float64
    if not is_ready and np.iscomplexobj(x):
        raise NotImplementedError("its arguments must be real")
    return x if is_ready else np.float64(x)


def _may_wrap(shape: Array) -> bool:
    is_numpys = isinstance(shape, np.ndarray | np.generic)
    return is_numpys and (shape.dtype.kind == "u" or shape.dtype.itemsize == 1)


def parameters(dist: Any, args: Shapes, named: dict[str, Array]) -> tuple[Shapes, Array, Array]:
    """The shapes, the location and the scale. Those two are None if they were left out."""
    shapes = tuple(dist.shapes.replace(",", " ").split()) if dist.shapes else ()
    names = (*shapes, "loc", "scale") if isinstance(dist, Continuous) else (*shapes, "loc")
    given = {name: args[k] for k, name in enumerate(names[: len(args)])}
    for name, value in named.items():
        if name in given or name not in names:
            raise TypeError(f"got an unexpected or repeated argument {name!r}")
        given[name] = value
    if len(args) > len(names) or not all([name in given for name in shapes]):
        raise TypeError(f"the shape parameters are {dist.shapes}")
    if type(dist) in NEGATE_SHAPES and any([_may_wrap(given[name]) for name in shapes]):
        refuse("SciPy computes in the narrow or unsigned type of a shape. Convert it to float.")
    convert = in_double if type(dist) in BROADCASTS else np.asarray
    loc = in_double(given["loc"]) if "loc" in given else None
    scale = in_double(given["scale"]) if "scale" in given else None
    return tuple([convert(given[name]) for name in shapes]), loc, scale


def _checked(dist: Any, args: Shapes, named: dict[str, Array]) -> tuple[Any, ...]:
    """The parameters and where the shapes are valid. NaN for a bad one spreads without warnings."""
    shapes, loc, scale = parameters(dist, args, named)
    scale = None if scale is None else nan_unless(scale > 0, scale)
    if not shapes:
        return shapes, loc, scale, True
    is_valid = dist._argcheck(*shapes)
    if type(dist) in SWITCH_NEAR_ZERO and np.any(
        np.abs(shapes[-1]) <= SWITCH_NEAR_ZERO[type(dist)]
    ):
        why = "SciPy's formula leaves that parameter out at 0. Move it away from 0."
        shapes = (*shapes[:-1], without_derivative(shapes[-1], f"the shape of `{dist.name}`", why))
    if type(dist) in BROADCASTS:
        shapes = tuple([nan_unless(is_valid, shape) for shape in shapes])
    return shapes, loc, scale, is_valid


def _where_valid(is_valid: Array, x: Array) -> Array:
    return x if is_valid is True else nan_unless(is_valid, x)


def _chosen(condition: Array, first: Array, second: Array) -> Array:
    """`np.where`, with a scalar for scalars."""
    result: Array = np.where(condition, first, second)
    return result[()]


def _shifted(x: Array, loc: Array) -> Array:
    return in_double(x) if loc is None else in_double(x) - loc


def _over(x: Array, scale: Array) -> Array:
    return x if scale is None else x / scale


def _placed(z: Array, loc: Array, scale: Array) -> Array:
    z = z if scale is None else z * scale
    return z if loc is None else z + loc


def _support(dist: Any, shapes: Shapes) -> tuple[Array, Array, Array]:
    """The ends of the support, and a point between them."""
    if type(dist) in FIXED_SUPPORT:
        return FIXED_SUPPORT[type(dist)]
    low, high = dist._get_support(*shapes)
    return low, high, inner_point(low, high)


def _is_unbounded(end: Array) -> bool:
    return is_literal(end) and math.isinf(end)


def _evaluate(
    dist: Any, formula: Any, z: Array, shapes: Shapes, outside: Array, point: Array
) -> Array:
    """A formula at `z`. Entries that are `outside` get some harmless value."""
    if type(dist) in BROADCASTS:
        return formula(z if outside is False else np.where(outside, point, z), *shapes)
    size = np.broadcast_shapes(np.shape(z), *[np.shape(shape) for shape in shapes])
    wanted = np.ravel(np.broadcast_to(np.logical_not(outside | np.isnan(z)), size))
    values = np.zeros(np.size(wanted))
    if np.any(wanted):
        values[wanted] = formula(
            *[np.ravel(np.broadcast_to(a, size))[wanted] for a in (z, *shapes)]
        )
    return nan_unless(z == z, np.reshape(values, size))


def _outside_support(dist: Any, z: Array, shapes: Shapes, low: Array, high: Array) -> Array:
    if type(dist) not in BROADCASTS:
        return np.logical_not(private.support_test(dist)(z, *shapes) | np.isnan(z))
    if type(dist) in OPEN_SUPPORT:
        return (z <= low) | (np.isinf(z) if _is_unbounded(high) else z >= high)
    if _is_unbounded(high):
        return False if _is_unbounded(low) else z < low
    return (z < low) | (z > high)


def _density(dist: Any, formula: Any, x: Array, args: Shapes, named: Any) -> tuple[Array, ...]:
    shapes, loc, scale, is_valid = _checked(dist, args, named)
    z = _where_valid(is_valid, _over(_shifted(x, loc), scale))
    low, high, point = _support(dist, shapes)
    outside = _outside_support(dist, z, shapes, low, high)
    return _evaluate(dist, formula, z, shapes, outside, point), outside, scale


@composite(Continuous.pdf)
def pdf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, outside, scale = _density(self, self._pdf, x, args, kwds)
    if outside is not False:
        # A density that vanishes at an end is flat in its parameters there, though its log is not.
        value = _chosen(outside | (value == 0), 0.0, value)
    return _over(value, scale)


def _log_of(scale: Array, args: Shapes, named: Any) -> Array:
    """SciPy takes the logarithm of a narrow integer in a narrow float."""
    given = named["scale"] if "scale" in named else args[-1]
    is_whole = isinstance(given, np.ndarray | np.generic) and given.dtype.kind in "iu"
    return np.log(given if is_whole and given.dtype.itemsize < 4 else scale)


@composite(Continuous.logpdf)
def logpdf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, outside, scale = _density(self, self._logpdf, x, args, kwds)
    value = value if scale is None else value - _log_of(scale, args, kwds)
    return value if outside is False else impossible_where(outside, value)


def _mass(dist: Any, formula: Any, k: Array, args: Shapes, named: Any) -> tuple[Array, Array]:
    shapes, loc, _, is_valid = _checked(dist, args, named)
    k = _where_valid(is_valid, _shifted(k, loc))
    low, high, point = _support(dist, shapes)
    whole = np.floor(k)
    outside = (k < low) | (whole < k) | (np.isinf(k) if _is_unbounded(high) else k > high)
    return _evaluate(dist, formula, whole, shapes, outside, point // 1), outside


def _refuse_table(dist: Any) -> None:
    if hasattr(dist, "xk"):
        raise NotImplementedError("a distribution made from a table of values has no derivative")


@composite(Discrete.pmf)
def pmf(self: Any, k: Array, *args: Array, **kwds: Array) -> Array:
    _refuse_table(self)
    value, outside = _mass(self, self._pmf, k, args, kwds)
    return _chosen(outside, 0.0, value)


@composite(Discrete.logpmf)
def logpmf(self: Any, k: Array, *args: Array, **kwds: Array) -> Array:
    _refuse_table(self)
    value, outside = _mass(self, self._logpmf, k, args, kwds)
    return impossible_where(outside, value)


def _tail(dist: Any, formula: Any, x: Array, args: Shapes, named: Any) -> tuple[Array, ...]:
    """A probability, and where `x` lies below and above the support."""
    shapes, loc, scale, is_valid = _checked(dist, args, named)
    offset = _where_valid(is_valid, _shifted(x, loc))
    z = _over(offset, scale)
    low, high, point = _support(dist, shapes)
    above = np.isposinf(z) if _is_unbounded(high) else z >= high
    if isinstance(dist, Discrete):
        _refuse_table(dist)
        below, z, point = (z < low) | np.isneginf(z), np.floor(z), point // 1
    else:
        below = np.isneginf(z) if _is_unbounded(low) else z <= low
        # The outer edges of bins are often infinite, and would reach the slopes of the scale.
        z = z if scale is None else np.where(np.isinf(offset), 0.0, offset) / scale
    return _evaluate(dist, formula, z, shapes, below | above, point), below, above


@composite(Continuous.cdf, Discrete.cdf)
def cdf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, below, above = _tail(self, self._cdf, x, args, kwds)
    return _chosen(below | above, above, value)


@composite(Continuous.sf, Discrete.sf)
def sf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, below, above = _tail(self, self._sf, x, args, kwds)
    return _chosen(below | above, below, value)


@composite(Continuous.logcdf, Discrete.logcdf)
def logcdf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, below, above = _tail(self, self._logcdf, x, args, kwds)
    return impossible_where(below, np.where(above, 0.0, value))


@composite(Continuous.logsf, Discrete.logsf)
def logsf(self: Any, x: Array, *args: Array, **kwds: Array) -> Array:
    value, below, above = _tail(self, self._logsf, x, args, kwds)
    return impossible_where(above, np.where(below, 0.0, value))


def _quantile(dist: Any, is_upper: bool, q: Array, args: Shapes, named: Any) -> Array:
    shapes, loc, scale, is_valid = _checked(dist, args, named)
    q = nan_unless(is_valid & (in_double(q) >= 0) & (in_double(q) <= 1), in_double(q))
    low, high, _ = _support(dist, shapes)
    is_end = (q == 0) | (q == 1) if type(dist) in RAISE_AT_ENDS else False
    with np.errstate(all="ignore"):
        z = _evaluate(dist, dist._isf if is_upper else dist._ppf, q, shapes, is_end, 0.5)
    z = with_ends(z, q, high, low) if is_upper else with_ends(z, q, low, high)
    return _placed(z, loc, scale)


@composite(Continuous.ppf)
def ppf(self: Any, q: Array, *args: Array, **kwds: Array) -> Array:
    return _quantile(self, False, q, args, kwds)


@composite(Continuous.isf)
def isf(self: Any, q: Array, *args: Array, **kwds: Array) -> Array:
    return _quantile(self, True, q, args, kwds)


def _spread(value: Array, *others: Array) -> Array:
    """`value`, in the shape of all the parameters that were given."""
    sizes = [np.shape(a) for a in others if a is not None]
    return (value + np.zeros(np.broadcast_shapes(*sizes)))[()]


@composite(Continuous.support)
def support(self: Any, *args: Array, **kwargs: Array) -> tuple[Array, Array]:
    shapes, loc, scale, is_valid = _checked(self, args, kwargs)
    if not isinstance(self, Continuous):
        raise NotImplementedError("the support of a discrete distribution has no derivative")
    low, high = self._get_support(*shapes)
    return tuple([_where_valid(is_valid, _placed(end, loc, scale)) for end in (low, high)])


def _each(formula: Any, shapes: Shapes) -> Array:
    """A formula that takes scalars only, for each set of shapes."""
    if all([np.ndim(shape) == 0 for shape in shapes]):
        return formula(*shapes)
    size = np.broadcast_shapes(*[np.shape(shape) for shape in shapes])
    flat = [np.ravel(np.broadcast_to(shape, size)) for shape in shapes]
    values = np.zeros(np.size(flat[0]))
    for k in range(len(values)):
        values[k] = formula(*[shape[k] for shape in flat])
    return np.reshape(values, size)


@composite(Continuous.entropy)
def entropy(self: Any, *args: Array, **kwds: Array) -> Array:
    shapes, loc, scale, is_valid = _checked(self, args, kwds)
    is_valid = is_valid if loc is None else is_valid & (loc == loc)
    value = _where_valid(is_valid, _each(self._entropy, shapes))
    return _spread(value if scale is None else value + _log_of(scale, args, kwds), loc)


@composite(Continuous.stats)
def moments_of(self: Any, *args: Array, moments: str = "mv", **kwds: Array) -> Any:
    shapes, loc, scale, is_valid = _checked(self, args, kwds)
    is_valid = is_valid if loc is None else is_valid & (loc == loc)
    is_valid = is_valid if scale is None else is_valid & (scale > 0)
    flat = tuple([np.atleast_1d(shape) for shape in shapes])
    options = {"moments": moments} if private.takes_moments(self) else {}
    mean, variance, skewness, excess = self._stats(*flat, **options)
    mean = self._munp(1, *flat) if mean is None else mean
    if "v" in moments and variance is None:
        variance = self._munp(2, *flat) - mean * mean
    if ("s" in moments and skewness is None) or ("k" in moments and excess is None):
        raise NotImplementedError("SciPy has no formula for this moment")
    found = [_placed(mean, loc, scale)] if "m" in moments else []
    found += [_placed(_placed(variance, None, scale), None, scale)] if "v" in moments else []
    found += [skewness] * ("s" in moments) + [excess] * ("k" in moments)
    full = _spread(0.0, loc, scale, *shapes)
    results = [_where_valid(is_valid, np.reshape(v + full, np.shape(full))[()]) for v in found]
    return results[0] if len(results) == 1 else tuple(results)


@run_time_composite(Continuous.rvs)
def rvs(self: Any, *args: Array, size: Any = None, random_state: Any = None, **kwds: Array) -> Any:
    """Draws follow their location and scale. They jump with a shape, so that is refused."""
    kwds.pop("discrete", None)
    if size is None and len(args) == self.numargs + 3:  # after the location and the scale
        args, size = args[:-1], args[-1]
    shapes, loc, scale = parameters(self, args, kwds)
    if scale is not None and not np.all(scale >= 0):
        raise ValueError("Domain error in arguments: the scale must not be negative.")
    batch = np.shape(_spread(0.0, loc, scale))
    return _placed(standard_draws(self, shapes, batch, size, random_state), loc, scale)


@composite(rv_frozen.__init__)
def freeze(self: Any, dist: Any, *args: Array, **kwds: Array) -> None:
    """SciPy builds a copy of the distribution, which matters only once it is given a seed."""
    self.args, self.kwds, self.dist = args, kwds, dist
    self.a, self.b, _ = _support(dist, parameters(dist, args, kwds)[0])


@composite(rv_frozen.random_state.fset)
def reseed(self: Any, seed: Any) -> None:
    self.dist = copy.copy(self.dist)
    self.dist.random_state = seed
