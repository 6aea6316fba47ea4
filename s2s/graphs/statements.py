"""Read the statements of a function into a graph, by finding the definitions that reach each use.

A handler is named for its statement, and returns False if control never goes on past it.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import gast

from s2s.blocks.connection import root_of
from s2s.dynamic.expressions import variable
from s2s.frontend import scopes
from s2s.frontend.source import Definition, Node, NoSource, definition_of
from s2s.graphs.expressions import Holdings, Term, Values, text_of, viewed
from s2s.graphs.parts import Role


class Binding(NamedTuple):
    """A node whose value is that of a variable, once a statement has set it."""

    number: int
    name: str


def _joined(paths: Iterable[Holdings | None]) -> Holdings | None:
    """What the variables may hold where paths meet. None is a path that has ended."""
    alive = [path for path in paths if path is not None]
    joined: Holdings = {}
    for path in alive:
        for name, held in path.items():
            joined[name] = joined.get(name, held) | held
    return joined if alive else None


def _written_in(function: Node) -> set[str]:
    """The variables whose contents a function may change."""
    nodes, places = list(gast.walk(function)), []
    for node in nodes:
        if isinstance(node, gast.Subscript | gast.Attribute) and type(node.ctx) is gast.Store:
            places.append(node)
        elif isinstance(node, gast.AugAssign):
            places.append(node.target)
        elif isinstance(node, gast.Expr) and isinstance(node.value, gast.Call):
            places += [node.value.func, *node.value.args]
        elif isinstance(node, gast.keyword) and node.arg == "out":
            places.append(node.value)
    written = {name for place in places for name in viewed(place)}
    for node in reversed(nodes):  # a write to a view is one to its base
        if isinstance(node, gast.Assign) and written & set(scopes.bound_names(node.targets)):
            written.update(viewed(node.value))
        elif isinstance(node, gast.For) and written & set(scopes.bound_names([node.target])):
            written.update(viewed(node.iter))
    return written | scopes.declared(nodes, gast.Nonlocal)


class Reader(Values):
    def __init__(self, definition: Definition, outside: dict[str, Any]) -> None:
        super().__init__(definition, outside)
        self.bindings: defaultdict[Node, dict[Binding, None]] = defaultdict(dict)
        """What is set after each simple statement, or when the body of a compound one begins."""
        self.views: dict[str, list[str]] = {}
        """The variables whose memory each one may be a part of."""
        self.functions: dict[str, Node] = {}
        self.jumps: list[dict[type, list[Holdings]]] = []
        function = definition.node
        for name in scopes.parameters(function):
            self.define(function, name, "", (), "input")
        self.block(definition.body, self.holdings)

    def define(
        self, at: Node, name: str, text: str, sources: Iterable[int], role: Role = "operation"
    ) -> None:
        located = at.pattern if isinstance(at, gast.match_case) else at
        vertex = self.vertex((at, name, text), located, role, sources)
        vertex.name, vertex.text = name, text
        self.bindings[at][Binding(vertex.number, name)] = None
        self.holdings[name] = frozenset([vertex.number])

    def write(self, at: Node, name: str, text: str, sources: frozenset[int]) -> None:
        """A variable is changed in place, and with it whatever may share its memory."""
        self.define(at, name, text, sources | self.read([name], at), "write")
        sharing = [name]
        for known in sharing:
            sharing += [base for base in self.views.get(known, ()) if base not in sharing]
        for known in sharing:
            sharing += [v for v, bases in self.views.items() if known in bases and v not in sharing]
        for other in sharing[1:]:
            self.holdings[other] = self.read([other], at) | self.holdings[name]

    def assign(self, at: Node, target: Node, value: Term, origin: Node = None) -> None:
        if isinstance(target, gast.Name):
            self.define(at, target.id, value.text, value.sources)
            self._note_view(target.id, origin)
        elif isinstance(target, gast.Tuple | gast.List):
            for k, part in enumerate(target.elts):
                index = gast.Constant(k, None)
                if isinstance(part, gast.Starred):
                    rest = len(target.elts) - k - 1
                    index = gast.Slice(index, gast.Constant(-rest, None) if rest else None, None)
                elif any(isinstance(earlier, gast.Starred) for earlier in target.elts[:k]):
                    index.value = k - len(target.elts)
                item = Term(gast.Subscript(value.tree, index, gast.Load()), value.sources)
                is_starred = isinstance(part, gast.Starred)
                self.assign(at, part.value if is_starred else part, item, origin)
        elif (name := root_of(target)) is not None:
            place = self.place(target)
            self.write(at, name, f"{place.text} = {value.text}", place.sources | value.sources)

    def _note_view(self, name: str, origin: Node) -> None:
        bases = [base for base in viewed(origin) if not self.is_code(base)]
        self.views[name] = bases + self.views.get(name, []) if name in bases else bases

    def block(self, body: list[Node], holdings: Holdings | None) -> Holdings | None:
        """What the variables may hold after the statements, or None if they never finish."""
        if holdings is None:
            return None
        self.holdings = dict(holdings)
        for statement in body:
            handler = getattr(self, f"_{type(statement).__name__}", None)
            if handler is not None and handler(statement) is False:
                return None
        return self.holdings

    def arm(
        self, key: Any, title: str, body: list[Node], holdings: Holdings | None
    ) -> Holdings | None:
        if not body:
            return holdings
        with self.inside(key, title):
            return self.block(body, holdings)

    def go_on(self, paths: Iterable[Holdings | None]) -> bool:
        joined = _joined(paths)
        self.holdings = joined or {}
        return joined is not None

    def _Assign(self, node: Node) -> None:
        first, *others = getattr(node, "targets", None) or [node.target]
        pairs = [(first, node.value)]
        if all(isinstance(side, gast.Tuple) for side in pairs[0]) and not others:
            parts = [*first.elts, *node.value.elts]
            if len(parts) == 2 * len(first.elts) and gast.Starred not in map(type, parts):
                pairs = list(zip(first.elts, node.value.elts, strict=True))
        values = [self._value_for(target, value) for target, value in pairs]
        for (target, origin), value in zip(pairs, values, strict=True):
            if isinstance(target, gast.Name):
                self.holdings[target.id] = value.sources
                self._note_view(target.id, origin)
            else:
                self.assign(node, target, value, origin)
        for target in others:
            self.assign(node, target, values[0], first if type(first) is gast.Name else node.value)
        self._write_outs(node, node.value, values[0].sources)

    def _value_for(self, target: Node, value: Node) -> Term:
        if not isinstance(target, gast.Name):
            return self.term(value)
        if isinstance(value, gast.Lambda):
            self.closures[target.id] = scopes.free_names(value)
        return Term(variable(target.id), frozenset([self.result(value, target.id).number]))

    def _AnnAssign(self, node: Node) -> None:
        if node.value is not None:
            self._Assign(node)

    def _AugAssign(self, node: Node) -> None:
        place, value, tree = self.place(node.target), self.term(node.value), copy.copy(node)
        tree.target, tree.value = place.tree, value.tree
        if (name := root_of(node.target)) is not None:
            self.write(node, name, text_of(tree), place.sources | value.sources)

    def _Expr(self, node: Node) -> None:
        value = node.value
        if isinstance(value, gast.Yield | gast.YieldFrom):
            self.result(value, role="output")
        elif isinstance(value, gast.Call) and (changed := self._changed_by(value)):
            term = self._parts(value)
            for name in changed:
                self.write(node, name, term.text, term.sources)
        elif isinstance(value, gast.NamedExpr):
            self.term(value)

    def _changed_by(self, call: Node) -> list[str]:
        """The variables that a call changes, if it is made only for its effect."""
        owner = root_of(call.func)
        places = [word.value for word in call.keywords if word.arg == "out"]
        if isinstance(call.func, gast.Attribute):
            places = places or (call.args[:1] if self.is_code(owner) else [call.func])
        elif (callee := self._source_of(owner)) is not None:
            written = _written_in(callee)
            given = dict(zip(scopes.parameters(callee), call.args, strict=False))
            given |= {word.arg: word.value for word in call.keywords}
            places += [value for name, value in given.items() if name in written]
            places += map(variable, sorted(written & self.closures.get(owner or "", set())))
        elif owner in self.outside or owner in self.local:
            places += call.args
        names = [name for place in places for name in viewed(place) if not self.is_code(name)]
        return list(dict.fromkeys(names))

    def _source_of(self, name: str | None) -> Node:
        if name in self.local or name not in self.outside:
            return self.functions.get(name or "")
        try:
            return definition_of(self.outside[name]).node
        except (AttributeError, NoSource):
            return None

    def _write_outs(self, at: Node, value: Node, sources: frozenset[int]) -> None:
        for word in getattr(value, "keywords", ()):
            for name in viewed(word.value) if word.arg == "out" else ():
                self.write(at, name, f"out={text_of(word.value)}", sources)

    def _FunctionDef(self, node: Node) -> None:
        self.functions[node.name] = node
        self.closures[node.name] = scopes.free_names(node) - {node.name}

    def _Return(self, node: Node) -> bool:
        if node.value is not None:
            self.result(node.value, role="output")
        return False

    def _Raise(self, node: Node) -> bool:
        return False

    def _Break(self, node: Node) -> bool:
        self.jumps[-1][type(node)].append(self.holdings)
        return False

    _Continue = _Break

    def _If(self, node: Node) -> bool:
        ends, word = [], "if"
        while True:
            with self.inside(node, f"{word} {text_of(node.test)}"):
                self.result(node.test, role="test")
                before = self.holdings
                ends.append(self.block(node.body, before))
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], gast.If):
                return self.go_on([*ends, self.arm((node, "else"), "else", node.orelse, before)])
            node, word, self.holdings = node.orelse[0], "elif", before

    def _For(self, node: Node) -> bool:
        is_for = isinstance(node, gast.For)
        items = self.term(node.iter) if is_for else None
        head = f"for {text_of(node.target)} in" if is_for else "while"
        jumps: dict[type, list[Holdings]] = {gast.Break: [], gast.Continue: []}
        self.jumps.append(jumps)
        entry, settled = _joined([self.holdings]), None
        with self.inside(node, f"{head} {text_of(node.iter if is_for else node.test)}"):
            while entry != settled:
                settled, self.holdings = entry, dict(entry or {})
                if items is None:
                    self.result(node.test, role="test")
                else:
                    item = Term(gast.Call(variable("next"), [items.tree], []), items.sources)
                    self.assign(node, node.target, item, node.iter)
                tested = self.holdings
                entry = _joined([entry, self.block(node.body, tested), *jumps[gast.Continue]])
        self.jumps.pop()
        done = self.arm((node, "else"), "else", node.orelse, _joined([entry, tested]))
        return self.go_on([done, *jumps[gast.Break]])

    _While = _For

    def _With(self, node: Node) -> bool:
        for item in node.items:
            if item.optional_vars is not None:
                self.assign(node, item.optional_vars, self._parts(item.context_expr))
        return self.go_on([self.block(node.body, self.holdings)])

    def _Try(self, node: Node) -> bool:
        states: list[Holdings | None] = [self.holdings]
        for statement in node.body:  # a handler may start from the state after any of them
            states.append(self.arm(node, "try", [statement], states[-1]))
        ends = [self.arm((node, "else"), "else", node.orelse, states[-1])]
        for handler in node.handlers:
            title = f"except {text_of(handler.type)}" if handler.type else "except"
            ends.append(self.arm(handler, title, handler.body, _joined(states)))
        return self.go_on([self.arm((node, "finally"), "finally", node.finalbody, _joined(ends))])

    _TryStar = _Try

    def _Match(self, node: Node) -> bool:
        subject, before = self.term(node.subject), self.holdings
        ends: list[Holdings | None] = [before]
        for case in node.cases:
            with self.inside(case, f"case {text_of(case.pattern)}"):
                self.holdings = dict(before)
                for name in scopes.bound_names([case.pattern]):
                    self.define(case, name, f"match({subject.text})", subject.sources)
                if case.guard is not None:
                    self.result(case.guard, role="test")
                ends.append(self.block(case.body, self.holdings))
        return self.go_on(ends)
