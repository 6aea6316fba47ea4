"""Compiled kernels on disk. The cache is disposable: whatever goes wrong with it only costs time.

Each kernel has a folder, named by a hash of its code and of everything that it is built from.
The hash is taken of what is in memory, because the file of a dump may be gone or written again.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from s2s.runtime.schedule import next_snapshot

MOST_BYTES = 256 * 2**20
SEAL = "checksum"
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def cache_folder() -> Path:
    if "S2S_CACHE_DIR" in os.environ:
        return Path(os.environ["S2S_CACHE_DIR"], "kernels")
    usual = {"darwin": "Library/Caches", "win32": "AppData/Local"}.get(sys.platform, ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / usual, "s2s", "kernels")


def contents(value: Any, seen: set[Any]) -> Any:
    """What decides the machine code for a function and for all that it uses, as plain data."""
    if isinstance(value, numba.core.dispatcher.Dispatcher):
        return value.targetoptions, contents(value.py_func, seen)
    if isinstance(value, types.CodeType):
        constants = [contents(constant, seen) for constant in value.co_consts]
        return value.co_name, value.co_code, value.co_names, value.co_varnames, constants
    if isinstance(value, type):  # such as `Header`, whose numbers become part of the code
        numbers = {k: v for k, v in vars(value).items() if type(v) is int and k.isupper()}
        return value.__name__, numbers
    value = getattr(value, "_defn", value)  # the function behind one of Numba's intrinsics
    if not isinstance(value, types.FunctionType):
        return value.__name__ if isinstance(value, types.ModuleType) else value
    if value in seen:
        return value.__name__
    seen.add(value)
    codes, scope = [value.__code__], value.__globals__
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    used = [scope[name] for code in codes for name in code.co_names if name in scope]
    parts = [value.__code__, value.__defaults__, vars(value), *used]
    return [contents(part, seen) for part in parts]


def cache_key(function: Any, signature: Any) -> str:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    parts = contents(function, set()), signature, OPTIONS, versions
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@functools.cache
def admit_plain_functions() -> None:
    """Let kernels call the helpers that they share with NumPy code."""
    numba.extending.register_jitable(error_model="numpy", _nrt=False)(next_snapshot)


def jitted(function: Any, signature: Any, cache: bool) -> Callable[..., Any]:
    admit_plain_functions()
    compiled: Callable[..., Any] = numba.njit(signature, cache=cache, **OPTIONS)(function)
    return compiled


def checksum(folder: Path) -> str:
    """Damaged machine code could crash the process, so it must not reach Numba."""
    contents = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.nb[ic]")))
    return hashlib.sha256(contents).hexdigest()


def housed(function: Any, folder: Path) -> Any:
    """The function, as if it were defined in the folder."""
    code = function.__code__.replace(co_filename=str(folder / "kernel.py"), co_firstlineno=1)
    twin = types.FunctionType(code, {**function.__globals__, "__name__": "builtins"})
    twin.__qualname__ = function.__name__
    return twin


def compile_cached(function: Any, signature: Any) -> Callable[..., Any]:
    compiled = None
    with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: no home, or nowhere to write
        entry = cache_folder() / cache_key(function, signature)
        with contextlib.suppress(OSError, ValueError):
            if (entry / SEAL).read_text() == checksum(entry):
                compiled = jitted(housed(function, entry), signature, True)
                os.utime(entry)
        if compiled is None:
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
            # It is built aside and then renamed, so that others see all of it or nothing.
            with tempfile.TemporaryDirectory(dir=entry.parent, ignore_cleanup_errors=True) as name:
                draft = Path(name)
                (draft / "kernel.py").touch()  # Numba keeps machine code beside a file
                compiled = jitted(housed(function, draft), signature, True)
                (draft / SEAL).write_text(checksum(draft))
                shutil.rmtree(entry, ignore_errors=True)
                draft.rename(entry)
            trim(entry.parent)
    return compiled or jitted(function, signature, False)


def trim(folder: Path) -> None:
    """Remove the kernels that were used longest ago, down to the limit."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        total += sum(path.stat().st_size for path in entry.rglob("*"))
        if total > MOST_BYTES:
            shutil.rmtree(entry, ignore_errors=True)
