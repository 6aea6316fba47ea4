import numpy as np
from scipy import special as sp

from s2s.libraries.scipy.special.distribution_functions import noncentral_density
from s2s.runtime import special as helpers
from s2s.runtime import special_slopes as slopes
from samples import Fixed, complex_normal, normal, sample, uniform

X, Z, M = normal(3), complex_normal(3), normal(2, 3)
POSITIVE, OTHER, UNIT = uniform(0.5, 3, 3), uniform(0.7, 4, 2, 1), uniform(0.1, 0.9, 3)
DEGREES = np.array([[0], [1], [4]])
QUICK = {"single": False}


def named(names):
    return [getattr(sp, name, None) for name in names.split()]


def right_of_the_pole(function, s, q):
    """Hurwitz's function, which alone moves `q`, is defined only there."""
    return function(1.5 + np.sin(s) ** 2, q)


SAMPLES = [
    *sample(named("expit log_expit erf erfc ndtr log_ndtr dawsn softplus i0 i1 j0 j1"), X),
    *sample(named("cbrt exp2 expm1 exp10 exprel cosm1 sindg cosdg tandg cotdg"), X, **QUICK),
    *sample(named("erfi erfcx wofz rgamma gamma loggamma digamma lambertw"), Z, **QUICK),
    *sample(named("i0e i1e wrightomega airy sici shichi fresnel expi"), X, **QUICK),
    *sample(named("logit erfinv erfcinv ndtri entr log1p ellipk ellipe ellipkm1"), UNIT),
    *sample(named("gammaln digamma y0 y1 k0 k1 k0e k1e exp1 spence factorial"), POSITIVE),
    *sample([sp.ndtri_exp, helpers.normal_hazard], -POSITIVE, **QUICK),
    *sample(helpers.quiet_log, POSITIVE, **QUICK),
    *sample(named("zeta zetac"), np.array([-7.3, -0.2, 0.5, 3.0]), **QUICK),
    *sample([sp._ufuncs._riemann_zeta], np.array([2.5]), second=False, **QUICK),
    *sample(sp.zeta, POSITIVE + 1, OTHER, **QUICK),
    *sample(slopes.zeta_slope, X, OTHER, via=right_of_the_pole, **QUICK),
    *sample(named("xlogy xlog1py rel_entr kl_div beta betaln gammainc boxcox"), OTHER, POSITIVE),
    *sample(
        named("poch binom boxcox1p inv_boxcox inv_boxcox1p powm1 gammaincc chdtr chdtrc")
        + [helpers.log_inv_boxcox, slopes.gamma_density, slopes.gammainc_slope],
        *(OTHER, POSITIVE),
        **QUICK,
    ),
    *sample(named("comb perm"), OTHER + 1, np.array([0.5, 1.2, 9.0]), **QUICK),
    *sample(named("huber pseudo_huber owens_t stdtr"), OTHER, 3 * X, **QUICK),
    *sample(named("gammaincinv gammainccinv stdtrit chdtri"), OTHER, UNIT, **QUICK),
    *sample(named("ellipkinc ellipeinc ellipj"), OTHER, UNIT, **QUICK),
    *sample(
        named("betainc betaincc betaincinv betainccinv gdtr gdtrc fdtr fdtrc fdtri")
        + [slopes.beta_density],
        *(POSITIVE, OTHER, UNIT),
        **QUICK,
    ),
    *sample(slopes.betainc_slope, POSITIVE, OTHER, UNIT, in_b=1, second=False, **QUICK),
    *sample(sp.voigt_profile, np.array([-0.3, 2.0, 900.0]), OTHER, UNIT, **QUICK),
    *sample(sp.multigammaln, POSITIVE + 1, 3),
    *sample(named("pdtr pdtrc polygamma expn yn kn"), DEGREES, POSITIVE, **QUICK),
    *sample(named("bdtr bdtrc"), DEGREES, 4, UNIT, **QUICK),
    *sample(named("jv yv iv ive kv kve struve modstruve hyp0f1"), Fixed(1.3), POSITIVE, **QUICK),
    *sample(named("hankel1 hankel2 hankel1e hankel2e"), 1, Z, **QUICK),
    *sample(named("jvp yvp ivp kvp h1vp h2vp"), 1, POSITIVE, 2, second=False, **QUICK),
    *sample(named("spherical_jn spherical_yn spherical_in spherical_kn"), DEGREES, POSITIVE),
    *sample(sp.spherical_jn, 2, POSITIVE, derivative=True, **QUICK),
    *sample(named("hyp1f1 hyperu"), Fixed(0.7), Fixed(1.9), POSITIVE, rtol=1e-5, **QUICK),
    *sample(named("hyp2f1 eval_jacobi"), 3, Fixed(0.7), Fixed(1.9), UNIT, **QUICK),
    *sample(named("eval_gegenbauer eval_genlaguerre"), DEGREES, Fixed(0.7), X, **QUICK),
    *sample(named("eval_legendre eval_chebyt eval_chebyu"), np.arange(-4, 5)[:, None], X, **QUICK),
    *sample(
        named("eval_laguerre eval_hermite eval_hermitenorm eval_sh_legendre eval_sh_chebyt"),
        *(DEGREES, X),
        **QUICK,
    ),
    *sample([sp.chndtr, noncentral_density], POSITIVE, 3, OTHER, **QUICK),
    *sample(named("wright_bessel log_wright_bessel"), Fixed(0.7), 1, POSITIVE, **QUICK),
    *sample(sp.lpmv, np.arange(-4, 5)[:, None], 4, UNIT, **QUICK),
    *sample(named("sph_harm_y"), 2, np.arange(-3, 4)[:, None], np.array([-1.0, 0.4, 4.0]), X),
    *sample([sp.logsumexp, sp.softmax, sp.log_softmax], M, axis=1),
    *sample([helpers.log_sum_exp, sp.logsumexp], Z, **QUICK),
    *sample(sp.logsumexp, M, 0, POSITIVE, True),
    *sample(sp.logsumexp, M, axis=-1, b=X, return_sign=True),
    *sample(sp.logsumexp, [0.3, 1.2], **QUICK),
]
