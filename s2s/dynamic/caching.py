"""Objects that compute lazily in the methods by which C code hashes, compares or counts them.

    def __hash__(self):
        return hash(self.energy)    # a `cached_property`

A dict calls that out of sight, and the energy that it leaves behind would be a constant. So such
a method first runs in sight, after which it finds its cache full.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from s2s.dynamic import poison
from s2s.dynamic.level import Level
from s2s.dynamic.shadows import SCALARS
from s2s.frontend import operators, origins

_WITH_ANOTHER = ("__eq__", "__ne__", "__lt__", "__gt__")
_DEEPEST = 2


def as_key(level: Level, key: Any) -> Any:
    """`key`, which a dict or a set is about to get."""
    if type(key) not in level.table.constants:
        fill(level, [key], ("__hash__", "__eq__"))
    return key


def fill(
    level: Level, values: Iterable[Any], hooks: tuple[str, ...], depth: int = _DEEPEST
) -> None:
    """Run those of the `hooks` of `values`, and of their items, that may fill a cache."""
    classes = set(map(type, values))
    has_sequences = depth and (tuple in classes or list in classes)
    if not has_sequences and not any(map(caching_hooks, classes)):
        return
    for value in values:
        if type(value) in (tuple, list) and depth:
            fill(level, value, hooks, depth - 1)
        for name in caching_hooks(type(value)).intersection(hooks):
            if _changes(level, value, name) and _changes(level, value, name):
                why = "it changes the object at each call, and Python calls it out of sight."
                poison.refuse(level, f"`{type(value).__name__}.{name}`", why, [value])


def _changes(level: Level, value: Any, hook: str) -> bool:
    """Run a hook. Returns whether it has stored a float or an array in a field."""
    before = origins.fields_of(value)
    level.call(getattr(type(value), hook), *[value] * (1 + (hook in _WITH_ANOTHER)))
    return any(
        field is not before.get(name) and (type(field) in SCALARS or isinstance(field, np.ndarray))
        for name, field in origins.fields_of(value).items()
    )


@origins.for_each_class
def caching_hooks(cls: type) -> frozenset[str]:
    names = ("__hash__", "__index__", "__len__", *_WITH_ANOTHER)
    own = [name for name in names if operators.users_method(cls, name)]
    return frozenset(name for name in own if operators.may_store(cls, name))
