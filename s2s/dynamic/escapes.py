"""Values that leave for a file, another thread or another process, and may come back unseen."""

from __future__ import annotations

import os
import queue
import sys
import threading
from typing import Any

from s2s.dynamic import blame, poison
from s2s.dynamic.level import Level
from s2s.dynamic.reach import reachable
from s2s.rules.effects import HANDING_OFF


def write_file(level: Level, fn: Any, file: Any, args: Any, kwargs: Any) -> Any:
    """Call a function that writes its arguments to `file`, which then has no derivative."""
    name = file if isinstance(file, str | os.PathLike) else poison.name_of_written_file(file)
    if name or file not in (None, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        values = [value for value in [*args, *kwargs.values()] if value is not file]
        if given := poison.carriers_in(level, values):
            why = "what is read back from a file counts as a constant."
            origin = blame.origin_here(blame.name_of(fn), why, given)
            if name:
                level.table.poison_file(name, origin)
            else:
                level.table.poison(file, origin)
    return fn(*args, **kwargs)


def check_hand_off(level: Level, fn: Any, args: Any, kwargs: Any) -> None:
    """Refuse the derivative if a library's function sends a value that varies elsewhere."""
    if fn is queue.Queue.put:
        roots = args[1:] if _is_shared(args[0]) else ()
    else:
        is_sent = f"{fn.__module__}.{fn.__qualname__}".startswith(HANDING_OFF)
        roots = [*args, *kwargs.values()] if is_sent else ()
    if roots:
        why = "derivatives do not follow a value into another thread or process."
        poison.refuse(level, blame.name_of(fn), why, roots)


def _is_shared(channel: Any) -> bool:
    others = [
        thread for thread in threading.enumerate() if thread is not threading.current_thread()
    ]
    return any(value is channel for value in reachable(others))
