"""Rules for `scipy.sparse.csgraph`."""
