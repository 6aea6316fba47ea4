"""`OrderedDict` and `defaultdict`, which are dicts, and `deque`, which is a list with a limit."""

from __future__ import annotations

import collections

from s2s.rules.python import queues
from s2s.specialize import methods, rule_calls, tables
from s2s.specialize.context import Context, intrinsic
from s2s.specialize.values import NONE, Abstract, Deque


@intrinsic(collections.defaultdict)
def _defaultdict(
    cx: Context, factory: Abstract = NONE, source: Abstract = (), /, **named: Abstract
) -> Abstract:
    return tables.new_dict(cx, methods.entries_of(cx, source, **named), factory)


@intrinsic(collections.OrderedDict)
def _ordered_dict(cx: Context, source: Abstract = (), /, **named: Abstract) -> Abstract:
    return cx.new("dict", collections.OrderedDict, methods.entries_of(cx, source, **named))


@intrinsic(collections.deque)
def _deque(cx: Context, iterable: Abstract = (), maxlen: Abstract = NONE) -> Abstract:
    return Deque((rule_calls.expand(cx, queues.made, (iterable, maxlen), {}), maxlen))
