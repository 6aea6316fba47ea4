"""Rules for `numpy.polynomial`."""
