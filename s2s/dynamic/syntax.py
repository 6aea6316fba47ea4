"""What rewritten source calls in place of Python's operators, assignments and blocks."""

from __future__ import annotations

import builtins
import functools
import itertools
import operator
import sys
from typing import Any

import numpy as np

from s2s.dynamic import (
    arithmetic,
    attributes,
    caching,
    callees,
    classes,
    containers,
    dispatch,
    regions,
    tie_tests,
)
from s2s.dynamic.containers import Shape, is_basic
from s2s.dynamic.functions import python_method
from s2s.dynamic.level import Level
from s2s.dynamic.reach import Sealed
from s2s.frontend import operators, origins
from s2s.frontend.synthetic import UNSET
from s2s.settings import settings


class Interpreter(Level):
    """A level as rewritten code sees it, under the name `__s2s__`.

    `y = obj.w * x` becomes `y = __s2s__.mul(__s2s__.getattr(obj, "w"), x)`.
    """

    builtins = builtins
    """For the rewritten code, in which the user's names may hide them."""

    callee, call, by_kind = callees.callee, dispatch.call, dispatch.by_kind
    store_attribute, store_item = attributes.store_attribute, containers.store_item
    getattr, setattr = attributes.get_attribute, attributes.set_attribute
    check_pattern, key = attributes.check_pattern, caching.as_key
    getitem, setitem, keywords = containers.getitem, containers.setitem, containers.keywords
    iterable, unpack, each = containers.iterable, containers.unpack, containers.each
    operate, apply, specially = arithmetic.operate, arithmetic.apply, arithmetic.specially
    compare, truth = arithmetic.compare, arithmetic.truth
    is_in, is_same = arithmetic.is_in, arithmetic.is_same

    def __init_subclass__(cls) -> None:
        if "call" in vars(cls):  # it must see every call
            cls.callee = cls.tracked  # type: ignore[assignment]

    def __init__(self, parent: Level | None, is_reverse: bool) -> None:
        super().__init__(parent, is_reverse)
        has_regions = settings.specialize and self.compiles_whole
        self.tries = (regions.PROMISING if has_regions else frozenset()).__contains__
        """Whether to ask `region` for the region with this key."""

    def matched(self, subject: Any) -> Any:
        tie_tests.unseen(self, [subject])
        return subject

    def link(self, value: Any) -> _Link:
        return _Link(self, value)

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

    def metaclass(self, /, **keywords: Any) -> classes.Maker:
        return classes.Maker(self, keywords)

    def guarded(self) -> Interpreter:
        """Around the body of a `try`."""
        return self

    def __enter__(self) -> None:
        self.handlers += 1

    def __exit__(self, cls: Any, error: Any, traceback: Any) -> None:
        self.handlers -= 1
        if isinstance(
            error, ArithmeticError | ValueError
        ):  # as a division by zero, which is a test
            self.note_unseen_test()

    def managed(self, manager: Any, shape: Shape = None) -> Any:
        is_simple = python_method(self, type(manager), "__enter__") is None or isinstance(
            manager, np.errstate
        )
        return manager if is_simple else _Managed(self, manager, shape)

    def region(self, key: int, /, *inputs: Any) -> dict[str, Any] | None:
        region = regions.REGIONS[key]
        return region.run(self, sys._getframe(1), inputs) if region.is_due(self) else None

    def region_in_frame(self, key: int) -> dict[str, Any] | None:
        """For a region that may have an input with no value. To read the frame is slow."""
        if not (region := regions.REGIONS[key]).is_due(self):
            return None
        frame = sys._getframe(1)
        inputs = tuple(map(frame.f_locals.get, region.inputs, itertools.repeat(UNSET)))
        return region.run(self, frame, inputs)


class _Items(Sealed):
    def __init__(self, level: Interpreter, container: Any) -> None:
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
    def __init__(self, level: Interpreter, owner: Any) -> None:
        object.__setattr__(self, "parts", (level, owner))

    def __getattribute__(self, name: str) -> Any:
        level, owner = object.__getattribute__(self, "parts")
        return _Operand(level, level.getattr(owner, name))

    def __setattr__(self, name: str, value: Any) -> None:
        level, owner = object.__getattribute__(self, "parts")
        level.setattr(owner, name, value)

    def __delattr__(self, name: str) -> None:
        level, owner = object.__getattribute__(self, "parts")
        attributes.delete_attribute(level, owner, name)


class _Operand:
    """The old value of a target of `+=` and its kin."""

    def __init__(self, level: Interpreter, value: Any) -> None:
        self.level, self.value = level, value


class _Link(Sealed):
    """An operand of `and`, `or` or `a < b < c`, so that Python's own tests of it are seen."""

    __slots__ = ("level", "value")

    def __init__(self, level: Interpreter, value: Any) -> None:
        self.level, self.value = level, value

    def __bool__(self) -> bool:
        return self.level.truth(self.value)


class _Managed(Sealed):
    def __init__(self, level: Interpreter, manager: Any, shape: Shape) -> None:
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
        setattr(Interpreter, fn.__name__, arithmetic.operator_for(fn))
    for fn in (operator.neg, operator.pos, operator.invert):
        setattr(Interpreter, fn.__name__, lambda self, a, fn=fn: self.apply(fn, a))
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
