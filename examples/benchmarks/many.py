"""`vmap` beside JAX's, and what a memory limit costs.

Usage: python examples/benchmarks/many.py
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from features import peak_kib, ratio

import s2s

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
RNG = np.random.default_rng(0)


def surprise(w, x, y, xp=np):
    """The loss of one row of a logistic regression."""
    z = x @ w
    return xp.logaddexp(0.0, z) - y * z


def field(x, first, second, xp=np):
    """A network with one hidden layer."""
    return xp.tanh(first @ x) @ second


def laplacian(x, first, second):
    return np.trace(s2s.hessian(field)(x, first, second))


def laplacian_in_jax(x, first, second):
    return jnp.trace(jax.hessian(field)(x, first, second, jnp))


def over_jax(ours, theirs, axes, *args):
    mine = s2s.vmap(ours, in_axes=axes, backend="numba")
    compiled, given = jax.jit(jax.vmap(theirs, in_axes=axes)), jax.device_put(args)
    np.testing.assert_allclose(mine(*args), compiled(*given), atol=1e-10)
    return ratio(partial(mine, *args), lambda: compiled(*given).block_until_ready())


def wave_misfit(stiffness, pulse):
    before, now, misfit = np.zeros_like(stiffness), np.zeros_like(stiffness), 0.0
    for push in pulse:
        bend = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        after = 2 * now - before
        after[1:-1, 1:-1] += stiffness[1:-1, 1:-1] * bend
        after[2, 2] += push
        misfit += np.sum(after[-3] ** 2)
        before, now = now, after
    return misfit


def limited_over_unlimited(backend):
    args = RNG.uniform(0.15, 0.2, (100, 100)), np.sin(np.arange(1000.0))
    tape = s2s.grad(wave_misfit).explain(*args).tape_bytes
    unlimited = partial(s2s.grad(wave_misfit, backend=backend), *args)
    limited = partial(s2s.grad(wave_misfit, backend=backend, memory_limit=tape / 10), *args)
    np.testing.assert_allclose(limited(), unlimited())
    assert peak_kib(limited) * 1024 <= tape / 10
    return ratio(limited, unlimited)


def main():
    rows = RNG.normal(size=10), RNG.normal(size=(20_000, 10)), RNG.integers(0, 2, 20_000) * 1.0
    network = RNG.normal(size=(1000, 3)), RNG.normal(size=(32, 3)), RNG.normal(size=32)
    in_jax = jax.grad(partial(surprise, xp=jnp))
    scores = over_jax(s2s.grad(surprise), in_jax, (None, 0, 0), *rows)
    curvatures = over_jax(laplacian, laplacian_in_jax, (0, None, None), *network)
    print(f"{scores:6.2f}  gradients for 20,000 rows, over JAX")
    print(f"{curvatures:6.2f}  a Laplacian at 1,000 points, over JAX")
    for backend in ("numpy", "numba"):
        print(f"{limited_over_unlimited(backend):6.2f}  a tenth of the tape, on {backend}")


if __name__ == "__main__":
    main()
