"""SciPy's solvers of initial value problems."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy import integrate, sparse

from s2s.errors import UnsupportedError
from s2s.extend.implicit import Refusal, Solve, solver
from s2s.extend.tracking import RunTimeOnly
from s2s.ir.primitive import Function
from s2s.libraries.scipy.solvers.odes import DenseOutput, Equation
from s2s.libraries.scipy.solvers.signatures import DIAGNOSTIC, arguments_of, with_arguments
from s2s.libraries.scipy.solvers.trajectories import DEGREES, Method
from s2s.libraries.scipy.solvers.vectors import Vector, as_vector, following, is_paired

FAILED = "it failed before the end of its time span."
_ODEINT_TOLERANCE = 1.49012e-8


class Pattern(RunTimeOnly):
    """Where the Jacobian has entries, as far as the options and the user's `jac` reveal."""

    def __init__(self, size: int, lower: int | None, upper: int | None) -> None:
        self.matrix: Any = None
        if lower is not None or upper is not None:
            offsets = range(-min(lower or 0, size - 1), min(upper or 0, size - 1) + 1)
            self.note(sparse.diags([1.0] * len(offsets), offsets, (size, size)))

    def note(self, jacobian: Any) -> Any:
        if sparse.issparse(jacobian):
            entries = sparse.csc_matrix(jacobian != 0, dtype=np.float64)
            self.matrix = entries if self.matrix is None else (self.matrix + entries).sign()
        return jacobian


def method_of(name: Any, like: Any, tolerances: Any, steps: Any, pattern: Pattern) -> Method:
    if not isinstance(name, str):
        name = next((known for known in DEGREES if getattr(integrate, known) in name.__mro__), "")
    (rtol, atol), (max_step, first_step) = tolerances, steps
    copies, matrix = 1 + is_paired(like), pattern.matrix
    return Method(
        name or "LSODA",
        max(float(np.min(rtol)), 100 * float(np.finfo(float).eps)),
        np.tile(np.maximum(atol, 1e-100) * np.ones(len(like)), copies),
        abs(float(max_step)),
        first_step and float(first_step),
        None if matrix is None else sparse.kron(np.ones((copies, copies)), matrix, "csc"),
    )


def _by_column(f: Function) -> Function:
    return lambda t, y: f(t, y[:, None])


@solver(integrate.solve_ivp)
def solve_ivp(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    events, jac = given["events"], given.get("jac")
    events = [] if events is None else [events] if callable(events) else list(events)
    if not np.iterable(() if given["args"] is None else given["args"]) or np.ndim(given["y0"]) != 1:
        return function(**given)  # it raises
    extra = () if given["args"] is None else solve.run(tuple, given["args"])
    f = with_arguments(given["fun"], extra)
    equation = Equation(solve, _by_column(f) if given["vectorized"] else f, given["y0"])
    lifted = [equation.lift(with_arguments(event, extra)) for event in events]
    ends = solve.run(_ends, given["t_span"])
    pattern = Pattern(len(equation.like), given.get("lband"), given.get("uband"))
    if given.get("jac_sparsity") is not None and jac is None:
        pattern.note(sparse.csc_matrix(given["jac_sparsity"]))
    if callable(jac):
        given["jac"] = lambda *point: pattern.note(jac(*point))
    else:
        pattern.note(jac)
    if solve.pure_callbacks <= len(events) or callable(jac):
        given["fun"] = equation.watched(given["fun"])
    # A dense output holds on to `y0`, which must keep its derivative if that is refused.
    found = solve.plainly(function, **given | {"y0": copy.copy(given["y0"])})
    if not found.success:
        return solve.refused(found, FAILED)
    tolerances = given.get("rtol", 1e-3), given.get("atol", 1e-6)
    steps = given.get("max_step", np.inf), given.get("first_step")
    method = method_of(given["method"], equation.like, tolerances, steps, pattern)
    last = _terminal(found, float(ends[1]) >= float(ends[0]))
    try:
        end = ends[1] if last is None else found.t_events[last][-1]
        equation.pose(ends[0], [], end, method, None if last is None else float(ends[1]))
        return _result(equation, found, given["t_eval"], ends, lifted, last)
    except (Refusal, UnsupportedError) as error:
        return solve.refused(found, error)


def _ends(span: Any) -> tuple[Any, Any]:
    start, end = span
    return np.float64(start), np.float64(end)


def _terminal(found: Any, is_forward: bool) -> int | None:
    """Which event ended the solve."""
    if found.status != 1:
        return None
    latest = {k: t[-1] if is_forward else -t[-1] for k, t in enumerate(found.t_events) if len(t)}
    return max(latest, key=latest.__getitem__)


def _result(
    equation: Equation, found: Any, t_eval: Any, ends: Any, events: list[Any], last: int | None
) -> Any:
    """SciPy's result, with derivatives in all the parts that have them."""
    solve, run, result = equation.solve, equation.solve.run, copy.copy(found)
    end, final = ends[1], None
    if events:
        result.t_events, result.y_events = list(found.t_events), list(found.y_events)
    for k, event in enumerate(events):
        if not len(times := found.t_events[k]):
            continue
        try:
            tracked, states = equation.crossings(event, times)
        except (Refusal, UnsupportedError) as error:
            if k == last:
                raise
            result.t_events[k], result.y_events[k] = solve.refused(
                (times, found.y_events[k]), error
            )
            continue
        result.t_events[k] = run(following, times, tracked)
        result.y_events[k] = equation.attached(times, found.y_events[k], states)
        if k == last:
            end, final = run(_last, result.t_events[k]), run(_last, states)
    if t_eval is None:
        if final is None:
            final = run(_last, equation.states_at(run(as_vector, end)))
        tracked = run(np.stack, [equation.initial, final])
        states = equation.attached(found.t[[0, -1]], found.y.T[[0, -1]], tracked)
        result.t = equation.with_gaps(found.t, run(np.stack, [ends[0], end]))
        result.y = run(np.transpose, equation.with_gaps(found.y.T, states))
    elif len(found.t):
        times = run(_first, t_eval, len(found.t))
        result.t = run(np.copy, times) if solve.varies(times) else found.t
        rows = equation.attached(found.t, found.y.T, equation.states_at(times))
        result.y = run(_columns, rows, found.y)
    if found.sol is not None:
        result.sol = DenseOutput(found.sol, equation, (ends[0], end))
    return result


def _last(rows: Any) -> Any:
    return rows[-1]


def _first(times: Any, count: int) -> Vector:
    return np.copy(as_vector(times)[:count])


def _columns(rows: Any, like: Any) -> Any:
    return np.ascontiguousarray(rows.T) if like.flags.c_contiguous else rows.T


@solver(integrate.odeint)
def odeint(solve: Solve, function: Function, *args: Any, **kwargs: Any) -> Any:
    given = arguments_of(function, args, kwargs)
    f, is_time_first = with_arguments(given["func"], given["args"]), bool(given["tfirst"])
    equation = Equation(solve, f if is_time_first else lambda t, y: f(y, t), given["y0"])
    if not solve.pure_callbacks or given["Dfun"] is not None:
        given["func"] = equation.watched(given["func"], time_at=int(not is_time_first))
    found, report = solve.plainly(function, **given | {"full_output": True})
    try:
        if report["message"] != "Integration successful." and np.ptp(given["t"]):
            raise Refusal(FAILED)
        states = _sampled(equation, found, given)
    except (Refusal, UnsupportedError) as error:
        states = solve.refused(found, error)
    return (states, solve.refused(report, DIAGNOSTIC)) if given["full_output"] else states


def _sampled(equation: Equation, found: Any, given: dict[str, Any]) -> Any:
    """The result of `odeint`, with its derivatives."""
    run = equation.solve.run
    times = run(_first, given["t"], len(found))
    bands = (None if width is None or width < 0 else width for width in (given["ml"], given["mu"]))
    tolerances = (_ODEINT_TOLERANCE if given[k] is None else given[k] for k in ("rtol", "atol"))
    pattern, steps = Pattern(len(equation.like), *bands), (given["hmax"] or np.inf, None)
    method = method_of("LSODA", equation.like, tolerances, steps, pattern)
    critical = np.unique([] if given["tcrit"] is None else given["tcrit"])
    critical = critical[(critical > times.min()) & (critical < times.max())].tolist()
    stops = sorted(critical, reverse=bool(times[-1] < times[0]))
    equation.pose(run(_last, run(_first, times, 1)), stops, run(_last, times), method)
    return equation.attached(times, found, equation.states_at(times))
