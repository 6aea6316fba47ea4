"""The predictions of fitted support vector machines, which are compiled code.

All of them inherit the two methods that are named here by way of `SVR`.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVR, NuSVR

from s2s.extend.implicit import constant_call
from s2s.extend.tracking import run_time_composite
from s2s.rules.registry import Array


def _similarities(model: Any, x: Array) -> Array:
    """The kernel of each row with each support vector."""
    if callable(model.kernel) or model.kernel == "precomputed":
        return x[:, model.support_]
    if model.kernel == "rbf":
        return np.exp(-model._gamma * cdist(x, model.support_vectors_, "sqeuclidean"))
    products = x @ model.support_vectors_.T
    if model.kernel == "linear":
        return products
    shifted = model._gamma * products + model.coef0
    return shifted**model.degree if model.kernel == "poly" else np.tanh(shifted)


@run_time_composite(SVR._dense_decision_function)
def decision_function(self: Any, X: Array) -> Array:
    kernel, weights = _similarities(self, np.asarray(X, np.float64)), self._dual_coef_
    if len(weights) == 1:
        return kernel @ weights.T + self._intercept_
    # One column for each pair of classes, whose support vectors lie one class after another.
    ends = np.cumsum([0, *self.n_support_])
    pairs = list(itertools.combinations(range(len(self.n_support_)), 2))
    table = np.zeros((kernel.shape[1], len(pairs)))
    for column, (i, j) in enumerate(pairs):
        table[ends[i] : ends[i + 1], column] = weights[j - 1, ends[i] : ends[i + 1]]
        table[ends[j] : ends[j + 1], column] = weights[i, ends[j] : ends[j + 1]]
    return kernel @ table + self._intercept_


@run_time_composite(SVR._dense_predict)
def predict(self: Any, X: Array) -> Array:
    if not isinstance(self, SVR | NuSVR):  # a label
        return constant_call(SVR._dense_predict, self, X)
    return decision_function(self, self._compute_kernel(X))[:, 0]
