"""What each call should return, found from plain calls alone. Nothing here uses s2s."""

import dataclasses

import numpy as np

from fuzzing.loading import arguments, load

# No two entries are close, so that every tie between inputs is left at once.
DIRECTION = np.array([93, -52, 29, -37, 71, -83, 17, 61, -97, 43, -67, -23, 79]) / 101
_STEP, _NODES = 3e-4, np.arange(1.0, 7.0)
# From values at the nodes to the first coefficients of the polynomial through them.
_FIT = np.linalg.inv(np.vander(_NODES, increasing=True))[:3]

# For each kink or jump in `lib`: a smooth function of `w` with the documented slope at `at`.
CONVENTIONS = {
    "lasso": lambda w, at: np.sign(at) @ w,
    "length": lambda w, at: np.linalg.norm(w) if at.any() else 0.0,
    "hinge": lambda w, at: (1 + np.sign(at)) / 2 @ w,
    "peak": lambda w, at: np.mean(w[at == at.max()]),
    "larger": lambda w, at: w[1] if at[1] > at[0] else w[0],
    "upwind": lambda w, at: 3 * w[0] if at[0] > 0 else 5 * w[0],
    "bonus": lambda w, at: 2 + 3 * w[0] if at[0] == 0 else np.sin(w[0]),
    "stairs": lambda w, at: np.sum(np.floor(at) + np.where(at >= 1, 1 + 2 * w, w)),
}


class Unfit(Exception):
    """Differences cannot judge the program: it is at a kink, explodes or returns an int."""


@dataclasses.dataclass
class Expected:
    value: float
    arguments: tuple
    """As the call leaves them."""
    slope: float
    curvature: float | None
    """None where there is no second derivative. Both are taken along `DIRECTION`."""


def agree(got, want, tolerance):
    return bool(np.all(np.abs(got - want) <= tolerance * (1 + np.max(np.abs(want)))))


def _plain(f, args):
    try:
        value = f(*args)
    except (ArithmeticError, ValueError) as error:
        raise Unfit from error
    if not isinstance(value, float | np.floating) or not abs(value) < 1e3:
        raise Unfit
    return value


def _smooth_line(case, changes, point):
    """The program as a function of the distance from `point`, in double precision.

    Each call has fresh state, so no cache is hit. Real kinks are held as they are at the first.
    """
    first = {}

    def held(name):
        return lambda w: CONVENTIONS[name](w, first.setdefault(name, w.copy()))

    def along(distance):
        module = load(case)
        exec("\n".join(changes), vars(module))
        module.Single = np.float64
        vars(module.lib).update({name: held(name) for name in CONVENTIONS})
        return _plain(module.f, arguments(point + distance * DIRECTION, case.is_strided))

    return along


def _one_side(along, step):
    """The limits of the value, the slope and the curvature. The point itself is left out."""
    return _FIT @ [along(step * node) for node in _NODES] * [1, 1 / step, 2 / step**2]


def _derivatives(along):
    value = along(0.0)
    left, right = _one_side(along, -_STEP), _one_side(along, _STEP)
    # The sides must agree ten times better than s2s has to agree with them.
    if not agree(np.array([left[0], right[0]]), value, 1e-10) or not agree(left[1], right[1], 1e-6):
        raise Unfit
    _, slope, curvature = (left + right) / 2
    return value, slope, curvature if agree(left[2], right[2], 1e-4) else None


def expectations(case):
    """An `Expected` for each call among the steps, and None for each change."""
    found, changes, module = [], [], load(case)
    is_rough = any(f"lib.{name}(" in case.function for name in CONVENTIONS)
    for step in case.steps:
        if isinstance(step, str):
            exec(step, vars(module))
            changes.append(step)
            found.append(None)
            continue
        value = _plain(module.f, args := arguments(step.point, case.is_strided))
        fresh, slope, curvature = _derivatives(_smooth_line(case, changes, step.point))
        if not agree(value, fresh, 1e-4 if "Single" in case.function else 1e-10):
            raise Unfit  # single precision or an earlier call changes its path
        found.append(Expected(value, args, slope, None if is_rough else curvature))
    return found
