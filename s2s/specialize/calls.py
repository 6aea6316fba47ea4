"""Calls: find out what the callee is, and inline it if it is written in Python."""

from __future__ import annotations

import functools
import re
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import gast
import numpy as np

from s2s.errors import NotStatic
from s2s.frontend import operators, origins, scopes
from s2s.frontend.source import Definition, Node, NoSource, definition_of
from s2s.ir.nodes import Const, Value, is_const
from s2s.rules.registry import PLANS, Static, has_rule, static_use_of
from s2s.specialize import (
    expressions,
    flow,
    iteration,
    objects,
    operations,
    routines,
    rule_calls,
    statements,
    trees,
)
from s2s.specialize.context import INTRINSICS, Context
from s2s.specialize.flow import GOING, MORE, RESULT, RUNNING
from s2s.specialize.options import Options
from s2s.specialize.values import (
    NONE,
    Abstract,
    BuiltInMethod,
    Bundle,
    Certain,
    Closure,
    Extension,
    Frame,
    Function,
    Maybe,
    Method,
    Partial,
    Raised,
    Ref,
    container_kind,
)

Args = tuple[Abstract, ...]
Kwargs = dict[str, Abstract]
_DEEPEST, _MOST_INLINED = 400, 4000
_MOST_STEPS = Options().most_steps
_MOST_LEVELS = 6
"""A recursion that branches at each level would be inlined without end."""
_too_large: weakref.WeakSet[Node] = weakref.WeakSet()
"""The functions that took much of a budget that ran out. Their callers need not try again."""


def call(cx: Context, callee: Abstract, args: Args, kwargs: Kwargs) -> Abstract:
    if isinstance(callee, Maybe):
        return flow.by_presence(cx, (callee,), lambda known: call(cx, known, args, kwargs))
    if is_const(callee, None):
        cx.fail(TypeError, "'NoneType' object is not callable")
    if isinstance(callee, Const):
        fn = callee.value
        if any(isinstance(arg, Maybe) for arg in args) and (has_rule(fn) or _intrinsic(fn)):
            return flow.by_presence(cx, args, lambda *known: _call_constant(cx, fn, known, kwargs))
        return _call_constant(cx, fn, args, kwargs)
    if isinstance(callee, Function):
        return inline(cx, callee, args, kwargs)
    if objects.is_instance(callee):
        return call(cx, objects.special_method(cx, callee, "__call__"), args, kwargs)
    match callee:
        case Method(items=(_, Value())) if "correction" in kwargs:
            raise NotStatic("`np.std` takes `correction`, but the method does not")
        case Method(items=(function, instance)):
            return call(cx, function, (instance, *args), kwargs)
        case BuiltInMethod():
            return objects.call_built_in_method(cx, callee, args, kwargs)
        case Partial():
            return _call_partial(cx, callee, args, kwargs)
        case Closure():
            return _call_closure(cx, callee, args, kwargs)
        case Extension():
            return callee.call(cx, args, kwargs)
    raise NotStatic("what is called is known only at run time")


def _intrinsic(fn: Any) -> Callable[..., Abstract] | None:
    return INTRINSICS.get(fn) if isinstance(fn, Hashable) else None


def _call_constant(cx: Context, fn: Any, args: Args, kwargs: Kwargs) -> Abstract:
    if type(getattr(fn, "__self__", fn)) in (np.ufunc, type(np.sum)):
        if any(_may_take_over(cx, arg) for arg in (*args, *kwargs.values())):
            raise NotStatic(f"a class takes over `{fn.__name__}`")
    if fn is divmod and any(map(objects.is_instance, args)):
        raise NotStatic("`divmod` is given an object")
    handler = _intrinsic(fn)
    if handler is not None:
        if not rule_calls.fits(handler, (cx, *args), kwargs):
            raise NotStatic(f"`{fn.__name__}` is called in an unusual way")
        result = handler(cx, *args, **kwargs)
        if result is not NotImplemented:
            return result
    if isinstance(fn, types.FunctionType) and fn in PLANS:
        return cx.lift(fn(*(trees.to_tree(cx, arg) for arg in args)))
    folded = rule_calls.fold(cx, fn, args, kwargs)
    if folded is not None:
        return folded
    # An arm that stores a message usually gives up as well, and is best left as a cold path.
    if _is_plain_template(fn) and (cx.is_raising or not cx.branch_depth):
        return operations.format_text(cx, fn.__self__, args, kwargs)
    static = static_use_of(fn)
    if has_rule(fn) and static is not Static.NOTHING:
        return rule_calls.apply(cx, fn, args, kwargs)
    if static is Static.SOURCE:
        if isinstance(fn, type):
            return objects.instantiate(cx, fn, args, kwargs)
        fn = getattr(fn, "__wrapped__", fn) if type(fn) is type(np.sum) else fn
        if isinstance(fn, types.FunctionType):
            is_own = origins.is_own_file(fn.__code__.co_filename)
            return inline(
                cx, Function(fn, None if is_own else cx.inputs.guard.fixed(fn)), args, kwargs
            )
    raise NotStatic(f"`{getattr(fn, '__name__', fn)}` is called at run time")


def _is_plain_template(fn: Any) -> bool:
    """Whether it is a string's `format`, and reads no attributes or items of its arguments."""
    if type(text := getattr(fn, "__self__", None)) is not str or fn != text.format:
        return False
    return re.search(r"\{[^:}]*[.\[]", text) is None


def _may_take_over(cx: Context, value: Abstract) -> bool:
    """Whether it is or holds an instance with one of NumPy's hooks."""
    if objects.is_instance(value):
        return any(objects.has_method(cx, value, f"__array_{x}__") for x in ("function", "ufunc"))
    is_sequence = isinstance(value, tuple) or container_kind(value) == "list"
    return is_sequence and any(_may_take_over(cx, item) for item in cx.fixed_items(value) or ())


def opaque_class(value: Abstract) -> type | None:
    return getattr(getattr(value, "type", None), "cls", None)


def _call_partial(cx: Context, partial: Partial, args: Args, kwargs: Kwargs) -> Abstract:
    fn, leading, values = partial.items
    try:
        args = operators.partial_arguments(leading, args, opaque_class)
    except TypeError as error:
        raise NotStatic(str(error)) from None
    return call(cx, fn, args, dict(zip(partial.keywords, values, strict=True)) | kwargs)


def _call_closure(cx: Context, closure: Closure, args: Args, kwargs: Kwargs) -> Abstract:
    node, parent = closure.node, closure.frame
    defaults = dict(zip(_defaults(node), closure.items, strict=True))
    definition = _inner_definition(node, parent.definition.file)
    return enter(
        cx, definition, parent.function, parent, bind(cx, node, args, kwargs, defaults.get)
    )


@functools.lru_cache(maxsize=1024)
def _inner_definition(node: Node, file: str) -> Definition:
    return Definition(getattr(node, "name", "<lambda>"), file, node)


def _defaults(node: Node) -> dict[str, Node]:
    args = node.args
    positional = [*args.posonlyargs, *args.args]
    pairs = zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True)
    named = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    return {param.id: default for param, default in [*pairs, *named] if default is not None}


def capture(frame: Frame | None) -> None:
    while frame is not None:
        frame.is_captured, frame = True, frame.parent


def new_closure(cx: Context, node: Node) -> Bundle:
    capture(cx.frame)
    defaults = tuple(expressions.evaluate(cx, value) for value in _defaults(node).values())
    return Closure(defaults, node, cx.frame)


def bind(
    cx: Context, node: Node, args: Args, kwargs: Kwargs, default: Callable[[str], Any]
) -> Kwargs:
    spec, named = node.args, dict(kwargs)
    positional = [param.id for param in [*spec.posonlyargs, *spec.args]]
    bound = dict(zip(positional, args, strict=False))
    for name in [*positional[len(spec.posonlyargs) :], *(param.id for param in spec.kwonlyargs)]:
        if name in named and name not in bound:
            bound[name] = named.pop(name)
    for name in [*positional, *(param.id for param in spec.kwonlyargs)]:
        bound[name] = bound[name] if name in bound else default(name)
    is_repeated = any(name in positional[len(spec.posonlyargs) :] for name in named)
    extra = args[len(positional) :]
    if (
        None in bound.values()
        or is_repeated
        or (extra and not spec.vararg)
        or (named and not spec.kwarg)
    ):
        raise NotStatic(f"the arguments do not fit `{getattr(node, 'name', 'lambda')}`")
    if spec.vararg:
        bound[spec.vararg.id] = extra
    if spec.kwarg:
        bound[spec.kwarg.id] = cx.new("dict", dict, named)
    return bound


def default_of(cx: Context, function: Function, name: str) -> Abstract:
    """The default of a parameter, or None."""
    fn, path, inputs = function.fn, function.path, cx.inputs
    positional, defaults = fn.__code__.co_varnames[: fn.__code__.co_argcount], fn.__defaults__ or ()
    if name in positional[len(positional) - len(defaults) :]:
        k = positional.index(name) - len(positional)
        example, step = defaults[k], f"{{}}.__defaults__[{k}]"
    elif name in (fn.__kwdefaults__ or {}):
        example, step = fn.__kwdefaults__[name], f"{{}}.__kwdefaults__[{name!r}]"
    else:
        return None
    if path is None and origins.is_standard_file(fn.__code__.co_filename):
        return cx.lift(example)
    found = inputs.guard.follow(path or inputs.guard.fixed(fn), step, example, name, root=True)
    is_generated = fn.__code__.co_filename == "<string>"
    written = None if is_generated else _defaults(definition_for(function).node).get(name)
    literal = getattr(written, "operand", written)
    is_as_written = type(example) in (int, float) and getattr(literal, "value", None) == abs(
        example
    )
    # A dynamic call can store a varying float among the defaults of keywords.
    may_vary = cx.options.is_fragment and type(example) is float and name not in positional
    if isinstance(literal, gast.Constant) and is_as_written and not may_vary:
        inputs.guard.require_equal(found)
        return Const(example)
    return inputs.explore(found)


def definition_for(function: Function) -> Definition:
    try:
        return definition_of(function.fn)
    except NoSource as failure:
        raise NotStatic(str(failure)) from None


def inline(cx: Context, function: Function, args: Args, kwargs: Kwargs) -> Abstract:
    definition = definition_for(function)
    if cx.active_calls and function.fn.__code__ in cx.options.kept_apart:
        raise NotStatic(f"`{definition.name}` is compiled by itself", is_too_large=True)
    bound = bind(cx, definition.node, args, kwargs, lambda name: default_of(cx, function, name))
    return enter(cx, definition, function, None, bound)


def enter(
    cx: Context, definition: Definition, function: Function, parent: Frame | None, bound: Kwargs
) -> Abstract:
    """Run the body of a function, or prepare to if it is a generator."""
    scope = scopes.scope_of(definition)
    stack = (*cx.frame.stack, cx.node) if cx.active_calls else (cx.node,)

    def start(bound: Kwargs) -> Frame:
        frame = Frame(
            "frame",
            definition=definition,
            names=scope.names,
            declared_global=scope.declared_global,
            parent=parent,
            function=function,
            stack=stack,
        )
        for name, value in (bound | flow.AT_ENTRY).items():
            cx.heap.write((frame, name), value)
            if isinstance(value, Value) and not isinstance(value, Const) and function.path:
                value.hint = value.hint or name
        return frame

    if not scope.is_generator and function.path is not None:
        key = (definition.node, function.fn, parent)
        return routines.call(cx, definition, key, bound, lambda given: _run(cx, start(given)))
    if not scope.is_generator:
        return _run(cx, start(bound))

    def produce(consume: iteration.Body, control: Ref) -> None:
        frame = start(bound)

        def on_yield(value: Abstract) -> None:
            with flow.past_no_handler():  # the loop's body does not run inside the generator
                consume(value)
            flow.when(
                cx, (control, MORE), lambda: None, lambda: statements.leave_function(cx, NONE)
            )

        frame.on_yield = on_yield
        try:
            _run(cx, frame)
        except Raised as raised:
            if raised.op and function.path and raised.op.args[0].value is StopIteration:
                raise NotStatic("a generator turns `StopIteration` into another error") from None
            raise

    return iteration.new_iterator(cx, iteration.Generator(produce))


def _run(cx: Context, frame: Frame) -> Abstract:
    node, depth = frame.definition.node, cx.branch_depth + cx.loop_depth
    levels = {level for other, level in cx.active_calls if other is node}
    if len(levels | {depth}) > _MOST_LEVELS or len(cx.active_calls) > _DEEPEST:
        raise NotStatic(f"`{frame.definition.name}` is recursive")
    first = cx.inlined = cx.inlined + (frame.function.path is not None)
    if first > _MOST_INLINED or node in _too_large:
        raise NotStatic(
            f"`{frame.definition.name}` is part of too many calls to inline them all",
            is_too_large=True,
        )
    cx.active_calls.append((node, depth))
    first_step = cx.steps
    try:
        with cx.running(frame):
            statements.run(cx, frame.definition.body)
            flow.when(cx, (frame, RUNNING), lambda: cx.heap.write((frame, RESULT), NONE))
    except Certain as failure:  # the function that a rule stands for may raise something else
        raise (failure.in_doubt() if frame.function.path is None else failure) from None
    finally:
        cx.active_calls.pop()
        is_spent = cx.inlined > _MOST_INLINED and cx.inlined - first > _MOST_INLINED // 32
        is_spent |= cx.steps > _MOST_STEPS and cx.steps - first_step > _MOST_STEPS // 16
        if is_spent and frame.function.path is not None:
            _too_large.add(node)
    result = cx.heap.read((frame, RESULT))
    for name in (GOING, RUNNING, RESULT, *(() if frame.is_captured else frame.names)):
        cx.heap.forget((frame, name))
    return cx.usable(result)
