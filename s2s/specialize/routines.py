"""Compile a function once, as a routine, where inlining it at each call would not end or not pay.

    def total(x, k):                       def total(k, x):        # `k` differs from call to call
        if k == len(x):             ->         ...
            return 0.0                         t = total(k + 1, x)
        return x[k] * total(x, k + 1)

Numbers and arrays among the arguments become parameters, and so do the values that the body finds
elsewhere, as in a closure (lambda lifting). All else must be the same at each call. The types of a
recursion are a least fixed point: at first a recursive call is taken never to return.

Routines serve one derivative only. Under a second, and wherever a function turns out to change
something outside itself, calls are inlined as before, and a recursion is left to dynamic calls.
"""

from __future__ import annotations

import enum
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from s2s.analysis.effects import has_effects
from s2s.analysis.storage import Storage, is_list, nodes_of
from s2s.errors import NotStatic
from s2s.frontend.source import Definition
from s2s.ir.nodes import Block, Call, Const, Value, calls, free_values, substitute, walk
from s2s.ir.primitive import Primitive
from s2s.ir.routines import Routine
from s2s.ir.types import Dim, Number, Symbol, can_vary, join
from s2s.specialize.outlines import Outline, outline_of
from s2s.specialize.values import (
    Abstract,
    Certain,
    Lesson,
    Raised,
    Restart,
    Slot,
    Unfinished,
    clock,
)

if TYPE_CHECKING:
    from s2s.specialize.context import Context

Bound = dict[str, Abstract]
Inline = Callable[[Bound], Abstract]
_SMALLEST = 10
"""A function of fewer operations than this is always inlined."""
_MOST_REPEATED, _MOST_REPEATED_IN_LOOPS = 600, 4000
"""How many operations may be copies of one function. In a loop, a call costs more than copies."""
_MOST_VERSIONS, _MOST_ROUNDS, _CHEAP_RESTART = 6, 12, 2000


class _Need(enum.IntEnum):
    """Why a function is to be a routine."""

    REPEATED = 1
    REPEATED_IN_LOOPS = 2
    RECURSIVE = 3


@dataclass(eq=False)
class _Version:
    """A routine, and the calls that it serves."""

    routine: Routine
    key: Hashable
    arguments: Outline
    """Its values are the parameters, or else constants and values that each call must pass."""
    params: set[Value]
    result: Outline | None = None
    captured: list[Value] = field(default_factory=list)
    reads: dict[Slot, Abstract] = field(default_factory=dict)
    """What the body has found in variables and objects outside it."""
    own: set[Dim] = field(default_factory=set)
    """The lengths in its parameters that differ from call to call."""
    own_in_result: set[Dim] = field(default_factory=set)
    rule: Primitive = field(default_factory=lambda: Primitive("general", checks=True))


class Routines:
    """The routines of one run of the specialiser, and the counts that tell when to make one."""

    def __init__(self) -> None:
        self.finished: dict[Hashable, list[_Version]] = defaultdict(list)
        self.open: list[_Version] = []
        self.copies: Counter[Hashable] = Counter()
        self.sizes: dict[Hashable, int] = {}
        self.are_forbidden = False


class _Widened(Exception):
    """A recursive call has passed more than the parameters had room for."""


def call(
    cx: Context, definition: Definition, key: Hashable, bound: Bound, inline: Inline
) -> Abstract:
    """Call a function of the user's. `key` tells it from other closures of the same source."""
    node, state = definition.node, cx.routines
    if any(version.key == key for version in state.open):
        return _recur(cx, key, bound)
    is_recursive = _branches_at_each_level(cx, node)
    if is_recursive and _are_allowed(cx, True):
        _learn(cx, node, _Need.RECURSIVE)
    need = cx.facts.get((Lesson.ROUTINE, node), 0)
    if need >= _need_here(cx) and (Lesson.INLINE, node) not in cx.facts:
        if _are_allowed(cx, need is _Need.RECURSIVE):
            try:
                return _as_routine(cx, definition, key, bound, inline)
            except NotStatic as failure:
                if failure.is_too_large or cx.builder.count > cx.most_operations:
                    raise
                cx.facts[Lesson.INLINE, node] = failure.reason
    if is_recursive:
        why = cx.facts.get((Lesson.INLINE, node))
        raise NotStatic(f"`{definition.name}` is recursive{f', and {why}' if why else ''}")
    before = cx.builder.count
    result = inline(bound)
    _count(cx, node, cx.builder.count - before)
    return result


def _branches_at_each_level(cx: Context, node: Hashable) -> bool:
    levels = {level for other, level in cx.active_calls if other is node}
    return len(levels | {cx.branch_depth + cx.loop_depth}) > 2


def _are_allowed(cx: Context, is_recursive: bool) -> bool:
    options = cx.options
    derivatives = cx.order + 1 if options.is_fragment else cx.order
    if derivatives != 1 or options.has_met_nan or (options.is_trial and options.is_fragment):
        return False
    # Exact zeros are found best, and kernels are formed only, in code that is all in one piece.
    needs_one_piece = options.expects_nothing or options.is_native or cx.routines.are_forbidden
    return is_recursive or not needs_one_piece


def _need_here(cx: Context) -> _Need:
    return _Need.REPEATED_IN_LOOPS if cx.loop_depth else _Need.REPEATED


def _learn(cx: Context, node: Hashable, need: _Need) -> None:
    if cx.facts.get((Lesson.ROUTINE, node), 0) < need and (Lesson.INLINE, node) not in cx.facts:
        cx.facts[Lesson.ROUTINE, node] = need
        if cx.steps < _CHEAP_RESTART:  # so that the earlier calls use it too
            raise Restart


def _count(cx: Context, node: Hashable, size: int) -> None:
    state = cx.routines
    state.copies[node] += 1
    state.sizes[node] = size
    most = _MOST_REPEATED_IN_LOOPS if cx.loop_depth else _MOST_REPEATED
    if size < _SMALLEST or (state.copies[node] - 1) * size < most or not _are_allowed(cx, False):
        return
    for other, copies in state.copies.items():  # the next would soon follow
        if other is not node and copies > 1 and state.sizes[other] >= size:
            cx.facts.setdefault((Lesson.ROUTINE, other), _Need.REPEATED)
    _learn(cx, node, _need_here(cx))


# Calls


def _as_routine(
    cx: Context, definition: Definition, key: Hashable, bound: Bound, inline: Inline
) -> Abstract:
    given, known = outline_of(cx, bound), cx.routines.finished[key]
    alike = [v for v in known if v.arguments.shape == given.shape and _is_current(cx, v)]
    version = next((v for v in alike if _fits(v, given)), None)
    if version is None:
        if len(known) >= _MOST_VERSIONS:
            raise NotStatic("it is called in too many ways")
        version = _Version(Routine(definition.name.strip("<>")), key, given, set())
        if alike or cx.facts[Lesson.ROUTINE, definition.node] is not _Need.RECURSIVE:
            _open_all(version, alike[-1] if alike else None)
        _compile(cx, version, inline)
        known.append(version)
    if not cx.options.is_fragment and not cx.options.expects_nothing:
        cx.is_optimistic = cx.expects_no_nan = True  # a zero may cancel an infinity across a call
    return _emit(cx, version, given)


def of_callback(
    cx: Context, callee: Abstract, types: list[Number], extra: tuple[Abstract, ...], name: str
) -> tuple[Routine, list[Value]]:
    """A function for a library to call, and the values that it takes after those of `types`."""
    from s2s.specialize.calls import call as call_any  # it is built on this module

    params = [Value(type_, "unknown") for type_ in types]
    version = _Version(Routine(name), object(), outline_of(cx, tuple(params)), set(params))
    _compile(cx, version, lambda given: call_any(cx, callee, (*given, *extra), {}))
    if version.result is None or version.result.shape is not Value:
        raise NotStatic("a callback returns something other than a number or an array")
    return version.routine, version.captured


def _is_current(cx: Context, version: _Version) -> bool:
    is_pinned = all(op.pinned for op in calls(version.routine.block))
    return (is_pinned or not cx.builder.pinned) and all(
        cx.heap.read(slot) is content for slot, content in version.reads.items()
    )


def _recur(cx: Context, key: Hashable, bound: Bound) -> Abstract:
    version, given = cx.routines.open[-1], outline_of(cx, bound)
    if version.key != key or version.arguments.shape != given.shape:
        raise NotStatic("its calls differ in more than numbers")
    version.routine.is_recursive = True
    if not _fits(version, given):
        _widen(version, given)
        raise _Widened
    if version.result is None:
        raise Unfinished
    return _emit(cx, version, given)


def _emit(cx: Context, version: _Version, given: Outline) -> Abstract:
    assert version.result is not None
    pairs = zip(version.arguments.values, given.values, strict=True)
    passed = [(param, arg) for param, arg in pairs if not isinstance(param, Const)]
    lengths = _Lengths(version, passed)
    results = [value for value in version.result.values if not isinstance(value, Const)]
    types = tuple(lengths.outside(value.type) for value in results)
    args = (*(arg for _, arg in passed), *version.captured)
    op = cx.builder.typed(version.routine, args, {}, types, version.rule)
    op.unpacks, made = len(types) != 1, iter(op.results)
    for result in op.results:
        result.varied = can_vary(result.type)
        result.hint = f"{version.routine.__name__.strip('_')}_value"
    values = [v if isinstance(v, Const) else next(made) for v in version.result.values]
    return version.result.rebuilt(cx, values)


class _Lengths:
    """Says what a routine's symbols stand for at one call."""

    def __init__(self, version: _Version, passed: list[tuple[Value, Value]]) -> None:
        self.known: dict[Dim | None, Dim | None] = {None: None}
        for value in version.arguments.values:
            self.known.update({dim: dim for dim in _dims(value) if dim not in version.own})
        for param, arg in passed:
            if isinstance(param.type, Number) and param.type.shape is not None:
                self.known.update(zip(_dims(param), _dims(arg), strict=True))

    def dim(self, dim: Any) -> Any:
        if not isinstance(dim, Symbol) or dim.formula:
            return dim
        if self.known.get(dim) is None:
            self.known[dim] = Symbol(dim.is_never_one)
        return self.known[dim]

    def outside(self, type_: Any) -> Any:
        if not isinstance(type_, Number):
            return type_
        shape = None if type_.shape is None else tuple(map(self.dim, type_.shape))
        return Number(type_.kinds, shape, self.dim(type_.length))


def _dims(value: Value) -> tuple[Any, ...]:
    type_ = value.type
    return (*(type_.shape or ()), type_.length) if isinstance(type_, Number) else ()


# Parameters


def _is_same(a: Value, b: Value) -> bool:
    if isinstance(a, Const) and isinstance(b, Const) and not hasattr(a.value, "__array__"):
        return type(a.value) is type(b.value) and repr(a.value) == repr(b.value)
    return a is b


def _is_alike(a: Value, b: Value) -> bool:
    """Whether one variable can hold both, and still compile to good code."""
    x, y = a.type, b.type
    if not (isinstance(x, Number) and isinstance(y, Number)):
        return False
    return (x.rank, x.is_scalar, x.is_array) == (y.rank, y.is_scalar, y.is_array)


def _has_room(holder: Value, value: Value, own: set[Dim]) -> bool:
    if isinstance(holder, Const):
        return _is_same(holder, value)
    if not _is_alike(holder, value):
        return holder.type == value.type
    return join(holder.number, value.number, set(own)) == holder.type


def _fits(version: _Version, given: Outline) -> bool:
    return all(
        _has_room(own, value, version.own) and _has_same_dtype(own, value)
        if own in version.params
        else _is_same(own, value)
        for own, value in zip(version.arguments.values, given.values, strict=True)
    )


def _has_same_dtype(param: Value, arg: Value) -> bool:
    return not can_vary(arg.type) or param.number.dtype == arg.number.dtype


def _joined(a: Value, b: Value, own: set[Dim], name: str = "") -> Value:
    if not _is_alike(a, b) or not (_has_same_dtype(a, b) or _has_same_dtype(b, a)):
        raise NotStatic(f"`{name or 'its result'}` has another type at each level")
    made = Value(join(a.number, b.number, own), name)
    made.varied = can_vary(made.type)
    return made


def _widen(version: _Version, given: Outline) -> None:
    outline = version.arguments
    values = list(outline.values)
    for k, (old, new) in enumerate(zip(outline.values, given.values, strict=True)):
        if not (_has_room(old, new, version.own) if old in version.params else _is_same(old, new)):
            values[k] = _joined(old, new, version.own, outline.names[k])
            version.params.add(values[k])
    if values == outline.values:
        raise NotStatic("its arguments have another precision at each level")
    version.arguments = replace(outline, values=values)


def _open_all(version: _Version, earlier: _Version | None) -> None:
    """Make a parameter of each value, and of each float that an earlier call had otherwise."""
    outline, values = version.arguments, list[Value]()
    for k, value in enumerate(outline.values):
        other = earlier.arguments.values[k] if earlier else value
        is_float = can_vary(value.type) and can_vary(other.type) and _is_alike(value, other)
        if is_float and not _is_same(value, other) and _has_same_dtype(value, other):
            value = _joined(value, other, version.own, outline.names[k])
        elif isinstance(value, Const):
            values.append(value)
            continue
        elif isinstance(value.type, Number) and not value.type.shape and value.type.length:
            value = _joined(value, Value(replace(value.type, length=Symbol())), version.own)
        values.append(param := Value(value.type, outline.names[k]))
        param.varied = can_vary(param.type)
        version.params.add(param)
    version.arguments = replace(outline, values=values)


# Bodies


def _compile(cx: Context, version: _Version, inline: Inline) -> None:
    state, copies = cx.routines, cx.routines.copies.copy()
    state.open.append(version)
    try:
        for _ in range(_MOST_ROUNDS):
            state.copies = copies.copy()
            try:
                block, result = _run_body(cx, version, inline)
            except _Widened:
                version.result = None
                continue
            if _settles(version, result):
                return _close(version, block, result)
        raise NotStatic("its types do not settle")
    finally:
        state.open.pop()


def _run_body(cx: Context, version: _Version, inline: Inline) -> tuple[Block, Outline]:
    start, outline = next(clock), version.arguments
    cx.heap.begin()
    try:
        with cx.builder.inside(Block()) as block:
            result = outline_of(cx, inline(outline.rebuilt(cx, outline.values)), start)
    except Raised:
        raise NotStatic("it never returns") from None
    except Certain as failure:
        raise failure.in_doubt() from None
    finally:
        changes, reads = cx.heap.undo()
    if any(ref.born < start for ref, _ in changes):
        raise NotStatic("it changes a variable or an object outside it")
    version.reads = {slot: cx.heap.peek(slot) for slot in reads if slot[0].born < start}
    return block, result


def _settles(version: _Version, result: Outline) -> bool:
    """Whether the recursive calls had room for this result. If not, they get it."""
    assumed = version.result
    if not version.routine.is_recursive or assumed is None:
        version.result = result
        return not version.routine.is_recursive
    if assumed.shape != result.shape:
        raise NotStatic("its result has another structure at each level")
    own = version.own_in_result
    values = [
        old if _has_room(old, new, own) else _joined(old, new, own)
        for old, new in zip(assumed.values, result.values, strict=True)
    ]
    version.result = replace(assumed, values=values)
    return values == assumed.values


def _close(version: _Version, block: Block, result: Outline) -> None:
    """Turn the values from outside into parameters, and check that the block keeps to itself."""
    assert version.result is not None
    routine, pairs = version.routine, zip(version.result.values, result.values, strict=True)
    block.yields = [value for assumed, value in pairs if not isinstance(assumed, Const)]
    block.params = passed = [v for v in version.arguments.values if not isinstance(v, Const)]
    version.captured = free_values(block)
    for op in calls(block):
        if op.fn is routine:
            op.args = (*op.args, *version.captured)
    outer = [*passed, *version.captured]
    block.params = [value if value in version.params else value.twin() for value in outer]
    substitute(block, {a: b for a, b in zip(outer, block.params, strict=True) if a is not b})
    for value in block.yields:
        value.hint = value.hint or ("" if isinstance(value, Const) else "result")
    routine.block, routine.arity = block, len(block.yields)
    _check(routine)
    version.rule.operands = len(block.params)
    version.rule.selects = len(block.yields) > 1 or any(map(_may_leave_out, walk(block)))
    version.rule.doubts = any(op.rule.doubts for op in calls(block))


def _may_leave_out(op: Any) -> bool:
    if not isinstance(op, Call):
        return True
    return op.rule.selects or op.rule.absorbs or op.rule.form == "structural"


def _check(routine: Routine) -> None:
    block, storage = routine.block, Storage(routine.block)
    if has_effects(block):
        raise NotStatic("it has effects")
    if any(storage.is_written(node) for value in block.params for node in nodes_of(value)):
        raise NotStatic("it writes to an array or a list from outside")
    if any(map(is_list, [*(v for v in block.params if can_vary(v.type)), *block.yields])):
        raise NotStatic("it takes or returns a list of varying length")
    sets = list(map(storage.alias_set, block.yields))
    if any(aliases.is_read_only for aliases in sets):
        raise NotStatic("it returns an array that cannot be written")
    routine.shares_memory = len(set(sets)) < len(sets) or any(s.is_external for s in sets)
