"""Evaluate a sparse Jacobian, and find its pattern again when that no longer holds."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from s2s.driver.argument_trees import Nested
from s2s.driver.bound_call import BoundCall
from s2s.driver.evaluator import Evaluator
from s2s.driver.request import Request
from s2s.driver.runner import Runner, nested
from s2s.driver.sparse.colouring import dense_rows
from s2s.driver.sparse.patterns import Pattern, Reach, pattern_of, united
from s2s.driver.sparse.plans import Plan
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
        self._by_rows = self.by_columns.variant(mode="adjoint")
        self._is_plain = request.wrt == (0,) and request.is_single and not request.has_aux

    def __call__(self, args: Any, kwargs: Any) -> Any:
        if (matrix := self._as_before(args, kwargs)) is not None:
            return matrix
        call = self.bound(args, kwargs)
        found = self._by_colours(call, args, kwargs) or self._by_one_tape(call, args, kwargs)
        heights = list(itertools.pairwise([0, *itertools.accumulate(found.sizes)]))
        widths = list(itertools.pairwise([0, *itertools.accumulate(map(np.size, call.inputs))]))

        def block(height: Any, width: Any) -> Any:
            is_whole = len(heights) == len(widths) == 1
            return found.matrix if is_whole else found.matrix[slice(*height), slice(*width)]

        blocks = found.output.rebuilt([call.split([block(h, w) for w in widths]) for h in heights])
        return (blocks, found.aux) if call.request.has_aux else blocks

    def _as_before(self, args: Any, kwargs: Any) -> Any:
        """A solver's call, from one array to another, needs no arguments taken apart."""
        if not (self._is_plain and self._forward and args and type(args[0]) is np.ndarray):
            return None
        forms, plan = self._forward
        if forms != ([args[0].shape], [args[0].dtype]):
            return None
        is_sure = plan.pattern.surely_holds is not None and plan.pattern.surely_holds(args, kwargs)
        if not (is_sure or self._can_sweep(plan, args, kwargs)):
            return None
        seeds = plan.seeds[0][:-1] if is_sure else plan.seeds[0]
        columns = self.by_columns((seeds,), *args, **kwargs)
        if type(columns) is not np.ndarray or columns.dtype.kind != "f":
            self._is_plain = False
            return None
        if is_sure and columns.size != len(columns) * plan.pattern.shape[0]:
            return None
        if is_sure:
            return plan.matrix(columns, self._row_finder(plan, [columns], _only, args, kwargs))
        return self._matrix(plan, [columns], _only, False, args, kwargs)

    def _can_sweep(self, plan: Plan, args: Any, kwargs: Any) -> bool:
        program = self.by_columns.find((plan.seeds, *args), kwargs)[0].code
        return program is not None and program.can_run_again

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
                old.pattern = old.pattern._replace(surely_holds=pattern.surely_holds)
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
            if not self._can_sweep(plan, args, kwargs):
                return None
            if found := self._tried(plan, is_fresh, args, kwargs):
                return found
        return None

    def _tried(self, plan: Plan, is_fresh: bool, args: Any, kwargs: Any) -> _Found | None:
        result = self.by_columns(plan.seeds, *args, **kwargs)
        columns, aux = result if self.by_columns.request.has_aux else (result, None)
        output, count = _real(nested(columns)), len(plan.seeds[0])
        matrix = self._matrix(plan, output.leaves, output.rebuilt, is_fresh, args, kwargs)
        sizes = [leaf.size // count for leaf in output.leaves]
        return None if matrix is None else _Found(matrix, output, sizes, aux)

    def _matrix(
        self, plan: Plan, columns: Any, rebuilt: Any, is_fresh: bool, args: Any, kwargs: Any
    ) -> Any:
        """From the products for each leaf of the result, or None if the plan does not hold."""
        count, height = len(plan.seeds[0]), plan.pattern.shape[0]
        parts = [leaf.reshape(count, leaf.size // count) for leaf in columns]
        if sum([part.shape[1] for part in parts]) != height or not parts:
            return None
        products = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        matrix = plan.matrix(products, self._row_finder(plan, columns, rebuilt, args, kwargs))
        return matrix if plan.holds(matrix, products, is_fresh) else None

    def _row_finder(
        self, plan: Plan, columns: Any, rebuilt: Any, args: Any, kwargs: Any
    ) -> Callable[[int], Any]:
        def row_of(row: int) -> Any:
            height = plan.pattern.shape[0]
            forms = [leaf.shape[1:] for leaf in columns], [leaf.dtype for leaf in columns]
            if (known := plan.units.get(row)) is None or known[0] != forms:
                known = plan.units[row] = forms, _cut(np.eye(1, height, row)[0], *forms)
            found = self._by_rows(*args, **kwargs, cotangent=rebuilt(known[1]))[1]
            return found.ravel() if type(found) is np.ndarray else _flat(nested(found).leaves)

        return row_of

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


def _only(leaves: Any) -> Any:
    return leaves[0]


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
