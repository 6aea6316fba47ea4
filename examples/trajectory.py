"""Swing a pendulum up with the least effort, by collocation. Needs SciPy and Matplotlib.

Usage: python examples/trajectory.py [--quick]. Writes trajectory.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import s2s

KNOTS = 20 if "--quick" in sys.argv else 120
DURATION = 5.0
STEP = DURATION / (KNOTS - 1)
DOWN, UP = np.array([0.0, 0.0]), np.array([np.pi, 0.0])


def effort(z):
    torque = z.reshape(KNOTS, 3)[:, 2]
    return np.trapezoid(torque**2, dx=STEP)


def defects(z):
    """Zero where the knots obey the trapezoidal rule, and begin and end at rest."""
    knots = z.reshape(KNOTS, 3)
    angle, speed, torque = knots.T
    state, rate = knots[:, :2], np.column_stack([speed, torque - np.sin(angle) - 0.1 * speed])
    gaps = state[1:] - state[:-1] - 0.5 * STEP * (rate[1:] + rate[:-1])
    return np.concatenate([state[0] - DOWN, gaps.ravel(), state[-1] - UP])


def main():
    guess = np.linspace([0.0, 0.0, 0.0], [np.pi, 0.0, 0.0], KNOTS).ravel()
    found = minimize(
        effort,
        guess,
        method="trust-constr",
        jac=s2s.grad(effort),
        hess=s2s.hessian(effort, sparse=True),
        constraints=[s2s.constraint(defects, 0.0, 0.0)],
    )
    assert found.success and np.abs(defects(found.x)).max() < 1e-8
    pattern = s2s.sparsity(defects, guess)
    print(f"effort {found.fun:.4f} after {found.nit} iterations")
    print(f"the constraints' Jacobian has {pattern.nnz} of {np.prod(pattern.shape)} entries")

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    times = np.linspace(0, DURATION, KNOTS)
    axes.plot(times, found.x.reshape(KNOTS, 3), label=["angle", "speed", "torque"])
    axes.set_xlabel("time")
    axes.legend()
    figure.savefig("trajectory.png")


if __name__ == "__main__":
    main()
