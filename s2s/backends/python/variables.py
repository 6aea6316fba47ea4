"""Decide which values become variables, which variables are one, and what they are called.

A value without a name that is used once is folded into the expression that uses it. The values
that a branch or loop passes on are coalesced where their live ranges are apart, as in register
allocation. A live range is a sorted list of intervals. The block is left unchanged.

Folding moves a computation later, so one that reads memory must not cross a write. In
`t1 = x[0]; x[0] = 1.0; y = t1 * 2`, the compiler's `t1` stays a variable.
"""

from __future__ import annotations

import bisect
import builtins
import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from s2s.analysis.storage import Aliasing, aliasing
from s2s.backends.python.namespace import identifier, numbered
from s2s.ir import markers
from s2s.ir.nodes import Block, Call, Const, If, Loop, Op, Value, calls, flows, leaves, uses
from s2s.ir.types import Number, example_size, is_mutable

_WIDEST = 72
_LARGE = 1 << 15
_MOST_TRIED = 12
"""How many of the oldest and of the newest numbered names are looked at for reuse."""
Span = tuple[int, int]


@dataclass(eq=False)
class Variable:
    values: list[Value]
    spans: list[Span] = field(default_factory=list)
    name: str = ""

    def __post_init__(self) -> None:
        self.wish = next((value.name for value in self.values if value.name), "")


def _overlap(spans: list[Span], others: list[Span]) -> bool:
    """Both lists are sorted, and the spans within each are apart."""
    for start, end in spans:
        k = bisect.bisect_right(others, (end, 1 << 62))
        if k and others[k - 1][1] >= start:
            return True
    return False


def is_large(value: Value) -> bool:
    is_own = not isinstance(value.op, Call) or aliasing(value.op) is Aliasing.FRESH
    return is_own and isinstance(value.type, Number) and example_size(value.type.shape) >= _LARGE


def _width(value: Value) -> int:
    if isinstance(value, Const):
        return 1 if value.value is None else min(len(repr(value.value)), 20) + 1
    return max(len(value.label), 3) + 2


def _call_width(fn: object) -> int:
    is_operator = getattr(fn, "__module__", "") == "_operator"
    return 2 if is_operator else len(getattr(fn, "__name__", "")) + 4


def _through_tapes(block: Block) -> list[tuple[Value, Value]]:
    """Each value that is saved, with the value that it comes back as."""
    pushed = {op.args[0]: op.args[1] for op in calls(block) if op.fn is list.append}
    pairs: list[tuple[Value, Value]] = []
    for op in calls(block):
        if op.fn is list.pop and op.backward and op.args[0] in pushed:
            pairs += zip(leaves(pushed[op.args[0]]), op.results, strict=False)
    return pairs


def _disturbs(op: Op) -> bool:
    inside = [op] if isinstance(op, Call) else calls(Block(ops=[op]))
    return any(call.rule.writes or call.rule.effect or "out" in call.kwargs for call in inside)


class Variables:
    def __init__(self, block: Block, repeated: dict[Op, list[Value]]) -> None:
        """`repeated` are operands that an operation's text mentions twice."""
        self.counts = Counter(uses(block)) + Counter(v for vs in repeated.values() for v in vs)
        self.inlined: set[Value] = set()
        self.of: dict[Value, Variable] = {}
        self._params = set(block.params)
        self._fold(block, False)
        self._points = itertools.count(0, 2)
        self._spans: dict[Value, dict[int, int]] = {}
        self._births: dict[Value, tuple[int, int]] = {}
        self._path: list[tuple[int, int, list[Value] | None]] = []
        self._transfers: list[tuple[Value, Value]] = []
        self._measure(block)
        self._transfers += _through_tapes(block)
        self._coalesce()

    def _fold(self, block: Block, is_arm: bool) -> None:
        widths: dict[Value, int] = {}
        candidates: dict[Value, tuple[int, int]] = {}
        writes = settings = 0
        depends: dict[Value, bool] = {}

        def is_current(value: Value) -> bool:
            then = candidates[value]
            return then[1] == settings and (then[0] == writes or not depends[value])

        def take(values: list[Value]) -> tuple[int, bool]:
            chosen = [v for v in values if v in candidates and is_current(v)]

            def width() -> int:
                return sum(widths[v] if v in chosen else _width(v) for v in values)

            while chosen and width() > _WIDEST:
                chosen.remove(max(chosen, key=widths.__getitem__))
            self.inlined.update(chosen)
            return width(), any(depends[v] for v in chosen)

        for op in block.ops:
            width, reads = take(list(op.bounds) if isinstance(op, Loop) else op.operands())
            for inner in op.blocks:
                self._fold(inner, isinstance(op, If))
            if _disturbs(op):
                writes += 1
            elif isinstance(op, Call) and len(op.results) == 1 and not op.unpacks:
                result = op.results[0]
                if self.counts[result] == 1 and not result.name and not op.pinned:
                    widths[result] = width + _call_width(op.fn)
                    candidates[result] = writes, settings
                    depends[result] = reads or self._reads_memory(op)
            if isinstance(op, Call) and op.fn in (markers.ENTER, markers.EXIT):
                settings += 1
        if is_arm and len(block.yields) == 1:
            take(block.yields)

    def _reads_memory(self, op: Call) -> bool:
        if aliasing(op) is Aliasing.VIEW or (op.fn is np.shape and op.args[0] in self._params):
            return False
        return any(is_mutable(value.type) for value in op.operands())

    def _define(self, value: Value, point: int) -> None:
        self._births[value] = point, len(self._path)
        self._spans.setdefault(value, {})[point] = point

    def _use(self, values: list[Value], point: int) -> None:
        for value in values:
            if value in self.inlined:
                assert value.op is not None
                self._use(value.op.operands(), point)
            elif not isinstance(value, Const):
                self._extend(value, point)

    def _extend(self, value: Value, point: int) -> None:
        birth, depth = self._births[value]
        spans, path = self._spans[value], self._path[depth:]
        for _, _, held in path:
            if held is not None:  # it must last through every iteration of this loop
                held.append(value)
                return
        for start, opened, _ in reversed(path):
            spans[start], point = max(spans.get(start, start), point), opened
        spans[birth] = max(spans[birth], point)

    def _measure(self, block: Block) -> int:
        start = next(self._points)
        for param in block.params:
            self._define(param, start)
        for op in block.ops:
            if op.results and op.results[0] in self.inlined:
                continue
            point = next(self._points)
            self._use(op.operands(), point)
            if isinstance(op, Call):
                for result in op.results:
                    self._define(result, point + 1)
                spare = op.kwargs.get("out")
                if isinstance(spare, Value) and spare.label in ("", op.results[0].label):
                    self._transfers.append((spare, op.results[0]))
            else:
                self._structured(op, point)
        end = next(self._points)
        self._use(block.yields, end)
        return end

    def _structured(self, op: Op, point: int) -> None:
        held: list[Value] | None = [] if isinstance(op, Loop) else None
        ends = []
        for inner in op.blocks:
            self._path.append((next(self._points), point, held))
            ends.append(self._measure(inner))
            self._path.pop()
        after = next(self._points)
        for result in op.results:
            self._define(result, after)
            self._spans[result].update({end + 1: end + 1 for end in ends})
        if isinstance(op, Loop):
            self._use(list(op.bounds), point + 1)
            self._use(list(dict.fromkeys(held or ())), after - 1)
            for _, param, _, result in op.slots():
                self._spans[param][point + 1] = self._births[param][0]
                self._spans[result][ends[0] + 1] = after
                self.of[param] = self.of[result] = Variable([result, param])
        self._transfers += reversed(list(flows(op)))

    def _coalesce(self) -> None:
        for value in self._spans:
            self.of.setdefault(value, Variable([value])).spans += self._spans[value].items()
        for variable in set(self.of.values()):
            variable.spans = _merged(variable.spans)
        for source, target in self._transfers:
            a, b = self.of.get(source), self.of[target]
            if a is None or a is b or (a.wish and b.wish and a.wish != b.wish):
                continue
            small, large = sorted((a, b), key=lambda variable: len(variable.spans))
            if not _overlap(small.spans, large.spans):
                large.values += small.values
                large.wish = large.wish or small.wish
                for span in small.spans:
                    bisect.insort(large.spans, span)
                self.of.update(dict.fromkeys(small.values, large))

    def assign_names(self, fixed: dict[Value, str], reserved: set[str]) -> None:
        """Variables whose lifetimes are apart share a name if they are values of one variable of
        the user's, or large arrays, which the next assignment then frees.

        Temporaries are `t1`, `t2`, ... in the forward sweep and `g1`, `g2`, ... in the reverse one.
        """
        occupied: dict[str, list[Span]] = {}
        counts: dict[str, int] = {}
        for value, name in fixed.items():
            self.of[value].name = name
            occupied[name] = list(self.of[value].spans)
        rest = [v for v in dict.fromkeys(self.of[value] for value in self._spans) if not v.name]
        wishes = {variable.wish for variable in rest} | set(occupied)
        stems = {wish.rstrip("0123456789") for wish in wishes}
        forward, backward = "tmp" if "t" in stems else "t", "adj" if "g" in stems else "g"
        for variable in sorted(rest, key=lambda v: (not v.wish, v.spans[0])):
            hint = next((v.hint for v in variable.values if v.hint), "")
            wish = identifier(variable.wish or hint, "")
            is_backward = all(v.op.backward for v in variable.values if v.op)
            stem = wish or (backward if is_backward else forward)
            may_share = variable.wish or any(map(is_large, variable.values))
            newest = counts.get(stem, 0)
            older = range(1, min(_MOST_TRIED, newest - _MOST_TRIED))
            tried = itertools.chain(older, itertools.count(max(newest - _MOST_TRIED, 1)))
            for k in tried if may_share else itertools.count(newest + 1):
                name = numbered(wish, k) if wish else f"{stem}{k}"
                is_claimed = name in wishes or hasattr(builtins, name)
                if name in reserved or (is_claimed and not variable.wish):
                    continue
                if not _overlap(variable.spans, occupied.get(name, [])):
                    break
            variable.name, counts[stem] = name, max(k, newest)
            for span in variable.spans:
                bisect.insort(occupied.setdefault(name, []), span)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
