"""Make the calls of a case with s2s, and compare them with the reference."""

import traceback
import warnings
from typing import NamedTuple

from checking import compiler, flat

import s2s
from fuzzing.loading import arguments, load
from fuzzing.reference import DIRECTION, Unfit, agree, expectations

FAULTS = ("wrongly refused", "crashed", "wrong")
OUTCOMES = ("right", "refused", *FAULTS)  # from best to worst
SWITCHES = ({}, {"optimize": False}, {"specialize": False}, {"all_lanes": True})
_SECOND = ("forward over reverse", "reverse over reverse")
_EVERY = (0, 1, 2)


class Verdict(NamedTuple):
    outcome: str
    """One of `OUTCOMES`, or `"unfit"`."""
    reason: str = ""


def derivative_for(mode, f, backend):
    """A function of the arguments that returns, by name, what `mode` tells about `f`."""
    direction = arguments(DIRECTION)
    gradient = s2s.grad(f, _EVERY, backend=backend)
    both = s2s.value_and_grad(f, _EVERY, backend=backend)
    adjoint = s2s.adjoint(gradient, _EVERY, backend=backend)

    def along(parts):
        return flat(parts) @ DIRECTION

    def derivative(*args):
        if mode == "grad":
            return {"slope": along(gradient(*args))}
        if mode == "value_and_grad":
            value, first = both(*args)
            return {"value": value, "slope": along(first)}
        if mode == "jvp":
            value, slope = s2s.jvp(f, args, direction, backend=backend)
            return {"value": value, "slope": slope}
        if mode == "forward over reverse":
            first, second = s2s.jvp(gradient, args, direction, backend=backend)
        else:
            first, second = adjoint(*args, cotangent=direction)
        return {"slope": along(first), "curvature": along(second)}

    return derivative


def _compare(case, call, point, expected):
    try:
        found = call(*(args := arguments(point, case.is_strided)))
    except s2s.UnsupportedError as error:
        return Verdict("refused" if case.may_refuse else "wrongly refused", str(error))
    except Exception:
        return Verdict("crashed", traceback.format_exc(limit=-3))
    found["arguments"] = flat(args)
    wanted = {**vars(expected), "arguments": flat(expected.arguments)}
    for name, got in found.items():
        tolerance = 3e-3 if "Single" in case.function else 1e-3 if name == "curvature" else 1e-5
        if not agree(got, wanted[name], tolerance):
            return Verdict("wrong", f"{name} {got}, not {wanted[name]}")
    return Verdict("right")


def _verdicts(case, expected, mode, backend):
    """Follow the steps from fresh state, with one derivative for all of them."""
    module = load(case)
    calls = {
        "f": lambda *args: {"value": module.f(*args)},
        "derivative": derivative_for(mode, module.f, backend),
    }
    for number, (step, wanted) in enumerate(zip(case.steps, expected, strict=True), 1):
        if isinstance(step, str):
            exec(step, vars(module))
        elif mode not in _SECOND or wanted.curvature is not None:
            yield number, _compare(case, calls[step.of], step.point, wanted)


def judge(case, backend="numpy", second=False, switches=SWITCHES):
    """The worst verdict on any call, in any mode, with each of the compiler's switches."""
    worst = Verdict("right")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            expected = expectations(case)
        except Unfit:
            return Verdict("unfit")
        runs = [(mode, chosen) for chosen in switches for mode in ("jvp", case.reverse)]
        for mode, chosen in runs + [(mode, {}) for mode in _SECOND if second]:
            with compiler(**chosen):
                for number, (outcome, reason) in _verdicts(case, expected, mode, backend):
                    if OUTCOMES.index(outcome) > OUTCOMES.index(worst.outcome):
                        worst = Verdict(outcome, f"step {number}, {mode}, {chosen}: {reason}")
                    if outcome == "wrong":
                        return worst
    return worst
