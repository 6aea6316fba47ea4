import numpy as np
from scipy import interpolate as si

from samples import complex_normal, normal, sample

X = np.array([0.0, 0.7, 1.1, 2.0, 2.6, 3.5, 4.0])
Y, TABLE = normal(7), normal(7, 6)
U = np.array([-1.0, -0.3, 0.4, 1.2, 1.6, 2.5])
INSIDE, ANY = np.array([0.3, 3.7, 1.5, 2.2]), np.array([[-0.4, 1.3], [2.9, 4.3]])
POINTS = np.array([[0.3, 0.1], [3.1, 2.2], [1.7, -0.6]])
CUBIC, SPLINE = si.CubicSpline(X, Y), si.make_interp_spline(X, Y)
GRID = si.RegularGridInterpolator((X, U), TABLE)
SMOOTH, SURFACE = si.UnivariateSpline(X, Y, s=0.5), si.RectBivariateSpline(X, U, TABLE)
TCK, LOOKUP = si.splrep(X, Y), si.interp1d(X, Y)
KNOTS = np.array([-0.3, -0.25, -0.2, -0.1, 1.8, 4.1, 4.2, 4.25, 4.3])
SITES = np.array([[-1.0, -2], [5, -1.5], [4.5, 3], [-0.5, 3.5], [2, 1.1], [1, 0.7], [3, 0.2]])


def made(function, *args, via, second=False):
    """A sample that makes an interpolant, which happens at run time."""
    return sample(function, *args, via=via, static=False, single=False, rtol=1e-5, second=second)


def on(interpolant, function, *args, **options):
    """A sample of a method of a constant interpolant."""
    return sample(function, *args, via=lambda f, *a, **k: f(interpolant, *a, **k), **options)


def cubic(cls, second=False):
    def via(_, x, y, at):
        return cls(x, y)(at, extrapolate=True)

    return made(cls.__init__, X, Y, ANY, via=via, second=second)


def reads(make, cls, name):
    getter = getattr(getattr(cls, name, None), "fget", None)
    return made(getter, X, Y, via=lambda _, x, y: getattr(make(x, y), name))


def line(x, y):
    return si.RegularGridInterpolator((x,), y)


SAMPLES = [
    *on(CUBIC, si.PPoly.__call__, ANY),
    *on(CUBIC, si.PPoly.__call__, 1.3, nu=1),
    *on(CUBIC, si.PPoly.integrate, 0.3, 4.4),
    *on(SPLINE, si.BSpline.__call__, ANY),
    *on(SPLINE, si.BSpline.integrate, 0.3, 4.4),
    *on(SMOOTH, si.UnivariateSpline.__call__, ANY, ext="const"),
    *on(SMOOTH, si.UnivariateSpline.integral, 0.3, 4.4),
    *on(GRID, si.RegularGridInterpolator.__call__, POINTS),
    *on(SURFACE, si.RectBivariateSpline.__call__, INSIDE, 0.6, grid=False),
    *sample(si.splint, 0.3, 2.2, via=lambda f, a, b: f(a, b, TCK)),
    *sample(si.splev, ANY, via=lambda f, x: f(x, TCK, 1)),
    *sample([si.interp1d._prepare_x, si.interp1d._finish_y], INSIDE, via=lambda _, x: LOOKUP(x)),
    *cubic(si.CubicSpline, second=True),
    *cubic(si.PchipInterpolator),
    *cubic(si.Akima1DInterpolator),
    *made(
        si.CubicHermiteSpline.__init__,
        *(X, complex_normal(7), Y),
        via=lambda _, x, y, d: si.CubicHermiteSpline(x, y, d)(ANY),
    ),
    *made(si.PPoly.__init__, TABLE[:3], X, via=lambda _, c, x: si.PPoly(c, x)(ANY)),
    *made(
        [si.PPoly.derivative, si.PPoly.antiderivative],
        *(TABLE[:3], X),
        via=lambda f, c, x: f(si.PPoly(c, x), 2)(ANY),
    ),
    *made(
        si.PPoly.solve, Y, 0.1, via=lambda f, y, level: f(si.CubicSpline(X, y), level), second=True
    ),
    *made(si.BSpline.__init__, KNOTS, Y[:5], via=lambda _, t, c: si.BSpline(t, c, 3)(ANY)),
    *made(
        [si.BSpline.derivative, si.BSpline.antiderivative],
        *(KNOTS, Y[:5]),
        via=lambda f, t, c: f(si.BSpline(t, c, 3), 2)(ANY),
    ),
    *made(si.make_interp_spline, X, Y, via=lambda f, x, y: f(x, y)(ANY)),
    *made(si.make_lsq_spline, X, Y, KNOTS, 1 + X, via=lambda f, x, y, t, w: f(x, y, t, w=w)(ANY)),
    *made(si.sproot, X, Y, via=lambda f, x, y: f(si.splrep(x, y - y.mean())), second=True),
    *made(si.sproot, Y, via=lambda f, y: f(si.make_interp_spline(X, y - y.mean()))),
    *made(
        si.UnivariateSpline.roots,
        Y,
        via=lambda _, y: si.UnivariateSpline(X, y - y.mean(), s=0).roots(),
    ),
    *made(si.splprep, X, Y, via=lambda f, x, y: si.splev([0.2, 0.7], f([x, y], s=0)[0], 1)),
    *made(si.splprep, X, Y, via=lambda f, x, y: si.splev(ANY, f([y, y * y], u=x, k=2, s=0)[0])),
    *made(si.splrep, X, Y, via=lambda f, x, y: si.splev(ANY, f(x, y, k=2))),
    *made(si.UnivariateSpline.__init__, Y, via=lambda _, y: si.UnivariateSpline(X, y, s=0)(ANY)),
    *made(
        si.UnivariateSpline.derivative,
        *(X, Y),
        via=lambda _, x, y: si.InterpolatedUnivariateSpline(x, y).derivative()(ANY),
    ),
    *made(
        si.RegularGridInterpolator.__init__,
        *(X, TABLE, POINTS),
        via=lambda _, x, z, at: si.RegularGridInterpolator((x, U), z)(at),
    ),
    *made(
        si.RectBivariateSpline.__init__,
        *(X, TABLE),
        via=lambda _, x, z: si.RectBivariateSpline(x, U, z)(ANY[1], U[1:3]),
    ),
    *made(si.griddata, SITES, Y, POINTS, via=lambda f, *args: f(*args)),
    *reads(si.CubicSpline, si.PPoly, "c"),
    *reads(si.CubicSpline, si.PPoly, "x"),
    *reads(si.make_interp_spline, si.BSpline, "t"),
    *reads(line, si.RegularGridInterpolator, "values"),
    *reads(line, si.RegularGridInterpolator, "grid"),
]
