"""Pack the tapes of a block into one list of tuples, with one `append((a, b))` and one `pop`.

Tuples have no derivative, so no transform may follow.
"""

from __future__ import annotations

from collections import Counter, defaultdict

from s2s.analysis.storage import Storage
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Value, calls, made_by, remove_ops, uses


def pack_tapes(block: Block) -> None:
    storage, counts = Storage(block), Counter(uses(block))
    appends: dict[Value, Call] = {}
    pops: dict[Value, Call] = {}
    for op in calls(block):
        if op.fn is list.append or (op.fn is list.pop and len(op.args) == 1):
            (appends if op.fn is list.append else pops)[op.args[0]] = op
    groups: dict[tuple[Block | None, ...], list[tuple[Call, Call]]] = defaultdict(list)
    for popped, pop in pops.items():
        copy = made_by(popped, markers.OWN)
        tape = copy.args[0] if copy else popped
        maker = made_by(tape, markers.NEW_LIST)
        is_private = counts[tape] == 2 and counts[popped] == (1 if copy else 2)
        if maker and not maker.args and is_private and tape in appends:
            push = appends[tape]
            if storage.place[push] is not storage.place[pop]:
                key = [storage.place[op] if op else None for op in (maker, push, copy, pop)]
                groups[tuple(key)].append((push, pop))
    dropped = set()
    for pairs in groups.values():
        if len(pairs) > 1:
            pairs.sort(key=lambda pair: storage.order[pair[0]])
            last_push = pairs[-1][0]
            first_pop = min((pop for _, pop in pairs), key=storage.order.__getitem__)
            kept = min((p for p, _ in pairs), key=lambda p: storage.order[p.args[0].op])
            tape = kept.args[0]
            popped = next(pop for push, pop in pairs if push is kept).args[0]
            if popped is not tape:  # its copy must be made before the first pop
                popped = first_pop.args[0]
                popped.op.args = (tape,)
            pairs.sort(key=lambda pair: storage.order.get(pair[0].args[1].op, -1))
            results = [pop.results[0] for _, pop in pairs]
            for push, pop in pairs:
                dropped |= {push, pop, push.args[0].op, pop.args[0].op}
            last_push.args = (tape, tuple(push.args[1] for push, _ in pairs))
            first_pop.args, first_pop.results, first_pop.unpacks = (popped,), [], True
            for result in results:
                first_pop.define(result)
            dropped -= {last_push, first_pop, tape.op, popped.op}
    remove_ops(block, dropped)
