"""Rules for SciPy, laid out like its subpackages."""
