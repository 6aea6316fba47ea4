"""The arms of branches that compiled code leaves out. They cost nothing until they are taken.

    if re < 0:                                ->    if re < 0:
        raise Invalid(describe(re)) from None           raise ColdPath("...")

An arm is left out if it cannot be compiled, or, in a large program, if it is large itself and the
call at hand does not take it. When the code comes to one, it is compiled again or dynamic calls
start afresh. As with a handler, it must have changed nothing by then.

The trap: a test that guards a cold path is no mere check of the input. Its ties count.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from s2s.errors import NotStatic, Position
from s2s.ir.nodes import Value
from s2s.rules.python.builtins import LOG_LEVELS
from s2s.runtime.refusals import ColdPath
from s2s.specialize import runtime_lists
from s2s.specialize.context import Context
from s2s.specialize.values import Abstract, Lesson

Action = Callable[[], Abstract]
_LARGE_PROGRAM, _LARGE_ARM = 1500, 60
"""In operations."""
_ARMS = ("a branch is taken for the first time", "a branch is passed over for the first time")
_taken: set[tuple[Position | None, str]] = set()
"""The cold paths that have run after all, by their failures. None is guessed again."""


class Pruned(NotStatic):
    """The arm was left out only for its size."""


def taken(failures: list[NotStatic]) -> NotStatic:
    """Note that the exit which these failures made has been taken."""
    _taken.update((failure.position, failure.reason) for failure in failures)
    return failures[0]


def may_start_afresh(cx: Context) -> bool:
    options = cx.options
    is_one_operation = options.is_fragment and not options.is_whole
    return not (cx.in_rule or options.expects_nothing or is_one_operation)


def spend_a_step(cx: Context) -> None:
    cx.steps += 1
    if cx.builder.count > cx.most_operations:
        raise Pruned("")
    if max(cx.steps, cx.builder.count / 2) > cx.options.most_steps:
        raise NotStatic("the program is too large to compile whole", is_too_large=True)
    if cx.builder.count > _LARGE_PROGRAM and cx.branch_depth and may_start_afresh(cx):
        runtime_lists.learn(cx.facts, ((Lesson.PRUNE, True),))


@contextlib.contextmanager
def _exit_at(cx: Context, is_cold: Callable[[NotStatic], bool]) -> Iterator[None]:
    block, mark, position = cx.builder.block, len(cx.builder.block.ops), cx.builder.position
    try:
        yield
    except NotStatic as failure:
        failure.position = failure.position or cx.builder.position
        if not is_cold(failure):
            raise
        del block.ops[mark:]
        at = failure.position
        why = f"{failure.reason} ({at.function}, line {at.line})" if at else failure.reason
        cx.exits.setdefault(why, []).append(failure.with_traceback(None))
        cx.is_optimistic, cx.builder.position = True, position
        cx.fail(ColdPath, why)


def unless_cold(cx: Context, is_conditional: bool) -> contextlib.AbstractContextManager[None]:
    """If the code inside cannot be compiled, and may never run, put an exit in its place."""

    def is_cold(failure: NotStatic) -> bool:
        if isinstance(failure, Pruned) or (failure.needs_position and cx.loop_depth):
            return False
        is_hopeless = failure.is_too_large or (failure.position, failure.reason) in _taken
        return is_conditional and not is_hopeless and may_start_afresh(cx)

    return _exit_at(cx, is_cold)


def leave(cx: Context, reason: str) -> None:
    """Leave this path to dynamic calls, at a rule's request."""
    with unless_cold(cx, is_conditional=True):
        raise NotStatic(reason)


def is_silenced(cx: Context, show: Any, args: tuple[Abstract, ...]) -> bool:
    """Whether it is a message that its logger drops. One in a branch is left as a cold path."""
    logger = getattr(args[0], "path", None) if show in LOG_LEVELS else None
    if logger is not None and not logger.example.isEnabledFor(level := LOG_LEVELS[show]):
        cx.inputs.guard.reject(f"{logger.variable}.isEnabledFor({level})")
        return True
    if cx.branch_depth:
        leave(cx, "it shows something, and so cannot run again")
    return False


def pruned(cx: Context, condition: Value, arms: tuple[Action, Action]) -> list[Action]:
    """The arms of a branch, of which the one that this call does not take gives up if large."""
    position = cx.builder.position
    is_wanted = Lesson.PRUNE in cx.facts and may_start_afresh(cx)
    if not is_wanted or (outcome := cx.preview.truth(condition)) is None:
        return list(arms)
    hot, cold = (0, 1) if outcome else (1, 0)
    is_reached = cx.most_operations == float("inf")
    if is_reached:
        _taken.add((position, _ARMS[hot]))
    if not is_reached or (position, _ARMS[cold]) in _taken:
        return list(arms)

    def is_cold(failure: NotStatic) -> bool:
        if isinstance(failure, Pruned):
            failure.reason, failure.position = _ARMS[cold], position
        return isinstance(failure, Pruned)

    def within_limit() -> Abstract:
        with _exit_at(cx, is_cold):
            cx.most_operations = cx.builder.count + _LARGE_ARM
            try:
                return arms[cold]()
            finally:
                cx.most_operations = float("inf")

    return [within_limit if k == cold else arm for k, arm in enumerate(arms)]
