"""The cost of a gradient through `solve_ivp`, in plain calls, as the parameters grow in number.

The model is a food web of n species with an n by n matrix of interactions.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import s2s

TIMES = np.linspace(0.0, 10.0, 11)
CASES = [
    (10, "RK45", 1e-3),
    (10, "RK45", 1e-6),
    (10, "RK45", 1e-9),
    (10, "DOP853", 1e-9),
    (10, "Radau", 1e-6),
    (10, "BDF", 1e-6),
    (10, "LSODA", 1e-6),
    (32, "RK45", 1e-6),
    (100, "RK45", 1e-6),
]


def food_web(t: float, y: Any, interactions: Any) -> Any:
    return y * (interactions @ (y - 1.0))


def loss(interactions: Any, start: Any, method: str, rtol: float) -> Any:
    solution = solve_ivp(
        food_web, (0, 10), start, method, TIMES, args=(interactions,), rtol=rtol, atol=rtol / 1000
    )
    return np.sum((solution.y - 1.0) ** 2)


def seconds(f: Callable[..., Any], *args: Any) -> float:
    start = time.process_time()
    f(*args)
    return time.process_time() - start


def main() -> None:
    gradient = s2s.grad(loss)
    print(f"{'parameters':>10} {'method':>7} {'rtol':>6} {'plain ms':>9} {'gradient ms':>12} ratio")
    for species, method, rtol in CASES:
        rng = np.random.default_rng(0)
        links = rng.normal(size=(species, species)) / np.sqrt(species)
        args = links - links.T - 0.1 * np.eye(species), rng.uniform(0.5, 1.5, species), method, rtol
        # In turns, so that both meet the same load. The median drops the call that compiles.
        times = [(seconds(loss, *args), seconds(gradient, *args)) for _ in range(21)]
        plain, derived = np.median(times, axis=0)
        print(
            f"{species**2:>10} {method:>7} {rtol:>6.0e} {1e3 * plain:>9.1f}"
            f" {1e3 * derived:>12.1f} {derived / plain:>5.1f}"
        )


if __name__ == "__main__":
    main()
