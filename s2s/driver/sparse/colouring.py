"""Group the columns of a pattern so that no two in a group share a row (Curtis, Powell and Reid).

One tangent then finds a whole group. A row with many entries would need as many groups, so such
rows are set aside: for reverse mode, or in a symmetric matrix to be read from their columns.
"""

from __future__ import annotations

from typing import Any

import numpy as np

_SWEEP = 4
"""A reverse sweep of its own costs about as much as this many more columns in a forward one."""


def dense_rows(rows: Any, count: int, is_symmetric: bool) -> Any:
    """The rows to set aside, so that they and the colours of the others cost the least."""
    sizes = np.bincount(rows, minlength=count)
    order = np.argsort(-sizes, kind="stable")
    costs = np.append(sizes[order], 0) + np.arange(count + 1) * (1 if is_symmetric else _SWEEP)
    return np.sort(order[: np.argmin(costs)])


def colours_of(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    """The lowest colour that fits, for each column in turn."""
    order = np.argsort(columns, kind="stable")
    ends = np.cumsum(np.bincount(columns, minlength=shape[1])).tolist()
    neighbours, taken = rows[order].tolist(), [0] * shape[0]  # a set of colours is a bit mask
    colours, start = [], 0
    for end in ends:
        own, start, used = neighbours[start:end], end, 0
        for row in own:
            used |= taken[row]
        free = ~used & (used + 1)
        for row in own:
            taken[row] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours, np.intp)
