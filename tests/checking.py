"""The one checker: a function against its plain call, and each mode against the others."""

import contextlib
import copy
import os
import zlib

import numpy as np
from numpy.testing import assert_allclose

import s2s
from s2s.driver.runner import nested
from s2s.settings import settings


def leaves(value):
    return nested(value).leaves


def flat(parts):
    return np.concatenate([np.ravel(part) for part in parts] or [[]])


def random_like(value, rng):
    noise = rng.normal(size=np.shape(value))
    if np.iscomplexobj(value):
        noise = noise + 1j * rng.normal(size=np.shape(value))
    return noise.astype(np.result_type(value))[()]


def moved(args, direction, step):
    tree = nested(copy.deepcopy(args))
    shifted = []
    for leaf, d in zip(tree.leaves, direction, strict=True):
        if isinstance(leaf, np.ndarray):
            leaf = leaf.copy("K")
            leaf += step * d
        else:
            leaf = type(leaf)(leaf + step * d)
        shifted.append(leaf)
    return tree.rebuilt(shifted, keep=True)


def slope(function, step=1e-4):
    """A fourth-order central difference of a function of one number."""
    near, far = (function(h) - function(-h) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def close(got, want, rtol, what):
    scale = np.max(np.abs(want), initial=1e-2, where=np.isfinite(want))
    assert_allclose(got, want, rtol=rtol, atol=rtol * scale, err_msg=what)


@contextlib.contextmanager
def compiler(**switches):
    before = vars(settings).copy()
    vars(settings).update(switches)
    try:
        yield
    finally:
        vars(settings).update(before)


def is_thorough(name):
    """Whether a case gets the slow checks: all do with `S2S_THOROUGH=1`, and else one in eight."""
    return bool(os.environ.get("S2S_THOROUGH")) or zlib.crc32(name.encode()) % 8 == 0


def is_static(derivative, *args, **kwargs):
    return "makes dynamic calls" not in derivative.source(*args, **kwargs)


def same_forms(got, want, what):
    forms = [[(np.shape(x), np.result_type(x)) for x in leaves(tree)] for tree in (got, want)]
    assert forms[0] == forms[1], what


def first_order(f, args, direction, weights, rtol):
    """Check values and forms, and reverse against forward. Returns the tangent."""
    after = copy.deepcopy(args)
    want = f(*after)
    used = copy.deepcopy(args)
    value, tangent = s2s.jvp(f, used, nested(args).rebuilt(direction))
    same_forms(value, want, "value")
    same_forms(tangent, want, "tangent")
    close(flat(leaves(value)), flat(leaves(want)), rtol, "value")
    close(flat(leaves(used)), flat(leaves(after)), rtol, "arguments afterwards")
    along = np.vdot(flat(weights), flat(leaves(tangent))).real
    size = np.abs(flat(weights)) @ np.abs(flat(leaves(tangent))) + 1e-2
    cotangent = nested(want).rebuilt(weights)
    argnums = tuple(k for k, arg in enumerate(args) if leaves(arg))
    _, pullback = s2s.vjp(f, *copy.deepcopy(args), argnums=argnums)
    _, gradient = s2s.adjoint(f, argnums)(*copy.deepcopy(args), cotangent=cotangent)
    for found in (pullback(cotangent), pullback(cotangent), gradient):
        found = nested(tuple(args[k] for k in argnums)).matched(found, "gradient")
        same_forms(found, args, "gradient")
        assert_allclose(np.vdot(flat(found), flat(direction)).real, along, atol=rtol * size)
    return flat(leaves(tangent))


def second_order(f, args, direction, weights, rtol):
    def loss(*given):
        return weighted(f(*given))

    def weighted(value):
        total = 0.0
        for part, weight in zip(pieces(value), weights, strict=True):
            total = total + np.sum(np.real(np.sin(0.1 * np.real(part * weight)) + part * weight))
        return total

    argnums = tuple(k for k, arg in enumerate(args) if leaves(arg))
    varying = nested(tuple(args[k] for k in argnums))
    gradient = s2s.grad(loss, argnums)

    def flat_like_args(found):
        return flat(varying.matched(found, "gradient"))

    want = slope(lambda h: flat_like_args(gradient(*moved(args, direction, h))))
    _, product = s2s.jvp(gradient, copy.deepcopy(args), nested(args).rebuilt(direction))
    close(flat_like_args(product), want, rtol, "forward over reverse")
    reverse = s2s.adjoint(gradient, argnums)
    _, product = reverse(*copy.deepcopy(args), cotangent=varying.rebuilt(direction))
    close(flat_like_args(product), want, rtol, "reverse over reverse")


def pieces(value):
    """The inexact numbers and arrays in a result, found in a way that s2s can compile."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [piece for item in value for piece in pieces(item)]
    is_number = isinstance(value, float | complex | np.ndarray | np.generic)
    return [value] if is_number and np.result_type(value).kind in "fc" else []


def in_single_precision(args):
    tree = nested(args)
    narrow = {"f": np.float32, "c": np.complex64}
    arrays = [
        x.astype(narrow[x.dtype.kind]) if isinstance(x, np.ndarray) else x for x in tree.leaves
    ]
    return tree.rebuilt(arrays, keep=True)


def check(
    f, *args, second=True, single=False, static=None, rtol=1e-6, switches=({"optimize": False},)
):
    """Check the derivatives of `f` with respect to every float in `args`."""
    rng = np.random.default_rng(1)
    direction = [random_like(leaf, rng) for leaf in leaves(args)]
    weights = [random_like(leaf, rng) for leaf in leaves(f(*copy.deepcopy(args)))]
    assert direction and weights, "nothing varies"
    tangent = first_order(f, args, direction, weights, 1e-9 if rtol <= 1e-6 else rtol)
    close(tangent, slope(lambda h: flat(leaves(f(*moved(args, direction, h))))), rtol, "tangent")
    if static is not None:
        argnums = tuple(k for k, arg in enumerate(args) if leaves(arg))
        cotangent = nested(f(*copy.deepcopy(args))).rebuilt(weights)
        version, _ = s2s.adjoint(f, argnums).find(args, {"cotangent": cotangent})
        assert (version.code is not None) == static, version.failure
    for chosen in switches:
        with compiler(**chosen):
            close(
                first_order(f, args, direction, weights, max(rtol, 1e-9)),
                tangent,
                rtol,
                str(chosen),
            )
    if second:
        second_order(f, args, direction, weights, 30 * rtol)
    if single:
        args = in_single_precision(args)
        direction = [
            np.result_type(x).type(1) * np.asarray(d, np.result_type(x))
            for x, d in zip(leaves(args), direction, strict=True)
        ]
        weights = [random_like(leaf, rng) for leaf in leaves(f(*copy.deepcopy(args)))]
        close(first_order(f, args, direction, weights, 2e-3), tangent, 5e-3, "float32")


def check_kernels(f, *args, rtol=1e-10):
    """Both modes on the Numba backend, with all that can be in a kernel, against NumPy's."""
    rng = np.random.default_rng(1)
    argnums = tuple(k for k, arg in enumerate(args) if leaves(arg))
    varying, value = tuple(args[k] for k in argnums), f(*copy.deepcopy(args))
    tangent, cotangent = (
        nested(tree).rebuilt([random_like(leaf, rng) for leaf in leaves(tree)])
        for tree in (varying, value)
    )
    for mode, seed in [
        (s2s.tangent, {"tangent": tangent}),
        (s2s.adjoint, {"cotangent": cotangent}),
    ]:
        outcomes = []
        for backend in ("numba", "numpy"):
            with compiler(all_kernels=True):
                found = mode(f, argnums, backend=backend)(*(own := copy.deepcopy(args)), **seed)
            outcomes.append(leaves((found, own)))
        same_forms(*outcomes, mode.__name__)
        for got, want in zip(*outcomes, strict=True):
            close(got, want, rtol, mode.__name__)
