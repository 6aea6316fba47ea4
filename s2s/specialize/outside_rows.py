"""A long list of the caller's, of containers or objects. The guard hands over its columns."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from s2s.frontend import origins
from s2s.rules.registry import rule_of_instances
from s2s.specialize import runtime_lists
from s2s.specialize.guards import Path
from s2s.specialize.values import RAGGED, Abstract, Conflict, Fields, Lesson, Ref, Rows

if TYPE_CHECKING:
    from s2s.specialize.inputs import Inputs


def form_of(items: list[Any]) -> Any:
    """The form that all the items share, if they can be kept as columns. Else None."""
    cls = type(items[0])
    if {*map(type, items)} != {cls}:
        return None
    if cls is tuple or origins.is_named_tuple(cls):
        is_table = len({*map(len, items)}) == 1 and all(map(_are_numbers, zip(*items, strict=True)))
        return (len(items[0]) if cls is tuple else cls) if is_table and items[0] else None
    if cls is list:
        return _form_of_lists(items)
    if cls is dict:
        return _form_of_dicts(items)
    if not origins.is_plain_class(cls) or rule_of_instances(cls) or hasattr(cls, "__getattr__"):
        return None
    if cls.__dictoffset__ and origins.slot_names(cls):
        return None
    rows = list(map(origins.fields_of, items))
    names = list(rows[0])
    if any(list(row) != names for row in rows) or not all(map(str.isidentifier, names)):
        return None
    names.sort(key=lambda name: not _are_numbers([row[name] for row in rows]))
    is_usable = names and _are_numbers([row[names[0]] for row in rows])
    is_complete = cls.__dictoffset__ or len(names) == len(origins.slot_names(cls))
    return Fields(cls, tuple(names)) if is_usable and is_complete else None


def _form_of_lists(items: list[list[Any]]) -> Fields | None:
    length, *others = {*map(len, items)}
    if not others and 0 < length <= runtime_lists.LONGEST_ROW:
        is_table = all(map(_are_numbers, zip(*items, strict=True)))
        return Fields(list, tuple(map(str, range(length)))) if is_table else None
    return RAGGED if _are_numbers(itertools.chain(*items)) else None


def _form_of_dicts(items: list[dict[Any, Any]]) -> Fields | None:
    keys = tuple(items[0])
    is_table = keys and all(type(key) is str and "{" not in key for key in keys)
    is_table = is_table and {*map(tuple, items)} == {keys}
    return Fields(dict, keys) if is_table and _are_numbers(row[keys[0]] for row in items) else None


def _are_numbers(column: Any) -> bool:
    return runtime_lists.summary_of_objects(list(column)) is not None


def explore(inputs: Inputs, path: Path, site: Hashable) -> Rows:
    form, items, guard = inputs.facts[Lesson.ROWS, site], path.example, inputs.guard
    cls, each = type(items[0]), path.variable
    guard.reject(f"set(map(type, {each})) != {{{guard.constant(cls)}}}")

    def column(key: Any, step: str, values: list[Any]) -> Abstract:
        name = f"{path.name}_{key if str(key).isidentifier() or type(key) is int else 'column'}"
        return inputs.part(path, f"[{step} for item in {{}}]", values, name, root=True)

    def field(name: str) -> Abstract:
        lesson = (Lesson.FIELD, (site, name))
        if name != form._fields[0] and lesson not in inputs.facts:  # an unused one costs nothing
            return Conflict(f"`{name}` is read from a long list", (((lesson, True),),))
        if cls is dict:
            return column(name, f"item[{name!r}]", [item[name] for item in items])
        step = f"item.__dict__[{name!r}]" if cls.__dictoffset__ else f"item.{name}"
        return column(name, step, [origins.fields_of(item)[name] for item in items])

    if not issubclass(cls, tuple):
        inputs.lists_of_objects.append(path)
    if form == RAGGED:
        bounds = [0, *itertools.accumulate(map(len, items))]
        step = "[0, *__import__('itertools').accumulate(map(len, {}))]"  # a dump repeats it
        parts = {
            "starts": (f"{step}[:-1]", bounds[:-1]),
            "stops": (f"{step}[1:]", bounds[1:]),
            "entries": ("[entry for item in {} for entry in item]", [*itertools.chain(*items)]),
        }
        columns = [inputs.part(path, *parts[k], f"{path.name}_{k}", True) for k in form._fields]
    elif isinstance(form, Fields) and cls is not list:
        if cls is dict:
            guard.reject(f"set(map(tuple, {each})) != {{{form._fields!r}}}")
        elif cls.__dictoffset__:
            names = tuple(vars(items[0]))
            guard.reject(f"set(map(tuple, map(vars, {each}))) != {{{names!r}}}")
        columns = list(map(field, form._fields))
    else:
        guard.reject(f"set(map(len, {each})) != {{{len(items[0])}}}")
        places = range(len(items[0]))
        columns = [column(k, f"item[{k}]", [item[k] for item in items]) for k in places]
    return Rows(tuple(columns), form, Ref("object", path=path))
