"""`scipy.special`: error functions and the normal distribution."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from s2s.libraries.scipy.special.parameters import doubled, value_in_double
from s2s.rules.registry import Array, Partials, elementwise
from s2s.runtime.helpers import guarded_mul, quiet_div
from s2s.runtime.special import normal_hazard
from s2s.runtime.special_tails import dawson_tail, erfcx_tail

ERF_SLOPE, ROOT_HALF = 2.0 / math.sqrt(math.pi), math.sqrt(0.5)
ROOT_TWO_PI = math.sqrt(2.0 * math.pi)
FAR = 6.5
"""From here on `exp(-x * x)` is below rounding, and asymptotic series are exact to rounding."""


@elementwise(special.erf)
def erf(out: Array, x: Array, /) -> Array:
    return ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.erfc)
def erfc(out: Array, x: Array, /) -> Array:
    return -ERF_SLOPE * np.exp(-(x * x))


@elementwise(special.erfi)
def erfi(out: Array, x: Array, /) -> Array:
    return ERF_SLOPE * np.exp(x * x)


@elementwise(special.erfcx)
def erfcx(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.erfcx, out, x), doubled(x)
    is_far = (np.abs(x) > FAR) & (np.real(x) != 0 if np.iscomplexobj(x) else x > 0)
    usual = 2.0 * np.where(is_far, 0.0, x) * out - ERF_SLOPE
    far = (0.5 * ERF_SLOPE) * erfcx_tail(x, is_far, 1)
    if np.iscomplexobj(x):  # on the left it is `2 * exp(x * x) - erfcx(-x)`
        left = np.where(is_far & (np.real(x) < 0), x, 0.0)
        far = far + 4.0 * left * np.exp(left * left)
    return np.where(is_far, far, usual)


@elementwise(erfcx_tail, literal=("order",))
def next_erfcx_tail(out: Array, x: Array, is_far: Array, order: int = 0) -> Partials:
    return erfcx_tail(x, is_far, order + 1), None


@elementwise(dawson_tail, literal=("order",))
def next_dawson_tail(out: Array, x: Array, is_far: Array, order: int = 0) -> Partials:
    return dawson_tail(x, is_far, order + 1), None


@elementwise(special.erfinv, singular=True)
def erfinv(out: Array, y: Array, /) -> Array:
    return quiet_div(1.0 / ERF_SLOPE, np.exp(-(out * out)))


@elementwise(special.erfcinv, singular=True)
def erfcinv(out: Array, y: Array, /) -> Array:
    return -erfinv(out, y)


@elementwise(special.dawsn)
def dawsn(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(special.dawsn, out, x), doubled(x)
    is_far = np.abs(np.real(x)) > FAR + np.abs(np.imag(x))
    usual = 1.0 - 2.0 * np.where(is_far, 0.0, x) * out
    return np.where(is_far, 0.5 * dawson_tail(x, is_far, 1), usual)


def _is_far_above(z: Array) -> Array:
    """On the real axis the real part of `wofz` is `exp(-z * z)` alone, which the series lacks."""
    return (np.imag(z) >= 0) & (np.abs(z) > np.where(np.imag(z) > 1e-3, FAR, 27.0))


@elementwise(special.wofz)
def wofz(out: Array, z: Array, /) -> Array:
    out, z = value_in_double(special.wofz, out, z), doubled(z)
    is_far = _is_far_above(z) | _is_far_above(-z)
    usual = 1j * ERF_SLOPE - 2.0 * np.where(is_far, 0.0, z) * out
    below = np.where(is_far & (np.imag(z) < 0), z, 0.0)  # there it is `2 * exp(-z * z) - wofz(-z)`
    far = (0.5j * ERF_SLOPE) * dawson_tail(z, is_far, 1) - 4.0 * below * np.exp(-(below * below))
    return np.where(is_far, far, usual)


@elementwise(special.voigt_profile, singular=True)
def voigt_profile(out: Array, x: Array, sigma: Array, gamma: Array, /) -> Partials:
    # Where the Gaussian is far narrower, the series is in `sigma`, which may be 0.
    point, sigma = doubled(x) + 1j * doubled(gamma), doubled(sigma)
    is_lorentzian = np.abs(point) > 1000.0 * np.abs(sigma)
    width, far = np.where(is_lorentzian, 1.0, sigma), np.where(is_lorentzian, point, 1.0)
    z = ROOT_HALF * point / width
    w = special.wofz(z)
    slope, ratio = wofz(w, z), (sigma / far) ** 2
    is_far = _is_far_above(z)
    bend = np.where(is_far, (0.25j * ERF_SLOPE) * dawson_tail(z, is_far, 2), -(w + z * slope))
    in_point = np.where(
        is_lorentzian,
        (-1j / math.pi) * (1.0 + 3.0 * ratio + 15.0 * ratio * ratio) / (far * far),
        (ROOT_HALF / ROOT_TWO_PI) * slope / (width * width),
    )
    in_sigma = np.where(
        is_lorentzian,
        (2j / math.pi) * sigma * (1.0 + 6.0 * ratio + 45.0 * ratio * ratio) / far**3,
        bend / (ROOT_TWO_PI * width * width),
    )
    return np.real(in_point), np.real(in_sigma), -np.imag(in_point)


@elementwise(special.ndtr)
def ndtr(out: Array, x: Array, /) -> Array:
    return (1.0 / ROOT_TWO_PI) * np.exp(-0.5 * x * x)


@elementwise(special.log_ndtr)
def log_ndtr(out: Array, x: Array, /) -> Array:
    return normal_hazard(-x)


@elementwise(normal_hazard)
def hazard(out: Array, x: Array, /) -> Array:
    out, x = value_in_double(normal_hazard, out, x), doubled(x)
    # Far out `out - x` cancels, and Laplace's continued fraction for it converges at once.
    is_far = x > 30.0
    far = np.where(is_far, x, 30.0)
    rest = far + 4.0 / (far + 5.0 / (far + 6.0 / (far + 7.0 / far)))
    excess = 1.0 / (far + 2.0 / (far + 3.0 / rest))
    return guarded_mul(out, np.where(is_far, excess, out - x))


@elementwise(special.ndtri, singular=True)
def ndtri(out: Array, p: Array, /) -> Array:
    return quiet_div(ROOT_TWO_PI, np.exp(-0.5 * out * out))


@elementwise(special.ndtri_exp, singular=True)
def ndtri_exp(out: Array, y: Array, /) -> Array:
    return quiet_div(1.0, normal_hazard(-out))


@elementwise(special.owens_t)
def owens_t(out: Array, h: Array, a: Array, /) -> Partials:
    spread = 1.0 + a * a
    in_h = -0.5 * ndtr(out, h) * special.erf(ROOT_HALF * a * h)
    return in_h, np.exp(-0.5 * h * h * spread) / (2.0 * math.pi * spread)
