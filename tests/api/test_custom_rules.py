"""`stop_gradient`, `custom_jvp`, `custom_vjp` and `register_jvp`."""

import collections
import functools
import math
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from checking import check
from numpy.testing import assert_allclose

import s2s

X = np.array([0.7, -0.4, 1.3])


def hidden(x):
    """The same number, out of the compiler's sight."""
    return np.frombuffer(np.asarray(x, float).tobytes()).reshape(np.shape(x))[()]


@s2s.custom_jvp
def sine(x, gain=1.0):
    return np.sin(hidden(x)) * hidden(gain)


@sine.defjvp
def sine_jvp(primals, tangents):
    (x, gain), (dx, d_gain) = primals, tangents
    return sine(x, gain), gain * np.cos(x) * dx + sine(x) * d_gain


@s2s.custom_vjp
def product(a, b):
    return hidden(a) * hidden(b)


product.defvjp(lambda a, b: (product(a, b), (a, b)), lambda ab, g: (g * ab[1], g * ab[0]))


@functools.partial(s2s.custom_jvp, nondiff_argnums=(0,))
def power(n, x):
    return hidden(x) ** n


power.defjvp(lambda n, x, dx: (power(n, *x), n * power(n - 1, *x) * dx[0]))


@s2s.custom_vjp
def polar(point):
    r, angle = hidden(point["r"]), hidden(point["angle"])
    return r * np.cos(angle), [r * np.sin(angle)]


def polar_backward(saved, cotangent):
    (r, (u, (v,))), (du, (dv,)) = saved, cotangent
    return ({"r": (u * du + v * dv) / r, "angle": u * dv - v * du},)


polar.defvjp(lambda p: (polar(p), (p["r"], polar(p))), polar_backward)


class Scaled:
    def __init__(self, gain):
        self.gain = gain

    @s2s.custom_jvp
    def apply(self, x):
        return hidden(self.gain) * hidden(x)

    @apply.defjvp
    def _(primals, tangents):
        (self, x), (d_self, dx) = primals, tangents
        return self.apply(x), d_self.gain * x + self.gain * dx


def written_afterwards(x):
    h = x * 2
    y = product(h, h)
    h[:] = y
    y[0] *= x[1]
    return h * y


def in_a_loop(x):
    for k in range(4):
        x = sine(x, gain=x[0]) + product(x, np.full(3, 0.1 * k))
    return x


@pytest.mark.parametrize(
    "f",
    [
        sine,
        lambda x: sine(x[0], x[1]) * sine(2.0, x[2]),
        lambda x: product(x, x[::-1]),
        lambda x: power(3, x),
        lambda x: polar({"r": x[0], "angle": x[1]}),
        lambda x: polar({"r": x, "angle": x * x})[0],
        lambda x: Scaled(x[0]).apply(x),
        written_afterwards,
        in_a_loop,
    ],
)
def test_a_rule_gives_both_modes_and_second_order(f):
    check(f, X)


@pytest.mark.parametrize("mode", [s2s.jacfwd, s2s.jacrev])
def test_jacobians(mode):
    assert_allclose(mode(lambda x: product(sine(x), x))(X), np.diag(np.sin(X) + X * np.cos(X)))


def test_a_backward_rule_need_not_be_linear():
    clipped = s2s.custom_vjp(lambda x: x)
    clipped.defvjp(lambda x: (x, None), lambda _, g: (np.clip(g, -1, 1),))
    assert_allclose(s2s.grad(lambda x: np.sum(clipped(x) ** 2))(X), [1, -0.8, 1])


def test_a_rule_runs_once_and_may_be_replaced():
    calls = collections.Counter()
    same = s2s.custom_jvp(lambda x: x)
    gradient = s2s.grad(lambda x: same(x) * 2)
    for slope in (3.0, 5.0):
        same.defjvp(lambda x, dx, slope=slope: calls.update([slope]) or (x[0], slope * dx[0]))
        assert gradient(1.0) == 2 * slope
    assert calls == {3.0: 1, 5.0: 1}


def test_a_registered_rule_applies_to_code_that_was_compiled():
    def cube(x):
        return struct.unpack("d", struct.pack("d", x))[0] ** 3

    gradient = s2s.grad(lambda x: math.sin(cube(x)))
    with pytest.raises(s2s.UnsupportedError, match="register_jvp"):
        gradient(0.5)
    s2s.register_jvp(cube, lambda x, dx: (cube(*x), 3 * x[0] ** 2 * dx[0]))
    assert_allclose(gradient(0.5), math.cos(0.125) * 0.75)
    check(cube, 0.5)


def test_a_closure_over_a_varying_value_is_refused():
    def f(x):
        scaled = s2s.custom_jvp(lambda t: t * x)
        scaled.defjvp(lambda t, dt: (t[0] * x, dt[0] * x))
        return scaled(x)

    with pytest.raises(s2s.UnsupportedError, match="covers only the numbers and arrays among"):
        s2s.grad(f)(2.0)


def test_a_write_to_an_argument_is_refused():
    doubled = s2s.custom_jvp(lambda x: x.__imul__(2).sum())
    doubled.defjvp(lambda x, dx: (doubled(*x), 2 * dx[0].sum()))
    with pytest.raises(s2s.UnsupportedError, match="writes to an argument"):
        s2s.grad(lambda x: doubled(x) * x[0])(X.copy())


@pytest.mark.parametrize(
    "mode", [s2s.jacfwd, s2s.jacrev, lambda f: lambda x: s2s.jvp(f, (x,), (x,))]
)
@pytest.mark.parametrize(
    ("kind", "rules", "error", "message"),
    [
        ("jvp", (), TypeError, "has no rule yet: call its `defjvp`"),
        ("vjp", (), TypeError, "has no rule yet: call its `defvjp`"),
        ("jvp", (lambda x, dx: dx[0],), TypeError, r"must return a pair \(value, tangent\)"),
        ("jvp", (lambda x, dx: (x[0], dx[0][:2]),), ValueError, r"tangent from the rule.*\(2,\)"),
        ("vjp", (lambda x: x, lambda _, g: (g,)), TypeError, r"a pair \(value, residuals\)"),
        ("vjp", (lambda x: (x, ()), lambda _, g: (g, g)), ValueError, "cotangent.*1 items"),
        ("vjp", (lambda x: (x, ()), lambda _, g: (g[:2],)), ValueError, r"cotangent.*\(2,\)"),
    ],
)
def test_a_faulty_rule_is_named(mode, kind, rules, error, message):
    f = getattr(s2s, f"custom_{kind}")(lambda x: x)
    if rules:
        getattr(f, f"def{kind}")(*rules)
    with pytest.raises(error, match=message):
        mode(f)(X)


def test_stop_gradient():
    def f(x):
        held = s2s.stop_gradient({"all": x, "parts": [x[0], (x[1], "label")]})
        return np.sum(held["all"] * x) + held["parts"][0] * held["parts"][1][0]

    assert s2s.stop_gradient(X) is X
    assert_allclose(s2s.grad(f)(X), X)
    assert_allclose(s2s.jacfwd(f)(X), X)
    assert_allclose(s2s.hessian(f)(X), np.zeros((3, 3)))


def test_stop_gradient_lifts_a_refusal():
    def before(x):
        return np.sum(hidden(s2s.stop_gradient(x)) * x)

    def after(x):
        return np.sum(s2s.stop_gradient(hidden(x)) * x)

    assert_allclose([s2s.grad(before)(X), s2s.grad(after)(X)], [X, X])


def diagonal(x):
    return scipy.sparse.diags(x).tocsr()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: s2s.stop_gradient(collections.deque(x))[0] * x[0] + X[1:] @ x[1:],
        lambda x: np.sum(s2s.stop_gradient(diagonal(x)) @ x),
        lambda x: (s2s.stop_gradient({"s": pd.Series(x)})["s"] * x).sum(),
        lambda x: s2s.stop_gradient(np.polynomial.Polynomial(x)).coef @ x,
    ],
)
def test_stop_gradient_reaches_into_any_object(f):
    assert_allclose(s2s.grad(f)(X), X)
    assert_allclose(s2s.hessian(f)(X), 0)


def test_stop_gradient_refuses_what_it_cannot_copy():
    with pytest.raises(s2s.UnsupportedError, match="cannot copy a generator"):
        s2s.grad(lambda x: sum(s2s.stop_gradient(v * v for v in x)))(X)


def test_backward_sees_indices_and_constants_as_they_were():
    take = s2s.custom_vjp(lambda weight, x, index: weight @ x[index], nondiff_argnums=(0,))
    take.defvjp(
        lambda weight, x, index: (take(weight, x, index), index),
        lambda weight, index, g: (np.bincount(index, weight * g, 3), None),
    )

    def total(x):
        weight, index, found = np.zeros(1), np.zeros(1, int), 0.0
        for k in range(3):
            weight[0], index[0] = k + 1, k
            found += take(weight, x, index)
        return found

    assert_allclose(s2s.grad(total)(X), [1, 2, 3])


def test_negative_nondiff_argnums():
    scale = s2s.custom_jvp(lambda x, n: x * n, nondiff_argnums=(-1,))
    scale.defjvp(lambda n, x, dx: (scale(*x, n), n * dx[0]))
    assert s2s.grad(scale)(2.0, 3) == 3.0


def test_a_rule_cannot_hide_its_result_in_an_object():
    matrix = s2s.custom_jvp(diagonal)
    matrix.defjvp(lambda x, dx: (diagonal(*x), diagonal(*dx)))
    with pytest.raises(s2s.UnsupportedError, match="arrays in its result"):
        s2s.grad(lambda x: matrix(x).sum())(X)


MATRIX = 3 * np.eye(3) + np.triu(np.ones(3))


def relaxed(matrix, b, tolerance=1e-12):
    u = np.zeros(3)
    while np.linalg.norm(b - matrix @ u) > tolerance:
        u = u + (b - matrix @ u) / 6
    return u


def without_zeros(matrix, b):
    total = np.zeros(3)
    for k in np.flatnonzero(b):
        total += np.linalg.inv(matrix)[:, k] * b[k]
    return total


def unless_zero(matrix, b):
    return np.linalg.solve(matrix, b) if b.any() else np.zeros(3)


def normalised(matrix, b):
    size = max(abs(v) for v in b)
    return size * np.linalg.solve(matrix, b / size) if size else b


def solver_with(kind, linear, log=None):
    def solve(b):
        if log is not None:
            log.append(1)
        return np.linalg.solve(MATRIX, b)

    f = getattr(s2s, f"custom_{kind}")(solve)
    if kind == "jvp":
        f.defjvp(lambda b, db: (f(*b), linear(MATRIX, *db)))
    elif kind == "vjp":
        f.defvjp(lambda b: (f(b), None), lambda _, g: (linear(MATRIX.T, g),))
    return f


@pytest.mark.parametrize("kind", ["jvp", "vjp"])
@pytest.mark.parametrize("linear", [relaxed, without_zeros, unless_zero, normalised])
def test_a_rule_may_branch_or_iterate_on_its_tangent(kind, linear):
    solve, inverse = solver_with(kind, linear), np.linalg.inv(MATRIX)
    assert_allclose(s2s.grad(lambda b: solve(b) @ X)(X), X @ inverse)
    assert_allclose(s2s.jvp(solve, (X,), (np.eye(3)[2],))[1], inverse[:, 2])
    hessian = s2s.hessian(lambda b: solve(b) @ solve(b))(X)
    assert_allclose(hessian, 2 * inverse.T @ inverse, atol=1e-10)


def derived_mode(kind, f):
    return s2s.grad(lambda b: f(b) @ X)(X) if kind == "jvp" else s2s.jvp(f, (X,), (X,))[1]


NOT_LINEAR = [
    lambda _, t: 2 * t + 1,
    lambda _, t: t * t,
    lambda _, t: np.abs(t),
    lambda _, t: np.maximum(t, 0),
    lambda _, t: np.clip(t, -2, 2),
    lambda _, t: np.array([v if v > 0 else 0.0 for v in t]),
    lambda _, t: np.sign(t),
    lambda _, t: t - np.median(t),
    lambda _, t: t if np.count_nonzero(t) > 1 else 2 * t,
    lambda _, t: np.clip(t, -100, 100),
    lambda _, t: np.where(np.abs(t) < 1e-3, 0, t),
]


@pytest.mark.parametrize("linear", NOT_LINEAR)
def test_a_rule_that_is_not_linear_is_refused(linear):
    for kind in ("jvp", "vjp"):
        with pytest.raises(s2s.UnsupportedError, match="not linear"):
            derived_mode(kind, solver_with(kind, linear))
    solve = solver_with("jvp", linear)
    for _ in range(2):
        with pytest.raises(s2s.UnsupportedError, match="not linear"):
            s2s.jvp(solve, (X,), (np.ones(3),))


def test_a_loose_tolerance_serves_only_the_mode_that_was_given():
    solve = solver_with("jvp", functools.partial(relaxed, tolerance=1e-3))
    assert_allclose(s2s.jvp(solve, (X,), (X,))[1], np.linalg.solve(MATRIX, X), atol=1e-3)
    with pytest.raises(s2s.UnsupportedError, match="tighten its tolerance"):
        derived_mode("jvp", solve)


def test_a_function_runs_once_although_its_rule_is_tested(capsys):
    log = []
    solve = solver_with("jvp", relaxed, log)
    s2s.jvp(solve, (X,), (X,))
    derived_mode("jvp", solve)
    assert len(log) == 2

    def noisy(x):
        print("ran")
        return 2 * x

    doubled = s2s.custom_jvp(noisy)
    doubled.defjvp(lambda x, dx: (noisy(*x), 2 * dx[0] if dx[0] else 0.0))
    assert s2s.grad(doubled)(1.0) == 2.0
    assert capsys.readouterr().out == "ran\n"


def test_a_tangent_that_cancels_is_not_taken_for_a_fault():
    same = s2s.custom_jvp(lambda x: x / x)
    for rule in (
        lambda x, t: t / x - t * x / x**2,
        lambda x, t: t / x - t * x / x**2 if t.any() else t,
    ):
        same.defjvp(lambda x, dx, rule=rule: (same(*x), rule(*x, *dx)))
        assert_allclose(s2s.grad(lambda x: same(x) @ X)(X), 0, atol=1e-14)
        assert_allclose(s2s.jvp(same, (X,), (X,))[1], 0, atol=1e-14)


def test_a_linear_function_may_be_its_own_rule():
    summed = s2s.custom_jvp(lambda x: np.cumsum(x) * 1j)
    summed.defjvp(lambda x, dx: (summed(*x), summed(*dx)))
    check(summed, X)


def test_a_tangent_rule_may_be_compiled_code():
    doubled = s2s.custom_jvp(lambda x: 2 * hidden(x))
    doubled.defjvp(lambda x, dx: (doubled(*x), 2 * hidden(dx[0])))
    assert_allclose(s2s.jvp(doubled, (X,), (X,))[1], 2 * X)


def root_by(backward):
    root = s2s.custom_vjp(lambda x: np.sqrt(x))
    root.defvjp(lambda x: (np.sqrt(x), x), backward)
    return lambda x: np.where(x > 0, root(x), 0.0).sum()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("left_out", [-0.4, 0.0])
def test_an_entry_that_is_left_out_adds_zero_whatever_the_rule_makes_of_it(left_out):
    f, x = root_by(lambda x, g: (g / (2 * np.sqrt(x)),)), np.array([4.0, -0.4, 1.0, left_out])
    assert_allclose(s2s.grad(f)(x), [0.25, 0, 0.5, 0])
    assert_allclose(s2s.hessian(f)(x[:3]), np.diag([-1 / 32, 0, -0.25]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("change", [hidden, lambda g: np.clip(g, -1, 1)])
def test_a_nan_from_a_zero_is_refused_unless_the_rule_is_seen_to_be_linear(change):
    with pytest.raises(s2s.UnsupportedError, match="gives NaN"):
        s2s.grad(root_by(lambda x, g: (change(g) / (2 * np.sqrt(x)),)))(X)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_constant_adds_zero_whatever_the_rule_makes_of_it():
    h = s2s.custom_jvp(lambda a, b: a * np.sqrt(b))
    h.defjvp(lambda p, t: (h(*p), t[0] * np.sqrt(p[1]) + p[0] * t[1] / (2 * np.sqrt(p[1]))))
    b = np.array([0.0, 1.0, 4.0])
    for f in [lambda x: h(x, b), lambda x: h(2.0, x[0] * b)]:
        assert_allclose(s2s.tangent(f)(np.ones(3), tangent=np.ones(3))[1], [0, 1, 2])
    assert_allclose(s2s.jacobian(lambda x: h(x, b))(np.ones(3)), np.diag([0, 1, 2]))


def test_a_rule_that_keeps_a_cache_of_its_cotangents():
    seen = {}
    triple = s2s.custom_vjp(lambda x: 3 * x)
    triple.defvjp(lambda x: (3 * x, None), lambda _, g: (seen.setdefault(g.tobytes(), 3 * g),))
    for _ in range(2):
        assert s2s.jvp(lambda x: np.sum(triple(x)), (np.ones(2),), (np.ones(2),))[1] == 6
