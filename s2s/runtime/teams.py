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

import numba
import numpy as np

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
    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = int(asked) if asked.isdecimal() else MOST_THREADS
    return max(1, min(wanted, allowed, vars(numba.config)["NUMBA_NUM_THREADS"]))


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

    def run(self, compiled: Callable[..., Any], memory: Any, args: list[Any]) -> Any:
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
                results[rank] = compiled(headers[rank], *args)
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
