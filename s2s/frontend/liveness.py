"""Backward liveness analysis on syntax: which names may be read before they are assigned."""

from __future__ import annotations

import gast

from s2s.frontend import scopes
from s2s.frontend.source import Node


def live_before(body: list[Node], after: set[str], exits: set[str]) -> set[str]:
    """The names whose values may be read. `exits` are those live after a `break` or `continue`."""
    live = set(after)
    for statement in reversed(body):
        live = live_before_statement(statement, live, exits)
    return live


def live_before_statement(node: Node, after: set[str], exits: set[str]) -> set[str]:
    if isinstance(node, gast.Assign):
        is_partial = any(isinstance(n, gast.NamedExpr) for n in scopes.all_nodes([node.value]))
        killed = [] if is_partial else scopes.bound_names(node.targets)
        return after.difference(killed).union(scopes.read_names([node]))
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
    """The names that are live between two iterations."""
    inside = live_before(node.body, set(), set())
    if isinstance(node, gast.For):
        inside -= set(scopes.bound_names([node.target]))
        inside |= set(scopes.read_names([node.target]))
    else:
        inside |= set(scopes.read_names([node.test]))
    return inside | after | live_before(node.orelse, after, exits)
