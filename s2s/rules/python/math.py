"""The `math` module. Its partials use `math` too, which is quicker on scalars than NumPy."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from s2s.ir.nodes import Tree
from s2s.ir.types import FLOAT
from s2s.rules.core import functions
from s2s.rules.core.arithmetic import power
from s2s.rules.queries import is_fixed
from s2s.rules.registry import Array, composite, constant, elementwise, general, optional
from s2s.rules.shapes import is_number
from s2s.runtime.elementary import binary_exponent, polygamma
from s2s.runtime.helpers import detach, quiet_div, spread

_LARGEST = sys.float_info.max


def _are_real(*operands: Tree) -> bool:
    return not any(is_number(x) and x.number.dtype.kind == "c" for x in operands)


elementwise(math.pow, singular=True)(power)
elementwise(math.sqrt, singular=True)(functions.sqrt)
# Of NumPy's complex numbers it takes the real parts, as its composite does.
elementwise(math.hypot, accepts=_are_real)(functions.hypot)
constant(math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite, math.isclose)
constant(math.factorial, math.comb, math.perm, math.gcd, math.lcm, math.isqrt, math.ulp)


@elementwise(math.sin)
def sin(out: float, x: float) -> float:
    return math.cos(x)


@elementwise(math.cos)
def cos(out: float, x: float) -> float:
    return -math.sin(x)


@elementwise(math.asin, singular=True)
def asin(out: float, x: float) -> Any:
    return quiet_div(1.0, math.sqrt((1.0 - x) * (1.0 + x)))


@elementwise(math.acos, singular=True)
def acos(out: float, x: float) -> Any:
    return -asin(out, x)


@elementwise(math.sinh)
def sinh(out: float, x: float) -> float:
    return math.cosh(x)


@elementwise(math.cosh)
def cosh(out: float, x: float) -> float:
    return math.sinh(x)


@elementwise(math.asinh)
def asinh(out: float, x: float) -> float:
    return 1.0 / math.hypot(1.0, x)


@elementwise(math.acosh, singular=True)
def acosh(out: float, x: float) -> Any:
    return quiet_div(1.0, math.sqrt(x - 1.0) * math.sqrt(x + 1.0))


@elementwise(math.expm1)
def expm1(out: float, x: float) -> float:
    return math.exp(x)


@elementwise(math.erf)
def erf(out: float, x: float) -> float:
    return 2.0 / math.sqrt(math.pi) * math.exp(-(x * x))


@elementwise(math.erfc)
def erfc(out: float, x: float) -> float:
    return -erf(out, x)


@elementwise(math.fabs)
def fabs(out: float, x: float) -> float:
    return 1.0 * (x > 0) - 1.0 * (x < 0)


@composite(math.hypot)
def hypot_of_many(*coordinates: float) -> float:
    if len(coordinates) < 2:
        return math.fabs(coordinates[0]) if coordinates else 0.0
    return _length(np.array(coordinates, float))


def _length(vector: Array) -> float:
    """A chain of `hypot`s would have a kink wherever its first two coordinates are both 0."""
    size = detach(np.max(np.abs(vector))) if len(vector) else 0.0
    if size == 0.0 or size > _LARGEST:
        return float(size)
    return float(size) * math.sqrt(np.sum((vector / size) ** 2))


@composite(math.log)
def log_to_base(x: float, base: float, /) -> float:
    return math.log(x) / math.log(base)


@composite(math.prod)
def prod(items: Any, /, *, start: Any = 1) -> Any:
    total = start
    for item in items:
        total = total * item
    return total


@elementwise(math.lgamma)
def lgamma(out: float, x: float) -> float:
    return polygamma(x, 0)


@elementwise(math.gamma)
def gamma(out: float, x: float) -> float:
    return out * polygamma(x, 0)


@elementwise(polygamma, operands=1)
def next_polygamma(out: float, x: float, order: int) -> float:
    return polygamma(x, order + 1)


@elementwise(math.copysign)
def copysign(out: float, x: float, y: float, /) -> tuple[float, None]:
    return fabs(out, x) * fabs(out, out), None


@elementwise(math.ldexp)
def ldexp(out: float, x: float, i: int, /) -> tuple[float, None]:
    return float(np.ldexp(1.0, i)), None


@composite(math.frexp)
def frexp(x: float, /) -> tuple[float, int]:
    exponent = int(binary_exponent(x))
    return math.ldexp(x, -exponent), exponent


@composite(math.modf)
def modf(x: float, /) -> tuple[float, float]:
    if abs(x) >= 2.0**53:  # its neighbours are whole too, and it moves with them
        return 0.0, float(x)
    return math.fmod(x, 1.0), float(np.trunc(x))


@elementwise(optional(math, "fma"))
def fma(out: float, x: float, y: float, z: float, /) -> tuple[float, float, float]:
    return y, x, 1.0


def as_vector(items: Any) -> Array:
    """The numbers that any iterable gives, as an array."""
    is_sized = is_fixed(items) or isinstance(items, np.ndarray | list)
    return np.asarray(items if is_sized else list(items))


def _fsum_adjoint(g: float, out: float, seq: Array, /) -> Array:
    return spread(g, np.shape(seq))


@general(
    math.fsum,
    adjoint=_fsum_adjoint,
    infer=lambda seq: FLOAT,
    accepts=lambda seq: seq.number.rank == 1,
)
def fsum(d_seq: Array, out: float, seq: Array, /) -> Array:
    return np.sum(d_seq, None, float)


@composite(math.fsum)
def fsum_of_iterable(seq: Any, /) -> float:
    terms = as_vector(seq)
    if terms.ndim != 1:
        raise TypeError("fsum() needs an iterable of real numbers")
    return math.fsum(terms)


@composite(math.dist)
def dist(p: Any, q: Any, /) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return _length(np.asarray(p, float) - np.asarray(q, float))


@composite(optional(math, "sumprod"))
def sumprod(p: Any, q: Any, /) -> Any:
    total = 0
    for a, b in zip(p, q, strict=True):
        total = total + a * b
    return total
