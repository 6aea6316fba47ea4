"""The tables of rules, against the samples and against the installed libraries."""

import dis
import functools
import inspect
import types
from collections import defaultdict
from inspect import Parameter

import numpy as np
import pytest
import samples

from s2s.ir.primitive import Primitive
from s2s.rules import registry

registry.load_everything()
# The other run-time rules are for Python's builtins, for whole classes, or for s2s itself.
REPLACED = {
    fn: inspect.unwrap(rule.apply)
    for fn, rule in registry.RUN_TIME_RULES.items()
    if callable(fn) and (not rule.always or hasattr(rule.apply, "__wrapped__"))
}
TABLES = (registry.PRIMITIVES, registry.COMPOSITES, REPLACED)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
SAME_MEANING = {
    "arange: `step` defaults to None, not 1",
    "median_abs_deviation: `center` defaults to None, not median",
    "sqrtm: `blocksize` defaults to None, not 64",
    "solve: `assume_a` defaults to None, not 'gen'",
}


def is_ours(fn):
    return (getattr(fn, "__module__", None) or "").startswith("s2s.")


def name_of(fn):
    owner = getattr(fn, "__self__", None)
    prefix = owner.__name__ + "." if isinstance(owner, np.ufunc) else ""
    return prefix + (getattr(fn, "__qualname__", None) or repr(fn))


def code_of(rule):
    """The functions that state a rule. One with no derivative has none."""
    if isinstance(rule, Primitive):
        return tuple(filter(None, (rule.partials, rule.tangent, rule.adjoint)))
    if isinstance(rule, functools.partial):
        return rule.args[:1]
    return (getattr(rule, "formula", rule),)


def identity(rule):
    return rule if isinstance(rule, Primitive) else code_of(rule)


def rules_by_module():
    found = defaultdict(list)
    for table in TABLES:
        for fn, rule in table.items():
            if any(map(is_ours, code_of(rule))):
                found[code_of(rule)[0].__module__].append((fn, rule))
    return found


RULES = rules_by_module()
each_module = pytest.mark.parametrize(
    "module", sorted(RULES), ids=lambda name: name.removeprefix("s2s.")
)


def names_in(code):
    inner = [const for const in code.co_consts if isinstance(const, types.CodeType)]
    return set(code.co_names).union(*map(names_in, inner))


def helpers_of(function):
    """The functions of s2s that the source of `function` names."""
    if not isinstance(function, types.FunctionType):
        return []
    names, scope = names_in(function.__code__), function.__globals__
    modules = [scope[name] for name in names if isinstance(scope.get(name), types.ModuleType)]
    scopes = [scope, *(vars(m) for m in modules if m.__name__.startswith("s2s."))]
    named = [each.get(name) for each in scopes for name in names]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    return [fn for fn in named if isinstance(fn, types.FunctionType) and is_ours(fn)]


@functools.cache
def sampled_rules():
    """The rules that samples name, and those of the helpers that these rules are written with."""
    waiting = [sample.function for found in samples.by_family().values() for sample in found]
    seen, found = set(), set()
    while waiting:
        if (fn := waiting.pop()) not in seen:
            seen.add(fn)
            for rule in [table[fn] for table in TABLES if fn in table]:
                found.add(identity(rule))
                waiting += [helper for code in code_of(rule) for helper in helpers_of(code)]
            if is_ours(fn) and fn.__module__.startswith(("s2s.rules.", "s2s.libraries.")):
                waiting += helpers_of(fn)
    return found


@each_module
def test_every_rule_has_a_sample(module):
    missing = {
        identity(rule): name_of(fn)
        for fn, rule in RULES[module]
        if identity(rule) not in sampled_rules()
    }
    assert not missing, " ".join(sorted(missing.values()))


def own_signature(rule):
    if isinstance(rule, Primitive):
        return rule.signature
    (function,) = code_of(rule)
    if not isinstance(function, types.FunctionType) or "solve" in function.__code__.co_varnames[:1]:
        return None
    signature = inspect.signature(function)
    if isinstance(rule, functools.partial) and "level" in signature.parameters:
        return signature.replace(parameters=list(signature.parameters.values())[2:])
    return signature


def read_parameters(rule):
    """The default of any other parameter cannot matter."""
    steps = [step for fn in code_of(rule) for step in dis.get_instructions(fn)]
    loads = [step.argval for step in steps if step.opname.startswith("LOAD_")]
    return {name for load in loads for name in (load if type(load) is tuple else [str(load)])}


def same_default(ours, theirs):
    is_absent = ours is Parameter.empty or theirs is Parameter.empty
    is_sentinel = theirs is np._NoValue or type(theirs) is object
    return is_absent or is_sentinel or ours is theirs or bool(np.array_equal(ours, theirs))


def differences(ours, theirs, read, accepted):
    """The ways in which a rule would misread, or turn down, a call that the library takes.

    `accepted` has the keywords that any rule of the function takes. None: they are never used.
    """
    in_order = [p for p in theirs.parameters.values() if p.kind in POSITIONAL]
    by_name = {p.name: p for p in theirs.parameters.values() if p.kind in BY_NAME}
    for place, mine in enumerate(ours.parameters.values()):
        if mine.kind in POSITIONAL and place < len(in_order):
            other = in_order[place]
            if mine.name != other.name and other.kind in BY_NAME and other.name != "self":
                is_misread = mine.kind in BY_NAME and mine.name in by_name
                if is_misread or (accepted is not None and other.name not in accepted):
                    yield f"`{mine.name}` stands in the place of `{other.name}`"
                    continue
        elif mine.kind in BY_NAME and mine.name in by_name:
            other = by_name[mine.name]
        else:
            continue
        if mine.name in read and not same_default(mine.default, other.default):
            yield f"`{mine.name}` defaults to {name_of(mine.default)}, not {name_of(other.default)}"


def keywords_of(fn):
    signatures = [own_signature(table[fn]) for table in TABLES if fn in table]
    parameters = [p for found in signatures if found for p in found.parameters.values()]
    is_private = getattr(fn, "__name__", "").startswith("_")
    if is_private or any(p.kind == p.VAR_KEYWORD for p in parameters):
        return None
    return {p.name for p in parameters if p.kind in BY_NAME}


@each_module
def test_signatures_match_the_installed_library(module):
    found = set()
    for fn, rule in RULES[module]:
        try:
            theirs = inspect.signature(fn)
        except (TypeError, ValueError):  # many built-in functions have none
            continue
        if not is_ours(fn) and (ours := own_signature(rule)) is not None:
            texts = differences(ours, theirs, read_parameters(rule), keywords_of(fn))
            found |= {f"{name_of(fn)}: {text}" for text in texts}
    assert found <= SAME_MEANING, "\n".join(sorted(found - SAME_MEANING))


def test_a_wrong_signature_is_noticed():
    ours = inspect.signature(lambda x, axis=0, keepdims=False: None)
    assert list(differences(ours, inspect.signature(np.sum), {"axis"}, set(ours.parameters))) == [
        "`x` stands in the place of `a`",
        "`axis` defaults to 0, not None",
        "`keepdims` stands in the place of `dtype`",
    ]


def test_rules_that_do_not_fit_their_library_leave_the_rest_working():
    registry.load_with("numpy", "s2s.libraries.numpy.moved")
    with pytest.warns(RuntimeWarning, match="lacks some rules for this version of numpy"):
        registry.load()
    assert registry.primitive_of(abs) is not None
