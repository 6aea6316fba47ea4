"""What threads gain in large kernels: the time on all cores over the time on one.

Usage: python examples/benchmarks/threads.py
"""

import os
from functools import partial

import numpy as np
from features import Call, ratio
from workloads import WORKLOADS

import s2s


def on_threads(count: int, call: Call) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)
    call()


def pair_energy(x):
    energy = 0.0
    for i in range(len(x)):
        for j in range(i):
            energy += np.exp(-np.sum((x[i] - x[j]) ** 2))
    return energy


def report(name: str, call: Call) -> None:
    cores = os.cpu_count() or 1
    gain = ratio(partial(on_threads, cores, call), partial(on_threads, 1, call))
    print(f"{name:28} on {cores} threads {gain:6.2f}", flush=True)


def main() -> None:
    for work in WORKLOADS:
        for scale in (10, 30, 100) if work.name in ("rosenbrock", "gmm") else ():
            gradient = s2s.value_and_grad(work.fn, work.argnums, backend="numba")
            report(f"{work.name}, scale {scale}", partial(gradient, *work.args(scale)))
    gradient = s2s.value_and_grad(pair_energy, backend="numba")
    for count in (2000, 1000):  # the first call decides whether a loop is worth sharing
        points = np.random.default_rng(0).random((count, 3))
        report(f"a loop over {count} points", partial(gradient, points))


if __name__ == "__main__":
    main()
