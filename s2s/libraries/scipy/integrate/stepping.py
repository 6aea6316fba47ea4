"""SciPy's `ode` objects. Each call of `integrate` is one flow, from where the last one ended."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

from s2s.dynamic.reach import reachable
from s2s.dynamic.veils import require_still
from s2s.errors import UnsupportedError
from s2s.extend.implicit import Refusal, Solve
from s2s.extend.tracking import Level
from s2s.ir.primitive import Function
from s2s.libraries.scipy import private
from s2s.libraries.scipy.integrate.odes import FAILED, Pattern, method_of
from s2s.libraries.scipy.solvers.closure_conversion import Lifted
from s2s.libraries.scipy.solvers.odes import Equation
from s2s.libraries.scipy.solvers.signatures import arguments_of, with_arguments
from s2s.libraries.scipy.solvers.trajectories import Method
from s2s.libraries.scipy.solvers.vectors import Vector, as_vector, following
from s2s.rules.registry import Static, run_time

_ONE_STEP = {"dopri5": "RK45", "dop853": "DOP853"}
_MULTISTEP = ("vode", "zvode", "lsoda")
_AHEAD = (
    "it has stepped ahead with an earlier right-hand side, or in a call that has no derivative.\n"
    "Restart it first, by `set_initial_value(solver.y, solver.t)`."
)


class _History(NamedTuple):
    """Where a multistep method goes on from, whatever has been done to `y` and `t` since."""

    work: bytes
    """Tells whether it has moved unseen."""
    t: Any
    y: Any
    point: tuple[Any, Vector]
    """A time that it has stepped ahead to, and a state."""
    slope: Vector
    """The right-hand side at that point."""


_histories: weakref.WeakKeyDictionary[Any, _History] = weakref.WeakKeyDictionary()


@run_time(integrate.ode.integrate, static=Static.NOTHING)
def ode_integrate(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    level.lift_veils(reachable([args, kwargs]))  # callbacks are compiled, or copied
    solve, given = Solve(level, "`ode.integrate`"), arguments_of(fn, args, kwargs)
    ode, run = given["self"], solve.run
    stepper, held = private.ode_parts(ode)
    name, start, y0, past, flaw = type(stepper).__name__, ode.t, held, None, ""
    if name in _MULTISTEP:
        if stepper.call_args[3] == 2:  # it continues
            past = _histories.pop(stepper, None)
            past = past if past and past.work == stepper.rwork.tobytes() else None
            start, y0 = (past.t, past.y) if past else (start, y0)
            flaw = _AHEAD if not past and solve.varies(start, y0, ode.f, ode.f_params) else ""
        if given["step"] or given["relax"]:
            flaw = "with `step` or `relax`, it ends where the solver chose to step."
    elif name not in _ONE_STEP:
        flaw = f"there is no rule for the integrator `{name}`."
    f = with_arguments(ode.f, tuple(ode.f_params))
    equation = Equation(solve, f, y0)
    found, is_in_place, is_disturbed = _advance(equation, fn, given)
    try:
        if flaw or ode.get_return_code() < 0:
            raise Refusal(flaw or FAILED)
        if is_disturbed or (name in _ONE_STEP and ode.get_return_code() == 2):
            raise Refusal("its `solout` stopped it, or changed the state.")
        if past:
            change = run(np.subtract, _slope(solve, equation.lifted, past.point), past.slope)
            if change.any():
                raise Refusal(_AHEAD)
            require_still(level, change, solve.site.origin(_AHEAD))
        times = run(_own_time, given["t"])
        start = run(np.float64, start)
        equation.pose(start, [], run(_only_row, times), _method(stepper, equation.like))
        y = run(_only_row, equation.attached(times, found[None], equation.states_at(times)))
        t = solve.constant(ode.t)  # `plainly` takes it for what a callback has stored
        t = run(following, t, times) if solve.varies(times) else t
        if name in _MULTISTEP:
            point = stepper.rwork[12], as_vector(found)
            # Lifted afresh, so that its adjoint cancels that of the next call without rounding.
            slope = _slope(solve, equation.lift(f), point)
            _histories[stepper] = _History(
                stepper.rwork.tobytes(), t, run(np.copy, y), point, slope
            )
    except (Refusal, UnsupportedError) as error:
        y, t = solve.refused((found, ode.t), error)
    if is_in_place:  # so earlier results change too
        run(np.copyto, held, y)
        y = held
    private.set_ode_state(ode, y)
    ode.t = t
    return y


def _advance(equation: Equation, fn: Function, given: dict[str, Any]) -> tuple[Any, bool, bool]:
    """SciPy's new state, whether it overwrote the old one, and whether `solout` wrote to it."""
    solve, ode = equation.solve, given["self"]
    stepper, held = private.ode_parts(ode)
    solout: Any = getattr(stepper, "solout", None)
    f, scratch, writes = ode.f, held.copy(), []

    def observed(t: float, y: Any) -> Any:
        before, answer = y.tobytes(), solout(t, y)
        writes.append(y.tobytes() != before)
        return answer

    if not solve.pure_callbacks or ode.jac or solout:
        ode.f = equation.watched(f)
    if solout:
        stepper.solout = observed
    private.set_ode_state(ode, scratch)
    try:
        # `plainly` judges by the callbacks among its arguments.
        found = solve.plainly(lambda *_: fn(**given), ode.f, ode.jac, solout)
    finally:
        ode.f = f
        private.set_ode_state(ode, held)
        if solout:
            stepper.solout = solout
    return found.copy(), found is scratch, any(writes)


def _method(stepper: Any, like: Any) -> Method:
    # Before SciPy 1.17 a second LSODA would take the global state that the user's holds.
    multistep = "BDF" if hasattr(stepper, "handle") else "LSODA"
    pattern = Pattern(len(like), getattr(stepper, "ml", None), getattr(stepper, "mu", None))
    name, steps = (
        _ONE_STEP.get(type(stepper).__name__, multistep),
        (stepper.max_step or np.inf, None),
    )
    return method_of(name, like, (stepper.rtol, stepper.atol), steps, pattern)


def _slope(solve: Solve, lifted: Lifted, point: tuple[Any, Vector]) -> Vector:
    return solve.run(np.copy, solve.run(lifted.system, *point, lifted.p))


def _own_time(t: Any) -> Vector:
    return np.copy(as_vector(t)[:1])


def _only_row(rows: Any) -> Any:
    return np.copy(rows[0])
