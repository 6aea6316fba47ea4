"""What a compiled callback decides by the values of floats: its tests, and the kinks of its rules.

A callback is smooth as long as every decision has the same *outcome*. One changes where its *gap*
passes a threshold, so the gap's derivative tells how that place moves:

    dose if t < end else 0.0      outcome: t < end      gap: t - end
    table[int(rate * t)]          outcome: the index    gap: rate * t

Both come from a copy of the callback's code that appends them to lists.
"""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.analysis.activity import Activity
from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Call, Const, Tree, Value, blocks_under, calls
from s2s.ir.primitive import Function
from s2s.ir.types import ListOf, Number, can_vary
from s2s.libraries.scipy.solvers.systems import System, convert
from s2s.libraries.scipy.solvers.vectors import Vector
from s2s.rules import primitive_of
from s2s.specialize.compilation import expand_rule


def _first(a: Any, *_: Any) -> Any:
    return a


def _second(a: Any, b: Any) -> Any:
    return b


def _difference(a: Any, b: Any) -> Any:
    return np.subtract(a, b)


def _quotient(a: Any, b: Any) -> Any:
    return np.divide(a, b)


def _from_nearest(knots: Any, x: Any, *_: Any) -> Any:
    knots = np.asarray(knots)
    above = np.minimum(np.searchsorted(knots, x), len(knots) - 1)
    low, high = knots[np.maximum(above - 1, 0)], knots[above]
    return x - np.where(x - low < high - x, low, high)


def _to_nearest(x: Any, knots: Any, *_: Any) -> Any:
    return _from_nearest(knots, x)


def _lead(a: Any, *_: Any) -> Any:
    return np.sort(np.ravel(a))[-1] - np.sort(np.ravel(a))[-2]


def _lag(a: Any, *_: Any) -> Any:
    return _lead(-np.asarray(a))


def _is_positive(a: Any, *_: Any) -> Any:
    return np.real(a) > 0


def _has_positive_second(a: Any, b: Any) -> Any:
    return np.greater(b, 0)


def _is_above(a: Any, b: Any) -> Any:
    return np.greater(a, b)


def _turns(a: Any, b: Any) -> Any:
    return np.floor(np.divide(a, b))


def _interval(x: Any, knots: Any, *_: Any) -> Any:
    return np.searchsorted(knots, x)


def _each(functions: Any, outcome: Function | None, gap: Function) -> dict[Any, Any]:
    return dict.fromkeys(functions, (outcome, gap))


_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_FIX = getattr(np, "fix", np.trunc)  # NumPy is dropping it
_ROUNDINGS = (np.floor, np.ceil, np.trunc, np.rint, _FIX, np.round, np.around, round, int)
_SIGNS = (np.sign, np.heaviside, np.arctan2, math.atan2)
_FORMULAS: dict[Any, tuple[Function | None, Function]] = {
    **_each((*_ORDERS, np.less, np.less_equal, np.greater, np.greater_equal), None, _difference),
    **_each((*_ROUNDINGS, math.floor, math.ceil, math.trunc, np.signbit), None, _first),
    **_each((np.int32, np.int64, np.ndarray.astype, np.astype), None, _first),
    **_each((operator.floordiv, np.floor_divide), None, _quotient),
    **_each((operator.mod, np.remainder, np.fmod, math.fmod), _turns, _quotient),
    **_each((*_SIGNS, abs, operator.abs, np.absolute, np.fabs, math.fabs), _is_positive, _first),
    **_each((np.copysign, math.copysign), _has_positive_second, _second),
    **_each((np.maximum, np.minimum, np.fmax, np.fmin), _is_above, _difference),
    np.searchsorted: (None, _from_nearest),
    np.digitize: (None, _to_nearest),
    np.interp: (_interval, _to_nearest),
    np.argmax: (None, _lead),
    np.argmin: (None, _lag),
}
"""The outcome and the gap, from a call's arguments. None: the outcome is the call's result."""
_KINKS = frozenset([abs, operator.abs, np.absolute, np.fabs, math.fabs, np.interp])
_KINKS |= {np.maximum, np.minimum, np.fmax, np.fmin}


def _is_kink(op: Call) -> bool:
    """Whether it is continuous. `interp` is not, if it has values for the outside."""
    options = [*op.args[3:], *op.kwargs.values()] if op.fn is np.interp else []
    return op.fn in _KINKS and all(isinstance(x, Const) and x.value is None for x in options)


def _decides(op: Call) -> bool:
    if len(op.results) != 1 or not isinstance(op.results[0].type, Number):
        return False
    if op.fn in _FORMULAS and _FORMULAS[op.fn][0] is not None:
        return not _is_complex(op)
    if can_vary(op.results[0].type):
        return op.fn in _FORMULAS and op.rule.form == "constant"
    return not op.rule.measures and not op.rule.effect


def _is_complex(op: Call) -> bool:
    return any(isinstance(v.type, Number) and v.type.dtype.kind == "c" for v in op.operands())


def _decisions(block: Block, arguments: dict[int, Value], with_kinks: bool) -> dict[Call, bool]:
    """The decisions that depend on the arguments, and whether each moves."""

    def depending_on(sources: list[Value]) -> list[Call]:
        activity = Activity(storage, sources, [])
        varied = activity.varied
        return [op for op in candidates if any(activity.root(v) in varied for v in op.operands())]

    storage, candidates = Storage(block), list(filter(_decides, calls(block)))
    moving = set(depending_on([value for k, value in arguments.items() if k > 0]))
    return {
        op: op in moving
        for op in depending_on(list(arguments.values()))
        if not _is_kink(op) or (with_kinks and op in moving)
    }


def _flat(value: Any) -> Vector:
    return np.ravel(np.array(value, np.float64))


def _logged(block: Block, op: Call, formula: Function | None, is_flat: bool) -> Value:
    """A list that gains an item each time that `op` runs."""
    home = next(inner for inner in blocks_under(block) if op in inner.ops)
    after = home.ops.index(op) + 1
    home.ops, rest = home.ops[:after], home.ops[after:]
    builder = Builder(home, primitive_of)
    item = op.results[0] if formula is None else expand_rule(builder, formula, op.args, {})
    if is_flat or not item.number.is_scalar:
        item = expand_rule(builder, _flat, (item,), {})
    start = Builder(Block(), primitive_of)
    (log,) = start.typed(markers.NEW_LIST, (), {}, ListOf(item.type)).results
    builder.do(list.append, log, item)
    home.ops += rest
    block.ops[:0] = start.block.ops
    return log


@dataclass(frozen=True)
class _Outcomes:
    """Makes the code return the outcomes of each decision, and what else is known of them."""

    with_kinks: bool

    def __call__(self, block: Block, arguments: dict[int, Value], result: Tree) -> Tree:
        found = _decisions(block, arguments, self.with_kinks)
        is_complete = not any(map(_is_complex, calls(block)))  # branch cuts are not listed
        logs = [_logged(block, op, _FORMULAS.get(op.fn, (None,))[0], False) for op in found]
        facts = tuple((moves, _has_gap(op)) for op, moves in found.items())
        return tuple(logs), facts, is_complete


def _has_gap(op: Call) -> bool:
    is_along_an_axis = op.fn in (np.argmax, np.argmin) and not op.results[0].number.is_scalar
    return op.fn in _FORMULAS and not is_along_an_axis and not _is_complex(op)


@dataclass(frozen=True)
class _Gaps:
    """Makes the code return the gaps of one decision."""

    with_kinks: bool
    decision: int

    def __call__(self, block: Block, arguments: dict[int, Value], result: Tree) -> Tree:
        op = list(_decisions(block, arguments, self.with_kinks))[self.decision]
        return _logged(block, op, _FORMULAS[op.fn][1], True)


class Decisions:
    """Those of a system, for arguments like `example`. Of one that is not compiled, none is known.

    A decision *moves* if it depends on any argument but the first. Kinks count only if they move.
    """

    def __init__(self, system: System, with_kinks: bool, *example: Any) -> None:
        self.system, self.with_kinks, self.example = system, with_kinks, example
        self.moves: list[bool] = []
        self.has_gap: list[bool] = []
        self.is_complete = False
        """The system has no jump but at these decisions."""
        self._gaps: dict[int, System | None] = {}
        found = convert(system.function, example, system.key, True, _Outcomes(with_kinks))
        if found is not None:
            self._logs = functools.partial(found.function, *found.inputs)
            _, facts, self.is_complete = self._logs(*example)
            self.moves, self.has_gap = [fact[0] for fact in facts], [fact[1] for fact in facts]

    def outcomes(self, *args: Any) -> tuple[bytes, ...]:
        """For each decision, the bytes of a vector that has an entry for each of its outcomes."""
        return tuple(
            (np.concatenate(log) if log and np.ndim(log[0]) else np.array(log, float)).tobytes()
            for log in (self._logs(*args)[0] if self.moves else ())
        )

    def gaps(self, decision: int) -> System | None:
        """A system that gives the gap for each entry of the outcomes."""
        if decision not in self._gaps:
            self._gaps[decision] = self._gap_system(decision) if self.has_gap[decision] else None
        return self._gaps[decision]

    def _gap_system(self, decision: int) -> System | None:
        rewrite = _Gaps(self.with_kinks, decision)
        found = convert(self.system.function, self.example, self.system.key, False, rewrite)
        if found is None:
            return None
        logs, inputs = found.function, tuple(found.inputs)
        return System(lambda *args: np.concatenate(logs(*inputs, *args)), logs.__code__)
