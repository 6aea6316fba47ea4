"""`match` on values. Patterns that take a structure apart are left to dynamic calls."""

from __future__ import annotations

import operator

import gast

from s2s.errors import NotStatic
from s2s.frontend.source import Node
from s2s.ir.nodes import Const, Value
from s2s.specialize import expressions, flow, operations, statements, variables
from s2s.specialize.context import Context
from s2s.specialize.values import FALSE, TRUE, Abstract


def match(cx: Context, node: Node) -> None:
    subject = expressions.evaluate(cx, node.subject)

    def attempt(cases: list[Node]) -> None:
        if cases:
            case = cases[0]
            matches = _matches(cx, case.pattern, subject)
            if case.guard is not None:
                matches = flow.branch(
                    cx, matches, lambda: expressions.test(cx, case.guard), lambda: FALSE
                )
            flow.branch(
                cx, matches, lambda: statements.run(cx, case.body), lambda: attempt(cases[1:])
            )

    attempt(node.cases)


def _matches(cx: Context, pattern: Node, subject: Abstract) -> Value:
    if isinstance(pattern, gast.MatchValue):
        equal = operations.binary(cx, operator.eq, subject, expressions.evaluate(cx, pattern.value))
        return operations.truth(cx, equal)
    if isinstance(pattern, gast.MatchSingleton):
        return operations.identical(cx, subject, Const(pattern.value))
    if isinstance(pattern, gast.MatchAs) and pattern.pattern is None:
        if pattern.name:
            variables.store(cx, pattern.name, subject)
        return TRUE
    if isinstance(pattern, gast.MatchOr):
        found: Value = FALSE
        for option in pattern.patterns:
            found = flow.branch(cx, found, lambda: TRUE, lambda p=option: _matches(cx, p, subject))  # type: ignore[misc]
        return found
    raise NotStatic("this pattern is matched at run time")
