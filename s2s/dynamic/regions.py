"""Runs of statements in a dynamic function, compiled whole once their inputs are known."""

from __future__ import annotations

import operator
import types
from typing import Any

from s2s.dynamic.level import Level
from s2s.errors import NotStatic
from s2s.frontend import scopes
from s2s.frontend.source import Definition, Node
from s2s.frontend.synthetic import UNSET
from s2s.ir.nodes import is_const
from s2s.specialize import compilation, operations, statements
from s2s.specialize.context import Context
from s2s.specialize.flow import AT_ENTRY, RESULT, RUNNING
from s2s.specialize.guards import Path
from s2s.specialize.values import (
    FALSE,
    IRRELEVANT,
    NONE,
    TRUE,
    UNBOUND,
    Abstract,
    Frame,
    Function,
    Lazy,
    Maybe,
)

REGIONS: dict[int, Region] = {}
_MOST_FAILURES = 3


def _blank() -> None:
    """Gives its code to the function that stands for a region's surroundings."""


class Region:
    def __init__(
        self, definition: Definition, body: list[Node], inputs: list[str], outputs: list[str]
    ) -> None:
        self.definition, self.body, self.inputs, self.outputs = definition, body, inputs, outputs
        self.surroundings: Any = _blank
        self.key = id(self)
        self.failures: set[int] | None = set()
        """The reasons for which it was not static, or None once it has been."""

    def run(
        self, level: Level, variables: dict[str, Any], namespace: dict[str, Any]
    ) -> dict[str, Any] | None:
        if self.failures is not None and len(self.failures) >= _MOST_FAILURES:
            return None
        if self.surroundings.__globals__ is not namespace:
            self.surroundings = types.FunctionType(_blank.__code__, namespace)
        callee, args = (
            self.surroundings,
            tuple([variables.get(name, UNSET) for name in self.inputs]),
        )

        def trace(cx: Context) -> Abstract:
            return self._trace(cx, callee, args)

        found = level.compiled(self, self.definition.name, trace, callee, args, {}, True)
        if isinstance(found, NotStatic):
            if self.failures is not None:
                self.failures.add(id(found))
            return None
        self.failures = None
        names = (*self.outputs, RESULT)
        return {
            name: value for name, (is_set, value) in zip(names, found[0], strict=True) if is_set
        }

    def _trace(self, cx: Context, callee: Any, args: tuple[Any, ...]) -> Abstract:
        paths = compilation.argument_paths(
            cx, compilation.Example(callee, args, {}, tuple(self.inputs))
        )
        function = Function(callee, Path("callee", callee))
        names = frozenset([*self.inputs, *scopes.bound_names(self.body)])
        frame = Frame(
            "frame",
            definition=self.definition,
            names=names,
            parent=None,
            function=function,
            stack=(),
        )

        def lazily(path: Path) -> Lazy:
            return Lazy(
                lambda: UNBOUND if is_const(value := cx.inputs.explore(path), UNSET) else value
            )

        given = {name: lazily(path) for name, path in zip(self.inputs, paths, strict=True)}
        for name, value in (given | AT_ENTRY).items():
            cx.heap.write((frame, name), value)
        cx.active_calls.append((self, 0))
        cx.is_optimistic = cx.options.is_guarded  # a handler may read what was assigned so far
        with cx.running(frame):
            statements.run(cx, self.body)
        running, result = cx.heap.read((frame, RUNNING)), cx.heap.read((frame, RESULT))

        def assigned(name: str) -> Abstract:
            value = cx.heap.read((frame, name))
            if value is given.get(name) or value is UNBOUND or is_const(running, False):
                return FALSE, NONE
            value = cx.usable(value)
            is_optional = isinstance(value, Maybe) and value.absent is UNBOUND
            return (value.flag, value.value) if is_optional else (TRUE, value)

        returned = (
            (FALSE, NONE)
            if result is IRRELEVANT
            else (operations.unary(cx, operator.not_, running), cx.usable(result))
        )
        return (*map(assigned, self.outputs), returned)
