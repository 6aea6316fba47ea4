"""The text of one LLVM function, and the conversions between the kinds of its values.

Registers hold a bool, an int64, a float64, a complex128 or a pointer. Narrower types exist only in
memory: a load widens them, and a store rounds or wraps.
"""

from __future__ import annotations

import itertools
import struct
from typing import Any, NamedTuple

REGISTERS = {"b": "i1", "i": "i64", "f": "double", "c": "{double, double}"}
ELEMENTS = {
    "bool": ("i", "i8", "zext"),
    "uint8": ("i", "i8", "zext"),
    "uint16": ("i", "i16", "zext"),
    "uint32": ("i", "i32", "zext"),
    "int8": ("i", "i8", "sext"),
    "int16": ("i", "i16", "sext"),
    "int32": ("i", "i32", "sext"),
    "int64": ("i", "i64", ""),
    "float32": ("f", "float", "fpext"),
    "float64": ("f", "double", ""),
    "complex64": ("c", "{float, float}", "fpext"),
    "complex128": ("c", "{double, double}", ""),
}
"""For each dtype: its kind in a register, its type in memory, and how it is widened."""
GAVE_UP, IS_FULL = 1, 2
"""What a function returns if a check fails, or if it needs a larger workspace. Else 0."""


class Register(NamedTuple):
    kind: str
    """A key of `REGISTERS`, or for a pointer the dtype that it points to."""
    text: str

    def __str__(self) -> str:
        return f"{llvm_type(self.kind)} {self.text}"


def llvm_type(kind: str) -> str:
    return REGISTERS.get(kind) or f"{ELEMENTS[kind][1]}*"


def in_register(value: Any) -> Register:
    """A constant is a Python number until something is computed with it."""
    if isinstance(value, Register):
        return value
    if isinstance(value, complex):
        return Register("c", f"{{{in_register(value.real)}, {in_register(value.imag)}}}")
    if isinstance(value, float):
        return Register("f", f"0x{struct.pack('>d', value).hex()}")
    return Register("b" if isinstance(value, bool) else "i", str(int(value)))


def widest_kind(*values: Any) -> str:
    kinds = [in_register(value).kind for value in values]
    return kinds[0] if len(set(kinds)) == 1 else max(kinds, key="bifc".index)


class Assembly:
    def __init__(self, declarations: dict[str, str]) -> None:
        self.declarations = declarations
        """Those of the whole module, by name."""
        self.slots: list[str] = []
        self.lines: list[str] = []
        self.serial = itertools.count()
        self.doubt: Register | None = None
        """The variable of `require_later`, while it has not been checked."""
        self.access_group = ""
        """What marks the loads and stores of a loop whose passes are independent."""
        self.has_sum = False
        """The latest loop adds up terms in any order."""

    def do(self, text: str) -> None:
        self.lines.append(text)

    def emit(self, kind: str, text: str) -> Register:
        name = f"%v{next(self.serial)}"
        self.lines.append(f"{name} = {text}")
        return Register(kind, name)

    def on_stack(self, type_: str) -> str:
        name = f"%v{next(self.serial)}"
        self.slots.append(f"{name} = alloca {type_}")
        return name

    def words(self, count: int) -> Register:
        block = self.on_stack(type_ := f"[{count} x i64]")
        return self.emit("int64", f"bitcast {type_}* {block} to i64*")

    def text(self, heading: str) -> str:
        exits = [f"exit{status}: ret i64 {status}" for status in (0, GAVE_UP, IS_FULL)]
        lines = [*self.slots, *self.lines, "br label %exit0", *exits]
        return "\n".join([f"define {heading} nounwind {{", *lines, "}"])

    # Control flow

    def label(self) -> str:
        return f"block{next(self.serial)}"

    def jump(self, target: str, onward: str = "", hint: str = "") -> None:
        """End this block, and begin the block `onward`."""
        self.lines += [f"br label %{target}{hint}", f"{onward or self.label()}:"]

    def fork(self, condition: Any, yes: str, no: str, hint: str = "") -> None:
        """End this block, and begin the block `yes`."""
        test = self.converted(condition, "b")
        self.lines += [f"br {test}, label %{yes}, label %{no}{hint}", f"{yes}:"]

    def repeat_if(self, condition: Register, top: str, end: str, hint: str) -> None:
        self.lines += [f"br {condition}, label %{top}, label %{end}{hint}", f"{end}:"]

    def stop_unless(self, condition: Any, status: int = GAVE_UP) -> None:
        self.fork(condition, self.label(), f"exit{status}", ", !prof !0")

    def pass_on(self, status: Register) -> None:
        """Return the status of a call, unless it is 0."""
        self.stop_unless(self.emit("b", f"icmp ne {status}, {IS_FULL}"), IS_FULL)
        self.stop_unless(self.emit("b", f"icmp eq {status}, 0"))

    # Variables, which LLVM promotes to registers

    def variable(self, kind: str) -> Register:
        return Register(kind, self.on_stack(llvm_type(kind)))

    def read(self, variable: Register) -> Register:
        type_ = llvm_type(variable.kind)
        return self.emit(variable.kind, f"load {type_}, {type_}* {variable.text}")

    def write(self, variable: Register, value: Any) -> None:
        if widest_kind(variable, value) != variable.kind:
            raise TypeError(f"a variable of kind {variable.kind} is given a wider value")
        stored = self.converted(value, variable.kind)
        self.do(f"store {stored}, {llvm_type(variable.kind)}* {variable.text}")

    # Conversions

    def converted(self, value: Any, kind: str) -> Register:
        found = in_register(value)
        if found.kind == kind:
            return found
        if kind == "c":
            return self.joined(value, 0.0)
        if kind == "b":
            test = {"i": "icmp ne {}, 0", "f": "fcmp une {}, 0.0"}[found.kind]
            return self.emit("b", test.format(found))
        how = {"bi": "zext", "bf": "uitofp", "if": "sitofp", "fi": "fptosi"}[found.kind + kind]
        return self.emit(kind, f"{how} {found} to {REGISTERS[kind]}")

    def parts(self, number: Any) -> list[Register]:
        pair = self.converted(number, "c")
        return [self.emit("f", f"extractvalue {pair}, {k}") for k in (0, 1)]

    def joined(self, real: Any, imaginary: Any) -> Register:
        pair = Register("c", "undef")
        for k, part in enumerate((real, imaginary)):
            pair = self.emit("c", f"insertvalue {pair}, {self.converted(part, 'f')}, {k}")
        return pair

    def narrowed(self, value: Any, dtype: str) -> str:
        kind, type_, widening = ELEMENTS[dtype]
        found = self.converted(value, kind)
        if not widening:
            return found.text
        how = "fptrunc" if kind == "f" else "trunc"
        return self.emit(kind, f"{how} {found} to {type_}").text

    def widened(self, text: str, dtype: str) -> Register:
        kind, type_, widening = ELEMENTS[dtype]
        if not widening:
            return Register(kind, text)
        return self.emit(kind, f"{widening} {type_} {text} to {REGISTERS[kind]}")

    # Memory

    def moved(self, pointer: Register, count: Any, how: str = "") -> Register:
        type_, steps = ELEMENTS[pointer.kind][1], self.converted(count, "i")
        return self.emit(pointer.kind, f"getelementptr {how} {type_}, {pointer}, {steps}")

    def halves(self, pointer: Register) -> list[Register]:
        """Pointers to the two parts of a complex number."""
        kind = "float32" if pointer.kind == "complex64" else "float64"
        first = self.emit(kind, f"bitcast {pointer} to {llvm_type(kind)}")
        return [first, self.moved(first, 1, "inbounds")]

    def load(self, pointer: Register) -> Register:
        kind, type_, _ = ELEMENTS[pointer.kind]
        if kind == "c":
            return self.joined(*map(self.load, self.halves(pointer)))
        return self.widened(
            self.emit(kind, f"load {type_}, {pointer}{self.access_group}").text, pointer.kind
        )

    def store(self, pointer: Register, value: Any) -> None:
        kind, type_, _ = ELEMENTS[pointer.kind]
        if kind == "c":
            for half, part in zip(self.halves(pointer), self.parts(value), strict=True):
                self.store(half, part)
        else:
            self.do(
                f"store {type_} {self.narrowed(value, pointer.kind)}, {pointer}{self.access_group}"
            )

    # Frames: the words in which numbers and pointers pass between machine code and Python

    def to_words(self, values: Any) -> list[Register]:
        """Nested tuples are laid out flat, and a complex number takes two words."""
        if type(values) is tuple:
            return [word for value in values for word in self.to_words(value)]
        found = in_register(values)
        if found.kind in ("f", "c"):
            parts = [found] if found.kind == "f" else self.parts(found)
            return [self.emit("i", f"bitcast {part} to i64") for part in parts]
        is_pointer = found.kind not in REGISTERS
        return [
            self.emit("i", f"ptrtoint {found} to i64") if is_pointer else self.converted(found, "i")
        ]

    def fill_frame(self, frame: Register, values: Any) -> None:
        for k, word in enumerate(self.to_words(values)):
            self.store(self.moved(frame, k), word)

    def new_frame(self, values: Any, room: int = 0) -> Register:
        words = tuple(self.to_words(values))
        frame = self.words(max(len(words), room, 1))
        self.fill_frame(frame, words)
        return frame

    def read_frame(self, frame: Register, kinds: list[str]) -> list[Register]:
        places, found = itertools.count(), []

        def word(kind: str) -> Register:
            bits = self.load(self.moved(frame, next(places)))
            if kind in ("i", "b"):
                return self.converted(bits, kind)
            how = "bitcast" if kind == "f" else "inttoptr"
            return self.emit(kind, f"{how} {bits} to {llvm_type(kind)}")

        for kind in kinds:
            found.append(self.joined(word("f"), word("f")) if kind == "c" else word(kind))
        return found

    # Calls

    def call_pure(self, name: str, *operands: Any) -> Register:
        """A function of floats from LLVM or the C library."""
        form = ", ".join(["double"] * len(operands))
        self.declarations[name] = f"declare double @{name}({form}) readnone nounwind willreturn"
        given = ", ".join(str(self.converted(operand, "f")) for operand in operands)
        return self.emit("f", f"call double @{name}({given})")

    def call_address(self, address: Register, *words: Any) -> Register:
        """A C function of ints and pointers."""
        given = self.to_words(words)
        form = f"i64 ({', '.join(['i64'] * len(given))})*"
        callee = self.emit("i", f"inttoptr {address} to {form}").text
        return self.emit("i", f"call i64 {callee}({', '.join(map(str, given))})")
