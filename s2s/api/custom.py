"""Derivatives that the user states: `stop_gradient`, `custom_jvp`, `custom_vjp`, and so on."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s import versions
from s2s.driver.argument_trees import Nested
from s2s.driver.engine import Leaves
from s2s.dynamic import blame, poison
from s2s.dynamic.level import Level, by_its_method
from s2s.dynamic.reach import reachable
from s2s.extend import constant_copies, inlined_rules
from s2s.extend.application import Application, fresh_copy, zeros_like
from s2s.extend.transposition import RuleUse
from s2s.rules.registry import InstancesOf, Static, run_time
from s2s.specialize.context import intrinsic
from s2s.specialize.inputs import explorer

Function = Callable[..., Any]


def stop_gradient(x: Any) -> Any:
    """The value of `x`, with no derivative. In a plain call it is `x` itself."""
    return x


intrinsic(stop_gradient)(constant_copies.emit)
run_time(stop_gradient, always=True)(constant_copies.run)


class _Residuals(Nested):
    """Indices and masks can be overwritten too."""

    def varies(self, node: Any) -> bool:
        return type(node) is np.ndarray or super().varies(node)


def _has_nan(derivatives: Leaves, values: Leaves | None = None) -> bool:
    """Among tangents, those of `values` that are NaN themselves do not count."""
    return any(
        d is not None
        and (bad := np.isnan(d)).any()
        and (values is None or (bad & ~np.isnan(values[k])).any())
        for k, d in enumerate(derivatives)
    )


def _has_zero(derivatives: Leaves) -> bool:
    return any(d is None or not np.all(d) for d in derivatives)


class Custom:
    """A function whose derivative is given, not derived."""

    def __init__(self, fun: Function, nondiff_argnums: tuple[int, ...] = ()) -> None:
        functools.update_wrapper(self, fun, updated=())
        self.fun, self.nondiff_argnums = fun, tuple(nondiff_argnums)
        self.rules: tuple[Function, ...] = ()
        self.is_tested = False
        """Its rule has been found linear once."""

    @property
    def name(self) -> str:
        return getattr(self.fun, "__name__", "the function")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.fun(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __s2s_key__(self) -> Any:
        return versions.key_of(self.fun)

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = inspect.signature(self.fun).bind(*args, **kwargs)
        except ValueError:  # a C function
            bound = None
        if bound is not None:
            bound.apply_defaults()
        if kwargs if bound is None else bound.kwargs.keys() & kwargs.keys():
            raise TypeError("a function with a custom rule cannot take keyword-only arguments")
        return (
            args
            if bound is None or not isinstance(self.fun, types.FunctionType) and not kwargs
            else bound.args
        )

    def call_under(self, level: Level, args: Any, kwargs: Any) -> Any:
        args = self._positional(args, kwargs)
        places = [range(len(args))[k] for k in self.nondiff_argnums]
        fixed = tuple(args[k] for k in places)
        varying = tuple(arg for k, arg in enumerate(args) if k not in places)
        if not level.reaches([self.fun, *args]):
            return level.run(self, *args)
        name = self.name
        if not self.rules:
            raise TypeError(
                f"`{name}` has no rule yet: call its `def{type(self).__name__[-3:]}` first"
            )
        call = Application(level, name, varying)
        leaves = call.inputs.leaves
        seen = {id(leaf) for leaf in leaves if level.table.poison_of(leaf) is None}
        is_hidden = any(id(value) not in seen for value in poison.carriers_in(level, varying))
        if is_hidden or level.reaches([self.fun, *fixed]):
            why = "its custom rule covers only the numbers and arrays among its arguments."
            return poison.call_opaque(level, self.fun, args, {}, why)
        contents = [(leaf, leaf.tobytes()) for leaf in leaves if type(leaf) is np.ndarray]
        result = self._apply(call, fixed, args)
        if call.output.opaque:
            why = "its custom rule covers only the numbers and arrays in its result."
            origin = blame.origin_here(f"`{name}`", why, [])
            old = {id(part): part for part in reachable([self.fun, args])}
            for part in reachable(call.output.opaque):
                if id(part) not in old and call.engine.kind(part) in ("f", "c"):
                    level.table.poison(part, origin)
        for array, content in contents:
            if array.tobytes() != content:
                why = "it writes to an argument, which a custom rule cannot describe."
                level.table.poison(array, blame.origin_here(f"`{name}`", why, [array]))
                level.note_write(array)
        return result

    def _apply(self, call: Application, fixed: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        raise NotImplementedError


class custom_jvp(Custom):
    """A function with a tangent rule: `rule(primals, tangents)` returns `(y, dy)`.

    Reverse mode is derived from the rule, which must be linear in the tangents.
    """

    __module__ = "s2s"

    def defjvp(self, rule: Function) -> Function:
        self.rules, self.is_tested = (rule,), False
        return rule

    def _apply(self, call: Application, fixed: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        active = [k for k, shadow in enumerate(call.shadows) if shadow is not None]
        results: list[Nested] = []

        def body(moving: Leaves, invoke: Any) -> tuple[Leaves, Any]:
            given = dict(zip(active, moving, strict=True))
            tangents = [
                given[k] if k in given else zeros_like(x) for k, x in enumerate(call.inputs.leaves)
            ]
            returned = invoke(self.rules[0], (*fixed, call.args, call.inputs.rebuilt(tangents)), {})
            y, dy = call.pair(returned, "tangent")
            results.append(output := Nested(call.engine, y))
            found = output.matched(dy, f"the tangent from the rule of `{call.name}`")
            pairs = zip(found, output.leaves, strict=True)
            return [zeros_like(value) if d is None else d for d, value in pairs], dy

        def check(dy: Any) -> Leaves:
            call.output = results[0]  # later runs are only tests
            return call.like(call.output, dy, "tangent")

        def use() -> RuleUse:
            return RuleUse(
                call.engine, self, body, [zeros_like(call.inputs.leaves[k]) for k in active], True
            )

        if call.level.is_reverse:
            call.shadows = [call.shadows[k] for k in active]
            return call.finish(pullback=use().transposed(check, call.values))
        tangents = call.tangents()
        tangents = [tangents[k] for k in active]
        tested = None if self.is_tested else use()
        if tested is None:
            found = check(body(tangents, lambda fn, given, _: call.level.run(fn, *given))[1])
        else:
            found = tested.first_use(tangents, check, call.values)
        if _has_nan(found, call.values()):
            every = call.tangents()  # the rule may have written to the first ones
            if _has_zero(every):
                found = (tested or use()).with_exact_zeros([every[k] for k in active], found)
        return call.finish(tangents=found)


class custom_vjp(Custom):
    """A function with an adjoint rule.

    `forward(*args)` returns `(y, residuals)`, and `backward(residuals, dy)` returns a tuple with a
    cotangent for each argument. Forward mode is derived from `backward`.
    """

    __module__ = "s2s"

    def defvjp(self, forward: Function, backward: Function) -> None:
        self.rules, self.is_tested = (forward, backward), False

    def _apply(self, call: Application, fixed: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        run, engine = call.level.run, call.engine
        y, residuals = call.pair(run(self.rules[0], *args), "residuals")
        call.returns(y)
        fixed = tuple(fresh_copy(run, x) if type(x) is np.ndarray else x for x in fixed)
        saved = _Residuals(engine, residuals)
        residuals = saved.rebuilt([fresh_copy(run, leaf) for leaf in saved.leaves], keep=True)
        blanks = list(map(zeros_like, call.output.leaves))

        def backward(seeds: Leaves, invoke: Any) -> Any:
            given = [
                blank if seed is None else seed for seed, blank in zip(seeds, blanks, strict=True)
            ]
            return invoke(self.rules[1], (*fixed, residuals, call.output.rebuilt(given)), {})

        def body(seeds: Leaves, invoke: Any) -> tuple[Leaves, Any]:
            found = call.inputs.matched(
                cotangents := backward(seeds, invoke), f"the cotangent of `{call.name}`"
            )
            return [0.0 if share is None else share for share in found], cotangents

        check = functools.partial(call.like, call.inputs, what="cotangent")

        def pullback(seeds: Leaves) -> Leaves:
            found = check(backward(seeds, lambda fn, given, _: engine.run(fn, *given)))
            found = [shadow and share for shadow, share in zip(call.shadows, found, strict=True)]
            if not (_has_nan(found) and _has_zero(seeds)):
                return found
            given = [b if seed is None else seed for seed, b in zip(seeds, blanks, strict=True)]
            return RuleUse(engine, self, body, blanks, False).with_exact_zeros(given, found)

        if call.level.is_reverse:
            return call.finish(pullback=pullback)
        transposed = RuleUse(engine, self, body, blanks, False).transposed(check, call.values)
        return call.finish(tangents=transposed(call.tangents()))


def register_jvp(f: Function, rule: Function, nondiff_argnums: tuple[int, ...] = ()) -> None:
    """Give a tangent rule, as for `custom_jvp`, to a function that you cannot wrap."""
    wrapped = custom_jvp(f, nondiff_argnums)
    wrapped.defjvp(rule)
    register(f, wrapped)


def register(f: Function, wrapped: Custom) -> None:
    run_time(f, static=Static.NOTHING)(lambda level, _, /, *a, **k: level.call(wrapped, *a, **k))
    versions.forget_all()


run_time(InstancesOf(Custom))(by_its_method)


explorer(custom_jvp)(inlined_rules.explore)
