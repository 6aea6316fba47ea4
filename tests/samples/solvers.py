import numpy as np
from scipy import integrate, optimize

from samples import sample

TIMES = np.linspace(0.0, 1.0, 5)


def solved(functions, via, *args, second=False, rtol=1e-6):
    return sample(functions, *args, via=via, second=second, single=False, static=None, rtol=rtol)


def cubic(x, a):
    return x**3 + x - a


def bowl(x, a):
    return np.sum(np.cosh(x - a) + 0.5 * x**2)


def decay(t, rate, size):
    return size * np.exp(-rate * t)


def misfit(x, data):
    return decay(TIMES, x[0], x[1]) - data


def bell(x, width):
    return np.exp(-width * x * x)


def growth(t, y, rate):
    return rate * y * (1 - y)


def stepped(advance, rate, y):
    solver = integrate.ode(growth).set_integrator("dop853", rtol=1e-12)
    return advance(solver.set_initial_value(y).set_f_params(rate), 1.0)


DATA = np.array([2.0, 1.7, 1.2, 1.0, 0.7])
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
BRACKETED = [optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect, optimize.toms748]
QUASI_NEWTON = [optimize.broyden1, optimize.broyden2, optimize.anderson, optimize.newton_krylov]
SIMPLEX = {"xtol": 1e-12, "ftol": 1e-15}

SAMPLES = [
    *solved(BRACKETED, lambda f, a: f(cubic, 0, 3, args=(a,), xtol=1e-15), 1.5),
    *solved(optimize.newton, lambda f, a: f(cubic, 1.0, args=(a,), tol=1e-14), 1.5, second=True),
    *solved(
        optimize.root_scalar, lambda f, a: f(cubic, (a,), bracket=(0, 3), xtol=1e-15).root, 1.5
    ),
    *solved(optimize.fsolve, lambda f, a: f(cubic, np.ones(5), (a,), xtol=1e-12), DATA),
    *solved(optimize.root, lambda f, a: f(cubic, a, (a,), tol=1e-12).x, DATA),
    *solved(QUASI_NEWTON, lambda f, a: f(lambda x: cubic(x, a), np.ones(1), f_tol=1e-13), 1.5),
    *solved(optimize.fixed_point, lambda f, a: f(lambda x: np.cos(a * x), 0.5, xtol=1e-13), 0.8),
    *solved(optimize.minimize, lambda f, a: f(bowl, np.zeros(2), (a,), tol=1e-7).fun, 0.8),
    *solved(optimize.minimize_scalar, lambda f, a: f(bowl, args=(a,)).fun, 0.8),
    *solved(optimize.fminbound, lambda f, a: f(bowl, -2, 2, (a,), 1e-9, full_output=True)[1], 0.8),
    *solved([optimize.brent, optimize.golden], lambda f, a: f(bowl, (a,), full_output=1)[1], 0.8),
    *solved(
        [optimize.fmin, optimize.fmin_powell],
        lambda f, a: f(bowl, np.ones(1), (a,), **SIMPLEX, full_output=True, disp=False)[1],
        0.8,
    ),
    *solved(
        [optimize.fmin_bfgs, optimize.fmin_cg],
        lambda f, a: f(bowl, np.ones(1), None, (a,), 1e-7, full_output=True, disp=False)[1],
        0.8,
    ),
    *solved(
        optimize.fmin_ncg,
        lambda f, a: f(
            bowl, np.ones(1), lambda x, a: np.sinh(x - a) + x, args=(a,), full_output=1, disp=0
        )[1],
        0.8,
    ),
    *solved(optimize.least_squares, lambda f, y: f(misfit, [1, 2], args=(y,), **TIGHT).cost, DATA),
    *solved(optimize.leastsq, lambda f, y: f(misfit, [1, 2], (y,), ftol=1e-14)[0], DATA, rtol=1e-3),
    *solved(optimize.curve_fit, lambda f, y: f(decay, TIMES, y, ftol=1e-14)[0], DATA, rtol=1e-3),
    *solved(integrate.quad, lambda f, a, b: f(bell, 0, b, args=(a,))[0], 0.8, 1.2, second=True),
    *solved(integrate.quad_vec, lambda f, a, b: f(bell, b, np.inf, args=(a,))[0], DATA, 0.2),
    *solved(integrate.fixed_quad, lambda f, a, b: f(bell, 0, b, args=(a,))[0], 0.8, 1.2),
    *solved(
        integrate.dblquad,
        lambda f, a: f(lambda y, x: bell(x + y, a), 0, 1, 0, lambda x: a * x)[0],
        0.8,
    ),
    *solved(
        integrate.tplquad, lambda f, a: f(lambda z, y, x: x + y * z, 0.8, a, 0, 1, 0, 1)[0], 0.8
    ),
    *solved(integrate.nquad, lambda f, a: f(bell, [(0, a)], args=(a,))[0], 0.8),
    *solved(
        integrate.solve_ivp,
        lambda f, a, y: f(growth, (0, 1), y, args=(a,), t_eval=TIMES, rtol=1e-10, atol=1e-12).y,
        0.8,
        DATA,
        rtol=2e-6,
    ),
    *solved(integrate.ode.integrate, stepped, 0.8, 0.3, rtol=2e-6),
    *solved(
        integrate.odeint,
        lambda f, a, y: f(growth, y, TIMES, (a,), tfirst=True, rtol=1e-12, atol=1e-12),
        0.8,
        0.3,
        rtol=2e-6,
    ),
]
