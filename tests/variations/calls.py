"""A call of a library's function, and the small program that makes it."""

import dataclasses
import functools
import itertools
import linecache
from typing import Any

import numpy as np
from checking import leaves, pieces
from samples import Fixed

_serial = itertools.count()


@dataclasses.dataclass(frozen=True)
class Passed:
    """Stands for the argument that `via` passes in this position, or by this name."""

    key: int | str


@dataclasses.dataclass(frozen=True)
class Call:
    """`function(*args, **kwargs)`, or `via(function, *args, **kwargs)`. Floats vary unless `Fixed`.

    Where `via` makes the call itself, `inner` may give the arguments to make it with instead.
    """

    function: Any
    via: Any
    args: tuple
    kwargs: dict
    inner: tuple[tuple, dict] | None = None
    writes: bool = False
    """Whether the program then writes to the result, and returns the operands too."""

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def slots(self):
        return dict(enumerate(self.args)) | self.kwargs

    def with_slots(self, changes):
        args = tuple(changes.get(k, value) for k, value in enumerate(self.args))
        return self.but(args=args, kwargs={k: changes.get(k, v) for k, v in self.kwargs.items()})

    def __str__(self):
        name = getattr(self.function, "__name__", type(self.function).__name__)
        if self.via is None:
            return f"{name}({_spelled(self.args, self.kwargs, brief)})"
        if self.inner:
            name += f"({_spelled(*self.inner, brief)})"
        return f"{self.via.__name__}({name}, {_spelled(self.args, self.kwargs, brief)})"


def brief(value):
    if isinstance(value, Fixed):
        return f"Fixed({brief(value.value)})"
    if isinstance(value, Passed):
        return "_"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if type(value) is list and len(leaves(value)) > 5:
        return f"list of {len(value)}"
    if type(value) is list:
        return f"[{', '.join(map(brief, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(brief, value))}{',' * (len(value) == 1)})"
    return getattr(value, "__name__", None) or " ".join(repr(value).split())[:40]


def varies(value):
    return not isinstance(value, Fixed | Passed) and not callable(value) and bool(leaves(value))


def _spelled(args, kwargs, spell):
    return ", ".join([*map(spell, args), *(f"{k}={spell(v)}" for k, v in kwargs.items())])


def _is_literal(value):
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, str)


def overwrite(result):
    for piece in pieces(result):
        if isinstance(piece, np.ndarray):
            piece *= 1.5


def scaled(value):
    return [2 * piece for piece in pieces(value)]


def program(call):
    """A function of the arguments that vary, as a user would write it, and those arguments."""
    varying, constants = {}, {}

    def spell(value):
        if isinstance(value, Passed):
            return f"{'args' if isinstance(value.key, int) else 'kwargs'}[{value.key!r}]"
        if _is_literal(value):
            return repr(value)
        table, prefix = (varying, "x") if varies(value) else (constants, "c")
        name = f"{prefix}{len(table)}"
        table[name] = value.value if isinstance(value, Fixed) else value
        if table is varying and type(value) in (list, tuple):  # reverse mode would do so too
            table[name] = type(value)(float(x) if type(x) is int else x for x in value)
        return name

    outer, lines = _spelled(call.args, call.kwargs, spell), []
    if call.inner:
        inner = _spelled(*call.inner, spell)
        lines += ["def varied(*args, **kwargs):", f"    return function({inner})"]
    callee = f"via({'varied' if call.inner else 'function'}, " if call.via else "function("
    names = ", ".join(varying)
    if call.writes:
        lines += [f"result = {callee}{outer})", "overwrite(result)"]
        lines += [f"return scaled((result, {names}))"]
    else:
        lines += [f"return {callee}{outer})"]
    text = "\n    ".join([f"def call({names}):", *lines]) + "\n"
    forms = brief([v for v in varying.values() if isinstance(v, np.ndarray)])
    function = _loaded(text, id(call.function), id(call.via), forms, brief([*constants.values()]))
    function.__globals__.update(constants, function=call.function, via=call.via)
    return function, tuple(varying.values())


@functools.lru_cache(maxsize=16)
def _loaded(text, *key):
    """Calls that differ only in their data share a function, so it is compiled once."""
    file = f"<variation {next(_serial)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {"__name__": __name__, "overwrite": overwrite, "scaled": scaled}
    exec(compile(text, file, "exec"), namespace)
    return namespace["call"]
