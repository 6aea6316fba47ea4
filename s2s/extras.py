"""The optional libraries, and what to tell a user who lacks one."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a library that `purpose` needs, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name or module}, which is not installed. "
            f"Install s2s with its `{extra}` extra: s2s[{extra}]",
            name=error.name,
        ) from None
