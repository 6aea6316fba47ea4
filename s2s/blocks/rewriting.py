"""Rewrite the blocks of a function as calls that say what each one watches.

with GradientTape() as tape:        with GradientTape._open(0) as tape:
    y = f(layer.w)                      layer = tape._watch(layer, "w")
g = tape.gradient(y, layer.w)           y = f(layer.w)
                                    layer = tape._release(layer)
                                    g = tape._gradient(0, y, 0, (0,))

The numbers are those of the tape, of the place, and of the places that `y` is connected to.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NoReturn

import gast

from s2s.blocks.connection import Connection, Watcher, root_of
from s2s.dynamic.expressions import variable
from s2s.errors import UnsupportedError
from s2s.frontend import scopes
from s2s.frontend.source import Definition, Node

_QUERIES = {"jvp": ("primals",), "gradient": ("target", "sources")}


def _method(owner: str, name: str, *args: Node) -> Node:
    return gast.Call(gast.Attribute(variable(owner), name, gast.Load()), list(args), [])


def _located(node: Node, like: Node) -> Node:
    return gast.fix_missing_locations(gast.copy_location(node, like))


def _steps(place: Node) -> list[Node]:
    """An attribute is its name, and a key is in a tuple."""
    if isinstance(place, gast.Name):
        return []
    is_key = isinstance(place, gast.Subscript)
    step = gast.Tuple([place.slice], gast.Load()) if is_key else gast.Constant(place.attr, None)
    return [*_steps(place.value), step]


def _nested(node: Node, leaf: Callable[[Node], Any]) -> Node:
    """A list or tuple display like `node`, with a constant for each of its ends."""
    if isinstance(node, gast.Tuple | gast.List):
        return type(node)([_nested(part, leaf) for part in node.elts], gast.Load())
    return gast.Constant(leaf(node), None)


def _leading(call: Node, names: tuple[str, ...]) -> list[Node]:
    """The first arguments of a call, which are made positional."""
    for name in names[len(call.args) :]:
        word = next((word for word in call.keywords if word.arg == name), None)
        if word is None:
            raise TypeError(f"`{call.func.attr}` needs the argument `{name}`")
        call.keywords.remove(word)
        call.args.append(word.value)
    leading: list[Node] = call.args[: len(names)]
    return leading


def _statements_before(holder: Node, block: Node) -> list[Node]:
    """The statements that have surely run when `block` begins, nested ones left out."""
    for _, body in gast.iter_fields(holder):
        for k, node in enumerate(body if isinstance(body, list) else ()):
            if isinstance(node, gast.AST) and any(part is block for part in gast.walk(node)):
                return [*body[:k], *([] if node is block else _statements_before(node, block))]
    return []


def _start(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset


class BlockRewriter:
    def __init__(self, definition: Definition, is_tape: Callable[[Node], bool | None]) -> None:
        """`is_tape` tells which block an expression names, and gives None for anything else."""
        node = copy.deepcopy(definition.node)
        self.definition = Definition(definition.name, definition.file, node)
        self.is_tape, self.local = is_tape, scopes.scope_of(definition).names
        self.blocks: dict[Node, Watcher] = {}
        self.queries: dict[Node, Watcher] = {}
        self.structures: dict[Node, Node] = {}
        """For a block's header or a tape's query: the numbers of the places that it names."""

    def run(self) -> Definition:
        function = self.definition.node
        self._find()
        connection = Connection(self.blocks, self.queries, self.local)
        connection.run(function.body)
        for call, block in self.queries.items():
            self._query(call, block, connection)
        function.body = self._body(function.body, [])
        return Definition(self.definition.name, self.definition.file, function)

    def _refuse(self, node: Node, message: str) -> NoReturn:
        raise UnsupportedError(f"{message}\n\n{self.definition.position(node).excerpt()}")

    def _find(self) -> None:
        named: dict[str, Node] = {}
        for node in scopes.own_nodes(self.definition.node.body):
            call = node.context_expr if isinstance(node, gast.withitem) else None
            if isinstance(call, gast.Call) and (is_tape := self.is_tape(call.func)) is not None:
                unnamed = _located(variable(f"block_{len(self.blocks)}_", gast.Store), call)
                node.optional_vars = node.optional_vars or unnamed
                if not isinstance(node.optional_vars, gast.Name):
                    self._refuse(call, "a block must be bound to a plain name.")
                named[node.optional_vars.id], self.blocks[node] = node, Watcher(is_tape)
                call.func = _located(gast.Attribute(call.func, "_open", gast.Load()), call)
                if not is_tape:
                    self.structures[call] = self._places(node, *_leading(call, ("primals",)))
                else:
                    call.args.insert(0, _located(self._number(self.blocks[node]), call))
            elif isinstance(node, gast.Call) and getattr(node.func, "attr", "") in _QUERIES:
                item = named.get(getattr(node.func.value, "id", ""))
                if item is not None and self.blocks[item].is_tape == (node.func.attr != "jvp"):
                    self.queries[node] = self.blocks[item]
                    for sources in _leading(node, _QUERIES[node.func.attr])[1:]:
                        self.structures[node] = self._places(item, sources)

    def _number(self, block: Watcher) -> Node:
        return gast.Constant(list(self.blocks.values()).index(block), None)

    def _places(self, item: Node, watched: Node) -> Node:
        places = self.blocks[item].places

        def number(place: Node) -> int:
            if root_of(place) is None:
                what = "a variable, an attribute, an item, or a list or tuple of those"
                self._refuse(place, f"a block can watch only {what}.")
            self._require_known_on_entry(item.context_expr, place)
            texts = [gast.dump(other) for other in places]
            if gast.dump(place) not in texts:
                places.append(place)
            return [*texts, gast.dump(place)].index(gast.dump(place))

        return _nested(watched, number)

    def _require_known_on_entry(self, header: Node, place: Node) -> None:
        stores = [
            node
            for node in scopes.own_nodes(self.definition.node.body)
            if isinstance(node, gast.Name) and isinstance(node.ctx, gast.Store)
        ]
        early = {node.id for node in stores if _start(node) < _start(header)}
        early |= set(scopes.parameters(self.definition.node))
        late = {node.id for node in stores if _start(node) > _start(header)}
        between = {node.id for node in stores if _start(header) < _start(node) < _start(place)}
        for name in scopes.read_names([place]):
            if name in late - early or (name in between and name != root_of(place)):
                self._refuse(
                    place,
                    f"a block watches values as they are on entry, and `{name}` is set later.\n"
                    "Set it before the block, or open another block after it is set.",
                )

    def _query(self, call: Node, block: Watcher, connection: Connection) -> None:
        result = call.args[0]
        if block.is_tape:
            reaching = gast.Constant(tuple(sorted(connection.reaching(result, block))), None)
            call.args[:2] = [self._number(block), result, self.structures[call], reaching]
        else:
            call.args.insert(1, _nested(result, lambda y: bool(connection.reaching(y, block))))
        call.func.attr = f"_{call.func.attr}"
        gast.fix_missing_locations(call)

    def _body(self, body: list[Node], releases: list[Node]) -> list[Node]:
        """`releases` end the blocks that a `break` or `continue` would leave."""
        result = []
        for node in body:
            if isinstance(node, gast.With) and any(item in self.blocks for item in node.items):
                result += self._block(node, releases)
                continue
            if isinstance(node, gast.Break | gast.Continue):
                result += copy.deepcopy(releases)
            for name, part in gast.iter_fields(node):
                is_body = name in ("body", "orelse", "finalbody", "handlers", "cases")
                if is_body and not isinstance(node, (*scopes.FUNCTIONS, gast.ClassDef)):
                    is_loop = name == "body" and isinstance(node, scopes.LOOPS)
                    setattr(node, name, self._body(part, [] if is_loop else releases))
            result.append(node)
        return result

    def _other_names(self, block: Node, item: Node) -> list[str]:
        """The variables that assignments before a block have made names of what it watches."""
        places = self.blocks[item].places if item in self.blocks else []
        pairs = [
            (gast.dump(variable(target.id)), gast.dump(node.value), target.id)
            for node in _statements_before(self.definition.node, block)
            if isinstance(node, gast.Assign) and root_of(node.value) is not None
            for target in node.targets
            if isinstance(target, gast.Name) and target.id in self.local
        ]
        known, names = set(map(gast.dump, places)), []
        for _ in pairs:  # assignments may form a chain
            for left, right, name in pairs:
                if right in known and left not in known:
                    names.append(name)
                    known.add(left)
        return names

    def _block(self, node: Node, outer_releases: list[Node]) -> list[Node]:
        item, *others = node.items
        if others:
            node.items, node.body = [item], [_located(gast.With(others, node.body, None), node)]
        if scopes.is_generator(node.body):
            self._refuse(node, "a block cannot be left by `yield`.")
        watches: list[Node] = []
        releases: list[Node] = []
        owner = getattr(item.optional_vars, "id", "")

        def rebind(name: str, method: str, *steps: Node) -> None:
            watch = _method(owner, method, variable(name), *steps)
            release = _method(owner, "_release", variable(name))
            watches.append(gast.Assign([variable(name, gast.Store)], watch, None))
            releases.insert(0, gast.Assign([variable(name, gast.Store)], release, None))

        for place in self.blocks[item].places if item in self.blocks else ():
            if (root := root_of(place) or "") in self.local:
                rebind(root, "_watch", *_steps(place))
            else:
                named = gast.Constant(root, None)
                watches.append(gast.Expr(_method(owner, "_watch_outer", named, *_steps(place))))
        for name in self._other_names(node, item):
            rebind(name, "_alias")
        if item.context_expr in self.structures:
            item.context_expr.args[0] = _located(self.structures[item.context_expr], node)
            watches.append(gast.Expr(_method(owner, "_seed")))
        watches, releases = ([_located(s, node) for s in part] for part in (watches, releases))
        node.body = watches + self._body(node.body, releases + outer_releases)
        return [node, *releases]
