"""The checks by which a dumped function refuses arguments that it was not compiled for."""

from __future__ import annotations

from typing import Any

import numpy as np


def of_kind(value: Any, name: str, dtype: Any, rank: int | None, convert: bool = True) -> Any:
    """`value` if it is of this kind, with ints and lists converted. A rank of None is any."""
    given, wanted = np.asarray(value), np.dtype(dtype)
    if rank is None or given.ndim == rank:
        is_plain = type(value) is np.ndarray or np.isscalar(value)
        if is_plain and given.dtype.kind == wanted.kind:
            return value
        if (
            convert
            and np.can_cast(given.dtype, wanted)
            and not isinstance(value, np.ma.MaskedArray)
        ):
            return given.astype(wanted)[()]
    raise TypeError(
        f"`{name}` is a {type(value).__name__} of {given.dtype} with rank {given.ndim}, but this "
        f"code is for {wanted} with rank {'any' if rank is None else rank}. Dump it with --args."
    )


def require_value(value: Any, name: str, expected: Any) -> None:
    """Refuse any other value than the one that the code has built in."""
    if value is not expected and (type(value) is not type(expected) or value != expected):
        raise ValueError(f"this code is for {name} = {expected!r}. Dump it again with --args.")
