"""The compiled steps of `scipy.cluster.vq`. Which cluster a point is in carries no derivative."""

from __future__ import annotations

import numpy as np

from s2s.extend.implicit import constant_call
from s2s.extend.tracking import run_time_composite
from s2s.libraries.scipy import private
from s2s.rules.registry import Array

_NEAREST_CODES = private.NEAREST_CODES.find()


@run_time_composite(_NEAREST_CODES)
def nearest_codes(obs: Array, codes: Array) -> tuple[Array, Array]:
    labels, _ = constant_call(_NEAREST_CODES, obs, codes)
    gaps = obs - codes[labels]
    return labels, np.abs(gaps) if gaps.ndim == 1 else np.linalg.norm(gaps, axis=1)


@run_time_composite(private.CLUSTER_MEANS.find())
def cluster_means(obs: Array, labels: Array, nc: int) -> tuple[Array, Array]:
    counts = np.bincount(labels, minlength=nc)
    totals = np.zeros((nc, *obs.shape[1:]), obs.dtype)
    np.add.at(totals, labels, obs)
    means = totals / np.maximum(counts, 1).reshape((nc,) + (1,) * (obs.ndim - 1))
    return means.astype(obs.dtype), counts > 0
