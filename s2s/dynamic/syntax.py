"""What rewritten source calls in place of Python's operators, assignments and blocks."""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2s.dynamic import poison, regions, tie_tests
from s2s.dynamic.attributes import Attributes
from s2s.dynamic.containers import Shape, is_basic
from s2s.dynamic.dispatch import python_method
from s2s.dynamic.reach import Sealed
from s2s.dynamic.shadows import NUMBERS, SCALARS
from s2s.frontend import operators, origins
from s2s.rules.registry import step_of
from s2s.settings import settings

_MOVERS = (list, tuple, dict, set, frozenset, int)
"""Their operators only move objects about."""


class Runtime(Attributes):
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
            if not isinstance(a, str | bytes):  # only an array is updated in place
                return self.by_rule(fn if isinstance(a, np.ndarray) else plain, (a, b), {})
        if fn is operator.iadd and isinstance(a, list | collections.deque):
            return a.__iadd__(self.iterable(b))
        if isinstance(a, _MOVERS) and (isinstance(b, _MOVERS) or not isinstance(a, int)):
            return fn(a, b)
        why = poison.AS_TEXT if isinstance(a, str | bytes) else ""
        return poison.call_opaque(self, fn, (a, b), {}, why, fn is not plain)

    def compare(self, name: str, a: Any, b: Any) -> Any:
        fn = getattr(operator, name)
        if type(a) not in NUMBERS or type(b) not in NUMBERS:
            own = _followed(type(a), operators.method_name(fn))
            if own is not None and (result := self.call(own, a, b)) is not NotImplemented:
                return result
            reflected = _followed(type(b), operators.reflected_name(fn))
            if reflected is not None and _defers(a, b, True):
                if (result := self.call(reflected, b, a)) is not NotImplemented:
                    return result
        return tie_tests.tested(self, fn, (a, b), {})

    def is_in(self, item: Any, container: Any) -> bool:
        if isinstance(container, dict | set):
            tie_tests.look_up(self, container, item)
        found = bool(self.specially(operator.contains, container, item))
        if isinstance(container, list | tuple | frozenset | np.ndarray | collections.deque):
            return bool(tie_tests.decided(self, found, found, [item, container]))
        return found

    def is_same(self, a: Any, b: Any) -> bool:
        """`a is b`, as the plain call would answer. It has the caller's objects, not copies."""
        if a is b or type(a) is not type(b):
            return a is b
        operands = a, b
        for level in self.lineage:
            a, b = (level.originals.get(id(x), (x, x))[1] for x in (a, b))
        return bool(tie_tests.decided(self, a is b, a is b, operands))

    def matched(self, subject: Any) -> Any:
        tie_tests.unseen(self, [subject])
        return subject

    def link(self, value: Any) -> _Link:
        return _Link(self, value)

    def specially(self, fn: Any, owner: Any, *args: Any) -> Any:
        """`len`, `delattr` or their kin, through the special method if the user wrote one."""
        cls = type(owner)
        name = operators.method_name(fn)
        method = operators.users_method(cls, name) if origins.is_python_class(cls) else None
        return fn(owner, *args) if method is None else self.call(method, owner, *args)

    def truth(self, value: Any) -> bool:
        cls = type(value)
        if origins.is_python_class(cls):
            name = "__bool__" if hasattr(cls, "__bool__") else "__len__"
            if (method := operators.users_method(cls, name)) is not None:
                value = self.call(method, value)
        elif cls in SCALARS or (cls is np.ndarray and value.size == 1 and value.dtype.kind in "fc"):
            value = self.compare("ne", value, 0)
        return bool(value)

    def apply(self, fn: Any, a: Any) -> Any:
        method = python_method(type(a), operators.method_name(fn))
        return self.by_rule(fn, (a,), {}) if method is None else self.call(method, a)

    # Targets

    def at(self, container: Any) -> _Items:
        return _Items(self, container)

    def updating(self, container: Any) -> _Items:
        return _UpdatedItems(self, container)

    def on(self, owner: Any) -> _Fields:
        return _Fields(self, owner)

    # Blocks

    def tracked(self, fn: Any) -> Any:
        """`fn`, for Python itself to call."""
        return functools.partial(self.call, fn)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        self.handlers += 1
        try:
            yield
        except (ArithmeticError, ValueError):  # as a division by zero, which is a test for it
            self.note_unseen_test()
            raise
        finally:
            self.handlers -= 1

    def managed(self, manager: Any, shape: Shape = None) -> Any:
        is_simple = python_method(type(manager), "__enter__") is None or isinstance(
            manager, np.errstate
        )
        return manager if is_simple else _Managed(self, manager, shape)

    def region(
        self, key: int, variables: dict[str, Any], namespace: dict[str, Any]
    ) -> dict[str, Any] | None:
        """Run statements as compiled code. Returns what they assigned, or None if it cannot."""
        if not settings.specialize:
            return None
        return regions.REGIONS[key].run(self, variables, namespace)


def _followed(cls: type, name: str) -> Any:
    """A comparison that is the user's or has a rule. SciPy's sort a sparse matrix in place."""
    method = python_method(cls, name)
    return method if step_of(method) is not None else operators.users_method(cls, name)


def _defers(a: Any, b: Any, is_plain: bool) -> bool:
    """Whether `a`'s own operator leaves the work to `b`'s reflected one."""
    if isinstance(a, np.ndarray):
        return is_plain and operators.outranks_arrays(type(b))
    is_converted = isinstance(a, np.generic) and operators.reads_as_array(type(b))
    return not is_converted or operators.outranks_arrays(type(b))


class _Items(Sealed):
    def __init__(self, level: Runtime, container: Any) -> None:
        self.level, self.container = level, container

    def __getitem__(self, index: Any) -> Any:
        return self.level.getitem(self.container, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.level.setitem(self.container, index, value)

    def __delitem__(self, index: Any) -> None:
        self.level.specially(operator.delitem, self.container, index)


class _UpdatedItems(_Items):
    old: Any = None

    def __getitem__(self, index: Any) -> Any:
        self.old = super().__getitem__(index)
        return _Operand(self.level, self.old)

    def __setitem__(self, index: Any, value: Any) -> None:
        is_done = type(self.container) is np.ndarray and value is self.old and is_basic(index)
        if not (is_done and type(value) is np.ndarray):
            super().__setitem__(index, value)


class _Fields(Sealed):
    def __init__(self, level: Runtime, owner: Any) -> None:
        object.__setattr__(self, "parts", (level, owner))

    def __getattribute__(self, name: str) -> Any:
        level, owner = object.__getattribute__(self, "parts")
        return _Operand(level, level.getattr(owner, name))

    def __setattr__(self, name: str, value: Any) -> None:
        level, owner = object.__getattribute__(self, "parts")
        level.setattr(owner, name, value)

    def __delattr__(self, name: str) -> None:
        level, owner = object.__getattribute__(self, "parts")
        level.specially(delattr, owner, name)


class _Operand:
    """The old value of a target of `+=` and its kin."""

    def __init__(self, level: Runtime, value: Any) -> None:
        self.level, self.value = level, value


class _Link(Sealed):
    """An operand of `and`, `or` or `a < b < c`, so that Python's own tests of it are seen."""

    def __init__(self, level: Runtime, value: Any) -> None:
        self.level, self.value = level, value

    def __bool__(self) -> bool:
        return self.level.truth(self.value)


class _Managed(Sealed):
    def __init__(self, level: Runtime, manager: Any, shape: Shape) -> None:
        self.level, self.manager, self.shape = level, manager, shape
        # Only a manager that may swallow an exception is like a `try`.
        self.is_handler = (
            not origins.is_library_class(type(manager)) or "contextlib" in type(manager).__module__
        )

    def __enter__(self) -> Any:
        value = self.level.call(type(self.manager).__enter__, self.manager)
        self.level.handlers += self.is_handler
        return self.level.unpack(value, self.shape)

    def __exit__(self, *error: Any) -> Any:
        self.level.handlers -= self.is_handler
        return self.level.call(type(self.manager).__exit__, self.manager, *error)


def _define_operators() -> None:
    for fn in [*operators.BINARY.values(), *operators.IN_PLACE.values()]:
        setattr(Runtime, fn.__name__, lambda self, a, b, fn=fn: self.operate(fn, a, b))
    for fn in (operator.neg, operator.pos, operator.invert):
        setattr(Runtime, fn.__name__, lambda self, a, fn=fn: self.apply(fn, a))
    for fn in operators.COMPARISONS.values():
        setattr(
            _Link,
            operators.method_name(fn),
            lambda self, b, name=fn.__name__: self.level.compare(name, self.value, b.value),
        )
    for fn in operators.IN_PLACE.values():
        setattr(
            _Operand,
            operators.method_name(fn),
            lambda self, b, fn=fn: self.level.operate(fn, self.value, b),
        )


_define_operators()
