"""Which names a syntax tree reads and binds, and how control can leave it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import gast

from s2s.frontend.source import Definition, Node

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
LOOPS = (gast.For, gast.While)
_DEFINITIONS = (*FUNCTIONS, gast.ClassDef)


def _children(node: Node) -> list[Node]:
    """Unlike `iter_child_nodes` it leaves out single operators and contexts, and is far quicker."""
    found = []
    for name in node._fields:
        if type(part := getattr(node, name, None)) is list:
            found += [item for item in part if isinstance(item, gast.AST)]
        elif isinstance(part, gast.AST) and part._fields:
            found.append(part)
    return found


def all_nodes(nodes: Iterable[Node]) -> list[Node]:
    """The nodes under each of `nodes`, breadth first."""
    found: list[Node] = []
    for root in nodes:
        for node in (pending := [root]):  # the list grows
            pending += _children(node)
        found += pending
    return found


def own_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes under `nodes`, without entering the functions and classes that they define."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _DEFINITIONS):
            pending += _children(node)[::-1]


def copied(tree: Any) -> Any:
    """`copy.deepcopy` for syntax, at a tenth of the cost."""
    if type(tree) is list:
        return list(map(copied, tree))
    if not isinstance(tree, gast.AST) or not (fields := vars(tree)):
        return tree
    kind: Any = type(tree)
    vars(twin := kind.__new__(kind)).update(fields)
    for name in tree._fields:
        if isinstance(part := fields.get(name), list | gast.AST):
            setattr(twin, name, copied(part))
    return twin


def parameters(function: Node) -> list[str]:
    args = function.args
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [param.id for param in every if param is not None]


def bound_names(nodes: Iterable[Node]) -> list[str]:
    """The names that these statements assign or delete in their own scope, in order."""
    names: list[str] = []
    private: set[Node] = set()
    for node in own_nodes(nodes):
        if isinstance(node, gast.comprehension):
            private.update(gast.walk(node.target))
        elif isinstance(node, gast.Name):
            if not isinstance(node.ctx, gast.Load) and node not in private:
                names.append(node.id)
        elif isinstance(node, gast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, gast.MatchMapping):
            names.append(node.rest)
        elif isinstance(node, (gast.FunctionDef, gast.ClassDef, gast.MatchAs, gast.MatchStar)):
            names.append(node.name)
    return [name for name in dict.fromkeys(names) if name]


def read_names(nodes: Iterable[Node]) -> list[str]:
    """The names that these nodes may read, inner functions included, in order."""
    names = []
    for node in all_nodes(nodes):
        if isinstance(node, gast.Name) and isinstance(node.ctx, (gast.Load, gast.Del)):
            names.append(node.id)
        elif isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Name):
            names.append(node.target.id)
    return list(dict.fromkeys(names))


def declared(nodes: Iterable[Node], *statements: type) -> set[str]:
    """The names in `global` or `nonlocal` statements."""
    return {n for node in own_nodes(nodes) if type(node) in statements for n in node.names}


def is_generator(nodes: Iterable[Node]) -> bool:
    return any(isinstance(node, (gast.Yield, gast.YieldFrom)) for node in own_nodes(nodes))


class Scope(NamedTuple):
    names: frozenset[str]
    declared_global: frozenset[str]
    is_generator: bool


@functools.lru_cache(maxsize=4096)
def scope_of(definition: Definition) -> Scope:
    body = definition.body
    outer = declared(body, gast.Global, gast.Nonlocal)
    names = {*parameters(definition.node), *bound_names(body)} - outer
    return Scope(frozenset(names), frozenset(declared(body, gast.Global)), is_generator(body))


def _jumps(statement: Node, kinds: tuple[type, ...]) -> bool:
    inner = statement.orelse if isinstance(statement, LOOPS) else gast.iter_child_nodes(statement)
    inside = (node for node in inner if not isinstance(node, gast.expr))
    return isinstance(statement, kinds) or any(_jumps(node, kinds) for node in inside)


def has_break(statements: list[Node]) -> bool:
    """Whether a `break` among these statements ends the loop around them."""
    return any(_jumps(statement, (gast.Break,)) for statement in statements)


def leaves_loop(statement: Node) -> bool:
    """Whether a `break` or `continue` in the statement belongs to a loop around it."""
    return _jumps(statement, (gast.Break, gast.Continue))


def free_names(node: Node) -> set[str]:
    """The outer variables that an inner function, class or generator expression may use."""
    statements = [inner for inner in gast.walk(node) if isinstance(inner, gast.Nonlocal)]
    outer = {name for statement in statements for name in statement.names}
    own: list[str] = []
    if isinstance(node, FUNCTIONS):
        own = parameters(node) + ([] if isinstance(node, gast.Lambda) else bound_names(node.body))
    elif isinstance(node, gast.GeneratorExp):
        own = bound_names([clause.target for clause in node.generators])
    return (set(read_names([node])) - set(own)) | outer


def always_exits(statements: list[Node]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, gast.If):
        return always_exits(statements[-1].body) and always_exits(statements[-1].orelse)
    return isinstance(last, (gast.Return, gast.Break, gast.Continue))


def may_exit(statement: Node, in_own_loop: bool = False) -> bool:
    """Whether a `return`, `break` or `continue` can carry control out of the statement."""
    if isinstance(statement, (gast.Break, gast.Continue)):
        return not in_own_loop
    if isinstance(statement, (*FUNCTIONS, gast.ClassDef, gast.expr)):
        return False
    if isinstance(statement, LOOPS):
        inside = any(may_exit(inner, True) for inner in statement.body)
        return inside or any(may_exit(inner, in_own_loop) for inner in statement.orelse)
    children = gast.iter_child_nodes(statement)
    return isinstance(statement, gast.Return) or any(may_exit(c, in_own_loop) for c in children)


def heeds_warnings(node: Node) -> bool:
    """Whether a `with` statement records warnings or makes errors of them, as its text shows."""
    settings = ("errstate", "catch_warnings", "simplefilter", "filterwarnings")
    for call in (inner for inner in own_nodes([node]) if isinstance(inner, gast.Call)):
        if getattr(call.func, "attr", getattr(call.func, "id", "")) in settings:
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            if any(getattr(value, "value", None) in ("raise", "error", True) for value in given):
                return True
    return False
