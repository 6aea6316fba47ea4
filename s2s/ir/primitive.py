"""What the compiler knows about one operation: its type, its aliasing and its derivative."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Signature
from typing import Any, Literal

from s2s.ir.types import Dims

Function = Callable[..., Any]


@dataclass(eq=False)
class Primitive:
    """The functions that a primitive holds are plain NumPy, and are compiled like user code."""

    form: Literal["constant", "elementwise", "linear", "general", "structural", "unknown"]
    """How its derivative is stated.

    constant     it has none, or it is zero wherever it exists
    elementwise  `partials(out, *args)` gives one partial derivative for each argument
    linear       it is its own tangent in each of its operands; `adjoint(g, *args)` transposes it
    general      `tangent(*tangents, out, *args)`, and perhaps `adjoint(g, out, *args)`
    structural   indexing, writes and lists, which the transforms know themselves
    unknown      it has one, which s2s does not know
    """
    operands: int = 0
    """How many of the leading arguments can carry a derivative."""
    signature: Signature | None = None
    """The arguments that the rule handles. None: any."""
    accepts: Callable[..., bool] | None = None
    """A further test of the SSA arguments. Calls that fail either are left to a composite."""
    partials: Function | None = None
    tangent: Function | None = None
    adjoint: Function | None = None
    result: Literal["fresh", "view", "shared"] = "fresh"
    """New storage; always a writable view of the first argument; or perhaps either."""
    writes: bool = False
    """It changes its first argument."""
    updates: int = 0
    """How many of its last arguments it adds to. Such a call must also count as an effect."""
    reverses: Any = None
    """For the call of a pullback, the `Routine` that returned it."""
    effect: bool = False
    """It changes something outside the program, so it is never dropped or merged."""
    checks: bool = False
    """It may refuse its operands, so it runs even if its result is not used.

    With `effect` it also keeps its place, and yet may run twice.
    """
    doubts: bool = False
    """It may put `UNDETERMINED` in a derivative, which is refused if that reaches the caller."""
    selects: bool = False
    """It may leave entries out, whose derivatives then count for exactly nothing."""
    mixes: bool = False
    """Every entry of the result depends on many of the operand's, as in a matrix product."""
    singular: bool = False
    """A partial derivative can be infinite where the operands are finite."""
    overflows: bool = False
    """It grows or decays exponentially, and so reaches infinity or zero on ordinary operands."""
    absorbs: bool = False
    """In the products of its derivative, zero times infinity is zero."""
    measures: bool = False
    """It reads only the shapes and dtypes of its arguments."""
    read_only: bool = False
    """The result must not be written, as several of its entries may be one in memory."""
    core_axes: int = 0
    """How many trailing axes of an operand are never broadcast."""
    sequence: bool = False
    """The first argument is a sequence of arrays, not one array."""
    literal: tuple[str, ...] = ("axis", "axes", "keepdims")
    """Parameters whose values must be known at compile time, because the type depends on them."""
    shape: Callable[..., Dims | None] | None = None
    """The symbolic shape of the result, from the SSA arguments."""
    infer: Function | None = None
    """The type of the result, from the SSA arguments. By default NumPy is asked, with specimens."""
