"""Where arguments are drawn from. A range maps a generator and an `np.finfo` to a float."""

import math


def between(low, high):
    return lambda rng, info: rng.uniform(low, high)


def powers(low, high):
    """From `10 ** low` to `10 ** high`, as far as the precision reaches."""

    def draw(rng, info):
        least, most = math.log10(info.tiny) + 1, math.log10(info.max) - 1
        return 10.0 ** rng.uniform(max(low, least), min(high, most))

    return draw


def one_of(*choices):
    """Each choice is a range or a number."""

    def draw(rng, info):
        choice = choices[rng.integers(len(choices))]
        return choice(rng, info) if callable(choice) else choice

    return draw


def negative(sizes):
    return lambda rng, info: -sizes(rng, info)


def signed(*choices):
    return one_of(one_of(*choices), negative(one_of(*choices)))


def beside(*points, side=(-1, 1)):
    """From a few roundings to a tenth away from one of the points."""

    def draw(rng, info):
        gap = 10.0 ** rng.uniform(math.log10(info.eps) + 2, -1)
        return rng.choice(points) + rng.choice(side) * gap

    return draw


def above(point):
    return beside(point, side=(1,))


def below(point):
    return beside(point, side=(-1,))


def up_to(exponent):
    """Positive numbers: tiny, moderate, and as large as `10 ** exponent`."""
    return one_of(powers(-30, -3), powers(-3, 1), between(0, 12), powers(1, exponent))


def real(exponent):
    return one_of(signed(up_to(exponent)), signed(up_to(exponent)), signed(up_to(exponent), 0.0))


POSITIVE = one_of(powers(-300, 300), up_to(20))
REAL = one_of(signed(POSITIVE), real(3))
PROBABILITY = one_of(powers(-100, -1), powers(-8, -1), between(0, 1), below(1), beside(0.5))
CORRELATION = signed(PROBABILITY)
