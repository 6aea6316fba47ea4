"""What rewritten source calls in place of Python's operators, attributes, loops and blocks."""

from __future__ import annotations

import builtins
import contextlib
import functools
import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.dynamic import poison, regions
from s2s.dynamic.dispatch import Dispatcher, python_method
from s2s.dynamic.reach import Sealed, reachable
from s2s.dynamic.shadows import NUMBERS, SCALARS
from s2s.frontend import operators, origins
from s2s.rules.core.methods import ARRAY_PROPERTIES
from s2s.settings import settings

_SEQUENCES = (list, tuple, range)
_PLAIN_DESCRIPTORS = (
    *(
        types.FunctionType,
        types.MemberDescriptorType,
        types.GetSetDescriptorType,
        staticmethod,
        classmethod,
    ),
    *(
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
        types.ClassMethodDescriptorType,
        functools.partialmethod,
    ),
)
Shape = Any
"""The nesting of an assignment's target: None for a name, `...` for a starred one, or a tuple."""


class Runtime(Dispatcher):
    builtins = builtins
    """For the rewritten code, in which the user's names may hide them."""

    # Operators

    def operate(self, fn: Any, a: Any, b: Any) -> Any:
        if type(a) in NUMBERS and type(b) in NUMBERS:
            is_functional = fn in operators.PLAIN_FORM and type(a) is not np.ndarray
            return self.by_rule(operators.PLAIN_FORM[fn] if is_functional else fn, (a, b), {})
        plain = operators.PLAIN_FORM.get(fn, fn)
        if fn is not plain and (method := python_method(type(a), operators.method_name(fn))):
            if (result := self.call(method, a, b)) is not NotImplemented:
                return result
        own = python_method(type(a), operators.method_name(plain))
        reflected = python_method(type(b), operators.reflected_name(plain))
        if own is None and reflected is not None and not _defers(a, b, fn is plain):
            reflected = None
        attempts = [(own, a, b), (reflected if type(a) is not type(b) else None, b, a)]
        if (
            reflected is not None
            and isinstance(b, type(a))
            and reflected is not python_method(type(a), reflected.__name__)
        ):
            attempts.reverse()
        for method, first, second in attempts:
            if (
                method is not None
                and (result := self.call(method, first, second)) is not NotImplemented
            ):
                return result
        if (
            isinstance(a, np.ndarray)
            or isinstance(b, np.ndarray)
            or type(a) in SCALARS
            or type(b) in SCALARS
        ):
            if not (isinstance(a, list) and fn is operator.iadd) and not isinstance(a, str | bytes):
                return self.by_rule(fn, (a, b), {})
        if isinstance(a, str | bytes) or not isinstance(
            a, (list, tuple, dict, set, frozenset, int)
        ):
            return poison.call_opaque(
                self, fn, (a, b), {}, "a number does not survive as text.", False
            )
        return fn(a, self.iterable(b) if fn is operator.iadd and isinstance(a, list) else b)

    def apply(self, fn: Any, a: Any) -> Any:
        method = python_method(type(a), operators.method_name(fn))
        return self.by_rule(fn, (a,), {}) if method is None else self.call(method, a)

    # Items

    def getitem(self, container: Any, index: Any) -> Any:
        cls = type(container)
        if isinstance(container, np.void) and container.dtype.names:
            return self.getitem(_field_of(container, index), ())
        if cls is np.ndarray or cls in SCALARS:
            if not self.reaches([container]):
                return self.run(operator.getitem, container, index)
            if (
                cls is np.ndarray
                and _is_basic(index)
                and type(view := container[index]) in (cls, np.void)
            ):
                return view
            return self.by_rule(operator.getitem, (container, _plain_index(index)), {})
        if cls in _SEQUENCES:
            return container[index]
        if (method := python_method(cls, "__getitem__")) is not None:
            return self.call(types.MethodType(method, container), index)
        if isinstance(container, dict):
            return self.looked_up(index, container[index])
        if cls is np.flatiter:
            array = container.base.view(np.ndarray)
            places = np.unravel_index(np.arange(array.size)[index], array.shape or (1,))
            return self.getitem(np.atleast_1d(array), places)
        if isinstance(container, np.ndarray):
            return self.call(np.ndarray.__getitem__, container, index)
        if isinstance(container, str | bytes | memoryview):
            return poison.call_opaque(
                self, operator.getitem, (container, index), {}, _SUBCLASS, False
            )
        return container[index]

    def looked_up(self, key: Any, found: Any) -> Any:
        """What a dict holds under a key that varies depends on the key in a way that is lost."""
        given = (
            []
            if type(key) in (str, int) and not self.table.poisoned
            else poison.carriers_in(self, [key])
        )
        if not given:
            return found
        why = "a dict cannot tell how its entry changes with the key."
        return poison.spread_to(
            self, found, poison.origin_here("a lookup by a key that varies", why, given)
        )

    def setitem(self, container: Any, index: Any, value: Any) -> None:
        cls = type(container)
        if (method := python_method(cls, "__setitem__")) is not None:
            self.call(method, container, index, value)
        elif isinstance(container, np.flatiter):
            array = container.base
            places = np.arange(array.size)[index]
            values = self.call(np.resize, value, np.shape(places)) if np.ndim(value) else value
            self.setitem(array, np.unravel_index(places, array.shape), values)
        elif isinstance(container, np.void) and container.dtype.names:
            self.setitem(_field_of(container, index), ..., value)
        elif isinstance(container, np.ndarray) and type(index) is str:  # a field
            self.setitem(container[index], ..., value)
        elif isinstance(container, np.ndarray) and container.dtype != object:
            self.by_rule(operator.setitem, (container, _plain_index(index), value), {})
        elif isinstance(container, list | dict | np.ndarray) or cls.__module__ == "collections":
            container[index] = (
                self.iterable(value)
                if isinstance(container, list) and type(index) is slice
                else value
            )
        else:
            poison.call_opaque(self, container.__setitem__, (index, value), {})

    def at(self, container: Any) -> _Items:
        return _Items(self, container)

    def updating(self, container: Any) -> _Items:
        return _UpdatedItems(self, container)

    # Attributes

    def getattr(self, owner: Any, name: Any) -> Any:
        cls = type(owner)
        if cls in SCALARS and name in ("T", "real", "imag") and hasattr(owner, name):
            return self.call(ARRAY_PROPERTIES[name], owner)
        if cls is super:
            instance = owner.__self__
            member = operators.class_attribute(owner.__self_class__, name, owner.__thisclass__)
            return (
                self._described(member, instance, name)
                if _computes(member)
                else getattr(owner, name)
            )
        if not origins.is_python_class(cls) or isinstance(owner, type):
            return getattr(owner, name)
        try:
            if (method := python_method(cls, "__getattribute__")) is not None:
                return self.call(method, owner, name)
            return self.plain_attribute(owner, name)
        except AttributeError:
            if (method := python_method(cls, "__getattr__")) is None:
                raise
        return self.call(method, owner, name)

    def plain_attribute(self, owner: Any, name: Any) -> Any:
        member = operators.class_attribute(type(owner), name)
        is_stored = (
            not hasattr(member, "__set__") and name in getattr(owner, "__dict__", ())
            if _computes(member)
            else True
        )
        if not is_stored:
            return self._described(member, owner, name)
        lookup = next(
            vars(c)["__getattribute__"]
            for c in type(owner).__mro__
            if not origins.is_python_class(c) and "__getattribute__" in vars(c)
        )
        return lookup(owner, name)

    def _described(self, member: Any, owner: Any, name: Any) -> Any:
        if isinstance(member, functools.cached_property):
            return vars(owner).setdefault(name, self.call(member.func, owner))
        if (method := python_method(type(member), "__get__")) is not None:
            return self.call(method, member, owner, type(owner))
        getter = getattr(member, "fget", None)
        if getter is not None and (isinstance(member, property) or self.reaches([owner])):
            return self.call(getter, owner)
        return member.__get__(owner, type(owner))

    def setattr(self, owner: Any, name: Any, value: Any) -> None:
        if (method := python_method(type(owner), "__setattr__")) is not None:
            self.call(method, owner, name, value)
        elif type(owner) is np.ndarray and name in ("real", "imag", "flat"):
            self.setitem(getattr(owner, name), slice(None) if name == "flat" else ..., value)
        else:
            self.set_plainly(owner, name, value, setattr)

    def set_plainly(self, owner: Any, name: Any, value: Any, store: Any) -> None:
        member = operators.class_attribute(type(owner), name)
        if isinstance(member, property) and member.fset is not None:
            self.call(member.fset, owner, value)
        elif (method := python_method(type(member), "__set__")) is not None:
            self.call(method, member, owner, value)
        elif isinstance(member, types.GetSetDescriptorType) and not name.startswith("__"):
            poison.call_opaque(
                self, store, (owner, name, value), {}, may_write=self.reaches([value])
            )
        else:
            store(owner, name, value)

    def on(self, owner: Any) -> _Attributes:
        return _Attributes(self, owner)

    def check_pattern(self, subject: Any, names: Any) -> Any:
        """`match` reads attributes by itself, so what a property computes there would be lost."""
        for value in reachable([subject]):
            for name in [*names, *getattr(type(value), "__match_args__", ())]:
                if isinstance(operators.class_attribute(type(value), name), property):
                    if given := poison.carriers_in(self, [value]):
                        why = "a class pattern reads the property out of sight."
                        self.refusals.append(
                            poison.origin_here(f"the property `{name}`", why, given)
                        )
        return subject

    # Loops

    def iterable(self, items: Any) -> Any:
        """Something that yields the items of `items` with their derivatives, to Python itself."""
        cls = type(items)
        if cls is np.flatiter:
            return self._remaining(items)
        if cls is np.ndarray and not items.dtype.names:
            is_inexact = items.dtype.kind in "fc"
            return self._entries(items, len(items)) if is_inexact and items.ndim else items
        if (method := python_method(cls, "__iter__")) is not None:
            iterator = self.call(method, items)
            return (
                self._advanced(iterator)
                if python_method(type(iterator), "__next__")
                else self.iterable(iterator)
            )
        if isinstance(items, np.ndarray | np.void):
            return self._entries(items, len(items))  # type: ignore[arg-type]
        if python_method(cls, "__getitem__") is not None and not hasattr(cls, "__iter__"):
            return self._entries(items, None)
        is_foreign = cls is types.GeneratorType and not _is_rewritten(items.gi_code)
        is_hidden = cls.__name__ == "iterator" or isinstance(
            items, np.nditer | np.broadcast | memoryview
        )
        if (is_foreign or is_hidden or isinstance(items, str | bytes)) and self.reaches([items]):
            return self._opaque_items(iter(items))
        return items

    def _entries(self, items: Any, count: int | None) -> Iterator[Any]:
        k = 0
        while k != count:
            try:
                item = self.getitem(items, k)
            except IndexError:
                return
            yield item
            k += 1

    def _remaining(self, entries: Any) -> Iterator[Any]:
        """The entries that `a.flat` has yet to give, each of which moves it on."""
        array = entries.base.view(np.ndarray)
        while entries.index < array.size:
            place = entries.coords
            next(entries)
            yield self.getitem(array, place)

    def _advanced(self, iterator: Any) -> Iterator[Any]:
        while True:
            try:
                item = self.call(type(iterator).__next__, iterator)
            except StopIteration:
                return
            yield item

    def _opaque_items(self, iterator: Any) -> Iterator[Any]:
        origin = poison.origin_here("an iterator", "it was made out of sight of s2s.", [])
        for item in iterator:
            self.table.poison(item, origin) if isinstance(item, str) else None
            yield poison.spread_to(self, item, origin)

    def unpack(self, value: Any, shape: Shape) -> Any:
        if not isinstance(shape, tuple):
            return value
        if not any(isinstance(part, tuple) for part in shape):
            return self.iterable(value)
        items, star = list(self.iterable(value)), shape.index(...) if ... in shape else len(shape)
        for k, part in enumerate(shape):
            place = k if k < star else k - len(shape)
            if isinstance(part, tuple) and -len(items) <= place < len(items):
                items[place] = self.unpack(items[place], part)
        return items

    def each(self, items: Any, shape: Shape) -> Any:
        items = self.iterable(items)
        return (
            map(functools.partial(self.unpack, shape=shape), items)
            if isinstance(shape, tuple)
            else items
        )

    # Blocks

    def tracked(self, fn: Any) -> Any:
        """`fn`, for Python itself to call."""
        return functools.partial(self.call, fn)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        self.handlers += 1
        try:
            yield
        finally:
            self.handlers -= 1

    def managed(self, manager: Any) -> Any:
        is_simple = python_method(type(manager), "__enter__") is None or isinstance(
            manager, np.errstate
        )
        return manager if is_simple else _Managed(self, manager)

    def region(
        self, key: int, variables: dict[str, Any], namespace: dict[str, Any]
    ) -> dict[str, Any] | None:
        """Run some statements as compiled code. Returns what they assigned, or None if they are not static."""
        if not settings.specialize:
            return None
        return regions.REGIONS[key].run(self, variables, namespace)


_SUBCLASS = "it is not a plain array."


def _field_of(record: Any, key: Any) -> Any:
    """A view of one field of a record, which is given by name or by position."""
    return np.asarray(record)[key if isinstance(key, str | list) else record.dtype.names[key]]


def _is_rewritten(code: types.CodeType) -> bool:
    return (
        "__s2s__" in code.co_varnames + code.co_freevars + code.co_cellvars
        or origins.is_own_file(code.co_filename)
    )


def _computes(member: Any) -> bool:
    is_descriptor = hasattr(type(member), "__get__") and not isinstance(member, _PLAIN_DESCRIPTORS)
    return (
        is_descriptor
        and not callable(member)
        and (hasattr(member, "fget") or origins.is_python_class(type(member)))
    )


def _defers(a: Any, b: Any, is_plain: bool) -> bool:
    """Whether `a`'s own operator leaves the work to `b`'s reflected one."""
    if not isinstance(a, np.ndarray):
        return True
    return is_plain and (
        getattr(b, "__array_ufunc__", 0) is None or getattr(b, "__array_priority__", 0) > 0
    )


def _is_basic(index: Any) -> bool:
    if type(index) is tuple:
        return all(map(_is_basic, index))
    return (
        index is None
        or index is ...
        or type(index) in (int, slice, str)
        or isinstance(index, np.integer)
    )


def _plain_index(index: Any) -> Any:
    """The index with arrays for its sequences, so that their lengths need no new code."""

    def part(item: Any) -> Any:
        if isinstance(item, _SEQUENCES) or python_method(type(item), "__array__"):
            array = np.asarray(item)
            return array if array.size else array.astype(np.intp)
        return item

    return tuple(map(part, index)) if type(index) is tuple else part(index)


class _Items(Sealed):
    def __init__(self, level: Runtime, container: Any) -> None:
        self.level, self.container = level, container

    def __getitem__(self, index: Any) -> Any:
        return self.level.getitem(self.container, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.level.setitem(self.container, index, value)


class _UpdatedItems(_Items):
    old: Any = None

    def __getitem__(self, index: Any) -> Any:
        self.old = super().__getitem__(index)
        return _Operand(self.level, self.old)

    def __setitem__(self, index: Any, value: Any) -> None:
        is_done = type(self.container) is np.ndarray and value is self.old and _is_basic(index)
        if not (is_done and type(value) is np.ndarray):
            super().__setitem__(index, value)


class _Attributes(Sealed):
    def __init__(self, level: Runtime, owner: Any) -> None:
        object.__setattr__(self, "parts", (level, owner))

    def __getattribute__(self, name: str) -> Any:
        level, owner = object.__getattribute__(self, "parts")
        return _Operand(level, level.getattr(owner, name))

    def __setattr__(self, name: str, value: Any) -> None:
        level, owner = object.__getattribute__(self, "parts")
        level.setattr(owner, name, value)


class _Operand:
    """The old value of a target of `+=` and its kin."""

    def __init__(self, level: Runtime, value: Any) -> None:
        self.level, self.value = level, value


class _Managed(Sealed):
    def __init__(self, level: Runtime, manager: Any) -> None:
        self.level, self.manager = level, manager
        # Only a manager that may swallow an exception is like a `try`.
        self.is_handler = (
            not origins.is_library_class(type(manager)) or "contextlib" in type(manager).__module__
        )

    def __enter__(self) -> Any:
        value = self.level.call(type(self.manager).__enter__, self.manager)
        self.level.handlers += self.is_handler
        return value

    def __exit__(self, *error: Any) -> Any:
        self.level.handlers -= self.is_handler
        return self.level.call(type(self.manager).__exit__, self.manager, *error)


def _define_operators() -> None:
    for fn in [*operators.BINARY.values(), *operators.IN_PLACE.values()]:
        setattr(Runtime, fn.__name__, lambda self, a, b, fn=fn: self.operate(fn, a, b))
    for fn in (operator.neg, operator.pos, operator.invert):
        setattr(Runtime, fn.__name__, lambda self, a, fn=fn: self.apply(fn, a))
    for fn in operators.IN_PLACE.values():
        setattr(
            _Operand,
            operators.method_name(fn),
            lambda self, b, fn=fn: self.level.operate(fn, self.value, b),
        )


_define_operators()
