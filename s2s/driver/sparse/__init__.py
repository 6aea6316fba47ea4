"""Sparse Jacobians: a pattern from the code, a colouring of it, and one sweep for all colours."""
