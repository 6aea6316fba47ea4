"""Floats in records, text, objects and shared buffers are followed or refused, never lost."""

import array
import ctypes
import io
import mmap
import struct
import types

import numpy as np
import pytest
from checking import check

import s2s

P = np.array([0.7, -1.3, 0.4])
MASSES, POINTS = [("id", int), ("m", float)], [("x", float), ("y", float)]
FOLLOWED, REFUSED = [], []


class Point(ctypes.Structure):
    _fields_ = (("x", ctypes.c_double),)


@FOLLOWED.append
def records_from_tuples(p):
    return np.sum(np.array([(k, v) for k, v in enumerate(p)], dtype=MASSES)["m"] ** 2)


@FOLLOWED.append
def one_record(p):
    return np.array((1, p[0]), dtype=MASSES)["m"] * p[1]


@FOLLOWED.append
def record_with_an_array(p):
    return np.array([(1, p)], [("i", int), ("v", float, 3)])["v"].sum()


@FOLLOWED.append
def records_in_rows(p):
    return np.array([[(p[0], p[1])], [(p[2], 1.0)]], POINTS)["x"].prod()


@FOLLOWED.append
def record_assigned(p):
    t = np.zeros(3, MASSES)
    t[1] = (1, p[0])
    return t["m"].sum() * p[1]


@FOLLOWED.append
def field_of_ints_beside_floats(p):
    t = np.zeros(3, MASSES)
    t["m"] = p
    t["id"] = [1, 2, 3]
    return t["m"] @ t["id"]


@FOLLOWED.append
def record_copied(p):
    t = np.zeros(3, MASSES)
    t["m"] = p
    t[0] = t[1]
    return t["m"] @ p


@FOLLOWED.append
def record_overwritten_by_its_own_value(p):
    t = np.zeros(3, MASSES)
    t["m"] = p
    t[0] = (0, 0.7)
    return t["m"] @ p


@FOLLOWED.append
def several_fields(p):
    t = np.zeros(1, POINTS)
    t[["x", "y"]] = (p[0], p[1])
    return t["x"][0] * t["y"][0]


@FOLLOWED.append
def records_from_an_iterator(p):
    return np.fromiter(((1, v) for v in p), MASSES)["m"].prod()


@FOLLOWED.append
def field_of_objects(p):
    t = np.zeros(3, [("o", object), ("k", int)])
    t["o"] = p
    return t["o"][0] * t[1]["o"]


@FOLLOWED.append
def column_of_objects(p):
    t = np.empty((3, 2), object)
    t[:, 1] = p
    return t[0, 1] * t[2, 1]


@FOLLOWED.append
def array_held_as_an_object(p):
    t = np.empty(2, object)
    t[0] = p
    t[1] = p[0]
    return t[0].sum() * t[1]


@FOLLOWED.append
def objects_under_a_mask(p):
    t = np.zeros(3, object)
    t[p > 0] = p[p > 0]
    return t[0] * t[2]


@FOLLOWED.append
def copied_to_objects(p):
    t = np.empty(3, object)
    np.copyto(t, p)
    return t[0] * t[1]


@FOLLOWED.append
def objects_to_a_list(p):
    t = np.empty(4, object)
    u = t[1:]
    u[:] = p
    return np.array(t[1:].tolist()).prod()


@REFUSED.append
def field_of_objects_converted(p):
    t = np.zeros(1, [("o", object), ("k", int)])
    t["o"][0] = p[0]
    return t.astype(POINTS)["x"][0] * p[1]


@REFUSED.append
def arrays_taken_apart(p):
    t = np.empty((2, 3), object)
    t[:] = [p, 2 * p]
    return t[0, 1] * t[1, 2]


@REFUSED.append
def labels_beside_floats(p):
    return np.prod(np.array([["w", p[0]], ["h", p[1]]])[:, 1].astype(float))


@REFUSED.append
def item_of_text(p):
    return float(p.astype(str)[0]) * p[1]


@REFUSED.append
def item_of_bytes(p):
    return float(p.astype("S30")[0]) * p[1]


@REFUSED.append
def stored_as_text(p):
    t = np.zeros(3, "U30")
    t[0] = p[0]
    return float(t[0]) * p[1]


@REFUSED.append
def loop_over_text(p):
    return sum(float(s) for s in p.astype(str)) * p[0]


@REFUSED.append
def item_of_raw_bytes(p):
    return np.frombuffer((p * 1).view("V8")[0].tobytes())[0] * p[1]


@REFUSED.append
def two_arrays_over_a_bytearray(p):
    m = bytearray(24)
    np.frombuffer(m)[:] = p**2
    return np.frombuffer(m).sum()


@REFUSED.append
def constant_written_under_another_name(p):
    m = bytearray(24)
    a = np.frombuffer(m)
    b = np.frombuffer(m, offset=8)
    a[:] = p**2
    b[0] = 1.69
    return a.sum() + b[1]


@REFUSED.append
def buffer_unpacked(p):
    m = bytearray(24)
    np.frombuffer(m)[:] = p**2
    return struct.unpack("3d", m)[0] * p[1]


@REFUSED.append
def buffer_packed(p):
    m = bytearray(8)
    a = np.frombuffer(m)
    struct.pack_into("d", m, 0, p[0])
    return a[0] * p[1]


@REFUSED.append
def buffer_cleared(p):
    m = bytearray(24)
    a = np.frombuffer(m)
    a[:] = p
    m[:8] = bytes(8)
    return a @ p


@REFUSED.append
def buffer_extended(p):
    m = bytearray()
    m += p.tobytes()
    return np.frombuffer(m) @ p


@REFUSED.append
def memoryview_written(p):
    b = bytearray(24)
    m = memoryview(b).cast("d")
    m[0] = p[0]
    return np.frombuffer(b) @ p


@REFUSED.append
def memoryview_read(p):
    b = bytearray(24)
    m = memoryview(b).cast("d")
    np.frombuffer(b)[:] = p
    return m[0] * p[1]


@REFUSED.append
def item_of_an_array_array(p):
    a = array.array("d", [0, 0, 0])
    np.asarray(a)[:] = p
    return a[0] * p[1]


@REFUSED.append
def loop_over_an_array_array(p):
    a = array.array("d", [0, 0, 0])
    np.frombuffer(a)[:] = p
    return sum(a) * p[1]


@REFUSED.append
def array_array_written(p):
    a = array.array("d", [0, 0, 0])
    v = np.frombuffer(a)
    a[0] = p[0]
    return v @ p


@REFUSED.append
def mapped_memory(p):
    m = mmap.mmap(-1, 24)
    np.frombuffer(m)[:] = p
    return np.frombuffer(m) @ p


@REFUSED.append
def mapped_memory_written(p):
    m = mmap.mmap(-1, 24)
    a = np.frombuffer(m)
    m.write(p.tobytes())
    return a @ p


@REFUSED.append
def buffer_of_a_stream(p):
    b = io.BytesIO(bytes(24))
    np.frombuffer(b.getbuffer())[:] = p
    return np.frombuffer(b.getvalue()) @ p


@REFUSED.append
def ctypes_array(p):
    c = (ctypes.c_double * 3)()
    np.ctypeslib.as_array(c)[:] = p
    return c[0] * p[1]


@REFUSED.append
def array_over_ctypes_over_an_array(p):
    a = np.zeros(3)
    c = (ctypes.c_double * 3).from_buffer(a)
    b = np.frombuffer(c)
    a[:] = p
    return b @ p


@REFUSED.append
def ctypes_pointer(p):
    a = np.zeros(3)
    c = a.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    a[:] = p
    return c[0] * p[1]


@REFUSED.append
def ctypes_field(p):
    c = Point()
    c.x = p[0]
    return c.x * p[1]


@REFUSED.append
def view_by_dlpack(p):
    a = np.zeros(3)
    b = np.from_dlpack(a)
    a[:] = p
    return b @ p


@FOLLOWED.append
def one_array_over_a_buffer(p):
    a = np.frombuffer(bytearray(24))
    a[:] = p
    return a[1:] @ p[1:]


@pytest.mark.parametrize("f", FOLLOWED)
def test_followed(f):
    check(f, P, switches=())


@pytest.mark.parametrize("f", REFUSED)
def test_refused(f):
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(f)(P)
    with pytest.raises(s2s.UnsupportedError):
        s2s.jvp(f, (P,), (P,))


@pytest.mark.parametrize("read", [np.fromfile, lambda path: np.asarray(np.memmap(path, float))])
def test_a_mapped_file_that_is_read_again_is_refused(tmp_path, read):
    def f(p, is_read_again):
        mapped = np.memmap(tmp_path / "data", float, "w+", shape=3)
        mapped[:] = p
        mapped.flush()
        return (read(tmp_path / "data") if is_read_again else np.asarray(mapped)) @ p

    np.testing.assert_allclose(s2s.grad(f)(P, False), 2 * P)
    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(f)(P, True)


def test_numpy_may_rearrange_an_array_of_objects():
    def last(x):
        return np.roll(np.array([types.SimpleNamespace(mass=m) for m in x]), 1)[0].mass

    assert s2s.grad(last)(P).tolist() == [0, 0, 1]


def test_an_array_over_a_copied_interface_is_refused():
    def f(x):
        doubled = 2 * x
        twin = types.SimpleNamespace(__array_interface__=doubled.__array_interface__)
        return np.asarray(twin) @ x

    with pytest.raises(s2s.UnsupportedError, match="shared buffer"):
        s2s.grad(f)(P)


def test_fields_of_records_by_attribute_and_a_column_of_objects():
    def f(x):
        bodies = np.ones(3, MASSES).view(np.recarray)
        for body, factor in zip(bodies, x, strict=True):
            body.m *= factor
        return bodies.m @ x + np.array([["first", x[0]]], object)[:, 1].astype(float).sum()

    np.testing.assert_allclose(s2s.grad(f)(P), 2 * P + [1, 0, 0])


def test_records_are_picked_and_listed():
    def f(x):
        bodies = np.zeros(3, MASSES)
        bodies["m"] = x
        return np.sum(bodies[bodies["m"] > 0]["m"]) + bodies.tolist()[1][1] * bodies[0].item()[1]

    np.testing.assert_allclose(s2s.grad(f)(P), [1 + P[1], P[0], 1])


@pytest.mark.parametrize("store", [np.ndarray.fill, lambda r, pair: setattr(r, "flat", pair)])
def test_a_tuple_is_one_record(store):
    def f(x):
        points = np.zeros(2, POINTS)
        store(points, (x[0], x[1]))
        return points["y"].sum()

    assert s2s.grad(f)(P).tolist() == [0, 2, 0]


@pytest.mark.parametrize("store", [np.put, np.place, np.putmask])
def test_a_tuple_that_is_spread_over_records_is_refused(store):
    def f(x):
        points = np.zeros(2, POINTS)
        store(points, [1, 0], (x[0], x[1]))
        return points["y"].sum()

    with pytest.raises(s2s.UnsupportedError, match="records of tuples"):
        s2s.grad(f)(P)
