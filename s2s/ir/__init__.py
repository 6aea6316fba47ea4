"""Structured SSA: its types, nodes, builder, printer and verifier."""
