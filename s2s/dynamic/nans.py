"""Find the operation at which a derivative stops being finite.

Under `debug_nans` every operation is a dynamic call, which is slow and lets each be inspected.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.dynamic import blame
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import SCALARS, Store
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.tape import plainly
from s2s.errors import NotStatic
from s2s.rules import primitive_of

DEBUGGING = ContextVar("debug_nans", default=False)


@contextlib.contextmanager
def debug_nans() -> Iterator[None]:
    """Raise `FloatingPointError`, with the line at fault, for a derivative that is not finite."""
    token = DEBUGGING.set(True)
    try:
        yield
    finally:
        DEBUGGING.reset(token)


def _floats(value: Any) -> list[Any]:
    return [
        found
        for found in reachable([value])
        if type(found) in SCALARS or (type(found) is np.ndarray and found.dtype.kind in "fc")
    ]


def _is_finite(value: Any) -> bool:
    return all(np.isfinite(found).all() for found in _floats(value))


def _shown(value: Any) -> str:
    if type(value) is np.ndarray or type(value) in SCALARS:
        return np.array2string(np.asarray(value), threshold=12, edgeitems=3, prefix=" " * 14)
    return repr(value)[:80]


@dataclass
class _Step:
    origin: blame.Origin
    args: list[Any]
    result: Any

    def report(self, what: str, derivative: Any = None) -> str:
        lines = [f"  argument {k}: {_shown(arg)}" for k, arg in enumerate(self.args)]
        lines.append(f"  result:     {_shown(self.result)}")
        if derivative is not None:
            lines.append(f"  derivative: {_shown(derivative)}")
        wrong = _floats(self.result if derivative is None else derivative)
        for entry in [np.argwhere(~np.isfinite(a))[:1].tolist() for a in wrong if a is not None][
            :1
        ]:
            lines += [f"  first at index {index}" for index in entry if index]
        where = "\n".join(position.excerpt() for position in self.origin.calls)
        return f"the {what} of {self.origin.what} is not finite\n\n{where}\n\n" + "\n".join(lines)


class Inspector(Interpreter):
    compiles_whole = False

    def __init__(self, parent: Any, is_reverse: bool) -> None:
        super().__init__(parent, is_reverse)
        self.bad_value = ""
        """The report on the latest operation that turned finite values into others."""
        self.bad_derivative = ""

    def fragment(self, fn: Any, args: Any, kwargs: Any, is_whole: bool) -> tuple[Any] | NotStatic:
        rule, mark = primitive_of(fn), len(self.tape)
        if is_whole or (rule is not None and rule.form == "structural"):
            return super().fragment(fn, args, kwargs, is_whole)
        given = [arg.copy() if type(arg) is np.ndarray else arg for arg in args]
        shadows = list(filter(None, map(self.table.find, _floats(args))))
        was_finite = self.is_reverse or self._not_finite(shadows, self.table.store) is None
        found = super().fragment(fn, args, kwargs, False)
        if isinstance(found, tuple):
            name = f"`{getattr(fn, '__name__', fn)}`"
            step = _Step(blame.origin_here(name, "", []), given, found[0])
            if _is_finite(given) and not _is_finite(step.result):
                self.bad_value = step.report("value")
            cause = "" if _is_finite(given) else self.bad_value
            if self.is_reverse:
                self.tape.insert(mark, lambda store, _: self._check(step, cause, shadows, store))
            elif was_finite:
                made = list(filter(None, map(self.table.find, _floats(step.result))))
                self._check(step, cause, made, self.table.store)
        return found

    def _not_finite(self, shadows: list[Any], store: Store) -> Any:
        derivatives = [shadow.read(store, plainly) for shadow in shadows]
        return next((d for d in derivatives if not _is_finite(d)), None)

    def _check(self, step: _Step, cause: str, shadows: list[Any], store: Store) -> None:
        # Forward mode meets what a later selection drops first, so there the latest counts.
        if not (self.is_reverse and self.bad_derivative):
            if (derivative := self._not_finite(shadows, store)) is not None:
                report = step.report("derivative", derivative)
                self.bad_derivative = f"{report}\n\nBefore that, {cause}" if cause else report

    def handing_out(self, derivatives: list[Any]) -> list[Any]:
        report, self.bad_derivative = self.bad_derivative, ""
        if not _is_finite(derivatives):
            raise FloatingPointError(
                report or "a derivative is not finite: a tangent, a cotangent or a rule made it so"
            )
        return derivatives
