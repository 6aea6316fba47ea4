"""Calls that test the rules. Each module has a list `SAMPLES`, which `test_rules.py` checks."""

import importlib
import pkgutil
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Fixed:
    """An argument that is not differentiated, although it holds floats."""

    value: Any


@dataclass
class Sample:
    function: Any
    args: tuple
    kwargs: dict
    via: Any
    options: dict


def sample(functions, *args, via=None, second=True, single=True, static=True, rtol=1e-6, **kwargs):
    """Samples of `function(*args, **kwargs)`, or of `via(function, *args)`, for each function.

    Every float in the arguments varies. `static` says whether it compiles without dynamic calls
    (None: either will do), and `single` whether to try float32 too.
    """
    options = {"second": second, "single": single, "static": static, "rtol": rtol}
    every = functions if isinstance(functions, list) else [functions]
    return [Sample(fn, args, kwargs, via, options) for fn in every if fn is not None]


def since(version, function, library=np):
    """The function, if the installed library is new enough for its sample."""
    return function if np.lib.NumpyVersion(library.__version__) >= f"{version}.0" else None


def before(version, function):
    """The function, unless this version of NumPy has dropped what its sample uses."""
    return None if since(version, function) else function


def by_family():
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}").SAMPLES for name in names}


def _generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def normal(*shape, seed=0):
    return _generator(shape, seed).normal(size=shape)


def uniform(low, high, *shape, seed=0):
    return _generator(low, high, shape, seed).uniform(low, high, size=shape)


def complex_normal(*shape, seed=0):
    return normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 1000)


def positive_definite(*shape, seed=0):
    a = normal(*shape, seed=seed)
    return a @ a.mT + shape[-1] * np.eye(shape[-1])
