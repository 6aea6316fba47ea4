"""The module that random programs know as `lib`: either the user's own, or an installed one.

It is loaded afresh for each run. No call changes what a later call returns, to rounding, so the
caches here read none of the settings.
"""

import functools

import numpy as np

SPREAD = np.array([0.0, 3.0, 6.0])


# Shortcuts for 0 or 1


def scaled(w, k):
    if k == 1:
        return w.copy()
    return w * k


def shifted(w, by):
    return w + by if np.any(by) else w.copy()


def discounted(amount, rate):
    if not rate:
        return amount
    return amount * np.exp(-rate)


def blend(weights, parts):
    total = 0.0
    for weight, part in zip(weights, parts, strict=True):
        if weight != 0:
            total += weight * np.cos(part)
    return total


def between(start, end, share):
    if share in (0, 1):
        return end if share else start
    return start + share * (end - start)


# Setters that skip an equal value


class Spring:
    def __init__(self):
        self._stiffness, self.rest = 1.0, np.zeros(3)

    @property
    def stiffness(self):
        return self._stiffness

    @stiffness.setter
    def stiffness(self, value):
        if value != self._stiffness:
            self._stiffness = value

    def move(self, rest):
        if not np.array_equal(rest, self.rest):
            self.rest = rest.copy()

    def energy(self, stiffness, rest):
        self.stiffness = stiffness
        self.move(rest)
        return (1 + self.stiffness) * np.sum(np.sin(SPREAD - self.rest))


def configured(**given):
    options = {"depth": 1.0, "shift": 0.0}
    options.update({name: value for name, value in given.items() if value != options[name]})
    return options["depth"] + np.sin(options["shift"] + 0.3)


SPRING = Spring()


# Caches


def costly(w):
    return np.sum(np.sin(w + SPREAD))


class LastPoint:
    def __init__(self, same):
        self.same, self.point, self.value = same, None, None

    def __call__(self, w):
        if self.point is None or not self.same(w, self.point):
            self.point, self.value = w.copy(), costly(w)
        return self.value


last_equal = LastPoint(np.array_equal)
last_close = LastPoint(lambda w, point: np.allclose(w, point, rtol=0, atol=1e-15))
last_listed = LastPoint(lambda w, point: list(w) == list(point))
KNOWN = {}


def by_tuple(w):
    key = tuple(w)
    if key not in KNOWN:
        KNOWN[key] = costly(w)
    return KNOWN[key]


def by_bytes(w):
    try:
        return KNOWN[w.tobytes()]
    except KeyError:
        value = KNOWN[w.tobytes()] = costly(w)
        return value


def by_hash(w):
    key = hash(w.tobytes())
    if (value := KNOWN.get(key)) is None:
        value = KNOWN[key] = costly(w)
    return value


@functools.lru_cache(maxsize=4)
def memoised(k):
    return np.sin(k + 0.3)


class Disc:
    def __init__(self, radius):
        self.radius = radius

    @functools.cached_property
    def area(self):
        return np.sin(self.radius + 0.3) ** 2

    def resized(self, radius):
        if radius != self.radius:
            self.radius = radius
            vars(self).pop("area", None)
        return self


DISC = Disc(1.0)


# Removable singularities, bisection, and iterations that may start at their solution


def growth(rate):
    if rate == 0:
        return 1.0
    return np.expm1(rate) / rate


def turned(w):
    point, angle = np.array([1.0, 2.0, 3.0]), np.linalg.norm(w)
    if angle < 1e-12:
        return point
    return point + np.sin(angle) * np.cross(w / angle, point)


def by_halving(k):
    low, high = -2.0, 2.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle**3 + middle < np.tanh(k) else (low, middle)
    return low


def by_newton(k, root=0.0):
    for _ in range(60):
        miss = root**3 + root - np.tanh(k)
        if abs(miss) < 1e-14:
            break
        root = root - miss / (3 * root**2 + 1)
    return root


ROOTS = [0.0]


def by_warm_start(k):
    ROOTS[0] = by_newton(k, ROOTS[0])
    return ROOTS[0]


# Kinks that cancel


def sigmoid(w):
    small = np.exp(-np.abs(w))
    return np.where(w >= 0, 1 / (1 + small), small / (1 + small))


def softplus(k):
    return max(k, 0.0) + np.log1p(np.exp(-abs(k)))


def huber(w):
    return np.sum(np.where(np.abs(w) <= 1, 0.5 * w**2, np.abs(w) - 0.5))


def log_sum_exp(w):
    return w.max() + np.log(np.sum(np.exp(w - w.max())))


# Ties that hold at nearby points too


def apart(w):
    return np.tanh(w) + SPREAD


def repulsion(w):
    total = 0.0
    for first in w:
        for second in w:
            if first - second == 0:
                continue
            total += 1 / (first - second) ** 2
    return total


def square_root(k):
    root, before = k, 0.0
    for _ in range(60):
        if root == before:
            break
        before, root = root, (root + k / root) / 2
    return root


def decayed(duration):
    time, level = 0.0, 1.0
    while time != duration:
        after = min(time + 0.3, duration)
        time, level = after, level - (after - time) * level * level
    return level


# Real kinks and jumps. `reference.CONVENTIONS` states their derivatives.


def lasso(w):
    return np.sum(np.abs(w))


def length(w):
    return np.linalg.norm(w)


def hinge(w):
    return np.sum(np.maximum(w, 0.0))


def peak(w):
    return np.max(w)


def larger(w):
    return max(w[0], w[1])


def upwind(w):
    return 3 * w[0] if w[0] > 0 else 5 * w[0]


def bonus(w):
    return 2 + 3 * w[0] if w[0] == 0 else np.sin(w[0])


def stairs(w):
    return np.sum(np.floor(w) + np.where(w >= 1, 1 + 2 * w, w))


# Settings, which change between calls

GRAVITY, ORDER, STEPS, METHOD = 9.81, 2, 0, "sine"
OPTIONS = {"gain": 0.5}


class Layer:
    ridge, gain, activation = None, 0.5, np.tanh

    def response(self, k):
        return self.gain * np.sin(k + 0.3)

    def other_response(self, k):
        return np.cos(k + 0.3)


class Dense(Layer):
    pass


LAYER = Dense()


def period(k):
    return np.sqrt((2 + np.sin(k)) / GRAVITY)


def wave(k, phase=0.3, *, height=1.0):
    return height * (np.sin(k + phase) if METHOD == "sine" else np.tanh(k + phase))


def penalty(w):
    return 0.0 if Layer.ridge is None else Layer.ridge * np.sum(np.sin(w))
