"""Passes that make SSA shorter and faster. Each keeps the meaning, and none is needed for it."""

from __future__ import annotations

from s2s.ir.nodes import Block
from s2s.ir.verify import verify
from s2s.optimize.copies import elide_copies
from s2s.optimize.dead import remove_dead_code
from s2s.optimize.simplify import simplify
from s2s.optimize.tapes import pack_tapes
from s2s.settings import settings


def tidy(block: Block) -> None:
    """A quick pass, worth running before a transform."""
    if settings.optimize:
        simplify(block)
        remove_dead_code(block)


def optimize(block: Block) -> None:
    passes = [remove_dead_code, simplify, remove_dead_code, elide_copies] * 2 + [remove_dead_code]
    for run in passes if settings.optimize else ():
        run(block)
        if settings.verify:
            verify(block, run.__name__)


def finish(block: Block) -> None:
    """The passes after which the code is no longer differentiated."""
    pack_tapes(block)
