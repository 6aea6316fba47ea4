"""Calls that have a rule, and yet cannot run as one fragment for the arguments at hand."""

from __future__ import annotations

import inspect
import operator
from typing import Any

import numpy as np

from s2s.dynamic import blame, poison
from s2s.dynamic.level import Args, Kwargs, Level
from s2s.frontend import operators
from s2s.rules.overwriting import overwritable
from s2s.rules.registry import composite_of, primitive_of
from s2s.specialize.guards import overlap


def is_encoded(level: Level, value: Any) -> bool:
    """Whether it is an array of ints that holds the bits of an active one."""
    is_whole = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    return is_whole and level.carries(value)


def listed(level: Level, value: Any) -> Any:
    return level.call(np.array, value) if isinstance(value, list | tuple | range) else value


def has_tuple_for_record(operands: list[Any]) -> bool:
    """Beside records NumPy may take a tuple for one of them, where a composite sees a row."""

    def has_tuple(value: Any) -> bool:
        return isinstance(value, tuple) or (isinstance(value, list) and any(map(has_tuple, value)))

    has_records = any(isinstance(x, np.ndarray) and x.dtype.names for x in operands)
    return has_records and has_tuple(operands)


def nested_array(level: Level, items: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.array` of sequences that are too long or too mixed to compile item by item."""
    result = np.array(items, *args, **kwargs)
    if result.dtype.names:
        level.call(operator.setitem, result, ..., items)
        return result
    if result.dtype.kind in "biu":
        return result
    if result.dtype.kind not in "fc":
        why = "it makes an array of objects." if result.dtype == object else blame.AS_TEXT
        return poison.call_opaque(level, np.array, (items, *args), kwargs, why)
    for k, item in enumerate(items):
        level.call(
            operator.setitem,
            result[(0,) * (result.ndim - np.ndim(items))],
            k,
            listed(level, item),
        )
    return result


def _in_field(records: Any, name: str, index: Any) -> tuple[Any, ...]:
    """An index of the records as one of a field, which may have axes of its own."""
    own_axes = (slice(None),) * records.dtype[name].ndim
    return (*(index if type(index) is tuple else (index,)), *own_axes)


def store_records(level: Level, records: Any, index: Any, value: Any) -> None:
    """`records[index] = value`, field by field."""

    def field(part: Any, k: int) -> Any:
        if isinstance(part, np.ndarray | np.void) and part.dtype.names:
            return level.call(np.copy, np.asarray(part)[part.dtype.names[k]])  # it may overlap
        if isinstance(part, list):
            return [field(item, k) for item in part]
        return part[k] if isinstance(part, tuple) else part

    def fits(part: Any) -> bool:
        if isinstance(part, np.ndarray | np.void) and part.dtype.names:
            return len(part.dtype.names) == len(names)
        if isinstance(part, list):
            return all(map(fits, part))
        return not isinstance(part, tuple) or len(part) == len(names)

    names = records.dtype.names
    if not fits(value):
        poison.call_opaque(level, operator.setitem, (records, index, value), {})
        return
    for name, part in zip(names, [field(value, k) for k in range(len(names))], strict=True):
        level.call(operator.setitem, records[name], _in_field(records, name, index), part)


def picked_records(level: Level, records: Any, index: Any) -> Any:
    """`records[index]` for a mask or an array of positions, field by field."""
    picked = records[index]
    for name in records.dtype.names:
        field = level.call(operator.getitem, records[name], _in_field(records, name, index))
        level.call(operator.setitem, np.asarray(picked)[name], ..., field)
    return picked


def records_as_tuples(level: Level, records: Any) -> Any:
    """`records.tolist()`, for an array of records or for one."""
    if (array := np.asarray(records)).ndim:
        return [records_as_tuples(level, record) for record in array]
    fields = (array[name] for name in array.dtype.names or ())
    return tuple(level.call(np.copy, x) if x.ndim else level.call(x.item) for x in fields)


def store_objects(level: Level, objects: Any, index: Any, value: Any) -> None:
    """`objects[index] = value`. Unless that is one place, NumPy takes arrays apart."""
    places = index if type(index) is tuple else (index,)
    is_one = len(places) == objects.ndim and all(isinstance(k, int | np.integer) for k in places)
    if is_one or not any(
        isinstance(part, np.ndarray) for part in poison.carriers_in(level, [value])
    ):
        objects[index] = value
    elif type(value) is np.ndarray and value.dtype in (float, complex):
        convert, items = (
            complex if value.dtype.kind == "c" else float,
            np.empty(value.shape, object),
        )
        for place in np.ndindex(value.shape):
            items[place] = level.call(convert, level.call(operator.getitem, value, place))
        objects[index] = items
    elif _stores_whole_items(objects, index, value):
        objects[index] = value
    else:
        why = "it takes an array apart into objects."
        poison.call_opaque(level, operator.setitem, (objects, index, value), {}, why)


def _stores_whole_items(objects: Any, index: Any, value: Any) -> bool:
    (trial := objects.copy())[index] = value
    given = value if isinstance(value, list | tuple) else ()
    return {*map(id, objects.flat), *map(id, given)}.issuperset(map(id, trial.flat))


def by_its_source(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """Pass over the rule. The source may only call the method, whose rule is the function's."""
    if (call := (fn, id(args[0]) if args else None)) in level.expanding:
        return poison.call_opaque(level, fn, args, kwargs, "its rule does not cover this input.")
    level.expanding.append(call)
    try:
        return level.by_kind(fn, args, kwargs)
    finally:
        level.expanding.pop()


def _written(fn: Any, args: Args, kwargs: Kwargs) -> int | str:
    """The position or the keyword of the argument that a call writes to."""
    if isinstance(fn, np.ufunc) and len(args) > fn.nin:
        return len(args) - 1
    composite = composite_of(fn)
    names = list(inspect.signature(composite).parameters) if composite else []
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    for name in ("out", "output"):
        if isinstance(given.get(name), np.ndarray | tuple):
            return name if name in kwargs else names.index(name)
    return 0


def _write_repeated(level: Level, view: Any, index: Any, value: Any) -> None:
    """Write to a view that shows some entries several times. The last write to each counts."""
    steps = [stride // view.itemsize for stride in view.strides]
    places = np.tensordot(steps, np.indices(view.shape), 1)
    lowest = view[tuple(slice(-1, None) if step < 0 else slice(1) for step in steps)]
    memory = np.lib.stride_tricks.as_strided(lowest, [np.ptp(places) + 1], [view.itemsize])
    level.call(operator.setitem, memory, (places - places.min())[index], value)


def with_copies(level: Level, fn: Any, args: Args, kwargs: Kwargs) -> Any:
    """NumPy computes as if the operands that overlap the output were copied first."""
    written = _written(fn, args, kwargs)
    if written == 0 and type(args[0]) is np.ndarray and overlap(args[0], None):
        if fn is operator.setitem:
            return _write_repeated(level, *args)
        if fn in operators.PLAIN_FORM:
            _write_repeated(level, args[0], ..., level.call(operators.PLAIN_FORM[fn], *args))
            return args[0]

    def apart(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(apart, value))
        return level.call(np.copy, value) if type(value) is np.ndarray else value

    args = tuple(value if k == written else apart(value) for k, value in enumerate(args))
    kwargs = {name: value if name == written else apart(value) for name, value in kwargs.items()}
    found = level.fragment(fn, args, kwargs, False)
    return (
        found[0]
        if isinstance(found, tuple)
        else poison.call_opaque(level, fn, args, kwargs, f"{found.reason}.")
    )


def overwriting(level: Level, fn: Any, composite: Any, args: Args, kwargs: Kwargs) -> Any:
    """Differentiate the call without `overwrite_a` and its kin. Then let it do what it does."""
    options = overwritable(composite, args, kwargs)
    harmless = inspect.signature(composite).bind(*args, **kwargs)
    harmless.arguments.update(dict.fromkeys(options, False))
    result = level.call(fn, *harmless.args, **harmless.kwargs)
    freed = [(a, a.tobytes()) for flag, a in options.values() if flag and type(a) is np.ndarray]
    plain = fn(*args, **kwargs)
    is_tuple = type(result) is tuple
    parts, theirs = (list(result), plain) if is_tuple else ([result], [plain])
    for array, content in freed:
        same = [k for k, part in enumerate(theirs) if _is_all_of(part, array)]
        for k in same:  # the result was left in the input
            (target := theirs[k].view()).flags.writeable = True
            level.call(np.copyto, target, parts[k])
            parts[k] = theirs[k]
        if not same and array.tobytes() != content:
            why = "the call was allowed to overwrite it, and left its own work there."
            origin = blame.origin_here(f"an input of {blame.name_of(fn)}", why, [array])
            for each in level.lineage:
                each.table.poison(array, origin)
                each.note_write(array)
    return tuple(parts) if is_tuple else parts[0]


def _is_all_of(part: Any, array: Any) -> bool:
    is_alike = type(part) is np.ndarray and (part.dtype, part.size) == (array.dtype, array.size)
    return is_alike and np.shares_memory(part, array)


def poisoned(level: Level, fn: Any, args: Args, kwargs: Kwargs, origin: blame.Origin) -> Any:
    result, rule = level.run(fn, *args, **kwargs), primitive_of(fn)
    is_write = result is None or (rule is not None and rule.writes) or fn in operators.PLAIN_FORM
    for target in [kwargs.get("out"), *args[:is_write], *args[getattr(fn, "nin", len(args)) :]]:
        if isinstance(target, np.ndarray):
            level.table.poison_written(target, origin)
            level.note_write(target)
    holds_bits = any(is_encoded(level, arg) for arg in args)
    return poison.spread_to(level, result, origin, whole_numbers=holds_bits)


def ufunc_method(ufunc: Any, value: Any) -> Any:
    """The method that a ufunc calls on what NumPy takes for one object, such as a sparse array."""
    if not isinstance(ufunc, np.ufunc) or hasattr(value, "__array__"):
        return None
    names = {"absolute": "__abs__", "negative": "__neg__", "positive": "__pos__"}
    method = getattr(type(value), names.get(ufunc.__name__, ufunc.__name__), None)
    if not inspect.isfunction(method):
        return None
    held = np.asarray(value)
    return method if held.ndim == 0 and held[()] is value else None
