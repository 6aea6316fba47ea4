"""The predictions of fitted support vector machines, which are compiled code."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVR, NuSVR

from s2s.extend.implicit import constant_call
from s2s.extend.tracking import run_time_composite
from s2s.libraries.sklearn import private
from s2s.rules.registry import Array

_PREDICTIONS = private.PREDICTIONS.find()


def _similarities(model: Any, x: Array) -> Array:
    """The kernel of each row with each support vector."""
    if callable(model.kernel) or model.kernel == "precomputed":
        return x[:, model.support_]
    if model.kernel == "rbf":
        squares = cdist(x, model.support_vectors_, "sqeuclidean")
        return np.exp(-private.kernel_width(model) * squares)
    products = x @ model.support_vectors_.T
    if model.kernel == "linear":
        return products
    shifted = private.kernel_width(model) * products + model.coef0
    return shifted**model.degree if model.kernel == "poly" else np.tanh(shifted)


@run_time_composite(private.DECISIONS.find())
def decision_function(self: Any, X: Array) -> Array:
    kernel = _similarities(self, np.asarray(X, np.float64))
    weights, intercepts = private.dual_solution(self)
    if len(weights) == 1:
        return kernel @ weights.T + intercepts
    # One column for each pair of classes, whose support vectors lie one class after another.
    ends = np.cumsum([0, *self.n_support_])
    pairs = list(itertools.combinations(range(len(self.n_support_)), 2))
    table = np.zeros((kernel.shape[1], len(pairs)))
    for column, (i, j) in enumerate(pairs):
        table[ends[i] : ends[i + 1], column] = weights[j - 1, ends[i] : ends[i + 1]]
        table[ends[j] : ends[j + 1], column] = weights[i, ends[j] : ends[j + 1]]
    return kernel @ table + intercepts


@run_time_composite(_PREDICTIONS)
def predict(self: Any, X: Array) -> Array:
    if not isinstance(self, SVR | NuSVR):  # a label
        return constant_call(_PREDICTIONS, self, X)
    return decision_function(self, private.kernel_input(self, X))[:, 0]
