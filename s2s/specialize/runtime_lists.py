"""Lists whose length is known only at run time.

A list starts out as a compile-time object. When it turns out to grow in a loop, or to be indexed
by a variable, its site is noted with a summary of its items, and the specialiser starts again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from s2s.errors import NotStatic
from s2s.ir.nodes import Value
from s2s.ir.types import Kind, ListOf, Number, Symbol, assume_not_one, type_of_constant
from s2s.specialize.values import (
    NESTED,
    Abstract,
    Conflict,
    Fact,
    Fields,
    Frozen,
    Lesson,
    NamedRow,
    Ref,
    Restart,
    force,
    is_list,
    is_number,
)

Summary = tuple[frozenset[Kind], tuple[Any, ...] | None]
"""The kinds of the items, and for each axis its length, "wide" or "any"."""
LONGEST_ROW = 16
"""A longer inner list does not get a column for each of its places."""


def summary(type_: Number) -> Summary:
    if type_.shape is None:
        return type_.kinds, None
    dims = tuple(
        n if isinstance(n, int) else "wide" if assume_not_one(n) else "any" for n in type_.shape
    )
    return type_.kinds, dims


def combine(summaries: Iterable[Summary]) -> Summary | None:
    every = list(summaries)
    if not every:
        return None
    kinds = frozenset().union(*(kinds for kinds, _ in every))
    shapes: list[Any] = [dims for _, dims in every]
    if None in shapes or len(set(map(len, shapes))) > 1:
        return kinds, None
    axes = [set(axis) for axis in zip(*shapes, strict=True)]
    return kinds, tuple(
        min(axis) if len(axis) == 1 else "any" if axis & {1, "any"} else "wide" for axis in axes
    )


def summary_of_objects(items: list[Any]) -> Summary | None:
    types = set(map(type_of_constant, items)) if items else set()
    if not all(isinstance(type_, Number) for type_ in types):
        return None
    found = combine(summary(type_) for type_ in types if isinstance(type_, Number))
    if found is None or found[1] is None:
        return found
    return found[0], tuple(n if n in (1, "any") else "wide" for n in found[1])


def summary_of(items: Iterable[Abstract]) -> Summary | None:
    values = list(map(force, items))
    return combine(summary(v.number) for v in values) if all(map(is_number, values)) else None


def item_type(items: Summary) -> Number:
    kinds, dims = items
    if dims is None:
        return Number(kinds, None)
    shape = tuple(n if isinstance(n, int) else Symbol(n == "wide") for n in dims)
    is_int = not shape and all(kind.dtype.kind in "iu" for kind in kinds)
    return Number(kinds, shape, Symbol() if is_int else None)


def form_of(row: Abstract) -> Any:
    """The length of a tuple, the class of a named one, the fields of a list or object, or None."""
    row = force(row)
    if isinstance(row, Frozen) and row.kind == "object" and row.keys:
        return Fields(row.cls, tuple(map(str, row.keys)))
    if isinstance(row, Frozen) and row.cls is dict and {*map(type, row.keys or ())} == {str}:
        return Fields(dict, tuple(map(str, row.keys or ())))
    if isinstance(row, Frozen) and row.kind == "list" and 0 < len(row.items) <= LONGEST_ROW:
        return Fields(list, tuple(map(str, range(len(row.items)))))
    if is_list(row):
        return NESTED
    return len(row) if isinstance(row, tuple) else row.cls if isinstance(row, NamedRow) else None


def is_in_columns(facts: dict[Hashable, Any], site: Hashable) -> bool:
    return (Lesson.ROWS, site) in facts and (Lesson.MIXED, site) not in facts


def give_up_rows(facts: dict[Hashable, Any]) -> bool:
    """After a failure, leave what is in columns to be unrolled. Returns whether there were any."""
    keys = [key for key in facts if isinstance(key, tuple) and key[0] is Lesson.ROWS]
    news = {(Lesson.MIXED, key[1]): True for key in keys if (Lesson.MIXED, key[1]) not in facts}
    # Lists and dicts can do less in columns than tuples and objects can, so they go first.
    first = [key for key in news if getattr(facts[Lesson.ROWS, key[1]], "cls", 0) in (list, dict)]
    facts.update(dict.fromkeys(first or news, True).items())
    return bool(news)


def promotion(lists: Iterable[Abstract], items: Iterable[Abstract]) -> tuple[Fact, ...]:
    """The facts that make run-time lists of these, all with the same type of item."""
    lists, items = list(lists), list(items)
    forms = set(map(form_of, items))
    if len(forms) > 1 and all(getattr(form, "cls", None) is list for form in forms):
        forms = {NESTED}
    if len(forms) == 1 and (form := forms.pop()):
        refs = [ref for list_ in lists for ref in getattr(list_, "sources", [list_])]
        is_own = all(isinstance(ref, Ref) and not (ref.path or ref.mirror) for ref in refs)
        return tuple(((Lesson.ROWS, ref.site), form) for ref in refs) if is_own else ()
    sites: list[Hashable] = []
    summaries = [summary_of([item]) for item in items]
    for list_ in lists:
        if isinstance(list_, Value) and isinstance(list_.type, ListOf):
            assert isinstance(list_.type.item, Number)
            sites += list_.type.sites
            summaries.append(summary(list_.type.item))
        for ref in [list_] if isinstance(list_, Ref) else getattr(list_, "sources", ()):
            sites.append(ref.site)
            if ref.path is not None and ref.path.example:
                summaries.append(summary_of_objects(ref.path.example))
    combined = combine(found for found in summaries if found is not None)
    if None in summaries or combined is None:
        return ()
    return tuple(((Lesson.RUNTIME_LIST, site), combined) for site in sites)


def learn(facts: dict[Hashable, Any], news: tuple[Fact, ...]) -> None:
    """Start again if any of the facts is new."""
    before = dict(facts)
    for key, value in news:
        is_summary = isinstance(key, tuple) and key[0] is Lesson.RUNTIME_LIST and key in facts
        facts[key] = combine([facts[key], value]) if is_summary else value
    if facts != before:
        raise Restart


def promote_all(facts: dict[Hashable, Any], contents: list[Abstract]) -> None:
    """Learn of all the lists that grow in a loop at once, where each would cost a new start."""
    remedies = [c.remedies[0] for c in contents if isinstance(c, Conflict) and c.remedies]
    news: Any = [fact for remedy in remedies for fact in remedy]
    news = [(key, value) for key, value in news if key[0] in (Lesson.RUNTIME_LIST, Lesson.ROWS)]
    learn(facts, tuple(fact for fact in news if (Lesson.MIXED, fact[0][1]) not in facts))


def check_item(facts: dict[Hashable, Any], list_: Value, item: Abstract) -> Value:
    """`item`, once the type of the list has room for it."""
    assert isinstance(list_.type, ListOf) and isinstance(list_.type.item, Number)
    if not is_number(item):
        learn(facts, tuple(((Lesson.MIXED, site), True) for site in list_.type.sites))
        raise NotStatic("a list of varying length holds something other than numbers or arrays")
    own = summary(list_.type.item)
    if combine([own, summary(item.number)]) != own:
        learn(facts, promotion([list_], [item]))
        raise NotStatic("the items of a list have no common type")
    value: Value = item
    return value
