"""The standard library's ways to send a value to a file or to another thread."""

from __future__ import annotations

import json
import pickle
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from s2s.dynamic import escapes, poison
from s2s.dynamic.builtins import (
    always,
)
from s2s.dynamic.syntax import Interpreter


@always(pickle.dump, json.dump)
def _dumping(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    file = args[1] if len(args) > 1 else kwargs.get("file", kwargs.get("fp"))
    return escapes.write_file(level, fn, file, args, kwargs)


@always(ThreadPoolExecutor.submit)
def _submit_here(
    level: Interpreter, submit: Any, pool: Any, fn: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Do a pool's job at once and in this thread, if a derivative may pass through it."""
    roots = [fn, *args, *kwargs.values()]
    if not any(poison.carriers_in(outer, roots) for outer in level.lineage):
        return pool.submit(fn, *args, **kwargs)
    future: Future[Any] = Future()
    try:
        future.set_result(level.call(fn, *args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    return future
