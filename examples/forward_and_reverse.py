"""Forward against reverse mode on a linear regression.

The loss has three parameters and one result. Forward mode needs a pass for each parameter, and
reverse mode gets all three from one.
"""

import numpy as np

import s2s

FEATURES = np.array([[1.0, 0.5], [2.0, -1.0], [0.0, 3.0], [-1.5, 1.0]])
TARGETS = np.array([2.0, 5.5, -2.0, -3.0])


class Line:
    def __init__(self, weights, bias):
        self.weights, self.bias = np.array(weights), bias

    def __call__(self, x):
        return x @ self.weights + self.bias


def loss(line):
    return np.mean((line(FEATURES) - TARGETS) ** 2)


@s2s.differentiable
def with_blocks(line):
    """The same two modes in TensorFlow's notation."""
    with s2s.ForwardAccumulator(line.bias, 1.0) as accumulator:
        with s2s.GradientTape() as tape:
            error = loss(line)
    return accumulator.jvp(error), tape.gradient(error, line.weights)


def main():
    line = Line([0.5, 0.5], 1.0)

    # A tangent has the structure of its argument. Each of these moves one parameter.
    directions = [Line([1.0, 0.0], 0.0), Line([0.0, 1.0], 0.0), Line([0.0, 0.0], 1.0)]
    forward = [s2s.tangent(loss)(line, tangent=direction)[1] for direction in directions]
    print("forward, 3 passes:", np.array(forward))

    gradient = s2s.grad(loss)(line)
    reverse = np.append(gradient.weights, gradient.bias)
    print("reverse, 1 pass:  ", reverse)
    assert np.allclose(forward, reverse)

    by_bias, by_weights = with_blocks(line)
    print("with blocks:      ", np.append(by_weights, by_bias))
    assert np.allclose([*by_weights, by_bias], reverse)

    print("\nThe reverse pass is this function:\n")
    print(s2s.grad(loss).source(line))

    for _ in range(300):
        gradient = s2s.grad(loss)(line)
        line.weights -= 0.1 * gradient.weights
        line.bias -= 0.1 * gradient.bias
    print(f"after 300 steps of descent: weights {line.weights}, bias {line.bias:.4f}")
    exact = np.linalg.lstsq(np.c_[FEATURES, np.ones(4)], TARGETS)[0]
    assert np.allclose([*line.weights, line.bias], exact)


if __name__ == "__main__":
    main()
