"""NumPy's functions whose rules need dynamic calls."""
