"""The Numba backend: runs of operations become kernels, which are loops over plain memory.

Only `partition` is for other packages. Nothing here is imported before the backend is asked for.
"""
