"""Statements. `return`, `break` and `continue` set flags, and what follows runs under them."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import Any

import gast

from s2s.errors import NotStatic
from s2s.frontend import operators, scopes
from s2s.frontend.source import Node
from s2s.ir.nodes import Call, Const, Value, is_const
from s2s.runtime import helpers
from s2s.specialize import (
    calls,
    cold_paths,
    exceptions,
    expressions,
    flow,
    iteration,
    objects,
    operations,
    patterns,
    subscripts,
    variables,
)
from s2s.specialize.context import Context
from s2s.specialize.flow import GOING, MORE, RESULT, RUNNING
from s2s.specialize.values import FALSE, NONE, TRUE, UNBOUND, Abstract, Ref, Slot, is_number

_DEEPEST = 16
"""Each early exit or `elif` nests what follows it. Longer runs of them are taken in halves."""
_HANDLERS: dict[type, Callable[[Context, Node], None]] = {}


def _handles(*kinds: type) -> Callable[[Callable[[Context, Node], None]], Any]:
    return lambda handler: _HANDLERS.update(dict.fromkeys(kinds, handler))


def run(cx: Context, statements: list[Node]) -> None:
    frame = cx.frame
    if len(statements) > _DEEPEST and sum(map(scopes.may_exit, statements)) > _DEEPEST:
        middle = len(statements) // 2
        run(cx, statements[:middle])
        run_unless_left(cx, statements[middle:])
        return
    for index, statement in enumerate(statements):
        cold_paths.spend_a_step(cx)
        expressions.locate(cx, statement)
        if isinstance(statement, gast.If) and index + 1 < len(statements):
            exits = scopes.always_exits(statement.body), scopes.always_exits(statement.orelse)
            if (
                any(exits) and len(_chain(statement)) <= _DEEPEST
            ):  # the rest belongs to the arm that goes on
                rest = statements[index + 1 :]
                then = _arm(cx, statement.body, [] if exits[0] else rest)
                _choose(cx, statement, then, _arm(cx, statement.orelse, [] if exits[1] else rest))
                return
        if type(statement) not in _HANDLERS:
            raise NotStatic(f"`{type(statement).__name__.lower()}` is decided at run time")
        _HANDLERS[type(statement)](cx, statement)
        if not is_const(cx.heap.read((frame, GOING)), True):
            run_unless_left(cx, statements[index + 1 :])
            return


def _arm(cx: Context, body: list[Node], rest: Sequence[Node] = ()) -> flow.Action:
    """An arm of an `if`, which may be left to dynamic calls, and then what follows the `if`."""
    depth = cx.branch_depth

    def action() -> None:
        if len(body) == 1 and isinstance(body[0], gast.If) and rest:  # `rest` joins an `elif`
            run(cx, [*body, *rest])
            return
        with cold_paths.unless_cold(cx, is_conditional=cx.branch_depth > depth):
            run(cx, body)
        if rest and is_const(cx.heap.read((cx.frame, GOING)), True):
            run(cx, list(rest))
        else:
            run_unless_left(cx, list(rest))

    return action


def run_unless_left(cx: Context, statements: list[Node]) -> None:
    if statements:
        _unless_left(cx, lambda: run(cx, statements))


def _unless_left(cx: Context, action: Callable[[], None]) -> None:
    frame = cx.frame

    def go_on() -> None:
        _resume(cx)
        action()

    def skip() -> None:
        if not frame.loops:
            cx.heap.write((frame, RUNNING), FALSE)

    flow.when(cx, (frame, GOING), go_on, skip)


def _exit_flags(cx: Context) -> list[Slot]:
    return [(cx.frame, GOING), (cx.frame, RUNNING), *((loop, MORE) for loop in cx.frame.loops)]


def _resume(cx: Context) -> None:
    """Control is here, so no exit has been taken."""
    for slot in _exit_flags(cx):
        if not is_const(cx.heap.peek(slot), True):
            cx.heap.write(slot, TRUE)


def leave_function(cx: Context, value: Abstract) -> None:
    cx.heap.write((cx.frame, RESULT), value)
    for slot in _exit_flags(cx):
        cx.heap.write(slot, FALSE)


def _choose(cx: Context, node: Node, then: flow.Action, otherwise: flow.Action) -> None:
    flow.branch(
        cx,
        expressions.test(cx, node.test),
        expressions.refined(cx, node.test, True, then),
        expressions.refined(cx, node.test, False, otherwise),
    )


@_handles(gast.If)
def _if(cx: Context, node: Node) -> None:
    chain = _chain(node)
    _first_true(cx, chain, _arm(cx, chain[-1].orelse))


def _chain(node: Node) -> list[Node]:
    """An `if` and each of its `elif`s."""
    chain = [node]
    while len(chain[-1].orelse) == 1 and isinstance(chain[-1].orelse[0], gast.If):
        chain += chain[-1].orelse
    return chain


def _first_true(cx: Context, chain: list[Node], otherwise: flow.Action) -> None:
    if not chain:
        otherwise()
    elif len(chain) <= _DEEPEST:
        expressions.locate(cx, chain[0])
        _choose(
            cx,
            chain[0],
            _arm(cx, chain[0].body),
            lambda: _first_true(cx, chain[1:], otherwise),
        )
    else:
        undecided, middle = (Ref("loop"), "undecided"), len(chain) // 2

        def second_half() -> None:
            _resume(cx)
            _first_true(cx, chain[middle:], otherwise)

        cx.heap.write(undecided, FALSE)
        _first_true(cx, chain[:middle], lambda: cx.heap.write(undecided, TRUE))
        flow.when(cx, undecided, second_half)


@_handles(gast.Return)
def _return(cx: Context, node: Node) -> None:
    leave_function(cx, expressions.evaluate(cx, node.value) if node.value else NONE)


@_handles(gast.Break, gast.Continue)
def _leave_iteration(cx: Context, node: Node) -> None:
    cx.heap.write((cx.frame, GOING), FALSE)
    if isinstance(node, gast.Break):
        cx.heap.write((cx.frame.loops[-1], MORE), FALSE)


@_handles(gast.Pass, gast.Global, gast.Nonlocal)
def _nothing(cx: Context, node: Node) -> None:
    pass


@_handles(gast.Expr)
def _expression(cx: Context, node: Node) -> None:
    value, frame = node.value, cx.frame
    if not isinstance(value, gast.Yield | gast.YieldFrom):
        discarded = expressions.evaluate(cx, value)
        for part in discarded if isinstance(discarded, tuple) else [discarded]:
            if isinstance(op := getattr(part, "op", None), Call) and not cx.in_rule:
                op.pinned = True  # it is made for what it may raise
        return
    assert frame.on_yield is not None
    given = expressions.evaluate(cx, value.value) if value.value else NONE
    if isinstance(value, gast.Yield):
        frame.on_yield(given)
    else:
        _looping(cx, lambda control: iteration.for_each(cx, given, frame.on_yield, control), [])  # type: ignore[arg-type]


def _looping(cx: Context, loop: Callable[[Ref], None], orelse: list[Node]) -> None:
    frame, control = cx.frame, iteration.new_control(cx)
    frame.loops.append(control)
    try:
        loop(control)
    finally:
        frame.loops.pop()
    cx.heap.write((frame, GOING), cx.heap.read((frame, RUNNING)))
    if orelse:

        def finish() -> None:
            _resume(cx)
            run(cx, orelse)

        flow.when(cx, (control, MORE), finish)


def _assigned(cx: Context, node: Node) -> list[Slot]:
    names = scopes.bound_names(node.body)
    return [(cx.frame, name) for name in names if name in cx.frame.names]


def _never_ends(cx: Context, node: Node) -> None:
    """After an endless loop with no `break`, the function has returned."""
    if not scopes.has_break(node.body):
        for slot in _exit_flags(cx):
            cx.heap.write(slot, FALSE)


@_handles(gast.For)
def _for(cx: Context, node: Node) -> None:
    items, frame = expressions.evaluate(cx, node.iter), cx.frame

    def iteration_body(item: Abstract) -> None:
        with cx.running(frame):
            expressions.locate(cx, node)
            _resume(cx)
            assign(cx, node.target, item)
            run(cx, node.body)
            cx.heap.write((frame, GOING), TRUE)

    is_endless = isinstance(iteration.source_of(items), iteration.Count)
    expressions.locate(cx, node)
    _looping(
        cx,
        lambda c: iteration.for_each(cx, items, iteration_body, c, _assigned(cx, node)),
        node.orelse,
    )
    if is_endless:
        _never_ends(cx, node)


@_handles(gast.While)
def _while(cx: Context, node: Node) -> None:
    """The test runs once before the loop and again at the end of each iteration."""
    frame, first = cx.frame, expressions.test(cx, node.test)

    def loop(control: Ref) -> None:
        looping = Ref("loop")
        cx.heap.write((looping, MORE), operations.as_flag(cx, first))

        def iteration_body(_: Value) -> None:
            _resume(cx)
            run(cx, node.body)
            expressions.locate(cx, node)
            cx.heap.write((frame, GOING), TRUE)
            again = flow.branch(cx, cx.heap.read((control, MORE)), next_test, lambda: FALSE)
            cx.heap.write((looping, MORE), again)

        def next_test() -> Value:
            return operations.as_flag(cx, expressions.test(cx, node.test))

        if not is_const(cx.heap.read((looping, MORE)), False):
            flow.loop(cx, (), iteration_body, looping, _assigned(cx, node))

    _looping(cx, loop, node.orelse)
    if isinstance(node.test, gast.Constant) and node.test.value:
        _never_ends(cx, node)


@_handles(gast.Assign)
def _assign(cx: Context, node: Node) -> None:
    value = expressions.evaluate(cx, node.value)
    for target in node.targets:
        assign(cx, target, value)


@_handles(gast.AnnAssign)
def _annotated(cx: Context, node: Node) -> None:
    if node.value is not None:
        assign(cx, node.target, expressions.evaluate(cx, node.value))


def assign(cx: Context, target: Node, value: Abstract) -> None:
    if isinstance(target, gast.Name):
        variables.store(cx, target.id, value)
    elif isinstance(target, gast.Attribute):
        objects.set_attribute(cx, expressions.evaluate(cx, target.value), target.attr, value)
    elif isinstance(target, gast.Subscript):
        container = expressions.evaluate(cx, target.value)
        subscripts.store_item(cx, container, expressions.evaluate(cx, target.slice), value)
    else:
        for part, item in zip(target.elts, _unpack(cx, target.elts, value), strict=True):
            assign(cx, part.value if isinstance(part, gast.Starred) else part, item)


def _unpack(cx: Context, targets: list[Node], value: Abstract) -> list[Abstract]:
    count = len(targets)
    star = next((k for k, t in enumerate(targets) if isinstance(t, gast.Starred)), None)
    if star is None and isinstance(value, Value) and cx.fixed_items(value) is None:
        if not isinstance(value, Const):
            if not is_const(operations.length(cx, value), count):
                cx.builder.do(helpers.check_length, value, count)
            return [subscripts.subscript(cx, value, Const(k)) for k in range(count)]
    items = list(iteration.items_of(cx, value))
    if len(items) != count if star is None else len(items) < count - 1:
        cx.fail(ValueError, f"cannot unpack {len(items)} values into {count} names")
    if star is not None:
        end = len(items) - (count - star - 1)
        items[star:end] = [cx.new_list(items[star:end])]
    return items


@_handles(gast.AugAssign)
def _augmented(cx: Context, node: Node) -> None:
    target, update = node.target, operators.IN_PLACE[type(node.op)]

    def updated(old: Abstract) -> Abstract:
        change = expressions.evaluate(cx, node.value)
        expressions.locate(cx, node)
        return subscripts.in_place(cx, update, old, change)

    if isinstance(target, gast.Name):
        variables.store(cx, target.id, updated(variables.load(cx, target.id)))
        return
    owner = expressions.evaluate(cx, target.value)
    if isinstance(target, gast.Attribute):
        new = updated(objects.get_attribute(cx, owner, target.attr))
        objects.set_attribute(cx, owner, target.attr, new)
        return
    index = expressions.evaluate(cx, target.slice)
    old, mark = subscripts.subscript(cx, owner, index), len(cx.builder.block.ops)
    change = expressions.evaluate(cx, node.value)
    expressions.locate(cx, node)
    if not subscripts.add_in_place(cx, update, owner, index, change, mark):
        new = subscripts.in_place(cx, update, old, change)
        if not (new is old and is_number(owner) and subscripts.is_view(old)):
            subscripts.store_item(cx, owner, index, new)


@_handles(gast.Delete)
def _delete(cx: Context, node: Node) -> None:
    for target in node.targets:
        if isinstance(target, gast.Name):
            variables.store(cx, target.id, UNBOUND)
        elif isinstance(target, gast.Subscript):
            container = expressions.evaluate(cx, target.value)
            objects.call_method(
                cx, container, "__delitem__", expressions.evaluate(cx, target.slice)
            )
        else:
            raise NotStatic("this form of `del` is decided at run time")


@_handles(gast.FunctionDef)
def _define(cx: Context, node: Node) -> None:
    decorators = [expressions.evaluate(cx, decorator) for decorator in node.decorator_list]
    function = calls.new_closure(cx, node)
    for decorator in reversed(decorators):
        function = calls.call(cx, decorator, (function,), {})
    variables.store(cx, node.name, function)


@_handles(gast.Import, gast.ImportFrom)
def _import(cx: Context, node: Node) -> None:
    def module(name: str) -> Any:
        try:
            name = importlib.util.resolve_name(
                name, cx.frame.function.fn.__globals__.get("__package__")
            )
            found = importlib.import_module(name)
        except Exception as error:
            raise NotStatic(f"`{name}` cannot be imported") from error
        guard = cx.inputs.guard
        guard.reject(f"{guard.constant(sys.modules)}[{name!r}] is not {guard.constant(found)}")
        return found

    for alias in node.names:
        top = alias.name.partition(".")[0]
        if isinstance(node, gast.Import):
            found = module(alias.name)
            value = Const(found if alias.asname else module(top))
        else:
            value = objects.get_attribute(
                cx, Const(module("." * node.level + (node.module or ""))), top
            )
        variables.store(cx, alias.asname or top, value)


_handles(gast.Assert)(lambda cx, node: exceptions.run_assert(cx, node))
_handles(gast.Raise)(lambda cx, node: exceptions.run_raise(cx, node))
_handles(gast.With)(lambda cx, node: exceptions.run_with(cx, node))
_handles(gast.Try)(lambda cx, node: exceptions.run_try(cx, node))


@_handles(gast.Match)
def _match(cx: Context, node: Node) -> None:
    patterns.match(cx, node)
