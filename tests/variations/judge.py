"""Compare what s2s makes of a function with the plain call, and with its differences."""

import functools
from typing import NamedTuple

import numpy as np
from checking import flat, leaves, pieces, random_like

import s2s
from s2s.driver.runner import nested
from variations.differences import fresh, is_differentiable, is_huge, largest, moved, slopes

FINDINGS = ("crash", "silent difference")
OUTCOMES = ("agrees", "refused", *FINDINGS)


class Verdict(NamedTuple):
    outcome: str
    reason: str = ""


class Differs(Exception):
    """s2s has returned something other than it should."""


def described(error):
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:150]}"


def verdict_of(*checks):
    try:
        for check in checks:
            check()
    except Differs as error:
        return Verdict("silent difference", " ".join(str(error).split()))
    except s2s.UnsupportedError as error:
        return Verdict("refused", described(error))
    except Exception as error:
        return Verdict("crash", described(error))
    return Verdict("agrees")


def parts(value):
    """The numbers and arrays in a value, whole numbers too."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [part for item in value for part in parts(item)]
    if isinstance(value, int | float | complex | np.ndarray | np.generic):
        return [value] if np.asarray(value).dtype.kind in "biufc" else []
    return leaves(value)


def forms(value):
    return [f"{np.asarray(part).dtype}{list(np.shape(part))}" for part in parts(value)]


def _same_values(got, want, nearby, rtol, what, noise=0.0):
    """`nearby` is the value at a neighbour, which shows how much rounding can do."""
    if forms(got) != forms(want) or isinstance(got, list) != isinstance(want, list):
        kinds = [f"{type(x).__name__} {' '.join(forms(x)[:4])}" for x in (got, want)]
        raise Differs(f"{what} is {kinds[0]}, not {kinds[1]}")
    nearby = nearby if forms(nearby) == forms(want) else want
    for a, b, c in zip(parts(got), parts(want), parts(nearby), strict=True):
        a, b, c = np.ravel(a), np.ravel(b), np.ravel(c)
        is_same = a == b
        if b.dtype.kind in "fc":
            is_same |= np.abs(a - b) <= rtol * (largest(b) + 1e4 * largest(c - b)) + noise
            # Whether a sum of infinite terms is NaN depends on the order of its operations.
            is_same |= ~np.isfinite(a) & ~np.isfinite(b) & (a != -b)
        if not is_same.all():
            raise Differs(f"{what} has {a[~is_same][0]} for {b[~is_same][0]}")


def views(value, args):
    arrays = [[a for a in parts(x) if isinstance(a, np.ndarray)] for x in (value, args)]
    return [np.shares_memory(a, b) for a in arrays[0] for b in arrays[1]]


def _direction(args, rng):
    """Each operand moves in proportion to its size."""
    return [random_like(leaf, rng) * float(largest(leaf) or 1.0) for leaf in leaves(args)]


def built_in_class(error):
    return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def same_error(function, args, error, expected, rng):
    """Both modes raise what the plain call has raised."""
    tangents = nested(args).rebuilt(_direction(args, rng))
    argnums = tuple(range(len(args)))
    for mode in (
        lambda: s2s.jvp(function, fresh(args), tangents),
        lambda: s2s.vjp(function, *fresh(args), argnums=argnums),
    ):
        try:
            mode()
        except s2s.UnsupportedError:
            raise
        except Exception as raised:
            if not isinstance(raised, expected):
                raise RuntimeError(f"{described(raised)}, for {described(error)}") from raised
        else:
            raise Differs(f"returns, but the plain call raises {described(error)}")


class Comparison:
    """A function at a point: the plain call and its differences, and then s2s against them."""

    def __init__(self, function, args, rtol, rng, is_single=False):
        self.function, self.args, self.rng = function, args, rng
        self.argnums = tuple(range(len(args)))
        self.after = fresh(args)
        self.value = function(*self.after)
        floats = [*leaves(args), *leaves(self.value), *[np.float32(0)] * is_single]
        self.eps = max(float(np.finfo(np.result_type(x)).eps) for x in floats)
        self.rtol = max(rtol, 300 * self.eps)
        self.value_rtol = self.rtol if rtol > 1e-6 else max(1e-9, 30 * self.eps)
        self.direction = _direction(args, rng)
        self.slopes = slopes(function, args, self.direction, self.eps)
        smooth = self.slopes.value[self.slopes.is_smooth]
        self.tolerance = self.slopes.error + 10 * self.rtol * largest(smooth)
        # Where the value does not move at all, a slope may have been rounded away inside.
        self.tolerance += (self.slopes.value == 0) * self.eps**0.7
        try:
            self.nearby = function(*moved(args, self.direction, 1e-7))
        except Exception:
            self.nearby = self.value

    @functools.cached_property
    def noise(self):
        """What the last bits of the operands do to a value that cancels, short of a jump."""
        try:
            rounded = self.function(*moved(self.args, self.direction, 8 * self.eps))
            change = largest(flat(leaves(rounded)) - flat(leaves(self.value)))
        except Exception:
            return 0.0
        return 4 * change if change < 1e3 * self.eps else 0.0

    @functools.cached_property
    def is_differentiable(self):
        return is_differentiable(self.function, self.args, self.direction, self.eps, self.slopes)

    def both_modes(self):
        self.forward()
        if leaves(self.value):
            self.reverse()

    def as_converged(self, converged):
        """A solver that stops early has the slopes of the solution, and about its own error.

        The differences of its own results follow the steps that it happens to take.
        """
        ours, wanted = flat(leaves(self.value)), flat(leaves(converged.value))
        gap = largest(ours - wanted) / (largest(wanted) or 1.0)
        self.direction, self.slopes = converged.direction, converged.slopes
        self.tolerance = converged.tolerance + 10 * gap * largest(self.slopes.value)
        self.is_differentiable = converged.is_differentiable
        self.both_modes()

    def second_order(self):
        """Both modes over reverse, against differences of the gradient."""
        gradient = _gradient_of(self.function, len(self.args))
        is_single = self.eps > 1e-10
        Comparison(gradient, self.args, 3 * self.rtol, self.rng, is_single).both_modes()

    def _same_call(self, value, used, mode):
        _same_values(
            value, self.value, self.nearby, self.value_rtol, f"{mode}: the value", self.noise
        )
        _same_values(used, self.after, self.after, self.value_rtol, f"{mode}: an argument")
        # The reverse shows in a program that writes to the result.
        if any(views(value, used)) and not any(views(self.value, self.after)):
            raise Differs(f"{mode}: the value is a view, not a copy")

    def forward(self):
        used = fresh(self.args)
        value, tangent = s2s.jvp(self.function, used, nested(self.args).rebuilt(self.direction))
        self._same_call(value, used, "forward")
        if not leaves(value):
            return
        # A result that is real only at this very point has a complex slope.
        if forms(leaves(tangent)) not in (forms(leaves(value)), forms(leaves(self.nearby))):
            raise Differs(f"the tangent is {forms(tangent)}, not {forms(leaves(value))}")
        got, want = flat(leaves(tangent)), self.slopes.value
        is_wrong = self.slopes.is_smooth & ~(np.abs(got - want) <= self.tolerance)
        if is_wrong.any() and is_huge(self.direction):
            is_wrong &= ~self._accept_ripples(got, is_wrong)
        if is_wrong.any() and (is_wrong := is_wrong & self.is_differentiable).any():
            got, want = got[is_wrong][0], np.real_if_close(want[is_wrong][0])
            raise Differs(f"forward: slope {got:.6g}, differences {want:.6g}")

    def _accept_ripples(self, got, is_wrong):
        """A wave too low to survive rounding still has a slope, as that of `sici` at 1e150.

        Differences cannot judge those entries, so reverse mode is held to forward mode there.
        """
        height = np.abs(got - self.slopes.value) / largest(flat(self.direction))
        is_hidden = height <= self.eps * np.abs(flat(leaves(self.value)))
        args = moved(self.args, self.direction, 1e-7)
        other = flat(leaves(s2s.jvp(self.function, args, nested(args).rebuilt(self.direction))[1]))
        waves = other.shape == got.shape and np.abs(other - got) > 1e-3 * np.abs(got)
        is_flat = (self.slopes.value == 0) & np.isfinite(got)
        is_ripple = is_wrong & (is_flat | (is_hidden & waves))
        self.slopes.value[is_ripple] = got[is_ripple]
        self.tolerance[is_ripple] += self.rtol * np.abs(got[is_ripple])
        return is_ripple

    def reverse(self):
        if self._reverse_fault(self.slopes.is_smooth, selects=False) is None:
            return
        # A weight of zero does not cancel an infinite slope, so the program must leave it out.
        chosen = self.is_differentiable
        selects = not chosen.all()
        if selects and len(pieces(self.value)) != len(leaves(self.value)):
            return
        if fault := self._reverse_fault(chosen, selects):
            raise Differs(fault)

    def _reverse_fault(self, chosen, selects):
        outputs = leaves(self.value)
        ends = np.cumsum([np.size(part) for part in outputs])[:-1]
        masks = np.split(chosen, ends)
        weights = [
            random_like(part, self.rng) * mask.reshape(np.shape(part))
            for part, mask in zip(outputs, masks, strict=True)
        ]
        used = fresh(self.args)
        if selects:
            cotangent = [np.ravel(w)[mask] for w, mask in zip(weights, masks, strict=True)]
            adjoint = s2s.adjoint(_selecting(self.function), tuple(k + 1 for k in self.argnums))
            _, gradient = adjoint(tuple(masks), *used, cotangent=cotangent)
        else:
            cotangent = nested(self.value).rebuilt(weights)
            value, gradient = s2s.adjoint(self.function, self.argnums)(*used, cotangent=cotangent)
            self._same_call(value, used, "reverse")
        gradient = nested(self.args).matched(gradient, "gradient")
        if forms(gradient) != forms(leaves(self.args)):
            raise Differs(f"the gradient is {forms(gradient)}, not {forms(leaves(self.args))}")
        weights, terms = flat(weights)[chosen], np.conj(flat(gradient)) * flat(self.direction)
        got, want = terms.sum().real, np.vdot(weights, self.slopes.value[chosen]).real
        tolerance = np.abs(weights) @ self.tolerance[chosen] + 100 * self.eps * largest(terms)
        tolerance += np.finfo(float).tiny * np.abs(flat(self.direction)).sum()  # underflow
        if not chosen.any() or not np.isfinite(want) or abs(got - want) <= tolerance:
            return None
        mode = "reverse, of the smooth entries" if selects else "reverse"
        return f"{mode}: slope {got:.6g}, differences {want:.6g}"


@functools.lru_cache(maxsize=4)
def _selecting(function):
    def selected(masks, *args):
        found = pieces(function(*args))
        return [np.ravel(piece)[mask] for piece, mask in zip(found, masks, strict=True)]

    selected.__code__ = selected.__code__.replace()
    return selected


@functools.lru_cache(maxsize=4)
def _gradient_of(function, count):
    """The gradient of a loss that is not linear in the result, for second derivatives."""

    def loss(*args):
        total = 0.0
        for piece in pieces(function(*args)):
            entries = np.ravel(piece)
            mixed = np.real(entries * (1 + 0.5j)) if np.iscomplexobj(entries) else entries
            weighted = mixed * np.cos(np.arange(entries.size))
            total = total + np.sum(weighted + np.sin(0.1 * weighted))
        return total

    loss.__code__ = loss.__code__.replace()
    return s2s.grad(loss, tuple(range(count)))
