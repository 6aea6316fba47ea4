"""Load rules for a release of a library that lacks some of the names they use."""

from __future__ import annotations

import contextlib
import importlib
import sys
import traceback
import types
import warnings
from typing import Any


def warn_of_loss(library: str, why: str) -> None:
    message = f"s2s lacks some rules for this version of {library}: {why}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def import_rules(library: str, module: str) -> None:
    """A name that is gone gets a stand-in during the import, so that only its own rule is lost."""
    with contextlib.ExitStack() as stand_ins:
        tried = set()
        while True:
            try:
                importlib.import_module(module)
                return
            except Exception as error:  # a trial call may fail in any way
                owner, name = _what_is_missing(error)
                if (id(owner), name) in tried or not _stands_in(owner, name):
                    warn_of_loss(library, f"{error} ({module} is left out)")
                    return
                stand_ins.callback(delattr, owner, name)
                tried.add((id(owner), name))
                warn_of_loss(_package_of(owner), f"it has no `{owner.__name__}.{name}`")


def _what_is_missing(error: Exception) -> tuple[Any, Any]:
    if not isinstance(error, AttributeError):
        return None, None
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    code = frame.f_code
    if code.co_qualname == "__getattr__":  # NumPy's own does not say which name has expired
        return sys.modules.get(frame.f_globals["__name__"]), frame.f_locals[code.co_varnames[0]]
    return error.obj, error.name


def _package_of(owner: Any) -> str:
    module: str = owner.__name__ if isinstance(owner, types.ModuleType) else owner.__module__
    return module.partition(".")[0]


def _stands_in(owner: Any, name: Any) -> bool:
    if not isinstance(owner, types.ModuleType | type) or _package_of(owner) == "s2s":
        return False

    def missing(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"its rule needs `{owner.__name__}.{name}`, which is missing")

    try:
        setattr(owner, name, missing)
    except TypeError:  # a built-in class
        return False
    return True
