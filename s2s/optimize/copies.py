"""Copy elision: remove the copies (`OWN`) that the transforms made to be safe.

`b = own(a)` goes if nothing uses `a` afterwards, or if neither is written while `b` is in use.
Their alias sets must then be merged, or the next copy would be judged on stale facts.
"""

from __future__ import annotations

from collections import defaultdict

from s2s.analysis.storage import AliasSet, Storage, is_list
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Op, Value, calls, remove_ops, substitute, walk
from s2s.ir.types import is_mutable


class Uses:
    """Where the memory of each alias set is used."""

    def __init__(self, block: Block) -> None:
        self.storage = storage = Storage(block)
        self.of: dict[AliasSet, list[Op]] = defaultdict(list)
        for op in walk(block):
            is_measure = isinstance(op, Call) and op.rule.measures
            if not is_measure or any(map(is_list, op.operands())):
                for value in op.operands():
                    if is_mutable(value.type):
                        self.of[storage.alias_set(value)].append(op)

    def is_last(self, value: Value, op: Op) -> bool:
        """Whether `op` may take over the memory of `value`, which nothing else will use."""
        storage, aliases = self.storage, self.storage.alias_set(value)
        if aliases.is_external or aliases.escapes or aliases.is_read_only:
            return False
        return not any(storage.may_follow(use, op, aliases) for use in reversed(self.of[aliases]))

    def is_undisturbed(self, source: Value, copy: Value, op: Op) -> bool:
        """Whether `source` keeps its content for as long as `copy`, made by `op`, is used."""
        storage = self.storage
        theirs, mine = storage.alias_set(source), storage.alias_set(copy)
        if any(isinstance(w, Call) and w.fn is not markers.RECEIVE for w in mine.writes):
            return False
        is_shared = theirs.escapes or theirs.is_external or theirs.is_read_only
        if mine.escapes and (is_shared or theirs.writes):
            return False
        return not any(
            storage.may_follow(write, op, theirs) and _precedes_use(storage, write, use, op, mine)
            for write in theirs.writes
            for use in self.of[mine]
        )

    def join(self, a: Value, b: Value) -> None:
        alias_sets = {self.storage.alias_set(a), self.storage.alias_set(b)}
        self.storage.join(a, b)
        self.of[self.storage.alias_set(a)] = [
            op for aliases in alias_sets for op in self.of[aliases]
        ]


def _precedes_use(storage: Storage, write: Op, use: Op, copy: Op, aliases: AliasSet) -> bool:
    is_same_iteration = len(storage.loops[copy]) == len(aliases.nest or ())
    if is_same_iteration and storage.order[write] < storage.order[copy]:
        return False  # the write comes in a later iteration, which has its own copy
    # NumPy does not notice every overlap of the two sides of an assignment.
    return storage.may_follow(use, write, aliases) or use is write


def elide_copies(block: Block) -> None:
    copies = [op for op in calls(block) if op.fn is markers.OWN]
    if not copies:
        return
    uses, mapping = Uses(block), {}
    for op in copies:
        source, copy = op.args[0], op.results[0]
        if is_list(source) or source.number.is_array:
            if uses.is_last(source, op) or uses.is_undisturbed(source, copy, op):
                uses.join(source, copy)
                mapping[copy] = source
                if source.op is not None:
                    source.name = source.name or copy.name
    remove_ops(block, {copy.op for copy in mapping})
    substitute(block, mapping)
