"""The hooks by which Python calls a class's code from C."""

import copy
import inspect
import math
import types

import numpy as np
import pytest

import s2s


class Squaring:
    def __init_subclass__(cls, size=1.0):
        cls.area = size * size

    def __class_getitem__(cls, size):
        return size * size

    @property
    def side(self):
        return self.stored

    @side.setter
    def side(self, size):
        self.stored = size * size


class Saved:
    def __init__(self, size):
        self.size = size

    def __getstate__(self):
        return {"root": super().__getstate__()["size"]}

    def __setstate__(self, state):
        self.size = state["root"] ** 2


class NumberLike:
    def __init__(self, size):
        self.size = size

    def __float__(self):
        return self.size**2


def by_a_property(x):
    Squaring.side.__set__(box := Squaring(), x)
    return Squaring.side.__get__(box)


def by_a_default(x):
    def area(size, other=x):
        return size * other

    bound = inspect.signature(area).bind(x)
    bound.apply_defaults()
    return area(*bound.args)


def by_a_class_decorator(x):
    def with_area(cls):
        cls.area = cls.size * x
        return cls

    @with_area
    class Box:
        size = x

    return Box.area


SQUARES = {
    "__class_getitem__": lambda x: Squaring[x],
    "property": by_a_property,
    "signature": by_a_default,
    "class decorator": by_a_class_decorator,
    "mapping proxy": lambda x: types.MappingProxyType({"area": x * x}).get("area"),
    "copy": lambda x: copy.copy(Saved(x)).size,
    "deepcopy": lambda x: copy.deepcopy(Saved(x)).size,
    "complex": lambda x: complex(NumberLike(x)).real,
    "float64": lambda x: np.float64(NumberLike(x)),
    "array": lambda x: np.array([NumberLike(x)], float)[0],
    "fsum": lambda x: math.fsum([NumberLike(x), 1.0]),
}


@pytest.mark.parametrize("name", SQUARES)
def test_a_derivative_passes_through(name):
    assert s2s.grad(SQUARES[name])(3.0) == 6.0
    assert s2s.jvp(SQUARES[name], (3.0,), (1.0,))[1] == 6.0


def by_a_statement(x):
    class Box(Squaring, size=x):
        pass

    return Box.area


@pytest.mark.parametrize("f", [by_a_statement, lambda x: type("Box", (Squaring,), {}, size=x).area])
def test_what_a_hook_computes_as_a_class_is_made_is_refused(f):
    with pytest.raises(s2s.UnsupportedError, match="a member of `Box`"):
        s2s.grad(f)(3.0)
