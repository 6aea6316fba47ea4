"""Compare the derivatives of a random program with differences, and with each other."""

import itertools
import linecache
import types

import numpy as np
from checking import compiler, flat
from numpy.testing import assert_allclose

import s2s
from fuzzing.grammar import PRELUDE

LAYOUTS = ("contiguous", "strided")
_EVERY = (0, 1, 2)
_serial = itertools.count()
_rng = np.random.default_rng(5)
_POINT, _DIRECTION = _rng.uniform(-1, 1, 13), _rng.uniform(-1, 1, 13)


class Unfit(Exception):
    """Differences cannot judge the program: it is at a kink, explodes or returns an int."""


def load(function):
    text, file = PRELUDE + function, f"<random program {next(_serial)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    module = types.ModuleType(__name__)
    exec(compile(text, file, "exec"), vars(module))
    return module


def arguments(point, layout):
    x, y = point[:3].copy(), point[3:12].reshape(3, 3).copy()
    if layout == "strided":
        x, y = np.repeat(x[::-1], 2)[::-2], np.asfortranarray(y)
    return x, y, float(point[12])


def difference(module, function, layout):
    """The slope along the direction, taken in double precision throughout."""
    module.Single = np.float64
    try:
        low, middle, high = (
            function(*arguments(_POINT + h * _DIRECTION, layout)) for h in (-1e-6, 0.0, 1e-6)
        )
    finally:
        module.Single = np.float32
    left, right = (middle - low) / 1e-6, (high - middle) / 1e-6
    if isinstance(middle, int):
        raise Unfit
    if not np.all(np.abs(middle) < 1e3) or not np.allclose(left, right, 1e-4, 1e-4):
        raise Unfit
    if not np.allclose(function(*arguments(_POINT, layout)), middle, 1e-4, 1e-4):
        raise Unfit  # rounding to single precision changes its path
    return (left + right) / 2


def judge(function, layout="contiguous", second=False, switches=({}, {"optimize": False})):
    module = load(function)
    f, tolerance = module.f, 3e-3 if "Single" in function else 1e-5
    direction = arguments(_DIRECTION, "contiguous")

    def point():
        return arguments(_POINT, layout)

    def same(got, want, what):
        atol = tolerance * (1 + np.max(np.abs(want)))
        assert_allclose(got, want, rtol=0, atol=atol, err_msg=what)

    slope = difference(module, f, layout)
    value = f(*(after := point()))
    for chosen in switches:
        with compiler(**chosen):
            y, dy = s2s.jvp(f, used := point(), direction)
            same([y, dy, *flat(used)], [value, slope, *flat(after)], f"forward {chosen}")
            y, gradient = s2s.value_and_grad(f, _EVERY)(*(used := point()))
            dy = flat(gradient) @ _DIRECTION
            same([y, dy, *flat(used)], [value, slope, *flat(after)], f"reverse {chosen}")
    if second:
        gradient = s2s.grad(f, _EVERY)
        want = difference(module, lambda *args: flat(gradient(*args)), layout)
        same(flat(s2s.jvp(gradient, point(), direction)[1]), want, "forward over reverse")
        _, product = s2s.adjoint(gradient, _EVERY)(*point(), cotangent=direction)
        same(flat(product), want, "reverse over reverse")
