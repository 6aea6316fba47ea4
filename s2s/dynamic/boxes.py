"""Instances of subclasses of `float`, such as `Degrees(x)`, that are made from a varying value.

Such a *box* is poisoned, and its poison holds the plain float that has the derivative. Whatever
knows that Python would read the box as a number takes that float. Any other route is refused.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2s.dynamic.blame import Origin, origin_here
from s2s.dynamic.level import Level
from s2s.frontend import origins

REAL_PART = vars(float)["real"]


@dataclass(eq=False)
class Box(Origin):
    content: Any = None


def new_box(level: Level, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """`float.__new__(cls, *args)`."""
    args = tuple(level.call(float, arg) for arg in args)
    box = level.run(float.__new__, cls, *args, **kwargs)
    if args and level.carries(args[0]):
        why = "a subclass of `float` went where s2s cannot follow it."
        origin = origin_here(f"a `{cls.__name__}`", why, list(args))
        # With a `__float__` of its own it is two numbers: NumPy asks that, and `math` does not.
        is_followed = level.member(cls, "__float__") is float.__float__
        level.table.poison(box, Box(**vars(origin), content=args[0]) if is_followed else origin)
    return box


def is_box(level: Level, value: Any) -> bool:
    return isinstance(value, float) and type(level.table.poison_of(value)) is Box


def unboxed(level: Level, value: Any) -> Any:
    """The plain float for an instance of a subclass, if that loses nothing. Else the value."""
    if not _only_adds_python(type(value)):
        return value
    for each in level.lineage:
        if (origin := each.table.poison_of(value)) is not None:
            return origin.content if type(origin) is Box else value
    return float.__float__(value)


@origins.for_each_class
def _only_adds_python(cls: type) -> bool:
    """Whether it is a subclass whose arithmetic is either `float`'s or can be read."""
    added = [base for base in cls.__mro__ if base not in (float, object)]
    is_altered = any(
        getattr(member, "__objclass__", None) is float
        for base in added
        for name, member in vars(base).items()
        if member is not vars(float).get(name)
    )
    is_subclass = issubclass(cls, float) and cls is not float
    return is_subclass and all(map(origins.is_python_class, added)) and not is_altered
