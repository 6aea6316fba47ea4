"""`graph`, and the `Graph` that it returns."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import shutil
import subprocess
import types
from typing import Any

from s2s.api.decorator import Differentiable
from s2s.api.derivative import Derivative
from s2s.api.transforms import Function
from s2s.blocks.function import compile_blocks
from s2s.driver import example_calls, sources, structure
from s2s.driver.evaluator import name_of
from s2s.driver.example_calls import Arguments
from s2s.driver.request import Argnames, Argnums, request_for
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend import origins
from s2s.frontend.source import NoSource, definition_of
from s2s.graphs import drawing, probing
from s2s.graphs.parts import Reading, Vertex
from s2s.graphs.statements import Reader
from s2s.ir.types import kind_of
from s2s.specialize.compilation import compiling
from s2s.specialize.inputs import Specimen

_LONGEST_LAYOUT = 20
"""Seconds that a notebook waits for Graphviz."""


def _generated(derivative: Derivative, args: Any, kwargs: Any) -> tuple[Function, Any]:
    """The function that s2s writes for a call, and its arguments."""
    try:
        if not args and not kwargs:
            example = example_calls.example_arguments(derivative)
            return sources.program_for(derivative, *example).function, ()
        version, found = derivative.find(args, kwargs)
        if version.code is None:
            raise version.failure or NotStatic("it could not be compiled")
        return version.code.function, found
    except NotStatic as failure:
        raise UnsupportedError(
            f"`{derivative.__name__}` has no single graph, because {sources.why_dynamic(failure)}."
            "\nDraw the function itself."
        ) from None


def _python_call(f: Any, args: Any, kwargs: Any) -> tuple[Any, Arguments, int, Any]:
    """The Python function behind a callable, and its arguments.

    Then how many of them came with the callable, and any unknown decorator that was left out.
    """
    supplied, decorator = 0, None
    while True:
        before: tuple[Any, ...] = ()
        if isinstance(f, Derivative):
            (f, args), kwargs, supplied = _generated(f, args, kwargs), {}, 0
        elif isinstance(f, types.MethodType):
            f, before = f.__func__, (f.__self__,)
        elif isinstance(f, functools.partial):
            f, before, kwargs = f.func, f.args, f.keywords | kwargs
        elif isinstance(f, Differentiable) or origins.python_function(f) is not None:
            f = origins.python_function(f) or f.fun
        elif isinstance(inspect.unwrap(f), types.FunctionType) and hasattr(f, "__wrapped__"):
            f, decorator = f.__wrapped__, f
        elif isinstance(f, types.FunctionType):
            return f, (args, kwargs), supplied, decorator
        elif callable(f) and origins.is_python_class(type(f)) and not isinstance(f, type):
            f = f.__call__
        else:
            raise TypeError(f"graph needs a function written in Python, and was given {f!r}")
        args, supplied = (*before, *args), supplied + len(before)


def _outside(function: Any) -> dict[str, Any]:
    """The globals and closure variables of a function."""
    found = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not set yet
            found[name] = cell.cell_contents
    return found


class Graph:
    """The values of a function and what each may depend on. Loops and branches are clusters."""

    __module__ = "s2s"

    def __init__(self, f: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        function, self._arguments, self._supplied, self._decorator = _python_call(f, args, kwargs)
        self._function, self._signature = function, structure.signature_of(function)
        args, kwargs = self._arguments
        try:
            self._given = self._signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"the arguments do not fit `{name_of(f)}`: {error}") from None
        try:
            with compiling():
                self._reader = Reader(definition_of(self._function), _outside(self._function))
        except (NoSource, NotStatic) as failure:
            raise UnsupportedError(str(failure)) from None
        self._readings: dict[int, Reading] = {}

    @property
    def nodes(self) -> list[Vertex]:
        """Each has a `number`, a `name`, its `text` and its `line`."""
        return list(self._reader.vertices)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """Pairs of node numbers, from each value to those that use it."""
        return [(source, v.number) for v in self._reader.vertices for source in sorted(v.sources)]

    def evaluated(
        self,
        argnums: Argnums = None,
        *,
        argnames: Argnames = None,
        tangent: Any = None,
        cotangent: Any = None,
    ) -> Graph:
        """This graph with each node's value, tangent and adjoint at the arguments.

        `tangent` is that of the differentiated arguments and `cotangent` that of the result. Both
        default to ones. The function runs twice, on copies of its arguments.
        """
        if self._decorator is not None:
            raise UnsupportedError(
                f"the graph leaves out a decorator of `{name_of(self._decorator)}`, which may "
                "change its values.\nTo evaluate the function without it, draw its `__wrapped__`."
            )
        if compile_blocks(self._function) is not self._function:
            raise UnsupportedError("a graph with tape or accumulator blocks cannot be evaluated")
        request = request_for("tangent", argnums, argnames)
        wrt = [k + self._supplied if type(k) is int and k >= 0 else k for k in request.wrt or ()]
        try:
            self._signature.bind(*self._arguments[0], **self._arguments[1])
        except TypeError as error:
            raise TypeError(f"to be evaluated, a graph needs every argument: {error}") from None
        other, request = copy.copy(self), request._replace(wrt=tuple(wrt))
        other._readings = probing.readings(
            self._function, self._reader, request, self._arguments, tangent, cotangent
        )
        return other

    def __getitem__(self, name: str) -> Reading:
        """The `value`, `tangent` and `adjoint` of the last node that has this name and ran."""
        for vertex in reversed(self._reader.vertices):
            own = "return" if vertex.role == "output" else vertex.name
            if own == name and vertex.number in self._readings:
                return self._readings[vertex.number]
        hint = "" if self._readings else ": call `.evaluated()` first"
        raise KeyError(f"the graph has no value for `{name}`{hint}")

    def _label(self, vertex: Vertex) -> list[str]:
        given = self._given.get(vertex.name) if vertex.role == "input" else None
        kind = given.type if isinstance(given, Specimen) else kind_of(given)
        return drawing.label(vertex, str(kind or ""), self._readings.get(vertex.number))

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        return drawing.as_dot(self._reader.root, self.edges, self._label)

    def to_mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        return drawing.as_mermaid(self._reader.root, self.edges, self._label)

    def __repr__(self) -> str:
        return drawing.as_text(self._reader.root, self._label)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        """A picture by Graphviz if it is installed, or else Mermaid for the notebook to draw."""
        if (dot := shutil.which("dot")) is not None:
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                picture = subprocess.check_output(
                    [dot, "-Tsvg"], input=self.to_dot(), encoding="utf-8", timeout=_LONGEST_LAYOUT
                )
                return {"image/svg+xml": picture[picture.find("<svg") :]}
        return {"text/markdown": f"```mermaid\n{self.to_mermaid()}```"}


def graph(f: Function, /, *args: Any, **kwargs: Any) -> Graph:
    """The dependency graph of `f`, read from its source. `.evaluated()` uses the arguments."""
    return Graph(f, args, kwargs)
