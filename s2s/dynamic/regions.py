"""Runs of statements in a dynamic function, compiled whole once their inputs are known."""

from __future__ import annotations

import operator
import types
from typing import Any

from s2s.dynamic.fragments import TRIFLING
from s2s.dynamic.level import STEP_BY_STEP, Level
from s2s.dynamic.profiles import Backoff
from s2s.errors import NotStatic
from s2s.frontend import origins, scopes
from s2s.frontend.source import Definition, Node
from s2s.frontend.synthetic import UNSET
from s2s.ir.nodes import is_const
from s2s.specialize import compilation, operations, statements
from s2s.specialize.context import Context
from s2s.specialize.flow import AT_ENTRY, RESULT, RUNNING
from s2s.specialize.guards import Path
from s2s.specialize.options import Options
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
PROMISING: set[int] = set()
"""The keys of those that are still worth trying."""
_MOST_FAILURES = 3
_MOST_STEPS = 5000
"""For a package's statements that run once. Beyond that, what they call is compiled by itself."""


def _blank() -> None:
    """Gives its code to the function that stands for a region's surroundings."""


class Region:
    is_region = True

    def __init__(
        self, definition: Definition, body: list[Node], inputs: list[str], outputs: list[str]
    ) -> None:
        self.definition, self.body, self.inputs, self.outputs = definition, body, inputs, outputs
        self.surroundings: Any = _blank
        self.key = id(self)
        self.failures: set[int] | None = set()
        """The reasons for which it was not static, or None once it has been."""
        self.failure: NotStatic | None = None
        """That of the latest attempt, to show to the user."""
        self.lines = range(body[0].lineno, (body[-1].end_lineno or body[-1].lineno) + 1)
        self.backoff = Backoff()
        repeating = (*scopes.LOOPS, *scopes.COMPREHENSIONS)
        self.has_loop = any(isinstance(node, repeating) for node in scopes.own_nodes(body))
        is_users = not origins.is_library_file(definition.file)
        self.is_installed = not is_users and not origins.is_own_file(definition.file)
        self.most_steps = Options().most_steps if is_users or self.has_loop else _MOST_STEPS
        self.is_statements = True
        """If not, it is a formula inside a statement."""
        self._results = (*outputs, RESULT)

    def name_for(self, callee: Any) -> str:
        return f"{self.definition.name.strip('<>')}_line_{self.lines[0]}"

    def is_due(self, level: Level) -> bool:
        # Beside a loop, a guard that fails costs nothing.
        return not self.backoff.pause or self.has_loop or self.backoff.is_due(level.is_trial)

    def run(
        self, level: Level, frame: types.FrameType, args: tuple[Any, ...]
    ) -> dict[str, Any] | None:
        """Run as compiled code. Returns what was assigned, or None if that cannot be done."""
        if self.surroundings.__globals__ is not frame.f_globals:
            self.surroundings = types.FunctionType(_blank.__code__, frame.f_globals)
            self.surroundings.__qualname__ = self.definition.name
        found = level.compiled(self, self, self.surroundings, args, {}, True)
        if found is STEP_BY_STEP:
            return None
        if self.backoff.next_pause or type(found) is not tuple:
            if not level.is_trial:
                self.backoff.note(type(found) is tuple)
        if isinstance(found, NotStatic):
            if self.failures is not None and not (level.is_trial and self.is_installed):
                self.failures.add(id(found))
                if found is TRIFLING or len(self.failures) >= _MOST_FAILURES:
                    PROMISING.discard(self.key)
            self.failure = found
            return None
        self.failures, self.failure, assigned = None, None, {}
        for name, (is_set, value) in zip(self._results, found[0]):  # noqa: B905  (a keyword is slow)
            if is_set:
                assigned[name] = value
        return assigned

    def trace(self, cx: Context, callee: Any, args: tuple[Any, ...], kwargs: Any) -> Abstract:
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


def forget(key: int) -> None:
    PROMISING.discard(key)
    del REGIONS[key]


def regions_at(file: str, line: int) -> list[Region]:
    """Those that hold a line, from the inside out."""
    found = [r for r in list(REGIONS.values()) if line in r.lines and r.definition.file == file]
    return sorted(found, key=lambda region: (len(region.lines), region.is_statements))
