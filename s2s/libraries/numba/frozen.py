"""Whether the source of a compiled function, with its globals as they are now, is what runs.

Numba copies globals and closure variables into the machine code when it compiles, and keeps no
record of arrays. So where its typed IR cannot vouch for a value, the function is compiled again
and the two results are compared.
"""

from __future__ import annotations

import builtins
import dis
import functools
import itertools
import math
import operator
import re
import sys
import types
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import ir
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

from s2s.frontend import bytecode, origins
from s2s.libraries.numba.engines import dtype_of

_MISSING = object()
_LARGEST_COPIED = 10**6
"""Numba refers to an array of more bytes, or to one with gaps, instead of copying it."""
_FOLLOWED = (CPUDispatcher, DUFunc, numba.types.Type)
_HARMLESS = ("prange", "literal_unroll", "literally", "List", "Dict")
_SYMBOL = re.compile(r'[@%!#](?:[\w.$-]+|"[^"]*")|;.*')


class JitOptions(NamedTuple):
    """What the decorator says about a function's meaning."""

    is_quiet: bool = False
    """Division by zero does not raise."""
    casts: tuple[tuple[str, str], ...] = ()
    signatures: tuple[Any, ...] = ()
    """Those to which calls are converted, if no others may be compiled."""
    is_python: bool = False


class Verdict(NamedTuple):
    options: JitOptions
    reason: str = ""
    """Why the source cannot stand for the compiled code. It ends a sentence about the function."""
    held: tuple[Any, ...] = ()
    """Values of which the code has copies. They are right, but would not pass a derivative on."""

    @property
    def key(self) -> tuple[Any, ...]:
        return self.options, self.reason, *map(id, self.held)


def _options(dispatcher: Any) -> JitOptions:
    given = dispatcher.targetoptions
    dtypes = {name: dtype_of(type_) for name, type_ in dispatcher.locals.items()}
    return JitOptions(
        given.get("error_model") == "numpy" or bool(given.get("parallel")),
        tuple((name, dtype.name) for name, dtype in dtypes.items() if dtype is not None),
        () if dispatcher._can_compile else tuple(dispatcher.nopython_signatures),
        bool(given.get("forceobj")),
    )


class _Read(NamedTuple):
    name: str
    get: Callable[[], Any]


@functools.lru_cache(maxsize=4096)
def _chains(code: types.CodeType) -> list[list[str]]:
    """Each variable that is not a local, followed by the attributes that are read of it."""
    found: list[list[str]] = []
    for part in (code, *bytecode.codes_in(code)):
        chain: list[str] = []
        for step in dis.get_instructions(part):
            is_free = step.opname == "LOAD_DEREF" and step.argval in code.co_freevars
            if is_free or step.opname == "LOAD_GLOBAL":
                found.append(chain := [step.argval])
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                chain = []
    return found


def _reads(fn: Any) -> Iterator[_Read]:
    cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
    for name, *attributes in _chains(fn.__code__):
        get: Callable[[], Any] = functools.partial(fn.__globals__.get, name, _MISSING)
        get = functools.partial(_content, cells[name]) if name in cells else get
        while isinstance(owner := get(), types.ModuleType) and attributes:
            name += f".{attributes[0]}"
            get = functools.partial(getattr, owner, attributes.pop(0), _MISSING)
            is_fixed = origins.is_standard_module(owner) or owner.__name__.startswith("numpy")
            if is_fixed and not isinstance(get(), types.ModuleType):
                break
        else:
            yield _Read(name, get)


def _content(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def is_numbas(value: Any) -> bool:
    owner = value if isinstance(value, type | types.FunctionType) else type(value)
    return any(str(o.__module__).partition(".")[0] == "numba" for o in (owner, type(value)))


@functools.lru_cache(maxsize=1)
def _overloads(count: int) -> dict[int, Any]:
    """The templates by which others have taught Numba a function, by its identity."""
    found, known = {}, set(map(id, [*vars(builtins).values(), *vars(math).values()]))
    known |= {id(value) for value in vars(np).values() if isinstance(value, np.ufunc)}
    for value, type_ in builtin_registry.globals[:count]:
        for template in getattr(type_, "templates", ()):
            if is_numbas(value if _is_by_source(template) else _author(template)):
                known.add(id(value))  # then others only add types of their own to it
            found[id(value)] = template
    return {key: template for key, template in found.items() if key not in known}


def _author(template: Any) -> Any:
    return getattr(template, "_overload_func", None) or getattr(template, "generic", template)


def _is_by_source(template: Any) -> bool:
    return getattr(_author(template), "__qualname__", "").startswith("register_jitable.")


def _template(fn: Any) -> Any:
    return _overloads(len(builtin_registry.globals)).get(id(fn))


def is_jitable(fn: Any) -> bool:
    """Whether it is a Python function whose own source Numba compiles into its callers."""
    return _is_by_source(_template(fn))


def is_overloaded(fn: Any) -> bool:
    """Whether compiled code calls something else in its place, which is not Numba's own."""
    return _template(fn) is not None and not is_jitable(fn)


def _compiled_forms(value: Any) -> list[Any]:
    if type(value) is CPUDispatcher:
        return [value]
    made = _template(value)._impl_cache.values() if is_jitable(value) else ()
    return [dispatcher for dispatcher, _ in made if dispatcher is not None]


def _all_reads(fn: Any) -> list[tuple[Any, _Read]]:
    """Those of `fn` and of all that is compiled into it, each with the callable that makes it."""
    callees, found = [fn], {}
    for callee in callees:  # the list grows
        for read in _reads(getattr(callee, "py_func", callee)):
            found[callee, read.name], value = (callee, read), read.get()
            if (type(value) is CPUDispatcher or is_jitable(value)) and value not in callees:
                callees.append(value)
    return list(found.values())


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays_in(item)]
    is_array = isinstance(value, np.ndarray)
    return [value] if is_array and value.flags.forc and value.nbytes <= _LARGEST_COPIED else []


def _is_vouched_for(compiled: Any, name: str, value: Any) -> bool:
    """Whether Numba's typed IR shows that it saw this very object, which cannot have changed."""
    record = compiled.type_annotation
    if not hasattr(record, "blocks"):  # it came from the cache on disk
        return callable(value)
    if any(getattr(type_, "dispatcher", None) is value for type_ in record.typemap.values()):
        return True
    values = [step.value for b in record.blocks.values() for step in b.find_insts(ir.Assign)]
    loads = [load for load in values if isinstance(load, ir.Global | ir.FreeVar)]
    is_loaded = any(load.name == name and load.value is value for load in loads)
    return is_loaded and not _arrays_in(value)


def _essence(compiled: Any) -> list[str]:
    """The tables and the instructions of compiled code, without any names."""
    text = str(compiled.library._get_module_for_linking())
    bodies = re.findall(r"^define [^\n]*\n(.*?)^}", text, re.MULTILINE | re.DOTALL)
    parts = ["".join(re.findall(r"^ .*", _SYMBOL.sub("", b), re.MULTILINE)) for b in bodies]
    tables = re.findall(r"^@\S*(?:const\.array|switch\.table)\S* = (.*)", text, re.MULTILINE)
    return sorted(set(parts + tables))


def _compiles_alike(dispatcher: Any, compiled: Any) -> bool:
    again = CPUDispatcher(dispatcher.py_func, dispatcher.locals, dict(dispatcher.targetoptions))
    signature = compiled.signature.args if dispatcher._can_compile else compiled.signature
    try:
        with warnings.catch_warnings(action="ignore"):
            again.compile(signature)
    except NumbaError:
        return False
    return _essence(compiled) == _essence(again.overloads[compiled.signature.args])


def _judge(dispatcher: Any, reads: list[tuple[Any, _Read]]) -> Verdict:
    options, held, doubts = _options(dispatcher), {}, dict[int, tuple[Any, Any, list[str]]]()
    if is_numbas(dispatcher.py_func):
        return Verdict(options, "it is a part of Numba.")
    own = list(dispatcher.overloads.values())
    is_linked = all(hasattr(compiled.type_annotation, "blocks") for compiled in own)
    for callee, (name, get) in () if options.is_python else reads:
        value = get()
        if is_numbas(value) and not isinstance(value, _FOLLOWED):
            if callee is dispatcher and getattr(value, "__name__", "") not in _HARMLESS:
                return Verdict(options, f"it uses `{name}`, which only Numba can run.")
        elif not _is_fixed(value):
            forms = _compiled_forms(callee) if is_linked else []
            for form in [form for form in forms if form.overloads] or [dispatcher]:
                for compiled in form.overloads.values():
                    if not _is_vouched_for(compiled, name, value):
                        held.update({} if callable(value) else {id(value): value})
                        if form is dispatcher or form is not callee:  # else it has its own verdict
                            doubts.setdefault(id(compiled), (form, compiled, []))[2].append(name)
    for form, compiled, names in doubts.values():
        if not _compiles_alike(form, compiled):
            listed = " or ".join(f"`{name}`" for name in names)
            why = f"Numba compiled it when {listed} had another value, and still uses that.\n"
            advice = "Call its `.recompile()`, or pass the value as an argument."
            return Verdict(options, why + advice)
    return Verdict(options, "", tuple(held.values()))


class _Record:
    """A verdict, with the state that it was reached in."""

    def __init__(self, dispatcher: Any) -> None:
        reads = _all_reads(dispatcher)
        self.verdict = _judge(dispatcher, reads)
        forms = {dispatcher, *(form for callee, _ in reads for form in _compiled_forms(callee))}
        self._getters = [read.get for _, read in reads]
        self._overloads = [form.overloads for form in forms]
        self._state = self._now()
        self._arrays = _arrays_in(self.verdict.held)
        if self.verdict.reason:
            self._arrays = _arrays_in(tuple(get() for get in self._getters))
        self._contents = [array.tobytes() for array in self._arrays]

    def _now(self) -> list[Any]:
        # An `OrderedDict` would hash each signature to list its values.
        compiled = itertools.chain.from_iterable(map(dict.values, self._overloads))
        return [*map(operator.call, self._getters), *compiled]

    def is_current(self) -> bool:
        return (
            len(now := self._now()) == len(self._state)
            and all(map(operator.is_, now, self._state))
            and [array.tobytes() for array in self._arrays] == self._contents
        )


def _is_fixed(value: Any) -> bool:
    """Whether it is a builtin, a module, or a function or class of a library."""
    if value is _MISSING or isinstance(value, types.ModuleType | np.ufunc | numba.types.Type):
        return True
    is_code = callable(value) and type(value) is not CPUDispatcher and not is_jitable(value)
    return is_code and origins.is_library_module(sys.modules.get(getattr(value, "__module__", "")))


_records: weakref.WeakKeyDictionary[Any, _Record] = weakref.WeakKeyDictionary()


def verdict_on(dispatcher: Any) -> Verdict:
    record = _records.get(dispatcher)
    if record is None or not record.is_current():
        record = _records[dispatcher] = _Record(dispatcher)
    return record.verdict
