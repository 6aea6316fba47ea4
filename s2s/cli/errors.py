"""The two ways in which a command stops with a message."""

from __future__ import annotations

import difflib
import traceback
from collections.abc import Iterable

from s2s.frontend import origins


class Failure(Exception):
    """The function cannot be differentiated, or a check fails."""

    status = 1


class WrongUse(Failure):
    status = 2


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    close = difflib.get_close_matches(word, sorted(known), n=10)
    # A slip of one key keeps the length, which the ratio of similarity does not reward.
    close.sort(key=lambda name: len(name) != len(word) or sum(map(str.__ne__, name, word)) > 1)
    return f" Did you mean {' or '.join(f'`{name}`' for name in close[:3])}?" if close else ""


def users_part(error: BaseException) -> str:
    """An exception with the frames of the user's files, and none of ours or Python's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not origins.is_library_file(frame.filename) and not frame.filename.startswith("<")
    ]
    lines = traceback.format_list(frames) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()
