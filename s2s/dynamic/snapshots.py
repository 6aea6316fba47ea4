"""Save what a function can change, and put it back, so that a trial leaves no trace."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import io
import logging
import operator
import random
import types
from array import ArrayType
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from s2s.dynamic.reach import Sealed
from s2s.dynamic.shadows import NUMBERS, SCALARS
from s2s.frontend import origins

_SINGLE = NUMBERS - {np.ndarray}
_ATOMS = _SINGLE | {str, bytes, range, types.NoneType, types.CodeType}
_CLOSED = (Sealed, logging.Logger, io.IOBase, np.dtype, np.ufunc, types.FrameType)
_CACHE = type(functools.lru_cache(print))
_MISSING = object()
_NEAREST = 256
LibraryState = dict[Hashable, tuple[dict[str, Any], types.CodeType]]
"""Functions of libraries whose globals lead to state, each as its globals and its code."""


class _Saved:
    """The content of one object. `read` gives a list of items, which count by identity."""

    def __init__(self, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
        self.read, self.write, self.content = read, write, read()
        self.budget = 0
        """The least that would have covered it."""
        self.is_known_state = True

    def has_changed(self) -> bool:
        now = self.read()
        return len(now) != len(self.content) or not all(map(operator.is_, now, self.content))


class _SavedValue(_Saved):
    """Content that counts by value."""

    def has_changed(self) -> bool:
        return bool(self.read() != self.content)


class Snapshot(Sealed):
    """The state behind some objects. With a `budget`, only its nearest and smallest parts."""

    def __init__(
        self,
        roots: Iterable[Any],
        budget: int | None = None,
        known: LibraryState | None = None,
        has_generators: bool = True,
    ) -> None:
        """`known` is all that the function changes in libraries, which spares the search for it."""
        self.objects: dict[Any, Any] = {}
        self._globals: list[tuple[dict[str, Any], types.CodeType, list[_Saved]]] = []
        self._is_searching = known is None
        self._budget = budget
        self._saved: list[_Saved] = []
        generators = np.random.normal.__self__, random.random.__self__  # type: ignore[attr-defined]
        self.cover([*roots, *generators * has_generators])
        for scope, code in (known or {}).values():
            self._cover_names(scope, code)

    def cover(self, roots: Iterable[Any]) -> None:
        """Save what `roots` lead to as well. What is covered already stays as it was saved."""
        pending, start = collections.deque(roots), len(self.objects)
        while pending and (self._budget is None or len(self.objects) - start < self._budget):
            value = pending.popleft()
            if type(value) not in _ATOMS and id(value) not in self.objects:
                self.objects[id(value)] = value
                first = len(self._saved)
                pending += self._save(value)
                for saved in self._saved[first:]:
                    size = len(saved.content) // (256 if type(saved.content) is bytes else 1)
                    saved.budget = max(len(self.objects) - start, size)

    def cover_target(self, target: Any, is_global: bool) -> None:
        """Save an object that is about to be written. If it may be new, its changes say nothing."""
        if id(target) not in self.objects:
            first = len(self._saved)
            self.cover([target])
            for saved in self._saved[first:]:
                saved.is_known_state = is_global

    def cover_globals(self, fn: types.FunctionType) -> None:
        """A library's globals are covered only once its function runs."""
        pending, scope = [fn] * self._is_searching, fn.__globals__
        while pending:
            code = pending.pop().__code__
            if (id(code), id(scope)) not in self.objects:
                found = self._cover_names(scope, code)
                pending += [
                    f for f in found if type(f) is types.FunctionType and f.__globals__ is scope
                ]

    def _cover_names(self, scope: dict[str, Any], code: types.CodeType) -> list[Any]:
        self.objects[id(code), id(scope)] = code
        if origins.is_standard_file(code.co_filename):
            return []
        first = len(self._saved)
        self.cover(found := self._save_names(scope, _names(code)))
        self._globals.append((scope, code, self._saved[first:]))
        return found

    def changed_globals(self) -> LibraryState:
        return {
            (id(code), id(scope)): (scope, code)
            for scope, code, saved in self._globals
            if any(part.has_changed() for part in saved)
        }

    def include(self, earlier: Snapshot) -> None:
        """Cover all that an earlier snapshot does, as it is now."""
        self._saved += [type(saved)(saved.read, saved.write) for saved in earlier._saved]
        self.cover(earlier.objects.values())

    def has_changed(self) -> bool:
        return any(saved.has_changed() for saved in self._saved)

    def budget_for_changes(self) -> int:
        """The least that covers all that has changed, or 0 if nothing has."""
        changed = [s for s in self._saved if s.is_known_state and s.has_changed()]
        return max((max(saved.budget, 1) for saved in changed), default=0)

    def restore(self) -> bool:
        """Returns whether anything had changed."""
        has_changed = False
        for saved in reversed(self._saved):  # where two views overlap, the older one counts
            if saved.has_changed():
                saved.write(saved.content)
                has_changed = True
        return has_changed

    def _keep(self, read: Callable[[], Any], write: Callable[[Any], object]) -> list[Any]:
        self._saved.append(saved := _Saved(read, write))
        content: list[Any] = saved.content
        return content

    def _save(self, value: Any) -> Iterable[Any]:
        """Save one object. Returns its parts."""
        cls: Any = type(value)
        # This also readies the class, without which an abstract base crashes on that of f2py.
        package = str(cls.__module__).partition(".")[0]
        if cls is types.FunctionType:
            is_users = not origins.is_library_file(value.__code__.co_filename)
            named = self._save_names(value.__globals__, _names(value.__code__)) if is_users else []
            return [
                value.__closure__,
                value.__defaults__,
                value.__kwdefaults__,
                vars(value),
                *named,
            ]
        if issubclass(cls, type):
            return self._save_class(value)
        if issubclass(cls, io.IOBase):
            self._saved.append(_SavedValue(functools.partial(_place_in, value), _seeker(value)))
        if issubclass(cls, (*_CLOSED, types.ModuleType, Iterator)):
            return ()
        if cls is _CACHE:
            return [value.__wrapped__]
        if package == "s2s":  # what it has compiled is no state
            return list(filter(callable, getattr(value, "__dict__", {}).values()))
        if issubclass(cls, np.random.RandomState):  # it keeps a spare normal number
            read = functools.partial(value.get_state, legacy=False)
            self._saved.append(_SavedValue(lambda: _listed(read()), value.set_state))
            return ()
        if issubclass(cls, bytearray | ArrayType):
            write = functools.partial(value.__setitem__, slice(None))
            self._saved.append(_SavedValue(lambda: value[:], write))
        if cls is types.CellType:
            return self._keep(lambda: _in_cell(value), functools.partial(_fill_cell, value))
        if issubclass(cls, np.random.BitGenerator):
            write = functools.partial(setattr, value, "state")
            self._saved.append(_SavedValue(lambda: _listed(value.state), write))
            return ()
        if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
            self._saved.append(_SavedValue(value.getstate, value.setstate))
        elif hasattr(cls, "from_buffer_copy"):  # a type of `ctypes`
            with contextlib.suppress(TypeError, ValueError):  # it has no memory to show
                self._save_array(np.frombuffer(value, np.uint8))
        parts = [*self._save_items(value)]
        if origins.is_python_class(cls) or cls is types.SimpleNamespace:
            parts += [cls, *self._keep(lambda: _flat(origins.fields_of(value)), _setter(value))]
        elif not issubclass(cls, dict | list | set | collections.deque | np.ndarray):
            parts += gc.get_referents(value)
        return parts

    def _save_items(self, value: Any) -> Iterable[Any]:
        cls = type(value)
        if issubclass(cls, np.ndarray):
            return self._save_array(np.asarray(value))
        for base in (collections.OrderedDict, dict, list, set, collections.deque, tuple):
            if issubclass(cls, base):
                if self._budget is not None and base.__len__(value) > self._budget:
                    return ()
                if base is tuple:
                    return tuple.__iter__(value)
                return self._keep(*(functools.partial(f, base, value) for f in (_items, _refill)))
        return ()

    def _save_array(self, array: Any) -> Iterable[Any]:
        if not array.flags.writeable or (self._budget and array.size > 256 * self._budget):
            return ()
        if array.dtype == object:
            return self._keep(lambda: list(array.flat), functools.partial(_fill_objects, array))
        if not array.dtype.hasobject:
            self._saved.append(_SavedValue(array.tobytes, functools.partial(_fill_bytes, array)))
        return ()

    def _save_class(self, cls: type) -> Iterable[Any]:
        if not origins.is_python_class(cls) or origins.is_standard_class(cls):
            return ()

        def write(content: list[Any]) -> None:
            old = dict(zip(content[::2], content[1::2], strict=True))
            for name in vars(cls).keys() - old.keys():
                type.__delattr__(cls, name)
            for name in [name for name in old if vars(cls).get(name, _MISSING) is not old[name]]:
                type.__setattr__(cls, name, old[name])

        members = self._keep(lambda: _flat(vars(cls)), write)
        if origins.is_library_class(cls):  # its methods are covered when they run
            members = [member for member in members if isinstance(member, dict | list | set)]
        return [*members, *cls.__bases__]

    def _save_names(self, scope: dict[str, Any], names: list[str]) -> list[Any]:
        """Save the globals that a function names, in its module and in those that it names."""

        named = [*scope] if "globals" in names else names

        def write(content: list[Any]) -> None:
            for name, value in zip(named, content, strict=True):
                scope.pop(name, None) if value is _MISSING else scope.update({name: value})

        found = list(self._keep(lambda: [scope.get(name, _MISSING) for name in named], write))
        for module in [value for value in found if type(value) is types.ModuleType]:
            key = (id(module), *names)
            if key not in self.objects and not _is_closed(module):
                self.objects[key] = module
                found += self._save_names(vars(module), names)
        return found


def settings_behind(roots: Iterable[Any]) -> list[Any]:
    """The numbers in the nearest objects. Ints often count calls, so they show only as 0 or 1."""
    held = list(roots)
    arrays = [x for x in held if type(x) is np.ndarray and not x.dtype.hasobject]
    if len(arrays) + sum(type(x) in _ATOMS for x in held) < len(held):
        state = Snapshot(held, _NEAREST, has_generators=False)
        held += [x for saved in state._saved if type(saved) is _Saved for x in saved.content]
        objects = state.objects.values()
        held += [x for value in objects if type(value) is tuple for x in value[:_NEAREST]]
        arrays = [x for x in objects if type(x) is np.ndarray]
    numbers = [x if type(x) in SCALARS else float(x != 0) for x in held if type(x) in _SINGLE]
    arrays = [x.flat[:_NEAREST] for x in arrays]
    return [
        numbers,
        *(a if a.dtype.kind in "fc" else a != 0 for a in arrays if a.dtype.kind in "biufc"),
    ]


@functools.lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> list[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return list(set(code.co_names).union(*inner))


def _is_closed(module: types.ModuleType) -> bool:
    return origins.is_standard_module(module) or module.__name__.startswith(("numpy", "scipy"))


def _flat(mapping: Any) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def _listed(state: Any) -> Any:
    """A generator's state with lists for its arrays, so that `!=` can compare it."""
    if isinstance(state, dict):
        return {key: _listed(part) for key, part in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _items(base: Any, container: Any) -> list[Any]:
    if issubclass(base, dict):
        return [part for pair in base.items(container) for part in pair]
    return list(base.__iter__(container))


def _refill(base: Any, container: Any, content: list[Any]) -> None:
    base.clear(container)
    if issubclass(base, dict):
        for key, item in zip(content[::2], content[1::2], strict=True):
            base.__setitem__(container, key, item)
    else:
        (base.update if base is set else base.extend)(container, content)


def _setter(instance: Any) -> Callable[[list[Any]], None]:
    def write(content: list[Any]) -> None:
        old = dict(zip(content[::2], content[1::2], strict=True))
        for name in origins.slot_names(type(instance)):
            with contextlib.suppress(AttributeError):  # it is empty already, or read-only
                if name in old:
                    object.__setattr__(instance, name, old.pop(name))
                else:
                    object.__delattr__(instance, name)
        if type(instance).__dictoffset__:
            _refill(dict, object.__getattribute__(instance, "__dict__"), _flat(old))

    return write


def _place_in(file: Any) -> list[int]:
    """Where a file that is read has got to, if it can tell."""
    with contextlib.suppress(OSError, ValueError):
        return [file.tell()] if file.readable() else []
    return []


def _seeker(file: Any) -> Callable[[list[int]], None]:
    def write(places: list[int]) -> None:
        for place in places if not file.closed else ():
            file.seek(place)

    return write


def _in_cell(cell: types.CellType) -> list[Any]:
    return gc.get_referents(cell)


def _fill_cell(cell: types.CellType, content: list[Any]) -> None:
    if content:
        cell.cell_contents = content[0]
    else:
        del cell.cell_contents


def _fill_objects(array: Any, content: list[Any]) -> None:
    for place, item in zip(np.ndindex(array.shape), content, strict=True):
        array[place] = item


def _fill_bytes(array: Any, content: bytes) -> None:
    array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
