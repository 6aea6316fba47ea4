"""Masked arrays, matrices, records and other arrays that are not plain."""

import numpy as np
import pytest
from checking import check
from numpy import ma
from numpy.testing import assert_allclose
from samples import normal

import s2s

V = normal(6)
DATA = ma.masked_invalid([1.0, np.nan, 3.0, 0.5, np.nan, 2.0])
PARTICLE = [("x", float, 2), ("id", int), ("mass", float)]


class Tagged(np.ndarray):
    pass


class Doubling(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [np.asarray(a) for a in inputs]
        return 2.0 * super().__array_ufunc__(ufunc, method, *plain, **options)


def masked_residuals(v):
    return np.mean((v - DATA) ** 2) + np.exp(v * DATA).std() + ma.median(DATA / v)


def outside_the_domain(v):
    return ma.sqrt(v).filled(0.0), np.log(ma.array(v)).sum()


def written_through_a_mask(v):
    whole = v * v
    a = ma.array(whole, mask=DATA.mask.copy())
    a[0], a[2] = v[3], ma.masked
    a *= v
    return whole, ma.concatenate([a, v]).compressed()


def matrices(v):
    m = np.asmatrix(v.reshape(2, 3))
    return ((m * m.T).I * m).A


def data_only(v):
    return np.asarray(np.linalg.norm(np.sin(v.view(Tagged))[[0, 2]] * 2.0) + v)


def overridden_ufuncs(v):
    return np.sin(v.view(Doubling)) + v * np.ones(6).view(Doubling)


def records(v):
    particles = np.zeros(3, PARTICLE)
    first = particles[0]
    particles["id"], particles["x"] = [2, 0, 1], v.reshape(3, 2)
    particles["mass"] += v[:3] ** 2
    particles[1]["mass"] = 3.0
    return first["mass"] * sum(x * mass for x, _, mass in particles)


def resumed_flat(v):
    entries = v.reshape(2, 3).T.flat
    return next(entries) * np.array([x * x for x in entries]), entries[[1, 4]], entries.copy()


def idle_keywords(v):
    buffer = np.zeros(12, like=v)
    np.concatenate([v, np.array(v * v, subok=True)], 0, buffer)
    return np.sort(buffer, order=None), np.asarray(v, device="cpu").astype(float, order="F")


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:the matrix subclass")
@pytest.mark.parametrize(
    "f",
    [
        *(masked_residuals, outside_the_domain, written_through_a_mask, matrices, data_only),
        *(overridden_ufuncs, records, resumed_flat, idle_keywords),
    ],
)
def test_derivatives(f):
    check(f, V, second=f in (outside_the_domain, data_only), switches=())


def test_a_memory_map_is_data(tmp_path):
    mapped = np.memmap(tmp_path / "data", float, "w+", shape=6)
    mapped[:] = V
    assert_allclose(s2s.grad(lambda v: np.sum(mapped * v) + mapped @ v)(V), 2 * V)


def test_a_masked_result_has_a_plain_derivative():
    value, tangent = s2s.jvp(lambda v: DATA * v, (V,), (np.ones(6),))
    assert (value.mask == DATA.mask).all()
    assert_allclose(tangent, DATA.filled(0.0))


def test_a_masked_part_of_a_result_is_not_dropped():
    with pytest.raises(TypeError, match="holds a MaskedArray"):
        s2s.jvp(lambda v: (v, DATA * v), (V,), (V,))


def test_stop_gradient():
    gradient = s2s.grad(lambda v: (s2s.stop_gradient(DATA * v) * v).sum())(V)
    assert_allclose(gradient, (DATA * V).filled(0.0))


def test_records_that_a_mask_copies():
    def first_mass(v):
        particles = np.zeros(6, PARTICLE)
        particles["mass"] = v
        return particles[v > 0][0]["mass"]

    assert s2s.grad(first_mass)(V).tolist() == np.eye(6)[np.argmax(V > 0)].tolist()


def test_a_field_of_records_is_set_by_attribute():
    def f(x):
        bodies = np.zeros(2, [("mass", float), ("charge", float)]).view(np.recarray)
        bodies.mass = x
        return bodies[bodies.mass > 0]["mass"] @ x

    assert s2s.grad(f)(np.array([1.0, 2.0])).tolist() == [2.0, 4.0]


class Lengths(np.ndarray):
    """Like a quantity with a unit, it takes NumPy's calls over and bars some methods."""

    def __array_finalize__(self, other):
        super().__array_finalize__(other)
        self.unit = getattr(other, "unit", "m")

    def __setattr__(self, name, value):
        super().__setattr__(name, value)

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [np.asarray(a) * (0.01 if getattr(a, "unit", "") == "cm" else 1) for a in inputs]
        options.pop("out", None)
        return np.asarray(getattr(ufunc, method)(*plain, **options)).view(Lengths)

    def __array_function__(self, function, classes, args, options):
        if function is np.array_equal:
            raise TypeError("lengths are compared with a tolerance")
        return super().__array_function__(function, classes, args, options)

    def tobytes(self):
        raise NotImplementedError


def centimetres(number):
    length = np.array(number).view(Lengths)
    length.unit = "cm"
    return length


def in_slots(lengths):
    slots = np.empty(2, object)
    slots[:] = [lengths[:1], lengths[1:]]
    return slots[1] * slots[0]


@pytest.mark.parametrize(
    "f",
    [
        lambda a: a.view(Lengths) * a,
        lambda a: np.clip(a, centimetres(-50.0), centimetres(50.0)),
        lambda a: np.linspace(a[:1], a[1:2], 4),
        lambda a: np.delete(a, 1),
        lambda a: np.broadcast_arrays(a[:1], a, subok=True)[0] * a,
        lambda a: np.diff(a, 1, -1, np._NoValue, np._NoValue),
        in_slots,
    ],
)
def test_a_subclass_that_takes_everything_over(f):
    check(lambda v: np.asarray(f((v * 1).view(Lengths))) ** 2, V)


@pytest.mark.parametrize(
    "f",
    [
        lambda v: np.diff(v, 1, -1, np._NoValue, 2.0),
        lambda v: np.std(v, mean=np._NoValue, correction=np._NoValue),
        lambda v: np.clip(v, np._NoValue, np._NoValue, min=0.1),
    ],
)
def test_a_wrapper_may_pass_numpys_mark_for_no_value_on(f):
    check(f, V)


def test_a_call_that_overwrites_a_subclass_acts_once():
    fft = pytest.importorskip("scipy.fft")

    def f(v):
        return np.abs(np.asarray(fft.fft((v + 0j).view(Tagged), overwrite_x=True))) ** 2

    check(f, V)


def test_einsum_reads_the_entries_of_a_subclass():
    check(lambda v: np.asarray(np.einsum("i,j", v.view(Lengths), v, optimize="optimal")), V)


class Wrapping(np.ndarray):
    def __array_wrap__(self, result, context=None, is_scalar=False):
        return (np.asarray(result) * 2).view(Wrapping)


def test_a_hook_that_changes_what_it_wraps():
    check(lambda v: np.asarray(np.linspace(v[:1].view(Wrapping), v[1:2], 4)) ** 2, V)
    with pytest.raises(s2s.UnsupportedError, match="taken over"):
        s2s.grad(lambda v: np.asarray(np.clip(a := (v * 1).view(Wrapping), 0, 1, out=a)).sum())(V)
