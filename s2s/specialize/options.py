"""What is asked of one compilation."""

from __future__ import annotations

from types import CodeType
from typing import NamedTuple


class Options(NamedTuple):
    is_fragment: bool = False
    """The code serves a dynamic call, so any of its inputs may vary."""
    is_whole: bool = False
    """It is a fragment for a function or a run of statements, not for one operation."""
    is_guarded: bool = False
    """It is a fragment under a `try`, whose handlers may see its work half done."""
    any_sizes: bool = False
    """No size may be fixed, because there are many versions already."""
    is_only_version: bool = False
    """No other is compiled if a call does not fit, so sizes are not fixed merely for speed."""
    expects_nothing: bool = False
    """No other code will take over, so this must cover lists that are empty, and NaNs."""
    has_met_nan: bool = False
    """Other code has given NaN, perhaps as zero times an infinite slope."""
    leaves_pullback: bool = False
    """The reverse sweep runs after the call has ended, when no other code can take over."""
    is_native: bool = False
    """The code will be cut into kernels."""
    is_rule: bool = False
    """The code is part of a derivative, and none of it is the user's."""
    is_trial: bool = False
    """The code judges a tie: it moves the differentiated inputs, and shows nothing."""
    counts_ties: bool = True
    """If not, it is for a trial that only has to give its numbers."""
    splits_globals: bool = False
    """Each number or array that the code reads from outside is a parameter of its own."""
    kept_apart: frozenset[CodeType] = frozenset()
    """Functions that are compiled already, and are too large to be worth inlining."""
    most_steps: int = 20_000
    """How many statements may be evaluated before the compiler gives up, or pairs of operations."""
