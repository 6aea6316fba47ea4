"""Python's operators, comparisons and truth, with the special methods that they call."""

from __future__ import annotations

import collections
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import (
    caching,
    poison,
    scalars,
    tie_tests,
)
from s2s.dynamic.boxes import unboxed
from s2s.dynamic.containers import iterable
from s2s.dynamic.functions import python_method, users_method
from s2s.dynamic.level import Level
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.scalars import REAL
from s2s.dynamic.shadows import LABELS, NUMBERS, SCALARS
from s2s.frontend import operators, origins
from s2s.rules.registry import (
    is_replaced,
)

_MOVERS = (list, tuple, dict, set, frozenset, int)
"""Their operators only move objects about."""
_SETS: tuple[type, ...] = (set, frozenset, type({}.keys()), type({}.items()))
_SMOOTH = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.pow,
    operator.matmul,
)
_CLASSES = (type, types.UnionType)
_WHOLE = frozenset([int, bool])
_NEVER_TIED = LABELS | {str, list, tuple, dict, set, np.bool_}


def operator_for(fn: Any) -> Callable[[Level, Any, Any], Any]:
    """`operate` for one operator, with the shortest way for plain numbers."""
    plain = operators.PLAIN_FORM.get(fn, fn)
    is_arithmetic = plain in scalars.ARITHMETIC

    def apply(level: Level, a: Any, b: Any) -> Any:
        left, right = type(a), type(b)
        if left in _WHOLE and right in _WHOLE:
            return fn(a, b)
        if is_arithmetic and left in REAL and right in REAL and level.takes_shortcuts:
            if (result := scalars.compute(level, plain, a, b)) is not NotImplemented:
                return result
        if left in NUMBERS and right in NUMBERS and (fn is plain or left is not np.ndarray):
            if level.carries(a) or level.carries(b):
                if (
                    plain in _SMOOTH
                    and type(found := level.fragment(plain, (a, b), {}, False)) is tuple
                ):
                    return found[0]
            elif level.parent is None and left is not np.ndarray and right is not np.ndarray:
                return plain(a, b)
        return operate(level, fn, a, b)

    return apply


def operate(level: Level, fn: Any, a: Any, b: Any) -> Any:
    if type(a) in NUMBERS and type(b) in NUMBERS:
        is_functional = fn in operators.PLAIN_FORM and type(a) is not np.ndarray
        return by_rule(level, operators.PLAIN_FORM[fn] if is_functional else fn, (a, b), {})
    if fn is operator.or_ and (isinstance(a, _CLASSES) or isinstance(b, _CLASSES)):
        return a | b
    plain = operators.PLAIN_FORM.get(fn, fn)
    if fn is not plain and (method := python_method(level, type(a), operators.method_name(fn))):
        if (result := level.call(method, a, b)) is not NotImplemented:
            return result
    is_update = fn is not plain and isinstance(a, np.ndarray) and method is None
    own = None if is_update else python_method(level, type(a), operators.method_name(plain))
    reflected = python_method(level, type(b), operators.reflected_name(plain))
    if own is None and reflected is not None and not _defers(a, b, fn is plain):
        reflected = None
    attempts = [(own, a, b), (reflected if type(a) is not type(b) else None, b, a)]
    if (
        reflected is not None
        and isinstance(b, type(a))
        and reflected is not python_method(level, type(a), reflected.__name__)
    ):
        attempts.reverse()
    for method, first, second in attempts:
        if (
            method is not None
            and (result := level.callee(method)(first, second)) is not NotImplemented
        ):
            return result
    if isinstance(a, float | int) and isinstance(b, float | int) and not isinstance(a, np.generic):
        a, b = unboxed(level, a), unboxed(level, b)  # with an operand of NumPy's, it converts them
    if (
        isinstance(a, np.ndarray)
        or isinstance(b, np.ndarray)
        or type(a) in SCALARS
        or type(b) in SCALARS
    ):
        if not isinstance(a, str | bytes):  # only an array is updated in place
            return by_rule(level, fn if isinstance(a, np.ndarray) else plain, (a, b), {})
    if fn is operator.iadd and isinstance(a, list | collections.deque):
        level.note_store(a)
        return a.__iadd__(iterable(level, b))
    if isinstance(a, _SETS) and isinstance(b, _SETS):
        tie_tests.matched(level, a, b)
        return fn(a, b)
    if isinstance(a, dict) and plain is operator.or_ and origins.is_python_class(type(b)):
        if fn is operator.ior or isinstance(b, dict):
            return _merged(level, fn, a, b)
    if isinstance(a, _MOVERS) and (isinstance(b, _MOVERS) or not isinstance(a, int)):
        return fn(a, b)
    if isinstance(a, str | bytes):
        return poison.as_text(level, fn, (a, b), {})
    return poison.call_opaque(level, fn, (a, b), {}, "", fn is not plain)


def _merged(level: Level, fn: Any, a: Any, b: Any) -> Any:
    merged = a if fn is operator.ior else level.call(a.copy)
    base = collections.OrderedDict if isinstance(a, collections.OrderedDict) else dict
    level.call(base.update, merged, b)
    return merged


def compare(level: Level, name: str, a: Any, b: Any) -> Any:
    fn, left, right = getattr(operator, name), type(a), type(b)
    if left in (constants := level.table.constants) and right in constants:
        return fn(a, b)
    level.note_decision([a, b])
    if left in REAL and right in REAL and not level.is_trial:
        if tie_tests.are_apart(level, a, b, is_order=name not in ("eq", "ne")):
            return fn(a, b)
    if level.are_constant((a, b)):
        return fn(a, b)
    if type(a) not in NUMBERS or type(b) not in NUMBERS:
        own = _followed(level, left, operators.method_name(fn))
        reflected = _followed(level, right, operators.reflected_name(fn))
        attempts = [(own, a, b), (reflected if reflected and _defers(a, b, True) else None, b, a)]
        is_subclass = right is not left and issubclass(right, left)
        for method, first, second in attempts[::-1] if is_subclass else attempts:
            if method and (result := level.call(method, first, second)) is not NotImplemented:
                return result
        caching.fill(level, [a, b], ("__eq__", "__lt__", "__gt__"))
        if not (
            python_method(level, left, operators.method_name(fn))
            or python_method(level, right, operators.reflected_name(fn))
        ):
            a, b = unboxed(level, a), unboxed(level, b)
    return tie_tests.tested(level, fn, (a, b), {})


def is_in(level: Level, item: Any, container: Any) -> bool:
    if type(item) in (constants := level.table.constants):
        if (cls := type(container)) in (dict, set, frozenset):
            return item in container
        if cls in (tuple, list) and len(container) < 64:
            if constants.issuperset(map(type, container)):
                return item in container
    caching.as_key(level, item)
    if isinstance(container, dict | set):
        tie_tests.look_up(level, container, item)
    elif type(container) in (list, tuple):
        caching.fill(level, container, ("__eq__",))
    found = bool(specially(level, operator.contains, container, item))
    if isinstance(container, list | tuple | frozenset | np.ndarray | collections.deque):
        return bool(tie_tests.decided(level, found, found, [item, container]))
    return found


def is_same(level: Level, a: Any, b: Any) -> bool:
    """`a is b`, as the plain call would answer. It has the caller's objects, not copies."""
    if a is b or type(a) is not type(b):
        return a is b
    operands = a, b
    for each in level.lineage:
        a, b = (each.originals.get(id(x), (x, x))[1] for x in (a, b))
    return bool(tie_tests.decided(level, a is b, a is b, operands))


def specially(level: Level, fn: Any, owner: Any, *args: Any) -> Any:
    """`len`, `delitem` or their kin, through the special method if the user wrote one."""
    cls = type(owner)
    is_python = origins.is_python_class(cls)
    method = users_method(level, cls, operators.method_name(fn)) if is_python else None
    return fn(owner, *args) if method is None else level.call(method, owner, *args)


def truth(level: Level, value: Any) -> bool:
    if (cls := type(value)) in _NEVER_TIED:
        return bool(value)
    level.note_decision([value])
    if origins.is_python_class(cls):
        name = "__bool__" if hasattr(cls, "__bool__") else "__len__"
        if (method := users_method(level, cls, name)) is not None:
            value = level.call(method, value)
        elif isinstance(value, float) and python_method(level, cls, name) is None:
            value = compare(level, "ne", unboxed(level, value), 0)
    elif cls in SCALARS or (cls is np.ndarray and value.size == 1 and value.dtype.kind in "fc"):
        value = compare(level, "ne", value, 0)
    return bool(value)


def apply(level: Level, fn: Any, a: Any) -> Any:
    method = python_method(level, type(a), operators.method_name(fn))
    return level.call(method, a) if method else by_rule(level, fn, (unboxed(level, a),), {})


def _followed(level: Level, cls: type, name: str) -> Any:
    """A comparison that is the user's or has a rule. SciPy's sort a sparse matrix in place."""
    method = python_method(level, cls, name)
    return method if method is None or is_replaced(method) else operators.users_method(cls, name)


def _defers(a: Any, b: Any, is_plain: bool) -> bool:
    """Whether `a`'s own operator leaves the work to `b`'s reflected one."""
    if isinstance(a, np.ndarray):
        is_subclass = isinstance(b, type(a)) and type(b) is not type(a)
        return is_plain and (is_subclass or operators.outranks_arrays(type(b)))
    is_number = isinstance(b, int | float | complex) and not isinstance(b, type(a))
    if type(a) in (float, complex) and is_number:  # its own operator takes any narrower number
        return isinstance(b, complex)
    is_converted = isinstance(a, np.generic) and (is_number or operators.reads_as_array(type(b)))
    return not is_converted or operators.outranks_arrays(type(b))
