"""Variations of a call's options, from the signature and the docstring of its function."""

import copy
import inspect
import re
from inspect import Parameter

import numpy as np
from checking import leaves
from samples import Fixed

from variations.calls import Passed, brief, program, varies

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = {
    "axis[12abc]?": [0, -1, 1, -2, None, (0,), (-1, 0), (), 7],
    "axes": [(0,), (-1, 0), (0, 1), (1, 2, 0), (0, 0)],
    "dtype|output": [np.float32, complex, float, int],
    "order": ["C", "F", "A", "K"],
    "casting": ["unsafe", "no"],
    "keepdims|copy": [True, False],
    "initial": [Fixed(0.25), None],
    "device": ["cpu"],
    "shape|size|s": [(2, 3), 4],
}
# These choose another library's array, or threads, and nothing about the numbers.
_LEFT_ALONE = {"like", "signature", "workers", "plan", "self"}


def _documented(function):
    """The text about each parameter, in a docstring of NumPy's style."""
    if getattr(function, "__objclass__", None) is np.ndarray:
        function = getattr(np, function.__name__, function)
    text = inspect.getdoc(function) or ""
    sections = re.findall(r"Parameters\n *-+\n(.*?)(?=\n[\w ]+\n *---|\Z)", text, re.S)
    entries = re.findall(r"^(\w[\w, ]*?) ?:(.*(?:\n(?: .*)?$)*)", "\n".join(sections), re.M)
    return {name.strip(): about for names, about in entries for name in names.split(",")}


def _parameters(function, documented):
    try:
        found = dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        found = {"kwargs": Parameter("kwargs", Parameter.VAR_KEYWORD)}
    if any(p.kind == p.VAR_KEYWORD for p in found.values()):
        for name in documented:
            if name.isidentifier() and name not in found and name != "lambda":
                found[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=None)
    return [p for p in found.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def _values(name, usual, about, operand, result, rng):
    """Guesses at a parameter's values. The plain call sorts out which of them it takes."""
    kinds, values = about.partition("\n")[0].lower(), []
    for pattern, known in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            values += known
    if name in ("out", "output") and isinstance(result, np.ndarray | np.generic):
        return [*values, np.ones_like(result)]
    if name == "tol" and isinstance(usual, float) and 0 < usual < 1e-4:
        return [Fixed(usual / 100)]  # an iteration that stops early has slopes of its own
    if name == "where":
        return [rng.random(np.shape(operand)) < 0.7, True]
    if values and name != "order":
        return values
    if isinstance(usual, bool) or "bool" in kinds:
        values += [True, False]
    if isinstance(usual, str) or re.search("str|{", kinds):
        listed = re.findall(r"""['"`]([\w-]{1,30})['"`]""", kinds if "{" in kinds else about)
        values += [*dict.fromkeys(listed), "unheard-of", 2]
    if type(usual) is int or re.search(r"\bint", kinds):
        values += [0, 1, 2, 3, -1, 7]
    if isinstance(usual, float) or re.search("float|scalar|number", kinds):
        values += [Fixed(0.3), Fixed(2.5), Fixed(-0.7), 0]
    if re.search("sequence|tuple", kinds):
        values += [(1, 2), (2,)]
    if "array" in kinds and usual is None:
        shapes = dict.fromkeys([np.shape(operand), *((n,) for n in np.shape(operand))])
        values += [rng.uniform(0.5, 1.5, shape) for shape in shapes]
    return values


def _spied_on(call):
    """The one way in which `via` calls the function and the result, or None if there is none."""
    seen = []

    def spy(*args, **kwargs):
        seen.append((args, kwargs, call.function(*args, **kwargs)))
        return seen[-1][2]

    function, args = program(call.but(function=spy))
    try:
        function(*copy.deepcopy(args))
    except Exception:  # `via` needs more of the function than to call it
        return None
    return seen[0] if len({(len(a), tuple(k)) for a, k, _ in seen}) == 1 else None


def _passes_options_on(via):
    kinds = {p.kind for p in inspect.signature(via).parameters.values()}
    return {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD} <= kinds


def of_options(call, result, rng):
    """Triples of a parameter's name, a label and a call, with each option and each spelling."""
    args, kwargs = given, named = call.args, call.kwargs
    seen = call.via and _spied_on(call)
    if seen:
        given, named, result = seen
        args, kwargs = tuple(map(Passed, range(len(given)))), {k: Passed(k) for k in named}
    elif call.via and not _passes_options_on(call.via):
        return

    documented = _documented(call.function)
    parameters = _parameters(call.function, documented)
    positional = [p for p in parameters if p.kind in _POSITIONAL]
    names = [p.name for p in positional]
    actual = dict(zip(names, given, strict=False)) | named
    arrays = [a for a in (*given, *named.values()) if isinstance(a, np.ndarray)]
    operand = next(iter(arrays or leaves(call.args)), 0.0)

    def made(args, kwargs):
        return call.but(inner=(args, kwargs)) if seen else call.but(args=args, kwargs=kwargs)

    def by_position(args, kwargs):
        last = max((names.index(k) + 1 for k in kwargs if k in names), default=0)
        filled = [kwargs.get(p.name, _default(p)) for p in positional[len(args) : last]]
        if any(map(_is_sentinel, filled)):
            return made(args, kwargs)
        return made((*args, *filled), {k: v for k, v in kwargs.items() if k not in names})

    if len(args) <= len(names):
        kept = min(len(args), sum(p.kind == p.POSITIONAL_ONLY for p in positional))
        moved = dict(zip(names[kept:], args[kept:], strict=False))
        yield "names", "all by name", made(args[:kept], moved | kwargs)
        yield "positions", "all by position", by_position(args, kwargs)
    optional = [p for p in positional[len(args) :] if p.name not in _LEFT_ALONE]
    defaults = {p.name: _default(p) for p in optional if not _is_sentinel(_default(p))}
    yield "defaults", "defaults given", made(args, defaults | kwargs)

    for parameter in parameters:
        name = parameter.name
        usual = actual.get(name, parameter.default)
        if name in _LEFT_ALONE or (name in actual and (varies(usual) or callable(usual))):
            continue
        for value in _values(name, usual, documented.get(name, ""), operand, result, rng):
            label = f"{name}={brief(value)}"
            if name in names[: len(args)]:
                k = names.index(name)
                yield name, label, made((*args[:k], value, *args[k + 1 :]), kwargs)
                continue
            if parameter.kind != parameter.POSITIONAL_ONLY:
                yield name, label, made(args, kwargs | {name: value})
            if name in names:
                spelled = by_position(args, kwargs | {name: value})
                yield f"{name} by position", f"{label} by position", spelled


def _is_sentinel(default):
    """Such as `np._NoValue`, which users have no name for."""
    return type(default) is object or repr(default).startswith("<no ")


def _default(parameter):
    if parameter.name == "keepdims":
        return False
    return Fixed(parameter.default) if varies(parameter.default) else parameter.default
