"""Whole numbers as Numba computes them, in a fixed number of bits."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


def wrapped(n: int) -> int:
    """`n` as a signed int of 64 bits."""
    return n if -(2**63) <= n < 2**63 else (n + 2**63) % 2**64 - 2**63


def signed(n: int) -> int:
    """`n`, which must fit 64 bits. Numba's optimiser assumes so, and else gives any result."""
    if -(2**63) <= n < 2**63:
        return n
    raise getattr(sys.modules.get("s2s"), "UnsupportedError", OverflowError)(
        "a signed int overflows in a function that Numba compiles, so its value is not defined.\n"
        "Compute with `np.uint64` alone, which wraps around."
    )


def narrowed(n: int, cls: Any) -> Any:
    """The low bits of `n`, as a NumPy int of this class."""
    return np.uint64(n % 2**64).astype(cls)


def whole_power(base: int, exponent: int) -> int:
    """A power, of which a proper fraction counts as 0. A large one keeps 64 bits, and one more."""
    if exponent < 0:
        return int(base ** (exponent % 2 - 2))
    is_large = abs(base) > 1 and exponent > 64
    return pow(base, exponent, 2**64) + 2**64 if is_large else int(base**exponent)
