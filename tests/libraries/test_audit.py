"""A run-time rule that is careless with plain calls gives a refusal, never a silent zero."""

import types

import numpy as np
import pytest

import s2s
from s2s.extend.audit import accounted_for
from s2s.extend.tracking import replaces
from s2s.rules.registry import RUN_TIME_RULES

X = np.array([3.0, 1.0, 2.0])


def library(table):
    """Stands for a library's function. Each test has a rule in its place."""


@pytest.fixture
def using():
    def loss_with(rule):
        replaces(library)(rule)

        def loss(x, read):
            table = types.SimpleNamespace(data=x * x)
            return np.sum(read(table, library(table)) * np.array([1.0, 2.0, 4.0]))

        return loss

    yield loss_with
    RUN_TIME_RULES.pop(library)


def result(table, returned):
    return returned


def operand(table, returned):
    return table.data


def computes(level, fn, table):
    return np.cumsum(table.data)


def computes_one_part(level, fn, table):
    return {"tracked": level.call(np.cumsum, table.data), "plain": float(table.data[0])}


def copies(level, fn, table):
    table.data = table.data.astype(np.float32)
    return level.call(np.cumsum, table.data)


def keeps_a_copy(level, fn, table):
    data, table.cache = table.data, np.sort(table.data)
    return level.call(np.add, data, table.cache)


def sorts(level, fn, table):
    table.data.sort()
    return level.call(np.cumsum, table.data)


@pytest.mark.parametrize(
    ("rule", "read"),
    [
        (computes, result),
        (computes_one_part, lambda _, returned: returned["plain"]),
        (copies, result),
        (copies, operand),
        (keeps_a_copy, result),
        (sorts, result),
        (sorts, operand),
    ],
)
def test_what_a_careless_rule_loses_is_refused(using, rule, read):
    loss = using(rule)
    for derivative in (
        lambda: s2s.grad(loss)(X, read),
        lambda: s2s.jvp(lambda x: loss(x, read), (X,), (X,)),
        lambda: s2s.hessian(loss)(X, read),
    ):
        with pytest.raises(s2s.UnsupportedError, match="library"):
            derivative()


def test_what_it_has_kept_still_has_its_derivative(using):
    gradient = s2s.grad(using(computes_one_part))(X, lambda _, returned: returned["tracked"])
    np.testing.assert_allclose(gradient, 2 * X * [7, 6, 4])


def test_a_careful_rule_may_write_and_declare_constants(using):
    def careful(level, fn, table):
        level.call(np.multiply, table.data, 3.0, out=table.data)
        return accounted_for(np.floor(table.data))

    gradient = s2s.grad(using(careful))(X, lambda table, returned: table.data + returned)
    np.testing.assert_allclose(gradient, 6 * X * [1, 2, 4])
