"""Routes by which a value leaves the compiler's sight. Each is followed or refused."""

import array
import asyncio
import concurrent.futures
import contextvars
import csv
import ctypes
import decimal
import fractions
import io
import json
import math
import multiprocessing.pool
import os
import pickle
import queue
import struct
import sys
import tempfile
import threading

import numpy as np
import pytest

SCALE = 1.0
_LOCAL = threading.local()
_VARIABLE = contextvars.ContextVar("scale")


def _square(t):
    return t * t


def pool_of_threads_maps(x):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return sum(pool.map(_square, x)) + x[0]


def pool_of_threads_runs_a_closure(x):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: x @ x).result() + x[0]


def thread_writes_its_result(x):
    out = np.zeros(1)

    def work():
        out[0] = x @ x

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return out[0] + x[0]


def worker_thread_is_fed_by_a_queue(x):
    jobs, results = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: results.put(jobs.get() ** 2)).start()
    jobs.put(x[1])
    return results.get() + x[0]


def coroutine_is_run(x):
    async def work():
        return x @ x

    return asyncio.run(work()) + x[0]


def saved_to_a_file(x):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "state.npy")
        np.save(path, x * x)
        return np.load(path).sum() + x[0]


def saved_as_text(x):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "state.txt")
        np.savetxt(path, x * x)
        return np.loadtxt(path).sum() + x[0]


def written_to_a_file(x):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "state.txt")
        with open(path, "w") as file:
            file.write(f"{x[1]}\n")
        with open(path) as file:
            return float(file.read()) * x[0]


def saved_to_memory(x):
    buffer = io.BytesIO()
    np.save(buffer, x * x)
    buffer.seek(0)
    return np.load(buffer).sum() + x[0]


def printed_to_memory(x):
    text = io.StringIO()
    print(x[1], file=text)
    return float(text.getvalue()) * x[0]


def through_json(x):
    return json.loads(json.dumps({"v": list(x)}))["v"][1] * x[0]


def through_a_format(x):
    return float(f"{x[1]:.17g}") * x[0]


def through_a_percent_format(x):
    return float("%.17g" % x[1]) * x[0]


def through_split_text(x):
    return np.array(" ".join(map(str, x)).split(), dtype=float) @ x


def through_characters(x):
    text = ""
    for character in repr(float(x[1])):
        text += character
    return float(text) * x[0]


def through_evaluated_text(x):
    return eval(f"{x[1]} * 2") * x[0]


def through_a_fraction(x):
    return float(fractions.Fraction(x[1]) ** 2) * x[0]


def through_a_decimal(x):
    return float(decimal.Decimal(x[1]) * 2) * x[0]


def through_a_ratio(x):
    top, bottom = x[1].as_integer_ratio()
    return top / bottom * x[0]


def through_an_exponent(x):
    return math.ldexp(*math.frexp(x[1])) * x[0]


def through_a_typed_array(x):
    values = array.array("d", [0.0])
    values[0] = x[1]
    values.append(x[2])
    return sum(values) * x[0]


def through_ctypes(x):
    return ctypes.c_double(x[1]).value * x[0]


def through_a_pointer(x):
    y = np.zeros(4)
    ctypes.memmove(y.ctypes.data, x.ctypes.data, x.nbytes)
    return y @ x


def through_a_memory_view(x):
    return x.data[1] * memoryview(x).tolist()[0]


def through_a_buffer(x):
    raw = bytearray(8)
    struct.pack_into("d", raw, 0, x[1])
    return np.frombuffer(raw)[0] * x[0]


def through_a_structured_array(x):
    records = np.zeros(2, dtype=[("mass", float), ("count", int)])
    records["mass"] = x[:2]
    return records["mass"] @ x[2:]


def through_a_record(x):
    records = np.zeros(2, dtype=[("mass", float), ("speed", float)])
    records[0] = (x[0], x[1])
    return records[0]["mass"] * records["speed"][0] + x[2]


def through_arithmetic_on_objects(x):
    cells = np.array([x[0], x[1]], dtype=object)
    return (cells * cells).sum() + x[2]


def through_a_python_ufunc(x):
    return np.frompyfunc(lambda t: t * x[0], 1, 1)(np.arange(3.0)).sum() + x[2]


def through_a_numpy_iterator(x):
    y = np.ones(4)
    with np.nditer([x, y], op_flags=[["readonly"], ["readwrite"]]) as entries:
        for a, b in entries:
            b[...] = a * a
    return y @ x


def through_strides(x):
    return np.sum(np.lib.stride_tricks.as_strided(x, (3, 2), (8, 8)) ** 2)


def through_a_resized_array(x):
    y = x * x
    y.resize(6, refcheck=False)
    return y.sum() + x[0]


def through_swapped_bytes(x):
    return x.astype(">f8") @ x


def through_a_subclass_of_array(x):
    class Tagged(np.ndarray):
        pass

    return float((x.view(Tagged) * 2).sum()) * x[0]


def _scaled(t):
    return SCALE * t


def through_a_global(x):
    global SCALE
    SCALE = x[0]
    return _scaled(x[1])


def through_an_attribute_of_the_module(x):
    sys.modules[__name__].SCALE = x[0] * x[2]
    return _scaled(x[1])


def through_a_global_in_a_callback(x):
    global SCALE
    SCALE = x[0]
    return np.vectorize(_scaled)(np.arange(3.0)).sum() + x[1]


class _Config:
    rate = 1.0


def through_an_attribute_of_a_class(x):
    _Config.rate = x[0] ** 2
    return _Config().rate * x[1]


def through_thread_storage(x):
    _LOCAL.rate = x[0] ** 2
    return _LOCAL.rate * x[1]


def through_a_context_variable(x):
    _VARIABLE.set(x[0] ** 2)
    return _VARIABLE.get() * x[1]


def through_the_environment(x):
    os.environ["S2S_TEST_RATE"] = str(x[0])
    return float(os.environ.pop("S2S_TEST_RATE")) * x[1]


def through_exec(x):
    scope = {"x": x}
    exec("y = x @ x", scope)
    return scope["y"] + x[0]


def through_a_function_without_source(x):
    return eval("lambda t: t * t if t else t")(x[1]) + x[0]


def through_a_simple_queue(x):
    waiting = queue.SimpleQueue()
    waiting.put(x[0] * x[1])
    return waiting.get() * x[2]


def through_a_random_scale(x):
    return np.random.default_rng(0).normal(x[0], x[3]) * x[1]


def through_a_finalizer(x):
    found = []

    class Temporary:
        def __del__(self):
            found.append(x[0] * x[1])

    Temporary()
    return found[0] + x[2]


def through_a_slice_object(x):
    span = slice(x[0], x[1] ** 2)
    return span.start * span.stop


def through_a_sliced_text(x):
    return float(("a" + str(x[1]))[1:]) * x[0]


def through_an_iterator_over_an_array(x):
    return x.__iter__().__next__() * x[1]


def through_methods_of_a_float(x):
    t = float(x[0])
    return t.__mul__(t).real * t.conjugate()


def through_a_copy_into_a_constant(x):
    y = np.zeros(4)
    np.copyto(y, x)
    np.put(y, [0], x[1] ** 2)
    return y @ y


def through_a_hashed_key(x):
    cache = {}
    for v in (x[0], x[0] + 0.0):
        if v not in cache:
            cache[v] = np.sin(v)
    return cache[v] * x[1]


def through_a_rounded_key(x):
    cache = {round(float(x[0]), 1): x[1] ** 2}
    return cache[0.7] * x[2]


def through_a_cache_that_compares_arguments(x):
    last = {"x": x.copy(), "value": float(x @ x)}
    return last["value"] if np.array_equal(last["x"], x) else 0.0


def through_a_compiled_class(x):
    spatial = pytest.importorskip("scipy.spatial")
    return spatial.Voronoi(np.array([x[:2], x[2:], x[1:3]])).vertices.sum()


def through_a_temporary_file(x):
    with tempfile.TemporaryFile() as file:
        pickle.dump(x * x, file)
        file.seek(0)
        return pickle.load(file) @ x


def beside_a_log_file(x):
    with tempfile.TemporaryDirectory() as folder:
        np.save(os.path.join(folder, "data"), np.arange(4.0))
        with open(os.path.join(folder, "log.txt"), "a") as log:
            print(x @ x, file=log)
            log.write(f"{x[0]}\n")
        np.save(os.path.join(folder, "state"), x)
        return np.load(os.path.join(folder, "data.npy")) @ np.sin(x)


def through_an_array_of_objects(x):
    cells = np.empty(2, object)
    cells[0], cells[1] = x[0], x[1] ** 2
    return cells.astype(float).sum()


def written_as_a_table(x):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "state.csv")
        with open(path, "w") as file:
            csv.writer(file).writerow(x * x)
        return np.loadtxt(path, delimiter=",").sum() + x[0]


def pool_of_workers(x):
    with multiprocessing.pool.ThreadPool(1) as pool:
        return sum(pool.map(_square, x)) + x[0]


def through_a_reflected_operator(x):
    return float(2 * decimal.Decimal(float(x[0]))) + x[1]


def through_a_slice_of_a_typed_array(x):
    return array.array("d", [x[0], x[1]])[:1][0] + x[2]


def through_a_typed_array_in_reverse(x):
    return next(reversed(array.array("d", [x[0], x[1]]))) + x[2]
