"""Explore the objects of an example call, as far as the program looks into them.

Each thing that is learnt adds a line to the guard, so a version is reused for exactly the calls
that would have compiled to the same code.
"""

from __future__ import annotations

import collections
import enum
import functools
import operator
import types
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators, origins
from s2s.ir.nodes import Const, Value
from s2s.ir.types import (
    Dim,
    ListOf,
    Number,
    Opaque,
    Symbol,
    Type,
    kind_of,
    number,
    type_of_constant,
)
from s2s.rules.registry import Static, has_rule, is_replaced, rule_of_instances
from s2s.specialize import outside_rows, runtime_lists
from s2s.specialize.guards import Guard, Path
from s2s.specialize.options import Options
from s2s.specialize.values import (
    Abstract,
    BuiltInMethod,
    Function,
    KnownSet,
    Lazy,
    Lesson,
    Method,
    NamedRow,
    Partial,
    Range,
    Ref,
    Restart,
    Slice,
)

Explorer = Callable[["Inputs", Path], Abstract]
_EXPLORERS: dict[type, Explorer] = {}
_LONGEST_FIXED_NUMBERS, _LONGEST_FIXED = 16, 256
_KINDS: dict[type, Any] = {
    list: "list",
    **dict.fromkeys([dict, collections.defaultdict, collections.OrderedDict], "dict"),
}
_EQUAL = (str, bytes, bool, np.dtype)
_IDENTICAL = (
    *(type, types.ModuleType, types.NoneType, types.EllipsisType, types.NotImplementedType),
    *(enum.Enum, np.ufunc, type(np.sum), types.MethodDescriptorType, types.WrapperDescriptorType),
)


def explorer(*classes: type) -> Callable[[Explorer], Explorer]:
    """`explore(inputs, path)` gives what an instance is to the compiler, and guards that."""

    def register(explore: Explorer) -> Explorer:
        _EXPLORERS.update(dict.fromkeys(classes, explore))
        return explore

    return register


def has_explorer(value: Any) -> bool:
    return not _EXPLORERS.keys().isdisjoint(type(value).__mro__)


@dataclass(frozen=True)
class Specimen:
    """Stands in an example call for any value of a type."""

    type: Number


class Inputs:
    def __init__(self, facts: dict[Hashable, Any], options: Options) -> None:
        self.facts, self.options = facts, options
        self.guard = Guard()
        self.leaves: dict[Value, Path] = {}
        self.texts: list[Path] = []
        """The strings that were taken as constants, keys included."""
        self.objects: dict[int, tuple[Abstract, Path]] = {}
        self.changed: list[Path] = []
        """The containers that the program writes to."""
        self.lists_of_objects: list[Path] = []
        """Those whose columns were copied on entry."""
        self._explored: dict[str, Abstract] = {}

    def leaf(self, path: Path, type_: Type) -> Value:
        value = Value(type_, path.name)
        value.varied = self.options.is_fragment
        self.leaves[value] = path
        return value

    def handle(self, path: Path) -> Value:
        """The object itself, as a run-time value."""
        key = f"{path.variable} itself"
        if key not in self._explored:
            self._explored[key] = self.leaf(path, Opaque(type(path.example)))
        handle: Value = self._explored[key]
        return handle

    def part(
        self, parent: Path, step: str, example: Any, name: str, root: bool = False
    ) -> Abstract:
        return self.explore(self.guard.follow(parent, step, example, name, root))

    def explore(self, path: Path) -> Abstract:
        if path.variable not in self._explored:
            self._explored[path.variable] = self._explore(path)
        return self._explored[path.variable]

    def _explore(self, path: Path) -> Abstract:
        example, cls = path.example, type(path.example)
        if cls in weakref.ProxyTypes:  # even `isinstance` asks its object, which may have gone
            self.guard.require_type(path)
            return self.handle(path)
        if isinstance(example, Specimen):
            return self.leaf(path, number(example.type.kinds))
        if cls is frozenset:  # a float among its items may have a derivative
            is_simple = _is_simple_key(tuple(example))
            test = f"{self.guard.constant(_is_simple_key)}(tuple({path.variable}))"
            self.guard.require_type(path)
            self.guard.reject(f"{test} is not {is_simple}")
            if is_simple:
                self.guard.require_equal(path)
                self._require_kinds_of_keys(path)
                return Const(example)
        if isinstance(example, _EQUAL) and not origins.is_python_class(cls):
            self.guard.require_equal(path)
            if isinstance(example, str | bytes):
                self.texts.append(path)
            return Const(example)
        if kind_of(example) is not None:
            return self.leaf(path, self._number(path))
        if isinstance(example, _IDENTICAL):
            self.guard.require_same(path)
            return Const(example)
        if callable(example) and _is_known_callable(example):
            self.guard.reject(f"{path.variable} != {self.guard.constant(example)}")
            return Const(example)
        self.guard.require_type(path)
        if cls is np.ndarray:  # of objects, text or records, which must not stand for all arrays
            self.guard.reject(f"{path.variable}.dtype != {self.guard.constant(example.dtype)}")
        if explore := next(filter(None, map(_EXPLORERS.get, cls.__mro__)), None):
            return explore(self, path)
        if (rule := rule_of_instances(cls)) is not None and rule.static is Static.NOTHING:
            return self.handle(path)
        if cls in (*_KINDS, types.FunctionType) or origins.is_plain_class(cls):
            return self.shared(path)
        return self._immutable(path)

    def _number(self, path: Path) -> Number:
        example, variable, guard = path.example, path.variable, self.guard
        guard.require_type(path)
        type_ = type_of_constant(example)
        assert isinstance(type_, Number)
        if type(example) is not np.ndarray:
            is_int = type_.dtype.kind in "iu"
            return Number(type_.kinds, (), guard.symbol(variable, int(example)) if is_int else None)
        names = [f"{variable}_{axis}" for axis in range(example.ndim)]
        guard.lines.append(f"[{', '.join(names)}] = {variable}.shape")
        dims: list[Dim] = []
        tests = [f"{variable}.dtype != {guard.constant(example.dtype)}"]
        for name, length in zip(names, example.shape, strict=True):
            tests.append(f"{name} {'!=' if length == 1 else '=='} 1")
            dims.append(1 if length == 1 else guard.symbol(name, length, is_never_one=True))
        guard.reject(" or ".join(tests))
        inner = dims if example.ndim > 1 and example.size <= 16 else dims[1:]
        guard.inner_axes += [length for length in inner if isinstance(length, Symbol)]
        return Number(type_.kinds, tuple(dims))

    def _immutable(self, path: Path) -> Abstract:
        example, cls = path.example, type(path.example)

        def attributes(*names: str, root: bool = False) -> tuple[Abstract, ...]:
            return tuple(
                self.part(path, f"{{}}.{name}", getattr(example, name), name.strip("_"), root)
                for name in names
            )

        if cls is tuple:
            return tuple(item.force() for item in self._items(path))
        if origins.is_named_tuple(cls) and not operators.is_altered_tuple(cls):
            return NamedRow(attributes(*cls._fields), cls)
        if cls in (slice, range):
            return (Slice if cls is slice else Range)(attributes("start", "stop", "step"))
        if cls is types.MethodType:
            return Method(attributes("__func__", "__self__", root=True))
        if cls is types.BuiltinMethodType:
            self.guard.reject(f"{path.variable}.__name__ != {example.__name__!r}")
            return BuiltInMethod(attributes("__self__", root=True), example.__name__)
        if cls is functools.partial:
            func, args, keywords = attributes("func", "args", "keywords", root=True)
            named = {key: item.force() for key, item in keywords.load().items()}
            return Partial((func, args, tuple(named.values())), tuple(named))
        return self.handle(path)

    def shared(self, path: Path) -> Abstract:
        """An object whose identity matters."""
        example = path.example
        if id(example) in self.objects:
            known, first = self.objects[id(example)]
            self.guard.reject(f"{path.variable} is not {first.variable}")
            return known
        found: Abstract
        site = ("input", path.route)
        if type(example) is list and self.facts.get(Lesson.TABLES):
            self._promote(example, site)
        if isinstance(example, types.FunctionType):
            self.guard.reject(
                f"{path.variable}.__code__ is not {self.guard.constant(example.__code__)}"
            )
            found = Function(example, path)
        elif (Lesson.RUNTIME_LIST, site) in self.facts:
            found = self._runtime_list(path, site)
        elif runtime_lists.is_in_columns(self.facts, site):
            found = outside_rows.explore(self, path, site)
        else:
            found = Ref(_KINDS.get(type(example), "object"), type(example), site, -1, path)
            if type(example) is collections.defaultdict:
                factory = example.default_factory
                found.factory = self.part(path, "{}.default_factory", factory, "factory", True)
            found.load = functools.cache(lambda: self._content(found, path))
        self.objects[id(example)] = found, path
        return found

    def _promote(self, items: list[Any], site: Hashable) -> bool:
        """Make a run-time list of it, if it is a long one of numbers."""
        is_long = len(items) > _LONGEST_FIXED_NUMBERS
        if summary := is_long and runtime_lists.summary_of_objects(items):
            self.facts.setdefault((Lesson.RUNTIME_LIST, site), summary)
        return bool(summary)

    def _runtime_list(self, path: Path, site: Hashable) -> Value:
        kinds, dims = summary = self.facts[Lesson.RUNTIME_LIST, site]
        constant = self.guard.constant
        self.guard.reject(f"not items_fit({path.variable}, {constant(kinds)}, {constant(dims)})")
        return self.leaf(path, ListOf(runtime_lists.item_type(summary), frozenset([site])))

    def _items(self, path: Path) -> tuple[Lazy, ...]:
        example = path.example
        if len(example) > _LONGEST_FIXED:
            self.guard.reject(f"len({path.variable}) <= {_LONGEST_FIXED}")
            raise NotStatic(f"`{path.name}` has too many items to compile each one")
        self.guard.reject(f"len({path.variable}) != {len(example)}")
        return tuple(
            self._lazy(path, f"{{}}[{k}]", item, f"{path.name}_{k}")
            for k, item in enumerate(example)
        )

    def _lazy(self, parent: Path, step: str, example: Any, name: str) -> Lazy:
        return Lazy(lambda: self.part(parent, step, example, name))

    def _content(self, ref: Ref, path: Path) -> Abstract:
        example, guard = path.example, self.guard
        if (Lesson.APPENDED, ref.site) in self.facts:
            self.facts[Lesson.READ, ref.site] = True
            del self.facts[Lesson.APPENDED, ref.site]
            raise Restart
        if ref.kind == "list":
            if self._promote(example, ref.site):
                self.facts[Lesson.TABLES] = Lesson.TABLES in self.facts
                raise Restart
            if len(example) > _LONGEST_FIXED_NUMBERS and (Lesson.MIXED, ref.site) not in self.facts:
                if (form := outside_rows.form_of(example)) is not None:
                    runtime_lists.learn(self.facts, (((Lesson.ROWS, ref.site), form),))
            return self._items(path)
        if ref.kind == "dict":
            if not _can_fix_keys(example):
                raise NotStatic(f"the keys of `{path.name}` cannot be fixed at compile time")
            guard.reject(f"[*{path.variable}] != {guard.constant(list(example))}")
            self._require_kinds_of_keys(path)
            return {
                key: self._lazy(path, f"{{}}[{key!r}]", item, _name_for(key, path))
                for key, item in example.items()
            }
        fields, cls = origins.fields_of(example), type(example)
        if cls.__dictoffset__:
            guard.reject(f"[*{path.variable}.__dict__] != {guard.constant(list(vars(example)))}")
            self.note_keys(path, vars(example), "[*{}.__dict__]")
        for name in origins.slot_names(cls):
            if not hasattr(cls, "__getattr__"):
                guard.reject(
                    f"{'not ' if name in fields else ''}hasattr({path.variable}, {name!r})"
                )
            elif name in fields:  # this raises if it is empty, where `hasattr` would run the hook
                guard.reject(f"type(object.__getattribute__({path.variable}, {name!r})) is None")
            else:
                raise NotStatic(f"the slot `{name}` is empty")

        def step(name: str) -> str:
            is_hidden = name not in origins.slot_names(cls) and hasattr(cls, name)
            plain = name.isidentifier() and not (is_hidden and callable(getattr(cls, name)))
            is_property = is_hidden and hasattr(getattr(cls, name), "__set__")
            return f"{{}}.{name}" if plain and not is_property else f"{{}}.__dict__[{name!r}]"

        return {
            name: self._lazy(path, step(name), item, _name_for(name, path))
            for name, item in fields.items()
        }

    def look_up(self, mapping: Abstract, key: Any) -> dict[Any, Abstract] | None:
        """The one entry of a table of the caller's that is too large to fix, or no entry.

        None if it is any other dict. The program cannot have written to such a table.
        """
        path = mapping.path if isinstance(mapping, Ref) and mapping.cls is dict else None
        if path is None or not _is_simple_key(key) or _can_fix_keys(path.example):
            return None
        if key not in path.example:
            self.guard.reject(f"{key!r} in {path.variable}")
            return {}
        return {key: self.part(path, f"{{}}[{key!r}]", path.example[key], _name_for(key, path))}

    def fixed_set(self, path: Path) -> KnownSet | None:
        """The items of a set of the caller's, which the guard then requires, if they are labels."""
        known = KnownSet(path.example)
        if not _can_fix_keys(path.example) or list(known) != list(path.example):
            return None
        self.guard.reject(f"[*{path.variable}] != {self.guard.constant(list(known))}")
        self._require_kinds_of_keys(path)
        return known

    def _require_kinds_of_keys(self, path: Path) -> None:
        """1, 1.0 and True are equal, and yet compute differently."""
        self.note_keys(path, path.example)
        if any(type(key) is not str for key in path.example):
            spelled = self.guard.constant(sorted(map(repr, path.example)))
            self.guard.reject(f"sorted(map(repr, {path.variable})) != {spelled}")

    def note_keys(self, path: Path, keys: Iterable[Any], step: str = "[*{}]") -> None:
        """Keys and names may spell a varying number, which a fragment's caller must know."""
        places = [k for k, key in enumerate(keys) if _has_digits(key)]
        if self.options.is_fragment and places:
            pick = self.guard.constant(operator.itemgetter(*places))
            self.texts.append(self.guard.follow(path, f"{pick}({step})", None, path.name))

    def literal(self, value: Value) -> Any:
        """The value of an int, which the guard then requires."""
        length = getattr(value.type, "length", None)
        if isinstance(length, int):
            return length
        if not self.can_fix(value):
            what = f"`{value.label}`" if value.label else "a size or an option"
            raise NotStatic(f"{what} is known only at run time")
        assert isinstance(length, Symbol)
        self.guard.reject(f"{length.formula} != {length.example}")
        return length.example

    def can_fix(self, value: Value) -> bool:
        length = getattr(value.type, "length", None)
        if isinstance(length, Symbol):
            return length.example is not None and not self.options.any_sizes
        return length is not None

    def require_distinct(self) -> None:
        """A container that is written must not turn out to be another one too."""
        for path in self.changed:
            for other in self.lists_of_objects:
                self.guard.overlaps.append(f"id({path.variable}) in map(id, {other.variable})")
            for _, other in self.objects.values():
                if other is not path and type(other.example) is type(path.example):
                    self.guard.reject(f"{path.variable} is {other.variable}")
                for owner, fields in ((path, other), (other, path)):
                    if type(fields.example) is dict and hasattr(owner.example, "__dict__"):
                        self.guard.overlaps.append(f"vars({owner.variable}) is {fields.variable}")


def _is_known_callable(fn: Any) -> bool:
    if has_rule(fn) or is_replaced(fn):
        return True
    if isinstance(fn, types.BuiltinFunctionType):
        return isinstance(fn.__self__, types.ModuleType | type | None)
    is_function = isinstance(fn, types.FunctionType) and "<locals>" not in fn.__qualname__
    return (
        is_function and fn.__closure__ is None and origins.is_library_file(fn.__code__.co_filename)
    )


def _is_simple_key(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_simple_key, key))
    return type(key) in (str, int, bool, types.NoneType)


def _has_digits(key: Any) -> bool:
    if type(key) is tuple:
        return any(map(_has_digits, key))
    return type(key) is str and any(map(str.isdigit, key))


def _can_fix_keys(mapping: Collection[Any]) -> bool:
    return len(mapping) <= _LONGEST_FIXED and all(map(_is_simple_key, mapping))


def _name_for(key: Any, parent: Path) -> str:
    return key if isinstance(key, str) and key.isidentifier() else parent.name
