"""Expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import gast

from s2s.errors import NotStatic
from s2s.frontend import operators, scopes
from s2s.frontend.source import Node
from s2s.ir.nodes import Const, Value, is_const
from s2s.specialize import (
    calls,
    flow,
    iteration,
    objects,
    operations,
    row_lists,
    statements,
    subscripts,
    tables,
    variables,
)
from s2s.specialize.context import Context
from s2s.specialize.values import (
    FALSE,
    NONE,
    TRUE,
    Abstract,
    Frame,
    Maybe,
    Rows,
    Slice,
    container_kind,
)

_HANDLERS: dict[type, Callable[[Context, Node], Abstract]] = {}


def _handles(*kinds: type) -> Callable[[Callable[[Context, Node], Abstract]], Any]:
    return lambda handler: _HANDLERS.update(dict.fromkeys(kinds, handler))


def locate(cx: Context, node: Node) -> None:
    """What is emitted next comes from `node`, or from the user's call of the rule that holds it."""
    cx.node = node
    if not cx.in_rule:
        cx.builder.position = cx.frame.definition.position(node)


def evaluate(cx: Context, node: Node) -> Abstract:
    if type(node) not in _HANDLERS:
        raise NotStatic(f"`{type(node).__name__.lower()}` is decided at run time")
    value = _HANDLERS[type(node)](cx, node)
    is_new = isinstance(node.left if type(node) is gast.BinOp else node, gast.List | gast.ListComp)
    cx.unnamed = value if is_new else None
    return value


def test(cx: Context, node: Node) -> Value:
    """The truth of an expression, which spares `and` and `or` the merging of their operands."""
    if isinstance(node, gast.BoolOp):
        return _short_circuit(cx, node.values, isinstance(node.op, gast.And), as_test=True)  # type: ignore[no-any-return]
    return operations.truth(cx, evaluate(cx, node))


def refined(cx: Context, condition: Node, holds: bool, action: flow.Action) -> flow.Action:
    """`action`, knowing what the outcome of a test such as `x is None` says about `x`."""

    def run() -> Abstract:
        _refine(cx, condition, holds)
        return action()

    return run


def _refine(cx: Context, node: Node, holds: bool) -> None:
    if isinstance(node, gast.UnaryOp) and isinstance(node.op, gast.Not):
        _refine(cx, node.operand, not holds)
    elif isinstance(node, gast.BoolOp) and isinstance(node.op, gast.And) == holds:
        for part in node.values:
            _refine(cx, part, holds)
    elif isinstance(node, gast.Compare) and isinstance(node.left, gast.Name) and len(node.ops) == 1:
        frame, right = variables.owner_of(cx, node.left.id), node.comparators[0]
        is_none = isinstance(right, gast.Constant) and right.value is None
        if frame is not None and is_none and isinstance(node.ops[0], gast.Is | gast.IsNot):
            value = cx.heap.read((frame, node.left.id))
            if isinstance(value, Maybe) and value.absent is NONE:
                is_absent = isinstance(node.ops[0], gast.Is) == holds
                cx.heap.write((frame, node.left.id), NONE if is_absent else value.value)


def _short_circuit(cx: Context, nodes: list[Node], is_and: bool, as_test: bool) -> Abstract:
    first = test(cx, nodes[0]) if as_test else evaluate(cx, nodes[0])
    if len(nodes) == 1:
        return operations.as_flag(cx, first) if as_test else first
    rest = refined(cx, nodes[0], is_and, lambda: _short_circuit(cx, nodes[1:], is_and, as_test))
    settled = (FALSE if is_and else TRUE) if as_test else first
    if isinstance(settled, Maybe) and not is_and:
        settled = settled.value
    arms = (rest, lambda: settled) if is_and else (lambda: settled, rest)
    return flow.branch(cx, operations.truth(cx, first), *arms)


@_handles(gast.BoolOp)
def _boolean(cx: Context, node: Node) -> Abstract:
    return _short_circuit(cx, node.values, isinstance(node.op, gast.And), as_test=False)


@_handles(gast.Constant)
def _constant(cx: Context, node: Node) -> Abstract:
    return Const(node.value)


@_handles(gast.Name)
def _name(cx: Context, node: Node) -> Abstract:
    return variables.load(cx, node.id)


@_handles(gast.NamedExpr)
def _walrus(cx: Context, node: Node) -> Abstract:
    variables.store(cx, node.target.id, value := evaluate(cx, node.value))
    return value


@_handles(gast.Attribute)
def _attribute(cx: Context, node: Node) -> Abstract:
    owner = evaluate(cx, node.value)
    locate(cx, node)

    def attribute(known: Abstract) -> Abstract:
        if is_const(known, None) and not hasattr(None, node.attr):
            cx.fail(AttributeError, f"'NoneType' object has no attribute {node.attr!r}")
        return objects.get_attribute(cx, known, node.attr)

    return flow.by_presence(cx, (owner,), attribute)


@_handles(gast.Subscript)
def _subscript(cx: Context, node: Node) -> Abstract:
    container, index = evaluate(cx, node.value), evaluate(cx, node.slice)
    locate(cx, node)
    return subscripts.subscript(cx, container, index)


@_handles(gast.Slice)
def _slice(cx: Context, node: Node) -> Abstract:
    ends = (node.lower, node.upper, node.step)
    return Slice(tuple(NONE if end is None else evaluate(cx, end) for end in ends))


@_handles(gast.BinOp)
def _binary(cx: Context, node: Node) -> Abstract:
    left, right = evaluate(cx, node.left), evaluate(cx, node.right)
    locate(cx, node)
    return operations.binary(cx, operators.BINARY[type(node.op)], left, right)


@_handles(gast.UnaryOp)
def _unary(cx: Context, node: Node) -> Abstract:
    operand = (
        test(cx, node.operand) if isinstance(node.op, gast.Not) else evaluate(cx, node.operand)
    )
    locate(cx, node)
    return operations.unary(cx, operators.UNARY[type(node.op)], operand)


@_handles(gast.Compare)
def _compare(cx: Context, node: Node) -> Abstract:
    def chain(left: Abstract, k: int) -> Abstract:
        kind, right = type(node.ops[k]), evaluate(cx, node.comparators[k])
        locate(cx, node)
        if kind in operators.COMPARISONS:
            result = operations.binary(cx, operators.COMPARISONS[kind], left, right)
        else:
            is_identity = kind in (gast.Is, gast.IsNot)
            result = (operations.identical if is_identity else operations.is_in)(cx, left, right)
            if kind in (gast.IsNot, gast.NotIn):
                result = operations.unary(cx, operator.not_, result)
        if k + 1 == len(node.ops):
            return result
        return flow.branch(
            cx, operations.truth(cx, result), lambda: chain(right, k + 1), lambda: result
        )

    return chain(evaluate(cx, node.left), 0)


@_handles(gast.IfExp)
def _conditional(cx: Context, node: Node) -> Abstract:
    then = refined(cx, node.test, True, lambda: evaluate(cx, node.body))
    otherwise = refined(cx, node.test, False, lambda: evaluate(cx, node.orelse))
    return cx.usable(flow.branch(cx, test(cx, node.test), then, otherwise))


def _spliced(cx: Context, nodes: list[Node]) -> tuple[Abstract, ...]:
    items: list[Abstract] = []
    for node in nodes:
        if isinstance(node, gast.Starred):
            items += iteration.items_of(cx, evaluate(cx, node.value))
        else:
            items.append(evaluate(cx, node))
    return tuple(items)


@_handles(gast.Tuple)
def _tuple(cx: Context, node: Node) -> Abstract:
    return _spliced(cx, node.elts)


@_handles(gast.List)
def _list(cx: Context, node: Node) -> Abstract:
    items = _spliced(cx, node.elts)
    locate(cx, node)
    return cx.new_list(items)


@_handles(gast.Set)
def _set(cx: Context, node: Node) -> Abstract:
    return cx.lift(set(cx.literal(_spliced(cx, node.elts))))


def _entries(cx: Context, mapping: Abstract) -> dict[Any, Abstract]:
    if container_kind(mapping) != "dict":
        raise NotStatic("`**` is applied to something other than a dict")
    return {key: cx.usable(item) for key, item in cx.content(mapping).items()}


@_handles(gast.Dict)
def _dict(cx: Context, node: Node) -> Abstract:
    entries = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries.update(_entries(cx, evaluate(cx, value)))
        else:
            name = cx.literal(evaluate(cx, key))
            entries[name] = evaluate(cx, value)
    locate(cx, node)
    return tables.new_dict(cx, entries)


@_handles(gast.Call)
def _call(cx: Context, node: Node) -> Abstract:
    return call(cx, evaluate(cx, node.func), node)


def call(cx: Context, callee: Abstract, node: Node) -> Abstract:
    args = node.args
    if is_const(callee, zip) and [type(arg) for arg in args] == [gast.Starred]:
        table = evaluate(cx, args[0].value)
        if isinstance(table, Rows) and not cx.options.is_fragment:
            return row_lists.transposed(cx, table)
        args = iteration.items_of(cx, table)
    else:
        args = _spliced(cx, args)
    kwargs: dict[str, Abstract] = {}
    for keyword in node.keywords:
        value = evaluate(cx, keyword.value)
        given = _entries(cx, value) if keyword.arg is None else {keyword.arg: value}
        if given.keys() & kwargs.keys():
            raise NotStatic("a keyword is given twice")
        kwargs.update(given)
    locate(cx, node)
    return calls.call(cx, callee, args, kwargs)


@_handles(gast.Lambda)
def _lambda(cx: Context, node: Node) -> Abstract:
    return calls.new_closure(cx, node)


@_handles(gast.JoinedStr)
def _formatted(cx: Context, node: Node) -> Abstract:
    fields: list[Abstract] = []

    def template(parts: list[Node]) -> str:
        text = ""
        for part in parts:
            if isinstance(part, gast.Constant):
                text += part.value.replace("{", "{{").replace("}", "}}")
                continue
            fields.append(evaluate(cx, part.value))
            conversion = f"!{chr(part.conversion)}" if part.conversion >= 0 else ""
            spec = f":{template(part.format_spec.values)}" if part.format_spec else ""
            text += f"{{{conversion}{spec}}}"
        return text

    return operations.format_text(cx, template(node.values), fields, {})


def _clauses(
    cx: Context, node: Node, first: Abstract, each: Callable[[], None], scope: Frame
) -> None:
    """Run `each` for every combination that the clauses of a comprehension let through."""

    def clause(k: int, items: Abstract) -> None:
        generator = node.generators[k]

        def passed(tests: list[Node]) -> None:
            if tests:
                flow.branch(cx, test(cx, tests[0]), lambda: passed(tests[1:]), lambda: None)
            elif k + 1 < len(node.generators):
                clause(k + 1, evaluate(cx, node.generators[k + 1].iter))
            else:
                each()

        def iteration_body(item: Abstract) -> None:
            with cx.running(scope):
                statements.assign(cx, generator.target, item)
                passed(generator.ifs)

        cx.node = generator
        iteration.for_each(cx, items, iteration_body, scope.loops[0] if scope.loops else None)

    with cx.running(scope):
        clause(0, first)


def _scope(cx: Context, node: Node) -> Frame:
    outer, names = cx.frame, scopes.bound_names([clause.target for clause in node.generators])
    return Frame(
        "frame",
        definition=outer.definition,
        names=frozenset(names),
        parent=outer,
        function=outer.function,
        stack=outer.stack,
    )


@_handles(gast.ListComp, gast.DictComp)
def _comprehension(cx: Context, node: Node) -> Abstract:
    first = evaluate(cx, node.generators[0].iter)
    locate(cx, node)
    is_list = isinstance(node, gast.ListComp)
    result = cx.new_list(()) if is_list else tables.new_dict(cx, {})

    def each() -> None:
        if is_list:
            objects.call_method(cx, result, "append", evaluate(cx, node.elt))
        else:
            subscripts.store_item(cx, result, evaluate(cx, node.key), evaluate(cx, node.value))

    _clauses(cx, node, first, each, _scope(cx, node))
    return result


@_handles(gast.GeneratorExp)
def _generator(cx: Context, node: Node) -> Abstract:
    first, outer = evaluate(cx, node.generators[0].iter), cx.frame
    calls.capture(outer)

    def produce(consume: iteration.Body, control: Any) -> None:
        with cx.running(outer):
            scope = _scope(cx, node)
        scope.loops.append(control)
        _clauses(cx, node, first, lambda: consume(evaluate(cx, node.elt)), scope)

    return iteration.new_iterator(cx, iteration.Generator(produce))
