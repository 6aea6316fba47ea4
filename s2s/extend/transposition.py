"""Get the other mode from a custom rule, and refuse a rule that is not linear.

The slope of a linear function is the function, so the rule is differentiated with respect to its
tangents. That is done at random ones: at zero, a rule that skips zeros or iterates does nothing.
Most rules are seen to be linear as they run. The others run again, to be tested.
"""

from __future__ import annotations

import functools
import itertools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.analysis.effects import has_effect
from s2s.analysis.exact_zeros import Zeros
from s2s.analysis.linearity import is_linear
from s2s.driver.engine import Body, Leaves, Pullback, Sweep
from s2s.driver.runner import Runner, nested
from s2s.dynamic import blame
from s2s.dynamic.dispatch import by_kind
from s2s.dynamic.fragments import Fragment
from s2s.dynamic.level import Level
from s2s.dynamic.primitives import by_rule
from s2s.dynamic.syntax import Interpreter
from s2s.dynamic.tape import plainly
from s2s.errors import NotStatic, UnsupportedError
from s2s.ir.nodes import Loop, Op, calls, walk
from s2s.ir.routines import routine_of
from s2s.rules.registry import (
    has_rule,
    rule_of_instances,
)

_SWEEP = Sweep(Zeros.ANY, is_deferred=True, is_repeated=True)
_DECIDING = (min, max, sorted, any, all, bool)
_GROSS = 1e-2
"""The mismatch that shows a rule not to be linear, even if it iterates to a loose tolerance."""
_SCALES = (2.0**-14, 2.0**30)
"""The small one stays above the thresholds by which rules skip a tangent of zero."""
_GOLDEN = (5**0.5 - 1) / 2
_uses = itertools.count()
_HAS_EFFECTS = NotStatic("its effects may be those of a function that must run only once")
_verdicts: weakref.WeakKeyDictionary[Fragment, dict[Any, tuple[bool, bool]]]
_verdicts = weakref.WeakKeyDictionary()


class _Watcher(Interpreter):
    """A derivative with respect to the tangents of a rule, which notes what is done to them."""

    def __init__(self, parent: Level | None, use: RuleUse) -> None:
        super().__init__(parent, is_reverse=True)
        self.use = use

    def note_decision(self, values: Any) -> None:
        if not self.use.may_iterate and self.reaches(list(values)):
            self.use.is_plain, self.use.may_iterate = False, True

    def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        use, given = self.use, [*args, *kwargs.values()]
        is_own = fn is use.custom or fn is use.custom.fun
        if is_own and not self.reaches(given):
            return use.remembered(super().call, fn, args, kwargs)
        if is_own and use.takes_tangents:  # a linear function: its rule would lead back here
            fun = use.custom.fun
            return (by_rule if has_rule(fun) else by_kind)(self, fun, args, kwargs)
        if rule_of_instances(type(fn)) or any(fn is other for other in _DECIDING):
            self.note_decision(given)
        return super().call(fn, *args, **kwargs)

    def run_fragment(self, fragment: Fragment, found: tuple[Any, ...]) -> tuple[Any] | NotStatic:
        active = tuple([k for k in fragment.inexact if self.table.find(found[k]) is not None])
        known = _verdicts.setdefault(fragment, {})
        if active not in known:
            known[active] = _judged(fragment, active, self.parent is None)
        is_plain, has_effects = known[active]
        if has_effects and fragment.is_whole:
            return _HAS_EFFECTS
        self.use.is_plain &= is_plain
        self.use.may_iterate |= not is_plain and any(map(_may_repeat, walk(fragment.block)))
        return super().run_fragment(fragment, found)


def _may_repeat(op: Op) -> bool:
    return isinstance(op, Loop) or routine_of(op) is not None


def _judged(fragment: Fragment, active: tuple[int, ...], is_final: bool) -> tuple[bool, bool]:
    """Whether it is linear in the active inputs, and whether it changes more than tangents."""
    derived = fragment.derived(True, is_final, *active)
    if isinstance(derived, NotStatic):
        return True, False  # it will not run
    has_effects = fragment.has_writes or any(map(has_effect, calls(fragment.block)))
    inputs = [fragment.block.params[k] for k in active]
    is_plain = is_linear(fragment.block, inputs)
    return is_plain, has_effects or not set(derived.written) <= set(derived.shadowed)


class _Engine(Runner):
    def __init__(self, parent: Level | None, use: RuleUse) -> None:
        super().__init__(parent)
        self.use = use

    def new_level(self, is_reverse: bool) -> Interpreter:
        return _Watcher(self.parent, self.use)


class RuleUse:
    """One use of a rule. `body` runs it on leaves like `blanks`, and returns those it gives."""

    def __init__(
        self, outer: Runner, custom: Any, body: Body, blanks: Leaves, takes_tangents: bool
    ) -> None:
        self.outer, self.custom, self.body, self.blanks = outer, custom, body, blanks
        self.takes_tangents = takes_tangents
        self.is_plain = True
        """Nothing was done to the tangents but sums and products with constants."""
        self.may_iterate = False
        self._calls: list[tuple[Any, Leaves, Any]] = []
        self._is_repeating = False
        word = "tangents" if takes_tangents else "cotangent"
        self._names = f"the {word} of `{custom.name}`"

    def remembered(self, call: Callable[..., Any], fn: Any, args: Any, kwargs: Any) -> Any:
        """Call the function that has the rule. Its effects happen only in the rule's first run."""
        if not self._is_repeating:
            self._calls.append((fn, [args, kwargs], result := call(fn, *args, **kwargs)))
            return result
        given = nested([args, kwargs]).leaves
        for k, (other, earlier, result) in enumerate(self._calls):
            before = nested(earlier).leaves
            if other is fn and len(before) == len(given) and all(map(_is_same, before, given)):
                self._calls.append(self._calls.pop(k))
                return result
        return call(fn, *args, **kwargs)

    def _again(self, inputs: Leaves) -> Leaves:
        self._is_repeating = True
        return _copies(
            _Engine(None, self).reverse(self.body, _copies(inputs), _SWEEP, self._names)[0]
        )

    def transposed(self, check: Callable[[Any], Any], values: Callable[[], Leaves]) -> Pullback:
        """The other mode. `check` sees what the rule returned, and `values` are the function's."""
        # Each use has a point of its own, which a cache in the rule has not seen.
        scale = 1 + next(_uses) * _GOLDEN % 1
        engine, point = _Engine(self.outer.parent, self), _probe(self.blanks, 1, scale)
        outputs, returned, pullback = engine.reverse(self.body, _copies(point), _SWEEP, self._names)
        check(returned)
        is_plain = self.is_plain
        if not is_plain:
            point = _probe(self.blanks, -4, scale)
            noise, refusal = _noise(values()), self._refusal()
            if not self.custom.is_tested and self._is_crooked(noise):
                raise refusal
            outputs, self.custom.is_tested = self._again(point), True
        elif not self.custom.is_tested:
            if self._has_offset(engine, point, outputs, pullback):
                raise self._refusal()
            self.custom.is_tested = True

        def tested(seeds: Leaves) -> Leaves:
            engine.run = self.outer.run
            shares = pullback(seeds)
            if not is_plain and not _dots_agree(shares, point, seeds, outputs, noise):
                raise refusal
            return shares

        return tested

    def first_use(
        self, tangents: Leaves, check: Callable[[Any], Any], values: Callable[[], Leaves]
    ) -> Any:
        """Run the rule in its own mode, and test it. Returns what `check` makes of its result."""
        engine, point, returned = _Engine(self.outer.parent, self), _copies(tangents), []

        def body(inputs: Leaves, invoke: Any) -> tuple[Leaves, Any]:
            outputs, result = self.body(inputs, invoke)
            returned.append(check(result))
            return outputs, result

        try:
            outputs, _, pullback = engine.reverse(body, tangents, _SWEEP, self._names)
            if self.is_plain:
                is_faulty = self._has_offset(engine, point, outputs, pullback)
            else:
                is_faulty = self._is_crooked(_noise(values()))
        except UnsupportedError:
            if not returned:
                raise
            is_faulty = False  # the tangents pass through hidden code, which has to be trusted
        if is_faulty:
            raise self._refusal()
        self.custom.is_tested = True
        return returned[0]

    def with_exact_zeros(self, given: Leaves, found: Leaves) -> Leaves:
        """`found`, which the rule made of `given`, without the NaNs that zeros in those caused.

        A linear rule is the transpose of its transpose, and in a reverse sweep a zero adds 0.
        """
        runner, point = Runner(_level_of(self.outer)), _probe(self.blanks, 1)

        def transpose(seeds: Leaves, _: Any) -> tuple[Leaves, Any]:
            inner = Runner(runner.level)
            return inner.reverse(self.body, _copies(point), _SWEEP, self._names)[2](seeds), None

        try:
            with np.errstate(all="ignore"):
                seeds = _probe(self._again(point), 2)
                slopes = runner.reverse(transpose, seeds, _SWEEP, self._names)[2](given)
        except UnsupportedError as error:
            raise self._unclear_nan() from error
        mended = list(found)
        for k, (old, new) in enumerate(zip(found, slopes, strict=True)):
            if old is not None and np.any(is_mended := np.isnan(old) & ~np.isnan(new)):
                if not self.is_plain:
                    raise self._unclear_nan()
                mended[k] = self.outer.run(
                    operator.getitem, self.outer.run(np.where, is_mended, new, old), ()
                )
        return mended

    def _unclear_nan(self) -> UnsupportedError:
        return _at_the_call(
            f"a custom rule gives NaN, which may come from a zero in {self._names}",
            "A zero must add exactly 0, and s2s cannot see that the rule is linear.\n"
            "Make the rule give 0 there, as with `np.where(g == 0, 0, g * slope)`.",
        )

    def _has_offset(
        self, engine: Runner, point: Leaves, outputs: Leaves, pullback: Pullback
    ) -> bool:
        engine.run, seeds = plainly, _probe(outputs, 2)
        if _dots_agree(pullback(_copies(seeds)), point, seeds, outputs, 0.0):
            return False
        # The mismatch may be rounding, which vanishes at zero.
        return any(np.any(np.abs(part) > 0) for part in self._again(self.blanks))

    def _is_crooked(self, noise: float) -> bool:
        """Whether the rule breaks a sum, or treats small or large tangents in another way."""
        first = _probe(self.blanks, 1)
        others = [_probe(self.blanks, -4), *(_shuffled(first, seed) for seed in range(4))]
        others.append([_first_entry(x) for x in first])
        # A loop with an absolute tolerance may end at once there, or never.
        scales = () if self.may_iterate else _SCALES
        with np.errstate(all="ignore"):
            found = self._again(first)
            for other in others:
                sums = self._again(other), self._again(list(map(np.add, first, other)))
                for a, b, total in zip(found, *sums, strict=True):
                    if _norm(np.add(a, b) - total) > _GROSS * (_norm(a) + _norm(b)) + noise:
                        return True
            for scale in scales:
                for a, b in zip(found, self._again([scale * x for x in first]), strict=True):
                    if _norm(np.divide(b, scale) - a) > _GROSS * _norm(a) + noise / min(scale, 1):
                        return True
        return False

    def _refusal(self) -> UnsupportedError:
        return _at_the_call(
            f"a custom rule is not linear in {self._names}",
            "It failed a test at random values. If it iterates, tighten its tolerance.\n"
            "A `custom_vjp` that alters the gradient, as by clipping it, has only reverse mode.",
        )


def _at_the_call(what: str, advice: str) -> UnsupportedError:
    where = "\n".join(call.excerpt() for call in blame.origin_here("", "", []).calls)
    return UnsupportedError("\n\n".join(filter(None, [what, where, advice])))


def _level_of(engine: Runner) -> Level | None:
    """The derivative around a reverse sweep, which need not be that around the forward one."""
    return getattr(engine.run, "__self__", None)


def _copies(leaves: Leaves) -> Leaves:
    return [leaf.copy() if type(leaf) is np.ndarray else leaf for leaf in leaves]


def _is_same(a: Any, b: Any) -> bool:
    return a is b or np.array_equal(a, b, equal_nan=True)


def _probe(blanks: Leaves, size: int, scale: float = 1.0) -> Leaves:
    """The same at every call. Probes whose sizes differ in sign do so in every entry."""
    draws = [_kept_random if np.size(x) < 1000 else _random for x in blanks]
    return [
        scale * draw(np.shape(x), np.result_type(x, 0.0), k, size)
        for k, (x, draw) in enumerate(zip(blanks, draws, strict=True))
    ]


def _shuffled(probe: Leaves, seed: int) -> Leaves:
    """A probe whose entries have another order and other signs."""
    rng = np.random.default_rng(seed)
    return [np.asarray(x * rng.normal(0.0, 2.0, np.shape(x)), np.result_type(x))[()] for x in probe]


def _first_entry(probe: Any) -> Any:
    """A probe of the same norm, which is zero everywhere else."""
    sparse = np.zeros_like(probe)
    sparse.flat[:1] = _norm(probe)
    return sparse[()]


def _random(shape: tuple[int, ...], dtype: np.dtype[Any], place: int, size: int) -> Any:
    both = (1 + (dtype.kind == "c"), *shape)
    signs = np.random.default_rng(place).random(both, np.float32) - 0.5
    parts = size * np.copysign(np.random.default_rng([place, abs(size)]).random(both) + 0.5, signs)
    return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)[()]


_kept_random = functools.lru_cache(maxsize=256)(_random)


def _norm(value: Any) -> float:
    return float(np.sqrt(np.vdot(value, value).real))


def _precision(leaves: Leaves) -> float:
    kinds = [np.result_type(leaf, 0.0) for leaf in leaves]
    return max(float(np.finfo(kind).eps) for kind in [*kinds, np.dtype(float)])


def _noise(values: Leaves) -> float:
    """What rounding may leave of a tangent of these values that cancels to zero."""
    return 100 * _precision(values) * min(1.0, sum(map(_norm, values)))


def _dots_agree(
    shares: Leaves, inputs: Leaves, seeds: Leaves, outputs: Leaves, noise: float
) -> bool:
    """The test of a transpose: `shares . inputs == seeds . outputs`. It cannot judge infinities."""
    with np.errstate(all="ignore"):
        terms = [np.conj(a) * b for a, b in zip(shares, inputs, strict=True)]
        pairs = [(a, b) for a, b in zip(seeds, outputs, strict=True) if a is not None]
        terms += [np.where(a == 0, 0, -np.conj(a) * b) for a, b in pairs]
        allowed = _precision([*inputs, *outputs]) ** 0.375 * sum(map(_norm, terms))
        allowed += noise * sum(_norm(seed) for seed, _ in pairs)
        return not abs(sum(np.sum(term.real, dtype=float) for term in terms)) > allowed
