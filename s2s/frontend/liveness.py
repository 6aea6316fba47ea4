"""Dataflow on syntax: which names may yet be read, and which are sure to have a value."""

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


def assigned_before(body: list[Node], parameters: set[str]) -> dict[Node, set[str]]:
    """For each statement, names that are assigned on every path to it, and are never deleted."""
    nodes, found = list(scopes.own_nodes(body)), dict[Node, set[str]]()
    deleted = {n.id for n in nodes if isinstance(n, gast.Name) and isinstance(n.ctx, gast.Del)}
    handlers = [n for n in nodes if isinstance(n, gast.ExceptHandler) and n.name]
    deleted.update(handler.name.id for handler in handlers)

    def visit(statements: list[Node], names: set[str]) -> set[str]:
        for node in statements:
            found[node] = names - deleted
            if isinstance(node, gast.Assign):
                names = names.union(*map(_targets, node.targets))
            elif isinstance(node, gast.If):
                ends = [(visit(arm, names), arm) for arm in (node.body, node.orelse)]
                going = [end for end, arm in ends if not scopes.always_exits(arm)]
                names = set.intersection(*going) if going else names
            elif isinstance(node, gast.For):
                visit(node.body, names | _targets(node.target))
            elif isinstance(node, gast.While | gast.With | gast.Try):
                visit(node.body, names)
        return names

    visit(body, parameters)
    return found


def _targets(node: Node) -> set[str]:
    if isinstance(node, gast.Tuple | gast.List):
        return set[str]().union(*map(_targets, node.elts))
    return {node.id} if isinstance(node, gast.Name) else set()
