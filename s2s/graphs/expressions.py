"""Turn expressions into nodes, and follow which nodes each variable may hold."""

from __future__ import annotations

import contextlib
import copy
import itertools
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import gast

from s2s.dynamic.expressions import variable
from s2s.frontend import scopes
from s2s.frontend.source import Definition, Node
from s2s.graphs.parts import Cluster, Role, Vertex

Holdings = dict[str, frozenset[int]]
"""The nodes that each variable may hold."""

_OPERATORS = (gast.BinOp, gast.UnaryOp, gast.Compare)
_COMPUTED = (*_OPERATORS, gast.Call, gast.Subscript, gast.Attribute, gast.BoolOp, gast.IfExp)
_VIEWS = {
    *("reshape", "ravel", "view", "transpose", "swapaxes", "moveaxis", "squeeze", "asarray"),
    *("enumerate", "zip", "reversed", "values", "items"),
}


class Term(NamedTuple):
    """An expression with names in place of its computed parts, and the nodes behind them."""

    tree: Node
    sources: frozenset[int]
    vertex: Vertex | None = None

    @property
    def text(self) -> str:
        return text_of(self.tree)


def text_of(tree: Node) -> str:
    return str(gast.unparse(tree)).strip()


def viewed(node: Node) -> list[str]:
    """The variables whose memory the value of an expression may share."""
    if isinstance(node, gast.Subscript | gast.Attribute):
        return viewed(node.value)
    if isinstance(node, gast.Call):
        if getattr(node.func, "attr", getattr(node.func, "id", "")) not in _VIEWS:
            return []
        return [name for part in (node.func, *node.args) for name in viewed(part)]
    return [node.id] if isinstance(node, gast.Name) else []


class Values:
    def __init__(self, definition: Definition, outside: dict[str, Any]) -> None:
        self.definition, self.outside = definition, outside
        self.local = scopes.scope_of(definition).names
        self.vertices: list[Vertex] = []
        self.root = self.cluster = Cluster(definition.name)
        self.holdings: Holdings = {}
        self.probed: dict[Node, int] = {}
        """The expressions whose values are nodes."""
        self.operands: set[int] = set()
        """The nodes that an operator uses up at once, so that nothing else sees their identity."""
        self.closures: dict[str, set[str]] = {}
        """The variables that each inner function reads when it is called."""
        self._made: dict[Hashable, Any] = {}
        taken = {*self.local, *scopes.read_names(definition.body)}
        self._fresh = (name for k in itertools.count(1) if (name := f"v{k}") not in taken)

    def vertex(self, key: Hashable, at: Node, role: Role, sources: Iterable[int]) -> Vertex:
        """The node for `key`. A loop's body is read until nothing changes, so it may exist."""
        if key not in self._made:
            self._made[key] = Vertex(len(self.vertices), role, at.lineno)
            self.vertices.append(self._made[key])
            (self.root if role == "global" else self.cluster).members.append(self._made[key])
        vertex: Vertex = self._made[key]
        vertex.sources.update(sources)
        return vertex

    @contextlib.contextmanager
    def inside(self, key: Hashable, title: str) -> Iterator[None]:
        outer = self.cluster
        if ("cluster", key) not in self._made:
            self._made["cluster", key] = Cluster(title)
            outer.members.append(self._made["cluster", key])
        self.cluster = self._made["cluster", key]
        yield
        self.cluster = outer

    def is_code(self, name: str | None) -> bool:
        """Whether a name means a module or a function that is defined outside."""
        if name is None or name in self.local or name in self.holdings:
            return False
        value = self.outside.get(name, print)
        return isinstance(value, types.ModuleType) or callable(value)

    def read(self, names: Iterable[str], at: Node) -> frozenset[int]:
        found: set[int] = set()
        pending = sorted(names)
        for name in pending:  # the list grows by what inner functions read
            pending += sorted(self.closures.get(name, set()).difference(pending))
            if name in self.holdings:
                found |= self.holdings[name]
            elif name not in self.local and not self.is_code(name):
                vertex = self.vertex(("global", name), at, "global", ())
                vertex.name = name
                found.add(vertex.number)
        return frozenset(found)

    def result(self, node: Node, name: str = "", role: Role = "operation") -> Vertex:
        """The node of a whole expression, which gets one even if it computes nothing."""
        term = self._parts(node)
        vertex = self.vertex(node, node, role, term.sources)
        vertex.name, vertex.text = name, term.text
        self.probed[node] = vertex.number
        return vertex

    def term(self, node: Node) -> Term:
        if isinstance(node, gast.NamedExpr):
            vertex = self.result(node.value, node.target.id)
            self.holdings[vertex.name] = frozenset([vertex.number])
        else:
            term = self._parts(node)
            is_computed = isinstance(node, (*_COMPUTED, *scopes.COMPREHENSIONS))
            if not is_computed or not (term.sources or isinstance(node, gast.Call)):
                return term
            vertex = self.vertex(node, node, "operation", term.sources)
            vertex.name, vertex.text = vertex.name or next(self._fresh), term.text
            self.probed[node] = vertex.number
        return Term(variable(vertex.name), frozenset([vertex.number]), vertex)

    def place(self, node: Node) -> Term:
        """Something that is written or called. Only its indices are values of their own."""
        if not isinstance(node, gast.Subscript | gast.Attribute):
            return self.term(node)
        tree, owner = copy.copy(node), self.place(node.value)
        tree.value = owner.tree
        if isinstance(node, gast.Attribute):
            return Term(tree, owner.sources)
        index = self.term(node.slice)
        tree.slice = index.tree
        return Term(tree, owner.sources | index.sources)

    def _parts(self, node: Node) -> Term:
        if isinstance(node, gast.Name):
            return Term(node, self.read([node.id], node))
        if isinstance(node, gast.Lambda | gast.JoinedStr):
            return Term(node, self.read(scopes.free_names(node), node))
        if isinstance(node, scopes.COMPREHENSIONS):
            return self._comprehension(node)
        if isinstance(node, gast.NamedExpr):
            return self.term(node)
        tree, sources = copy.copy(node), set[int]()

        def part(child: Any) -> Any:
            if not isinstance(child, gast.expr | gast.keyword):
                return child
            is_callee = isinstance(node, gast.Call) and child is node.func
            term = self.place(child) if is_callee else self.term(child)
            if term.vertex and isinstance(node, _OPERATORS) and type(child) is not gast.NamedExpr:
                self.operands.add(term.vertex.number)
            sources.update(term.sources)
            return term.tree

        for field, value in gast.iter_fields(node):
            setattr(tree, field, list(map(part, value)) if type(value) is list else part(value))
        return Term(tree, frozenset(sources))

    def _comprehension(self, node: Node) -> Term:
        outer, tree, sources = self.holdings, copy.copy(node), set[int]()
        self.holdings = dict(outer)
        with contextlib.ExitStack() as loops:
            for clause in node.generators:
                items = self.term(clause.iter)
                title = f"for {text_of(clause.target)} in {text_of(clause.iter)}"
                loops.enter_context(self.inside(clause, title))
                for name in scopes.bound_names([clause.target]):
                    vertex = self.vertex((clause, name), clause.iter, "operation", items.sources)
                    vertex.name, vertex.text = name, f"next({items.text})"
                    self.holdings[name] = frozenset([vertex.number])
                sources.update(self.result(test, role="test").number for test in clause.ifs)
            for field in ("key", "value") if isinstance(node, gast.DictComp) else ("elt",):
                term = self.term(getattr(node, field))
                setattr(tree, field, term.tree)
                sources |= term.sources
        tree.generators = [gast.comprehension(variable("_"), gast.Constant(..., None), [], 0)]
        self.holdings = outer
        return Term(tree, frozenset(sources))
