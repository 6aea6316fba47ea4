"""The primitives that the transforms themselves emit, and the commonest of NumPy."""
