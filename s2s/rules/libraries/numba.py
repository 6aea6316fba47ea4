"""Functions that Numba compiles."""

from s2s.jitted import steps as steps  # registers the handlers
