"""Options and data for which `scipy.signal` and `scipy.ndimage` do what a formula would not."""

import numpy as np
import pytest
from checking import check
from samples import normal

import s2s

signal, ndimage = pytest.importorskip("scipy.signal"), pytest.importorskip("scipy.ndimage")

LINE, IMAGE = normal(24), normal(5, 6)

CALLS = {
    "window of negative sum": lambda x: signal.stft(x, window=-np.hanning(8), nperseg=8)[2],
    "callable detrend": lambda x: signal.spectrogram(
        x.reshape(12, 2), nperseg=4, detrend=lambda d: d - d[:1], axis=0
    )[2],
    "count in an array": lambda x: signal.freqz(x[:4], worN=np.array(5))[1],
    "whole Kaiser parameter": lambda x: signal.resample(x, 9, window=5),
    "negative padlen": lambda x: signal.filtfilt([0.5, 0.2], [1.0, 0.3], x, padlen=-1),
    "decimation by FIR": lambda x: signal.decimate(x, 2, ftype="fir", zero_phase=False),
}


@pytest.mark.parametrize("name", CALLS)
def test_options(name):
    check(CALLS[name], LINE, second=False, switches=())


@pytest.mark.parametrize(
    "whole",
    [
        lambda x: ndimage.gaussian_filter(x, 0.8, output=int),
        lambda x: ndimage.uniform_filter(x, 3, np.zeros(x.shape, np.int16)),
        lambda x: ndimage.sobel(x, output=np.int32),
    ],
)
def test_an_image_of_ints_is_rounded_at_each_step(whole):
    gradient = s2s.grad(lambda x: np.sum(x * whole(x)))(10 * IMAGE)
    np.testing.assert_array_equal(gradient, whole(10 * IMAGE))


@pytest.mark.parametrize(
    "choose",
    [
        lambda x: ndimage.median_filter(x, 3),
        lambda x: ndimage.maximum_filter(x, (2, 3)),
        lambda x: ndimage.minimum_filter1d(x, 3, 0),
        lambda x: ndimage.grey_dilation(x, footprint=np.eye(3)),
        lambda x: signal.medfilt2d(x),
    ],
)
def test_rank_filters_choose_as_scipy_does_beside_a_nan(choose):
    x, direction = IMAGE.copy(), normal(5, 6, seed=1)
    x[1, 2] = x[3, 3] = np.nan
    value, tangent = s2s.jvp(choose, (x,), (direction,))
    np.testing.assert_array_equal(value, choose(x))
    slopes = (choose(x + 1e-6 * direction) - value) / 1e-6
    np.testing.assert_allclose(tangent[~np.isnan(value)], slopes[~np.isnan(value)], atol=1e-8)


def test_padding_holds_the_median_in_a_corner_of_zeros():
    assert not s2s.grad(lambda x: signal.medfilt2d(x)[0, 0])(np.zeros((3, 3))).any()


def test_a_mirrored_corner_holds_its_rank_among_ties():
    gradient = s2s.grad(lambda x: ndimage.rank_filter(x, 3, (2, 3))[0, 0])(np.ones((2, 3)))
    np.testing.assert_array_equal(gradient, [[1, 0, 0], [0, 0, 0]])


def test_a_running_mean_does_not_recover_from_a_nan():
    x = np.array([1.0, 2.0, 3.0, np.nan, 5.0, 6.0, 7.0, 8.0])
    value, _ = s2s.jvp(lambda x: ndimage.uniform_filter1d(x, 3), (x,), (np.ones(8),))
    np.testing.assert_allclose(value, ndimage.uniform_filter1d(x, 3))


def test_outputs_before_an_infinite_sample_have_finite_slopes():
    x = np.array([1.0, 2.0, np.inf, 3.0])
    gradient = s2s.grad(lambda b: signal.lfilter(b, [1.0, 0.5], x)[1])(np.ones(2))
    np.testing.assert_allclose(gradient, [1.5, 1.0])


def test_detrend_rejects_a_nan():
    with pytest.raises(ValueError, match="NaN"):
        s2s.grad(lambda x: signal.detrend(x)[0])(np.array([1.0, 2.0, np.nan]))
