"""Objects that NumPy converts to arrays."""

import numpy as np


class Convertible:
    def __init__(self, number):
        self.number = number

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.number)


class Percent(Convertible):
    """As a number it is a hundredth of what its array holds."""

    def __float__(self):
        return float(self.number) / 100
