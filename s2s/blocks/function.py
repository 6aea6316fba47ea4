"""A decorated function that has blocks, in its compiled form."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Hashable, Iterator
from typing import Any

import gast

from s2s.blocks.rewriting import BlockRewriter
from s2s.blocks.watching import ForwardAccumulator, GradientTape, Idle, WatchingBlock
from s2s.driver import modes
from s2s.driver.request import Request
from s2s.driver.runner import Runner
from s2s.driver.ties import settling
from s2s.driver.ties.history import history_of
from s2s.driver.ties.marks import marks_of
from s2s.driver.ties.trials import Trials
from s2s.dynamic import rewritten_code
from s2s.dynamic.level import by_its_method
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.witness import Witness
from s2s.errors import UnsupportedError
from s2s.frontend.source import Node, NoSource, definition_of
from s2s.rules.registry import InstancesOf, run_time
from s2s.versions import key_of

_BLOCKS = {"ForwardAccumulator": ForwardAccumulator, "GradientTape": GradientTape}


def _block_named(fn: Any, name: str) -> Any:
    found = fn.__globals__.get(name)
    return found if any(found is cls for cls in _BLOCKS.values()) else _BLOCKS.get(name)


def compile_blocks(fn: Any) -> Any:
    """`fn`, with its blocks compiled away if it has any."""
    code = fn.__code__ if isinstance(fn, types.FunctionType) else None
    names = code.co_names + code.co_freevars if code else ()
    return WithBlocks(fn) if any(_block_named(fn, name) for name in names) else fn


class _Switch:
    """Stands for the level of the innermost block that is open."""

    def __init__(self, fn: Any, level: Interpreter) -> None:
        self._fn, self._level = fn, level

    def __getattr__(self, name: str) -> Any:
        return getattr(self._level, name)

    def managed(self, manager: Any, shape: Any) -> Any:
        is_block = isinstance(manager, WatchingBlock)
        return self._inside(manager) if is_block else self._level.managed(manager, shape)

    @contextlib.contextmanager
    def _inside(self, block: WatchingBlock) -> Iterator[WatchingBlock]:
        outer, self._level, block.outer_variable = self._level, block.level, self._variable
        try:
            yield block
        finally:
            self._level = outer
            block.close()

    def _variable(self, name: str) -> tuple[Any, Any]:
        free = self._fn.__code__.co_freevars
        if name in free:
            return self._fn.__closure__[free.index(name)], "cell_contents"
        return self._fn.__globals__, (name,)


class WithBlocks:
    def __init__(self, fn: Any) -> None:
        functools.update_wrapper(self, fn)
        self.fn = fn

    def _is_tape(self, node: Node) -> bool | None:
        name = node.attr if isinstance(node, gast.Attribute) else getattr(node, "id", "")
        block = _block_named(self.fn, name)
        return None if block is None else block is GradientTape

    @functools.cached_property
    def _code(self) -> types.CodeType:
        try:
            definition = definition_of(self.fn)
        except NoSource as failure:
            raise UnsupportedError(str(failure)) from None
        return rewritten_code.compile_rewritten(
            self.fn, BlockRewriter(definition, self._is_tape).run()
        )

    def call_under(self, level: Interpreter, args: Any, kwargs: Any) -> Any:
        return rewritten_code.with_code(self.fn, self._code)(
            _Switch(self.fn, level), *args, **kwargs
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """A plain call is a derivative with respect to nothing, whose blocks may meet ties."""
        history, roots = history_of(self), (self.fn, args, kwargs)
        marks = marks_of(args, kwargs.values(), roots)
        witness = Witness(before := history.state_before(roots, marks, may_draw=True))
        with witness.listening():
            result = self.call_under(Idle(None, False), args, kwargs)
        patterns = history.new_patterns(witness, lambda: marks)
        if not patterns:
            return result

        def run(request: Request, _: object) -> Any:
            return modes.evaluate(Runner(), self, request, args, kwargs)

        trials = Trials(run, Request("vjp", (), False), roots, before, (args, kwargs))
        return settling.settle(trials, (result, None), patterns, history)[0]

    def __s2s_key__(self) -> Hashable:
        key: Hashable = key_of(self.fn)
        return key


run_time(InstancesOf(WithBlocks))(by_its_method)
