"""What the transforms need from whatever carries them out."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, NoReturn, Protocol

from s2s.analysis.exact_zeros import Zeros
from s2s.driver.request import Request

Leaves = list[Any]
Copies = list[tuple[Any, Any]]
"""Pairs of a container and its copy."""
Invoke = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
Body = Callable[[Leaves, Invoke], tuple[Leaves, Any]]
"""Calls the function on watched inputs. Returns the outputs to differentiate, and its result."""
Pullback = Callable[[Leaves], Leaves]


class Sweep(NamedTuple):
    """How a pullback will be used."""

    zeros: Zeros
    is_deferred: bool = False
    is_repeated: bool = False
    memory_limit: int | None = None


class Engine(Protocol):
    is_trial: bool
    """The run judges a tie, so the differentiated inputs move to a neighbour."""

    def call(self, fn: Any, *args: Any) -> Any:
        """Apply a function of NumPy or of s2s."""

    def moved(self, leaf: Any) -> Any:
        """In a trial: a differentiated input, as the neighbour has it."""

    def lift(self, constant: Any) -> Any: ...

    def is_none(self, value: Any) -> bool: ...

    def kind(self, value: Any) -> str:
        """The dtype kind of a number or array, "list" for a long list of them, or else ""."""

    def rank(self, value: Any) -> int | None: ...

    def children(self, node: Any) -> dict[Hashable, Any] | None:
        """The parts of a container, by index, key or field."""

    def class_of(self, node: Any) -> type: ...

    def blank(self, node: Any, is_stand_in: bool) -> Any:
        """An empty container like a mutable `node`, else None. A stand-in passes writes on."""

    def filled(self, node: Any, blank: Any, children: dict[Hashable, Any]) -> Any: ...

    def relinked(self, node: Any, copies: Copies) -> Any:
        """`node`, but if it is a method or closure of an original, then one of its copy."""

    def hides_derivative(self, node: Any) -> bool:
        """Whether the derivative in progress reaches into an object that has no children."""

    def parameters(self, fn: Any) -> tuple[str, ...]: ...

    def default(self, fn: Any, name: str) -> tuple[Any, ...]:
        """The default of a parameter, in a tuple that is empty if it has none."""

    def derivative(self, fn: Any, request: Request) -> Any: ...

    def misuse(self, error: Exception) -> NoReturn: ...

    def forward(
        self, body: Body, inputs: Leaves, tangents: Leaves, names: str
    ) -> tuple[Leaves, Any]:
        """The tangents of the outputs, and the result."""

    def reverse(
        self, body: Body, inputs: Leaves, sweep: Sweep, names: str
    ) -> tuple[Leaves, Any, Pullback]:
        """The outputs, the result and the pullback."""

    def jacobians(
        self, body: Body, inputs: Leaves, request: Request, names: str
    ) -> tuple[list[Leaves], Any]:
        """For each output its Jacobian with respect to each input, and the result."""

    def columns(
        self, body: Body, inputs: Leaves, seeds: Leaves, request: Request, names: str
    ) -> tuple[Leaves, Any]:
        """Like `forward`, for a stack of tangents of each input. The function runs once."""

    def invoke(self, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the user's function, and watch nothing."""

    def over_points(self, point: Callable[[Leaves], Leaves], arrays: Leaves, count: Any) -> Leaves:
        """Stacks of what `point` gives for the first rows of `arrays`, the second, and so on."""

    def callable(self, pullback: Callable[[Any], Any]) -> Any:
        """A function of one argument, for the user to call."""
