"""Switches for testing the compiler against itself. They apply to what is compiled next."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass
class Settings:
    optimize: bool = True
    specialize: bool = True
    """Off: every operation is a dynamic call."""
    verify: bool = False
    """Check the SSA after each pass, and raise at a fault instead of falling back."""
    all_kernels: bool = False
    """On the Numba backend, make a kernel even where it cannot pay."""
    all_lanes: bool = False
    """On the NumPy backend, vectorise a loop however short it is."""


_chosen = os.environ.get("S2S_DEBUG", "").split(",")
settings = Settings(
    "no-optimize" not in _chosen,
    "no-specialize" not in _chosen,
    "verify" in _chosen,
    "all-kernels" in _chosen,
    "all-lanes" in _chosen,
)
