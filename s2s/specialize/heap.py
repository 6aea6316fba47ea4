"""The variables and the contents of objects, with a way back for trying both arms of a branch."""

from __future__ import annotations

from dataclasses import dataclass, field

from s2s.specialize.values import UNBOUND, Abstract, Slot

_MISSING = object()


@dataclass
class Layer:
    before: dict[Slot, Abstract] = field(default_factory=dict)
    reads: set[Slot] = field(default_factory=set)
    """The slots that were read before they were written."""


class Heap:
    def __init__(self) -> None:
        self.slots: dict[Slot, Abstract] = {}
        self.layers = [Layer()]

    def peek(self, slot: Slot) -> Abstract:
        if slot in self.slots:
            return self.slots[slot]
        load = slot[0].load
        return UNBOUND if load is None else load()

    def read(self, slot: Slot) -> Abstract:
        layer = self.layers[-1]
        if slot not in layer.before:
            layer.reads.add(slot)
        return self.peek(slot)

    def write(self, slot: Slot, value: Abstract) -> None:
        self.layers[-1].before.setdefault(slot, self.slots.get(slot, _MISSING))
        self.slots[slot] = value

    def forget(self, slot: Slot) -> None:
        """Drop a slot that was made in this layer and that nothing can reach any more."""
        if self.layers[-1].before.get(slot) is _MISSING:
            del self.slots[slot], self.layers[-1].before[slot]

    def begin(self) -> None:
        self.layers.append(Layer())

    def undo(self) -> tuple[dict[Slot, Abstract], set[Slot]]:
        """Go back to the last `begin`. Returns what was written since, and what was read."""
        layer = self.layers.pop()
        changes = {slot: self.slots[slot] for slot in layer.before}
        for slot, value in layer.before.items():
            if value is _MISSING:
                del self.slots[slot]
            else:
                self.slots[slot] = value
        outer = self.layers[-1]
        outer.reads.update(slot for slot in layer.reads if slot not in outer.before)
        return changes, layer.reads
