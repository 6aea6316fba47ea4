"""Differentiate a loop that writes in place, and show the code that does it."""

import numpy as np

import s2s


@s2s.differentiable
def heat(u0, kappa, steps):
    u = u0.copy()
    for _ in range(steps):
        u[1:-1] += kappa * (u[2:] - 2 * u[1:-1] + u[:-2])
    return np.sum(u**2)


if __name__ == "__main__":
    start = np.array([0.0, 1.0, 3.0, 2.0, 0.0])
    print(heat.grad.source(start, 0.1, 20))
    print(heat.grad(start, 0.1, 20))
    s2s.check_grads(heat, (start, 0.1, 20))
