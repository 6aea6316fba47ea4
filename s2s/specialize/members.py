"""What a class defines, under a guard that it still does."""

from __future__ import annotations

from typing import Any

from s2s.errors import NotStatic
from s2s.frontend import operators, synthetic
from s2s.specialize.context import Context
from s2s.specialize.values import (
    Abstract,
    Function,
    Missing,
)


def plain_member(cx: Context, cls: type, name: str, after: type | None = None) -> Any:
    member = cx.inputs.guard.member(cls, name, after)
    if operators.is_altered_descriptor(member):
        raise NotStatic(f"`{name}` is a descriptor that runs at run time")
    return member


def class_member(
    cx: Context, cls: type, name: str, suffix: str = "", after: type | None = None
) -> Abstract:
    guard = cx.inputs.guard
    guard.member(cls, name, after)
    order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for base in order:
        if name in vars(base):
            member = vars(base)[name]
            member = getattr(member, suffix[1:]) if suffix else member
            member = synthetic.readable(member, base)
            if member is not vars(base)[name] and not suffix:
                generated = f"{guard.constant(base)}.{name}.__code__.co_filename"
                guard.reject(f"{generated} != '<string>'")
                for k, default in enumerate(vars(base)[name].__defaults__ or ()):
                    if type(default) in (bool, int, float, str):
                        current = f"{guard.constant(base)}.{name}.__defaults__[{k}]"
                        guard.reject(f"repr({current}) != {repr(default)!r}")
                return Function(member, guard.fixed(member))
            step = f"{{}}.__dict__[{name!r}]{suffix}"
            return cx.inputs.part(guard.fixed(base), step, member, name, root=True)
    raise Missing(f"`{cls.__name__}` has no attribute `{name}`")
