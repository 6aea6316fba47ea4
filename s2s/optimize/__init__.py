"""Passes that make SSA shorter and faster. Each keeps the meaning, and none is needed for it."""

from __future__ import annotations

from s2s.ir.nodes import Block
from s2s.ir.verify import verify
from s2s.optimize.buffers import reuse_buffers
from s2s.optimize.cheapen import cheapen
from s2s.optimize.copies import elide_copies
from s2s.optimize.dead import remove_dead_code
from s2s.optimize.hoisting import hoist
from s2s.optimize.simplify import simplify
from s2s.optimize.tapes import pack_tapes
from s2s.optimize.vectors import split_short_vectors
from s2s.settings import settings


def tidy(block: Block) -> None:
    """The quick passes, which are worth running before a transform."""
    if settings.optimize:
        simplify(block)
        remove_dead_code(block)
        if split_short_vectors(block):
            simplify(block)
            remove_dead_code(block)
        hoist(block)


def optimize(block: Block) -> None:
    round_ = [remove_dead_code, simplify, remove_dead_code, elide_copies]
    passes = [*round_, hoist, *round_, remove_dead_code]
    for run in passes if settings.optimize else ():
        run(block)
        if settings.verify:
            verify(block, run.__name__)


def finish(block: Block) -> None:
    """The passes for NumPy, after which the code is no longer differentiated."""
    if settings.optimize:
        cheapen(block)
        remove_dead_code(block)
        reuse_buffers(block)
    pack_tapes(block)
