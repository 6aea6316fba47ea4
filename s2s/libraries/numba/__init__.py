"""Differentiate a `numba.njit` function as Numba runs it, which is not quite as Python would.

Its source is rewritten into a *twin*, whose operators and calls follow Numba's types. If the twin
cannot stand for the compiled code, that runs instead, as a call that s2s cannot see into.
"""
