"""The code that checks a call against what a compiled version assumes, and finds its inputs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2s.frontend import origins
from s2s.ir.types import Kind, Symbol, kind_of

_SHORT, _LONG = 4, 256


@dataclass(frozen=True, eq=False)
class Path:
    """A way from the arguments of a call, or from a fixed object, to a part of the input."""

    variable: str
    """Holds the part, in the guard."""
    example: Any
    """What the part is in the call that is being compiled."""
    name: str = ""
    parent: Path | None = None
    step: str = "{}"
    """An expression for the part, in terms of its parent."""
    is_root: bool = True
    """Generated code gets it as an argument, rather than by taking the step itself."""

    @property
    def route(self) -> tuple[Any, ...]:
        """The same in every attempt to compile a call."""
        return (*self.parent.route, self.step) if self.parent else (id(self.example),)

    @property
    def is_global(self) -> bool:
        """Whether it goes through the variables of a module, which outlast the call."""
        if self.parent is None:
            return self.variable not in ("callee", "args", "kwargs")
        return "__globals__" in self.step or self.parent.is_global


class Guard:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.namespace: dict[str, Any] = {"items_fit": items_fit, "overlap": overlap}
        self.symbols: list[Symbol] = []
        self.inner_axes: list[Symbol] = []
        """The symbols for an array's axes after the first, and for all those of a small matrix."""
        self.conditions: list[str] = []
        """Tests of sizes, under which another version serves better."""
        self.overlaps: list[str] = []
        """Conditions under which the code fits the arguments, but must not run on them."""
        self._constants: dict[int, str] = {}
        self._paths: dict[tuple[str, str], Path] = {}
        self._checks: set[str] = set()
        self._members: dict[type, Any] = {}

    def constant(self, value: Any) -> str:
        if id(value) not in self._constants:
            self._constants[id(value)] = name = f"c{len(self._constants)}"
            self.namespace[name] = value
        return self._constants[id(value)]

    def fixed(self, value: Any) -> Path:
        return Path(self.constant(value), value, getattr(value, "__name__", ""))

    def follow(self, parent: Path, step: str, example: Any, name: str, root: bool = False) -> Path:
        key = (parent.variable, step)
        if key not in self._paths:
            variable = f"v{len(self._paths)}"
            self._paths[key] = Path(variable, example, name, parent, step, root)
            self.lines.append(f"{variable} = {step.replace('{}', parent.variable, 1)}")
        return self._paths[key]

    def reject(self, condition: str) -> None:
        if condition not in self._checks:
            self._checks.add(condition)
            self.lines.append(f"if {condition}: return")

    def require_same(self, path: Path) -> None:
        if path.parent is not None or path.variable not in self.namespace:
            self.reject(f"{path.variable} is not {self.constant(path.example)}")

    def require_type(self, path: Path) -> None:
        self.reject(f"type({path.variable}) is not {self.constant(type(path.example))}")

    def require_equal(self, path: Path) -> None:
        self.require_type(path)
        self.reject(f"{path.variable} != {self.constant(path.example)}")

    def member(self, cls: type, name: str, after: type | None = None) -> Any:
        """What a class or a base defines, or None. Calls must find one of its type in its place."""
        order = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
        if origins.is_python_class(cls):
            self.reject(f"{self.constant(cls)}.__mro__ is not {self.constant(cls.__mro__)}")
        for base in order:
            members = self._members.setdefault(base, vars(base))
            is_mutable = origins.is_python_class(base)
            if name in members:
                if is_mutable:
                    kind = self.constant(type(members[name]))
                    self.reject(f"type({self.constant(members)}[{name!r}]) is not {kind}")
                return members[name]
            if is_mutable:
                self.reject(f"{name!r} in {self.constant(members)}")
        return None

    def require_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Calls must find the very same attribute of a module or class."""
        self.reject(f"{self.constant(owner)}.{name} is not {self.constant(value)}")

    def symbol(self, formula: str, example: int, is_never_one: bool = False) -> Symbol:
        self.symbols.append(Symbol(is_never_one, formula, example))
        return self.symbols[-1]

    def short_axes(self) -> list[Symbol]:
        """Those that are not pinned yet. Most hold coordinates, and never change their length."""
        free = [symbol for symbol in self.inner_axes if not symbol.is_pinned]
        return [symbol for symbol in free if symbol.example and symbol.example <= _SHORT]

    def expect_similar_sizes(self) -> None:
        """Code that was shaped for short arrays is compiled again for far longer ones."""
        for symbol in self.symbols:
            if symbol.example is not None and symbol.example < _LONG:
                self.conditions.append(f"{symbol.formula} > {16 * max(symbol.example, 4)}")

    def size_conditions(self) -> list[str]:
        """The tests of sizes that turn a call away, after `lines` have passed."""
        family = list(_family(self.symbols))
        found = [f"{s.formula} <= 1" for s in family if s.is_assumed_above_one]
        found += [f"{s.formula} != {s.example}" for s in family if s.is_pinned]
        return found + self.conditions

    def build(self, found: list[Path]) -> Callable[..., tuple[Any, ...] | None]:
        """A function of `(callee, args, kwargs)` that gives the parts `found`, or else None."""
        sizes = [f"if {condition}: return" for condition in self.size_conditions()]
        sizes += [f"if {condition}: return False" for condition in self.overlaps]
        result = "".join(f"{path.variable}, " for path in found)
        body = "".join(f"        {line}\n" for line in [*self.lines, *sizes, f"return ({result})"])
        text = f"def guard(callee, args, kwargs):\n    try:\n{body}    except Exception: return"
        namespace = dict(self.namespace)
        exec(compile(text, "<s2s guard>", "exec"), namespace)
        guard: Callable[..., tuple[Any, ...] | None] = namespace["guard"]
        return guard


def _family(symbols: list[Symbol]) -> Iterator[Symbol]:
    pending = list(symbols)
    while pending:
        yield (symbol := pending.pop())
        pending += symbol.derived.values()


def items_fit(items: list[Any], kinds: frozenset[Kind], dims: tuple[Any, ...] | None) -> bool:
    """Whether each item has one of the kinds, and axes as `lists.summary` describes them."""
    if not dims and _classes_of(kinds).issuperset(map(type, items)):
        return True
    samples = {(x.dtype, x.shape) if type(x) is np.ndarray else type(x): x for x in items}
    return all(
        kind_of(item) in kinds and all(map(_axis_fits, np.shape(item), dims or ()))
        for item in samples.values()
    )


@functools.lru_cache(maxsize=256)
def _classes_of(kinds: frozenset[Kind]) -> frozenset[type]:
    """Those of single numbers."""
    scalars = [kind.dtype.type(0) for kind in kinds if kind.form != "array"]
    found = [*scalars, *(scalar.item() for scalar in scalars)]
    return frozenset(type(number) for number in found if kind_of(number) in kinds)


def _axis_fits(length: int, dim: Any) -> bool:
    return dim == "any" or (length != 1 if dim == "wide" else length == dim)


def may_repeat_entries(array: Any) -> bool:
    reach = array.itemsize
    for stride, length in sorted(
        (abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1
    ):
        if stride < reach:
            return True
        reach += stride * (length - 1)
    return False


def overlap(written: Any, other: Any) -> bool:
    """Whether a write may show in `other`, or with None, in other entries of the array itself."""
    if other is None:
        return not written.flags.forc and may_repeat_entries(written)
    if type(other) is list:
        return any(overlap(written, item) for item in other if type(item) is np.ndarray)
    are_owners = type(other) is np.ndarray and other.flags.owndata and written.flags.owndata
    if (are_owners and other is not written) or not np.may_share_memory(written, other):
        return False
    try:
        return bool(np.shares_memory(written, other, max_work=1000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
