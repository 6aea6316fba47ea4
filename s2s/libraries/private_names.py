"""Access to what a library does not promise to keep. Each library's `private.py` lists its own."""

from __future__ import annotations

import pkgutil
import re
import sys
from typing import Any

from s2s.rules.missing import warn_of_loss


class Private:
    """A function, class or module, by the paths that it has had, such as `package.module:name`.

    Releases before `since` may do without it.
    """

    def __init__(self, *paths: str, since: tuple[int, int] = (0, 0)) -> None:
        self.paths, self.since, self.library = paths, since, re.split("[.:]", paths[0])[0]

    def is_expected(self) -> bool:
        version = re.findall(r"\d+", sys.modules[self.library].__version__)
        return tuple(map(int, version[:2])) >= self.since

    def find(self) -> Any:
        """None if it is missing, which the decorators of rules skip."""
        for path in self.paths:
            try:
                return pkgutil.resolve_name(path)
            except (ImportError, AttributeError):
                continue
        if self.is_expected():
            warn_of_loss(self.library, f"it has no `{self.paths[0].replace(':', '.')}`")
        return None


def field(owner: Any, name: str) -> Any:
    """A private attribute. A rule that needs one that is gone refuses the call."""
    if not hasattr(owner, name):
        raise NotImplementedError(
            f"its rule needs `{type(owner).__name__}.{name}`, which this release lacks"
        )
    return getattr(owner, name)


def set_field(owner: Any, name: str, value: Any) -> None:
    """A write to a name that the library no longer reads would pass unnoticed."""
    field(owner, name)
    setattr(owner, name, value)
