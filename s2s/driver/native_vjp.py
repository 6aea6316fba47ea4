"""`vjp` on the native backend: the value by one kernel, and each pullback by that of `adjoint`.

A kernel's tape ends with its call, so a pullback runs the function again. That needs a function
without effects, and the state that it first saw.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.driver.bound_call import BoundCall
from s2s.driver.evaluator import Evaluator
from s2s.driver.labels import is_labelled
from s2s.driver.request import Request, request_for
from s2s.driver.runner import Runner
from s2s.dynamic.level import Level, by_its_method
from s2s.dynamic.reach import Sealed
from s2s.dynamic.snapshots import Snapshot
from s2s.dynamic.tape import plainly
from s2s.errors import UnsupportedError
from s2s.rules.registry import InstancesOf, run_time
from s2s.runtime.locks import fork_safe_lock


def native_vjp(fun: Any, request: Request, args: tuple[Any, ...]) -> tuple[Any, Any] | None:
    """The value and the pullback, or None if the function does not run as kernels."""
    if any(map(is_labelled, args)):
        return None
    call = BoundCall(Runner(), fun, request, args, {})
    if len(call.arguments) > len(args):  # a default is differentiated
        return None
    given = tuple(call.arguments.values())
    args = tuple(x.copy("K") if type(x) is np.ndarray else x for x in given)
    value = Evaluator(fun, request_for("jit", backend=request.backend))
    version, inputs = value.find(args, {})
    code = version.code
    if (
        code is None
        or code.needs_dynamic_calls
        or not (code.can_run_again and code.compiled.kernels)
    ):
        return None
    copies = {id(x) for x in args if type(x) is np.ndarray}
    others = [x for x in (*args, *inputs) if id(x) not in copies]
    state = Snapshot((fun, others), has_generators=False)
    if not all(map(_can_be_put_back, state.objects.values())):
        return None

    def sees_the_same() -> bool:
        found = version.guard(fun, args, {})
        return bool(found) and all(map(operator.is_, found, inputs))

    if not sees_the_same():  # the guard makes one of its inputs anew each time
        return None
    adjoint = functools.partial(Evaluator(fun, request._replace(mode="adjoint")), *args)
    return value(*given), _Pullback(adjoint, state, sees_the_same)


def _can_be_put_back(value: Any) -> bool:
    """A read-only view cannot. Nor may a compiler's state, which an `njit` function leads to."""
    if issubclass(cls := type(value), np.ndarray):
        return bool(value.flags.writeable) or value.base is None
    return str(cls.__module__).partition(".")[0] != "numba"


@functools.cache
def _putting_back() -> Any:
    """Held while the caller's objects may be as they were earlier. It must be the newest lock."""
    return fork_safe_lock()


class _Pullback(Sealed):
    def __init__(self, adjoint: Any, state: Snapshot, sees_the_same: Callable[[], bool]) -> None:
        self._adjoint, self._state, self._sees_the_same = adjoint, state, sees_the_same

    def __call__(self, cotangent: Any) -> Any:
        return self._pulled(plainly, cotangent)

    def call_under(self, level: Level, args: Any, kwargs: Any) -> Any:
        return self._pulled(level.call, *args, **kwargs)

    def _pulled(self, run: Any, cotangent: Any) -> Any:
        with _putting_back():
            return self._in_first_state(run, cotangent)

    def _in_first_state(self, run: Any, cotangent: Any) -> Any:
        now = Snapshot((), has_generators=False)
        if self._state.has_changed():
            cotangent = run(copy.deepcopy, cotangent)  # it may be one of the arrays that go back
            now.include(self._state)
            self._state.restore()
        try:
            if not self._sees_the_same():
                raise UnsupportedError(
                    "a global of a library that the function reads has changed since `vjp`.\n"
                    "Call the pullback before that, or use the NumPy backend."
                )
            return run(self._adjoint, cotangent=cotangent)[1]
        finally:
            now.restore()


run_time(InstancesOf(_Pullback))(by_its_method)
