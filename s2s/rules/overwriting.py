"""Options such as `overwrite_a`, which let a library use an input as its workspace.

Rules ignore them. That shows only if the program reads the input afterwards.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any

from s2s.ir.primitive import Function


@functools.cache
def _options(rule: Function) -> dict[str, str]:
    """Each such option of a composite, with the parameter that it names, or else the first."""
    names = list(inspect.signature(rule).parameters)
    found = {name: name.removeprefix("overwrite_") for name in names if "overwrite_" in name}
    return {option: name if name in names else names[0] for option, name in found.items()}


def overwritable(rule: Function, args: Any, kwargs: Any) -> dict[str, tuple[Any, Any]]:
    """For each such option in a call that fits the rule, its value and the input that it frees."""
    if not _options(rule):
        return {}
    given = inspect.signature(rule).bind(*args, **kwargs).arguments
    pairs = _options(rule).items()
    return {option: (given[option], given.get(name)) for option, name in pairs if option in given}
