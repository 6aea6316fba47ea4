"""Find a slow spot from the waves that pass it, within a memory limit. Needs SciPy and Matplotlib.

Usage: python examples/wave_inversion.py [--quick]. Writes wave_inversion.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import s2s

CELLS, STEPS, ITERATIONS = (24, 200, 4) if "--quick" in sys.argv else (64, 600, 40)
GRID = np.linspace(-1, 1, CELLS)
TRUTH = 0.2 - 0.03 * np.exp(-((GRID[:, None] - 0.2) ** 2 + GRID**2) / 0.08)
PULSE = np.exp(-(((np.arange(STEPS) - 30) / 8.0) ** 2)) * (np.arange(STEPS) - 30)


def recorded(stiffness):
    """What a row of receivers hears of a pulse from the opposite side."""
    before, now = np.zeros_like(stiffness), np.zeros_like(stiffness)
    traces = np.zeros((STEPS, CELLS))
    for step in range(STEPS):
        bend = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        after = 2 * now - before
        after[1:-1, 1:-1] += stiffness[1:-1, 1:-1] * bend
        after[2, CELLS // 2] += PULSE[step]
        traces[step] = after[-3]
        before, now = now, after
    return traces


def misfit(flat, observed):
    return np.sum((recorded(flat.reshape(CELLS, CELLS)) - observed) ** 2) / np.sum(observed**2)


def main():
    observed, guess = recorded(TRUTH), np.full(CELLS**2, 0.2)
    unlimited = s2s.value_and_grad(misfit)
    tape = unlimited.explain(guess, observed).tape_bytes
    limit = 0.5 * tape
    bounded = s2s.value_and_grad(misfit, memory_limit=limit)
    assert np.allclose(bounded(guess, observed)[1], unlimited(guess, observed)[1])
    options = {"maxiter": ITERATIONS}
    found = minimize(bounded, guess, (observed,), jac=True, bounds=[(0.1, 0.3)], options=options)
    assert found.fun < misfit(guess, observed)
    print(f"the whole tape takes {tape / 1e6:.1f} MB, and the limit is {limit / 1e6:.1f} MB")
    print(f"misfit {misfit(guess, observed):.3g} before, {found.fun:.3g} after")

    figure = Figure(figsize=(8, 4), layout="constrained")
    fields = {"true": TRUTH, "recovered": found.x.reshape(CELLS, CELLS)}
    for axes, (title, field) in zip(figure.subplots(1, 2), fields.items(), strict=True):
        axes.imshow(field, vmin=0.17, vmax=0.21)
        axes.set_title(title)
    figure.savefig("wave_inversion.png")


if __name__ == "__main__":
    main()
