"""The numbers that the code of an installed package may read from its globals and classes.

Library code runs plainly if nothing that varies can reach it, and that is asked at every call.
So the places that the code names are found once. Later calls only compare what those hold.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import importlib.util
import itertools
import logging
import operator
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from s2s import effort
from s2s.dynamic.shadows import SCALARS
from s2s.frontend import origins
from s2s.frontend.bytecode import imports_in, names_in

Scope = Mapping[str, Any]
_NEAREST = 600
"""How many variables are watched, the nearest first. By names alone, all of pandas is in reach."""
_MOST_WATCHES, _FEW = 2048, 8
_NEVER_READ = {"__main__", "s2s", *sys.stdlib_module_names}
_BY_TEXT = ("getattr", "vars", "__dict__")
"""Code that names one of these may read any attribute."""
_LABELS = frozenset[type]([str, bytes, int, bool, types.NoneType])
_CODE = (type, types.FunctionType, types.ModuleType, types.CodeType, types.FrameType, np.ufunc)
_ENDS: tuple[type, ...] = (*_LABELS, *_CODE, logging.Logger, np.dtype, np.generic, type(np.sum))
_FROZEN = frozenset[type](
    [
        tuple,
        frozenset,
        property,
        staticmethod,
        classmethod,
        types.MethodType,
        types.BuiltinFunctionType,
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
        types.GetSetDescriptorType,
        types.MemberDescriptorType,
    ]
)
"""Their instances always hold the same objects."""
_assigned: dict[tuple[Any, str], None] = {}
"""The attributes of modules and classes that were seen to be set. They are watched however far."""
CENSUS: dict[int, Any] = {}
"""By identity, the containers that large packages hold in their globals and classes."""
_written: dict[int, Any] = {}
"""Those that were seen to be written. They too are watched however far."""
_counted: set[str] = set()
_modules_then: dict[str, int] = {}
"""For each package in the census, how many modules the program had when it was taken."""


def named_by(code: types.CodeType, namespace: Scope) -> Iterator[tuple[Scope, str]]:
    """The globals that the code names, and the attributes that it may read of modules."""
    names, scopes = names_in(code), [namespace]

    def include(module: Any) -> None:
        if issubclass(type(module), types.ModuleType) and not origins.is_standard_module(module):
            scopes.extend([vars(module)] * all(vars(module) is not known for known in scopes))

    for name in imports_in(code):
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, namespace.get("__package__"))
            include(sys.modules.get(name))
            include(sys.modules.get(name.partition(".")[0]))
    for scope in scopes:  # the list grows by the modules that are named
        for name in filter(
            scope.__contains__, names if scope is namespace else [*names, "__getattr__"]
        ):
            yield scope, name
            include(scope[name])
        if "globals" in names if scope is namespace else not names.isdisjoint(_BY_TEXT):
            yield from ((scope, name) for name in _data_in(scope))


def _data_in(scope: Scope) -> list[str]:
    return [
        name
        for name, value in list(scope.items())
        if not (name.startswith("__") or callable(value) or hasattr(type(value), "__get__"))
    ]


class _Watch:
    """The places that some functions and classes lead to, and what those held when last seen."""

    def __init__(self, functions: list[Any], classes: set[type]) -> None:
        self.numbers: list[Any] = []
        self._codes = [fn.__code__ for fn in functions]  # their ids are in the key
        self._names = {"__init__", "__new__", "__call__"}
        self._scopes: dict[int, Scope] = {}
        self._places: dict[tuple[int, str], Scope] = {}
        self._holders: list[Any] = []
        self._classes: list[Scope] = []
        self._seen: dict[int, Any] = {}
        self._listed: tuple[int, int] | None = None
        """How many names and classes there were when all their members had been read."""
        self.is_partial = False
        # Closures differ from call to call, and so are left to `reachable`.
        self._add([*classes, *(value for fn in functions for value in self._globals(fn))])
        self._first_size = len(self._seen)

    def _add(self, values: list[Any]) -> None:
        """Variables and the items of containers have a limit each, so no table hides a global."""
        named, held = collections.deque(values), collections.deque[Any]()
        room = _NEAREST // 20 if self.is_partial else _NEAREST
        limit = len(self._places) + room
        while True:
            if not (named or (held and room)) and len(self._places) < limit:
                named += self._new_members()
            if not (named or (held and room)):
                break
            room -= not named
            if id(value := (named or held).popleft()) not in self._seen:
                self._seen[id(value)] = value
                held += self._parts(value)
                named += self._named(value) if len(self._places) < limit else ()
        self.is_partial |= bool(held) or len(self._places) >= limit
        self.numbers += filter(_is_number, held)
        self._owners = list(self._places.values())
        self._keys = [name for _, name in self._places]
        self._held, self._lengths = self._contents(), list(map(len, self._scopes.values()))

    def _parts(self, value: Any) -> list[Any]:
        if _is_number(value):
            self.numbers.append(value)
        elif (inner := origins.python_function(value)) is not None:
            return [inner]
        elif not issubclass(cls := type(value), _ENDS) and not cls.__module__.startswith("s2s."):
            if cls not in _FROZEN and not hasattr(cls, "func_globals"):  # Cython's function
                self._holders.append(value)
            return [part for part in gc.get_referents(value) if type(part) not in _LABELS]
        return []

    def _named(self, value: Any) -> list[Any]:
        if type(value) is types.FunctionType:
            return [*(value.__closure__ or ()), value.__defaults__, *self._globals(value)]
        is_class = issubclass(type(value), type) and origins.is_python_class(value)
        if not is_class or origins.is_standard_class(value):
            return []
        self._classes.append(scope := vars(value))
        self._scopes[id(scope)] = scope
        return [*value.__bases__, *self._read((scope, name) for name in _data_in(scope))]

    def _globals(self, fn: Any) -> list[Any]:
        if origins.is_standard_file(fn.__code__.co_filename):
            return []
        self._names |= names_in(fn.__code__)
        self._scopes[id(fn.__globals__)] = fn.__globals__
        return self._read(named_by(fn.__code__, fn.__globals__))

    def _new_members(self) -> list[Any]:
        if self._listed == (sizes := (len(self._names), len(self._classes))):
            return []
        found = self._members(has_special=False) or self._members(has_special=True)
        self._listed = None if found else sizes
        return found

    def _members(self, has_special: bool) -> list[Any]:
        """Those that the code so far names. Special methods are called without being named."""
        return self._read(
            (scope, name)
            for scope in self._classes
            for name in (scope if has_special else sorted(scope.keys() & self._names))
            if not has_special or (name.startswith("__") and callable(scope[name]))
        )

    def _read(self, places: Iterator[tuple[Scope, str]]) -> list[Any]:
        found = []
        for scope, name in places:
            if (id(scope), name) not in self._places:
                self._places[id(scope), name] = scope
                found.append(value := scope[name])
                if type(value) is types.ModuleType:  # it may get an attribute that it lacks now
                    self._scopes[id(vars(value))] = vars(value)
        return found

    def packages(self) -> set[str]:
        names = (scope.get("__name__", scope.get("__module__")) for scope in self._scopes.values())
        return {name.partition(".")[0] for name in names if type(name) is str} - _NEVER_READ

    def _contents(self) -> list[Any]:
        return [*map(operator.getitem, self._owners, self._keys), *gc.get_referents(*self._holders)]

    def update(self) -> bool:
        """Take in what the places hold now. False if it is better to start afresh."""
        if list(map(len, self._scopes.values())) != self._lengths:
            return False
        try:
            contents = self._contents()
        except KeyError:
            return False
        held = self._held
        if len(contents) != len(held) or not all(map(operator.is_, contents, held)):
            # Most are where they were.
            before = itertools.chain(held, itertools.repeat(None))
            moved = [*itertools.compress(contents, map(operator.is_not, contents, before))]
            known = set(map(id, held)) if len(moved) > _FEW else ()
            self._add([value for value in moved if id(value) not in known])
        return len(self._seen) < 2 * self._first_size + 16


def _is_number(value: Any) -> bool:
    return type(value) in SCALARS or issubclass(type(value), np.ndarray)


_watches: dict[Any, _Watch] = {}


def held_for(
    functions: list[Any], classes: set[type], carries: Callable[[Any], bool]
) -> tuple[list[Any], list[Any]]:
    """The floats and arrays that the functions and classes may read, and other objects beyond.

    Among those others, one that is in the `CENSUS` need not be opened: it is listed by its parts
    if it has been written.
    """
    key = frozenset([*((id(fn.__code__), id(fn.__globals__)) for fn in functions), *classes])
    watch = _watches.get(key)
    if watch is None or not watch.update():
        if len(_watches) > _MOST_WATCHES:
            _watches.clear()
        # A first watch is made once, and so says nothing of what later searches will cost.
        with effort.counted() if watch is None else contextlib.nullcontext():
            watch = _watches[key] = _Watch(functions, classes)
            if watch.is_partial:
                _take_census(watch.packages(), carries)
    if not watch.is_partial:
        return watch.numbers, []
    far = [vars(owner).get(name) for owner, name in list(_assigned)]
    written = list(_written.values())
    fields = [vars(x) for x in written if type(x).__dictoffset__ and not isinstance(x, type)]
    arrays = [x for x in written if isinstance(x, np.ndarray)]
    far += [x.tolist() for x in arrays if x.dtype.hasobject]
    return [*watch.numbers, *arrays], [*far, *gc.get_referents(*written, *fields)]


def _take_census(packages: set[str], carries: Callable[[Any], bool]) -> None:
    """Find the packages' containers, and note those that hold a varying value already."""
    packages = {name for name in packages if _modules_then.get(name) != len(sys.modules)}
    _modules_then.update(dict.fromkeys(packages, len(sys.modules)))
    for name, module in list(sys.modules.items()) if packages else ():
        if name not in _counted and name.partition(".")[0] in packages and module is not None:
            _counted.add(name)
            classes = [c for c in list(vars(module).values()) if issubclass(type(c), type)]
            scopes = [vars(module), *(vars(c) for c in classes if c.__module__ == name)]
            for value in [scope[key] for scope in scopes for key in _data_in(scope)]:
                _count(value, carries)


def _count(root: Any, carries: Callable[[Any], bool]) -> None:
    """Enter the containers behind `root` in the census."""
    pending = [root]
    while pending:
        value = pending.pop()
        if id(value) not in CENSUS and not issubclass(type(value), (*_ENDS, float, complex)):
            CENSUS[id(value)] = value
            pending += (parts := gc.get_referents(value))
            if any(map(carries, filter(_is_number, [value, *parts]))):
                note_store(value)


def note_store(container: Any) -> None:
    """A dynamic call writes to an object that is in the `CENSUS`."""
    _written[id(container)] = container


def note_assignment(owner: Any, name: str) -> None:
    is_module = isinstance(owner, types.ModuleType)
    if origins.is_library_module(owner) if is_module else origins.is_library_class(owner):
        _assigned[owner, name] = None
