"""Rules for `scipy.sparse.linalg`."""
