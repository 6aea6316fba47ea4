"""The options of the interpolants. Their plain calls are among the samples of the rules."""

import numpy as np
import pytest
from checking import check
from samples import complex_normal, normal

import s2s

si = pytest.importorskip("scipy.interpolate")

X = np.array([0.0, 0.7, 1.1, 2.0, 2.6, 3.5, 4.0])
U = np.array([-1.0, -0.3, 0.4, 1.2, 1.6, 2.5])
Y, TABLE = normal(7), normal(7, 6)
AT = np.array([-0.4, 1.3, 2.9, 4.3])
POINTS = np.array([[0.3, 0.1], [3.1, 2.2], [1.7, -0.6], [4.4, 0.2]])


def closed(y):
    return np.append(y[:-1], y[0])


def finite(values):
    return np.where(np.isnan(values), 0.0, values)


CURVES = {
    "ends": lambda x, y, at: [
        si.CubicSpline(x, y, bc_type=ends)(at)
        for ends in ["natural", "clamped", ((2, y[1]), "not-a-knot"), ((1, at[0]), (2, y[2]))]
    ],
    "few points": lambda x, y, at: [
        cls(x[:n], y[:n])(at) for n in (2, 3) for cls in (si.CubicSpline, si.PchipInterpolator)
    ],
    "periodic": lambda x, y, at: [
        (spline := si.CubicSpline(x, closed(y), bc_type="periodic"))(at),
        spline.integrate(at[0], 3 * at[2]),
    ],
    "axis": lambda x, y, at: [
        make(x, np.outer([1, 2j], y), axis=1)(at.reshape(2, 2), 1)
        for make in (si.CubicSpline, si.make_interp_spline)
    ],
    "inside only": lambda x, y, at: [
        finite(si.Akima1DInterpolator(x, y, method="makima")(at)),
        finite(si.make_interp_spline(x, y)(at, extrapolate=False)),
        si.make_interp_spline(x, y).integrate(at[0], at[2], extrapolate=False),
    ],
    "descending": lambda x, y, at: si.PPoly(np.stack([y[1:], y[:-1]]), -x)(-at),
    "lists": lambda x, y, at: si.pchip_interpolate(list(x), [y[0], 1, *y[2:]], [at[1], 2.2]),
    "degrees": lambda x, y, at: [si.make_interp_spline(x, y, k)(at) for k in (0, 1, 2)],
    "b-spline ends": lambda x, y, at: [
        si.make_interp_spline(x, y, bc_type=("natural", [(1, at[0])]))(at),
        *[si.make_interp_spline(x, closed(y), k, bc_type="periodic")(at) for k in (2, 3)],
    ],
    "fitpack": lambda x, y, at: [
        si.splev(at, si.splrep(x, y), der, ext) for der in (0, 1) for ext in (1, 3)
    ],
    "kinds": lambda x, y, at: [
        finite(si.interp1d(x[::-1], y, kind, fill_value="extrapolate")(at))
        for kind in ("linear", "nearest", "previous", "cubic")
    ],
    "fill values": lambda x, y, at: si.interp1d(x, y, bounds_error=False, fill_value=(y[0], 2))(at),
}


@pytest.mark.parametrize("name", CURVES)
def test_curves(name):
    check(CURVES[name], X, Y, AT, second=False, switches=(), rtol=1e-5)


def exact_solver(a, b, **_):
    return np.linalg.solve(a.toarray(), b), 0


def on_grid(x, z, method, fill_value=None, **options):
    return si.RegularGridInterpolator((x, U), z, method, False, fill_value, **options)


SURFACES = {
    "nearest": lambda x, z, at: on_grid(x, z, "nearest", z[0, 0])(at),
    "descending": lambda x, z, at: on_grid(-x, z, "linear")((-at[:, :1], at[:, 1])),
    "vectors": lambda x, z, at: on_grid(x, np.stack([z, z * z], -1), "linear", 0.0)(at),
    "cubic": lambda x, z, at: on_grid(x, z, "cubic", solver=exact_solver)(at, nu=(1, 0)),
    "other method": lambda x, z, at: on_grid(x, z, "linear")(at, "cubic_legacy"),
    "pchip": lambda x, z, at: on_grid(x, z, "pchip")(at),
    "interpn": lambda x, z, at: si.interpn((x, U), z, at[:3]),
    "bivariate": lambda x, z, at: si.RectBivariateSpline(x, U, z, ky=2).ev(*at.T, dx=1),
}


@pytest.mark.parametrize("name", SURFACES)
def test_surfaces(name):
    check(SURFACES[name], X, TABLE, POINTS, second=False, switches=(), rtol=1e-5)


def test_complex_values():
    check(lambda y: si.interp1d(X, y)(AT[1:3]), complex_normal(7), second=False, switches=())


def test_scipy_still_checks_the_arguments():
    with pytest.raises(ValueError, match="strictly increasing"):
        s2s.grad(lambda y: si.CubicSpline(X[::-1], y)(1.0))(Y)
    with pytest.raises(ValueError, match="out of bounds"):
        s2s.grad(lambda z: si.RegularGridInterpolator((X, U), z)(POINTS).sum())(TABLE)
    with pytest.raises(ValueError, match="above the interpolation range"):
        s2s.grad(lambda at: si.interp1d(X, Y)(at))(5.0)


@pytest.mark.parametrize(
    "make",
    [lambda y: si.UnivariateSpline(X, y, s=1.0), lambda y: si.BSpline(*si.splrep(X, y, s=1.0))],
)
def test_smoothing_is_refused(make):
    with pytest.raises(s2s.UnsupportedError, match="chooses its own knots"):
        s2s.grad(lambda y: make(y)(1.0))(Y)


def test_pieces_whose_arrays_are_not_contiguous():
    def read(table, breaks):
        rows = si.CubicSpline(U, table, axis=1)
        pieces = si.PPoly(np.array([[2.0, 1.0], [0.0, 5.0]]), breaks[1:6:2])
        return rows.antiderivative()(0.8), rows(0.3), pieces.solve(0.7, False, False)

    check(read, TABLE, X, second=False, switches=())
