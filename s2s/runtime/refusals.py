"""Refusals that only a run can decide."""

from __future__ import annotations

import cmath
import sys
from typing import Any

import numpy as np

from s2s.runtime.splitting import current_splitter

UNDETERMINED = np.uint64(0x7FFD_2D20_0000_0000).view(np.float64)
"""A NaN that marks an entry of a derivative which s2s cannot find, and which may yet be left out.

Arithmetic hands on the spare bits of a NaN, so it can be told from the program's own at the end.
"""


class ColdPath(Exception):
    """Compiled code has changed nothing, and come to a branch that it leaves to dynamic calls."""


def refusal(reason: str) -> Any:
    """An `UnsupportedError`, unless this is a dump that runs without s2s."""
    return getattr(sys.modules.get("s2s"), "UnsupportedError", NotImplementedError)(reason)


def real_power(base: Any, exponent: Any) -> Any:
    """`base ** exponent`, in code that takes the result to be real."""
    result = base**exponent
    if type(result) is complex:
        raise refusal(
            f"({base}) ** {exponent} is complex, and this code was compiled for real numbers.\n"
            "Write `complex(base) ** exponent` if that is meant."
        )
    return result


def undetermined(where: Any, dtype: Any) -> Any:
    """`UNDETERMINED` where that is true, and else zero."""
    return np.where(where, UNDETERMINED, 0).astype(dtype)


def check_determined(*derivatives: Any) -> None:
    splitter = current_splitter()
    if splitter is not None and splitter.step is not None:
        return  # the limit is checked instead
    for derivative in derivatives:
        if type(derivative) is list:
            check_determined(*derivative)
        elif cmath.isnan(np.vdot(derivative, derivative)):
            parts = np.array([np.real(derivative), np.imag(derivative)], np.float64)
            if np.any(np.abs(parts).view(np.uint64) == UNDETERMINED.view(np.uint64)):
                if splitter is not None:
                    splitter.is_undetermined = True
                raise refusal(
                    "the derivative depends on vectors of a decomposition that have none: those\n"
                    "of a repeated eigenvalue or singular value, or of a matrix that lacks rank.\n"
                    "Use `expm`, `logm`, `sqrtm` or `polar` of `scipy.linalg` for a function of\n"
                    "a matrix, or move away from that point."
                )
