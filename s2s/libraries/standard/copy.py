"""The compiled step of `copy.copy` and `copy.deepcopy`."""

from __future__ import annotations

import collections
import copyreg
import itertools
from typing import Any

from s2s.extend.tracking import Level, replaces
from s2s.frontend.origins import is_python_class
from s2s.ir.primitive import Function

_CONTAINERS = (list, dict, collections.deque, collections.OrderedDict, collections.defaultdict)
_HOOKS = {"__getstate__", "__getnewargs__", "__getnewargs_ex__"}


@replaces(object.__reduce_ex__)
def taken_apart(level: Level, fn: Function, self: Any, protocol: int, /) -> Any:
    """Without hooks it computes nothing: it only hands out the object's own attributes."""
    cls = type(self)
    own = list(itertools.takewhile(lambda base: base not in (object, *_CONTAINERS), cls.__mro__))
    names = {name for base in own for name in vars(base)}
    if not all(map(is_python_class, own)) or "__getattribute__" in names:
        raise NotImplementedError("it has no Python source to read")
    if "__reduce__" in names:
        return level.call(self.__reduce__)
    if names.isdisjoint(_HOOKS):
        return fn(self, protocol)
    if issubclass(cls, _CONTAINERS) or protocol < 2:
        raise NotImplementedError("its hooks would be called out of sight")
    args, kwargs = (), {}
    if "__getnewargs_ex__" in names:
        args, kwargs = level.call(self.__getnewargs_ex__)
    elif "__getnewargs__" in names:
        args = level.call(self.__getnewargs__)
    return copyreg.__newobj_ex__, (cls, args, kwargs), level.call(self.__getstate__)  # type: ignore[attr-defined]
