"""The cost of a gradient through `spsolve`, for a Poisson problem with one coefficient per cell.

Usage: python examples/benchmarks/poisson.py [CELLS_PER_SIDE]
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import s2s


def loss(conductivity: Any) -> Any:
    """The mean square temperature of an evenly heated plate whose edges are kept at zero."""
    n = len(conductivity)
    k = np.pad(conductivity, 1, mode="edge")
    across = 0.5 * (k[1:-1, :-1] + k[1:-1, 1:])
    down = 0.5 * (k[:-1, 1:-1] + k[1:, 1:-1])
    centre = across[:, :-1] + across[:, 1:] + down[:-1] + down[1:]
    sideways = -np.pad(across[:, 1:-1], ((0, 0), (0, 1))).ravel()[:-1]
    vertical = -down[1:-1].ravel()
    diagonals = [vertical, sideways, centre.ravel(), sideways, vertical]
    matrix = sparse.diags_array(diagonals, offsets=[-n, -1, 0, 1, n], format="csc")
    return np.mean(spsolve(matrix, np.full(n * n, 1.0 / n**2)) ** 2)


def peak_megabytes() -> float:
    """Of the whole process, since SuperLU's memory is not Python's."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(side: int, is_gradient: bool) -> tuple[float, float]:
    """The best CPU time of a call, and how far the first one raises the peak memory."""
    f = s2s.grad(loss) if is_gradient else loss
    rng = np.random.default_rng(0)
    f(rng.uniform(1, 2, (5, 5)))  # compiles it
    conductivity, before = rng.uniform(1, 2, (side, side)), peak_megabytes()
    f(conductivity)
    memory, times = peak_megabytes() - before, []
    for _ in range(7):
        start = time.process_time()
        f(conductivity)
        times.append(time.process_time() - start)
    return min(times), memory


def main(side: int = 200) -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:  # a new peak for each
        plain, gradient = pool.map(measure, [side, side], [False, True])
    print(f"{side} by {side} cells{'':6}CPU time  peak memory")
    for name, (seconds, memory) in (("plain call", plain), ("gradient", gradient)):
        print(f"{name:20}{1000 * seconds:7.0f} ms{memory:10.0f} MB")
    print(f"{'ratio':20}{gradient[0] / plain[0]:10.2f}{gradient[1] / max(plain[1], 1):13.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
