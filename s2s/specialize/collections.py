"""`defaultdict`, which is a dict with a factory, and `deque`, which is a list with a limit."""

from __future__ import annotations

import collections

from s2s.errors import NotStatic
from s2s.ir.nodes import Const
from s2s.rules.python import queues
from s2s.specialize import methods, rule_calls
from s2s.specialize.context import BUNDLE_ATTRIBUTES, Context, intrinsic
from s2s.specialize.values import NONE, Abstract, Bundle


@intrinsic(collections.defaultdict)
def _defaultdict(
    cx: Context, factory: Abstract = NONE, source: Abstract = (), /, **named: Abstract
) -> Abstract:
    made = cx.new("dict", collections.defaultdict, methods.entries_of(cx, source, **named))
    made.factory = factory
    return made


@intrinsic(collections.deque)
def _deque(cx: Context, iterable: Abstract = (), maxlen: Abstract = NONE) -> Abstract:
    return Bundle(("deque",), (rule_calls.expand(cx, queues.made, (iterable, maxlen), {}), maxlen))


def _deque_attribute(cx: Context, deque: Bundle, name: str) -> Abstract:
    if name == "maxlen":
        return deque.items[1]
    if name not in queues.METHODS:
        raise NotStatic(f"`deque.{name}` is looked up at run time")
    return Bundle(("partial", ()), (Const(queues.METHODS[name]), deque.items, ()))


BUNDLE_ATTRIBUTES["deque"] = _deque_attribute
