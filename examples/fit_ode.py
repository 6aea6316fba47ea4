"""Fit a predator-prey model to noisy counts, with exact Jacobians through `solve_ivp`.

Usage: python examples/fit_ode.py [PLOT.png]
"""

import argparse
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import s2s

NAMES = ["birth", "predation", "death", "conversion", "prey at 0", "predators at 0"]
TRUTH = np.array([1.1, 0.4, 0.9, 0.25, 6.0, 1.5])
GUESS = np.array([1.0, 0.5, 1.0, 0.3, 5.0, 2.0])
YEARS = np.linspace(0.0, 15.0, 31)
NOISE = 0.1


def populations(parameters: Any, times: Any) -> Any:
    birth, predation, death, conversion = parameters[:4]

    def change(t: float, counts: Any) -> list[Any]:
        prey, predators = counts
        return [prey * (birth - predation * predators), predators * (conversion * prey - death)]

    span = (0.0, YEARS[-1])
    return solve_ivp(change, span, parameters[4:], t_eval=times, rtol=1e-8, atol=1e-10).y


def residuals(logs: Any, counts: Any) -> Any:
    """Relative misfits. The unknowns are logarithms, which keeps the parameters positive."""
    return np.ravel(np.log(populations(np.exp(logs), YEARS) / counts)) / NOISE


def plot(path: str, counts: Any, fitted: Any) -> None:
    times, figure = np.linspace(0.0, YEARS[-1], 400), Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    curves = zip(counts, populations(GUESS, times), populations(fitted, times), strict=True)
    for name, color, (seen, guess, fit) in zip(
        ["prey", "predators"], ["C0", "C1"], curves, strict=True
    ):
        axes.plot(YEARS, seen, "o", color=color, markersize=4, label=f"{name}: data")
        axes.plot(times, guess, ":", color=color, label="first guess")
        axes.plot(times, fit, color=color, label="fit")
    axes.set(xlabel="years", ylabel="population")
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a predator-prey model to noisy counts.")
    parser.add_argument("plot", nargs="?", default="fit_ode.png", help="where to save the plot")
    path = parser.parse_args().plot

    exact = populations(TRUTH, YEARS)
    counts = exact * np.exp(NOISE * np.random.default_rng(0).normal(size=exact.shape))
    fit = least_squares(residuals, np.log(GUESS), jac=s2s.jacobian(residuals), args=(counts,))
    fitted = np.exp(fit.x)
    errors = fitted * np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))

    print(f"{'':15} {'true':>6} {'fitted':>7}")
    for name, true, value, error in zip(NAMES, TRUTH, fitted, errors, strict=True):
        print(f"{name:15} {true:6.3f} {value:7.3f} +- {error:.3f}")
    plot(path, counts, fitted)
    print(f"Saved {path} after {fit.njev} Jacobians.")


if __name__ == "__main__":
    main()
