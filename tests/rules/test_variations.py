"""A slice of the varied samples. `python tests/variations/run.py` is the whole."""

import math

import numpy as np
import pytest
from checking import check
from variations import judge
from variations.plan import Examiner, named_samples, quietly, variations

import s2s

FAMILIES = ("arrays", "numerics_calculus", "numerics_products", "numerics_statistics")
SLICE = [name for name in named_samples() if name.partition("-")[0] in FAMILIES][::25]
X, TIED = np.array([0.3, -1.2, 0.8]), np.ones(3)


@pytest.mark.parametrize("name", SLICE)
def test_variations_of_a_sample(name):
    examiner = Examiner(name, seed=0)
    with quietly():
        judgements = ((v, examiner.prepared(v)) for v in variations(name, seed=0))
        verdicts = {variation.label: judged() for variation, judged in judgements if judged}
    assert verdicts["as it is"].outcome == "agrees"
    assert {k: v for k, v in verdicts.items() if v.outcome in judge.FINDINGS} == {}


def outcome(function, x, check="both_modes"):
    with quietly():
        comparison = judge.Comparison(function, (x,), 1e-6, np.random.default_rng(0))
        return judge.verdict_of(getattr(comparison, check)).outcome


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e150])
def test_judge_finds_a_slope_that_is_slightly_wrong(scale):
    assert outcome(lambda x: x + 1e-3 * s2s.stop_gradient(x), scale * X) == "silent difference"
    assert outcome(lambda x: x + 1e-3 * x, scale * X) == "agrees"


def test_judge_finds_a_second_derivative_that_is_wrong():
    @s2s.custom_jvp
    def square(x):
        return x * x

    square.defjvp(lambda x, d_x: (x[0] * x[0], 2 * s2s.stop_gradient(x[0]) * d_x[0]))
    assert outcome(square, X) == "agrees"
    assert outcome(square, X, "second_order") == "silent difference"


@pytest.mark.parametrize("function", [np.median, np.sort, np.max, np.floor])
def test_judge_accepts_a_kink_or_a_jump(function):
    assert outcome(lambda x: function(x), TIED) == "agrees"


@pytest.mark.parametrize(
    "knots", [[3.0, 2.0, 1.0, 0.0], [0.0, 2.0, 1.0, 3.0], [0.0, 2.5, 0.5, 2.0, 1.0, 3.0]]
)
def test_interp_follows_numpy_through_unsorted_knots(knots):
    x, values = np.array([-1.0, 0.7, 1.6, 2.2, 4.0]), np.cos(np.arange(len(knots)))
    check(lambda *args: np.interp(*args), x, np.array(knots), values, second=False, switches=())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.roll(x, np.uint32(1)),
        lambda x: np.roll(x, (np.uint8(1), np.uint64(1)), (0, 0)),
        lambda x: np.convolve(x, x[:2], mode=2),
        lambda x: np.correlate(x, x[:2], 1),
        lambda x: np.trapezoid(x, np.outer(x[:2], np.exp(x))),
        lambda x: np.trapezoid(np.outer(x, x), dx=x[:, None]),
        lambda x: np.interp(0.0, [-np.inf, 1.0, 2.0], x),
        lambda x: np.repeat(x, [np.uint64(2), np.uint64(0), np.uint64(1)]),
        lambda x: np.pad(x + [np.nan, 0, 0], (0, 1), "reflect", reflect_type="odd")[1:],
        lambda x: np.take(x, [4, -5], mode=1),
        lambda x: np.add.reduceat(x, [np.uint64(0), np.uint64(2)]),
        lambda x: np.multiply.reduceat(x, [0, 2], (0,)),
        lambda x: np.reshape(np.outer(x, x[:2]), (2, 3), "f"),
        lambda x: np.ravel(np.multiply(x[:, None], x[:2], order="F"), "K"),
        lambda x: np.histogram2d(x, np.float32([1, 2, 4]), 2, density=True),
        lambda x: np.swapaxes(np.outer(x, x[:2]), axis1=0, axis2=1),
        lambda x: np.arange(x[0], 2.0, np.inf),
        lambda x: np.std(x, dtype=complex),
    ],
)
def test_unusual_call(function):
    check(function, X, second=False, switches=())


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_hypot_takes_the_real_part_of_a_complex_number():
    check(lambda z: math.hypot(z[0], z[1]), X * (1 + 0.5j), second=False, switches=())


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.moveaxis(x, 0, 7), np.exceptions.AxisError),
        (lambda x: np.expand_dims(x, (0, 0)), ValueError),
        (lambda x: np.gradient(x, axis=7), np.exceptions.AxisError),
        (lambda x: np.stack([x, x], dtype=int), TypeError),
        (lambda x: np.add.accumulate(np.outer(x, x), None), ValueError),
        (lambda x: np.divide.accumulate(x, dtype=int), TypeError),
        (lambda x: np.cov(x, aweights=0 * x), ZeroDivisionError),
        (lambda x: np.cos(x, dtype=int), TypeError),
        (lambda x: np.random.default_rng(0).random(size=2, out=x * x), ValueError),
        (lambda x: np.random.default_rng(0).uniform(x, np.inf), OverflowError),
        (lambda x: np.delete(x, False), ValueError),
        (lambda x: np.convolve(x, x, "whole"), ValueError),
        (lambda x: np.pad(x, 1, "mean", stat_length=-1), ValueError),
        (lambda x: np.nanmean(x, dtype=int), TypeError),
    ],
)
def test_wrong_call_raises_what_numpy_raises(function, error):
    with pytest.raises(error):
        function(X)
    with pytest.raises(error):
        s2s.jvp(function, (X,), (X,))


MENDED = [
    ("arrays-trim_zeros", "axis=(-1, 0)"),
    ("arrays-partition", "0 with ties"),
    ("arrays_random-shuffle", "0 first row only"),
    ("library_objects-as_rotvec", "times 1e-9"),
    ("library_objects-as_rotvec", "all zero"),
    ("sampled_integrals-trapezoid", "0 constant float32"),
    ("scipy_linalg-lu_factor", "0 stacked"),
    ("scipy_linalg-polar", "0 stacked"),
    ("scipy_linalg-signm", "0 shuffled"),
    ("scipy_linalg-fractional_matrix_power", "1 constant bool"),
    ("special-h2vp", "2 uint64"),
]


@pytest.mark.parametrize(("function", "label"), MENDED)
def test_a_variation_that_once_differed(function, label):
    names = [name for name in named_samples() if name.rpartition("-")[0] == function]
    with quietly():
        found = [(name, v) for name in names for v in variations(name, 0) if v.label == label]
        judgements = [Examiner(name, 0, is_exhaustive=True).prepared(v) for name, v in found]
        outcomes = {judged().outcome for judged in judgements if judged}
    if not outcomes:
        pytest.skip("this release of the library has no such call")
    assert outcomes <= {"agrees", "refused"}
