import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator

import numpy as np

from s2s.runtime import helpers
from s2s.runtime.refusals import real_power
from samples import Fixed, complex_normal, normal, sample, uniform

X, Y, Z = normal(2, 3), normal(3, seed=1), complex_normal(3)
POSITIVE, UNIT, LARGE = uniform(0.5, 2, 2, 3), uniform(-0.8, 0.8, 4), uniform(1.5, 3, 4)
ANY = [
    *(operator.neg, operator.pos, np.square, np.exp, np.exp2, np.expm1, np.sin, np.cos, np.tan),
    *(np.arctan, np.sinh, np.cosh, np.tanh, np.arcsinh, np.absolute, np.real, np.imag, np.conj),
    *(np.copy, np.asarray, np.reciprocal),
]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, np.multiply]
REAL_BINARY = [
    *(
        np.remainder,
        np.arctan2,
        np.hypot,
        np.logaddexp,
        np.logaddexp2,
        np.maximum,
        np.minimum,
        np.fmax,
    ),
    *(helpers.guarded_mul, helpers.guarded_div, helpers.quiet_div, np.divmod),
]
ANY_RANK = [helpers.matmul_left, helpers.matmul_right]
CHOOSING = [itertools.combinations, itertools.combinations_with_replacement, itertools.permutations]
REDUCTIONS = [np.sum, np.mean, np.max, np.min, np.nanmax]


def flattened(function, *args):
    return np.ravel(function(*args))


class Row(enum.IntEnum):
    TOP = 0
    BOTTOM = 1


def by_named_rows(get, a):
    b = a * get(a, (Row.BOTTOM, 0))
    b[Row.TOP, Row.BOTTOM :] += a[[Row.BOTTOM, Row.TOP], 2]
    return b[Row.TOP] * [a, b][Row.BOTTOM]


@dataclasses.dataclass
class Pair:
    left: object
    right: object

    def product(self):
        return self.left * self.right


def with_copies(_, a):
    pair = Pair(a, np.ones(3))
    deep, shallow = copy.deepcopy(pair), copy.copy(pair)
    deep.right += a
    shallow.right *= a
    return deep.product() + pair.product()


SAMPLES = [
    *sample(ANY, X),
    *sample(ANY, Z, single=False),
    *sample(ANY, np.zeros((0, 2)), single=False),
    *sample([np.deg2rad, np.rad2deg, np.sign, np.float64, np.complex128], X),
    *sample([np.sqrt, np.cbrt, np.log, np.log2, np.log10, np.log1p], POSITIVE),
    *sample([np.sqrt, np.log, np.arcsin, np.arccos, np.arccosh, np.arctanh], Z, single=False),
    *sample([np.arcsin, np.arccos, np.arctanh], UNIT),
    *sample(np.arccosh, LARGE),
    *sample(BINARY + REAL_BINARY, X, Y),
    *sample(BINARY, normal(2, 1), Z),
    *sample(BINARY + REAL_BINARY, 0.7, Y),
    *sample(BINARY, np.zeros((0, 1)), Y),
    *sample([operator.pow, np.power], POSITIVE, Y),
    *sample(np.power, Z, 1.7),
    *sample(real_power, 1.6, 0.7, via=lambda f, x, y: x**y),
    *sample(np.power, X, 3),
    *sample(np.where, X > 0, X, Y),
    *sample(np.clip, X, -0.5, uniform(0.2, 0.4, 3)),
    *sample([float, complex, abs], -0.7),
    *sample(complex, 0.7, -0.2),
    *sample(np.ndarray.item, normal(1, 1)),
    *sample(np.ndarray.astype, X, complex),
    *sample(np.astype, X, np.float64, copy=False),
    *sample(REDUCTIONS, X),
    *sample(REDUCTIONS, normal(2, 3, 4), axis=(0, -1)),
    *sample(REDUCTIONS, X, 1, keepdims=True),
    *sample([np.sum, np.mean], X, axis=1, where=np.array([True, False, True])),
    *sample(np.cumsum, X),
    *sample(np.cumsum, X, -1, float),
    *(
        case
        for a, b in [
            ((3,), (3,)),
            ((2, 3), (3,)),
            ((3,), (3, 2)),
            ((2, 3), (3, 4)),
            ((4, 2, 3), (3, 2)),
        ]
        for case in sample([operator.matmul, np.dot], complex_normal(*a), normal(*b))
    ),
    *sample(np.matmul, normal(2, 1, 2, 3), complex_normal(3, 3, 2)),
    *sample(np.matmul, normal(3), normal(2, 3, 2)),
    *sample([np.vdot, np.outer], Z, complex_normal(3, seed=2)),
    *sample([np.array, np.asarray], [[1.5, 2], (0.5, -1.0)]),
    *sample(np.array, Y, ndmin=2),
    *sample([np.concatenate, np.stack], [X, normal(2, 3, seed=1)], axis=-1),
    *sample(np.concatenate, (X, [0.5, 2.0]), axis=None),
    *sample(np.full, (2, 3), Y),
    *sample(np.full_like, Fixed(X), 0.3),
    *sample([np.transpose, np.ndarray.transpose], normal(2, 3, 4), (1, 2, 0)),
    *sample([np.swapaxes, np.moveaxis], normal(2, 3, 4), 0, -1),
    *sample([np.matrix_transpose, np.ravel, np.ndarray.flatten, np.ndarray.tolist], X),
    *sample(np.ndarray.__copy__, X),
    *sample(np.ravel, X.T, "K"),
    *sample(np.expand_dims, X, (0, -1)),
    *sample(np.squeeze, normal(1, 3, 1)),
    *sample([np.reshape, np.ndarray.reshape], X, (3, -1)),
    *sample([np.broadcast_to, helpers.spread], Y, (2, 3)),
    *sample(helpers.unbroadcast, X, (1, 3)),
    *sample(helpers.as_direction, X, Fixed(X), "tangent"),
    *sample(np.ndarray.fill, X, 0.5, via=lambda f, a, v: (f(a[0], v), a * a)[1]),
    *sample(ANY_RANK, normal(2, 4), X, complex_normal(3, 4), via=flattened),
    *sample(ANY_RANK, normal(2, 4), Y, normal(2, 3, 4), via=flattened),
    *sample(ANY_RANK, normal(4, 2), normal(4, 2, 3), Z, via=flattened),
    *sample([math.sqrt, math.sin, math.cos, math.asin, math.acos, math.sinh, math.cosh], 0.6),
    *sample([math.asinh, math.expm1, math.erf, math.erfc, math.fabs, math.log, math.tanh], 0.6),
    *sample(math.acosh, 1.6),
    *sample([math.hypot, math.pow, math.log, math.atan2], 1.6, 0.7),
    *sample(math.hypot, 1.6, 0.7, 0.2),
    *sample([math.prod, sum, max, min], [1.6, 0.7, 0.9]),
    *sample([any, all], Y, via=lambda f, a: a * a if f(v > 0.9 for v in a) else -a),
    *sample(map, Y, via=lambda f, a: sum(f(math.hypot, a, a * a))),
    *sample(filter, Y, via=lambda f, a: sum(f(lambda v: v > 0.9, a), a[0])),
    *sample(functools.reduce, Y, via=lambda f, a: f(operator.mul, a)),
    *sample(itertools.product, Y, via=lambda f, a: sum(u * v for u, v in f(a, repeat=2))),
    *sample(itertools.chain, Y, via=lambda f, a: math.prod(f(a, a + 1))),
    *sample(itertools.chain.from_iterable, X, via=lambda f, a: math.prod(f(a))),
    *sample(
        itertools.starmap, Y, via=lambda f, a: sum(f(operator.mul, enumerate(a * a))), static=None
    ),
    *sample(CHOOSING, Y, via=lambda f, a: np.array([u * v * v for u, v in f(a, 2)])),
    *sample(CHOOSING, X, via=lambda f, a: sum(u @ v**2 for u, v in f(a, r=2))),
    *sample(CHOOSING, Y, via=lambda f, a: sum(a[i] * a[j] ** k for i, j, k in f(range(len(a)), 3))),
    *sample(itertools.permutations, 0.3, 0.7, via=lambda f, *a: [u / v for u, v in f(a)]),
    *sample(itertools.pairwise, Y, via=lambda f, a: np.array([u / v for u, v in f(a)])),
    *sample(itertools.pairwise, X.T, via=lambda f, a: sum(u @ v for u, v in f(a))),
    *sample(
        itertools.pairwise, Y, via=lambda f, a: sum(u / v for u, v in f(map(abs, a))), static=None
    ),
    *sample(operator.itemgetter, X, via=lambda f, a: f(1)(a) * f("k", "j")({"j": 1, "k": a})[0]),
    *sample(operator.attrgetter, Z, via=lambda f, a: f("imag")(a) * f("T.real", "size")(a)[0]),
    *sample(operator.methodcaller, X, via=lambda f, a: f("clip", a[0, 0], max=9)(a * a)),
    *sample(operator.getitem, X, via=by_named_rows),
    *sample(object.__reduce_ex__, Y, via=with_copies, static=None),
    *sample(itertools.accumulate, Y, via=lambda f, a: sum(f(a, operator.mul))),
    *sample(dataclasses.replace, Y, via=lambda f, a: f(Pair(a, a), right=a * a).product()),
    *sample(helpers.zeros_like_list, Y, via=lambda f, a: a * a + f([a, 0.5])[0]),
]
