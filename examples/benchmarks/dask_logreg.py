"""The gradient of a logistic regression in one process, and on two Dask workers.

Every process has one thread. `--quick` uses little data.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import sys
import timeit

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import s2s

FEATURES, CHUNKS = 20, 4


def loss(w, x, y):
    z = x @ w
    return np.sum(np.logaddexp(0.0, z) - y * z)


def milliseconds(step):
    return 1e3 * min(timeit.repeat(step, number=1, repeat=7))


def compare(client, rows):
    rng, w = da.random.default_rng(0), np.linspace(-1.0, 1.0, FEATURES)
    x = rng.standard_normal((rows, FEATURES), chunks=(rows // CHUNKS, FEATURES))
    y = (x @ w + rng.standard_normal(rows, chunks=rows // CHUNKS) > 0).astype(float)
    on_cluster, alone = s2s.dask.value_and_grad(loss, x, y, client=client), s2s.value_and_grad(loss)
    data = da.compute(x, y, scheduler="synchronous")
    assert np.allclose(on_cluster(w)[1], alone(w, *data)[1])
    one, two = milliseconds(lambda: alone(w, *data)), milliseconds(lambda: on_cluster(w))
    print(f"{rows:10,}{one:16.1f}{two:16.1f}{one / two:10.2f}")


def main(is_quick):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        print(f"{'rows':>10}  one process ms  two workers ms  speed-up")
        for rows in [1000] if is_quick else [10_000, 400_000, 4_000_000]:
            compare(client, rows)


if __name__ == "__main__":
    main("--quick" in sys.argv)
