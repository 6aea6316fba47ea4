"""Rules for modules of Python's standard library."""
