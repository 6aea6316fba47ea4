import numpy as np
from scipy import ndimage

from s2s.runtime import convolution
from samples import complex_normal, normal, sample, uniform

X, KERNEL, LINE, POINTS = normal(5, 6), normal(3, 4), normal(7), uniform(-7, 12, 2, 20)
LABELS = np.arange(6) // 2
FIRST = {"second": False, "single": False}
MODES = ["constant", "nearest", "mirror", "reflect", "wrap", "grid-constant", "grid-wrap"]
SAMPLES = [
    *sample([ndimage.correlate, ndimage.convolve], X, KERNEL, None, "constant", 0.3, **FIRST),
    *sample([ndimage.correlate1d, ndimage.convolve1d], X, KERNEL[0], 0, origin=1, **FIRST),
    *sample(ndimage.gaussian_filter, X, (0.7, 1.3), mode="wrap", second=False),
    *sample(ndimage.gaussian_filter1d, X, 0.7, order=2, **FIRST),
    *sample([ndimage.gaussian_laplace, ndimage.gaussian_gradient_magnitude], LINE, 0.7, **FIRST),
    *sample([ndimage.uniform_filter, ndimage.uniform_filter1d], X, 4, mode="mirror", **FIRST),
    *sample([ndimage.sobel, ndimage.prewitt, ndimage.laplace], X, mode="nearest", **FIRST),
    *sample([ndimage.maximum_filter, ndimage.minimum_filter, ndimage.median_filter], X, 3, **FIRST),
    *sample([ndimage.maximum_filter1d, ndimage.minimum_filter1d], X, 2, 0, **FIRST),
    *sample([ndimage.rank_filter, ndimage.percentile_filter], X, 3, (2, 3), **FIRST),
    *sample([ndimage.grey_dilation, ndimage.grey_erosion], X, structure=KERNEL, **FIRST),
    *sample([ndimage.grey_opening, ndimage.grey_closing], LINE, 2, **FIRST),
    *sample(ndimage.generic_filter, LINE, via=lambda f, x: f(x, np.std, 3), **FIRST),
    *sample(convolution.spline_coefficients, normal(50, 2), 3, 0, "mirror", False, **FIRST),
    *sample([ndimage.spline_filter, ndimage.spline_filter1d], X, mode="reflect", **FIRST),
    *sample(ndimage.map_coordinates, LINE, uniform(0, 6, 1, 4), order=2),
    *(
        found
        for k, mode in enumerate(MODES)
        for found in sample(
            ndimage.map_coordinates, LINE, POINTS[:1], None, (2, 3, 1, 0)[k % 4], mode, 0.3, **FIRST
        )
    ),
    *sample([ndimage.shift, ndimage.zoom], LINE, 1.3, **FIRST),
    *sample(
        ndimage.affine_transform, X, np.eye(2, 3) + 0.2 * normal(2, 3, seed=1), order=1, **FIRST
    ),
    *sample(ndimage.rotate, X, 21.3, order=1, **FIRST),
    *sample([ndimage.fourier_shift, ndimage.fourier_gaussian], complex_normal(3, 4), 0.7, **FIRST),
    *sample([ndimage.sum_labels, ndimage.mean, ndimage.variance], X, LABELS, [2, 0], **FIRST),
    *sample([ndimage.standard_deviation, ndimage.center_of_mass], X + 3, LABELS, **FIRST),
]
