"""Dynamic calls of functions that have a primitive or a composite."""

from __future__ import annotations

import operator
import types
from typing import Any

import numpy as np

from s2s.dynamic import (
    blame,
    boxes,
    conversion,
    fallbacks,
    object_arrays,
    overrides,
    poison,
    subclasses,
    tie_tests,
)
from s2s.dynamic.functions import python_method, run_rewritten
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import base_of
from s2s.errors import NotStatic
from s2s.frontend import operators, origins
from s2s.rules.overwriting import overwritable
from s2s.rules.registry import (
    array_parameters,
    composite_of,
    primitive_of,
)
from s2s.rules.ties import CASTS, TAKING_TRUTH, TESTING
from s2s.specialize import rule_calls
from s2s.versions import OVERLAP


def by_rule(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    glance = level.at_a_glance(values := [*args, *kwargs.values()])
    if glance is False and level.takes_shortcuts:
        return level.run(fn, *args, **kwargs)
    is_plain = overrides.PLAIN.issuperset(map(type, values))
    if args and not is_plain:
        if (result := conversion.by_number_hooks(level, fn, args, kwargs)) is not NotImplemented:
            return result
    if "like" in kwargs:
        if (result := overrides.like_another(level, fn, args, kwargs)) is not NotImplemented:
            return result
    if fn in TAKING_TRUTH and level.witness is not None:
        args = tie_tests.with_flags(level, fn, args, kwargs)
        values = [*args, *kwargs.values()]
    rule, composite = primitive_of(fn), composite_of(fn)
    if rule is not None and rule.form == "constant" and not rule.measures:
        level.note_decision(values)
    is_flat = rule is not None and rule.form == "constant" and composite is None
    if is_flat and "out" not in kwargs and len(args) <= getattr(fn, "nin", len(args)):
        if not is_plain and any(map(_may_compute, values)) and level.reaches(values):
            return _on_users_objects(level, fn, args, kwargs)
        if not any(fallbacks.is_encoded(level, value) for value in values):
            if fn in TESTING:
                return tie_tests.tested(level, fn, args, kwargs)
            return level.run(fn, *args, **kwargs)
    if not (glance or level.reaches(values)):
        return level.run(fn, *args, **kwargs)
    if (
        rule is not None
        and rule.result != "fresh"
        and isinstance(args[0] if args else None, np.ndarray)
        and fn is not operator.getitem
    ):
        result = fn(*args, **kwargs)
        if isinstance(result, np.ndarray) and base_of(result) is base_of(args[0]):
            return result
    if not is_plain and subclasses.among(values):
        return subclasses.call(level, fn, args, kwargs)
    failure = level.fragment(fn, args, kwargs, False)
    if isinstance(failure, tuple):
        return failure[0]
    return _without_fragment(level, fn, args, kwargs, failure)


def _may_compute(value: Any) -> bool:
    cls = type(value)
    is_users = origins.is_python_class(cls) and not origins.is_library_class(cls)
    return is_users and not isinstance(value, np.ndarray | int | str | tuple)


def _on_users_objects(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """A function without a derivative may call a method that has one, as `np.round` does."""
    if _asks_for_a_method(fn) and hasattr(type(args[0]), fn.__name__):
        return level.by_kind(fn, args, kwargs)
    if any(hasattr(value, "__array__") or hasattr(value, "__len__") for value in args):
        return tie_tests.tested(level, fn, args, kwargs)  # NumPy converts it
    return poison.call_opaque(level, fn, args, kwargs, "it calls a method of its argument.", False)


def _without_fragment(level: Level, fn: Any, args: Args, kwargs: Kwargs, failure: NotStatic) -> Any:
    values, composite = [*args, *kwargs.values()], composite_of(fn)
    if any(value is rule_calls.NO_VALUE for value in values):
        if shorter := rule_calls.without_defaults(fn, args, kwargs, operator.is_):
            return level.call(fn, *shorter[0], **shorter[1])
    if failure.reason == OVERLAP:
        return fallbacks.with_copies(level, fn, args, kwargs)
    parts = [v for v in reachable(values) if type(v) is not list and not boxes.is_box(level, v)]
    origin = level.poison_among(parts)
    if origin is not None and not isinstance(origin, blame.Veil):  # its object has rules
        return fallbacks.poisoned(level, fn, args, kwargs, origin)
    if fn is operator.pow and {*map(type, args)} <= {int, float} and args[0] < 0:
        return level.call(fn, level.call(complex, args[0]), args[1])  # as Python does
    if not any(map(level.reinterprets, values)):
        for value in values:  # such as a pandas Series, which NumPy hands the call to
            ufunc = subclasses.UFUNCS.get(operators.PLAIN_FORM.get(fn, fn))
            if ufunc is not None and python_method(level, type(value), "__array_ufunc__"):
                out = {"out": (args[0],)} if fn in operators.PLAIN_FORM else {}
                return level.call(ufunc, *args, **out)
            if _asks_for_a_method(fn) and python_method(level, type(value), fn.__name__):
                return level.by_kind(fn, args, kwargs)
        if (result := object_arrays.call(level, fn, args, kwargs)) is not NotImplemented:
            return result
        if len(args) == len(values) == 1 and (own := fallbacks.ufunc_method(fn, *args)):
            return level.call(own, *args)
        if (result := conversion.converted(level, fn, args, kwargs)) is not NotImplemented:
            return result
        is_usable = composite is not None and level.expanding.count(composite) < 2
        if is_usable and not failure.is_refusal and rule_calls.fits(composite, args, kwargs):
            assert composite is not None
            if any(flag for flag, _ in overwritable(composite, args, kwargs).values()):
                return fallbacks.overwriting(level, fn, composite, args, kwargs)
            return _expanded(level, fn, composite, args, kwargs)
        if fn in CASTS and type(args[0]) is np.ndarray and args[0].dtype == object:
            if (dtype := fn(*args, **kwargs).dtype).kind in "fc":
                return level.call(np.array, args[0].tolist(), dtype)
        if fn in (np.array, np.asarray) and isinstance(args[0], list | tuple):
            return fallbacks.nested_array(level, *args, **kwargs)
        if (
            isinstance(fn, types.FunctionType | types.MethodType | type(np.sum))
            and composite is not None
        ):
            return fallbacks.by_its_source(level, fn, args, kwargs)
    is_sure = not failure.is_refusal
    return poison.call_opaque(
        level, fn, args, kwargs, f"{'it cannot be compiled here: ' * is_sure}{failure.reason}."
    )


def _asks_for_a_method(fn: Any) -> bool:
    """Whether it is a function of NumPy's that may call the method of its own name."""
    code = getattr(getattr(fn, "_implementation", None), "__code__", None)
    return code is not None and fn.__name__ in (*code.co_names, *code.co_consts)


def _expanded(level: Level, fn: Any, composite: Any, args: Args, kwargs: Kwargs) -> Any:
    positions, names = array_parameters(composite)
    arrays = [*(args[k] for k in positions if k < len(args)), *map(kwargs.get, names)]
    if fallbacks.has_tuple_for_record(arrays):
        return poison.call_opaque(level, fn, args, kwargs, "it makes records of tuples.")
    args = tuple(fallbacks.listed(level, a) if k in positions else a for k, a in enumerate(args))
    kwargs = {
        name: fallbacks.listed(level, a) if name in names else a for name, a in kwargs.items()
    }
    # One that reduces a call to its primitive would go on for ever if that fails.
    level.expanding.append(composite if primitive_of(fn) else None)
    try:
        return run_rewritten(level, composite, args, kwargs)
    finally:
        level.expanding.pop()
