"""The private names of pandas that rules use."""

from __future__ import annotations

from typing import Any

from s2s.libraries.private_names import Private, field, set_field

MANAGER = Private("pandas.core.internals.managers:BaseBlockManager")
SLICE_OF_LABELS = Private("pandas:Index._getitem_slice")
CACHE_FIELD, MANAGER_FIELD = "_cache", "_mgr"


def own_values(vector: Any) -> Any:
    """The array of a Series or an Index itself. The public one may be a read-only view."""
    return field(vector, "_values")


def columns_of(table: Any) -> list[Any]:
    """Views of the table's own memory, by which their derivatives are found."""
    return [own_values(table)] if table.ndim == 1 else list(field(table, "_iter_column_arrays")())


def blocks_of(table: Any) -> Any:
    """Each block has the `values` of some columns of one dtype, a row for each."""
    return field(field(table, MANAGER_FIELD), "blocks")


def columns_in(block: Any) -> Any:
    return field(field(block, "mgr_locs"), "as_array")


def take_over(table: Any, other: Any) -> None:
    """What an augmented assignment does with its result."""
    field(table, "_update_inplace")(other)


def keys_of(groups: Any) -> list[Any]:
    groupings = field(field(groups, "_grouper"), "groupings")
    return [field(grouping, "grouping_vector") for grouping in groupings]


def without_keys(groups: Any) -> Any:
    return field(groups, "_obj_with_exclusions")


def selection_of(holder: Any) -> Any:
    """The columns that a group-by or a window has been narrowed to, or None."""
    return field(holder, "_selection")


def clear_selection(holder: Any) -> None:
    set_field(holder, "_selection", None)


def centre_of_mass(window: Any) -> Any:
    """That of a weighted window, however its decay was given."""
    return field(window, "_com")
