"""Evaluate a sparse Jacobian, and notice when its pattern no longer holds.

Beside the colours, each call carries one direction without a pattern. The matrix must give the
same derivative along it. If it does not, an index or a trip count has changed.
"""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s import extras
from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import BoundCall
from s2s.driver.evaluator import Evaluator
from s2s.driver.request import Request
from s2s.driver.runner import Runner, nested
from s2s.driver.sparse.colouring import colours_of, dense_rows
from s2s.driver.sparse.patterns import Pattern, Reach, pattern_of, united
from s2s.errors import UnsupportedError


def _flat(leaves: Any) -> Any:
    return np.concatenate([np.zeros(0, np.float32), *map(np.ravel, leaves)])


def _cut(flat: Any, shapes: list[tuple[int, ...]], dtypes: list[Any]) -> list[Any]:
    """The last axis of `flat`, in parts of these shapes."""
    parts = np.split(flat, np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1], -1)
    return [
        np.array(part.reshape((*flat.shape[:-1], *shape)), dtype, order="C")[()]
        for part, shape, dtype in zip(parts, shapes, dtypes, strict=True)
    ]


def _transposed(pattern: Pattern) -> Pattern:
    order = np.argsort(pattern.columns, kind="stable")
    rows, columns = pattern.columns[order], pattern.rows[order]
    return pattern._replace(rows=rows, columns=columns, shape=pattern.shape[::-1])


class Plan:
    """The directions that find the entries of a pattern, and where each entry then stands."""

    def __init__(self, pattern: Pattern, aside: Any, is_symmetric: bool = False) -> None:
        """The rows `aside` are not read from the products with the directions."""
        self.pattern, (rows, columns, (m, n), _) = pattern, pattern
        is_aside = np.isin(rows, aside)
        is_coloured = ~is_aside & ~np.isin(columns, aside if is_symmetric else ())
        colours = colours_of(rows[is_coloured], columns[is_coloured], (m, n))
        count = int(colours.max(initial=0)) + 1
        if is_symmetric:  # a column with a colour of its own also gives its row
            colours[aside], count = count + np.arange(len(aside)), count + len(aside)
            self.places = np.where(
                is_aside, colours[rows] * m + columns, colours[columns] * m + rows
            )
        else:
            self.places = colours[columns] * m + rows
        self.reversed_rows = [] if is_symmetric else aside.tolist()
        self.check = np.random.default_rng(0).uniform(1.0, 2.0, n).astype(np.float32).astype(float)
        self.directions: Any = np.vstack([colours == np.arange(count)[:, None], self.check])
        self.starts = np.searchsorted(rows, np.arange(m + 1))
        self.noise = np.zeros(m)
        """What cancellation alone makes each row miss its check by, over the largest row."""
        is_unused = np.ones((count, m), bool)
        is_unused.ravel()[self.places] = is_unused[:, aside] = False
        self.unused = np.flatnonzero(is_unused)
        """The places in the products that the pattern says are zero."""
        self.seeds: tuple[Any, ...] = ()
        """The directions, in the shapes of the inputs."""

    @functools.cached_property
    def _blank(self) -> Any:
        sparse = extras.require("scipy.sparse", "scipy", "a sparse derivative")
        columns, shape = self.pattern.columns, self.pattern.shape
        dtype = np.int32 if max(len(columns), *shape) < 2**31 else np.int64
        parts = np.zeros(len(columns), bool), columns.astype(dtype), self.starts.astype(dtype)
        return sparse.csr_array(parts, shape)

    def matrix(self, products: Any, row_of: Callable[[int], Any] | None = None) -> Any:
        entries, columns = products.take(self.places), self.pattern.columns
        for row in self.reversed_rows if row_of else ():
            span = slice(*self.starts[row : row + 2])
            entries[span] = row_of(row)[columns[span]]  # type: ignore[misc]
        found = copy.copy(self._blank)  # the constructor's checks cost as much as a small sweep
        found.data, found.indices, found.indptr = entries, found.indices.copy(), found.indptr.copy()
        return found

    def holds(self, matrix: Any, products: Any, is_fresh: bool) -> bool:
        """A pattern that was found at this very point is only tested for gross faults."""
        with np.errstate(all="ignore"):
            eps, wanted = np.finfo(products.dtype).eps, np.abs(products[-1])
            miss, strays = np.abs(matrix @ self.check - products[-1]), products.take(self.unused)
            if not is_fresh and strays.any() and np.nan_to_num(strays).any():
                return False
            if not is_fresh and (miss <= eps**0.8 * wanted).all():
                return True
            scale = abs(matrix) @ self.check
            largest = scale.max(where=np.isfinite(scale), initial=np.finfo(scale.dtype).tiny)
            is_missed = miss > eps**0.8 * scale + self.noise * largest
            if not is_fresh:
                return not (is_missed | np.isnan(miss)).any()
            if miss.max(where=np.isfinite(miss), initial=0.0) > eps**0.5 * max(largest, eps):
                return False
            self.noise[is_missed] = np.minimum(100 * miss[is_missed] / largest, eps**0.5)
            self.unused = self.unused[strays == 0]
            return True


class _Found(NamedTuple):
    matrix: Any
    output: Nested
    sizes: list[int]
    """Of the leaves of the output."""
    aux: Any


class SparseJacobian:
    def __init__(self, fun: Any, request: Request, is_for_any_index: bool = False) -> None:
        """`is_for_any_index`: the pattern also holds for all indices that the inputs decide."""
        self.reach = Reach.ANY_INDEX if is_for_any_index else Reach.BOTH_ARMS
        self.is_symmetric = request.mode == "hessian"
        request = request._replace(is_sparse=False)
        function = Evaluator(fun, request._replace(mode="grad")) if self.is_symmetric else fun
        self.by_columns = Evaluator(function, request._replace(mode="columns"))
        self._forward: tuple[Any, Plan] | None = None
        self._reverse: Plan | None = None

    def __call__(self, args: Any, kwargs: Any) -> Any:
        call = self.bound(args, kwargs)
        found = self._by_colours(call, args, kwargs) or self._by_one_tape(call, args, kwargs)
        heights = list(itertools.pairwise([0, *itertools.accumulate(found.sizes)]))
        widths = list(itertools.pairwise([0, *itertools.accumulate(map(np.size, call.inputs))]))

        def block(height: Any, width: Any) -> Any:
            is_whole = len(heights) == len(widths) == 1
            return found.matrix if is_whole else found.matrix[slice(*height), slice(*width)]

        blocks = found.output.rebuilt([call.split([block(h, w) for w in widths]) for h in heights])
        return (blocks, found.aux) if call.request.has_aux else blocks

    def bound(self, args: Any, kwargs: Any) -> BoundCall:
        call = BoundCall(Runner(), self.by_columns.fun, self.by_columns.request, args, kwargs)
        if not call.inputs or any(map(np.iscomplexobj, call.inputs)):
            raise TypeError(f"a sparse derivative needs real floats in {call.names}")
        return call

    def plan_for(
        self, call: BoundCall, args: Any, kwargs: Any, detours: bool = True
    ) -> Plan | None:
        """A plan that is valid for this call. It is the last one if that still is."""
        pattern = pattern_of(
            self.by_columns.variant(mode="jacfwd"),
            args,
            kwargs,
            self.reach if detours else Reach.PATH,
        )
        if pattern is None:
            return None
        pattern = united(pattern, _transposed(pattern)) if self.is_symmetric else pattern
        if (old := self.known_plan(call)) and old.pattern.shape == pattern.shape:
            both = united(pattern, old.pattern)
            if len(both.rows) == len(old.pattern.rows):
                return old
            pattern = both if pattern.has_branches else pattern
        aside = dense_rows(pattern.rows, pattern.shape[0], self.is_symmetric)
        plan, forms = Plan(pattern, aside, self.is_symmetric), self._forms(call.inputs)
        plan.seeds, plan.directions = tuple(_cut(plan.directions, *forms)), None
        self._forward = forms, plan
        return plan

    def known_plan(self, call: BoundCall) -> Plan | None:
        forms, plan = self._forward or (None, None)
        return plan if forms == self._forms(call.inputs) else None

    def _forms(self, leaves: Any) -> tuple[list[Any], list[Any]]:
        return list(map(np.shape, leaves)), list(map(np.result_type, leaves))

    def _by_colours(self, call: BoundCall, args: Any, kwargs: Any) -> _Found | None:
        """For a function that compiles and has no effects, and so may run more than once."""
        for detours in (None, True, False):
            is_fresh = detours is not None
            plan = (
                self.plan_for(call, args, kwargs, bool(detours))
                if is_fresh
                else self.known_plan(call)
            )
            if plan is None:
                continue
            program = self.by_columns.find((plan.seeds, *args), kwargs)[0].code
            if program is None or not program.can_run_again:
                return None
            if found := self._tried(plan, is_fresh, args, kwargs):
                return found
        return None

    def _tried(self, plan: Plan, is_fresh: bool, args: Any, kwargs: Any) -> _Found | None:
        result = self.by_columns(plan.seeds, *args, **kwargs)
        columns, aux = result if self.by_columns.request.has_aux else (result, None)
        output, count = _real(nested(columns)), len(plan.seeds[0])
        parts = [leaf.reshape(count, leaf.size // count) for leaf in output.leaves]
        if sum(part.shape[1] for part in parts) != plan.pattern.shape[0] or not parts:
            return None
        products = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        forms = self._forms([leaf[0] for leaf in output.leaves])

        def row_of(row: int) -> Any:
            unit = output.rebuilt(_cut(np.eye(1, products.shape[1], row)[0], *forms))
            adjoint = self.by_columns.variant(mode="adjoint")
            return _flat(nested(adjoint(*args, **kwargs, cotangent=unit)[1]).leaves)

        matrix = plan.matrix(products, row_of)
        sizes = [part.shape[1] for part in parts]
        return (
            _Found(matrix, output, sizes, aux) if plan.holds(matrix, products, is_fresh) else None
        )

    def _by_one_tape(self, call: BoundCall, args: Any, kwargs: Any) -> _Found:
        """The function runs once, and its tape is swept for each colour of the rows."""
        result, pullback = self.by_columns.variant(mode="vjp")(*args, **kwargs)
        value, aux = result if call.request.has_aux else (result, None)
        is_wrapped = hasattr(value, "__array__") and not nested(value).leaves
        output = _real(nested(np.asarray(value) if is_wrapped else value))
        forms, sizes = self._forms(output.leaves), list(map(np.size, output.leaves))
        shape = sum(map(np.size, call.inputs)), sum(sizes)

        def pulled(weights: Any) -> Any:
            return _flat(nested(pullback(output.rebuilt(_cut(weights, *forms)))).leaves)

        plan = self._reverse if self._reverse and self._reverse.pattern.shape == shape else None
        for is_fresh in (False, True):
            if is_fresh:
                pattern = _transposed(_reached(pulled, shape[::-1]))
                pattern = united(pattern, plan.pattern) if plan else pattern
                plan = self._reverse = Plan(pattern, np.zeros(0, np.intp))
            if plan is not None:
                products = np.array([pulled(direction) for direction in plan.directions])
                matrix = plan.matrix(products)
                if plan.holds(matrix, products, is_fresh):
                    break
        return _Found(matrix.T.tocsr(), output, sizes, aux)


def _real(output: Nested) -> Nested:
    if any(map(np.iscomplexobj, output.leaves)):
        raise TypeError("a sparse derivative needs a real result. Return its two parts.")
    return output


def _reached(pulled: Callable[[Any], Any], shape: tuple[int, int]) -> Pattern:
    """Row by row. A NaN reaches each entry on the path that was taken, also through zeros."""
    found = []
    for row in range(shape[0]):
        weights = np.eye(1, shape[0], row)[0]
        is_reached = pulled(weights) != 0
        try:
            is_reached |= pulled(np.where(weights, np.nan, 0.0)) != 0
        except (ValueError, UnsupportedError):  # a solver on the way turns NaNs down
            is_reached[:] = True
        found.append(np.flatnonzero(is_reached))
    rows = np.repeat(np.arange(shape[0]), list(map(len, found)))
    return Pattern(rows, np.concatenate([rows[:0], *found]), shape, True)
