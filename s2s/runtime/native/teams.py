"""One kernel on several threads. Each runs all of its text, but only a share of each large loop.

A thread's workspace starts with a header: the two ends of the free part, the thread's rank,
the size of its team, the address of the function through which it meets the others, and a number
that it passes to them. Only the first thread's header lies in the real workspace. The others hold
a copy of the ends, so all of them come to the same addresses.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from s2s.runtime.native.instructions import (
    address_of,
    advance,
    call_address,
    floats,
    inlined,
    require,
)

LEAST_SHARE = 1 << 17
"""With fewer entries than this for each thread and barrier, one thread is quicker."""
MOST_THREADS = 8


class Header:
    RANK, SIZE, SERVICE, NUMBER, END = range(2, 7)


class TeamRequest:
    POOL, LEND = range(2)


def team_size(entries: int, meetings: int) -> int:
    """It depends on no timing, so that the rounding of a sum is the same in each call."""
    wanted = entries // (LEAST_SHARE * meetings)
    if wanted < 2:
        return 1
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    limits = asked("OMP_NUM_THREADS", MOST_THREADS), asked("NUMBA_NUM_THREADS", cores)
    return max(1, min(wanted, *limits))


def asked(variable: str, default: int) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else default


@inlined
def share(memory: Any, count: int) -> range:
    """The part of `range(count)` that this thread takes."""
    rank, size = memory[Header.RANK], memory[Header.SIZE]
    return range(count * rank // size, count * (rank + 1) // size)


@inlined
def is_first(memory: Any) -> Any:
    return memory[Header.RANK] == 0


@inlined
def ask_team(memory: Any, request: int, pointer: Any, count: int) -> Any:
    """The pointer that `Team.serve` answers with. A thread that is alone keeps its own."""
    answer = address_of(pointer)
    if memory[Header.SIZE] > 1:
        answer = call_address(memory[Header.SERVICE], request, memory[Header.RANK], answer, count)
        require(answer != 0)
    return floats(answer)


@inlined
def meet(memory: Any) -> None:
    """Wait for the other threads."""
    ask_team(memory, TeamRequest.POOL, memory, 0)


@inlined
def pooled(memory: Any, total: float) -> Any:
    """Meet, and add up the totals of all threads."""
    slot = floats(address_of(advance(memory, Header.NUMBER)))
    slot[0] = total
    ask_team(memory, TeamRequest.POOL, slot, 1)
    return slot[0]


@inlined
def own_sums(memory: Any, sums: Any, count: int) -> Any:
    """Where this thread adds its terms: `sums` for the first, and new zeros for the others."""
    return ask_team(memory, TeamRequest.LEND, sums, count)


@inlined
def pooled_sums(memory: Any, sums: Any, count: int) -> Any:
    """Meet, and gather what all threads have added in the first one's sums."""
    return ask_team(memory, TeamRequest.POOL, sums, count)


def floats_at(address: int, count: int) -> Any:
    return np.asarray((ctypes.c_double * count).from_address(address))


class Team:
    """The threads of one call. They end with it, so a fork or a second caller meets none."""

    def __init__(self, size: int) -> None:
        self.barrier = threading.Barrier(size, self.add_up)
        self.parts = [(0, 0)] * size
        self.first = 0
        self.lent: list[Any] = []
        self.errors: list[BaseException] = []

    def add_up(self) -> None:
        self.first, count = self.parts[0]
        if count:
            total, *others = (floats_at(*part) for part in self.parts)
            with np.errstate(all="ignore"):
                for other in others:
                    total += other
            for other in others:
                other[...] = total

    def serve(self, request: int, rank: int, address: int, count: int) -> int:
        """The address to go on with, or 0 if the kernel is to give up."""
        try:
            if request == TeamRequest.POOL:
                self.parts[rank] = address, count
                self.barrier.wait()
                return self.first
            if rank == 0:
                return address
            self.lent.append(zeros := np.zeros(count + 1))
            return int(zeros.ctypes.data)
        except Exception as error:
            self.fail(error)
            return 0

    def fail(self, error: BaseException) -> None:
        is_about_threads = isinstance(error, RuntimeError)
        self.errors.append(LookupError() if is_about_threads else error)
        self.barrier.abort()

    def run(self, enter: Callable[..., Any], memory: Any, args: list[Any]) -> Any:
        service = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(self.serve)
        size, start = len(self.parts), memory.ctypes.data
        if not memory[0]:
            memory[:2] = start + 8 * Header.END, start + memory.nbytes
        memory[Header.RANK : Header.NUMBER] = 0, size, ctypes.cast(service, ctypes.c_void_p).value
        headers = [memory, *(memory[: Header.END].copy() for _ in range(1, size))]
        results = [None] * size

        def work(rank: int) -> None:
            headers[rank][Header.RANK] = rank
            try:
                results[rank] = enter(headers[rank], args)
            except Exception as error:
                self.fail(error)

        # The caller only waits, because a Ctrl-C inside `serve` would be swallowed.
        with ThreadPoolExecutor(size) as pool:
            try:
                for task in [pool.submit(work, rank) for rank in range(size)]:
                    task.result()
            except BaseException as error:
                self.fail(error)
                if not isinstance(error, RuntimeError):
                    raise
        memory[Header.SIZE] = 1
        if self.errors:
            raise self.errors[0]
        return results[0]
