"""Calling kernels: their arguments and results, their workspace, and the way back to NumPy."""

from __future__ import annotations

import ctypes
import functools
import struct
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.runtime.locks import fork_safe_lock
from s2s.runtime.native.assembly import IS_FULL
from s2s.runtime.native.kinds import parse_kinds, spans_of
from s2s.runtime.native.machine_code import loaded
from s2s.runtime.native.syntax import keep_source
from s2s.runtime.native.teams import Team, asked, team_size
from s2s.runtime.native.translator import Module

Function = Callable[..., Any]
LARGE = 1 << 19
"""Bytes."""
ndarray = np.ndarray
"""A look-up in `np` is slow, because that module has a `__getattr__`."""
WORD = np.dtype(np.int64)
COMPILING = fork_safe_lock()
SPARE: list[Any] = []
FEWEST_KEPT, MOST_KEPT = 1 << 20, 1 << 24
"""The words of a workspace that is kept for the next call. `malloc` keeps smaller ones itself."""

Workspace = tuple[Any, list[Any]]
"""Its words, and the arrays to which its lists may point. A class would cost more to make."""


def new_workspace(words: int) -> Workspace:
    memory = np.empty(words, WORD)
    memory[0] = 0
    return memory, []


def spare_workspace(words: int) -> Workspace:
    """The latest large workspace, if it fits and no result lies in it. New pages cost a fault."""
    try:
        memory = SPARE.pop()
    except IndexError:
        return new_workspace(words)
    unshared = np.empty(0)  # Python's versions count the references of a local differently
    if len(memory) != words or sys.getrefcount(memory) > sys.getrefcount(unshared):
        del memory
        return new_workspace(words)
    memory[0] = 0
    return memory, []


class Kernel:
    """Compiles on its first call.

    An array goes in as itself, and comes out as its address, its shape and its strides. With
    `meetings` it can run on a team of threads, which wait for each other so many times.
    """

    def __init__(self, function: Function, parameters: str, results: str, meetings: int) -> None:
        self.function, self.meetings, self.parameters = function, meetings, parse_kinds(parameters)
        layouts = [kind.layout(False) if kind.is_number else "q" for kind in self.parameters]
        self.given = struct.Struct("".join(["q", *layouts]))
        layout, spans = spans_of(parse_kinds(f"int; {results}"), True)
        self.readers = [reader_of(kind, span) for kind, span in spans[1:]]
        self.inputs = [
            (place, kind, kind.dtype, kind.rank if kind.is_array else None)
            for place, kind in enumerate(self.parameters)
        ]
        """With the dtype and rank at which an array can go in as it is."""
        kinds = [*self.parameters, *(kind for kind, _ in spans[1:])]
        self.may_leave_lists = not meetings and any(kind.cls is int for kind in kinds)
        self.taken = struct.Struct(layout)
        self.frame = ctypes.c_char * max(self.given.size, self.taken.size)
        self.entry: Any = None
        keep_source(function)

    def compile(self) -> None:
        kinds = [kind.register if kind.is_number else "int64" for kind in self.parameters]
        with COMPILING:
            if self.entry is None:
                module = Module(self.function, ["int64", *kinds])
                addresses = [address for callee in module.foreign for address in callee.addresses]
                self.table = struct.pack(f"{len(addresses)}Q", *addresses)
                needs_interpreter = any(callee.needs_interpreter for callee in module.foreign)
                entry = loaded(module.text(), needs_interpreter)
                self.entry = np.errstate(all="ignore")(entry) if needs_interpreter else entry

    def prepare(self) -> None:
        if not asked("NUMBA_DISABLE_JIT", 0):
            self.compile()

    def enter(self, memory: Any, words: list[Any]) -> Any:
        self.given.pack_into(frame := self.frame(), 0, id(memory), *words)
        if status := self.entry(self.table, frame):
            raise MemoryError if status == IS_FULL else LookupError
        return self.taken.unpack_from(frame)

    def __call__(self, workspace: Workspace, *given: Any) -> Any:
        memory, kept = workspace
        words: list[Any] = []
        held: list[Any] = []
        for place, kind, dtype, rank in self.inputs:
            if not (
                type(value := given[place]) is ndarray
                and value.dtype is dtype
                and value.ndim == rank
                and value.flags.carray
            ):
                if kind.is_list:
                    value = kind.records_of(value, held)
                elif kind.rank is None:
                    words += kind.words_of(value)
                    continue
                else:
                    value = kind.conformed(value)
            held.append(value)
            words.append(id(value))
        if self.entry is None:
            self.compile()
        if self.meetings and (threads := team_size(sum(map(np.size, held)), self.meetings)) > 1:
            found = Team(threads).run(self.enter, memory, words)
        else:
            found = self.enter(memory, words)
        if self.may_leave_lists:
            kept += held
        results = []
        for read in self.readers:  # a comprehension costs a call in Python 3.11
            results.append(read(found, workspace, held))
        return results


def reader_of(kind: Any, span: slice) -> Function:
    """What makes a result from the words that a kernel returns. The first is its workspace."""
    first, cls, dtype = span.start, kind.cls, kind.dtype
    if kind.is_number and kind.register != "c" and cls is not object:
        return lambda found, workspace, args: cls(found[first])
    if not kind.is_array:
        return lambda found, workspace, args: kind.value_of(found[span])
    middle = first + 1 + kind.rank
    shape, strides = slice(first + 1, middle), slice(middle, span.stop)

    def array(found: Any, workspace: Workspace, args: Any) -> Any:
        memory, offset = workspace[0], found[first] - found[0]
        if 0 <= offset < memory.nbytes:
            return ndarray(found[shape], dtype, memory, offset, found[strides])
        form = {"typestr": dtype.str, "shape": found[shape], "strides": found[strides]}
        interface = {"data": (found[first], False), "version": 3, **form}
        # A copy of the list, which may get this array too: a cycle through one is never collected.
        owners = memory, *workspace[1], *args
        owner = types.SimpleNamespace(__array_interface__=interface, owners=owners)
        return np.asarray(owner)

    return array


def kernel(parameters: str, results: str, meetings: int = 0) -> Callable[[Function], Kernel]:
    return lambda function: Kernel(function, parameters, results, meetings)


def bytes_inside(results: list[Any], memory: Any) -> int:
    return sum(item.nbytes for item in results if getattr(item, "base", None) is memory)


def copies_of(args: Any, places: tuple[int, ...]) -> list[tuple[Any, Any]]:
    return [(args[k], args[k].copy()) for k in places if args[k].flags.writeable]


def moved_out(results: Any, memory: Any, shared: tuple[int, ...]) -> list[Any]:
    """Copy the results out of the workspace, so that it can go, unless they fill much of it."""
    if LARGE <= memory.nbytes <= 4 * bytes_inside(results, memory):
        return list(results)
    found: list[Any] = []
    for item in results:
        is_moved = type(item) is ndarray and item.base is memory and len(found) not in shared
        found.append(item.copy() if is_moved else item)
    return found


def instead_of(
    reference: Function, writes: tuple[int, ...] = (), shared: tuple[int, ...] = ()
) -> Callable[[Function], Function]:
    """Run a transaction of kernels with a workspace, or `reference` if one of them gives up.

    `writes` are the arguments to put back before another attempt. `shared` are the results that
    must stay in the workspace, because they may be views of each other.
    """

    def decorate(function: Function) -> Function:
        if asked("NUMBA_DISABLE_JIT", 0):  # kernels use pointers, so Python cannot run them
            return reference
        words, pause, patience, is_kept = 1 << 14, 0, 1, False

        @functools.wraps(function)
        def attempt(*args: Any) -> Any:
            nonlocal words, pause, patience, is_kept
            if pause:
                pause -= 1
            saved = copies_of(args, writes) if writes else ()
            while not pause:
                space = None
                try:
                    space = spare_workspace(words) if is_kept else new_workspace(words)
                    found = function(space, *args)
                except MemoryError:
                    words, pause = (1 << 14, patience) if space is None else (3 * words // 2, 0)
                except (LookupError, ArithmeticError, ValueError):
                    # Inputs like these may come again, so back off exponentially.
                    pause, patience = patience, min(2 * patience, 64)
                else:
                    patience = 1
                    if is_kept := FEWEST_KEPT <= words <= MOST_KEPT:
                        SPARE[:] = space[:1]
                    return moved_out(found, space[0], shared)
                for array, content in saved:
                    array[...] = content
            return reference(*args)

        return attempt

    return decorate
