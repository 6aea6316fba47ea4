"""The `math` module. Its partials use `math` too, which is quicker on scalars than NumPy."""

from __future__ import annotations

import math
from typing import Any

from s2s.rules.core.arithmetic import power
from s2s.rules.registry import composite, constant, elementwise
from s2s.runtime.helpers import quiet_div

elementwise(math.pow, singular=True)(power)
constant(math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite, math.isclose)
constant(math.factorial, math.comb, math.perm, math.gcd, math.lcm, math.isqrt)


@elementwise(math.sqrt, singular=True)
def sqrt(out: float, x: float) -> Any:
    return quiet_div(0.5, out)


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


@elementwise(math.hypot)
def hypot(out: float, x: float, y: float, /) -> tuple[float, float]:
    length = out + (out == 0)  # a norm has slope 0 at 0
    return x / length, y / length


@composite(math.hypot)
def hypot_of_many(*coordinates: float) -> float:
    length = 0.0
    for coordinate in coordinates:
        length = math.hypot(length, coordinate)
    return length


@composite(math.log)
def log_to_base(x: float, base: float, /) -> float:
    return math.log(x) / math.log(base)


@composite(math.prod)
def prod(items: Any, /, *, start: Any = 1) -> Any:
    total = start
    for item in items:
        total = total * item
    return total
