"""Masked arrays run as they are while they hold constants, and are refused otherwise."""

from __future__ import annotations

from typing import Any, NoReturn

from numpy import ma

from s2s.rules.registry import composite


@composite(
    *(ma.MaskedArray, ma.array, ma.asarray, ma.asanyarray, ma.fix_invalid, ma.where),
    *(ma.masked_where, ma.masked_invalid, ma.masked_values, ma.masked_inside, ma.masked_outside),
    *(ma.masked_equal, ma.masked_not_equal, ma.masked_greater, ma.masked_greater_equal),
    *(ma.masked_less, ma.masked_less_equal),
)
def masked(*args: Any, **options: Any) -> NoReturn:
    raise NotImplementedError(
        "masked arrays are not differentiated: use `np.where`, `where=` or a `nan*` reduction"
    )
