"""The NumPy backend: SSA, printed as Python source."""
