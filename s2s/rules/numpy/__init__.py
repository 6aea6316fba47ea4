"""The rest of NumPy."""
