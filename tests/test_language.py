"""Every public function under `programs/`, compiled whole and with dynamic calls only.

With `S2S_THOROUGH=1` all of them are checked unoptimised and at second order; else one in eight.
"""

import collections
import inspect
import math

import numpy as np
import pytest
from checking import check, close, compiler, is_static, is_thorough
from programs import (
    aliasing,
    classes,
    containers,
    control,
    empty_lists,
    escapes,
    exceptions,
    functions,
    habits,
    protocols,
)

import s2s
from s2s.dynamic.level import Level

X = np.array([0.7, -0.4, 1.3, 2.1])
REFUSED = {
    "cache_is_filled_by_printing": "print",
    "coroutine_is_run": "work",
    "pool_of_workers": "Pool.map",
    "printed_to_memory": "print",
    "saved_as_text": "savetxt",
    "saved_to_a_file": "save",
    "saved_to_memory": "save",
    "stream_from_outside_reads_a_varying_value": "an iterator",
    "thread_writes_its_result": "Thread.start",
    "through_a_buffer": "pack_into",
    "through_a_compiled_class": "Voronoi",
    "through_a_decimal": "Decimal",
    "through_a_finalizer": "__del__",
    "through_a_format": "format",
    "through_a_fraction": "as_integer_ratio",
    "through_a_function_without_source": "lambda",
    "through_a_memory_view": "memoryview",
    "through_a_percent_format": "mod",
    "through_a_pointer": "ctypes.data",
    "through_a_python_ufunc": "frompyfunc",
    "through_a_ratio": "as_integer_ratio",
    "through_a_reflected_operator": "Decimal",
    "through_a_slice_of_a_typed_array": "array",
    "through_a_typed_array_in_reverse": "array",
    "through_a_resized_array": "resize",
    "through_a_simple_queue": "SimpleQueue",
    "through_a_sliced_text": "str",
    "through_a_temporary_file": "dump",
    "through_a_typed_array": "array",
    "through_characters": "an iterator",
    "through_ctypes": "c_double",
    "through_evaluated_text": "format",
    "through_json": "dumps",
    "through_split_text": "str",
    "through_the_environment": "str",
    "worker_thread_is_fed_by_a_queue": "Queue.put",
    "written_as_a_table": "writerow",
    "written_to_a_file": "write",
}
"""What each refusal must name."""
MODULES = (
    aliasing,
    classes,
    containers,
    control,
    empty_lists,
    escapes,
    exceptions,
    functions,
    habits,
    protocols,
)
PROGRAMS = {
    name: f
    for module in MODULES
    for name, f in vars(module).items()
    if inspect.isfunction(f) and not name.startswith("_")
}


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in REFUSED])
def test_derivative(name):
    is_slow = is_thorough(name)
    switches = [{"specialize": False}] + [{"optimize": False}] * is_slow
    check(PROGRAMS[name], X, second=is_slow, switches=switches)


@pytest.mark.parametrize("name", REFUSED)
def test_refusal(name):
    f, message = PROGRAMS[name], f"^no derivative is known for .*{REFUSED[name]}"
    with compiler(specialize=False), pytest.raises(s2s.UnsupportedError, match=message):
        s2s.grad(f)(X.copy())
    if name != "cache_is_filled_by_printing":  # compiled whole, it prints a copy
        with pytest.raises(s2s.UnsupportedError, match=message):
            s2s.jvp(f, (X.copy(),), (X,))


@pytest.mark.parametrize(
    "f",
    [
        classes.overloaded_operators,
        classes.object_replaced_on_each_pass,
        containers.tapped_line,
        containers.four_nested_ranges,
        containers.history_feeds_back,
        containers.queue_of_varying_length,
        containers.totals_in_a_defaultdict,
        containers.list_of_tuples,
        containers.list_of_tuples_grows_in_a_while,
        containers.path_of_named_tuples,
        containers.stack_of_intervals,
        containers.rows_hold_labels,
        empty_lists.some_arrays_make_a_matrix,
        empty_lists.no_arrays_after_a_write,
        empty_lists.some_ints_after_a_write,
        control.best_so_far,
        control.extreme_of_a_generator,
        control.first_of_an_iterator,
        control.optional_value_has_a_default,
        control.rank_from_a_length,
        functions.two_closures_with_their_own_state,
    ],
)
def test_common_idioms_need_no_dynamic_call(f):
    assert is_static(s2s.grad(f), X)


def careful_steps(x, state):
    for k in range(len(x) * 50):
        try:
            state["level"] += 0.01 * math.log(x[k % 2 * 2])
        except ValueError:
            return np.nan
    return state["level"]


def test_a_try_that_raises_nothing_and_a_write_to_a_dict_are_one_fragment(monkeypatch):
    def f(x):
        return careful_steps(x, {"level": 0.0}) + len(collections.Counter("ab"))

    runs, run = [], Level.run_fragment
    monkeypatch.setattr(Level, "run_fragment", lambda *args: runs.append(1) or run(*args))
    np.testing.assert_allclose(s2s.grad(f)(X), [1 / X[0], 0, 1 / X[2], 0])
    assert len(runs) < 5


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("jacobian", [s2s.jacfwd, s2s.jacrev])
def test_a_jacobian_through_lists_that_may_be_empty(jacobian, backend):
    def f(x):
        large = [v for v in x if v > 5]
        return np.prod(large) * x + np.sum([v * x for v in large], axis=0)

    if backend == "numba":
        pytest.importorskip("numba")
    derivative = jacobian(f, backend=backend)
    close(derivative(np.array([1.0, 2.0])), np.eye(2), 1e-12, "empty")
    close(derivative(np.array([6.0, 2.0])), [[24, 0], [4, 12]], 1e-12, "one item")
