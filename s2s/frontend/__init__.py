"""From a function object to its checked syntax tree, in `gast` form."""
