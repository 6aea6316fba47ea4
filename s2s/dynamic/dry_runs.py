"""The level of a trial, under which the user's function leaves the outside world alone."""

from __future__ import annotations

import io
import os
import queue
import sys
import types
from collections.abc import Iterator
from typing import Any

from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.witness import Trial
from s2s.frontend import origins
from s2s.rules.effects import ASKING, PROGRESS_BARS, SHOWING, TAKING, WRITERS
from s2s.rules.python.builtins import SINKS

_METHODS = (types.BuiltinMethodType, types.MethodWrapperType, types.MethodType)


class Unrepeatable(BaseException):
    """The function cannot be run again. No `except Exception` of the user's may catch this."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Nothing:
    """Stands for the result of a call that a trial skips. Any use of it does nothing."""

    def __call__(self, *args: Any, **kwargs: Any) -> Nothing:
        return self

    __getitem__ = __enter__ = __call__

    def __getattr__(self, name: str) -> Nothing:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        pass

    def __iter__(self) -> Iterator[Nothing]:
        return iter((self, self))  # as in `figure, axes = ...`


def _owner_and_name(fn: Any) -> tuple[str, str]:
    owner = getattr(fn, "__self__", None)
    is_method = owner is not None and not isinstance(owner, types.ModuleType | type)
    module = type(owner).__module__ if is_method else getattr(fn, "__module__", None)
    return str(module or "").lstrip("_"), str(getattr(fn, "__name__", ""))


def _reaches_outside(fn: Any) -> bool:
    module, name = _owner_and_name(fn)
    package = module.partition(".")[0]
    if package in SHOWING or any(fn is sink for sink in SINKS):
        return True
    if getattr(fn, "__self__", None) is os.environ:
        return name in ("update", "clear", "__setitem__", "__delitem__")
    is_stream = isinstance(getattr(fn, "__self__", None), io.IOBase)
    return name in WRITERS.get("io" if is_stream else package, ())


def _takes_for_good(owner: Any, name: str) -> bool:
    if isinstance(owner, queue.Queue | queue.SimpleQueue):
        return name.startswith("get")
    if hasattr(owner, "hexdigest"):
        return name == "update"
    return name in TAKING and not origins.is_python_class(type(owner))


def _opens_for_writing(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """The mode in which a file is opened, if it is not just for reading."""
    if getattr(fn, "__name__", "") != "open":
        return ""
    modes = [mode for mode in (*args[:2], kwargs.get("mode")) if type(mode) is str]
    return next((m for m in modes if set(m) <= set("rwaxbt+") and set(m) & set("wax+")), "")


class DryRun(Interpreter):
    witness: Trial

    def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if fn is type(os.environ).__setitem__:
            return None
        if mode := _opens_for_writing(fn, args, kwargs):
            return open(os.devnull, "wb" if "b" in mode else "w")
        owner = fn.__self__ if isinstance(fn, _METHODS) else None
        is_old = owner is not None and id(owner) in self.witness.state.objects
        if is_old and not _reaches_outside(fn) and _takes_for_good(owner, fn.__name__):
            raise Unrepeatable(f"what `{fn.__name__}` does cannot be undone.")
        is_own_buffer = type(owner) in (io.StringIO, io.BytesIO) and not is_old
        if (is_own_buffer and owner not in (sys.stdout, sys.stderr)) or not _reaches_outside(fn):
            return super().call(fn, *args, **kwargs)
        module, name = _owner_and_name(fn)
        if name in ASKING.get(module.partition(".")[0], ()):
            return fn(*args, **kwargs)
        if args and name in PROGRESS_BARS.get(module.partition(".")[0], ()):
            return _Bar(range(*args) if type(args[0]) is int else args[0])
        return Nothing()

    def note_loop(self, items: Any) -> None:
        is_stream = isinstance(items, Iterator) and not isinstance(items, io.IOBase)
        if is_stream and id(items) in self.witness.state.objects:
            raise Unrepeatable("it takes items from an iterator, which cannot be given back.")


class _Bar(Nothing):
    def __init__(self, items: Any) -> None:
        self.items = items

    def __iter__(self) -> Iterator[Any]:
        yield from self.items
