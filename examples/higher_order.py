"""Nested accumulators, and a Hessian-vector product without the Hessian."""

import numpy as np

import s2s


def bump(x):
    return x * np.exp(-x)


@s2s.differentiable
def slope_and_curvature(x):
    with s2s.ForwardAccumulator(x, 1.0) as outer:
        with s2s.ForwardAccumulator(x, 1.0) as inner:
            y = bump(x)
    # The outer block saw the inner one compute its tangent, so it can differentiate that.
    slope = inner.jvp(y)
    return slope, outer.jvp(slope)


def chain_energy(angles):
    return np.sum(1 - np.cos(angles[1:] - angles[:-1])) + 0.5 * angles @ angles


@s2s.differentiable
def forward_over_reverse(angles, direction):
    with s2s.ForwardAccumulator(angles, direction) as accumulator:
        with s2s.GradientTape() as tape:
            energy = chain_energy(angles)
        forces = tape.gradient(energy, angles)
    return accumulator.jvp(forces)


def main():
    x = 0.5
    slope, curvature = slope_and_curvature(x)
    print(f"slope {slope:.6f} and curvature {curvature:.6f} of x * exp(-x) at {x}")
    assert np.allclose([slope, curvature], np.exp(-x) * np.array([1 - x, x - 2]))

    second = s2s.grad(s2s.grad(bump))
    assert np.isclose(second(x), curvature)
    print(f"\ngrad(grad(bump)) gives the same, with this code:\n\n{second.source(x)}")

    angles, direction = np.array([0.1, 0.7, -0.4, 0.2]), np.array([1.0, 0.0, 0.0, -1.0])
    products = {
        "blocks": forward_over_reverse(angles, direction),
        "hvp": s2s.hvp(chain_energy)(angles, direction),
        "hessian @ v": s2s.hessian(chain_energy)(angles) @ direction,
    }
    for name, product in products.items():
        print(f"{name:12}{product}")
        assert np.allclose(product, products["hvp"])

    # This Hessian would take 80 GB. The product takes a few arrays like `angles`.
    angles = np.zeros(100_000)
    product = s2s.hvp(chain_energy)(angles, np.ones_like(angles))
    print(f"\nwith {angles.size} angles: {product}")
    assert np.allclose(product, 1)


if __name__ == "__main__":
    main()
