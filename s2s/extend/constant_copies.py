"""How the compiler and dynamic calls carry out `stop_gradient`."""

from __future__ import annotations

import copy
from typing import Any

from s2s.driver.argument_trees import Nested
from s2s.driver.emitter import Emitter
from s2s.driver.engine import Copies
from s2s.driver.runner import Runner, nested
from s2s.dynamic import poison
from s2s.dynamic.level import Level
from s2s.dynamic.reach import reachable
from s2s.dynamic.shadows import SCALARS
from s2s.dynamic.subclasses import is_subclass
from s2s.runtime.helpers import detach
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract


def _detached(parts: Nested) -> Any:
    return parts.rebuilt([parts.engine.call(_detach_leaf, x) for x in parts.leaves], keep=True)


def _detach_leaf(leaf: Any) -> Any:
    return [detach(item) for item in leaf] if isinstance(leaf, list) else detach(leaf)


def emit(cx: Context, x: Abstract) -> Abstract:
    parts = Nested(Emitter(cx), x)
    for node in parts.opaque:
        parts.engine.hides_derivative(node)  # leaves what may to dynamic calls
    return _detached(parts)


def run(level: Level, _: Any, /, x: Any) -> Any:
    return _detached(Nested(_Stopping(level), x))


class _Stopping(Runner):
    """Keeps a constant copy of each object that is not followed inward and has a derivative."""

    def __init__(self, level: Level) -> None:
        super().__init__()
        self.innermost = level

    def relinked(self, node: Any, copies: Copies) -> Any:
        if not nested(node).opaque:
            return super().relinked(node, copies)
        if is_subclass(node) and node.dtype.kind in "fc":
            return detach(node)
        if not self._varies(node):
            return node
        # A copy by plain Python has no derivative, but it would share the very same floats.
        memo = {id(part): part for part in reachable([node]) if not self._varies(part)}
        memo |= {id(x): detach(x) for x in reachable([node]) if type(x) in SCALARS}
        try:
            return copy.deepcopy(node, memo)
        except (TypeError, copy.Error):
            why = f"it cannot copy a {type(node).__name__}."
            poison.refuse(self.innermost, "`stop_gradient`", why, [node])
            return node

    def _varies(self, node: Any) -> bool:
        tables = [level.table for level in self.innermost.lineage]
        return any(table.is_active(part) for part in reachable([node]) for table in tables)
