"""The functions that SciPy applies to a stack of matrices by a loop in a decorator."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from s2s.ir.primitive import Function
from s2s.rules.confirming import rejects
from s2s.rules.registry import Array, composite


def and_in_loop(function: Function) -> tuple[Any, ...]:
    """Targets for a rule that takes no stack: the function, and what SciPy's loop calls."""
    return function, getattr(function, "__wrapped__", None)


def require_single(rank: int, *operands: Any) -> None:
    """Leave a stack to SciPy's loop."""
    for operand in operands:
        if isinstance(operand, np.ndarray | list | tuple) and np.ndim(operand) > rank:
            raise NotImplementedError("a stack")


def as_from_loop(function: Function, results: Any, *matrices: Array) -> Any:
    """SciPy's loop returns a list where the function returns a tuple."""
    is_stack = any([np.ndim(matrix) > 2 for matrix in matrices])
    return list(results) if is_stack and hasattr(function, "__wrapped__") else results


_TAKES_STACKS = not rejects(linalg.inv, np.ones((1, 1, 1)))


def require_known_rank(rank: int, *operands: Any) -> None:
    """Before version 1.16, most functions reject a stack, and some read it in other ways."""
    if not _TAKES_STACKS:
        require_single(rank, *operands)


def _from_source(function: Function, rank: int) -> None:
    """Have the compiler read past the decorator, which would need dynamic calls."""
    if (undecorated := getattr(function, "__wrapped__", None)) is None:
        return

    @composite(function)
    def single(*args: Any, **kwargs: Any) -> Any:
        require_single(rank, *args, *kwargs.values())
        return undecorated(*args, **kwargs)


for _name in "cosm sinm tanm coshm sinhm tanhm khatri_rao orth".split():
    _from_source(getattr(linalg, _name), 2)
for _name in "diagsvd leslie".split():
    _from_source(getattr(linalg, _name), 1)
