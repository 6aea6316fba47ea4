"""What threads gain in large fused kernels: the time on all cores over the time on one.

Usage: python examples/benchmarks/threads.py
"""

import os
from functools import partial

from features import Call, ratio
from workloads import WORKLOADS

import s2s


def on_threads(count: int, call: Call) -> None:
    os.environ["OMP_NUM_THREADS"] = str(count)
    call()


def main() -> None:
    cores = os.cpu_count() or 1
    for work in WORKLOADS:
        for scale in (10, 30, 100) if work.name in ("rosenbrock", "gmm") else ():
            gradient = s2s.value_and_grad(work.fn, work.argnums, backend="numba")
            call = partial(gradient, *work.args(scale))
            gain = ratio(partial(on_threads, cores, call), partial(on_threads, 1, call))
            print(f"{work.name:12} scale {scale:4} on {cores} threads {gain:6.2f}", flush=True)


if __name__ == "__main__":
    main()
