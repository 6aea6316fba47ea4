"""What the rules for SciPy's solvers share: they differentiate a solution, not the steps to it."""
