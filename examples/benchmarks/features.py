"""The costs that `run.py` does not show: classes, higher orders, call overhead and memory.

Usage: python examples/benchmarks/features.py [numpy|numba]
"""

import importlib.util
import math
import statistics
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime
from workloads import WORKLOADS, Array, heat, lotka_volterra

import s2s

Call = Callable[[], Any]


def ratio(first: Call, second: Call) -> float:
    """The best time of one over the best time of the other, from interleaved batches."""
    first(), second()
    counts = [math.ceil(0.01 / timeit.timeit(call, number=1)) for call in (first, second)]
    rounds = [
        [timeit.timeit(call, number=n) / n for call, n in zip((first, second), counts, strict=True)]
        for _ in range(15)
    ]
    a, b = np.min(rounds, axis=0)
    return float(a / b)


def peak_kib(call: Call) -> float:
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1024


# One recurrent network, written twice


@dataclass
class Weights:
    recurrent: Array
    inputs: Array
    bias: Array
    readout: Array


class Layer:
    def __call__(self, x: Array) -> Array:
        return self.forward(x)

    def forward(self, x: Array) -> Array:
        raise NotImplementedError


class Linear(Layer):
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def forward(self, x: Array) -> Array:
        return self.matrix @ x


class Cell(Layer):
    def __init__(self, weights: Weights, activation: Callable[[Array], Array]) -> None:
        self.memory, self.entry = Linear(weights.recurrent), Linear(weights.inputs)
        self.bias, self.activation = weights.bias, activation
        self.state = np.zeros(len(weights.bias))

    def forward(self, x: Array) -> Array:
        self.state = self.activation(self.memory(self.state) + self.entry(x) + self.bias)
        return self.state


def squared_error(readout: Array) -> Callable[[Array, float], float]:
    return lambda state, target: (readout @ state - target) ** 2


def with_classes(weights: Weights, xs: Array, ys: Array) -> float:
    cell, error = Cell(weights, np.tanh), squared_error(weights.readout)
    return sum(error(cell(x), y) for x, y in zip(xs, ys, strict=True)) / len(xs)


def flat(
    recurrent: Array, inputs: Array, bias: Array, readout: Array, xs: Array, ys: Array
) -> float:
    state, total = np.zeros(len(bias)), 0.0
    for t in range(len(xs)):
        state = np.tanh(recurrent @ state + inputs @ xs[t] + bias)
        total += (readout @ state - ys[t]) ** 2
    return total / len(xs)


def classes_over_flat(backend: str) -> float:
    rng = np.random.default_rng(0)
    weights = [0.2 * rng.normal(size=shape) for shape in [(16, 16), (16, 4), 16, 16]]
    data = rng.normal(size=(50, 4)), rng.normal(size=50)
    layered = s2s.grad(with_classes, backend=backend)
    assert "dynamic calls" not in layered.source(Weights(*weights), *data)
    plain = s2s.grad(flat, (0, 1, 2, 3), backend=backend)
    return ratio(partial(layered, Weights(*weights), *data), partial(plain, *weights, *data))


# Higher orders


def hvp_over_gradient(group: str, backend: str) -> float:
    ratios = []
    for workload in (w for w in WORKLOADS if w.group == group):
        x, *rest = workload.args(1.0)
        gradient = partial(s2s.grad(workload.fn, backend=backend), x, *rest)
        product = partial(s2s.hvp(workload.fn, backend=backend), x, gradient(), *rest)
        ratios.append(ratio(product, gradient))
    return statistics.geometric_mean(ratios)


TIMES = np.linspace(0.0, 10.0, 1000)
SPECTRUM = np.sin(TIMES)


def residuals(p: Array) -> Array:
    """Three Gaussian peaks on a constant background."""
    model = p[9]
    for k in range(3):
        height, centre, width = p[3 * k : 3 * k + 3]
        model = model + height * np.exp(-0.5 * ((TIMES - centre) / width) ** 2)
    return model - SPECTRUM


def trajectory(p: Array, steps: int = 1000, dt: float = 0.01) -> Array:
    y, path = np.array([2.0, 1.0]), np.empty((steps, 2))
    for t in range(steps):
        k1 = lotka_volterra(y, p)
        k2 = lotka_volterra(y + 0.5 * dt * k1, p)
        k3 = lotka_volterra(y + 0.5 * dt * k2, p)
        k4 = lotka_volterra(y + dt * k3, p)
        y = y + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)
        path[t] = y
    return path.ravel()


def jacobian_over_differences(f: Callable[[Array], Array], x: Array, backend: str) -> float:
    exact, differences = partial(s2s.jacobian(f, backend=backend), x), partial(approx_fprime, x, f)
    np.testing.assert_allclose(exact(), differences(), rtol=1e-3, atol=1e-3)
    return ratio(exact, differences)


def forward_memory(steps: int, backend: str) -> float:
    u = np.ones((64, 64))
    return peak_kib(partial(s2s.tangent(heat, backend=backend), u, 0.2, u, steps, tangent=u))


def small(x: float) -> float:
    return x * x + math.sin(x)


def call_over_jax() -> float:
    import jax

    jitted = jax.jit(jax.grad(lambda x: x * x + jax.numpy.sin(x)))
    return ratio(partial(s2s.grad(small), 1.5), lambda: jitted(1.5).block_until_ready())


def main(backend: str = "numpy") -> None:
    def show(label: str, figure: float) -> None:
        print(f"{label:64}{figure:8.2f}", flush=True)

    show("gradient with classes and closures / flat", classes_over_flat(backend))
    for group in ("array", "small", "scalar"):
        show(f"hvp / gradient, {group} group", hvp_over_gradient(group, backend))
    peaks = np.array([1.0, 2.0, 0.5, 0.7, 5.0, 0.8, 1.2, 8.0, 0.4, 0.1])
    for f, x in ((residuals, peaks), (trajectory, np.array([1.5, 1.0, 1.0, 3.0]))):
        label = f"Jacobian of {f.__name__} / two-point differences"
        show(label, jacobian_over_differences(f, x, backend))
    for steps in (10, 1000):
        show(f"peak KiB of forward mode on heat, {steps} steps", forward_memory(steps, backend))
    if importlib.util.find_spec("jax"):
        show("gradient of x * x + sin(x) / the jitted one of JAX", call_over_jax())


if __name__ == "__main__":
    main(*sys.argv[1:2])
