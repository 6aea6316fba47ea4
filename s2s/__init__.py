"""s2s: a source-to-source differentiating compiler for Python and NumPy."""

from s2s import dask as dask  # imports Dask only when it is used
from s2s import libraries as _libraries  # noqa: F401  (tells the registry of their rules)
from s2s.api import intrinsics as _intrinsics  # noqa: F401  (lets transforms nest)
from s2s.api import pickling as _pickling  # noqa: F401  (lets derivatives be pickled)
from s2s.api.checking import check_grads
from s2s.api.checkpoints import checkpoint, checkpointed
from s2s.api.custom import custom_jvp, custom_vjp, register_differences, register_jvp, stop_gradient
from s2s.api.derivative import Derivative
from s2s.api.fitting import curve_jacobian
from s2s.api.flattening import flatten
from s2s.api.sparse import constraint, sparsity
from s2s.api.transforms import (
    adjoint,
    differentiable,
    elementwise_grad,
    grad,
    hessian,
    hvp,
    jacfwd,
    jacobian,
    jacrev,
    jit,
    jvp,
    tangent,
    value_and_grad,
    vjp,
    vmap,
)
from s2s.blocks.watching import ForwardAccumulator, GradientTape, UnconnectedGradients
from s2s.bridges import to_jax, to_torch
from s2s.dynamic.nans import debug_nans
from s2s.errors import S2SError, UnsupportedError
from s2s.graphs.graph import Graph, graph

__version__ = "0.1.0"
__all__ = [
    "Derivative",
    "ForwardAccumulator",
    "GradientTape",
    "Graph",
    "S2SError",
    "UnconnectedGradients",
    "UnsupportedError",
    "adjoint",
    "checkpoint",
    "checkpointed",
    "check_grads",
    "constraint",
    "curve_jacobian",
    "custom_jvp",
    "custom_vjp",
    "debug_nans",
    "differentiable",
    "elementwise_grad",
    "flatten",
    "grad",
    "graph",
    "hessian",
    "hvp",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "register_differences",
    "register_jvp",
    "sparsity",
    "stop_gradient",
    "tangent",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
]
