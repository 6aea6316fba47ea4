"""Call a Python function: plainly, as one compiled fragment, or from its rewritten source."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any

from s2s.dynamic import escapes, poison, rewritten_code
from s2s.dynamic.level import STEP_BY_STEP, UNKNOWN, Args, Kwargs, Level, Outcome, WholeCall
from s2s.dynamic.profiles import PROFILES, Author, Profile, new_profile
from s2s.dynamic.reach import search
from s2s.effort import seconds_running
from s2s.frontend import operators, origins, synthetic
from s2s.frontend.source import NoSource
from s2s.rules.effects import OBSERVERS
from s2s.rules.registry import RUN_TIME_RULES, FunctionsOf, rule_of_instances
from s2s.specialize import recursion_limit
from s2s.versions import key_of

_SHALLOW = 32
"""Calls that are nested no deeper than this need no extra room on the stack."""
_MOST_FAILURES = 3
_GENERATED = ("__new__", "__eq__", "__repr__", "__setattr__")
"""Methods that Python writes for a named tuple or a dataclass, and that compute nothing."""


def call_function(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    profile = PROFILES.get(id(fn.__code__)) or new_profile(fn)
    if profile.author is Author.USER:
        if profile.has_loop or profile.compiling.is_due(level.is_trial):
            if (
                type(found := _noted(level, profile, level.fragment(fn, args, kwargs, True)))
                is tuple
            ):
                return found[0]
        return run_rewritten(level, fn, args, kwargs)
    if level.witness is not None and level.witness.state is not None:
        level.witness.state.cover_globals(fn)
    if not profile.searching.is_due(level.is_trial):
        return _follow(level, profile, fn, args, kwargs)
    glance = level.at_a_glance(given := [*args, *kwargs.values()])
    if glance is False and profile.is_numpys and level.takes_shortcuts:
        return fn(*args, **kwargs)
    if glance or _calls_back(args):
        if profile.has_loop and profile.author is Author.PACKAGE and not level.is_trial:
            profile.has_regions = True  # it may run long
        return _follow(level, profile, fn, args, kwargs)
    start = seconds_running()
    is_reached = search([fn, *given], level.table, profile.most_searched)
    middle = seconds_running()
    if is_reached is False:
        result = level.run(fn, *args, **kwargs)
    else:
        result = _follow(level, profile, fn, args, kwargs)
    if not level.is_trial:
        is_plain = None if is_reached is None else not is_reached
        profile.note_search(middle - start, seconds_running() - middle, is_plain)
    return result


def _noted(level: Level, profile: Profile, outcome: Outcome) -> Outcome:
    if outcome is not STEP_BY_STEP and not level.is_trial:
        profile.compiling.note(type(outcome) is tuple)
    return outcome


def _follow(level: Level, profile: Profile, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """Call a library's function so that derivatives pass through it."""
    if profile.author is Author.SPECIAL:
        return _follow_special(level, fn, args, kwargs)
    failures = profile.failures
    if profile.most_steps and (failures is None or len(failures) < _MOST_FAILURES):
        if profile.compiling.is_due(level.is_trial):
            source = WholeCall(profile.most_steps, is_installed=True, has_loop=profile.has_loop)
            found = level.compiled(key_of(fn), source, fn, args, kwargs, True)
            if type(_noted(level, profile, found)) is tuple:
                profile.failures = None
                return found[0]  # type: ignore[index]
            if failures is not None and not level.is_trial and found is not STEP_BY_STEP:
                failures.add(id(found))
    before, below = level.operations, level.operations_below
    result = run_rewritten(level, fn, args, kwargs, profile.has_regions)
    if (count := level.operations - before) and not level.is_trial:
        profile.note_operations(count, count - (level.operations_below - below))
        level.operations_below = below + count
    if not level.is_trial and rewritten_code.has_source(fn, profile.has_regions):
        profile.note_call()
    return result


def _follow_special(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    package = fn.__globals__.get("__name__", "").partition(".")[0]
    if (rule := RUN_TIME_RULES.get(FunctionsOf(package))) is not None:
        return rule.apply(level, fn, *args, **kwargs)
    escapes.check_hand_off(level, fn, args, kwargs)
    if (fn.__module__ or "").partition(".")[0] in OBSERVERS:
        why = "its result is not computed with NumPy."
        return poison.call_opaque(level, fn, args, kwargs, why, False)
    return run_rewritten(level, fn, args, kwargs)


def run_rewritten(
    level: Level, fn: Any, args: Args, kwargs: Kwargs, has_regions: bool | None = None
) -> Any:
    """Call `fn` so that the level sees each of its operations."""
    if has_regions is None:
        has_regions = (PROFILES.get(id(fn.__code__)) or new_profile(fn)).has_regions
    try:
        runner = rewritten_code.rewritten(fn, has_regions)
    except NoSource as failure:
        return _without_source(level, fn, args, kwargs, str(failure))
    if level.witness is not None and level.witness.state is not None:
        level.witness.state.cover_globals(fn)
    level.nesting += 1
    try:
        if level.nesting < _SHALLOW:
            return runner(level, *args, **kwargs)
        if level.nesting > recursion_limit.users_limit():
            raise RecursionError("maximum recursion depth exceeded")
        if level.nesting % _SHALLOW:
            return runner(level, *args, **kwargs)
        with recursion_limit.room():
            return runner(level, *args, **kwargs)
    finally:
        level.nesting -= 1


def _without_source(level: Level, fn: Any, args: Args, kwargs: Kwargs, why: str) -> Any:
    if fn.__code__.co_filename == "<string>" and fn.__name__ in _GENERATED:
        return fn(*args, **kwargs)
    for owner in type(args[0]).__mro__ if args else ():
        if vars(owner).get("__init__") is fn and (twin := synthetic.readable(fn, owner)) is not fn:
            return run_rewritten(level, twin, args, kwargs)
    return poison.call_opaque(level, fn, args, kwargs, why)


def _calls_back(args: Args) -> bool:
    """Whether a library is handed the user's generator function, which it may run much later."""
    for arg in args:
        if type(arg) is types.FunctionType and arg.__code__.co_flags & inspect.CO_GENERATOR:
            if not origins.is_library_file(arg.__code__.co_filename):
                return True
    return False


def python_method(level: Level, cls: type, name: str) -> Any:
    """A special method that the class defines in Python, or None."""
    if (found := level.methods.get(key := (cls, name), UNKNOWN)) is UNKNOWN:
        found = level.methods[key] = _python_method(level, cls, name)
    return found


def _python_method(level: Level, cls: type, name: str) -> Any:
    member = level.member(cls, name)
    if member is None or type(member) is types.FunctionType:
        return member
    if not origins.is_python_class(cls):
        return None
    if type(member) is property:
        return _forwarder(name)
    member = member.__func__ if isinstance(member, staticmethod) else member
    is_wrapper = hasattr(member, "__get__") and rule_of_instances(type(member)) is not None
    return member if isinstance(member, types.FunctionType) or is_wrapper else None


@functools.cache
def _forwarder(name: str) -> Any:
    """Stands for a special method that a property hands out, often that of an array."""

    def forward(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs)

    forward.__name__ = name
    return forward


def users_method(level: Level, cls: type, name: str) -> Any:
    """A special method that the user wrote for the class, or None."""
    return None if level.member(cls, name) is None else operators.users_method(cls, name)
