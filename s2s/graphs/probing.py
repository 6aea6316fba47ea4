"""Run a function with a probe on each node, once in each direction."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Set
from typing import Any

import gast
import numpy as np

from s2s.analysis.exact_zeros import Zeros
from s2s.driver import modes
from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import BoundCall
from s2s.driver.engine import Sweep
from s2s.driver.request import Request
from s2s.driver.runner import Runner
from s2s.dynamic import rewritten_code
from s2s.dynamic.expressions import variable
from s2s.dynamic.level import by_its_method
from s2s.dynamic.reach import Sealed
from s2s.dynamic.shadows import Store, Window
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.tape import plainly
from s2s.errors import NotStatic, UnsupportedError
from s2s.frontend.source import Definition, Node
from s2s.graphs.parts import Reading
from s2s.graphs.statements import Binding, Reader
from s2s.rules.registry import InstancesOf, run_time
from s2s.specialize.compilation import compiling

_PROBE = "__probe__"


def _probe(number: int, value: Node, like: Node) -> Node:
    call = gast.Call(variable(_PROBE), [gast.Constant(number, None), value], [])
    return gast.copy_location(call, like)


class _Instrumenter(gast.NodeTransformer):  # type: ignore[misc]
    def __init__(
        self, probed: dict[Node, int], bindings: dict[Node, dict[Binding, None]], local: Set[str]
    ) -> None:
        self.probed, self.bindings, self.local = probed, bindings, local

    def visit(self, node: Node) -> Any:
        self.generic_visit(node)
        if node in self.probed:
            return _probe(self.probed[node], node, node)
        like = node.pattern if isinstance(node, gast.match_case) else node
        probes = []
        for number, name in self.bindings.get(node, ()):
            target, probe = variable(name, gast.Store), _probe(number, variable(name), like)
            made = gast.Assign([target], probe, None) if name in self.local else gast.Expr(probe)
            probes.append(gast.copy_location(made, like))
        if probes and hasattr(node, "body"):
            node.body[:0] = probes
            return node
        return [node, *probes] if probes else node


def _instrumented(reader: Reader) -> Definition:
    old = reader.definition
    function = gast.FunctionDef(old.name, old.node.args, old.body, [], None, None, [])
    bindings = {function if at is old.node else at: set_ for at, set_ in reader.bindings.items()}
    function, probed, bindings = copy.deepcopy(
        (gast.copy_location(function, old.node), reader.probed, bindings)
    )
    function.args.kwonlyargs.append(variable(_PROBE, gast.Param))
    function.args.kw_defaults.append(None)
    instrumenter = _Instrumenter(probed, bindings, reader.local)
    return Definition(old.name, old.file, gast.fix_missing_locations(instrumenter.visit(function)))


class _Stepwise:
    """A level that compiles no regions, since their values could not be probed."""

    def __init__(self, level: Interpreter) -> None:
        self._level = level

    def __getattr__(self, name: str) -> Any:
        return getattr(self._level, name)

    def tries(self, _: int) -> bool:
        return False


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _derivative(nested: Nested, shadows: list[Any], store: Store) -> Any:
    found = [shadow and shadow.read(store, plainly) for shadow in shadows]
    pairs = zip(shadows, found, strict=True)
    return nested.rebuilt([0.0 if s and d is None else _copied(d) for s, d in pairs])


class _Probe(Sealed):
    """Notes each value and its derivative, as the level that runs the function sees them."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.engine = reader, Runner()
        self.readings: dict[int, Reading] = {}
        self.buffers: defaultdict[int, set[Any]] = defaultdict(set)
        """The memory behind each node, in the forward run."""
        self.owners: dict[Any, int] = {}
        """The node at which each buffer was first seen."""
        self.adjoints: dict[int, Any] = {}

    def call_under(self, level: Interpreter, args: Any, kwargs: Any) -> Any:
        number, value = args
        if level.is_reverse:
            return self._reverse(level, number, value)
        nested = Nested(self.engine, value)
        shadows = list(map(level.table.find, nested.leaves))
        for shadow in filter(None, shadows):
            memory = shadow.buffer if isinstance(shadow, Window) else shadow
            self.owners.setdefault(memory, number)
            self.buffers[number].add(memory)
        self.readings[number] = Reading(
            _copied(nested.rebuilt(list(map(_copied, nested.leaves)), keep=True)),
            _derivative(nested, shadows, level.table.store) if any(shadows) else None,
            passes=self.readings.get(number, Reading(None, passes=0)).passes + 1,
        )
        return value

    def _reverse(self, level: Interpreter, number: int, value: Any) -> Any:
        """An alias shares its adjoint with the original, so it is made a copy where it can be."""
        memory = self.buffers[number]
        is_written = any(getattr(part, "is_written", False) for part in memory)
        is_state = self.reader.vertices[number].role in ("input", "global", "write")
        if level.table.is_active(value) and self.engine.kind(value):
            if not is_written or number in self.reader.operands:
                value, is_state = Runner(level).twin(value), True
        nested = Nested(self.engine, value)
        shadows = list(map(level.table.find, nested.leaves))
        is_own = is_state or all(self.owners[part] == number for part in memory)

        def note(store: Store, run: Any) -> None:
            if number not in self.adjoints:  # the last iteration comes first
                is_shown = is_own and any(shadows)
                self.adjoints[number] = _derivative(nested, shadows, store) if is_shown else None

        level.tape.append(note)
        return value


class _Probed:
    def __init__(self, function: Any, reader: Reader) -> None:
        functools.update_wrapper(self, function, updated=())
        try:
            with compiling():
                code = rewritten_code.compile_rewritten(function, _instrumented(reader))
        except NotStatic as failure:
            raise UnsupportedError(f"the graph cannot be evaluated: {failure.reason}") from None
        self.run, self.probe = rewritten_code.with_code(function, code), _Probe(reader)

    def __call__(self) -> None:
        raise TypeError("a probed function runs only under a derivative")

    def call_under(self, level: Interpreter, args: Any, kwargs: Any) -> Any:
        return self.run(_Stepwise(level), *args, **kwargs, **{_PROBE: self.probe})


def _own_copy(value: Any) -> Any:
    """A deep copy whose arrays have the same strides, which decide what is a view."""
    engine = Runner()
    leaves = Nested(engine, value).leaves
    twins = {id(leaf): engine.twin(leaf) for leaf in leaves if isinstance(leaf, np.ndarray)}
    try:
        return copy.deepcopy(value, twins)
    except TypeError:  # it holds something like an open file
        return Nested(engine, value).rebuilt([twins.get(id(x), x) for x in leaves], keep=True)


def _ones(nested: Nested) -> Any:
    return nested.rebuilt(list(map(modes.ones_for, nested.leaves)))


def readings(
    function: Callable[..., Any],
    reader: Reader,
    request: Request,
    arguments: tuple[tuple[Any, ...], dict[str, Any]],
    tangent: Any,
    cotangent: Any,
) -> dict[int, Reading]:
    """The value, tangent and adjoint of each node that runs. The arguments are left as they are."""
    probed, draws = _Probed(function, reader), np.random.get_state()

    def new_call() -> BoundCall:
        np.random.set_state(draws)
        return BoundCall(Runner(), probed, request, *_own_copy(arguments))

    forward = new_call()
    if tangent is None:
        tangent = _ones(forward.nested[0]) if request.is_single else [*map(_ones, forward.nested)]
    forward.push(tangent, "tangent")
    reverse = new_call()
    _, pullback = reverse.pull(Sweep(Zeros.ANY))
    first, second = forward.output.leaves, reverse.output.leaves
    if len(first) != len(second) or not all(map(_is_same, first, second)):
        raise ValueError(
            f"`{reader.definition.name}` runs once in each direction, and gave two results. "
            "Pass its random generator, or other state that it changes, as an argument."
        )
    pullback(reverse.seeds(_ones(reverse.output) if cotangent is None else cotangent))
    probe = probed.probe
    return {k: found._replace(adjoint=probe.adjoints.get(k)) for k, found in probe.readings.items()}


def _is_same(a: Any, b: Any) -> bool:
    # The two modes may round differently.
    rtol = float(np.finfo(np.result_type(a)).eps) ** 0.5
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol, rtol, equal_nan=True)


run_time(InstancesOf(_Probe), InstancesOf(_Probed))(by_its_method)
