"""Direct solves with sparse matrices. The derivatives reuse the factors of the solve itself."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from s2s.dynamic.poison import call_opaque
from s2s.errors import NotStatic
from s2s.extend.implicit import constant_call, without_derivative
from s2s.extend.tracking import Level, as_array, replaces
from s2s.ir.nodes import Const, Tree, Value
from s2s.ir.primitive import Function
from s2s.ir.types import Kind, Number, Opaque, number
from s2s.libraries.scipy.sparse.compiled import Sparse, layout_of, outer_entries
from s2s.libraries.scipy.sparse.patterns import complete, on_complete
from s2s.libraries.scipy.sparse.structure import from_source, if_veiled
from s2s.rules.queries import at_run_time, conj
from s2s.rules.registry import Array, composite, constant, general, linear
from s2s.runtime.sparse import solve_with, sparse_dot, sparse_factors, sparse_solve
from s2s.specialize.context import Context, intrinsic

constant(sparse_factors, infer=lambda *_: Opaque(object))


def _like(dtype_of: Value, b: Value) -> Number:
    return number([Kind("array", dtype_of.number.dtype, b.number.rank)], b.number.shape)


def _solution(data: Value, b: Value, *_: Tree) -> Number:
    return _like(data, b)


def _solve_adjoint(
    g: Array, x: Array, data: Array, b: Array, layout: Any, solver: Any, transposed: bool = False
) -> Any:
    d_b = conj(sparse_solve(data, conj(g), layout, solver, not transposed))
    return outer_entries(-d_b, x, layout, data, transposed), d_b


@general(
    sparse_solve,
    operands=2,
    mixes=True,
    core_axes=3,
    literal=("transposed",),
    infer=_solution,
    adjoint=_solve_adjoint,
)
def solve_tangent(
    d_data: Array,
    d_b: Array,
    x: Array,
    data: Array,
    b: Array,
    layout: Any,
    solver: Any,
    transposed: bool = False,
) -> Any:
    change = sparse_dot(d_data, -x, layout, transposed)
    return (
        sparse_solve(data, change, layout, solver, transposed),
        sparse_solve(data, d_b, layout, solver, transposed),
    )


@linear(
    solve_with, mixes=True, core_axes=2, literal=("transposed",), infer=lambda b, *_: _like(b, b)
)
def constant_solve(g: Array, b: Array, solver: Any, transposed: bool = False) -> Array:
    return conj(solve_with(conj(g), solver, not transposed))


def _inexact(dtype: Any) -> Any:
    return np.promote_types(dtype, np.float32)


def _solved(a: Sparse, b: Array, permc_spec: Any) -> Array:
    dtype = np.promote_types(_inexact(a.data.dtype), b.dtype)
    data, layout = np.asarray(a.data, dtype), layout_of(a)
    x = sparse_solve(data, b, layout, sparse_factors(data, layout, permc_spec))
    return x[:, 0] if np.ndim(b) == 2 and b.shape[1] == 1 else x


def solve_entries(entries: Array, rows: Array, cols: Array, b: Array) -> Array:
    """The solution of a banded system that is given by its entries. `b` may have any more axes."""
    data = np.asarray(entries, np.promote_types(entries.dtype, b.dtype))
    layout = ("coo", (len(b), len(b)), rows, cols)
    factors = sparse_factors(data, layout, "NATURAL")
    return sparse_solve(data, b.reshape(len(b), -1), layout, factors).reshape(np.shape(b))


@composite(linalg.spsolve)
def spsolve(A: Sparse, b: Array, permc_spec: Any = None, use_umfpack: bool = True) -> Array:
    if not isinstance(A, _COMPRESSED) or not isinstance(b, np.ndarray):
        at_run_time()
    return _solved(A, b, permc_spec)


_COMPRESSED = (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)


@replaces(linalg.spsolve)
@on_complete
def spsolve_anything(
    level: Level, fn: Function, A: Any, b: Any, permc_spec: Any = None, use_umfpack: bool = True
) -> Any:
    if not isinstance(A, _COMPRESSED):
        message = "spsolve requires A be CSC or CSR matrix format"
        warnings.warn(message, sparse.SparseEfficiencyWarning, stacklevel=2)
        A = level.call(sparse.csc_array, A)
    # The solution for a sparse right-hand side is full, although SciPy returns it as sparse.
    dense = level.call(b.toarray) if sparse.issparse(b) else as_array(level, b)
    x = level.call(_solved, complete(level, A), dense, permc_spec)
    return level.call(type(A), x) if sparse.issparse(b) and x.ndim == 2 else x


@replaces(linalg.spsolve_triangular)
def spsolve_triangular(
    level: Level,
    fn: Function,
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    plain = level.call(constant_call, fn, A, b, lower, unit_diagonal=unit_diagonal)
    skip = int(unit_diagonal)
    part = level.call(sparse.tril if lower else sparse.triu, A, -skip if lower else skip, "csc")
    if unit_diagonal:
        part = level.call(part.__add__, sparse.eye_array(part.shape[0], dtype=part.dtype))
    b = as_array(level, b)
    x = level.call(np.reshape, level.call(_solved, complete(level, part), b, "NATURAL"), b.shape)
    if not np.abs(x - plain).max() <= np.sqrt(np.finfo(x.dtype).eps) * np.abs(plain).max():
        raise NotImplementedError("its matrix is not triangular, or not finite")
    if overwrite_A:  # what SciPy leaves in it has no derivative
        call_opaque(level, fn, (A, np.zeros(b.shape), lower, True, False, unit_diagonal), {})
    if overwrite_b:
        call_opaque(level, fn, (A, b, lower, False, True, unit_diagonal), {})
    return x


if_veiled([linalg.norm], on_complete(from_source))


def dtype_of_factors(lu: Any) -> Any:
    """`SuperLU` has no attribute for it. A solve with no right-hand sides takes no time."""
    return lu.solve(np.zeros((lu.shape[0], 0), np.float32)).dtype


@intrinsic(dtype_of_factors)
def _guarded_dtype(cx: Context, lu: Value) -> Const:
    path, guard = cx.inputs.leaves.get(lu), cx.inputs.guard
    if path is None:
        raise NotStatic("a factorisation is made at run time")
    dtype = dtype_of_factors(path.example)
    guard.reject(f"{guard.constant(dtype_of_factors)}({path.variable}) != {guard.constant(dtype)}")
    return Const(dtype)


def _right_hand_side(rhs: Array, dtype: Any, trans: str) -> Array:
    if trans not in ("N", "T", "H"):
        raise ValueError("trans must be N, T, or H")
    if not np.can_cast(rhs.dtype, dtype):
        raise TypeError("Cannot cast array data to the type of the factors according to 'safe'")
    return conj(np.asarray(rhs, dtype)) if trans == "H" else np.asarray(rhs, dtype)


@composite(linalg.SuperLU.solve)
def solve_by_factors(self: Any, rhs: Array, trans: str = "N") -> Array:
    x = solve_with(_right_hand_side(rhs, dtype_of_factors(self), trans), self, trans != "N")
    return conj(x) if trans == "H" else x


_NO_FACTORS = "only `solve` is differentiated: the factors' derivatives are never formed."


class VaryingFactors:
    """What `splu` returns for a matrix that varies: its factors, with the matrix they came from."""

    def __init__(self, lu: Any, matrix: Sparse) -> None:
        self.matrix, self.shape, self.nnz = matrix, lu.shape, lu.nnz
        self.perm_r, self.perm_c = lu.perm_r, lu.perm_c
        self.lu = lu

    @property
    def L(self) -> Any:
        return without_derivative(self.lu.L, "`splu(A).L`", _NO_FACTORS)

    @property
    def U(self) -> Any:
        return without_derivative(self.lu.U, "`splu(A).U`", _NO_FACTORS)

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        data = self.matrix.data
        b = _right_hand_side(np.asarray(rhs), data.dtype, trans)
        x = sparse_solve(data, b, layout_of(self.matrix), self.lu, trans != "N")
        return conj(x) if trans == "H" else x


@replaces(linalg.splu)
def splu(level: Level, fn: Function, /, A: Any, *args: Any, **kwargs: Any) -> VaryingFactors:
    lu = fn(A.copy(), *args, **kwargs)
    return VaryingFactors(lu, complete(level, level.call(sparse.csc_array, A, copy=True)))
