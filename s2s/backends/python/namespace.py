"""The names by which generated code refers to modules, functions and constants."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import keyword
import math
import re
import sys
import types
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from s2s.ir.markers import OfFloats
from s2s.ir.routines import Routine
from s2s.runtime import helpers
from s2s.runtime.scalars import floats

_PUBLIC = """numpy numpy.linalg numpy.fft numpy.random numpy.ma math cmath operator scipy.special
    scipy.linalg scipy.fft scipy.signal scipy.ndimage scipy.stats scipy.integrate scipy.interpolate
    scipy.spatial.distance scipy.sparse scipy.sparse.linalg time logging warnings types""".split()


@functools.lru_cache(4096)
def identifier(text: str, fallback: str = "t") -> str:
    name = re.sub(r"\W", "_", unicodedata.normalize("NFKC", text))
    return f"{name}_" if keyword.iskeyword(name) else name if name.isidentifier() else fallback


def numbered(wish: str, k: int) -> str:
    """`x`, `x2`, ... or `total`, `total_2`, ..."""
    return wish if k == 1 else f"{wish}_{k}" if len(wish) > 1 else f"{wish}{k}"


def claim_name(wish: str, taken: set[str]) -> str:
    """A name for a parameter, which is then taken too."""
    name = stem = identifier(wish, "value")
    while name in taken:
        name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
    taken.add(name)
    return name


def dotted(base: ast.expr, path: Iterable[str]) -> ast.expr:
    for part in path:
        base = ast.Attribute(base, part, ast.Load())
    return base


class Outlined:
    """Stands for a function that the generated text itself defines."""

    def __init__(self, name: str) -> None:
        self.__name__ = name


class Namespace:
    """The globals of one generated module. An object has one name, by its identity."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self.objects: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def bind(self, value: Any, wish: str) -> ast.Name:
        if id(value) not in self._names:
            name = identifier(wish, "constant")
            while name in self.taken or name in self.objects:
                name += "_"
            self._names[id(value)], self.objects[name] = name, value
        return ast.Name(self._names[id(value)], ast.Load())

    def reserve(self, wish: str) -> Outlined:
        names = (f"{wish}_{k}" if k > 1 else wish for k in itertools.count(1))
        made = Outlined(next(n for n in names if n not in self.taken and n not in self.objects))
        self.bind(made, made.__name__)
        return made

    def imports(self) -> dict[str, Any]:
        """What the text needs from outside."""
        return {k: v for k, v in self.objects.items() if not isinstance(v, Outlined | Routine)}

    def module(self, name: str) -> ast.expr:
        top, *rest = name.split(".")
        if top == "scipy" and rest:  # a submodule has to be imported by name
            wish = "_".join([top, *rest]) if rest[-1] == "linalg" else rest[-1]
            return self.bind(sys.modules[name], wish)
        return dotted(self.bind(sys.modules[top], "np" if top == "numpy" else top), rest)

    def refer(self, value: Any) -> ast.expr:
        """An expression for a constant."""
        cls = type(value)
        if cls is float and not math.isfinite(value):
            name = dotted(self.module("numpy"), ["nan" if math.isnan(value) else "inf"])
            return ast.UnaryOp(ast.USub(), name) if value < 0 else name
        if cls is complex and (value.real or not math.isfinite(value.imag) or value.imag < 0):
            return self._made(complex, value.real, value.imag)
        if value is None or value is ... or cls in (bool, int, float, complex, str, bytes):
            return ast.Constant(value)
        if cls is tuple:
            return ast.Tuple(list(map(self.refer, value)), ast.Load())
        if isinstance(value, np.generic):
            if value.itemsize <= (16 if value.dtype.kind == "c" else 8):
                return self._made(cls, value.item())
        if isinstance(value, np.dtype) and np.dtype(value.type) == value:
            return self._made(np.dtype, value.type)
        return self._object(value)

    def _made(self, cls: type, *args: Any) -> ast.expr:
        return ast.Call(self.refer(cls), list(map(self.refer, args)), [])

    def _object(self, value: Any) -> ast.expr:
        name = getattr(value, "__name__", "")
        if isinstance(value, OfFloats):
            return dotted(self.bind(floats, "floats"), [name])
        if isinstance(value, types.ModuleType):
            return self.module(name)
        if any(getattr(module, name, None) is value for module in (builtins, helpers)):
            return self.bind(value, name)
        loaded = {module: vars(sys.modules[module]) for module in _PUBLIC if module in sys.modules}
        for module, members in loaded.items():
            if members.get(name) is value:
                return dotted(self.module(module), [name])
        owner = getattr(value, "__self__", None)
        if isinstance(owner, np.ufunc | type):
            return dotted(self.refer(owner), [name])
        for module, members in loaded.items() if owner is not None else ():
            for member, found in list(members.items()):
                if found is owner and not member.startswith("_"):
                    return dotted(self.module(module), [member, name])
        return self.bind(value, name or type(value).__name__.lower())
