"""The time and peak memory of a Jacobian in each mode, as its shape and the depth change.

Forward mode's work grows with the inputs, and reverse mode's with the outputs. Reverse mode also
stores a state for each pass of the loop. `--quick` uses small sizes.
"""

import sys
import timeit
import tracemalloc

import numpy as np

import s2s

WIDTH = 200


def network(x, first, last, depth):
    state = first @ x
    for _ in range(depth):
        state = state + 0.01 * np.sin(state)
    return last @ state


def cost(derivative, args):
    """Milliseconds and peak kilobytes of a call that has been compiled."""
    seconds = min(timeit.repeat(lambda: derivative(*args), number=1, repeat=5))
    tracemalloc.start()
    derivative(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds * 1e3:12.2f}{peak / 1e3:12.0f}"


def main(is_quick):
    rng = np.random.default_rng(0)
    cases = [(2, 200, 50), (20, 20, 50), (200, 2, 50), (2, 2, 50), (2, 2, 500), (2, 2, 5000)]
    forward, reverse = s2s.jacfwd(network), s2s.jacrev(network)
    print(
        f"{'inputs':>7}{'outputs':>8}{'depth':>7}  forward ms  forward kB  reverse ms  reverse kB"
    )
    for inputs, outputs, depth in cases[1::2][:2] if is_quick else cases:
        first, last = rng.normal(size=(WIDTH, inputs)), rng.normal(size=(outputs, WIDTH))
        args = (rng.normal(size=inputs), first, last, depth)
        assert np.allclose(forward(*args), reverse(*args))
        print(f"{inputs:7}{outputs:8}{depth:7}{cost(forward, args)}{cost(reverse, args)}")


if __name__ == "__main__":
    main("--quick" in sys.argv)
