"""Find the stiffest beam that fills 40% of a box, with gradients through `spsolve`.

The model is the right half of a bridge that is loaded in the middle and rests on its ends.
Usage: python examples/topology.py [PLOT_PATH]
"""

import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import s2s

ROWS, COLUMNS, VOLUME, STEPS = 20, 60, 0.4, 60


def element_stiffness(poisson: float = 0.3) -> Any:
    """Of a unit square in plane stress, by Gaussian quadrature."""
    law = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]]) / (1 - poisson**2)
    corner_x, corner_y = np.array([-1, 1, 1, -1]), np.array([-1, -1, 1, 1])
    total = np.zeros((8, 8))
    for x, y in zip(corner_x / np.sqrt(3), corner_y / np.sqrt(3), strict=True):
        strain = np.zeros((3, 8))
        strain[0, 0::2] = strain[2, 1::2] = corner_x * (1 + corner_y * y) / 2
        strain[1, 1::2] = strain[2, 0::2] = corner_y * (1 + corner_x * x) / 2
        total += strain.T @ law @ strain / 4
    return total


def smoothing(length: int) -> Any:
    """A weighted mean of neighbouring cells, which rules out checkerboards."""
    weights = sparse.diags_array([0.5, 1.0, 0.5], offsets=[-1, 0, 1], shape=(length, length))
    return sparse.diags_array(1 / weights.sum(axis=1)) @ weights


NODES = np.arange((ROWS + 1) * (COLUMNS + 1)).reshape(ROWS + 1, COLUMNS + 1)
CORNERS = np.stack([NODES[:-1, :-1], NODES[:-1, 1:], NODES[1:, 1:], NODES[1:, :-1]], -1)
FREEDOMS = (2 * CORNERS[..., None] + np.arange(2)).reshape(-1, 8)
POSITIONS = np.repeat(FREEDOMS, 8), np.tile(FREEDOMS, 8).ravel()
FREE = np.setdiff1d(np.arange(2 * NODES.size), [*2 * NODES[:, 0], 2 * NODES[0, -1] + 1])
LOAD = np.where(FREE == 2 * NODES[-1, 0] + 1, -1.0, 0.0)
ELEMENT = element_stiffness()
FILTER = sparse.kron(smoothing(ROWS), smoothing(COLUMNS), format="csr")


def compliance(design: Any) -> Any:
    """The work that the load does. Cubing the density makes half-filled cells a poor bargain."""
    modulus = 1e-6 + (FILTER @ design) ** 3
    entries = np.outer(modulus, ELEMENT).ravel()
    stiffness = sparse.coo_array((entries, POSITIONS)).tocsc()
    return LOAD @ spsolve(stiffness[FREE][:, FREE], LOAD)


def improved(design: Any, gradient: Any) -> Any:
    """Move material to where it does most good. Bisection finds the price that keeps the volume."""
    low, high = 0.0, 1e6
    while high - low > 1e-6 * high:
        price = (low + high) / 2
        wish = design * np.sqrt(np.maximum(-gradient, 0) / price)
        moved = np.clip(wish, np.maximum(design - 0.2, 0), np.minimum(design + 0.2, 1))
        low, high = (price, high) if np.mean(FILTER @ moved) > VOLUME else (low, price)
    return moved


def main(path: str = "topology.png") -> None:
    design, history = np.full(ROWS * COLUMNS, VOLUME), []
    value_and_gradient = s2s.value_and_grad(compliance)
    for _ in range(STEPS):
        value, gradient = value_and_gradient(design)
        design = improved(design, gradient)
        history.append(value)
    print(f"compliance fell from {history[0]:.0f} to {history[-1]:.0f} in {STEPS} steps")

    half = (FILTER @ design).reshape(ROWS, COLUMNS)
    figure, (beam, progress) = plt.subplots(2, figsize=(8, 4.5), layout="constrained")
    beam.imshow(np.hstack([half[:, ::-1], half]), cmap="gray_r", origin="lower")
    beam.set(title="Density", xticks=[], yticks=[])
    progress.plot(history)
    progress.set(xlabel="step", ylabel="compliance")
    figure.savefig(path)
    print(f"saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
