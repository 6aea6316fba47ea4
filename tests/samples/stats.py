import numpy as np
from scipy import stats
from scipy.special import _ufuncs
from scipy.stats import _continuous_distns
from scipy.stats._distn_infrastructure import rv_frozen
from scipy.stats._multivariate import dirichlet_frozen

from s2s.runtime import distributions as helpers
from samples import Fixed, normal, positive_definite, sample, uniform

X, M, UNIT, POSITIVE = normal(4), normal(5, 3), uniform(0.1, 0.9, 4), uniform(0.5, 3, 4)
COUNTS, COV, SIMPLEX = np.array([0, 1, 4, 2]), positive_definite(3, 3), np.array([0.2, 0.5, 0.3])
GAPS = np.where(np.eye(5, 3), np.nan, 0.0)
QUICK = {"single": False}
FIRST = {"single": False, "second": False}
DYNAMIC = {"single": False, "second": False, "static": None}


def methods(names, dist, *args, **options):
    """Samples of several methods of a distribution."""
    return [
        case
        for name in names.split()
        for case in sample(
            getattr(type(dist), name), *args, via=lambda f, *a, **k: f(dist, *a, **k), **options
        )
    ]


def formulas(names, dist, *args, **options):
    """Samples of formulas such as `_logpdf`, reached through the methods that call them."""
    return [
        case
        for name in names.split()
        for case in sample(
            getattr(type(dist), "_" + name),
            *args,
            via=lambda _, *a, name=name: getattr(dist, name)(*a),
            **{**FIRST, **options},
        )
    ]


def seeded_draws(_, loc):
    frozen = stats.norm(loc, 2.0)
    frozen.random_state = 3
    return frozen.rvs(size=4)


def upper_end(dist):
    return lambda support, c: support(dist, c)[1]


def both_ends(support, h):
    return support(stats.kappa4, h, 0.3)


def truncated_density(_, low, high):
    """SciPy asks for the mass only between bounds that it has found to be in order."""
    return stats.truncnorm.logpdf(X + 0.25, low, high)


def poisson_entropy(_, mu):
    return stats.poisson.entropy(mu)


def omitting(function, gaps, a):
    return function(a + gaps, nan_policy="omit")


BINOMIAL_MASS = getattr(_ufuncs, "_binom_pmf", None) or stats._boost._binom_pdf
SAMPLES = [
    *methods("pdf logpdf cdf logcdf sf logsf", stats.norm, X, 0.3, scale=POSITIVE, **QUICK),
    *methods("ppf isf", stats.norm, UNIT, loc=0.3, scale=1.5, **QUICK),
    *methods("entropy stats", stats.gamma, POSITIVE, 0.3, 1.5, **DYNAMIC),
    *methods("support", stats.uniform, 0.3, 1.5, **FIRST),
    *methods("rvs", stats.norm, X, POSITIVE, random_state=0, **DYNAMIC),
    *methods("pmf logpmf cdf", stats.poisson, COUNTS, POSITIVE, **QUICK),
    *sample(
        _continuous_distns._norm_pdf, X, via=lambda _, x: stats.norm.pdf(x, 0.1, UNIT), **FIRST
    ),
    *sample(_continuous_distns._norm_logpdf, X, **FIRST),
    *sample(_continuous_distns._log_gauss_mass, X, X + POSITIVE, via=truncated_density, **QUICK),
    *sample(BINOMIAL_MASS, COUNTS, 5, UNIT, **QUICK),
    *sample(helpers.nan_unless, np.ones(4, bool), X, **FIRST),
    *sample(helpers.impossible_where, np.zeros(4, bool), X, **FIRST),
    *sample(helpers.with_ends, X, Fixed(UNIT), 0, 1, **FIRST),
    *formulas("logpdf", stats.lognorm, POSITIVE, 0.7),
    *formulas("pdf", stats.uniform, UNIT, -0.2, 1.5),
    *formulas("logpdf", stats.logistic, X),
    *formulas("logpdf pdf", stats.t, X, 4.5),
    *formulas("logpdf ppf isf", stats.cauchy, UNIT),
    *formulas("pdf logpdf cdf sf ppf logcdf logsf", stats.beta, UNIT, 1.5, 2.5),
    *formulas("pdf logpdf cdf", stats.skewnorm, X, 0.0),
    *formulas("logpdf logsf", stats.genpareto, POSITIVE, 0.0),
    *formulas("logpdf ppf isf", stats.genextreme, UNIT, 0.0),
    *sample(type(stats.genextreme)._get_support, UNIT, via=upper_end(stats.genextreme), **FIRST),
    *formulas("logpdf logcdf ppf", stats.kappa4, UNIT, 0.0, 0.0, static=None),
    *formulas("logpdf", stats.geninvgauss, POSITIVE, 2, 1.5, static=None),
    *formulas("pdf", stats.ncx2, POSITIVE, 3, 1.5, static=None),
    *formulas("ppf isf", stats.skewnorm, UNIT, 0.7, static=None, second=True),
    *formulas("logcdf logsf ppf isf", stats.truncnorm, UNIT, -0.5, 1.5),
    *formulas("pmf", stats.poisson, COUNTS, POSITIVE),
    *formulas("cdf sf", stats.binom, COUNTS, 6, UNIT),
    *formulas("pmf cdf sf", stats.nbinom, COUNTS, 2.5, UNIT),
    *methods("_loglogcdf", stats.genextreme, UNIT, 0.2, **FIRST),
    *sample(type(stats.genpareto)._get_support, -UNIT, via=upper_end(stats.genpareto), **FIRST),
    *sample(stats.rv_discrete._entropy, 1.7, via=poisson_entropy, **DYNAMIC),
    *sample(rv_frozen.__init__, X, 0.3, 1.5, via=lambda _, x, m, s: stats.norm(m, s).logpdf(x)),
    *sample(rv_frozen.random_state.fset, 0.3, via=seeded_draws, **DYNAMIC),
    *sample([stats.sem, stats.variation, stats.zscore, stats.skew, stats.kurtosis], M),
    *sample([stats.skew, stats.kurtosis], M, axis=None, bias=False, **FIRST),
    *sample([stats.sem, stats.skew], Fixed(GAPS), M, via=omitting, **FIRST),
    *sample([stats.gmean, stats.hmean], POSITIVE, weights=UNIT, **QUICK),
    *sample([stats.entropy, stats.zmap], POSITIVE, UNIT, **QUICK),
    *sample([stats.iqr, stats.median_abs_deviation], M, axis=0, scale="normal", **DYNAMIC),
    *sample(stats.moment, M, 3, **FIRST),
    *sample(stats.trim_mean, M, Fixed(0.2), **FIRST),
    *sample(stats.yeojohnson, X, 0.0, **QUICK),
    *sample(helpers.invert_covariance, COV, **QUICK),
    *methods("logpdf pdf", stats.multivariate_normal, M, M[0], COV, **QUICK),
    *methods("logpdf", stats.multivariate_normal, M, M[0], np.eye(3), **QUICK),
    *methods("entropy", stats.multivariate_normal, M[0], COV, **FIRST),
    *sample(
        type(stats.multivariate_normal).__call__, M, M[0], COV,
        via=lambda _, x, mean, cov: stats.multivariate_normal(mean, cov).logpdf(x), **FIRST,
    ),
    *methods("logpdf", stats.multivariate_normal(M[0], COV), M, **DYNAMIC),
    *methods("logpdf pdf", stats.dirichlet, SIMPLEX[:2], POSITIVE[:3], **QUICK),
    *sample(
        dirichlet_frozen.__init__, POSITIVE[:3],
        via=lambda _, alpha: stats.dirichlet(alpha).logpdf(SIMPLEX), **DYNAMIC,
    ),
    *methods("evaluate logpdf", stats.gaussian_kde(normal(3, 9)), M.T, **DYNAMIC),
    *sample(type(stats.kappa4)._get_support, UNIT, via=both_ends, **FIRST),
]  # fmt: skip
