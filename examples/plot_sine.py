"""Plot `sin` and its computed derivatives to sine.png. Needs Matplotlib."""

import numpy as np
from matplotlib.figure import Figure

import s2s


def main():
    x = np.linspace(-2 * np.pi, 2 * np.pi, 400)
    slope = s2s.elementwise_grad(np.sin)
    curvature = s2s.elementwise_grad(slope)
    assert np.allclose(slope(x), np.cos(x)) and np.allclose(curvature(x), -np.sin(x))

    figure = Figure(figsize=(8, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(x, np.sin(x), label="sin")
    axes.plot(x, slope(x), "--", label="first derivative")
    axes.plot(x, curvature(x), ":", label="second derivative")
    axes.set_xlabel("x")
    figure.legend(loc="outside upper center", ncols=3)
    figure.savefig("sine.png")
    print("wrote sine.png")


if __name__ == "__main__":
    main()
