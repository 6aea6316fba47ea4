"""The derivative rules, in plain NumPy, one file for each family."""

from s2s.rules.registry import composite_of, primitive_of

__all__ = ["composite_of", "primitive_of"]
