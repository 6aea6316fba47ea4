"""The compiled step of `copy.copy` and `copy.deepcopy`."""

from __future__ import annotations

import collections
from typing import Any

from s2s.extend.tracking import Level, replaces
from s2s.frontend.origins import is_python_class
from s2s.ir.primitive import Function

_CONTAINERS = (list, dict, collections.deque, collections.OrderedDict, collections.defaultdict)
_HOOKS = "__reduce__ __getstate__ __getnewargs__ __getnewargs_ex__ __getattr__ __getattribute__"


@replaces(object.__reduce_ex__)
def taken_apart(level: Level, fn: Function, self: Any, protocol: int, /) -> Any:
    """Without hooks it computes nothing: it only hands out the object's own attributes."""
    for cls in type(self).__mro__[:-1]:
        if cls in _CONTAINERS:
            break
        if not is_python_class(cls) or not vars(cls).keys().isdisjoint(_HOOKS.split()):
            raise NotImplementedError("it has no Python source to read")
    return fn(self, protocol)
