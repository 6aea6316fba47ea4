"""The result types of random draws. Each is an effect, so it happens once and in its turn.

A draw of whole numbers is flat in its parameters. A draw of floats is refused if a derivative
reaches a parameter, unless `sampling.py` rewrites it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from s2s.errors import NotStatic
from s2s.ir.nodes import Tree
from s2s.ir.types import (
    FLOAT64,
    Dims,
    Kind,
    Number,
    Opaque,
    Symbol,
    broadcast,
    is_integer,
)
from s2s.rules.registry import constant, define
from s2s.rules.shapes import (
    array_type,
    constant_of,
    given_shape,
    is_given,
    is_number,
    length_of,
    nested_shape,
)

_LONG = np.dtype(int)
Infer = Callable[..., Number | None]

# The parameters that come before `size`.
_FLOATS = {
    "beta": "a b",
    "chisquare": "df",
    "exponential": "scale",
    "f": "dfnum dfden",
    "gamma": "shape scale",
    "gumbel": "loc scale",
    "laplace": "loc scale",
    "logistic": "loc scale",
    "lognormal": "mean sigma",
    "noncentral_chisquare": "df nonc",
    "noncentral_f": "dfnum dfden nonc",
    "normal": "loc scale",
    "pareto": "a",
    "power": "a",
    "random": "",
    "random_sample": "",
    "rayleigh": "scale",
    "standard_cauchy": "",
    "standard_exponential": "",
    "standard_gamma": "shape",
    "standard_normal": "",
    "standard_t": "df",
    "triangular": "left mode right",
    "uniform": "low high",
    "vonmises": "mu kappa",
    "wald": "mean scale",
    "weibull": "a",
}
_COUNTS = {
    "binomial": "n p",
    "geometric": "p",
    "hypergeometric": "ngood nbad nsample",
    "logseries": "p",
    "negative_binomial": "n p",
    "poisson": "lam",
    "randint": "low high",
    "zipf": "a",
}


def methods(name: str) -> list[Any]:
    """A draw as a method of each class of generator that has it."""
    return [getattr(cls, name) for cls in (Generator, RandomState) if hasattr(cls, name)]


def _register(name: str, form: str, infer: Infer, accepts: Any = None) -> None:
    """The methods of this name, and the function that uses NumPy's global generator."""

    def method_fits(rng: Tree, *args: Tree, **named: Tree) -> bool:
        return function_fits(*args, **named)

    def function_fits(*args: Tree, **named: Tree) -> bool:
        return "out" not in named and (accepts is None or accepts(*args, **named))

    define(
        *methods(name),
        form=form,
        effect=True,
        accepts=method_fits,
        infer=lambda rng, *args, **named: infer(*args, **named),
    )
    if hasattr(RandomState, name):
        define(getattr(np.random, name), form=form, effect=True, accepts=function_fits, infer=infer)


def _typed(dtype: np.dtype[Any], shape: Dims | None, scalar: Kind | None = None) -> Number:
    if shape is None:
        raise NotStatic("the number of axes of a random draw is known only at run time")
    if shape or scalar is None:
        return array_type(dtype, shape)
    return Number(frozenset([scalar]), (), Symbol() if scalar.dtype.kind in "iu" else None)


def _entrywise(parameters: str, default: np.dtype[Any], is_python: bool = True) -> Infer:
    """One draw for each entry of `size`, or of the parameters once they are broadcast."""
    names = parameters.split()

    def infer(*args: Tree, **named: Tree) -> Number:
        given = dict(zip([*names, "size", "dtype"], args, strict=False)) | named
        if len(args) > len(names) + 2 + (default is _LONG):
            raise NotStatic("a random draw has an option that is given by position")
        dtype = np.dtype(constant_of(given.get("dtype", default)))
        if is_given(given.get("size")):
            return _typed(dtype, given_shape(given["size"]))
        shape = broadcast(nested_shape(given[n]) for n in names if is_given(given.get(n)))
        is_plain = dtype.kind == "f" or (is_python and "dtype" not in given)
        return _typed(dtype, shape, Kind("python", default) if is_plain else Kind("scalar", dtype))

    return infer


def _vectors(parameters: str, dtype: np.dtype[Any], of: str) -> Infer:
    """Each draw is a vector, as long as the parameter `of`."""
    names = parameters.split()

    def infer(*args: Tree, **named: Tree) -> Number:
        given = dict(zip([*names, "size"], args, strict=False)) | named
        vector = nested_shape(given[of])
        if not vector or len(vector) > 1 or ("n" in given and nested_shape(given["n"])):
            raise NotStatic("a random draw has a batch of parameters")
        size = given_shape(given["size"]) if is_given(given.get("size")) else ()
        return _typed(dtype, None if size is None else (*size, *vector))

    return infer


def _of_dimensions(*lengths: Tree) -> Number:
    return _typed(FLOAT64, given_shape(lengths), Kind("python", FLOAT64))


def _chosen(a: Tree, size: Tree = None, *_: Tree, **__: Tree) -> Number:
    return _entrywise("", _LONG)(size)  # type: ignore[return-value]


def _is_count(argument: Tree) -> bool:
    return hasattr(argument, "type") and is_integer(argument.type)


for _name, _parameters in _FLOATS.items():
    _register(_name, "unknown" if _parameters else "constant", _entrywise(_parameters, FLOAT64))
for _name, _parameters in _COUNTS.items():
    _register(_name, "constant", _entrywise(_parameters, _LONG))
_register("integers", "constant", _entrywise("low high", _LONG, is_python=False))
_register("rand", "constant", _of_dimensions)
_register("randn", "constant", _of_dimensions)
_register("dirichlet", "unknown", _vectors("alpha", FLOAT64, "alpha"))
_register("multivariate_normal", "unknown", _vectors("mean cov", FLOAT64, "mean"))
_register("multinomial", "constant", _vectors("n pvals", _LONG, "pvals"))
_register("choice", "constant", _chosen, lambda a, *_, **__: _is_count(a))
_register(
    "permutation",
    "constant",
    lambda x, axis=0: _typed(_LONG, (length_of(x),)),
    lambda x, axis=0: _is_count(x),
)
_register(
    "permuted",
    "constant",
    lambda x, axis=None: _typed(x.number.dtype, x.number.shape),
    lambda x, axis=None: is_number(x) and x.number.dtype == _LONG,
)
constant(np.random.seed, RandomState.seed, effect=True, infer=lambda *_, **__: None)


def _makes(cls: type) -> Callable[..., Opaque]:
    return lambda *_, **__: Opaque(cls)


constant(np.random.default_rng, effect=True, infer=_makes(Generator))
for _cls in (
    *(Generator, RandomState, np.random.SeedSequence, np.random.MT19937),
    *(np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64),
):
    constant(_cls, effect=True, infer=_makes(_cls))
