"""Subclasses and lazy objects whose methods Python's own C code calls, or passes over."""

import bisect
import collections
import dataclasses
import functools
import math
import typing
import weakref

import numpy as np
import pytest
from array_likes import Percent
from checking import compiler
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, 1.3])


class Squared(dict):
    def __getitem__(self, key):
        return super().__getitem__(key) ** 2


class Listed(Squared):
    def __iter__(self):
        return iter(list(self.keys()))


class Storing(collections.OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value**2)


class Filling(dict):
    def __missing__(self, key):
        return self["a"] ** key


class Tripled(list):
    def __getitem__(self, k):
        return 3 * super().__getitem__(k)


class Swapped(typing.NamedTuple):
    a: float
    b: float

    def __iter__(self):
        return iter((2 * self.b, self.a))


class Doubling(property):
    def __get__(self, instance, owner=None):
        return 2 * super().__get__(instance, owner)

    def __set__(self, instance, value):
        super().__set__(instance, value**2)


class Twice(functools.partial):
    def __call__(self, *args):
        return 2 * super().__call__(*args)


class Box:
    def __init__(self, size):
        self.size = size
        self.__call__ = lambda: 0.0

    def _resize(self, size):
        self.size = size

    width = Doubling(lambda self: self.size, _resize)
    depth = property(fdel=lambda self: self._resize(self.size**3))

    def __call__(self):
        return self.size**2

    def __rdivmod__(self, other):
        return self.size * other, other

    def __pow__(self, other, modulus=None):
        return self.size * other

    def __lt__(self, other):
        return self.size - other.size

    def round(self, decimals=0, out=None):
        return self.size**2


class Crate(Box):
    def __gt__(self, other):
        return self.size * other.size


class Lazy:
    def __init__(self, speed):
        self.speed = speed

    @functools.cached_property
    def energy(self):
        return self.speed**2

    def __hash__(self):
        return int(self.energy)

    def __eq__(self, other):
        return self.energy > 9 * other.energy

    def __lt__(self, other):
        return self.energy < other.energy

    __index__ = __hash__


class Reflecting(np.ndarray):
    def __rmul__(self, other):
        return 2 * other


class Ignored(int):
    def __rmul__(self, other):
        return other**2


def after(step, make, read):
    def f(x):
        step(made := make(x), x)
        return read(made)

    return f


def lazily(step):
    return after(step, lambda x: Lazy(x[0]), lambda body: body.energy)


def local_fields(x):
    @dataclasses.dataclass
    class Spring:
        length: float
        stiffness: float = 3.0
        loads: list = dataclasses.field(default_factory=list)

    spring = Spring(x[0], loads=[x[1]])
    return spring.length * spring.stiffness * Spring(1.0, stiffness=x[1]).stiffness


def unpacked(x):
    a, b = Swapped(*x)
    return a * a + b


def by_keys(x):
    seen = []
    max(x, key=lambda v: seen.append(v * v) or v)
    bisect.bisect([1.0, 2.0], 1.5, key=lambda v: seen.append(v * x[0]) or v)
    return sum(seen)


def finalised(x):
    seen, token = [x[1]], set()
    weakref.finalize(token, lambda: seen.append(x[0] ** 2))
    del token
    return sum(seen)


PROGRAMS = {
    "fields of a local class": local_fields,
    "a dict is read directly": lambda x: dict(Squared(a=x[0]))["a"],
    "unless it iterates": lambda x: {**Listed(a=x[0])}["a"] + ({} | Listed(a=x[1]))["a"],
    "an ordered dict stores": lambda x: Storing(a=x[0]).copy()["a"],
    "setdefault": after(lambda d, x: d.setdefault(0, x[0]), lambda x: Storing(), lambda d: d[0]),
    "fromkeys": lambda x: Storing.fromkeys("a", x[0])["a"],
    "missing": lambda x: Filling(a=x[0]).__getitem__(3),
    "reversed": lambda x: next(reversed(Tripled(x))),
    "unpacking": unpacked,
    "a tuple in NumPy": lambda x: np.array(Swapped(*x))[0],
    "a tuple in math": lambda x: math.dist(Swapped(*x), (0.0, 0.0)),
    "getter": lambda x: Box(x[0]).width,
    "setter": after(lambda box, x: setattr(box, "width", x[1]), Box, Box.__call__),
    "deleter": after(lambda box, x: delattr(box, "depth"), lambda x: Box(x[0]), Box.__call__),
    "partial": lambda x: Twice(np.sin)(x[0]),
    "a call": lambda x: Box(x[0])(),
    "divmod": lambda x: divmod(2.0, Box(x[0]))[0],
    "pow": lambda x: pow(Box(x[0]), 2, 3),
    "a subclass compares first": lambda x: Box(x[0]) < Crate(x[1]),
    "a method of a flat function": lambda x: np.round(Box(x[0])),
    "an entry is a float": lambda x: np.array([Percent(x[0]), 1.0]).sum(),
    "a subclass multiplies first": lambda x: np.sum(x * np.ones(2).view(Reflecting)),
    "an int does not": lambda x: x[0] * Ignored(3) + float(x[1]) * Ignored(2),
    "a set": lazily(lambda body, x: {body}),
    "a key": lazily(lambda body, x: {}.setdefault(body)),
    "in": lazily(lambda body, x: Lazy(x[1]) in [body]),
    "range": lazily(lambda body, x: range(body)),
    "sorted": lambda x: sorted(map(Lazy, x))[0].energy,
    "cmp_to_key": lambda x: max(x, key=functools.cmp_to_key(lambda a, b: b - a)),
    "keys": by_keys,
}


@pytest.mark.parametrize("is_static", [True, False])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_same_methods_run_as_in_the_plain_call(name, is_static):
    f = PROGRAMS[name]
    with compiler(specialize=is_static):
        value, gradient = s2s.value_and_grad(f)(X)
    assert_allclose(value, f(X))
    assert_allclose(gradient, [(f(X + h) - f(X - h)) / 2e-6 for h in 1e-6 * np.eye(2)], atol=1e-7)


class Restless(Box):
    def __repr__(self):
        self.size = 2 * self.size
        return "box"

    def __hash__(self):
        return len(repr(self)) + len(self.__repr__())


class Fleeting(Box):
    def __del__(self):
        self.size[0] = 2 * self.size[0]


async def square(x):
    return x * x


def driven(x):
    try:
        square(x[0]).send(None)
    except StopIteration as end:
        return end.value


def handled(x):
    seen = [x[1]]
    with np.errstate(divide="call", call=lambda *_: seen.append(x[0] ** 2)):
        x / 0
    return sum(seen)


def matched(x):
    match Swapped(*x):
        case [a, _]:
            return a


@pytest.mark.parametrize(
    "f",
    [
        driven,
        matched,
        handled,
        finalised,
        after(lambda box, x: f"{box!r}", lambda x: Restless(x[0]), Box.__call__),
        after(lambda box, x: {box}, lambda x: Restless(x[0]), Box.__call__),
        after(lambda sizes, x: Fleeting(sizes), list, sum),
    ],
)
def test_what_is_computed_out_of_sight_is_refused(f):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(f)(X)
