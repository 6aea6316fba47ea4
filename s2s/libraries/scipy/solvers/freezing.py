"""A private copy of a callback, with all the state that it reaches.

Derivatives call the copy, so they add no side effects, and the reverse sweep sees the callback as
it was at the solve. Each call gets a copy of its own, in which the varying values are replaced.
"""

from __future__ import annotations

import collections
import copy
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver import structure
from s2s.dynamic.level import by_its_method
from s2s.dynamic.reach import Sealed, carriers, reachable
from s2s.dynamic.shadows import SCALARS, Run
from s2s.dynamic.tape import plainly
from s2s.extend.tracking import RunTimeOnly
from s2s.frontend import origins
from s2s.frontend.bytecode import names_in
from s2s.rules.registry import InstancesOf, is_replaced, rule_of_instances, run_time
from s2s.runtime.helpers import new_object

Namespace = dict[str, Any]
_LARGEST_SCRATCH = 10_000
"""A larger array is taken for a table of data, which the calls can share."""
_spare: dict[Any, list[Namespace]] = collections.defaultdict(list)
"""Compiled code is tied to the identity of a function's globals, so their copies are used again."""


def _silent(*args: Any, **kwargs: Any) -> None:
    """Stands in for `print`: only the solver's own calls of the callback show."""


def without_digits(text: str) -> str:
    """Text that still serves as a key, but from which no number can be read."""
    return text.translate(str.maketrans("0123456789", "ghjklmopqr"))


def _holds_digits(value: Any) -> bool:
    is_array = type(value) is np.ndarray and value.dtype != object
    return is_array or type(value) in SCALARS or type(value) is str


def _blank(value: Any) -> Any:
    if type(value) is str:
        return without_digits(value)
    return np.zeros(value.shape, value.dtype) if type(value) is np.ndarray else np.float64(0)


class _Copier:
    """Copies the structure around numbers and arrays. Subclasses choose what to do with those."""

    def __init__(self) -> None:
        self.made: dict[int, Any] = {}
        self.namespaces: list[Namespace] = []
        self.entries: dict[int, Any] = {}
        """The plain array behind each one of a subclass, which is what a copy replaces."""

    def number(self, value: Any) -> Any:
        raise NotImplementedError

    def opens(self, value: Any) -> bool:
        raise NotImplementedError

    def blank_namespace(self, namespace: Namespace) -> Namespace:
        return {}

    def __call__(self, value: Any) -> Any:
        if id(value) not in self.made:
            if _holds_digits(value):
                twin = self.number(value)
            else:
                twin = self._opened(value) if self.opens(value) else value
            self.made.setdefault(id(value), twin)  # a cycle may have copied a method meanwhile
        return self.made[id(value)]

    def _opened(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return structure.filled(value, None, dict(enumerate(map(self, value))))
        if type(value) is frozenset:
            return frozenset(map(self, value))
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, types.MethodType):
            return types.MethodType(self(value.__func__), self(value.__self__))
        if isinstance(value, types.BuiltinMethodType):
            return getattr(self(value.__self__), value.__name__)
        if isinstance(value, functools.partial):
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, list | dict | set | collections.deque):
            twin: Any = copy.copy(value)
            self.made[id(value)] = twin
            twin.clear()
            if isinstance(value, dict):
                twin.update({self(key): self(item) for key, item in value.items()})
            else:
                (twin.update if isinstance(value, set) else twin.extend)(map(self, value))
            return twin
        twin = self.made[id(value)] = new_object(type(value), {})
        fields = {name: self(field) for name, field in origins.fields_of(value).items()}
        return structure.filled(twin, twin, fields)

    def _array(self, array: Any) -> Any:
        """An array of objects, or of a subclass such as one with units or a mask."""
        if type(array) is np.ndarray:
            twin = self.made[id(array)] = np.empty_like(array)
            for place in np.ndindex(array.shape):
                twin[place] = self(array[place])
            return twin
        entries = self(self.entries.setdefault(id(array), np.ndarray.view(array, np.ndarray)))
        twin = self.made[id(array)] = np.ndarray.view(entries, type(array))
        self.entries[id(twin)] = entries
        structure.set_fields(twin, {name: self(x) for name, x in origins.fields_of(array).items()})
        return twin

    def _function(self, fn: Any) -> Any:
        is_users = not origins.is_library_file(fn.__code__.co_filename)
        namespace = self._namespace(fn.__globals__) if is_users else fn.__globals__
        unfilled = [cell for cell in fn.__closure__ or () if id(cell) not in self.made]
        self.made.update({id(cell): types.CellType() for cell in unfilled})
        cells = tuple(self.made[id(cell)] for cell in fn.__closure__ or ())
        twin = self.made[id(fn)] = types.FunctionType(fn.__code__, namespace, None, None, cells)
        twin.__defaults__, twin.__kwdefaults__ = self(fn.__defaults__), self(fn.__kwdefaults__)
        vars(twin).update({name: self(item) for name, item in vars(fn).items()})
        for cell in unfilled:
            if cell != types.CellType():
                self.made[id(cell)].cell_contents = self(cell.cell_contents)
        for name in names_in(fn.__code__) & fn.__globals__.keys() if is_users else ():
            namespace[name] = self(fn.__globals__[name])
        return twin

    def _namespace(self, original: Namespace) -> Namespace:
        if id(original) not in self.made:
            self.made[id(original)] = twin = self.blank_namespace(original)
            twin.update({"print": _silent} | original)
            self.namespaces.append(twin)
        found: Namespace = self.made[id(original)]
        return found


class _Freezer(_Copier):
    def __init__(self, carries: Callable[[Any], bool]) -> None:
        super().__init__()
        self.carries = carries
        self.varying: list[Any] = []
        self.opened: list[int] = []

    def number(self, value: Any) -> Any:
        if self.carries(value):
            self.varying.append(value)
            return value
        return value.copy("K") if type(value) is np.ndarray else value

    def opens(self, value: Any) -> bool:
        found = self._can_open(value)
        self.opened += [id(value)] * found
        return found

    def _can_open(self, value: Any) -> bool:
        cls: Any = type(value)
        if cls is types.FunctionType:
            is_users = not origins.is_library_file(value.__code__.co_filename)
            return (is_users or value.__closure__ is not None) and not is_replaced(value)
        if cls is types.BuiltinMethodType:
            return isinstance(value.__self__, list | dict | set | collections.deque)
        if cls in (tuple, types.MethodType, functools.partial) or origins.is_named_tuple(cls):
            return True
        if isinstance(value, list | dict | set | collections.deque):
            return True
        if isinstance(value, np.ndarray) or cls is frozenset:
            return any(map(self.carries, reachable([value])))
        if isinstance(value, Sealed) or not origins.is_plain_class(cls):
            return False
        if structure.is_followed(cls) and not hasattr(cls, "__del__"):
            return True
        # A library's object may lead anywhere, and stays shared unless it has to be opened.
        return bool(rule_of_instances(cls)) or any(map(self.carries, reachable([value])))


class _Thawer(_Copier):
    def __init__(self, own: set[int], entries: dict[int, Any], replaced: dict[int, Any]) -> None:
        super().__init__()
        self.own = own
        self.entries.update(entries)
        self.made.update(replaced)

    def number(self, value: Any) -> Any:
        is_scratch = type(value) is np.ndarray and value.size <= _LARGEST_SCRATCH
        return value.copy("K") if is_scratch else value

    def opens(self, value: Any) -> bool:
        return id(value) in self.own

    def blank_namespace(self, namespace: Namespace) -> Namespace:
        try:
            return _spare[namespace.get("__name__")].pop()
        except IndexError:
            return {}

    def release(self) -> None:
        for namespace in self.namespaces:
            name = namespace.get("__name__")
            namespace.clear()
            _spare[name].append(namespace)


class Frozen(RunTimeOnly):
    """`frozen(values, *point)` calls the callback with `values` in place of `frozen.varying`."""

    def __init__(self, callback: Any, carries: Callable[[Any], bool]) -> None:
        freezer = _Freezer(carries)
        self._template, self.varying = freezer(callback), freezer.varying
        self._own = {id(freezer.made[key]) for key in freezer.opened}
        self._entries = {key: plain for key, plain in freezer.entries.items() if key in self._own}
        blanks = list(map(_blank, self.varying))
        self.hidden: list[Any] = self._run(lambda twin: list(carriers([twin], carries)), blanks, ())
        """The varying values that cannot be replaced, such as the attributes of a class."""

    def _run(self, run: Run, values: Any, point: Any) -> Any:
        replaced = dict(zip(map(id, self.varying), values, strict=True))
        thawer = _Thawer(self._own, self._entries, replaced)
        try:
            return run(thawer(self._template), *point)
        finally:
            thawer.release()

    def __call__(self, values: Any, *point: Any) -> Any:
        return self._run(plainly, values, point)

    def call_under(self, level: Any, args: Any, kwargs: Any) -> Any:
        return self._run(level.call, args[0], args[1:])


run_time(InstancesOf(Frozen))(by_its_method)
