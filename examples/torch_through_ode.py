"""Train a PyTorch network through `solve_ivp`. Needs SciPy and PyTorch.

The network learns how an oscillator's damping and stiffness follow from its temperature, and sees
only the motion. Usage: python examples/torch_through_ode.py [--quick]
"""

import sys

import numpy as np
import torch
from scipy.integrate import solve_ivp

import s2s

TIMES = np.linspace(0.0, 3.0, 10)
EPOCHS = 8 if "--quick" in sys.argv else 150


def motion(coefficients):
    damping, stiffness = coefficients

    def rate(t, y):
        return [y[1], -damping * y[1] - stiffness * y[0]]

    return solve_ivp(rate, (0.0, TIMES[-1]), [1.0, 0.0], t_eval=TIMES, rtol=1e-6, atol=1e-8).y[0]


def main():
    torch.manual_seed(0)
    temperatures = np.linspace(-1.0, 1.0, 4)[:, None]
    truth = np.hstack([0.4 + 0.2 * temperatures, 1.5 - 0.5 * temperatures])
    observed = torch.tensor(np.array([motion(row) for row in truth]))

    layers = torch.nn.Linear(1, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2), torch.nn.Softplus()
    network = torch.nn.Sequential(*layers).double()
    simulate = torch.vmap(s2s.to_torch(motion))
    optimiser, losses = torch.optim.Adam(network.parameters(), lr=0.05), []
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        loss = torch.mean((simulate(network(torch.tensor(temperatures))) - observed) ** 2)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.5 * losses[0]
    print(f"loss {losses[0]:.2g} at first, {losses[-1]:.2g} after {EPOCHS} steps")


if __name__ == "__main__":
    main()
