"""Operations that stand for syntax, or for a fact about the program, rather than for a function."""

from __future__ import annotations

from typing import Any


class Marker:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"`{self.__name__}` exists only at compile time")

    def __repr__(self) -> str:
        return self.__name__


class OfFloats(Marker):
    """A member of `floats`, the global that hands out Python's numbers or NumPy's."""


RETURN = Marker("return")
"""Hand a tree to the caller."""
RECEIVE = Marker("receive")
"""The arguments of a pullback. It begins a loop's body, as a pullback may run many times."""
RAISE = Marker("raise")
"""Raise an instance of a class, made from the other arguments."""
ENTER = Marker("enter")
"""Begin a `with` of its operand, such as `np.errstate`, up to the block's next `EXIT`."""
EXIT = Marker("exit")
CLOBBER = Marker("clobber")
"""The plain call may have changed this array and this code did not, so nothing may read it."""
NEW_LIST = Marker("list")
OWN = Marker("own")
"""A copy that a transform made to be safe, and that the optimiser may find needless."""
STORE = Marker("store")
"""`container[key] = value`, on an object of the caller's."""
STORE_FIELD = Marker("store_field")
"""Set a field of an object of the caller's."""
METHOD = Marker("method")
"""Call a method, by name, that only receives values: a logger's, or a list's `append`."""
CALL = Marker("call")
"""Call its first operand, which is a pullback, with the others."""
SAME = Marker("same")
"""Its operand under a second identity, so that a derivative can be taken along one of the two."""
WITH_SLOPE = Marker("with_slope")
"""The value of its first operand, with the derivative of its second."""
CONSTANT = Marker("constant")
"""Its operand, which no derivative may reach."""
OF_CUSTOM_RULES = (WITH_SLOPE, CONSTANT)
