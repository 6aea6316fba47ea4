"""Derivatives that the user states: `stop_gradient`, `custom_jvp`, `custom_vjp`, and so on."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.engine import Leaves
from s2s.extend import constant_copies, inlined_rules
from s2s.extend.application import Application, fresh_copy, zeros_like
from s2s.extend.custom import Custom, Function, register
from s2s.extend.differenced import Differenced
from s2s.extend.transposition import RuleUse
from s2s.rules.registry import run_time
from s2s.specialize.context import intrinsic
from s2s.specialize.inputs import explorer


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
        kept = [fresh_copy(run, leaf) for leaf in saved.leaves]
        saved = _Residuals(engine, saved.rebuilt(kept, keep=True))
        blanks = list(map(zeros_like, call.output.leaves))

        def backward(seeds: Leaves, invoke: Any) -> Any:
            given = [
                blank if seed is None else seed for seed, blank in zip(seeds, blanks, strict=True)
            ]
            copies = [invoke(np.copy, (x,), {}) if type(x) is np.ndarray else x for x in kept]
            residuals = saved.rebuilt(copies, keep=True)  # it may write to them, and run again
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


def register_differences(f: Function, step: float | None = None) -> None:
    """Differentiate `f` by central differences, which calls it twice for each entry that varies.

    The default step is 6e-6 times the entry, or times 1 if the entry is smaller.
    """
    if not callable(f):
        raise TypeError(f"register_differences needs a function, and was given {f!r}")
    if step is not None and not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number, not {step!r}")
    register(f, Differenced(f, step))


explorer(custom_jvp)(inlined_rules.explore)
