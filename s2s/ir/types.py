"""The types of SSA values.

A number's type is the set of kinds that it may have at run time, with a symbolic shape. Two axes
with the same `Symbol` have the same length, which is how most un-broadcasting is proved needless.
"""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

FLOAT64 = np.dtype(np.float64)


class Symbol:
    """The length of an axis, or the value of an int, known only at run time.

    Symbols compare by identity, so two different ones may still be equal at run time. What the
    `assume_*` functions and `broadcast` assume is recorded here, and becomes part of the guard.
    """

    __slots__ = (
        "derived",
        "example",
        "formula",
        "is_pinned",
        "parts",
        "is_assumed_above_one",
        "is_never_one",
    )

    def __init__(
        self, is_never_one: bool = False, formula: str = "", example: int | None = None
    ) -> None:
        self.is_never_one = is_never_one
        """Broadcasting repeats only axes of length 1, so it leaves such an axis as it is."""
        self.formula, self.example = formula, example
        """How a guard can compute it from the inputs, and what that gave at compile time."""
        self.is_assumed_above_one = False
        """The guard must check that it exceeds 1."""
        self.is_pinned = False
        """The guard must check that it equals `example`."""
        self.parts = frozenset([self])
        """The lengths that were broadcast together to give it."""
        self.derived: dict[Hashable, Symbol] = {}


Dim = int | Symbol
Dims = tuple[Dim, ...]
_LONGEST_FORMULA = 200


def derive(template: str, *terms: Dim | None) -> Dim:
    """The length that the expression `template` computes. Equal recipes give the same symbol."""
    symbols = [term for term in terms if isinstance(term, Symbol)]
    if not symbols:
        length = _evaluate(template, terms)
        return Symbol() if length is None else length
    recipe = (template, *terms)
    if recipe not in symbols[0].derived:
        formula = template.format(*(getattr(term, "formula", term) for term in terms))
        known = all(symbol.formula for symbol in symbols) and len(formula) < _LONGEST_FORMULA
        example = _evaluate(template, [getattr(t, "example", t) for t in terms]) if known else None
        symbols[0].derived[recipe] = Symbol(False, "" if example is None else formula, example)
    return symbols[0].derived[recipe]


def _evaluate(template: str, terms: Iterable[Any]) -> int | None:
    try:
        return int(eval(template.format(*terms)))  # our own template, filled with ints
    except (ArithmeticError, ValueError):
        return None


class Kind(NamedTuple):
    """What a number is at run time. An array's rank is None if it may be any."""

    form: Literal["python", "scalar", "array"]
    dtype: np.dtype[Any]
    rank: int | None = 0

    def __str__(self) -> str:
        if self.form == "python":
            return type(self.dtype.type(0).item()).__name__
        if self.form == "scalar":
            return self.dtype.name
        axes = "..." if self.rank is None else ", ".join(":" * self.rank) or "()"
        return f"{self.dtype.name}[{axes}]"


@dataclass(frozen=True)
class Number:
    """A Python number, a NumPy scalar or an array."""

    kinds: frozenset[Kind]
    shape: Dims | None = ()
    """None where the kinds do not agree on a rank."""
    length: Dim | None = None
    """For an int: its value, which is the length of an axis that is made with it."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        strong = [kind.dtype for kind in self.kinds if kind.form != "python"]
        weak = [kind.dtype.type(0).item() for kind in self.kinds if kind.form == "python"]
        return np.result_type(*strong, *weak)

    @cached_property
    def is_array(self) -> bool:
        return all(kind.form == "array" for kind in self.kinds)

    @cached_property
    def is_scalar(self) -> bool:
        return all(kind.form != "array" for kind in self.kinds)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def __str__(self) -> str:
        return " | ".join(sorted(map(str, self.kinds)))


@dataclass(frozen=True)
class ListOf:
    """A list whose length is known only at run time."""

    item: Type
    sites: frozenset[Hashable] = field(default=frozenset(), compare=False)
    """Where the program may have made it."""

    def __str__(self) -> str:
        return f"list[{self.item}]"


@dataclass(frozen=True)
class Shape:
    """The tuple that is an array's shape."""

    dims: Dims | None

    def __str__(self) -> str:
        return "shape"


@dataclass(frozen=True)
class Opaque:
    """An object that carries no derivative, such as a string or a random generator."""

    cls: type

    def __str__(self) -> str:
        return self.cls.__name__


Type = Number | ListOf | Shape | Opaque
_PYTHON_KINDS: dict[type, Kind] = {
    cls: Kind("python", np.dtype(cls)) for cls in (bool, int, float, complex)
}


def kind_of(value: object) -> Kind | None:
    """The kind of a plain number or array. Subclasses have none: they may redefine arithmetic."""
    if type(value) in _PYTHON_KINDS:
        return _PYTHON_KINDS[type(value)]
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return Kind("array", value.dtype, value.ndim)
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return Kind("scalar", value.dtype)
    return None


def number(kinds: Iterable[Kind], shape: Dims | None = None) -> Number:
    """The type with these kinds. Axes get new symbols unless `shape` fits their rank."""
    kinds = frozenset(kinds)
    (rank, *others) = {kind.rank for kind in kinds}
    if others or rank is None:
        return Number(kinds, None)
    if shape is None or len(shape) != rank:
        shape = tuple(Symbol() for _ in range(rank))
    return Number(kinds, shape)


def type_of_constant(value: object) -> Type:
    kind = kind_of(value)
    if kind is None:
        return Opaque(type(value))
    length = value if type(value) is int else None
    return Number(frozenset([kind]), getattr(value, "shape", ()), length)


BOOL = number([_PYTHON_KINDS[bool]])
INT = number([_PYTHON_KINDS[int]])
FLOAT = number([_PYTHON_KINDS[float]])


def integer(length: Dim | None = None) -> Number:
    return replace(INT, length=Symbol() if length is None else length)


def can_vary(type_: Type) -> bool:
    """Whether values of this type can carry a derivative."""
    if isinstance(type_, ListOf):
        return can_vary(type_.item)
    return isinstance(type_, Number) and type_.dtype.kind in "fc"


def is_mutable(type_: Type) -> bool:
    return isinstance(type_, ListOf) or (isinstance(type_, Number) and not type_.is_scalar)


def is_complex(type_: Type) -> bool:
    return isinstance(type_, Number) and type_.dtype.kind == "c"


def is_integer(type_: Type) -> bool:
    return isinstance(type_, Number) and type_.is_scalar and type_.dtype.kind in "iu"


def assume_not_one(dim: Dim) -> bool:
    """Whether the length is sure not to be 1. If need be, make the guard check that."""
    if not isinstance(dim, Symbol):
        return dim != 1
    if not dim.is_never_one and dim.example is not None and dim.example > 1:
        dim.is_never_one = dim.is_assumed_above_one = True
    return dim.is_never_one


def assume_length(dim: Dim, length: int) -> bool:
    """Whether the axis is sure to have this length. If need be, make the guard check that."""
    if isinstance(dim, Symbol) and dim.example == length:
        dim.is_pinned = True
    return dim == length or getattr(dim, "example", None) == length


def example_size(shape: Dims | None) -> int:
    """How many entries an array had at compile time, where a length that is not known is 16."""
    return math.prod(n if isinstance(n, int) else n.example or 16 for n in shape or ())


def assume_fills(shape: Dims | None, whole: Dims | None) -> bool:
    """Whether `shape`, which broadcasts to `whole`, is sure to equal it. May add to the guard."""
    if shape is None or whole is None or len(shape) != len(whole):
        return False
    return all(a == b or assume_not_one(a) for a, b in zip(shape, whole, strict=True))


def broadcast(shapes: Iterable[Dims | None]) -> Dims | None:
    result: Dims = ()
    for shape in shapes:
        if shape is None:
            return None
        rank = max(len(shape), len(result))
        pairs = zip(pad(result, rank), pad(shape, rank), strict=True)
        result = tuple(_broadcast_axis(a, b) for a, b in pairs)
    return result


def pad(shape: Dims, rank: int) -> Dims:
    return (1,) * (rank - len(shape)) + shape


def _broadcast_axis(a: Dim, b: Dim) -> Dim:
    if isinstance(b, int) and b != 1 and not isinstance(a, int):
        return b
    if a == b or b == 1 or assume_not_one(a):
        return a
    if a == 1 or assume_not_one(b):
        return b
    assert isinstance(a, Symbol) and isinstance(b, Symbol)
    if a.parts >= b.parts or b.parts >= a.parts:
        return a if a.parts >= b.parts else b
    parts = a.parts | b.parts
    both = min(parts, key=id).derived.setdefault(parts, Symbol())
    both.parts = parts
    return both


def renew(type_: Type, dims: Container[Dim] | None = None) -> Type:
    """The type of another value of this sort, with new symbols for `dims`, or for all."""
    if not isinstance(type_, Number):
        return type_

    def other(dim: Dim) -> Dim:
        kept = isinstance(dim, int) or (dims is not None and dim not in dims)
        return dim if kept else Symbol(isinstance(dim, Symbol) and dim.is_never_one)

    shape = None if type_.shape is None else tuple(map(other, type_.shape))
    return Number(type_.kinds, shape, None if type_.length is None else other(type_.length))


def join(a: Number, b: Number, own: set[Dim]) -> Number:
    """The type of a value that is one or the other.

    Symbols in `own` already stand for "whichever it is", so that loops reach a fixed point. New
    symbols are added to it.
    """

    def either(x: Dim, y: Dim) -> Dim:
        if x == y or (x in own and (not assume_not_one(x) or assume_not_one(y))):
            return x
        own.add(new := Symbol(assume_not_one(x) and assume_not_one(y)))
        return new

    kinds = a.kinds | b.kinds
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Number(kinds, None)
    length = None if a.length is None or b.length is None else either(a.length, b.length)
    return Number(kinds, tuple(map(either, a.shape, b.shape)), length)


def derivative_type(type_: Type) -> Type:
    """The type that holds any tangent or adjoint of a value."""
    if isinstance(type_, ListOf):
        return ListOf(derivative_type(type_.item))
    assert isinstance(type_, Number)
    dtype, kinds = type_.dtype if can_vary(type_) else FLOAT64, set()
    for kind in type_.kinds:
        if kind.rank != 0 or kind.form == "array":
            kinds.add(Kind("array", dtype, kind.rank))
        if not kind.rank:
            kinds |= {_PYTHON_KINDS[float], Kind("scalar", dtype)}
    return Number(frozenset(kinds), type_.shape)
