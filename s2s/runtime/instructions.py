"""The machine instructions that kernels use beside arithmetic: pointers, checks and allocation.

A kernel does not explain a failed check. It raises `LookupError`, and the NumPy code that it
stands for runs instead. It raises `MemoryError` to ask for a larger workspace.

The workspace is an array of words. Its first two hold the ends of the free part: lasting memory
grows from below, and scratch memory, which a loop releases after each iteration, from above.
The next few are described in `teams`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import intrinsic

from s2s.runtime.teams import Header, TeamRequest

FLOAT, INT, BOOL = types.float64, types.int64, types.boolean
FLOATS, INTS, FLAGS = types.CPointer(FLOAT), types.CPointer(INT), types.CPointer(types.uint8)
Emit = Callable[..., Any]


def instruction(*signatures: Any) -> Callable[[Emit], Emit]:
    """Let kernels call a function that emits LLVM code. It gets Numba's context and a builder."""

    def register(emit: Emit) -> Emit:
        vars(emit)["signatures"] = signatures  # for the key of the kernel cache
        members = {"key": emit, "cases": list(signatures)}
        typing = type(emit.__name__, (templates.ConcreteTemplate,), members)
        templates.infer_global(emit, types.Function(typing))
        for signature in signatures:
            lower = imputils.lower_builtin(emit, *signature.args)
            lower(lambda cx, code, _, args: emit(cx, code, *args))
        return emit

    return register


def word(number: int) -> Any:
    return ir.Constant(ir.IntType(64), number)


def stop_unless(cx: Any, code: Any, condition: Any, error: type[Exception] = LookupError) -> None:
    exits = vars(code.function).setdefault("exits", {})  # one for each error compiles quicker
    if error not in exits:
        exits[error] = code.append_basic_block("give_up")
        with code.goto_block(exits[error]):
            cx.call_conv.return_user_exc(code, error, ())
    onward = code.append_basic_block("go")
    code.cbranch(condition, onward, exits[error]).set_weights([1000, 1])
    code.position_at_end(onward)


@instruction(types.none())
def stay_apart(cx: Any, code: Any) -> Any:
    """Keep LLVM from copying the function into each of its callers."""
    code.function.attributes.add("noinline")
    return cx.get_dummy_value()


@instruction(types.none(BOOL))
def require(cx: Any, code: Any, condition: Any) -> Any:
    stop_unless(cx, code, condition)
    return cx.get_dummy_value()


@instruction(INT(INT, INT))
def place(cx: Any, code: Any, index: Any, length: Any) -> Any:
    """An index, checked, and counted from the front."""
    front = code.select(code.icmp_signed("<", index, word(0)), code.add(index, length), index)
    stop_unless(cx, code, code.icmp_unsigned("<", front, length))
    return front


@instruction(INT(INT, INT, INT, INT))
def slice_end(cx: Any, code: Any, end: Any, length: Any, lowest: Any, highest: Any) -> Any:
    front = code.select(code.icmp_signed("<", end, word(0)), code.add(end, length), end)
    front = code.select(code.icmp_signed("<", front, lowest), lowest, front)
    return code.select(code.icmp_signed(">", front, highest), highest, front)


@instruction(FLOAT(FLOAT, FLOAT))
def below(cx: Any, code: Any, x: Any, limit: Any) -> Any:
    """`x`, checked to be smaller in size than `limit`, and so not NaN."""
    is_below = code.fcmp_ordered("<", x, limit), code.fcmp_ordered(">", x, code.fneg(limit))
    stop_unless(cx, code, code.and_(*is_below))
    return x


@instruction(*(kind(BOOL, kind, kind) for kind in (BOOL, INT, FLOAT)))
def choose(cx: Any, code: Any, condition: Any, yes: Any, no: Any) -> Any:
    return code.select(condition, yes, no)


@instruction(FLOAT(FLOAT, FLOAT))
def accumulate(cx: Any, code: Any, total: Any, term: Any) -> Any:
    """A sum whose terms may be taken in any order, so that several are added at once."""
    return code.fadd(total, term, flags=("reassoc",))


@instruction(INT(FLOAT))
def to_bits(cx: Any, code: Any, x: Any) -> Any:
    return code.bitcast(x, ir.IntType(64))


@instruction(FLOAT(INT))
def from_bits(cx: Any, code: Any, bits: Any) -> Any:
    return code.bitcast(bits, ir.DoubleType())


@instruction(FLOATS(INT))
def floats(cx: Any, code: Any, address: Any) -> Any:
    return code.inttoptr(address, cx.get_value_type(FLOATS))


@instruction(INTS(INT))
def ints(cx: Any, code: Any, address: Any) -> Any:
    return code.inttoptr(address, cx.get_value_type(INTS))


@instruction(FLAGS(INT))
def flags(cx: Any, code: Any, address: Any) -> Any:
    return code.inttoptr(address, cx.get_value_type(FLAGS))


@instruction(*(pointer(pointer, INT) for pointer in (FLOATS, INTS, FLAGS)))
def advance(cx: Any, code: Any, pointer: Any, count: Any) -> Any:
    return code.gep(pointer, [count])


@instruction(*(INT(pointer) for pointer in (FLOATS, INTS, FLAGS)))
def address_of(cx: Any, code: Any, pointer: Any) -> Any:
    return code.ptrtoint(pointer, ir.IntType(64))


def claim(cx: Any, code: Any, memory: Any, count: Any, is_lasting: bool) -> Any:
    ends = [code.gep(memory, [word(k)]) for k in (0, 1)]
    low, high = map(code.load, ends)
    free = code.ashr(code.sub(high, low), word(3))
    stop_unless(cx, code, code.icmp_signed("<=", count, free), MemoryError)
    size = code.shl(count, word(3))
    if is_lasting:
        code.store(code.add(low, size), ends[0])
        return low
    code.store(start := code.sub(high, size), ends[1])
    return start


@instruction(INT(INTS, INT))
def scratch(cx: Any, code: Any, memory: Any, count: Any) -> Any:
    """The address of `count` words that last until the end of this iteration of a loop."""
    return claim(cx, code, memory, count, False)


@instruction(INT(INTS, INT))
def lasting(cx: Any, code: Any, memory: Any, count: Any) -> Any:
    return claim(cx, code, memory, count, True)


@instruction(INT(INTS, INTS, INT))
def push(cx: Any, code: Any, memory: Any, items: Any, width: Any) -> Any:
    """Lengthen a list by `width` words, and give their address.

    A list is three words: the address of its items, their length in words, and its room.
    """
    data, length, room = (code.gep(items, [word(k)]) for k in range(3))
    used = code.load(length)
    needed = code.add(used, width)
    with cgutils.if_unlikely(code, code.icmp_signed(">", needed, code.load(room))):
        larger = code.add(code.add(needed, needed), word(64))
        old, extent = code.load(data), code.shl(code.load(room), word(3))
        is_topmost = code.icmp_signed("==", code.add(old, extent), code.load(memory))
        code.store(code.select(is_topmost, old, code.load(memory)), memory)  # it grows in place
        new = claim(cx, code, memory, larger, True)
        moved = code.select(is_topmost, word(0), used)
        cgutils.raw_memcpy(code, flags(cx, code, new), flags(cx, code, old), moved, 8)
        code.store(new, data)
        code.store(larger, room)
    code.store(needed, length)
    return code.add(code.load(data), code.shl(used, word(3)))


@instruction(INT(INTS, INT))
def pop(cx: Any, code: Any, items: Any, width: Any) -> Any:
    length = code.gep(items, [word(1)])
    left = code.sub(code.load(length), width)
    stop_unless(cx, code, code.icmp_signed(">=", left, word(0)))
    code.store(left, length)
    return code.add(code.load(items), code.shl(left, word(3)))


@instruction(INT(INTS))
def end_of(cx: Any, code: Any, items: Any) -> Any:
    """The address after the room of a list."""
    return code.add(code.load(items), code.shl(header_word(code, items, 2), word(3)))


@instruction(INTS(types.int64[::1]))
def open_workspace(cx: Any, code: Any, workspace: Any) -> Any:
    """A pointer to the workspace. A first word of 0 says that all of it is free."""
    array = cx.make_array(types.int64[::1])(cx, code, workspace)
    with code.if_then(code.icmp_signed("==", code.load(array.data), word(0))):
        for k, end in enumerate([word(Header.END), array.nitems]):
            free = address_of(cx, code, code.gep(array.data, [end]))
            code.store(free, code.gep(array.data, [word(k)]))
        for k, number in [(Header.RANK, 0), (Header.SIZE, 1)]:
            code.store(word(number), code.gep(array.data, [word(k)]))
    return array.data


def header_word(code: Any, memory: Any, k: int) -> Any:
    return code.load(code.gep(memory, [word(k)]))


@instruction(types.range_state64_type(INTS, INT))
def share(cx: Any, code: Any, memory: Any, count: Any) -> Any:
    """The part of `range(count)` that this thread takes."""
    rank, size = (header_word(code, memory, k) for k in (Header.RANK, Header.SIZE))
    ends = [code.sdiv(code.mul(count, code.add(rank, word(k))), size) for k in (0, 1)]
    return cgutils.make_anonymous_struct(code, [*ends, word(1)])


@instruction(BOOL(INTS))
def is_first(cx: Any, code: Any, memory: Any) -> Any:
    return code.icmp_signed("==", header_word(code, memory, Header.RANK), word(0))


def ask_team(cx: Any, code: Any, memory: Any, request: int, pointer: Any, count: Any) -> Any:
    """The pointer that `Team.serve` answers with. A thread that is alone keeps its own."""
    address = address_of(cx, code, pointer)
    answer = cgutils.alloca_once_value(code, address)
    with code.if_then(code.icmp_signed(">", header_word(code, memory, Header.SIZE), word(1))):
        form = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 4).as_pointer()
        serve = code.inttoptr(header_word(code, memory, Header.SERVICE), form)
        rank = header_word(code, memory, Header.RANK)
        found = code.call(serve, [word(request), rank, address, count])
        stop_unless(cx, code, code.icmp_signed("!=", found, word(0)))
        code.store(found, answer)
    return floats(cx, code, code.load(answer))


@instruction(types.none(INTS))
def meet(cx: Any, code: Any, memory: Any) -> Any:
    """Wait for the other threads."""
    ask_team(cx, code, memory, TeamRequest.POOL, memory, word(0))
    return cx.get_dummy_value()


@instruction(FLOAT(INTS, FLOAT))
def pooled(cx: Any, code: Any, memory: Any, total: Any) -> Any:
    """Meet, and add up the totals of all threads."""
    code.store(to_bits(cx, code, total), slot := code.gep(memory, [word(Header.NUMBER)]))
    ask_team(cx, code, memory, TeamRequest.POOL, slot, word(1))
    return from_bits(cx, code, code.load(slot))


@instruction(FLOATS(INTS, FLOATS, INT))
def own_sums(cx: Any, code: Any, memory: Any, sums: Any, count: Any) -> Any:
    """Where this thread adds its terms: `sums` for the first, and new zeros for the others."""
    return ask_team(cx, code, memory, TeamRequest.LEND, sums, count)


@instruction(FLOATS(INTS, FLOATS, INT))
def pooled_sums(cx: Any, code: Any, memory: Any, sums: Any, count: Any) -> Any:
    """Meet, and gather what all threads have added in the first one's sums."""
    return ask_team(cx, code, memory, TeamRequest.POOL, sums, count)


@intrinsic  # type: ignore[untyped-decorator]
def start_of(typing: Any, array: Any) -> Any:
    """The address of an array's first entry."""

    def emit(cx: Any, code: Any, signature: Any, args: Any) -> Any:
        return address_of(cx, code, cx.make_array(array)(cx, code, args[0]).data)

    return INT(array), emit
