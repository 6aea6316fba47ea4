"""The ways into the specialiser: a whole call, or one rule in the middle of a transform."""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from s2s import effort
from s2s.errors import NotStatic
from s2s.ir.builder import Builder
from s2s.ir.nodes import Block, Tree
from s2s.ir.nodes import calls as calls_in
from s2s.rules import primitive_of
from s2s.rules.python.builtins import LOG_LEVELS, SINKS
from s2s.runtime.locks import fork_safe_lock
from s2s.specialize import calls, recursion_limit, runtime_lists, trees
from s2s.specialize.context import Context
from s2s.specialize.guards import Path
from s2s.specialize.options import Options
from s2s.specialize.values import Abstract, Function, Lesson, Raised, Restart

_MOST_RESTARTS = 200
_lock = fork_safe_lock()


@dataclass
class Example:
    """A call to compile for. `names` are those of the positional arguments."""

    callee: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    names: tuple[str, ...] = ()


@dataclass
class Explored:
    callee: Abstract
    args: tuple[Abstract, ...]
    kwargs: dict[str, Abstract]
    paths: list[Path]
    """Those of the arguments, the positional ones first."""


@contextmanager
def compiling(subject: str = "") -> Iterator[None]:
    """One thread compiles at a time, with room for the recursion that inlining takes."""
    with _lock, recursion_limit.room(), effort.counted(subject) as is_outermost:
        # Collections find little while a program is built, and take a fifth of the time.
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            yield
        except RecursionError:
            raise NotStatic("the program is nested too deeply to compile whole") from None
        finally:
            if is_outermost:
                # Our garbage refers to the arguments, and pandas copies a block that is shared.
                gc.collect(0)
            if was_collecting:
                gc.enable()


def argument_paths(cx: Context, example: Example) -> list[Path]:
    guard = cx.inputs.guard
    args, kwargs = Path("args", example.args), Path("kwargs", example.kwargs)
    guard.reject(f"len(args) != {len(example.args)} or len(kwargs) != {len(example.kwargs)}")
    names = [*example.names, *(f"arg_{k}" for k in range(len(example.names), len(example.args)))]
    paths = [
        guard.follow(args, f"{{}}[{k}]", a, names[k], True) for k, a in enumerate(example.args)
    ]
    if len(example.kwargs) > 1:
        guard.reject(f"[*kwargs] != {list(example.kwargs)!r}")
    cx.inputs.note_keys(kwargs, example.kwargs)
    return paths + [
        guard.follow(kwargs, f"{{}}[{k!r}]", a, k, True) for k, a in example.kwargs.items()
    ]


def explore(cx: Context, example: Example) -> Explored:
    paths = argument_paths(cx, example)
    callee = cx.inputs.explore(Path("callee", example.callee, "callee"))
    values = [cx.inputs.explore(path) for path in paths]
    count = len(example.args)
    return Explored(
        callee, tuple(values[:count]), dict(zip(example.kwargs, values[count:], strict=True)), paths
    )


class Attempts:
    """Runs the specialiser until it learns nothing new. `cx` is the latest run."""

    cx: Context

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.facts: dict[Hashable, Any] = {}

    def run(self, action: Callable[[Context], Any], builder: Builder | None = None) -> Any:
        """Each run gets a new block, or else goes on from the present end of `builder`'s."""
        mark = len(builder.block.ops) if builder else 0
        for _ in range(_MOST_RESTARTS):
            own = builder or Builder(Block(), primitive_of)
            own.pinned |= self.options.is_guarded
            del own.block.ops[mark:]
            self.cx = Context(own, self.facts, self.options)
            try:
                return action(self.cx)
            except Restart:
                continue
            except Raised:  # perhaps only because every path is cold
                failures = [found[0] for found in self.cx.exits.values()]
                raise (failures[-1] if failures else NotStatic("it always raises")) from None
            except NotStatic:
                if not runtime_lists.give_up_rows(self.facts):
                    raise
        raise NotStatic("its types do not settle")

    def learns_to_be_quiet(self, block: Block) -> bool:
        """Whether the code could run again, if the next attempt left out its rare messages."""
        if Lesson.QUIET in self.facts or not (self.cx.skips_handlers or self.cx.exits):
            return False
        shown = [op for op in calls_in(block) if op.fn in SINKS]
        always = [op for op in shown if op in block.ops and op.fn not in LOG_LEVELS]
        if is_worthwhile := bool(shown) and not always:
            self.facts[Lesson.QUIET] = True
        return is_worthwhile


def expand_rule(builder: Builder, rule: Any, args: Tree, kwargs: dict[str, Tree]) -> Tree:
    """Inline a rule at the end of the builder's block. Returns a tree, with None for `None`."""

    def expand(cx: Context) -> Tree:
        named = {name: trees.from_tree(tree) for name, tree in kwargs.items()}
        try:
            result = calls.inline(cx, Function(rule, None), trees.from_tree(args), named)
        except Raised:
            reason = f"the rule `{rule.__name__}` does not apply to these arguments"
            raise NotStatic(reason, is_refusal=True) from None
        return trees.to_tree(cx, result)

    return Attempts(Options(is_rule=True)).run(expand, builder)
