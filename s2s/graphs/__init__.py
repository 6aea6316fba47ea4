"""The dependency graph of a function: read from its source, evaluated at a point, and drawn."""
