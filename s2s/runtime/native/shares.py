"""One loop on several threads: each calls the loop's kernel for a share of the passes.

A thread has a workspace of its own, where it also keeps its tapes, and its own zeros for what the
loop adds to. The sums are added in the order of the threads, so each call rounds alike. The reverse
of the loop deals its passes out in the same way, so that each thread finds the tapes that it needs.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from s2s.runtime.native.kernels import Kernel, Workspace, new_workspace
from s2s.runtime.native.teams import team_size


def threads_for(operations: int) -> int:
    return team_size(operations, 8)  # to start a thread takes as long as so many barriers


class Tapes(NamedTuple):
    """One list of a kernel in each thread's workspace."""

    addresses: tuple[int, ...]
    workspaces: list[Workspace]


@dataclass(eq=False)
class LoopKernel:
    """The kernel's parameters start with those of a `range`. Its results start with its tapes."""

    kernel: Kernel
    effort: int
    """Roughly how many operations a pass makes."""
    sums: tuple[int, ...]
    """The places, after the range, of the arrays and the starts of totals that it only adds to."""
    totals: int
    """How many of those are starts of totals. They come first."""
    tapes: int
    is_uneven: bool
    """Its passes differ in length, so the threads take turns, where else each takes a stretch."""

    def prepare(self) -> None:
        self.kernel.prepare()

    def __call__(self, workspace: Workspace, start: int, stop: int, step: int, *given: Any) -> Any:
        passes = range(start, stop, step)
        spaces = next((x.workspaces for x in given if type(x) is Tapes), None)
        if spaces is None:
            # A negative index could name the place of another pass.
            size = threads_for(len(passes) * self.effort if start >= 0 else 0)
            words = len(workspace[0]) // size
            spaces = [new_workspace(words) for _ in range(size)] if size > 1 else [workspace]
        inputs = [self.inputs_of(rank, given) for rank in range(len(spaces))]

        def work(rank: int) -> Any:
            share = self.share_of(passes, rank, len(spaces))
            return self.kernel(spaces[rank], share.start, share.stop, share.step, *inputs[rank])

        if len(spaces) == 1:
            parts = [work(0)]
        else:
            try:
                with ThreadPoolExecutor(len(spaces)) as pool:
                    parts = list(pool.map(work, range(len(spaces))))
            except RuntimeError:  # no thread could be started
                raise LookupError from None
        columns = list(zip(*parts, strict=True))
        with np.errstate(all="ignore"):
            for place in self.sums[self.totals :]:
                for other in inputs[1:]:
                    np.add(given[place], other[place], out=given[place])
            totals = [functools.reduce(operator.add, terms) for terms in columns[self.tapes :]]
        return [Tapes(addresses, spaces) for addresses in columns[: self.tapes]] + totals

    def share_of(self, passes: range, rank: int, size: int) -> range:
        if self.is_uneven:
            return passes[rank::size]
        return passes[len(passes) * rank // size : len(passes) * (rank + 1) // size]

    def inputs_of(self, rank: int, given: tuple[Any, ...]) -> list[Any]:
        inputs = [x.addresses[rank] if type(x) is Tapes else x for x in given]
        for place in self.sums if rank else ():
            inputs[place] = np.zeros_like(given[place], order="C")
        return inputs


def on_threads(
    effort: int,
    sums: tuple[int, ...] = (),
    totals: int = 0,
    tapes: int = 0,
    is_uneven: bool = False,
) -> Callable[[Kernel], LoopKernel]:
    return lambda kernel: LoopKernel(kernel, effort, sums, totals, tapes, is_uneven)
