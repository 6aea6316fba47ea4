"""The `cmath` module.

The slopes of the inverse functions are written in terms of the result, which knows the side of the
branch cut that a real argument is on.
"""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np

from s2s.rules.core import functions
from s2s.rules.registry import composite, constant, elementwise
from s2s.runtime.helpers import guarded_div, quiet_div

constant(cmath.isnan, cmath.isinf, cmath.isfinite, cmath.isclose)
elementwise(cmath.exp)(functions.exp)
elementwise(cmath.tan)(functions.tan)
elementwise(cmath.tanh)(functions.tanh)
elementwise(cmath.sqrt, singular=True)(functions.sqrt)
elementwise(cmath.log, singular=True)(functions.log)
elementwise(cmath.log10, singular=True)(functions.log10)
elementwise(cmath.atan, singular=True)(functions.arctan)
elementwise(cmath.atanh, singular=True)(functions.arctanh)


@composite(cmath.log)
def log_to_base(z: complex, base: complex, /) -> complex:
    if base == 1:
        raise ValueError("math domain error")
    return complex(np.log(np.complex128(z))) / cmath.log(base)  # with a base, 0 is no error


@elementwise(cmath.sin)
def sin(out: complex, z: complex, /) -> complex:
    return cmath.cos(z)


@elementwise(cmath.cos)
def cos(out: complex, z: complex, /) -> complex:
    return -cmath.sin(z)


@elementwise(cmath.sinh)
def sinh(out: complex, z: complex, /) -> complex:
    return cmath.cosh(z)


@elementwise(cmath.cosh)
def cosh(out: complex, z: complex, /) -> complex:
    return cmath.sinh(z)


@elementwise(cmath.asin, singular=True)
def asin(out: complex, z: complex, /) -> Any:
    return quiet_div(1.0, cmath.cos(out))


@elementwise(cmath.acos, singular=True)
def acos(out: complex, z: complex, /) -> Any:
    return -quiet_div(1.0, cmath.sin(out))


@elementwise(cmath.asinh, singular=True)
def asinh(out: complex, z: complex, /) -> Any:
    return quiet_div(1.0, cmath.cosh(out))


@elementwise(cmath.acosh, singular=True)
def acosh(out: complex, z: complex, /) -> Any:
    return quiet_div(1.0, cmath.sinh(out))


@elementwise(cmath.phase, singular=True)
def phase(out: float, z: complex, /) -> Any:
    return -1j * guarded_div(1.0 * (z != 0), z)


@composite(cmath.polar)
def polar(z: complex, /) -> tuple[float, float]:
    return float(abs(z)), cmath.phase(z)


@elementwise(cmath.rect)
def rect(out: complex, r: float, phi: float, /) -> tuple[complex, complex]:
    return cmath.rect(1.0, phi), 1j * out
