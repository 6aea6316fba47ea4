"""Integrate a stiff reaction-diffusion system with a sparse Jacobian. Needs SciPy and Matplotlib.

Usage: python examples/stiff_pde.py [--quick]. Writes stiff_pde.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

import s2s

CELLS = 8 if "--quick" in sys.argv else 32
DIFFUSION = 0.002 * CELLS**2


def laplacian(field):
    neighbours = sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in (0, 1))
    return neighbours - 4 * field


def brusselator(t, y):
    u, v = y.reshape(2, CELLS, CELLS)
    reaction = u**2 * v - 3.4 * u
    du = 1 + reaction - u + DIFFUSION * laplacian(u)
    dv = -reaction + 10 * DIFFUSION * laplacian(v)
    return np.stack([du, dv]).ravel()


def main():
    start = np.repeat([1.0, 3.4], CELLS**2) + 0.1 * np.random.default_rng(0).random(2 * CELLS**2)
    jacobian = s2s.jacobian(brusselator, 1, sparse=True)
    solution = solve_ivp(brusselator, (0.0, 20.0), start, "BDF", jac=jacobian, rtol=1e-5)
    pattern = s2s.sparsity(brusselator, 0.0, start, argnums=1)
    assert solution.success and pattern.nnz == 6 * len(start)
    print(f"{len(start)} unknowns, {len(solution.t)} steps, {solution.njev} Jacobians")

    figure = Figure(figsize=(8, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(solution.y[: CELLS**2, -1].reshape(CELLS, CELLS))
    left.set_title("u at the end")
    right.spy(pattern, markersize=0.3)
    right.set_title("the Jacobian's pattern")
    figure.savefig("stiff_pde.png")


if __name__ == "__main__":
    main()
