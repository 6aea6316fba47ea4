"""Differentiation, from SSA to SSA."""
