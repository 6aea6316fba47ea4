"""Decide from a function's source which results are connected to what a block watches.

A connected result that has no derivative gets zeros, and an unconnected one gets None. This never
decides a derivative that exists, so it may err on either side without giving a wrong number.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import gast

from s2s.frontend import scopes
from s2s.frontend.source import Node

Route = tuple[Any, ...]
"""A variable's name, followed by the attributes and constant keys that lead on from it."""
Tags = frozenset[tuple["Watcher", int]]


@dataclass(eq=False)
class Watcher:
    """One block, and the expressions that it watches."""

    is_tape: bool
    places: list[Node] = field(default_factory=list)
    around: tuple[Watcher, ...] = ()


def root_of(node: Node) -> str | None:
    while isinstance(node, gast.Attribute | gast.Subscript):
        node = node.value
    return node.id if isinstance(node, gast.Name) else None


def _route(node: Node) -> Route:
    """As far as it is known: a key that is computed ends it with `...`."""
    if isinstance(node, gast.Name):
        return (node.id,)
    before = _route(node.value)
    step = node.attr if isinstance(node, gast.Attribute) else getattr(node.slice, "value", ...)
    return before if ... in before else (*before, step if isinstance(step, int | str) else ...)


def _meet(a: Route, b: Route) -> bool:
    return all(x == y or ... in (x, y) for x, y in zip(a, b, strict=False))


class Connection:
    def __init__(
        self, blocks: dict[Node, Watcher], queries: dict[Node, Watcher], local: frozenset[str]
    ) -> None:
        """`blocks` are by their `with` item, and `queries` by their call."""
        self.blocks, self.queries, self.local = blocks, queries, local
        self.state: dict[Route, Tags] = {}
        self.open: tuple[Watcher, ...] = ()
        self.functions: dict[str, set[str]] = {}
        self.found: dict[Node, Tags] = {}
        """What each expression depends on, where it stands."""

    def reaching(self, node: Node, block: Watcher) -> set[int]:
        return {k for owner, k in self.found.get(node, ()) if owner is block}

    def _seen_by(self, tags: Tags, blocks: tuple[Watcher, ...]) -> Tags:
        return frozenset(tag for tag in tags if tag[0] in blocks)

    def tags(self, node: Node) -> Tags:
        tags = self._tags(node)
        self.found[node] = self.found.get(node, frozenset()) | tags
        return tags

    def _tags(self, node: Node) -> Tags:
        if isinstance(node, gast.expr) and root_of(node) is not None:
            route = _route(node)
            return frozenset().union(*(t for r, t in self.state.items() if _meet(route, r)))
        if isinstance(node, scopes.COMPREHENSIONS):
            for clause in node.generators:
                self._assign(clause.target, self.tags(clause.iter))
        parts = list(gast.iter_child_nodes(node))
        if isinstance(node, gast.Call) and isinstance(node.func, gast.Attribute):
            parts[0] = node.func.value  # a method can reach all of its object
        tags: Tags = frozenset().union(*map(self.tags, parts))
        if node in self.queries:
            block = self.queries[node]
            return self._seen_by(tags, self.open if block.is_tape else block.around)
        if isinstance(node, gast.Call):
            captured = self.functions.get(getattr(node.func, "id", ""), ())
            shared = [r for r in self.state if r[0] not in self.local or r[0] in captured]
            tags = tags.union(*(self.state[route] for route in shared))
        if isinstance(node, gast.NamedExpr):
            self._assign(node.target, tags)
        is_computed = isinstance(node, gast.Call | gast.BinOp | gast.UnaryOp)
        return self._seen_by(tags, self.open) if is_computed else tags

    def _add(self, route: Route, tags: Tags) -> None:
        self.state[route] = self.state.get(route, frozenset()) | tags

    def _assign(self, target: Node, tags: Tags) -> None:
        if isinstance(target, gast.Name):
            self.state = {r: t for r, t in self.state.items() if r[0] != target.id}
        if root_of(target) is not None:
            self._add(_route(target), tags)
        else:
            for part in gast.iter_child_nodes(target):
                self._assign(part, tags)

    def run(self, body: list[Node]) -> None:
        for node in body:
            if isinstance(node, gast.With):
                self._with(node)
            elif isinstance(node, gast.FunctionDef):
                self.functions[node.name] = scopes.free_names(node)
            elif isinstance(node, gast.Assign | gast.AnnAssign) and node.value is not None:
                for target in getattr(node, "targets", None) or [node.target]:
                    self._bind(target, node.value)
            elif isinstance(node, gast.AugAssign):
                tags = self.tags(node.value) | self.tags(node.target)
                self._assign(node.target, self._seen_by(tags, self.open))
            elif isinstance(node, gast.Expr) and isinstance(node.value, gast.Call):
                tags, call = self.tags(node.value), node.value
                for written in [getattr(call.func, "value", None), *call.args[:1]]:
                    if root_of(written) in self.local:
                        self._add(_route(written), tags)
                        break
            else:
                self._other(node)

    def _bind(self, target: Node, value: Node) -> None:
        pairs = [(target, value)]
        if hasattr(target, "elts") and len(target.elts) == len(getattr(value, "elts", ())):
            pairs = list(zip(target.elts, value.elts, strict=True))
        for part, tags in [(part, self.tags(given)) for part, given in pairs]:
            self._assign(part, tags)

    def _with(self, node: Node) -> None:
        outer = self.open
        for item in node.items:
            self.tags(item.context_expr)
            if (block := self.blocks.get(item)) is not None:
                block.around, self.open = self.open, (*self.open, block)
                for k, place in enumerate(block.places):
                    self._add(_route(place), frozenset([(block, k)]))
        self.run(node.body)
        self.open = outer

    def _other(self, node: Node) -> None:
        """Each body of a compound statement may or may not run."""
        for _ in range(3 if isinstance(node, scopes.LOOPS) else 1):
            for name, part in gast.iter_fields(node):
                before = dict(self.state)
                if isinstance(part, gast.expr):
                    tags = self.tags(part)
                    if name == "iter":
                        self._assign(node.target, tags)
                elif isinstance(part, list):
                    self.run([inner for inner in part if isinstance(inner, gast.AST)])
                    for route, tags in before.items():
                        self._add(route, tags)
