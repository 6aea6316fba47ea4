"""The private names of SciPy that rules use.

The methods that SciPy documents for subclasses of its distributions, such as `_pdf`, are not
among them. Generated code cannot import this module, so `s2s.runtime` has two more of its own.
"""

from __future__ import annotations

from typing import Any

from s2s.libraries.private_names import Private, field, set_field

# The array API layer

_LAYER = "scipy._lib._array_api"
NUMPY_LAYER = Private(f"{_LAYER}:np_compat")
RESULT_TYPE = Private(f"{_LAYER}:xp_result_type", since=(1, 17))
PROMOTE = Private(f"{_LAYER}:xp_promote", since=(1, 17))
INSPECTORS = [
    Private(f"{_LAYER}:_check_finite"),
    Private(f"{_LAYER}:xp_device", since=(1, 17)),
    Private(f"{_LAYER}:xp_result_device", since=(1, 17)),
]

# Compiled steps of public functions

NEAREST_CODES, CLUSTER_MEANS = (
    Private(f"scipy.cluster.vq._vq_impl:_vq.{name}", f"scipy.cluster._vq:{name}")
    for name in ("vq", "update_cluster_means")
)
PEAK_PROMINENCES = Private("scipy.signal._peak_finding_utils:_peak_prominences")
PEAK_WIDTHS = Private("scipy.signal._peak_finding_utils:_peak_widths")
RIEMANN_ZETA = Private("scipy.special._ufuncs:_riemann_zeta")

# scipy.integrate


def ode_parts(ode: Any) -> tuple[Any, Any]:
    """The integrator of an `ode`, and the state as that holds it."""
    return field(ode, "_integrator"), field(ode, "_y")


def set_ode_state(ode: Any, y: Any) -> None:
    set_field(ode, "_y", y)


# scipy.spatial

ROTATIONS, COMPILED_ROTATIONS, RIGID_MOTIONS, COMPILED_RIGID_MOTIONS = (
    Private(f"scipy.spatial.transform:{name}", since=(1, 17))
    for name in ("_rotation_xp", "_rotation_cy", "_rigid_transform_xp", "_rigid_transform_cy")
)
CANONICAL_QUATERNION = Private(f"{ROTATIONS.paths[0]}._quat_canonical", since=(1, 17))


def set_hull_points(hull: Any, points: Any) -> None:
    set_field(hull, "_points", points)


# scipy.stats

# Before 1.14 these two are in `scipy.stats`, which is slow to import, so that path comes last.
NONCENTRAL_DENSITY = Private("scipy.special._ufuncs:_ncx2_pdf", "scipy.stats._boost:_ncx2_pdf")
BINOMIAL_MASS = Private("scipy.special._ufuncs:_binom_pmf", "scipy.stats._boost:_binom_pdf")
NORMAL_DENSITY = Private("scipy.stats._continuous_distns:_norm_pdf")
NORMAL_LOG_DENSITY = Private("scipy.stats._continuous_distns:_norm_logpdf")
LOG_NORMAL_MASS = Private("scipy.stats._continuous_distns:_log_gauss_mass")
EXTREME_LOG_RATE = Private("scipy.stats._continuous_distns:genextreme_gen._loglogcdf")
DECOMPOSITION = Private("scipy.stats._multivariate:_PSD.__init__")
INVERSE_WISHART = Private("scipy.stats._multivariate:invwishart_gen._logpdf")


def support_test(dist: Any) -> Any:
    return field(dist, "_support_mask")


def has_open_support(dist: Any) -> bool:
    return bool(support_test(dist) == field(dist, "_open_support_mask"))


def takes_moments(dist: Any) -> Any:
    return field(dist, "_stats_has_moments")


def set_generator(frozen: Any, generator: Any) -> None:
    frozen._dist = generator


# scipy.interpolate

QUERY_RESULTS = Private("scipy.interpolate:interp1d._finish_y")


def value_layout(table: Any) -> tuple[Any, Any]:
    """The shape of one value of an `interp1d`, and the axis that it interpolates along."""
    return field(table, "_y_extra_shape"), field(table, "_y_axis")


def holder_of(interpolant: Any) -> Any:
    """Since 1.18, another object has the arrays."""
    return interpolant._delegate_to if hasattr(interpolant, "_delegate_to") else interpolant


def behind_property(interpolant: Any, name: str) -> Any:
    """The array that a property hands out."""
    holder = holder_of(interpolant)
    return field(holder, f"_{name}" if holder is interpolant else name)


def grid_spline(interpolator: Any) -> Any:
    return field(interpolator, "_spline")


def spline_parts(spline: Any) -> Any:
    """The knots, coefficients and degree of a `UnivariateSpline`."""
    return field(spline, "_eval_args")


def fit_state(spline: Any) -> Any:
    return field(spline, "_data")


def set_spline(spline: Any, t: Any, c: Any, state: Any) -> None:
    set_field(spline, "_eval_args", (t, c, spline_parts(spline)[2]))
    set_field(spline, "_data", (*state[:8], t, c, *state[10:]))


# scipy.sparse

SPARSE_BASE = Private("scipy.sparse._base:_spbase")
SHAPE_FIELD, ENTRIES_FIELD, COUNT_METHOD = "_shape", "_dict", "_getnnz"


def dok_entries(a: Any) -> Any:
    return field(a, ENTRIES_FIELD)


def set_dok_entries(a: Any, entries: dict[Any, Any]) -> None:
    set_field(a, ENTRIES_FIELD, entries)
