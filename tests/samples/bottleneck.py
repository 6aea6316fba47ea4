import bottleneck as bn
import numpy as np

from samples import Fixed, normal, sample

X, LINE = normal(4, 5), normal(7)
GAPS = np.zeros((4, 5))
GAPS[0, 1:4] = GAPS[1] = GAPS[2, 0] = np.nan
REDUCTIONS = [bn.nansum, bn.nanmean, bn.nanmin, bn.nanmax, bn.median, bn.nanmedian, bn.ss]
MOVING = [bn.move_sum, bn.move_mean, bn.move_min, bn.move_max, bn.move_median]


def with_gaps(f, x, *args, **kwargs):
    found = f(x + GAPS.astype(x.dtype), *args, **kwargs)
    return np.where(np.isnan(found), 0, found)


def as_factor(f, x, *args):
    return x * np.nansum(f(x, *args))


def replaced(f, x, old, new):
    y = x + GAPS.astype(x.dtype)
    f(y, old, new)
    return y


SAMPLES = [
    *sample([*REDUCTIONS, bn.nanvar, bn.nanstd], X),
    *sample(REDUCTIONS[:-1], X, 1, via=with_gaps),
    *sample(bn.ss, X, axis=0),
    *sample([bn.nanvar, bn.nanstd], X, axis=1, ddof=2, via=with_gaps),
    *sample([*MOVING, bn.move_var, bn.move_std], LINE, 3, 1),
    *sample(MOVING, X, 3, min_count=2, axis=0, via=with_gaps),
    *sample([bn.move_var, bn.move_std], X, 3, 1, ddof=1, via=with_gaps),
    *sample(bn.move_var, LINE, 2, 1, ddof=3),
    *sample(bn.move_mean, X, 2, via=with_gaps),
    *sample(bn.partition, X, 2, 0),
    *sample(bn.partition, X, 7, None),
    *sample(bn.push, X, axis=0, via=with_gaps),
    *sample(bn.push, X, 2, via=with_gaps),
    *sample(bn.replace, X, Fixed(np.nan), 0.3, via=replaced),
    *sample([bn.nanargmin, bn.nanargmax, bn.anynan, bn.allnan], X, via=as_factor),
    *sample([bn.rankdata, bn.nanrankdata], X, 1, via=as_factor),
    *sample([bn.argpartition, bn.move_argmin, bn.move_argmax, bn.move_rank], X, 2, via=as_factor),
]
