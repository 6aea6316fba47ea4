"""Compiled kernels on disk. The cache is disposable: a fault in it only costs time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

MOST_BYTES = 256 * 2**20


def cache_folder() -> Path:
    if "S2S_CACHE_DIR" in os.environ:
        return Path(os.environ["S2S_CACHE_DIR"], "kernels")
    usual = {"darwin": "Library/Caches", "win32": "AppData/Local"}.get(sys.platform, ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / usual, "s2s", "kernels")


def sealed(key: str, code: bytes) -> bytes:
    """Damaged machine code could crash the process, so a file begins with its checksum."""
    return hashlib.sha256(key.encode() + code).digest() + code


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        content = (entry := cache_folder() / f"{key}.kernel").read_bytes()
        if content == sealed(key, content[32:]):
            with contextlib.suppress(OSError):
                os.utime(entry)
            return content[32:]
    code = make()
    with contextlib.suppress(OSError, RuntimeError):
        (folder := cache_folder()).mkdir(0o700, parents=True, exist_ok=True)
        # It is written aside and then renamed, so that others see all of it or nothing.
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".kernel", delete=False) as draft:
            draft.write(sealed(key, code))
        os.replace(draft.name, folder / f"{key}.kernel")
        trim(folder)
    return code


def trim(folder: Path) -> None:
    """Remove the kernels that were used longest ago, down to the limit."""
    entries, total = {entry: entry.stat() for entry in folder.glob("*.kernel")}, 0
    for entry in sorted(entries, key=lambda entry: -entries[entry].st_mtime):
        total += entries[entry].st_size
        if total > MOST_BYTES:
            entry.unlink(missing_ok=True)
