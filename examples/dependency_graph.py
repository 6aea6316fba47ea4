"""The graph of log(x**2) * sin(x) + 1/x, evaluated in both directions.

A node's tangent is its derivative with respect to x, and is known as soon as its value is. Its
adjoint is the derivative of the result with respect to the node, and is found on the way back.
"""

from pathlib import Path

import numpy as np

import s2s


def f(x):
    square = x**2
    logarithm = np.log(square)
    sine = np.sin(x)
    product = logarithm * sine
    reciprocal = 1 / x
    return product + reciprocal


def main():
    graph = s2s.graph(f, 2.0).evaluated()
    print(graph)

    slope = graph["return"].tangent
    print(f"\nforward mode ends at the result: {slope:.6f}")
    print(f"reverse mode ends at the input:  {graph['x'].adjoint:.6f}")
    assert np.isclose(graph["x"].adjoint, slope)

    # Every path from x to the result passes exactly one of these nodes.
    cut = ["square", "sine", "reciprocal"]
    halfway = sum(graph[name].tangent * graph[name].adjoint for name in cut)
    print(f"the two can also meet halfway:   {halfway:.6f}")
    assert np.isclose(halfway, slope)

    Path("graph.dot").write_text(graph.to_dot(), encoding="utf-8")
    print("\nwrote graph.dot, which `dot -Tsvg -O graph.dot` draws")


if __name__ == "__main__":
    main()
