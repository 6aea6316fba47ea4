"""Runs of statements in a dynamic function, compiled whole once their inputs are known."""

from __future__ import annotations

import operator
import types
from typing import TYPE_CHECKING, Any

import gast

from s2s.errors import NotStatic
from s2s.frontend import scopes
from s2s.frontend.source import Definition, Node
from s2s.frontend.synthetic import UNSET
from s2s.ir.nodes import is_const
from s2s.specialize import driver, operations, statements
from s2s.specialize.context import Context
from s2s.specialize.flow import GOING, RESULT, RUNNING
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

if TYPE_CHECKING:
    from s2s.dynamic.dispatch import Dispatcher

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
        self, level: Dispatcher, variables: dict[str, Any], namespace: dict[str, Any]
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
        paths = driver.argument_paths(cx, driver.Example(callee, args, {}, tuple(self.inputs)))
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
        for name, value in {**given, GOING: TRUE, RUNNING: TRUE, RESULT: IRRELEVANT}.items():
            cx.heap.write((frame, name), value)
        cx.active_calls.append((self, 0))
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


def live_before(body: list[Node], after: set[str], exits: set[str]) -> set[str]:
    """The names whose values may be read. `exits` are those live after a `break` or `continue`."""
    live = set(after)
    for statement in reversed(body):
        live = live_before_statement(statement, live, exits)
    return live


def live_before_statement(node: Node, after: set[str], exits: set[str]) -> set[str]:
    if isinstance(node, gast.Assign):
        is_partial = any(isinstance(n, gast.NamedExpr) for n in gast.walk(node.value))
        return (after - set(() if is_partial else scopes.bound_names(node.targets))) | set(
            scopes.read_names([node])
        )
    if isinstance(node, gast.If):
        arms = live_before(node.body, after, exits) | live_before(node.orelse, after, exits)
        return arms | set(scopes.read_names([node.test]))
    if isinstance(node, scopes.LOOPS):
        head = node.iter if isinstance(node, gast.For) else node.test
        return live_in_loop(node, after, exits) | set(scopes.read_names([head]))
    if isinstance(node, gast.Return):
        return set(scopes.read_names([node]))
    return after | set(scopes.read_names([node])) | (exits if scopes.may_exit(node) else set())


def live_in_loop(node: Node, after: set[str], exits: set[str]) -> set[str]:
    """The names that are live between two passes."""
    inside = live_before(node.body, set(), set())
    if isinstance(node, gast.For):
        inside = (inside - set(scopes.bound_names([node.target]))) | set(
            scopes.read_names([node.target])
        )
    else:
        inside |= set(scopes.read_names([node.test]))
    return inside | after | live_before(node.orelse, after, exits)
