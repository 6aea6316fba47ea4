"""The functions of `scipy.special`."""

from functools import partial

import mpmath as mp
from scipy import special

from digits.elementary import GAMMA, WIDE
from digits.judge import Case
from digits.ranges import (
    CORRELATION,
    POSITIVE,
    PROBABILITY,
    above,
    below,
    beside,
    between,
    negative,
    one_of,
    powers,
    real,
    signed,
    up_to,
)

SHAPE = one_of(powers(-2.5, 0), between(0, 12), powers(1, 2.5), 1.0, 2.0)
SIZE = one_of(powers(-8, 0), between(0, 12), powers(1, 14))
ORDER, DEGREE = one_of(0.0, 1.0, 0.5, 2.5, 7.0), one_of(0.0, 1.0, 2.0, 3.0, 8.0)
PARAMETER = one_of(PROBABILITY, negative(up_to(8)), 0.0)
NODE = one_of(CORRELATION, real(3), 1.0)
POWER = one_of(real(1), 1.0)


def expit(x):
    return 1 / (1 + mp.exp(-x))


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def boxcox(log_x, power):
    return mp.expm1(power * log_x) / power if power else log_x


def log_inv_boxcox(y, power):
    return mp.log1p(power * y) / power if power else y


def gammaincc(a, x):
    return mp.gammainc(a, x, regularized=True) if x > 4 * a + 200 else 1 - gammainc(a, x)


def gammainc(a, x):
    if x > 4 * a + 200:
        return 1 - gammaincc(a, x)
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x)


def betainc(a, b, x):
    if x > (a + 1) / (a + b + 2):
        return 1 - betainc(b, a, 1 - x)
    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) * mp.hyp2f1(a + b, 1, a + 1, x)


def stdtr(df, t):
    if abs(t) < 1:
        return 0.5 + mp.sign(t) * betainc(mp.mpf(0.5), df / 2, t * t / (df + t * t)) / 2
    tail = betainc(df / 2, mp.mpf(0.5), df / (df + t * t)) / 2
    return tail if t < 0 else 1 - tail


def inverse(function, estimate):
    """The inverse in the last argument, by secants from SciPy's `estimate`."""

    def solve(*args):
        *shapes, y = args
        start = mp.mpf(float(estimate(*map(float, args))))
        if abs(start) < 1e-300:
            raise ArithmeticError("the estimate has underflowed")
        a, b = start, start * (1 - mp.mpf(1e-20))
        at_a = function(*shapes, a) - y
        for _ in range(20):
            at_b = function(*shapes, b) - y
            if at_a == at_b or abs(a - b) < abs(b) * mp.eps**0.75:
                return b
            a, at_a, b = b, at_b, b - at_b * (b - a) / (at_b - at_a)
        raise ArithmeticError("no convergence")

    return solve


def faddeeva(z):
    return mp.exp(-z * z) * mp.erfc(-1j * z)


def voigt_profile(x, sigma, gamma):
    return faddeeva(mp.mpc(x, gamma) / (sigma * mp.sqrt(2))).real / (sigma * mp.sqrt(2 * mp.pi))


def spherical(cylinder):
    return lambda n, x: mp.sqrt(mp.pi / (2 * x)) * cylinder(n + 0.5, x)


def bessel_k(v, x):
    """mpmath is slow at whole orders, where it takes a limit."""
    return mp.besselk(v + mp.ldexp(1, -70), x)


def bessel_y(v, x):
    return mp.bessely(v + mp.ldexp(1, -70), x)


def case(name, exact, *ranges, **options):
    return Case(f"special.{name}", getattr(special, name), exact, ranges, **options)


def part(name, index, exact, *ranges):
    function = getattr(special, name)
    return Case(f"special.{name}[{index}]", lambda x: function(x)[index], exact, ranges)


ndtri = inverse(mp.ncdf, special.ndtri)

CASES = [
    case("expit", expit, real(3)),
    case("log_expit", lambda x: -mp.log1p(mp.exp(-x)), WIDE),
    case("logit", lambda p: mp.log(p / (1 - p)), PROBABILITY),
    case("exprel", lambda x: boxcox(1, x), one_of(real(3), negative(up_to(20)))),
    case("cosm1", lambda x: -2 * mp.sin(x / 2) ** 2, real(6)),
    case("erf", mp.erf, real(1.5)),
    case("erfc", mp.erfc, real(1.5)),
    case("erfi", mp.erfi, real(1.5)),
    case("erfcx", lambda x: mp.exp(x * x) * mp.erfc(x), one_of(real(1.5), up_to(20))),
    case("dawsn", lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), real(12)),
    case("erfinv", inverse(mp.erf, special.erfinv), CORRELATION),
    case("erfcinv", inverse(mp.erfc, special.erfcinv), one_of(PROBABILITY, below(2))),
    case("voigt_profile", voigt_profile, signed(SIZE), powers(-3, 3), powers(-3, 3)),
    case("ndtr", mp.ncdf, real(1.6)),
    case("log_ndtr", log_ndtr, one_of(real(1.6), negative(up_to(18)))),
    case("ndtri", ndtri, PROBABILITY),
    case("ndtri_exp", inverse(log_ndtr, special.ndtri_exp), negative(up_to(12))),
    case("wrightomega", lambda x: mp.lambertw(mp.exp(x)), real(12)),
    case("xlogy", lambda x, y: x * mp.log(y), real(20), up_to(20)),
    case("xlog1py", lambda x, y: x * mp.log1p(y), real(20), one_of(up_to(20), above(-1))),
    case("entr", lambda x: -x * mp.log(x), POSITIVE),
    case("rel_entr", lambda x, y: x * mp.log(x / y), POSITIVE, POSITIVE),
    case("kl_div", lambda x, y: x * mp.log(x / y) - x + y, POSITIVE, POSITIVE),
    case("pseudo_huber", lambda d, r: r * r / (mp.hypot(1, r / d) + 1), SIZE, signed(SIZE)),
    case("boxcox", lambda x, p: boxcox(mp.log(x), p), up_to(20), POWER),
    case("boxcox1p", lambda x, p: boxcox(mp.log1p(x), p), one_of(up_to(20), above(-1)), POWER),
    case("inv_boxcox", lambda y, p: mp.exp(log_inv_boxcox(y, p)), real(6), POWER),
    case("powm1", mp.powm1, one_of(up_to(20), beside(1.0)), POWER),
    case("gamma", mp.gamma, GAMMA),
    case("gammaln", lambda x: mp.re(mp.loggamma(x)), GAMMA),
    case("rgamma", mp.rgamma, one_of(GAMMA, -3.0)),
    case("digamma", mp.digamma, GAMMA),
    case("polygamma", lambda n, x: mp.polygamma(int(n), x), one_of(1.0, 3.0), SIZE, fixed=1),
    case("betaln", lambda a, b: mp.log(mp.beta(a, b)), SIZE, SIZE),
    case("beta", mp.beta, SIZE, SIZE),
    case("poch", mp.rf, one_of(SIZE, GAMMA), one_of(signed(powers(-8, 1)), 3.0, 0.5)),
    case("binom", mp.binomial, one_of(SIZE, 5.0), one_of(between(0, 12), DEGREE)),
    case("zeta", mp.zeta, one_of(above(1), between(1, 30)), powers(-3, 6)),
    case("zetac", lambda s: mp.zeta(s) - 1, one_of(real(1.5), beside(1.0, -2.0))),
    case("gammainc", gammainc, SHAPE, up_to(3)),
    case("gammaincc", gammaincc, SHAPE, up_to(2.3)),
    case("gammaincinv", inverse(gammainc, special.gammaincinv), SHAPE, PROBABILITY),
    case("betainc", betainc, SHAPE, SHAPE, PROBABILITY),
    case("stdtr", stdtr, one_of(SHAPE, powers(2, 10)), real(1.3)),
    case("j0", lambda x: mp.besselj(0, x), real(8)),
    case("j1", lambda x: mp.besselj(1, x), real(8)),
    case("y0", lambda x: bessel_y(0, x), up_to(8)),
    case("y1", lambda x: bessel_y(1, x), up_to(8)),
    case("i0", lambda x: mp.besseli(0, x), real(3)),
    case("i1", lambda x: mp.besseli(1, x), real(3)),
    case("k0", lambda x: bessel_k(0, x), up_to(3)),
    case("k1", lambda x: bessel_k(1, x), up_to(3)),
    case("i0e", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), signed(up_to(20))),
    case("i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), signed(up_to(20))),
    case("k0e", lambda x: bessel_k(0, x) * mp.exp(x), up_to(20)),
    case("k1e", lambda x: bessel_k(1, x) * mp.exp(x), up_to(20)),
    case("jv", mp.besselj, ORDER, up_to(8), fixed=1),
    case("yv", bessel_y, ORDER, up_to(8), fixed=1),
    case("iv", mp.besseli, ORDER, up_to(3), fixed=1),
    case("kv", bessel_k, ORDER, up_to(3), fixed=1),
    case("ive", lambda v, x: mp.besseli(v, x) * mp.exp(-x), ORDER, up_to(9), fixed=1),
    case("kve", lambda v, x: bessel_k(v, x) * mp.exp(x), ORDER, up_to(9), fixed=1),
    case("spherical_jn", spherical(mp.besselj), DEGREE, up_to(6), fixed=1),
    case("spherical_kn", spherical(mp.besselk), DEGREE, up_to(3), fixed=1),
    case("struve", mp.struveh, ORDER, up_to(3), fixed=1),
    part("airy", 0, mp.airyai, real(2)),
    part("sici", 0, mp.si, real(8)),
    part("sici", 1, mp.ci, up_to(8)),
    part("shichi", 0, mp.shi, real(2.8)),
    part("fresnel", 0, mp.fresnels, signed(up_to(3))),
    case("exp1", mp.e1, up_to(3)),
    case("expi", mp.ei, signed(up_to(3))),
    case("expn", lambda n, x: mp.expint(int(n), x), DEGREE, up_to(2), fixed=1),
    case("spence", lambda x: mp.re(mp.polylog(2, 1 - x)), one_of(powers(1, 9), beside(1.0))),
    case("hyp0f1", mp.hyp0f1, powers(-1, 1), real(3), fixed=1),
    case("hyp1f1", mp.hyp1f1, between(-4, 4), powers(-1, 1), real(2.5), fixed=2),
    case("eval_legendre", mp.legendre, DEGREE, NODE, fixed=1, absolute_slope=True),
    case("eval_chebyt", mp.chebyt, DEGREE, NODE, fixed=1, absolute_slope=True),
    Case(
        "special.eval_hermite",
        lambda x: special.eval_hermite(5, x),
        partial(mp.hermite, 5),
        (real(3),),
    ),
    Case(
        "special.lpmv",
        lambda x: special.lpmv(2, 3, x),
        lambda x: 15 * x * (1 - x * x),
        (one_of(CORRELATION, 1.0, -1.0),),
    ),
    case("ellipk", mp.ellipk, PARAMETER),
    case("ellipe", mp.ellipe, PARAMETER),
    case("ellipkm1", lambda p: mp.pi / (2 * mp.agm(1, mp.sqrt(p))), up_to(8)),
    case("ellipkinc", mp.ellipf, signed(powers(-6, 1)), PARAMETER),
    case("ellipeinc", mp.ellipe, signed(powers(-6, 1)), PARAMETER),
]
