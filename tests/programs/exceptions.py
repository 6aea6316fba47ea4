"""Exceptions and warnings that are raised and caught."""

import contextlib
import math
import warnings

import numpy as np


def try_around_a_domain_error(x):
    total = 0.0
    for v in x:
        try:
            total += math.log(v)
        except ValueError:
            total += v * v
        else:
            total *= 1.5
        finally:
            total += v
    return total


def try_around_a_division(x):
    try:
        return float(x[0]) / (float(x[1]) * 0.0)
    except ZeroDivisionError:
        return x[2] * x[3]


class _Converged(Exception):
    def __init__(self, value):
        super().__init__("converged")
        self.value = 2 * value


def _iterate(y):
    for _ in range(10):
        y = np.cos(y)
        if y > 0.75:
            raise _Converged(y)


def exception_carries_the_result(x):
    try:
        _iterate(x[0])
    except _Converged as done:
        return done.value * x[1]


def _fill_then_fail(out, v):
    out[0] = v * v
    out[7] = v


def writes_before_an_exception_count(x):
    out = np.zeros(2)
    with contextlib.suppress(IndexError):
        _fill_then_fail(out, x[0])
    return out[0] * x[1]


def warnings_become_exceptions(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return np.sum(np.log(x))
        except RuntimeWarning:
            return np.sum(x**3)


def return_inside_errstate(x):
    with np.errstate(invalid="ignore", divide="ignore"):
        for v in x:
            if v < 0:
                return np.sum(np.where(x > 0, np.log(x), v))
    return 0.0


@np.errstate(invalid="ignore")
def _quiet_root(y):
    return np.where(y > 0, np.sqrt(y), 0.0)


def errstate_as_a_decorator(x):
    return np.sum(_quiet_root(x))


def exception_groups(x):
    total = x[0]
    try:
        raise ExceptionGroup("both", [ValueError(x[1] * x[2]), KeyError()])
    except* ValueError as group:
        total = total * group.exceptions[0].args[0]
    except* KeyError:
        total = total + 1
    return total


def handler_is_needed_on_some_passes(x):
    total = 0.0
    for k in range(6):
        stage = x[0]
        try:
            stage = x[1] * k
            total += math.log(x[k % 4]) * stage
            stage = x[2]
        except ValueError:
            total += stage * stage
        else:
            total *= x[3]
    return total + stage


def only_an_unused_value_raises(x):
    try:
        y = x * x
        np.linalg.cholesky(np.diag(x))
    except np.linalg.LinAlgError:
        return np.sum(y * x)
    return np.sum(y)


def write_in_a_try_happens_once(x):
    y, log = x.copy(), []
    for k in range(len(x) + 1):
        try:
            y *= x[0]
            log.append(y[0])
            y[k] += x[1]
        except IndexError:
            y[0] *= x[2]
    return y.sum() + sum(log)
