"""The `ForwardAccumulator` and `GradientTape` blocks."""

import types

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose

import s2s
from s2s import ForwardAccumulator, GradientTape, differentiable

X, V = np.array([0.7, -0.4, 1.3]), np.array([1.0, 2.0, -0.5])
WEIGHTS = np.array([0.5, 1.5, 2.5])


class Layer:
    def __init__(self):
        self.kernel, self.bias = X.copy(), 0.3

    def __call__(self, x):
        return np.sum(np.sin(self.kernel * x)) * self.bias


def test_tangents_are_looked_up_inside_and_after():
    @differentiable
    def f(x, v):
        with ForwardAccumulator(x, v) as acc:
            y = np.sin(x)
            inside = acc.jvp(y)
            z = y @ y
        return inside, acc.jvp([z, x])

    inside, (dz, dx) = f(X, V)
    assert_allclose(inside, np.cos(X) * V)
    assert_allclose(dz, np.sin(2 * X) @ V)
    assert_allclose(dx, V)


def test_only_what_ran_inside_is_seen():
    @differentiable
    def f(x):
        before = x * x
        with ForwardAccumulator(x, 1.0) as acc, GradientTape() as tape:
            y = before * x
        after = y * x
        return acc.jvp(y), acc.jvp(before), acc.jvp(after), tape.gradient(y, x)

    assert f(3.0) == (9.0, None, None, 9.0)


def test_attributes_are_watched_through_every_reference():
    @differentiable
    def f(layer, layers, x):
        with GradientTape() as tape:
            y = layers[0](x)
        return tape.gradient(y, [layer.kernel, layer.bias])

    layer = Layer()
    kernel = layer.kernel
    d_kernel, d_bias = f(layer, [layer], V)
    assert_allclose(d_kernel, 0.3 * np.cos(X * V) * V)
    assert_allclose(d_bias, np.sin(X * V).sum())
    assert layer.kernel is kernel


def test_items_containers_globals_and_closures_are_watched():
    scale = 2.0

    @differentiable
    def f(params):
        with GradientTape() as tape:
            y = scale * params["a"] * (params["b"][1] @ WEIGHTS)
        return tape.gradient(y, (params["a"], params, WEIGHTS, scale))

    d_a, d_params, d_weights, d_scale = f({"a": 3.0, "b": (1, X)})
    assert_allclose([d_a, d_params["a"], d_scale], np.array([2, 2, 3]) * (X @ WEIGHTS))
    assert d_params["b"][0] is None
    assert_allclose(d_params["b"][1], 6 * WEIGHTS)
    assert_allclose(d_weights, 6 * X)


def test_a_training_loop_opens_a_tape_on_each_pass():
    @differentiable
    def train(w, steps):
        for step in range(steps):
            with GradientTape() as tape:
                if step == 1:
                    continue
                loss = w @ w
            w -= 0.25 * tape.gradient(loss, w)

    train(w := X.copy(), 4)
    assert_allclose(w, X / 8)


def test_a_watched_value_is_as_on_entry_when_it_is_written_or_rebound():
    @differentiable
    def f(x, t):
        with GradientTape() as tape:
            x *= t
            t = t * t
            y = x.sum() * t
        return tape.gradient(y, [x, t]), t

    (dx, dt), t = f(x := X.copy(), 2.0)
    assert_allclose([*dx, dt, t], [8, 8, 8, 12 * X.sum(), 4])
    assert_allclose(x, 2 * X)


def test_output_gradients_weigh_the_outputs():
    @differentiable
    def f(x):
        with GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = x**2
        return tape.gradient(y, x), tape.gradient(target=y, sources=x, output_gradients=V)

    assert_allclose(f(X), [2 * X, 2 * X * V])


@pytest.mark.parametrize("choice", ["none", "zero", s2s.UnconnectedGradients.ZERO])
def test_unconnected_values(choice):
    @differentiable
    def f(x, other):
        with ForwardAccumulator(other, V) as acc, GradientTape() as tape:
            y = x * x
        return acc.jvp(y, choice), tape.gradient(y, other, unconnected_gradients=choice)

    for found in f(X, X.copy()):
        assert found is None if choice == "none" else np.array_equal(found, np.zeros(3))


def test_blocks_nest_in_every_order():
    @differentiable
    def f(x):
        with ForwardAccumulator(x, 1.0) as outer, GradientTape() as outer_tape:
            with ForwardAccumulator(x, 1.0) as inner, GradientTape() as tape:
                y = x**3
            slopes = inner.jvp(y), tape.gradient(y, x)
            a, b = slopes
        return outer.jvp(a), outer.jvp(b), outer_tape.gradient(a, x), outer_tape.gradient(b, x)

    assert_allclose(f(2.0), 12.0)


def test_a_function_with_blocks_is_differentiable():
    @differentiable
    def f(x):
        w = x * 2
        with GradientTape() as tape, ForwardAccumulator(w, x) as acc:
            y = np.sum(np.sin(w * x))
        return tape.gradient(y, w) * acc.jvp(y)

    check(f, X)


def test_a_method_may_have_blocks():
    class Model(Layer):
        @differentiable
        def slope(self, x):
            with GradientTape() as tape:
                y = self(x)
            return tape.gradient(y, self.bias)

    assert_allclose(Model().slope(V), np.sin(X * V).sum())


def test_an_exception_leaves_the_watched_object_as_it_was():
    @differentiable
    def f(layer):
        with ForwardAccumulator(layer.kernel, V):
            raise KeyError("stop")

    layer = Layer()
    kernel = layer.kernel
    with pytest.raises(KeyError, match="stop"):
        f(layer)
    assert layer.kernel is kernel


def test_return_from_inside_a_block():
    @differentiable
    def f(x):
        with s2s.ForwardAccumulator(primals=x, tangents=2.0) as acc:
            return acc.jvp(x * x)

    assert f(3.0) == 12.0


def undecorated(x):
    with GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x)


@differentiable
def tape_is_handed_on(x):
    with GradientTape() as tape:
        y = x * x
    return (lambda t: t.gradient(y, x))(tape)


@differentiable
def watches_an_expression(x):
    with ForwardAccumulator(x * 2, x) as acc:
        return acc.jvp(x)


@differentiable
def watches_a_later_value(x):
    with GradientTape() as tape:
        h = x * x
        y = h * h
    return tape.gradient(y, h)


@differentiable
def watches_an_int(x, n=3):
    with GradientTape() as tape:
        y = x * n
    return tape.gradient(y, n)


@differentiable
def watches_a_value_twice(x):
    with ForwardAccumulator([x, x], [V, V]) as acc:
        return acc.jvp(x)


@differentiable
def tangent_has_another_shape(x):
    with ForwardAccumulator(x, np.ones(2)) as acc:
        return acc.jvp(x)


@differentiable
def unknown_choice(x):
    with ForwardAccumulator(x, x) as acc:
        return acc.jvp(x, unconnected_gradients="nothing")


@differentiable
def bound_to_an_attribute(x):
    space = types.SimpleNamespace()
    with GradientTape() as space.tape:
        return x


@differentiable
def derivative_is_lost(x):
    with GradientTape() as tape:
        y = float(str(x[0]))
    return tape.gradient(y, x)


@differentiable
def written_by_another_name(x):
    held = [x]
    with GradientTape() as tape:
        held[0][0] = 5.0
        y = x @ x
    return tape.gradient(y, x)


@differentiable
def gradient_of_its_own_gradient(x):
    with GradientTape() as tape:
        slope = tape.gradient(x**3, x)
    return tape.gradient(slope, x)


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (undecorated, TypeError, "decorated with `s2s.differentiable`"),
        (s2s.elementwise_grad(undecorated), TypeError, "decorated with `s2s.differentiable`"),
        (tape_is_handed_on, TypeError, "through its methods"),
        (watches_an_expression, s2s.UnsupportedError, "can watch only a variable"),
        (watches_a_later_value, s2s.UnsupportedError, "`h` is set later"),
        (watches_an_int, TypeError, "cannot watch a.* int"),
        (watches_a_value_twice, ValueError, "names a value twice"),
        (tangent_has_another_shape, ValueError, r"tangents.*\(2,\).*\(3,\)"),
        (unknown_choice, ValueError, "must be 'none' or 'zero'"),
        (bound_to_an_attribute, s2s.UnsupportedError, "plain name"),
        (derivative_is_lost, s2s.UnsupportedError, "does not survive as text"),
        (written_by_another_name, s2s.UnsupportedError, "by another name"),
        (gradient_of_its_own_gradient, s2s.UnsupportedError, "does not record its own gradient"),
    ],
)
def test_misuse(f, error, message):
    with pytest.raises(error, match=message):
        f(X.copy())


def test_a_tape_does_not_answer_for_another_of_its_name():
    @s2s.differentiable
    def slope(x, z, is_first):
        if is_first:
            with s2s.GradientTape() as tape:
                y = x**2 * z
            tape.gradient(y, z)
        else:
            with s2s.GradientTape(persistent=True) as tape:
                y = x**3
        return tape.gradient(y, x)

    assert slope(2.0, 5.0, False) == 12.0
    with pytest.raises(s2s.UnsupportedError, match="another tape"):
        slope(2.0, 5.0, True)
