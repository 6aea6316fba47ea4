"""Branches and loops whose course is known only at run time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Block, Const, If, Loop, Value, is_const
from s2s.ir.types import integer, renew
from s2s.specialize import cold_paths, runtime_lists
from s2s.specialize.context import Context
from s2s.specialize.merging import Contents, Merger, placeholder, replace_holes
from s2s.specialize.values import (
    FALSE,
    IRRELEVANT,
    NONE,
    TRUE,
    Abstract,
    Certain,
    Conflict,
    Fact,
    Frame,
    Maybe,
    Raised,
    Ref,
    Slot,
    Unfinished,
    clock,
    is_number,
)

Action = Callable[[], Abstract]
GOING, RUNNING, RESULT, MORE = "<going>", "<running>", "<result>", "<more>"
"""No exit has cut these statements short; no `return` has run; its value; the loop goes on."""
AT_ENTRY = {GOING: TRUE, RUNNING: TRUE, RESULT: IRRELEVANT}
_MOST_ROUNDS = 24


@dataclass
class _Arm:
    block: Block
    result: Abstract
    changes: dict[Slot, Abstract]
    raises: bool


def _run_arm(cx: Context, action: Action) -> _Arm:
    result, raises = None, False
    cx.heap.begin()
    cx.branch_depth += 1
    try:
        with cx.builder.inside(Block()) as block:
            result = action()
    except Raised:
        raises = True
    except Certain as failure:
        raise failure.in_doubt() from None
    finally:
        cx.branch_depth -= 1
        changes, _ = cx.heap.undo()
    return _Arm(block, result, changes, raises)


def _contents(cx: Context, changes: dict[Slot, Abstract]) -> Contents:
    return lambda ref: changes[ref, None] if (ref, None) in changes else cx.heap.read((ref, None))


def _name_of(slot: Slot) -> str:
    ref, key = slot
    if isinstance(ref, Frame) and ref.function.path is None:
        return ""
    return key.strip("<>") if isinstance(key, str) else ""


def _generalize(merger: Merger, slot: Slot, a: Abstract, b: Abstract) -> Abstract:
    merger.name = _name_of(slot)
    return merger.contents_of(slot[0], a, b) if slot[1] is None else merger.generalize(a, b)


def _yield(cx: Context, block: Block, hole: Value, given: Abstract) -> Value:
    if given is not IRRELEVANT:
        value: Value = given
        return value
    with cx.builder.inside(block):
        return placeholder(cx.builder, hole.type)


def branch(cx: Context, condition: Value, then: Action, otherwise: Action) -> Abstract:
    if isinstance(condition, Const):
        return then() if condition.value else otherwise()
    start = next(clock)
    arms = [_run_arm(cx, arm) for arm in cold_paths.pruned(cx, condition, (then, otherwise))]
    op = If(args=(condition,), blocks=[arm.block for arm in arms])
    cx.builder.add(op)
    alive = [arm for arm in arms if not arm.raises]
    if not alive:
        raise Raised
    if len(alive) == 1:  # what follows a check is not part of a branch
        cx.builder.block.ops += alive[0].block.ops
        alive[0].block.ops = []
        for slot, value in alive[0].changes.items():
            cx.heap.write(slot, value)
        return alive[0].result

    def left_by(arm: _Arm, slot: Slot) -> Abstract:
        if _has_returned(arm, slot):
            return IRRELEVANT
        if slot in arm.changes:
            return arm.changes[slot]
        return IRRELEVANT if slot[0].born > start else cx.heap.read(slot)

    merger = Merger()
    merger.contents = _contents(cx, arms[0].changes), _contents(cx, arms[1].changes)
    found: list[dict[Value, Any]] = [{}, {}]

    def merge(values: list[Abstract], template: Abstract) -> Abstract:
        for value, contents, holes in zip(values, merger.contents, found, strict=True):
            merger.fill(template, value, contents, holes)
        return template

    merged = {}
    for slot in dict.fromkeys([*arms[0].changes, *arms[1].changes]):
        if any(slot in arm.changes and not _has_returned(arm, slot) for arm in arms):
            values = [left_by(arm, slot) for arm in arms]
            merged[slot] = merge(values, _generalize(merger, slot, *values))
    merger.name, results = "", [arm.result for arm in arms]
    result = merge(results, merger.generalize(*results))
    for slot, value in merged.items():
        cx.heap.write(slot, value)
    for hole in found[0]:
        op.define(hole)
        for arm, holes in zip(arms, found, strict=True):
            arm.block.yields.append(_yield(cx, arm.block, hole, holes[hole]))
    return result


def _has_returned(arm: _Arm, slot: Slot) -> bool:
    """Whether the slot is a variable of a function that the arm returned from."""
    frame, name = slot
    if not isinstance(frame, Frame) or frame.is_captured or name not in frame.names:
        return False
    return is_const(arm.changes.get((frame, RUNNING)), False)


@contextlib.contextmanager
def past_no_handler() -> Iterator[None]:
    """What the code inside is certain to raise must not reach the handlers around it."""
    try:
        yield
    except Certain as failure:
        raise failure.in_doubt() from None
    except Raised as raised:
        raised.op = None
        raise


def by_presence(
    cx: Context, values: tuple[Abstract, ...], action: Callable[..., Abstract]
) -> Abstract:
    """`action(*values)`, on one path for each way in which some of them may be None."""
    for k, value in enumerate(values):
        if isinstance(value, Maybe):

            def given(known: Abstract, k: int = k) -> Action:
                return lambda: by_presence(cx, (*values[:k], known, *values[k + 1 :]), action)

            return cx.usable(branch(cx, value.flag, given(value.value), given(NONE)))
    return action(*values)


def when(cx: Context, flag: Slot, action: Action, otherwise: Action = lambda: None) -> None:
    """Run `action` where the flag is set. Each arm knows the flag's value."""

    def arm(value: Value, run: Action) -> Action:
        def known() -> None:
            cx.heap.write(flag, value)
            run()

        return known

    branch(cx, cx.heap.read(flag), arm(TRUE, action), arm(FALSE, otherwise))


def loop(
    cx: Context,
    bounds: tuple[Value, ...],
    body: Callable[[Value], None],
    control: Ref,
    assigned: Iterable[Slot] = (),
    descending: bool = False,
    remedy: tuple[Fact, ...] = (),
    snapshots: Value | None = None,
    entered: Hashable = None,
) -> None:
    """Run `body` until the types of what it carries are a fixed point.

    `entered` is the key of the fact that it runs at least once, which the caller then checks.
    """
    merger, more = Merger(next(clock), remedy), (control, MORE)
    entry = _contents(cx, {})
    merger.contents = entry, entry
    templates: dict[Slot, Abstract] = {}
    outer = cx.loop_guesses
    guesses = outer.enter(cx.site, is_outermost=not cx.loop_depth)
    assigned = list(assigned)
    for slot in assigned:
        if (guess := guesses.for_variable(slot[1], value := cx.heap.peek(slot))) is not None:
            templates[slot] = _generalize(merger, slot, value, guess)
    copies = cx.routines.copies.copy()
    for _ in range(_MOST_ROUNDS):
        cx.routines.copies, cx.loop_guesses = copies.copy(), guesses.for_a_round()
        try:
            block, changes, reads = _run_iteration(cx, templates, body, more)
        finally:
            cx.loop_guesses = outer
        merger.contents = entry, _contents(cx, changes)
        is_stable = True
        for slot, value in changes.items():
            if slot[0].born < merger.since:  # type: ignore[operator]
                old = templates[slot] if slot in templates else cx.heap.peek(slot)
                new = _generalize(merger, slot, old, value)
                if new is not old:
                    templates[slot] = new
                    is_stable &= slot not in reads and slot[1] is not None
        if is_stable:
            break
        runtime_lists.promote_all(cx.facts, [t for slot, t in templates.items() if not slot[1]])
    else:
        raise NotStatic("the types in a loop do not settle")

    for slot in assigned:
        guesses.note(slot[1], cx.heap.peek(slot), templates.get(slot))
    initial: dict[Value, Any] = {}
    final: dict[Value, Any] = {}
    for slot in sorted(templates, key=lambda slot: slot != more):
        merger.name = _name_of(slot)
        first = cx.heap.read(slot)
        if entered:
            parts = templates[slot], first, changes.get(slot)
            templates[slot], first = _overwritten(cx, merger, entered, *parts)
        merger.fill(templates[slot], first, entry, initial)
        merger.fill(templates[slot], changes.get(slot, templates[slot]), merger.contents[1], final)
    op = Loop(args=(bounds, []), blocks=[block], descending=descending)
    op.conditional, op.kwargs = more in templates, {"snapshots": snapshots} if snapshots else {}
    results = {}
    for hole, given in initial.items():
        start = _yield(cx, cx.builder.block, hole, given)
        result = hole.twin(renew(hole.type, merger.symbols))
        results[hole] = op.carry(start, hole, _yield(cx, block, hole, final[hole]), result)
    if not bounds and not op.conditional:
        raise NotStatic("a loop never ends")
    cx.builder.add(op)
    for slot, template in templates.items():
        cx.heap.write(slot, replace_holes(template, results))


def _overwritten(
    cx: Context, merger: Merger, entered: Hashable, template: Abstract, first: Any, last: Abstract
) -> tuple[Abstract, Abstract]:
    """The template and first value of what a loop assigns. It has not read what is in conflict."""
    if isinstance(template, dict) and isinstance(last, dict) and list(last) == list(template):
        template, first = dict(template), dict(first)
        for key in template:
            parts = template[key], first[key], last[key]
            template[key], first[key] = _overwritten(cx, merger, entered, *parts)
    elif isinstance(template, Conflict) and is_number(last):
        if entered in cx.facts:
            return merger.generalize(IRRELEVANT, last), IRRELEVANT
        template = Conflict(template.reason, (*template.remedies, ((entered, True),)))
    return template, first


def _run_iteration(
    cx: Context, templates: dict[Slot, Abstract], body: Callable[[Value], None], more: Slot
) -> tuple[Block, dict[Slot, Abstract], set[Slot]]:
    counter, has_raised = Value(integer()), False
    cx.heap.begin()
    for slot, template in templates.items():
        cx.heap.write(slot, template)
    cx.heap.begin()
    cx.loop_depth += 1
    try:
        with cx.builder.inside(Block([counter])) as block:
            body(counter)
    except Unfinished:
        pass  # this run only finds the types of the other paths
    except Raised:
        if cx.loop_depth == 1:
            raise NotStatic("every iteration of a loop raises") from None
        # It may read a list that the outer loop has yet to fill. If it runs, it raises.
        has_raised = True
    except Certain as failure:
        raise failure.in_doubt() from None
    finally:
        cx.loop_depth -= 1
        changes, reads = cx.heap.undo()
        cx.heap.undo()
    return block, {more: FALSE} if has_raised else changes, reads
