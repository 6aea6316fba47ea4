"""Source for the methods that the standard library generates without any."""

from __future__ import annotations

import dataclasses
import functools
import linecache
import types
import weakref
from typing import Any

UNSET = type("Unset", (), {})
"""The default of a field that has a factory."""


def define(text: str, file: str, namespace: dict[str, Any]) -> None:
    """Run generated source, and keep it where tracebacks, debuggers and the frontend look."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec", dont_inherit=True), namespace)


def init_fields(cls: type) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(cls) if field.init)


def has_plain_constructor(cls: type) -> bool:
    """Whether a named tuple's class makes its instances from the fields and does nothing else."""
    code = getattr(cls.__new__, "__code__", None)
    return code is not None and code.co_filename == "<string>" and cls.__init__ is object.__init__  # type: ignore[misc]


def readable(member: Any, cls: type) -> Any:
    """A member of `cls`, or an equivalent with source if it is a dataclass's own `__init__`."""
    code = member.__code__ if isinstance(member, types.FunctionType) else None
    is_generated = code is not None and code.co_filename == "<string>"
    if is_generated and member.__name__ == "__init__" and "__dataclass_fields__" in vars(cls):
        twin = _dataclass_init(cls)
        if len(own := member.__defaults__ or ()) == len(twin.__defaults__ or ()):  # users edit them
            pairs = zip(twin.__defaults__ or (), own, strict=True)
            twin.__defaults__ = tuple(UNSET if old is UNSET else new for old, new in pairs) or None
        return twin
    return member


@functools.lru_cache(maxsize=256)
def _dataclass_init(cls: Any) -> Any:
    stored = {field.name for field in dataclasses.fields(cls)}
    accepted = cls.__init__.__code__.co_varnames
    namespace: dict[str, Any] = {"UNSET": UNSET, "__name__": cls.__module__}
    named: list[str] = []
    positional, lines, passed = ["__self__"], [], []
    for k, field in enumerate(cls.__dataclass_fields__.values()):
        name, has_factory = field.name, field.default_factory is not dataclasses.MISSING
        namespace[f"default_{k}"] = field.default_factory if has_factory else field.default
        has_default = namespace[f"default_{k}"] is not dataclasses.MISSING
        value = f"default_{k}()" if has_factory else f"default_{k}"
        if field.init and name in accepted:
            default = "=UNSET" if has_factory else f"=default_{k}" if has_default else ""
            (named if field.kw_only is True else positional).append(name + default)
            value = f"{value} if {name} is UNSET else {name}" if has_factory else name
            if name not in stored:
                passed.append(name)
        elif not has_default:
            continue
        if name in stored and cls.__dataclass_params__.frozen:
            lines.append(f"object.__setattr__(__self__, {name!r}, {value})")
        elif name in stored:
            lines.append(f"__self__.{name} = {value}")
    if hasattr(cls, "__post_init__"):
        lines.append(f"__self__.__post_init__({', '.join(passed)})")
    head = ", ".join([*positional, "*", *named] if named else positional)
    text = f"def __init__({head}):\n" + "".join(f"    {line}\n" for line in lines or ["pass"])
    define(text, f"<dataclass {cls.__qualname__} {id(cls):x}>", namespace)
    return namespace["__init__"]


def forget_with(function: Any, file: str) -> None:
    """Drop the text of generated source when its function goes."""
    weakref.finalize(function, linecache.cache.pop, file, None).atexit = False
