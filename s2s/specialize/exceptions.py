"""`raise`, `try` and `with`.

Compiled code has no handlers. It is *optimistic* instead: it takes the path on which nothing
raises, and if something does, dynamic calls start afresh. That is sound only if the code has
changed nothing by then, which its caller checks once the whole of it is known.
"""

from __future__ import annotations

import contextlib
import types
from collections.abc import Iterator

import gast

from s2s.errors import NotStatic
from s2s.frontend import operators, scopes
from s2s.frontend.source import Node
from s2s.ir import markers
from s2s.ir.nodes import Block, Const
from s2s.ir.nodes import calls as calls_in
from s2s.rules.effects import SETTINGS
from s2s.runtime.refusals import ColdPath
from s2s.specialize import (
    calls,
    cold_paths,
    expressions,
    flow,
    objects,
    statements,
    trees,
    variables,
)
from s2s.specialize.context import Context
from s2s.specialize.values import NONE, Certain, Conflict, Function, Missing, Raised


def run_assert(cx: Context, node: Node) -> None:
    def fail() -> None:
        with cold_paths.unless_cold(cx, is_conditional=True):
            given = [trees.to_tree(cx, expressions.evaluate(cx, node.msg))] if node.msg else []
        cx.fail(AssertionError, *given)

    if __debug__:
        flow.branch(cx, expressions.test(cx, node.test), lambda: None, fail)


def run_raise(cx: Context, node: Node) -> None:
    with cold_paths.unless_cold(cx, is_conditional=cx.branch_depth > 0):
        was_raising, cx.is_raising = cx.is_raising, True
        try:
            _raise(cx, node)
        finally:
            cx.is_raising = was_raising


def _raise(cx: Context, node: Node) -> None:
    is_call = isinstance(node.exc, gast.Call)
    if node.exc is None or node.cause is not None or (is_call and node.exc.keywords):
        raise NotStatic("this form of `raise` is decided at run time")
    cls = cx.literal(expressions.evaluate(cx, node.exc.func if is_call else node.exc))
    if not isinstance(cls, type):
        raise NotStatic("the exception is made at run time")
    args = [expressions.evaluate(cx, arg) for arg in node.exc.args] if is_call else []
    if cx.in_rule and cls is NotImplementedError:
        raise NotStatic(" ".join(map(cx.literal, args)), is_refusal=True)
    if cls is ColdPath:  # generated code is compiled again, and this exit must be its own
        raise NotStatic(cx.literal(args[0]))
    if cx.options.is_guarded:
        raise NotStatic("a handler may read what the exception carries")
    cx.fail(cls, *(trees.to_tree(cx, arg) for arg in args))


def run_with(cx: Context, node: Node) -> None:
    with _pinning(cx, scopes.heeds_warnings(node)):
        _run_inside(cx, node.items, node.body)


def _run_inside(cx: Context, items: list[Node], body: list[Node]) -> None:
    if not items:
        statements.run(cx, body)
        return
    item, call = items[0], items[0].context_expr
    maker = expressions.evaluate(cx, call.func) if isinstance(call, gast.Call) else None
    if isinstance(maker, Const) and any(maker.value is known for known in SETTINGS):
        if call.args or item.optional_vars or any(w.arg in (None, "call") for w in call.keywords):
            raise NotStatic("this form of `with` is decided at run time")
        given = {w.arg: Const(cx.literal(expressions.evaluate(cx, w.value))) for w in call.keywords}
        cx.builder.emit(markers.ENTER, (maker,), given)
        try:
            _run_inside(cx, items[1:], body)
        finally:
            cx.builder.do(markers.EXIT)
        return
    manager = expressions.evaluate(cx, call) if maker is None else expressions.call(cx, maker, call)
    if not objects.is_instance(manager):
        raise NotStatic("`with` is decided at run time")
    entered = objects.call_method(cx, manager, "__enter__")
    if item.optional_vars:
        statements.assign(cx, item.optional_vars, entered)
    # A manager may swallow an exception, so what could raise must run. One that only returns
    # None from `__exit__` cannot.
    with _optimistically(cx, "with", pins=_may_swallow(cx, manager)), flow.past_no_handler():
        _run_inside(cx, items[1:], body)
    objects.call_method(cx, manager, "__exit__", NONE, NONE, NONE)


def _may_swallow(cx: Context, manager: object) -> bool:
    leave = cx.inputs.guard.member(trees.class_of_container(manager), "__exit__")
    if not isinstance(leave, types.FunctionType):
        return True
    body = calls.definition_for(Function(leave, None)).body
    return any(isinstance(node, gast.Return) and node.value for node in scopes.own_nodes(body))


@contextlib.contextmanager
def _optimistically(cx: Context, keyword: str, pins: bool = True) -> Iterator[None]:
    if not cold_paths.may_start_afresh(cx):
        raise NotStatic(f"`{keyword}` is decided at run time")
    cx.is_optimistic = cx.skips_handlers = True
    with _pinning(cx, pins):
        yield


@contextlib.contextmanager
def _pinning(cx: Context, pins: bool) -> Iterator[None]:
    """Operations count for what they may raise, even if their results are not used."""
    was_pinned = cx.builder.pinned
    cx.builder.pinned |= pins
    try:
        yield
    finally:
        cx.builder.pinned = was_pinned


def run_try(cx: Context, node: Node) -> None:
    """An exception that is certain at compile time, as of a missing key, goes to its handler."""
    parts = [*node.body, *node.orelse, *(s for handler in node.handlers for s in handler.body)]
    if node.finalbody and any(map(scopes.may_exit, parts)):
        raise NotStatic("`finally` after an early exit is decided at run time")
    block, handler = cx.builder.block, None
    with _optimistically(cx, "try"):
        try:
            statements.run(cx, node.body)
        except Certain as failure:
            if (handler := _handler_for(cx, node, failure.cls)) is None:
                raise
        except Raised as raised:
            if raised.op not in block.ops or (cls := raised.op.args[0].value) is ColdPath:
                raise
            if not _is_as_written(cls):
                raise NotStatic("an exception is made at run time") from None
            if (handler := _handler_for(cx, node, cls)) is None:
                raise
            block.ops.remove(raised.op)
    with flow.past_no_handler() if node.finalbody else contextlib.nullcontext():
        if handler is None:
            statements.run_unless_left(cx, node.orelse)
        else:
            _handle(cx, handler)
    statements.run(cx, node.finalbody)


def _is_as_written(cls: type) -> bool:
    """Whether to make it runs no code and gives this very class, so that it need not be made."""
    hooks = (operators.class_attribute(cls, name) for name in ("__new__", "__init__"))
    has_code = any(isinstance(hook, types.FunctionType | staticmethod) for hook in hooks)
    return not has_code and not issubclass(cls, OSError | UnicodeError | BaseExceptionGroup)


@contextlib.contextmanager
def as_missing(cx: Context) -> Iterator[None]:
    """Around the code that computes an attribute. `hasattr` and others catch its errors."""
    ops = cx.builder.block.ops
    mark = len(ops)
    try:
        yield
    except Raised as raised:
        if raised.op in ops and raised.op.args[0].value is AttributeError:
            ops.remove(raised.op)
            raise Missing("an attribute is missing") from None
        raise
    finally:
        raises = (op for op in calls_in(Block(ops=ops[mark:])) if op.fn is markers.RAISE)
        if any(issubclass(op.args[0].value, AttributeError) for op in raises):
            raise NotStatic("only the data tell whether an attribute is missing")


def _handler_for(cx: Context, node: Node, cls: type) -> Node | None:
    """None if the exception just goes on."""
    for handler in node.handlers:
        if handler.type is None or issubclass(
            cls, cx.literal(expressions.evaluate(cx, handler.type))
        ):
            return handler
    if node.finalbody:
        raise NotStatic("an exception is handled at run time")
    return None


def _handle(cx: Context, handler: Node) -> None:
    if handler.name is not None:
        variables.store(cx, handler.name.id, Conflict("an exception is read at run time"))
    statements.run(cx, handler.body)
