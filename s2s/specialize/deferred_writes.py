"""The writes of a fragment to containers from outside.

A dynamic call must see each value that a fragment stores, to give it a derivative. So the fragment
only hands its writes back, and the caller makes them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from s2s.ir.nodes import Const
from s2s.specialize import runtime_lists
from s2s.specialize.values import Abstract, Lesson, Ref

STORE, SET_FIELD, EXTEND = range(3)
WRITERS: dict[int, Callable[[Any, Any, Any], object]] = {
    STORE: lambda container, key, value: container.__setitem__(key, value),
    SET_FIELD: object.__setattr__,
    EXTEND: lambda container, _, items: container.extend(items),
}


class Deferred:
    def __init__(self, cx: Any) -> None:
        """`cx` is the context that owns this."""
        self.cx = cx
        self._stores: dict[tuple[Ref, Hashable], None] = {}
        self._extended: dict[Ref, None] = {}
        sites = [key for key in cx.facts if isinstance(key, tuple) and key[0] is Lesson.TAIL]
        self._tails = {site: cx.new_list((), site) for site in sites}

    def store(self, container: Ref, key: Hashable) -> None:
        self._stores[container, key] = None

    def tail(self, history: Ref) -> Abstract:
        """The list of what is appended to `history`. It must exist before any loop starts."""
        runtime_lists.learn(self.cx.facts, (((Lesson.TAIL, history.site), True),))
        self._extended[history] = None
        return self._tails[Lesson.TAIL, history.site]

    def writes(self) -> tuple[Abstract, ...]:
        """For each: which of the `WRITERS` makes it, whether to a global, and its arguments."""
        cx, found = self.cx, []

        def write(how: int, target: Ref, key: Abstract, value: Abstract) -> None:
            is_global = target.path is not None and target.path.is_global
            found.append((Const(how), Const(is_global), target, key, value))

        for container, key in self._stores:
            content = cx.content(container)
            if container.kind == "list" or key in content:  # else only a path that raises set it
                how = SET_FIELD if container.kind == "object" else STORE
                write(how, container, cx.lift(key), content[key])
        for history in self._extended:
            write(EXTEND, history, Const(None), self._tails[Lesson.TAIL, history.site])
        return tuple(found)
