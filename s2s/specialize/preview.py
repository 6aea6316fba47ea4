"""What a value would be in the call that is being compiled, found by running its operations.

It tells which arm of a branch is cold. A wrong answer costs only time, so whatever is hard to
know is simply unknown: what varies in a loop, effects, and reads from arrays that are written.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from s2s.ir import markers
from s2s.ir.builder import Builder
from s2s.ir.nodes import Call, Const, If, Loop, Value, definitions, made_by, map_tree
from s2s.runtime.ties import offset_of
from s2s.specialize.inputs import Inputs, Specimen

_UNKNOWN = object()
_MOST_STEPS = 10_000


class Preview:
    def __init__(self, inputs: Inputs, builder: Builder) -> None:
        self.inputs, self.builder = inputs, builder
        self._known: dict[Value, Any] = {}
        self._steps = 0

    def truth(self, condition: Value) -> bool | None:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                return bool(self._of(condition))
            except Exception:  # it is unknown, or the program raises before it comes here
                return None

    def _of(self, value: Value) -> Any:
        if isinstance(value, Const):
            return value.value
        if value not in self._known:
            self._known[value] = _UNKNOWN
            self._known[value] = self._computed(value)
        if self._known[value] is _UNKNOWN or value in self.builder.written:
            raise LookupError(value)
        return self._known[value]

    def _computed(self, value: Value) -> Any:
        op = value.op
        if (path := self.inputs.leaves.get(value)) is not None:
            return _UNKNOWN if isinstance(path.example, Specimen) else path.example
        if isinstance(op, If):
            arm = op.blocks[0 if self._of(op.args[0]) else 1]
            return self._of(arm.yields[op.results.index(value)])
        if isinstance(op, Loop):
            self._known.update(zip(op.results, self._after(op), strict=True))
            return self._known[value]
        if made_by(value, offset_of):  # a neighbour takes much the same path
            return 0.0
        if not isinstance(op, Call) or op.rule.effect or op.rule.writes:
            return _UNKNOWN
        args, kwargs = map_tree(self._of, (op.args, op.kwargs))
        if op.fn in (markers.SAME, markers.OWN):
            return args[0]
        result = list(args) if op.fn is markers.NEW_LIST else op.fn(*args, **kwargs)
        return result[op.results.index(value)] if op.unpacks else result

    def _or_unknown(self, value: Value) -> Any:
        try:
            return self._of(value)
        except LookupError:
            return _UNKNOWN

    def _after(self, loop: Loop) -> list[Any]:
        state, own = list(map(self._or_unknown, loop.initial)), definitions(loop.body)
        counts = range(*map(self._of, loop.bounds)) if loop.bounds else range(_MOST_STEPS + 2)
        for k in counts[::-1] if loop.descending else counts:
            if self._steps > _MOST_STEPS or (loop.conditional and state[0] is _UNKNOWN):
                raise LookupError(loop)
            if loop.conditional and not state[0]:
                break
            for value in own:
                self._known.pop(value, None)
            self._known.update(zip(loop.body.params, [k, *state], strict=True))
            state = list(map(self._or_unknown, loop.body.yields))
            self._steps += len(own)
        return state
