"""Decide, at run time, how to call something while derivatives are being kept."""

from __future__ import annotations

import collections
import functools
import inspect
import itertools
import operator
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.dynamic import decisions, fallbacks, outside, poison, rewrite, subclasses, veils
from s2s.dynamic.level import Level
from s2s.dynamic.pieces import Piece, compile_piece
from s2s.dynamic.reach import carriers, reachable
from s2s.dynamic.shadows import NUMBERS, base_of
from s2s.dynamic.witness import Trial
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend import operators, origins, synthetic
from s2s.frontend.source import NoSource
from s2s.rules.core.methods import method_function
from s2s.rules.overwriting import overwritable
from s2s.rules.registry import array_parameters, composite_of, primitive_of, step_of
from s2s.rules.ties import TAKING_TRUTH, TESTING
from s2s.settings import settings
from s2s.specialize import calls, driver, library, stack
from s2s.specialize.context import Context
from s2s.specialize.options import Options
from s2s.versions import OVERLAP, Version, key_of, versions_for

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
HANDLERS: dict[Any, Callable[..., Any]] = {}
"""`handler(level, *args, **kwargs)` stands in for a function."""
CALLABLE_HANDLERS: dict[type, Callable[..., Any]] = {}
"""`handler(level, instance, *args)` stands in for the instances of a built-in class."""
METHOD_HANDLERS: dict[type, Callable[[Any, Any, Args, Kwargs], Any]] = {}
"""`handler(level, method, args, kwargs)` stands in for the built-in methods of a class."""
PACKAGE_HANDLERS: dict[str, Callable[[Any, Any, Args, Kwargs], Any]] = {}
"""`handler(level, function, args, kwargs)` stands in for the Python functions of a package."""

_PLAIN = NUMBERS | {type(None), str, slice, type(...)}
_OBSERVERS = (
    "matplotlib",
    "tqdm",
    "logging",
    "warnings",
    "json",
    "pickle",
    "pprint",
    "rich",
    "csv",
    "traceback",
)
"""Libraries that read their arguments and never write to them."""
_PIECES = {
    (whole, guarded, trial): Options(True, whole, guarded, is_trial=trial)
    for whole, guarded, trial in itertools.product((False, True), repeat=3)
}
_OF_OBJECTS = ("tolist", "item", "fill")
"""The methods by which an array of objects only hands out or stores what it holds."""
_SHALLOW = 16
_CACHE = type(functools.lru_cache(print))
_BUILT_IN_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
_UNBOUND_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


class Dispatcher(Level):
    def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        cls = type(fn)
        is_hashable = cls.__hash__ is not None and cls is not weakref.ref  # it asks its object
        handler = HANDLERS.get(fn) if is_hashable and not origins.is_python_class(cls) else None
        if handler is not None:
            return handler(self, *args, **kwargs)
        if hasattr(cls, "__s2s_call__"):
            return fn.__s2s_call__(self, args, kwargs)
        replacement = step_of(fn)
        if replacement is not None and self.reaches(
            [*args, *kwargs.values(), getattr(fn, "__self__", None)]
        ):
            return (
                self.rewritten(replacement, args, kwargs)
                if isinstance(replacement, types.FunctionType)
                else self.call(replacement, *args, **kwargs)
            )
        if replacement is not None and not self.reaches([fn]):
            return self.run(fn, *args, **kwargs)  # the rule may apply to an outer derivative
        if primitive_of(fn) is not None or composite_of(fn) is not None:
            return self.by_rule(fn, args, kwargs)
        return self.by_kind(fn, args, kwargs)

    def reaches(self, roots: Any) -> bool:
        """Whether anything that `roots` lead to depends on a differentiated input."""
        if all(map(_leads_nowhere, roots)):
            return any(map(self.carries, roots))
        return any(True for _ in carriers(roots, self.carries))

    def by_kind(self, fn: Any, args: Args, kwargs: Kwargs) -> Any:
        cls = type(fn)
        if cls is types.FunctionType:
            return self.function(fn, args, kwargs)
        if cls is types.MethodType:
            return self.call(fn.__func__, fn.__self__, *args, **kwargs)
        if cls in CALLABLE_HANDLERS:
            return CALLABLE_HANDLERS[cls](self, fn, *args, **kwargs)
        if isinstance(fn, functools.partial):
            args = operators.partial_arguments(fn.args, args)
            return self.call(fn.func, *args, **(fn.keywords | kwargs))
        if isinstance(fn, type) and python_method(cls, "__call__") is None:
            return self.instantiate(fn, args, kwargs)
        if cls in _UNBOUND_METHODS and args:
            return self.built_in_method(fn.__get__(args[0]), args[1:], kwargs)
        if cls in _BUILT_IN_METHODS and not isinstance(fn.__self__, types.ModuleType | None):
            return self.built_in_method(fn, args, kwargs)
        # A cache would return the right value with no derivative.
        inner = fn.__wrapped__ if cls in (_CACHE, type(np.sum)) else None
        if inner is not None and self.reaches([inner, *args, *kwargs.values()]):
            return self.by_kind(inner, args, kwargs)
        method = python_method(cls, "__call__")
        if method is not None and inner is None:
            return self.call(method, fn, *args, **kwargs)
        return poison.call_opaque(self, fn, args, kwargs)

    def built_in_method(self, fn: Any, args: Args, kwargs: Kwargs) -> Any:
        owner, name = fn.__self__, fn.__name__
        if type(owner) is np.ndarray and owner.dtype == object and name in _OF_OBJECTS:
            return fn(*args, **kwargs)
        if type(owner) in NUMBERS and (function := method_function(name)) is not None:
            return self.call(function, owner, *args, **kwargs)
        if type(owner) is np.flatiter and name in ("copy", "__array__") and not args:
            return self.as_array(owner)
        if subclasses.is_subclass(owner) and self.reaches([owner, *args, *kwargs.values()]):
            return subclasses.call_method(self, fn, args, kwargs)
        member = operators.class_attribute(type(owner), name)
        if (
            member is not None
            and step_of(member) is not None
            and self.reaches([owner, *args, *kwargs.values()])
        ):
            return self.call(member, owner, *args, **kwargs)
        for base in type(owner).__mro__:
            if base in METHOD_HANDLERS and (
                base is not object or name in ("__init__", "__setattr__", "__getattribute__")
            ):
                return METHOD_HANDLERS[base](self, fn, args, kwargs)
        if isinstance(owner, type) and name in ("__new__", "fromkeys", "_make"):
            if issubclass(owner, np.ndarray | float | complex):
                return poison.call_opaque(self, fn, args, kwargs)
            place = int(name == "__new__")
            if len(args) > place and issubclass(owner, tuple | frozenset | dict):
                is_read = name != "__new__" or not issubclass(owner, dict)
                items = self.call(list, args[place]) if is_read else args[place]
                args = (*args[:place], items, *args[place + 1 :])
            return fn(*args, **kwargs)
        if member is not None and composite_of(member) is not None:
            return self.by_rule(member, (owner, *args), kwargs)
        return poison.call_opaque(self, fn, args, kwargs)

    def function(self, fn: Any, args: Args, kwargs: Kwargs) -> Any:
        file = fn.__code__.co_filename
        if origins.is_library_file(file) or file.startswith("<s2s "):
            if self.witness is not None and self.witness.state is not None:
                self.witness.state.cover_globals(fn)
            if not self.reaches([fn, *args, *kwargs.values()]) and not _calls_back(args):
                return self.run(fn, *args, **kwargs)
            if handler := PACKAGE_HANDLERS.get(fn.__globals__.get("__name__", "").split(".")[0]):
                return handler(self, fn, args, kwargs)
            outside.check_hand_off(self, fn, args, kwargs)
            if (fn.__module__ or "").partition(".")[0] in _OBSERVERS:
                return poison.call_opaque(
                    self, fn, args, kwargs, "its result is not computed with NumPy.", False
                )
        elif settings.specialize and isinstance(found := self.piece(fn, args, kwargs, True), tuple):
            return found[0]
        return self.rewritten(fn, args, kwargs)

    def rewritten(self, fn: Any, args: Args, kwargs: Kwargs) -> Any:
        try:
            runner = rewrite.rewritten(fn)
        except NoSource as failure:
            if fn.__code__.co_filename == "<string>" and fn.__name__ in (
                "__new__",
                "__eq__",
                "__repr__",
                "__setattr__",
            ):
                return fn(*args, **kwargs)  # generated for a named tuple or a dataclass
            owner = (
                next((c for c in type(args[0]).__mro__ if vars(c).get("__init__") is fn), None)
                if args
                else None
            )
            if owner is not None and (readable := synthetic.readable(fn, owner)) is not fn:
                return self.rewritten(readable, args, kwargs)
            return poison.call_opaque(self, fn, args, kwargs, str(failure))
        if self.witness is not None and self.witness.state is not None:
            self.witness.state.cover_globals(fn)
        self.nesting += 1
        try:
            if self.nesting < _SHALLOW:
                return runner(self, *args, **kwargs)
            if self.nesting > stack.users_limit():
                raise RecursionError("maximum recursion depth exceeded")
            with stack.room():
                return runner(self, *args, **kwargs)
        finally:
            self.nesting -= 1

    def instantiate(self, cls: Any, args: Args, kwargs: Kwargs) -> Any:
        if hasattr(cls, "__s2s_call__"):
            return cls(*args, **kwargs)
        if (finalizer := operators.users_method(cls, "__del__")) is not None:
            poison.refuse(self, "`__del__`", "Python calls it out of sight.", [finalizer])
        new, init = python_method(cls, "__new__"), python_method(cls, "__init__")
        if new is None and init is None and not origins.is_plain_class(cls):
            base = next(
                base
                for base in cls.__mro__
                if not origins.is_python_class(base) or base in HANDLERS
            )
            if issubclass(cls, BaseException) or base is types.SimpleNamespace:
                return cls(*args, **kwargs)
            if base is not cls and base in (list, tuple, dict, set):
                return cls(self.call(base, *args, **kwargs))
            return poison.call_opaque(self, cls, args, kwargs)
        if (
            origins.is_library_class(cls)
            and not self.reaches([cls, *args, *kwargs.values()])
            and not _calls_back(args)
        ):
            return self.run(cls, *args, **kwargs)
        if (
            new is None
            and cls.__new__ is object.__new__
            and (init is not None or not (args or kwargs))
        ):
            instance = object.__new__(cls)
        elif new is None and init is None:  # its `__init__` is compiled
            return poison.call_opaque(self, cls, args, kwargs)
        else:
            instance = self.call(cls.__new__, cls, *args, **kwargs)
        if isinstance(instance, cls) and type(instance).__init__ is not object.__init__:
            self.call(type(instance).__init__, instance, *args, **kwargs)
        return instance

    def piece(self, fn: Any, args: Args, kwargs: Kwargs, is_whole: bool) -> tuple[Any] | NotStatic:
        """Run a call as compiled code, if it is static. A single operation is not "whole"."""

        def trace(cx: Context) -> Any:
            explored = driver.explore(cx, driver.Example(fn, args, kwargs))
            return calls.call(cx, explored.callee, explored.args, explored.kwargs)

        key = key_of(fn) if is_whole else (fn, *[(type(a), getattr(a, "ndim", 0)) for a in args])
        return self.compiled(key, getattr(fn, "__name__", ""), trace, fn, args, kwargs, is_whole)

    def compiled(
        self,
        key: Any,
        name: str,
        trace: Any,
        callee: Any,
        args: Args,
        kwargs: Kwargs,
        is_whole: bool,
    ) -> tuple[Any] | NotStatic:
        is_guarded, make = self.is_guarded, functools.partial(compile_piece, name, trace)

        def find(is_trial: bool) -> tuple[Version[Piece], tuple[Any, ...]]:
            versions = versions_for((key, "piece", is_guarded, is_trial), 16 if is_whole else None)
            return versions.find(
                callee, args, kwargs, make, _PIECES[is_whole, is_guarded, is_trial]
            )

        version, found = find(False)
        if type(self.witness) is Trial and version.code is not None:
            if not version.code.serves_a_trial(self.witness.hears_each_test):
                version, found = find(True)
        if version.code is None:
            assert version.failure is not None
            return version.failure
        if self.poison_among(found) is not None or any(map(self.reinterprets, found)):
            return NotStatic("an input has no derivative")
        veils.lift_veils(self.parent, found)
        try:
            return self.run_piece(version.code, found)
        except UnsupportedError as error:
            if not version.code.can_run_again:  # the user's `except` must not hide it
                self.refusals.append(poison.origin_here(f"`{name}`", str(error), []))
                raise
        except Exception:
            if not version.code.is_optimistic:
                raise
        return NotStatic("it raises")

    def by_rule(self, fn: Any, args: Args, kwargs: Kwargs) -> Any:
        values = [*args, *kwargs.values()]
        if type(fn) is types.BuiltinFunctionType and args and type(args[0]) not in NUMBERS:
            if hook := operators.users_method(type(args[0]), operators.method_name(fn)):
                return self.call(hook, *args, **kwargs)  # as `round` and `divmod` do
        if fn in TAKING_TRUTH and self.witness is not None:
            args = decisions.with_flags(self, fn, args, kwargs)
            values = [*args, *kwargs.values()]
        rule, composite = primitive_of(fn), composite_of(fn)
        is_flat = rule is not None and rule.form == "constant" and composite is None
        if is_flat and "out" not in kwargs and len(args) <= getattr(fn, "nin", len(args)):
            if not any(fallbacks.is_encoded(self, value) for value in values):
                if fn in TESTING:
                    return decisions.tested(self, fn, args, kwargs)
                return self.run(fn, *args, **kwargs)
        if not self.reaches(values):
            return self.run(fn, *args, **kwargs)
        if (
            rule is not None
            and rule.result != "fresh"
            and isinstance(args[0] if args else None, np.ndarray)
            and fn is not operator.getitem
        ):
            result = fn(*args, **kwargs)
            if isinstance(result, np.ndarray) and base_of(result) is base_of(args[0]):
                return result
        if subclasses.among(values):
            return subclasses.call(self, fn, args, kwargs)
        failure = self.piece(fn, args, kwargs, False)
        if isinstance(failure, tuple):
            return failure[0]
        return self._without_piece(fn, args, kwargs, failure)

    def _without_piece(self, fn: Any, args: Args, kwargs: Kwargs, failure: NotStatic) -> Any:
        values, composite = [*args, *kwargs.values()], composite_of(fn)
        if failure.reason == OVERLAP:
            return fallbacks.with_copies(self, fn, args, kwargs)
        origin = self.poison_among([v for v in reachable(values) if type(v) is not list])
        if origin is not None and not isinstance(origin, veils.Veil):  # its object has rules
            return fallbacks.poisoned(self, fn, args, kwargs, origin)
        if fn is operator.pow and {*map(type, args)} <= {int, float} and args[0] < 0:
            return self.call(fn, self.call(complex, args[0]), args[1])  # as Python does
        if not any(map(self.reinterprets, values)):
            for value in values:  # such as a pandas Series, which NumPy hands the call to
                if isinstance(fn, np.ufunc) and (
                    hook := python_method(type(value), "__array_ufunc__")
                ):
                    return self.call(hook, value, fn, "__call__", *args, **kwargs)
                ufunc = subclasses.UFUNCS.get(operators.PLAIN_FORM.get(fn, fn))
                if ufunc is not None and python_method(type(value), "__array_ufunc__"):
                    out = {"out": (args[0],)} if fn in operators.PLAIN_FORM else {}
                    return self.call(ufunc, *args, **out)
                is_foreign = python_method(type(value), "__array__") is not None
                if (
                    is_foreign
                    and isinstance(fn, type(np.sum))
                    and isinstance(inspect.unwrap(fn), types.FunctionType)
                    and python_method(type(value), fn.__name__)
                ):
                    return self.by_kind(fn, args, kwargs)
            if len(args) == len(values) == 1 and (own := fallbacks.ufunc_method(fn, *args)):
                return self.call(own, *args)
            is_math = getattr(fn, "__module__", None) == "math"
            plain = tuple(map(self._as_float if is_math else self.as_array, args))
            if any(a is not b for a, b in zip(args, plain, strict=True)):
                return self.call(fn, *plain, **kwargs)
            is_usable = composite is not None and self.expanding.count(composite) < 2
            if is_usable and not failure.is_refusal and library.fits(composite, args, kwargs):
                assert composite is not None
                if any(flag for flag, _ in overwritable(composite, args, kwargs).values()):
                    return fallbacks.overwriting(self, fn, composite, args, kwargs)
                return self._expanded(fn, composite, args, kwargs)
            if fn in (np.array, np.asarray) and isinstance(args[0], list | tuple):
                return fallbacks.nested_array(self, *args, **kwargs)
            if (
                isinstance(fn, types.FunctionType | types.MethodType | type(np.sum))
                and composite is not None
            ):
                return self.by_kind(fn, args, kwargs)
        is_sure = not failure.is_refusal
        return poison.call_opaque(
            self, fn, args, kwargs, f"{'it cannot be compiled here: ' * is_sure}{failure.reason}."
        )

    def _expanded(self, fn: Any, composite: Any, args: Args, kwargs: Kwargs) -> Any:
        positions, names = array_parameters(composite)
        args = tuple(fallbacks.listed(self, a) if k in positions else a for k, a in enumerate(args))
        kwargs = {
            name: fallbacks.listed(self, a) if name in names else a for name, a in kwargs.items()
        }
        # One that reduces a call to its primitive would go on for ever if that fails.
        self.expanding.append(composite if primitive_of(fn) else None)
        try:
            return self.rewritten(composite, args, kwargs)
        finally:
            self.expanding.pop()

    def as_array(self, value: Any) -> Any:
        """The array behind an object that NumPy would convert, or the object."""
        if type(value) is np.flatiter:
            return self.call(np.ndarray.flatten, value.base)
        hook = None if isinstance(value, np.ndarray) else python_method(type(value), "__array__")
        if hook is not None:
            return self.call(hook, value)
        if isinstance(value, collections.deque | list) and type(value) is not list:
            return self.call(list, value)
        if _is_users_sequence(value):
            return self.call(np.array, self.call(list, value))
        if isinstance(value, int | float) and type(value) not in NUMBERS:  # such as an `IntEnum`
            return int.__int__(value) if isinstance(value, int) else self._as_float(value)
        return value

    def _as_float(self, value: Any) -> Any:
        if (hook := python_method(type(value), "__float__")) is not None:
            return self.call(hook, value)
        is_constant = isinstance(value, int | float) and not self.carries(value)
        return float(value) if is_constant and type(value) not in NUMBERS else value


def _is_users_sequence(value: Any) -> bool:
    if callable(value) or isinstance(value, np.ndarray) or hasattr(type(value), "keys"):
        return False
    return all(operators.users_method(type(value), name) for name in ("__len__", "__getitem__"))


def python_method(cls: type, name: str) -> Any:
    """A special method that the class defines in Python, or None."""
    if not origins.is_python_class(cls):
        return None
    member = operators.class_attribute(cls, name)
    member = member.__func__ if isinstance(member, staticmethod) else member
    return (
        member
        if isinstance(member, types.FunctionType) or hasattr(type(member), "__s2s_call__")
        else None
    )


def _leads_nowhere(value: Any) -> bool:
    if type(value) is type:
        return not origins.is_python_class(value)
    return type(value) in _PLAIN and (type(value) is not np.ndarray or not value.dtype.hasobject)


def _calls_back(args: Args) -> bool:
    """Whether a library is handed the user's generator function, which it may run much later."""
    return any(
        isinstance(arg, types.FunctionType)
        and arg.__code__.co_flags & 0x20
        and not origins.is_library_file(arg.__code__.co_filename)
        for arg in args
    )
