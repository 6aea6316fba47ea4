"""Print SSA as text, for `s2s dump --stage ssa` and for the verifier's reports."""

from __future__ import annotations

from collections import Counter

from s2s.ir.nodes import Block, Const, If, Loop, Op, Record, Tree, Value
from s2s.ir.routines import routines_under


def format_block(block: Block, name: str = "block") -> str:
    parts = [(routine.__name__, routine.block) for routine in routines_under(block)]
    return "\n".join(_format(*part) for part in [*parts, (name, block)])


def _format(name: str, block: Block) -> str:
    printer = _Printer()
    printer.lines.append(f"{name}({printer.declare(block.params)}):")
    printer.block(block, 1)
    return "\n".join(printer.lines) + "\n"


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Value, str] = {}
        self.counts: Counter[str] = Counter()

    def tree(self, tree: Tree) -> str:
        if isinstance(tree, Const):
            return getattr(tree.value, "__name__", None) or repr(tree.value)
        if isinstance(tree, Value):
            if tree not in self.names:
                count = self.counts[tree.name]
                self.counts[tree.name] += 1
                suffix = str(count) if not tree.name else f".{count}" if count else ""
                self.names[tree] = f"%{tree.name}{suffix}"
            return self.names[tree]
        if isinstance(tree, slice):
            return f"slice{self.tree((tree.start, tree.stop, tree.step))}"
        if isinstance(tree, Record):
            return f"{tree.cls.__name__}{self.tree(tree.fields)}"
        if isinstance(tree, dict):
            return "{" + ", ".join(f"{k!r}: {self.tree(v)}" for k, v in tree.items()) + "}"
        items = ", ".join(map(self.tree, tree))
        return f"[{items}]" if isinstance(tree, list) else f"({items})"

    def declare(self, values: list[Value]) -> str:
        return ", ".join(f"{self.tree(value)}: {value.type}" for value in values)

    def block(self, block: Block, depth: int) -> None:
        indent = "    " * depth
        for op in block.ops:
            results = f"{self.declare(op.results)} = " if op.results else ""
            self.lines.append(f"{indent}{results}{self.head(op)}")
            for index, inner in enumerate(op.blocks):
                if index:
                    self.lines.append(f"{indent}else:")
                self.block(inner, depth + 1)
        if block.yields or not block.ops:
            self.lines.append(f"{indent}yield {', '.join(map(self.tree, block.yields))}".rstrip())

    def head(self, op: Op) -> str:
        if isinstance(op, If):
            return f"if {self.tree(op.args[0])}:"
        if isinstance(op, Loop):
            span = f"{'reversed ' if op.descending else ''}range{self.tree(op.bounds)}"
            head = f"for {self.tree(op.body.params[0])} in {span}" if op.bounds else "loop"
            carried = [f"{self.declare([p])} = {self.tree(i)}" for i, p, _, _ in op.slots()]
            test = f" while {self.tree(op.carried[0])}" if op.conditional else ""
            return f"{head} carrying ({', '.join(carried)}){test}:"
        args = [*map(self.tree, op.args), *(f"{k}={self.tree(v)}" for k, v in op.kwargs.items())]
        name = getattr(getattr(op, "fn", None), "__name__", "call")
        return f"{name}({', '.join(args)}){':' if op.blocks else ''}"
