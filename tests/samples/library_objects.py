"""Rules that let SciPy's, scikit-learn's and statsmodels' own source through."""

import numpy as np
from scipy import optimize, spatial, stats
from scipy._lib import _array_api
from scipy.spatial import transform
from scipy.stats import _multivariate
from sklearn import metrics, svm
from sklearn.svm._base import BaseLibSVM
from sklearn.utils import _array_api as sklearn_api
from sklearn.utils import validation
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from s2s.rules.registry import optional
from samples import normal, positive_definite, sample, uniform

X, A, B, SERIES = normal(3), normal(9, 3), normal(2, 3), normal(12)
FIRST = {"single": False, "second": False, "static": None}
SECOND = {**FIRST, "second": True}
LAYER, PROMOTE = optional(_array_api, "np_compat"), optional(_array_api, "xp_promote")
IN_PYTHON, COMPILED = optional(transform, "_rotation_xp"), optional(transform, "_rotation_cy")
LAYERS = [LAYER, optional(sklearn_api, "np_compat")]
GAPPY = SARIMAX(np.where(np.arange(12) == 5, np.nan, SERIES), order=(1, 0, 1))
ARMA = np.array([0.3, 0.2, 1.1])


def through(function):
    """Reach a rule by way of a public function."""
    return lambda _, *args: function(*args)


def there_and_back(_, rotvec):
    return (transform.Rotation.from_rotvec(X) * transform.Rotation.from_rotvec(rotvec)).as_rotvec()


def broadcasting(promote, *args):
    return promote(*args, broadcast=True, xp=LAYER)


def nearest(tree_class):
    return lambda _, data, points: tree_class(data).query(points, 2)[0]


def student(_, shape):
    return stats.multivariate_t.logpdf(B, X, (shape + shape.T) / 2, df=4)


def inverse_wishart(_, x, df, scale):
    return stats.invwishart.logpdf(x @ x.T, df, scale @ scale.T)


SAMPLES = [
    *sample(PROMOTE, X, via=through(optimize.rosen)),
    *sample(PROMOTE, X, 2, B, via=broadcasting, **FIRST),
    *sample(
        optional(_array_api, "xp_result_type"),
        X,
        via=lambda f, x: x.astype(f(x, xp=LAYER)),
        **FIRST,
    ),
    *sample([optional(layer, "asarray") for layer in LAYERS], [0.3, 1.2], **FIRST),
    *sample([optional(layer, "clip") for layer in LAYERS], X, -0.5, 0.5, **FIRST),
    *sample(validation.check_array, B, order="F", **SECOND),
    *sample(validation.check_array, [[0.3, 1.2]], **FIRST),
    *sample(validation.check_consistent_length, X, X**2, via=through(metrics.r2_score), **FIRST),
    *sample(metrics.pairwise.additive_chi2_kernel, np.abs(A), np.abs(B), **FIRST),
    *sample(metrics.pairwise.haversine_distances, uniform(-1, 1, 3, 2), **FIRST),
    *sample(BaseLibSVM._dense_predict, B, via=through(svm.SVR().fit(A, A[:, 0]).predict), **FIRST),
    *sample(
        BaseLibSVM._dense_decision_function,
        B,
        via=through(svm.SVC(kernel="poly").fit(A, np.arange(9) % 3).decision_function),
        **FIRST,
    ),
    *sample(KalmanFilter.loglike, ARMA, via=through(GAPPY.loglike), **FIRST),
    *sample(KalmanFilter.loglikeobs, ARMA, via=through(GAPPY.loglikeobs), **FIRST),
    *sample(spatial.KDTree.__init__, A, B, via=nearest(spatial.KDTree), **FIRST),
    *sample([spatial.cKDTree, spatial.KDTree.query], A, B, via=nearest(spatial.cKDTree), **FIRST),
    *sample(spatial.distance.directed_hausdorff, A, B, **FIRST),
    *sample(optional(IN_PYTHON, "from_rotvec"), np.stack([X, 0 * X]), **SECOND),
    *sample(optional(IN_PYTHON, "as_rotvec"), np.array([[0, 0, 0, 1.0], [1, 2, 2, -4]]), **SECOND),
    *sample(optional(COMPILED, "compose_quat"), B, via=there_and_back, **FIRST),
    *sample(_multivariate._PSD.__init__, np.eye(3), via=student, **FIRST),
    *sample(
        _multivariate.invwishart_gen._logpdf,
        *(positive_definite(3, 3), 5.5, positive_definite(3, 3, seed=1)),
        via=inverse_wishart,
        **FIRST,
    ),
]
