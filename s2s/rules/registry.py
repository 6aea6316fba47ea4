"""The tables of rules, and the decorators that fill them.

A function may have a primitive and a composite. The primitive serves the calls that fit its
signature, and the composite reduces the others to those.
"""

from __future__ import annotations

import enum
import functools
import importlib.util
import inspect
import pkgutil
import sys
import types
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from s2s.frontend import operators, origins
from s2s.ir.primitive import Function, Primitive
from s2s.rules.missing import import_rules
from s2s.runtime.locks import fork_safe_lock

Array = Any
"""An array, a NumPy scalar or a Python number."""
Axes = Any
"""None, an int or a tuple of ints."""
Pair = tuple[Array, Array]
Partials = tuple[Array, ...]
"""A partial derivative for each operand, or None for zero."""
Rule = TypeVar("Rule", bound=Function)


class Static(enum.Enum):
    """What the compiler may use in place of a run-time rule, so as to avoid a dynamic call."""

    SOURCE = "a primitive, a composite, or the function's own source"
    RULES = "a primitive or a composite"
    NOTHING = "nothing"


class RunTimeRule(NamedTuple):
    apply: Function
    always: bool
    static: Static


@dataclass(frozen=True)
class InstancesOf:
    """Every call of an instance of a class. By default the compiler keeps out of them."""

    cls: type


@dataclass(frozen=True)
class MethodsOf:
    """The built-in methods of a class, bound to an instance."""

    cls: type


@dataclass(frozen=True)
class FunctionsOf:
    """The Python functions of an installed package, where a derivative reaches them."""

    package: str


PRIMITIVES: dict[Any, Primitive] = {}
COMPOSITES: dict[Any, Function] = {}
RUN_TIME_RULES: dict[Any, RunTimeRule] = {}
"""By the function, or by a `FunctionsOf`."""
FOLDED: set[Function] = set()
"""Pure functions, which the compiler calls itself if their arguments are constants."""
PLANS: set[Function] = set()
_BY_CLASS: dict[type, RunTimeRule] = {}
_BY_OWNER: dict[type, RunTimeRule] = {}

_HASHED_BY_IDENTITY = frozenset([types.FunctionType, types.BuiltinFunctionType, type, np.ufunc])
_lock = fork_safe_lock()
_waiting: dict[str, list[str]] = {"s2s": ["s2s.rules.core", "s2s.rules.numpy", "s2s.rules.python"]}
"""The modules and packages of rules that are not loaded yet, by the library that each waits for."""
_modules_seen, _is_loading = 0, False
"""How many modules the program had at the last look. Each dynamic call asks, without a lock."""


def load_with(library: str, rules: str) -> None:
    """Have a module of rules, or each module of a package, imported once `library` is in use."""
    global _modules_seen
    _waiting.setdefault(library, []).append(rules)
    _modules_seen = 0


def _modules(name: str) -> list[str]:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.submodule_search_locations is None:
        return [name]
    members = pkgutil.iter_modules(spec.submodule_search_locations, f"{name}.")
    return [member.name for member in members if not member.ispkg]


def load() -> None:
    """Import the rules for the libraries that the program has imported."""
    global _modules_seen, _is_loading
    if len(sys.modules) == _modules_seen:
        return
    with _lock:
        count, was_loading, _is_loading = len(sys.modules), _is_loading, True
        try:
            for library in [name for name in _waiting if name in sys.modules]:
                for rules in _waiting.pop(library, []):
                    for module in _modules(rules):
                        import_rules(library, module)
        finally:
            _is_loading = was_loading
        if not was_loading:  # until then other threads must wait at the lock
            _modules_seen = count


def load_everything() -> None:
    """Import every installed library that has rules, and its rules."""
    load()
    for library in list(_waiting):
        try:
            importlib.import_module(library)
        except ImportError:
            continue
    load()


@origins.for_each_class
def _hashes_lazily(cls: type) -> bool:
    """If so, to look an instance up could fill its cache, out of sight of a derivative."""
    return operators.users_method(cls, "__hash__") is not None and operators.may_store(
        cls, "__hash__"
    )


def _lookup(table: dict[Any, Any], fn: Any) -> Any:
    if type(fn) not in _HASHED_BY_IDENTITY and _hashes_lazily(type(fn)):
        return None
    try:
        if len(sys.modules) != _modules_seen and fn not in table:
            load()
        return table.get(fn)
    except TypeError:  # it cannot be hashed, so it has no rule
        return None


def primitive_of(fn: Any) -> Primitive | None:
    found: Primitive | None = _lookup(PRIMITIVES, fn)
    return found


def composite_of(fn: Any) -> Function | None:
    found: Function | None = _lookup(COMPOSITES, fn)
    return found


def run_time_rule_of(target: Any) -> RunTimeRule | None:
    found: RunTimeRule | None = _lookup(RUN_TIME_RULES, target)
    return found


def rule_of_instances(cls: type) -> RunTimeRule | None:
    for base in cls.__mro__:
        if base in _BY_CLASS:
            return _BY_CLASS[base]
    return None


def rule_of_methods(cls: type) -> RunTimeRule | None:
    """That of this very class, not of a base."""
    return _BY_OWNER.get(cls)


def static_use_of(fn: Any) -> Static:
    rule = run_time_rule_of(fn)
    return Static.SOURCE if rule is None else rule.static


def is_replaced(fn: Any) -> bool:
    """Whether a run-time rule stands in for the function's source."""
    return static_use_of(fn) is not Static.SOURCE


def is_listed(fn: Hashable) -> bool:
    """Whether it has a rule of any kind."""
    if len(sys.modules) != _modules_seen:
        load()
    return fn in RUN_TIME_RULES or fn in PRIMITIVES or fn in COMPOSITES


def is_listed_as_method(fn: Function) -> bool:
    """Whether it has a rule as the method of some object, as `scipy.stats.norm.pdf` has."""
    return type(_wrappers(_rule_count()).get(id(fn))) is types.MethodType


def dispatcher_of(fn: Any) -> Any:
    """The function of NumPy's that has a rule, and `fn` as its `_implementation`, or else None."""
    found = _wrappers(_rule_count()).get(id(fn))
    return None if type(found) is types.MethodType else found


def _rule_count() -> int:
    return len(RUN_TIME_RULES) + len(PRIMITIVES) + len(COMPOSITES)


@functools.lru_cache(maxsize=1)
def _wrappers(rule_count: int) -> dict[int, Any]:
    """The methods and dispatchers that have rules, by the identity of what each calls."""
    listed = [*RUN_TIME_RULES, *PRIMITIVES, *COMPOSITES]
    methods = {id(fn.__func__): fn for fn in listed if type(fn) is types.MethodType}
    dispatchers: list[Any] = [fn for fn in listed if type(fn) is type(np.sum)]
    return methods | {id(fn._implementation): fn for fn in dispatchers}


def has_rule(fn: Any) -> bool:
    return primitive_of(fn) is not None or composite_of(fn) is not None


@functools.lru_cache(maxsize=4096)
def array_parameters(
    rule: Function, annotation: str = "Array"
) -> tuple[frozenset[int], frozenset[str]]:
    """The positions and names of the parameters that are annotated `Array`, or as given."""
    parameters = list(inspect.signature(rule).parameters.values())
    found = [p for p in parameters if p.annotation == annotation and p.kind != p.VAR_POSITIONAL]
    positions = [parameters.index(p) for p in found if p.kind != p.KEYWORD_ONLY]
    return frozenset(positions), frozenset(p.name for p in found)


def optional(module: Any, name: str) -> Any:
    """A function that not every version of its library has. Decorators skip None."""
    return getattr(module, name, None)


def observed(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A trial call, which tells a rule what the installed version of its library does."""
    with warnings.catch_warnings(action="ignore"):
        return function(*args, **kwargs)


def define(*functions: Any, **properties: Any) -> Primitive:
    primitive = Primitive(**properties)
    PRIMITIVES.update({fn: primitive for fn in functions if fn is not None})
    return primitive


def constant(*functions: Any, **properties: Any) -> None:
    """Functions that carry no derivative, such as `np.floor` and `np.argsort`."""
    define(*functions, form="constant", **properties)


def unknown(*functions: Any, **properties: Any) -> None:
    """Pure functions that are called as they are while no derivative reaches their arguments."""
    define(*functions, form="unknown", **properties)


def _without(rule: Function, leading: int) -> inspect.Signature:
    signature = inspect.signature(rule)
    return signature.replace(parameters=list(signature.parameters.values())[leading:])


def elementwise(*functions: Any, **properties: Any) -> Callable[[Rule], Rule]:
    """`rule(out, *args)` returns a partial derivative for each operand, or None for zero.

    The operands are the parameters without defaults. For a real result of a complex operand, the
    partial `p` is such that the change in the result is the real part of `p * dz`.
    """

    def register(rule: Rule) -> Rule:
        signature = _without(rule, 1)
        required = sum(p.default is p.empty for p in signature.parameters.values())
        settings = {"operands": required, **properties}
        define(*functions, form="elementwise", partials=rule, signature=signature, **settings)
        return rule

    return register


def linear(*functions: Any, operands: int = 1, **properties: Any) -> Callable[[Rule], Rule]:
    """The function is linear in each operand. `rule(g, *args)` is its conjugate transpose."""

    def register(rule: Rule) -> Rule:
        settings = {"adjoint": rule, "signature": _without(rule, 1), **properties}
        define(*functions, form="linear", operands=operands, **settings)
        return rule

    return register


def general(*functions: Any, operands: int = 1, **properties: Any) -> Callable[[Rule], Rule]:
    """`rule(*tangents, out, *args)` returns each operand's share of the result's tangent.

    Unless `adjoint=` gives `adjoint(g, out, *args)`, reverse mode is derived from it. Either may
    have a keyword-only parameter `used`, which is told which of the results reach the output.
    An adjoint may have `picked` too, which is told what `analysis.parts_read` has found.
    """

    def register(rule: Rule) -> Rule:
        settings = {"tangent": rule, "signature": _without(rule, operands + 1), **properties}
        define(*functions, form="general", operands=operands, **settings)
        return rule

    return register


def composite(*functions: Any) -> Callable[[Rule], Rule]:
    """The function, defined in terms of others. It needs no derivative code."""

    def register(rule: Rule) -> Rule:
        COMPOSITES.update({fn: rule for fn in functions if fn is not None})
        return rule

    return register


def compile_time(plan: Rule) -> Rule:
    """A function for rules that runs at compile time, on SSA arguments as `shape=` does."""
    PLANS.add(plan)
    return plan


def run_time(
    *targets: Any, always: bool = False, static: Static | None = None
) -> Callable[[Rule], Rule]:
    """`rule(level, function, *args, **kwargs)` stands in for a dynamic call of each target.

    This is how everything attaches that is not compiled: custom rules, solvers, objects whose
    structure is known only at run time, and builtins that move objects about. The rule is plain
    Python. Derivatives pass only through what it hands to `level.call`.

    It is used where a derivative reaches the arguments, or else `always`. By default a rule of
    the first kind hides the function's source from the compiler, and one of the second does not.
    """

    def register(rule: Rule) -> Rule:
        usual = Static.SOURCE if always else Static.RULES
        for target in targets:
            if isinstance(target, InstancesOf):
                _BY_CLASS[target.cls] = RunTimeRule(rule, True, static or Static.NOTHING)
            elif isinstance(target, MethodsOf):
                _BY_OWNER[target.cls] = RunTimeRule(rule, True, usual)
            elif target is not None:
                RUN_TIME_RULES[target] = RunTimeRule(rule, always, static or usual)
        return rule

    return register
