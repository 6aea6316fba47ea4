"""What each command does. Each returns the text of its result."""

from __future__ import annotations

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import s2s
from s2s.analysis.activity import ActiveUnknown
from s2s.api.derivative import Derivative
from s2s.cli import arguments, dumps, targets
from s2s.cli import rules as catalogue
from s2s.cli.errors import Failure, WrongUse, suggestion, users_part
from s2s.cli.targets import Target
from s2s.driver import example_calls, sources, structure
from s2s.driver.differences import Disagreement
from s2s.driver.example_calls import Arguments
from s2s.driver.request import DIRECTIONS, request_for
from s2s.errors import NotStatic, S2SError


def note(message: str) -> None:
    print(f"s2s: {message}", file=sys.stderr)


@contextlib.contextmanager
def _running(target: Target) -> Iterator[None]:
    """Report what the user's function raises without a traceback of ours."""
    try:
        yield
    except (S2SError, Failure):
        raise
    except (Exception, SystemExit) as error:
        raise Failure(f"`{target.name}` failed:\n{users_part(error)}") from None


def _given(target: Target, options: Namespace) -> Arguments:
    """The arguments of --at or --args, after the instance that a method needs."""
    is_point = options.at is not None
    if is_point:
        args, kwargs = arguments.evaluate_point(options.at, vars(target.module))
    else:
        args, kwargs = arguments.parse_kinds(options.args or "")
    if target.owner is not None and not (args and isinstance(args[0], target.owner)):
        instance = target.default_instance() if is_point else target.example_instance()
        if instance is None:
            name = target.owner.__name__
            raise WrongUse(f"`{name}` needs arguments, so begin --at with one: '{name}(...), ...'")
        args = (instance, *args)
    direction = DIRECTIONS.get(getattr(options, "mode", ""))
    own = {name: value for name, value in kwargs.items() if name != direction}
    signature = structure.signature_of(target.function)
    if is_point and getattr(options, "mode", "") == "hvp":
        return args, kwargs  # the vector is among them
    try:
        (signature.bind if is_point else signature.bind_partial)(*args, **own)
    except TypeError as error:
        option = "--at" if is_point else "--args"
        raise WrongUse(f"{option} does not fit {target.name}{signature}: {error}.") from None
    return args, kwargs


def _selection(target: Target, options: Namespace) -> dict[str, Any]:
    """`argnums` or `argnames`, from --wrt or the decorator. Empty if neither says."""
    if options.wrt is None:
        chosen = target.value.options if target.is_decorated else {}
        return {key: chosen[key] for key in ("argnums", "argnames") if chosen.get(key) is not None}
    positional = structure.positional_names(target.function)
    parameters = structure.signature_of(target.function).parameters
    known = [*positional, *(n for n, p in parameters.items() if p.kind is p.KEYWORD_ONLY)]
    words = [word.strip() for word in options.wrt.split(",")]
    words = [known[int(w)] if w.isdecimal() and int(w[:9]) < len(known) else w for w in words]
    for word in words:
        if word not in known:
            hint = suggestion(word, known) or f" It has {', '.join(known) or 'none'}."
            raise WrongUse(f"--wrt: `{target.name}` has no parameter `{word}`.{hint}")
    if len(set(words)) < len(words):
        raise WrongUse("--wrt names a parameter twice.")
    return {"argnames": words[0] if len(words) == 1 else tuple(words)}


def _past_instance(target: Target, selection: dict[str, Any]) -> dict[str, Any]:
    """A method's argument numbers do not count `self`."""
    if target.owner is None or "argnames" in selection:
        return selection
    numbers = selection.get("argnums", 0)
    if isinstance(numbers, int):
        return {"argnums": numbers + 1 if numbers >= 0 else numbers}
    return {"argnums": tuple(k + 1 if k >= 0 else k for k in numbers)}


def _derivative(target: Target, options: Namespace) -> Derivative:
    declared = target.value.request(options.mode) if target.is_decorated else request_for("grad")
    selection = _past_instance(target, _selection(target, options))
    backend = options.backend or declared.backend
    try:
        request = request_for(options.mode, **selection, has_aux=declared.has_aux, backend=backend)
    except ModuleNotFoundError as missing:
        raise WrongUse(str(missing)) from None
    derivative = Derivative(target.function, request)
    derivative.__name__ = f"{target.name.rpartition('.')[2]}_{options.mode}"
    return derivative


def _refusal(target: Target, failure: NotStatic, what: str) -> Failure:
    where = f"\n\n{failure.position.excerpt()}" if failure.position else ""
    return Failure(f"`{target.name}` {what}: {failure.reason}{where}")


def dump(options: Namespace) -> str:
    target = targets.load(options.target)
    derivative, given = _derivative(target, options), _given(target, options)
    call = example_calls.example_arguments(derivative, *given)
    for example in example_calls.generalisations(*call):
        try:
            if options.stage == "ssa":
                return sources.self_reliant_program(derivative, *example)[0].ssa
            module = dumps.most_tolerant(target, derivative, example, options.standalone)
            text = module.text()
        except NotStatic as error:
            failure = error
        except (TypeError, ValueError) as misuse:
            raise Failure(str(misuse)) from None
        else:
            if module.linker.needs_s2s:
                note(f"the module needs s2s when it runs, because {module.linker.needs_s2s}.")
            return text
    return _dump_dynamic(target, derivative, options, failure, given)


def _dump_dynamic(
    target: Target, derivative: Derivative, options: Namespace, failure: NotStatic, given: Arguments
) -> str:
    if isinstance(failure, ActiveUnknown):
        raise _refusal(target, failure, "cannot be differentiated")
    if options.standalone:
        raise _refusal(target, failure, "cannot stand alone")
    if options.stage == "ssa":
        raise _refusal(target, failure, "makes dynamic calls, so it has no single SSA form")
    if options.at is not None:  # only a run shows whether a derivative meets an opaque call
        with _running(target):
            request = derivative.request._replace(mode="vjp")
            Derivative(derivative.fun, request)(*given[0], **given[1])
    try:
        text = dumps.delegating_module(target, derivative, failure.reason)
    except NotStatic as unnamed:
        raise WrongUse(f"{unnamed.reason}. Give its file another name.") from None
    note(f"the module needs s2s when it runs, because {sources.why_dynamic(failure)}.")
    if options.at is None:
        note("more precise --args may avoid that. `s2s check` shows whether the derivative works.")
    return text


def check(options: Namespace) -> str:
    target = targets.load(options.target)
    args, kwargs = _given(target, options)
    selection = _selection(target, options)
    selection = selection and _past_instance(target, selection)
    with _running(target), s2s.debug_nans():
        try:
            s2s.check_grads(
                target.function, args, options.order, kwargs=kwargs, rtol=options.rtol, **selection
            )
        except Disagreement as disagreement:
            raise Failure(str(disagreement)) from None
    orders = f" to order {options.order}" if options.order > 1 else ""
    return f"ok: forward and reverse mode of {target.name} agree with finite differences{orders}\n"


def explain(options: Namespace) -> str:
    target = targets.load(options.target)
    derivative, (args, kwargs) = _derivative(target, options), _given(target, options)
    with _running(target):
        return f"{derivative.explain(*args, **kwargs)}\n"


def graph(options: Namespace) -> str:
    target = targets.load(options.target)
    args, kwargs = _given(target, options)
    with _running(target):
        drawn = s2s.graph(target.function, *args, **kwargs)
        if options.at is not None:
            drawn = drawn.evaluated(**_past_instance(target, _selection(target, options)))
    return drawn.to_dot() if options.format == "dot" else drawn.to_mermaid()


def rules(options: Namespace) -> str:
    rows = catalogue.matching(options.pattern)
    return catalogue.as_text(rows) if options.format == "text" else catalogue.as_markdown(rows)
