"""Which calls make a difference when code runs a second time."""

from __future__ import annotations

from s2s.ir import markers
from s2s.ir.nodes import Call
from s2s.runtime import helpers

_HARMLESS = (markers.ENTER, markers.EXIT, markers.RAISE, helpers.check_length, helpers.check_buffer)


def has_effect(op: Call) -> bool:
    return op.rule.effect and op.fn not in _HARMLESS
