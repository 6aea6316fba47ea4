"""NumPy's functions that work on iterators, files or their own objects, and not only on arrays."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2s.dynamic import escapes
from s2s.dynamic.builtins import (
    always,
    gathering,
)
from s2s.dynamic.syntax import Interpreter
from s2s.extend.implicit import without_derivative
from s2s.rules.registry import Static, run_time
from s2s.runtime.confirming import AT_THE_EDGE, agrees, overruled
from s2s.runtime.spectral import with_value
from s2s.specialize.builtins import scatter_by
from s2s.specialize.context import intrinsic
from s2s.specialize.guards import Path
from s2s.specialize.inputs import Inputs, explorer

always(np.fromiter)(gathering)
intrinsic(np.add.at)(scatter_by(np.add.at))


@always(np.save, np.savez, np.savez_compressed, np.savetxt)
def _saving(level: Interpreter, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    file = args[0] if args else kwargs.get("file", kwargs.get("fname"))
    return escapes.write_file(level, fn, file, args, kwargs)


@explorer(np.vectorize)
def _with_fixed_exclusions(inputs: Inputs, path: Path) -> Any:
    """An `np.vectorize` from outside, whose set of excluded arguments is guarded as a constant."""
    found = inputs.shared(path)
    fields, excluded = found.load, frozenset(path.example.excluded)
    fixed = inputs.part(path, "frozenset({}.excluded)", excluded, "excluded")
    found.load = functools.cache(lambda: fields() | {"excluded": fixed})
    return found


@run_time(overruled, static=Static.SOURCE)
def _overruled(level: Interpreter, fn: Any, x: Any, value: Any, name: str, if_equal: bool) -> Any:
    """Here the refusal can wait until the value proves to be used."""
    result = level.call(with_value, x, value)
    if if_equal and agrees(x, value):
        return result
    return level.call(without_derivative, result, f"`{name}`", AT_THE_EDGE)
