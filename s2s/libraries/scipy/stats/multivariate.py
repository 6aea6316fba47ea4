"""`scipy.stats`: the multivariate normal and Dirichlet distributions, and kernel densities."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from scipy import special, stats

from s2s.dynamic.functions import run_rewritten
from s2s.extend.audit import accounted_for
from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.nodes import Tree, Value
from s2s.ir.primitive import Function
from s2s.ir.types import Number, Symbol, integer, type_of_constant
from s2s.libraries.scipy import private
from s2s.libraries.scipy.stats.distributions import in_double
from s2s.rules.confirming import (
    is_extreme,
    matched,
    vet,
)
from s2s.rules.registry import Array, composite, constant, general
from s2s.runtime.confirming import overruled
from s2s.runtime.distributions import (
    impossible_where,
    invert_covariance,
    is_off_support,
    method_of_distribution,
)
from s2s.runtime.helpers import detach
from s2s.runtime.lapack import require_finite

LOG_TWO_PI = math.log(2.0 * math.pi)
multivariate_normal_gen: Any = type(stats.multivariate_normal)
multivariate_normal_frozen: Any = type(stats.multivariate_normal())
dirichlet_gen: Any = type(stats.dirichlet)
dirichlet_frozen: Any = type(stats.dirichlet([1.0, 1.0]))

constant(is_off_support, shape=lambda deviation, cov: (deviation.number.shape or ())[:-1])


def _inverse_types(cov: Value, *_: Tree, **__: Tree) -> tuple[Any, ...]:
    return (
        Number(cov.number.kinds, cov.number.shape),
        type_of_constant(np.float64(0)),
        integer(Symbol()),
    )


@general(invert_covariance, infer=_inverse_types, mixes=True, literal=("allow_singular",))
def inverse_of_covariance(
    d_cov: Array, out: tuple[Array, ...], cov: Array, allow_singular: bool = False
) -> tuple[Array, ...]:
    precision, change = out[0], _from_lower(d_cov)
    d_precision = -(precision @ change @ precision)
    if allow_singular:  # the range turns, at constant rank
        turn = precision @ precision @ change @ (np.eye(len(cov)) - _from_lower(cov) @ precision)
        d_precision = d_precision + turn + turn.T
    return d_precision, np.sum(precision * change), None


def _from_lower(a: Array) -> Array:
    return np.where(np.tri(len(a), dtype=bool), a, a.T)


def _normal_parameters(mean: Array, cov: Array) -> tuple[Array, Array]:
    if isinstance(cov, stats.Covariance):
        cov = cov.covariance
    cov = np.float64(1.0) if cov is None else in_double(cov)
    if mean is None:
        mean = np.zeros(len(cov) if np.ndim(cov) > 1 else 1)
    mean = (
        np.ravel(in_double(mean)) if np.size(mean) == 1 and np.ndim(mean) != 1 else in_double(mean)
    )
    if np.ndim(cov) < 2:
        cov = np.diag(cov) if np.ndim(cov) else cov * np.eye(len(mean))
    if np.ndim(mean) != 1 or np.shape(cov) != (len(mean), len(mean)):
        raise ValueError("`mean` must be a vector, and `cov` a square matrix of its length")
    return mean, cov


def _inverse(cov: Array, matrix: Array, allow_singular: bool) -> tuple[Array, ...]:
    """A `Covariance` object knows its rank, so its small eigenvalues are not cut off."""
    if isinstance(cov, stats.Covariance) and cov.rank == len(matrix):
        root, log_det = _cholesky_whitening(matrix)
        return root @ root.T, log_det, len(matrix)
    return invert_covariance(matrix, allow_singular)


def _squeezed(a: Array) -> Array:
    return np.squeeze(a)[()] if np.ndim(a) else a


@composite(multivariate_normal_gen.logpdf)
def normal_logpdf(
    self: Any, x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False
) -> Array:
    centre, matrix = _normal_parameters(mean, cov)
    precision, log_det, rank = _inverse(cov, matrix, allow_singular)
    x = in_double(x)
    deviation = (x[:, None] if np.ndim(x) == 1 and _is_scalar(mean, cov) else x) - centre
    distance = np.sum((deviation @ precision) * deviation, axis=-1)
    value = -0.5 * (rank * LOG_TWO_PI + log_det + distance)
    if allow_singular and rank < len(matrix):
        value = impossible_where(is_off_support(deviation, matrix), value)
    if is_extreme(distance) and np.any(np.isinf(deviation)):  # SciPy's order of operations counts
        is_far = np.any(np.isinf(deviation), axis=-1)
        near = np.where(is_far[..., None], 0.0, deviation)
        value = -0.5 * (rank * LOG_TWO_PI + log_det + np.sum((near @ precision) * near, axis=-1))
        given = (x, centre, matrix, allow_singular)
        value = _squeezed(impossible_where(is_far, value))
        return matched(value, method_of_distribution, "multivariate_normal", "logpdf", *given)
    return _squeezed(value)


def _is_scalar(mean: Array, cov: Array) -> bool:
    if mean is None:
        return not isinstance(cov, stats.Covariance) and (cov is None or np.size(cov) == 1)
    return bool(np.size(mean) == 1)


@composite(multivariate_normal_gen.pdf)
def normal_pdf(
    self: Any, x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False
) -> Array:
    return np.exp(normal_logpdf(self, x, mean, cov, allow_singular))


@composite(multivariate_normal_gen.entropy)
def normal_entropy(self: Any, mean: Array = None, cov: Array = 1) -> Array:
    _, log_det, rank = _inverse(cov, _normal_parameters(mean, cov)[1], True)
    return 0.5 * (rank * (LOG_TWO_PI + 1.0) + log_det)


class FrozenNormal:
    """Stands in for SciPy's frozen distribution, whose eigenvectors have no slope at a tie."""

    def __init__(self, mean: Array, cov: Array, allow_singular: bool) -> None:
        self.mean, self.cov = _normal_parameters(mean, cov)
        self.dim, self.allow_singular = len(self.mean), allow_singular
        self.given = cov if isinstance(cov, stats.Covariance) else self.cov

    def logpdf(self, x: Array) -> Array:
        return normal_logpdf(None, x, self.mean, self.given, self.allow_singular)

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))

    def entropy(self) -> Array:
        return normal_entropy(None, self.mean, self.given)

    @functools.cached_property
    def original(self) -> Any:
        return multivariate_normal_frozen(self.mean, self.given, self.allow_singular)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.original, name)


@composite(multivariate_normal_gen.__call__)
def freeze_normal(
    self: Any, mean: Array = None, cov: Array = 1, allow_singular: bool = False
) -> FrozenNormal:
    return FrozenNormal(mean, cov, allow_singular)


@composite(multivariate_normal_frozen.logpdf)
def frozen_normal_logpdf(self: Any, x: Array) -> Array:
    return normal_logpdf(None, x, self.mean, self.cov, self.allow_singular)


def _cholesky_whitening(matrix: Array) -> tuple[Array, Array]:
    factor = np.linalg.cholesky(matrix)
    return np.linalg.inv(factor).T, 2.0 * np.sum(np.log(np.diagonal(factor)))


@replaces(private.DECOMPOSITION.find())
def decompose(
    level: Level, function: Function, /, self: Any, M: Array, *args: Any, **kwargs: Any
) -> None:
    """Eigenvectors have no slope at a tie, as in an identity matrix. Another root serves there."""
    run_rewritten(level, function, (self, M, *args), kwargs)
    accounted_for(self)
    values = np.linalg.eigvalsh(M)
    if self.rank == len(values) and np.any(np.diff(values) < 1e-6 * values[1:]):
        self.U, self.log_pdet = level.call(_cholesky_whitening, as_array(level, M))


_INVERSE_WISHART = private.INVERSE_WISHART.find()


@composite(_INVERSE_WISHART)
def inverse_wishart_logpdf(
    self: Any, x: Array, dim: int, df: Array, log_det_scale: Array, C: Array
) -> Array:
    if is_extreme(x):
        vet(_INVERSE_WISHART, stats.invwishart, x, dim, df, log_det_scale, C)
    factors = np.linalg.cholesky(np.moveaxis(x, -1, 0))
    log_dets = 2.0 * np.sum(np.log(np.diagonal(factors, axis1=1, axis2=2)), axis=1)
    traces = np.sum((np.linalg.inv(factors) @ C) ** 2, axis=(1, 2))
    kernel = df * (log_det_scale - dim * math.log(2.0)) - traces - (df + dim + 1) * log_dets
    return 0.5 * kernel - special.multigammaln(0.5 * df, dim)


@composite(dirichlet_gen.logpdf)
def dirichlet_logpdf(self: Any, x: Array, alpha: Array) -> Array:
    if np.ndim(alpha) != 1 or np.min(alpha) <= 0:
        raise ValueError("`alpha` must be a vector of numbers greater than 0")
    x = np.asarray(x)
    if len(x) + 1 == len(alpha):
        x = np.concatenate([x, 1.0 - np.sum(x, axis=0, keepdims=True)])
    if len(x) != len(alpha):
        raise ValueError("`x` must have as many entries as `alpha`, or one fewer")
    if np.min(x) < 0 or np.max(x) > 1 or np.any(np.abs(np.sum(x, axis=0) - 1.0) > 1e-9):
        raise ValueError("The input vector 'x' must lie within the normal simplex.")
    if np.any((x.T == 0) & (alpha < 1)):
        raise ValueError("Each entry in 'x' must be greater than zero if its alpha is less than 1.")
    log_norm = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
    return _squeezed(np.sum(special.xlogy(alpha - 1.0, x.T), axis=-1).T - log_norm)


@composite(dirichlet_gen.pdf)
def dirichlet_pdf(self: Any, x: Array, alpha: Array) -> Array:
    return np.exp(dirichlet_logpdf(self, x, alpha))


@composite(dirichlet_frozen.__init__)
def freeze_dirichlet(self: Any, alpha: Array, seed: Any = None) -> None:
    self.alpha = np.asarray(alpha)
    private.set_generator(self, stats.dirichlet if seed is None else dirichlet_gen(seed))


def _log_kernels(kde: Any, points: Array) -> Array:
    """The log density of the kernel of each datum, along the last axis."""
    points = np.atleast_2d(points)
    if kde.d != len(points):
        if np.shape(points) != (1, kde.d):
            raise ValueError("the points and the dataset differ in dimension")
        points = points.T
    if np.iscomplexobj(points):
        raise NotImplementedError("the points must be real")
    if is_extreme(points, kde.cho_cov):
        require_finite(points)
    whiten = np.linalg.inv(kde.cho_cov)
    if is_extreme(kde.cho_cov):  # the slope in the covariance would underflow
        whiten = overruled(whiten, detach(whiten), "gaussian_kde", False)
    gaps = (whiten @ points)[:, :, None] - (whiten @ kde.dataset)[:, None, :]
    log_norm = 0.5 * kde.d * LOG_TWO_PI + np.sum(np.log(np.diag(kde.cho_cov)))
    return -0.5 * np.sum(gaps * gaps, axis=0) - log_norm


@composite(stats.gaussian_kde.evaluate)
def kernel_density(self: Any, points: Array) -> Array:
    return np.exp(_log_kernels(self, points)) @ self.weights


@composite(stats.gaussian_kde.logpdf)
def log_kernel_density(self: Any, x: Array) -> Array:
    return special.logsumexp(_log_kernels(self, x), axis=1, b=self.weights)
