"""Calling kernels: their arguments and results, their workspace, and the way back to NumPy."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from s2s.runtime.kernel_cache import compile_cached
from s2s.runtime.locks import fork_safe_lock
from s2s.runtime.teams import Team, team_size

Function = Callable[..., Any]
SCALARS: dict[str, Any] = {
    kind.__name__: kind for kind in (float, int, bool, tuple, np.float64, np.int64)
} | {"bool_": np.bool_}
LARGEST_INT = 2**62
COMPILING = fork_safe_lock()


def parse_kinds(text: str) -> list[tuple[Any, int | None, bool]]:
    """The scalar class, rank and stridedness of each of `float; float64[:, :]; float64[::]`."""
    parts = [part.strip().partition("[") for part in text.split(";") if part]
    return [
        (SCALARS[name], axes.count(",") + (axes[0] != "]") if axes else None, "::" in axes)
        for name, _, axes in parts
    ]


class Kernel:
    """Compiles on its first call.

    An array goes in as itself, and comes out as its address, its shape and its strides. A `!`
    after a parameter says that its memory is written, so that a copy will not do. With `meetings`
    it can run on a team of threads, which wait for each other so many times.
    """

    def __init__(self, function: Function, parameters: str, results: str, meetings: int) -> None:
        self.meetings = meetings
        self.function, self.parameters = function, parse_kinds(parameters)
        self.results = [(k, cls, rank) for k, (cls, rank, _) in enumerate(parse_kinds(results))]
        self.numbers: list[tuple[int, Any]] = []
        self.written: list[tuple[int, bool]] = []
        self.read: list[int] = []
        for k, (cls, rank, is_strided) in enumerate(self.parameters):
            if rank is None:
                self.numbers.append((k, cls))
            elif "!" in parameters.split(";")[k]:
                self.written.append((k, is_strided))
            elif cls is not tuple:
                self.read.append(k)
        self.compiled: Function | None = None

    def compile(self) -> Function:
        signature = [numba.int64[::1]]
        for cls, rank, is_strided in self.parameters:
            if cls is tuple:
                signature.append(numba.typeof((0,) * (rank or 0)))
                continue
            kind = numba.from_dtype(np.dtype(cls))
            layout = "A" if is_strided else "C"
            signature.append(kind if rank is None else numba.types.Array(kind, rank, layout, True))
        with COMPILING:
            self.compiled = self.compiled or compile_cached(self.function, tuple(signature))
        return self.compiled

    def prepare(self) -> None:
        if not vars(numba.config)["DISABLE_JIT"]:
            self.compile()

    def __call__(self, memory: Any, *given: Any) -> Any:
        args = list(given)
        for k in self.read:
            if not args[k].flags.carray:
                args[k] = np.require(args[k], requirements=["C", "A"])
        for k, is_strided in self.written:
            if not (args[k].flags.behaved if is_strided else args[k].flags.carray):
                raise LookupError
        for k, cls in self.numbers:
            args[k] = number = cls(args[k])
            if not isinstance(number, float) and not -LARGEST_INT < number < LARGEST_INT:
                raise LookupError
        compiled, threads = self.compiled or self.compile(), 1
        if self.meetings:
            threads = team_size(sum(getattr(arg, "size", 0) for arg in args), self.meetings)
        if threads == 1:
            start, *found = compiled(memory, *args)
        else:
            start, *found = Team(threads).run(compiled, memory, args)
        for k, cls, rank in self.results:
            item = found[k]
            found[k] = cls(item) if rank is None else array_at(item, cls, rank, memory, start, args)
        return found


def array_at(place: Any, cls: Any, rank: int, memory: Any, start: int, args: Any) -> Any:
    shape, strides = place[1 : rank + 1], place[rank + 1 :]
    if 0 <= place[0] - start < memory.nbytes:
        return np.ndarray(shape, cls, memory, place[0] - start, strides)
    form = {"typestr": np.dtype(cls).str, "shape": shape, "strides": strides, "version": 3}
    interface = {"data": (place[0], False), **form}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, owners=(memory, args)))


def kernel(parameters: str, results: str, meetings: int = 0) -> Callable[[Function], Kernel]:
    return lambda function: Kernel(function, parameters, results, meetings)


def moved_out(results: Any, memory: Any, shared: tuple[int, ...]) -> list[Any]:
    found = list(results)
    for k, item in enumerate(found):
        if type(item) is np.ndarray and item.base is memory and k not in shared:
            found[k] = item.copy()
    return found


def instead_of(
    reference: Function, writes: tuple[int, ...] = (), shared: tuple[int, ...] = ()
) -> Callable[[Function], Function]:
    """Run a transaction of kernels with a workspace, or `reference` if one of them gives up.

    `writes` are the arguments to put back before another attempt. `shared` are the results that
    must stay in the workspace, because they may be views of each other.
    """

    def decorate(function: Function) -> Function:
        if vars(numba.config)["DISABLE_JIT"]:  # kernels use pointers, so Python cannot run them
            return reference
        words, pause, patience = 1 << 14, 0, 1

        @functools.wraps(function)
        def attempt(*args: Any) -> Any:
            nonlocal words, pause, patience
            pause = max(pause - 1, 0)
            saved = [(args[k], args[k].copy()) for k in writes if args[k].flags.writeable]
            while not pause:
                memory = None
                try:
                    memory = np.empty(words, np.int64)
                    memory[0] = 0
                    found = function(memory, *args)
                except MemoryError:
                    words, pause = (1 << 14, patience) if memory is None else (2 * words, 0)
                except (LookupError, ArithmeticError, ValueError):
                    # Inputs like these may come again, so back off exponentially.
                    pause, patience = patience, min(2 * patience, 64)
                else:
                    patience = 1
                    return moved_out(found, memory, shared)
                for array, content in saved:
                    array[...] = content
            return reference(*args)

        return attempt

    return decorate
