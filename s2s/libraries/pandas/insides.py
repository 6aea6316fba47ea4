"""Where a table can hold a value that varies. Its fields also lead to caches and other tables."""

from __future__ import annotations

from typing import Any

import pandas as pd

from s2s.dynamic.reach import look_inside
from s2s.libraries.pandas.private import MANAGER_FIELD, blocks_of


def _in_table(table: Any) -> list[Any]:
    fields = vars(table)
    others = [type(table), *(value for name, value in fields.items() if name != MANAGER_FIELD)]
    if MANAGER_FIELD not in fields:  # it is still being made
        return others
    return [*others, *[block.values for block in blocks_of(table)], *fields[MANAGER_FIELD].axes]


def _in_whole_labels(labels: Any) -> list[Any]:
    return [getattr(labels, "name", None)]


look_inside([pd.Series, pd.DataFrame], _in_table)
look_inside([pd.RangeIndex, pd.DatetimeIndex, pd.PeriodIndex], _in_whole_labels)
