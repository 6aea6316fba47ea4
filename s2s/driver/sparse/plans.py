"""Read a sparse matrix from its products with a few directions, and check its pattern.

Beside the colours, a call carries one direction without a pattern. The matrix must give the same
derivative along it. If it does not, an index or a trip count has changed. Where that is known to be
impossible, only the first call does so.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s import extras
from s2s.driver.sparse.colouring import colours_of
from s2s.driver.sparse.patterns import Pattern


class Plan:
    """The directions that find the entries of a pattern, and where each entry then stands."""

    def __init__(self, pattern: Pattern, aside: Any, is_symmetric: bool = False) -> None:
        """The rows `aside` are not read from the products with the directions."""
        self.pattern, (rows, columns, (m, n), *_) = pattern, pattern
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
        self.units: dict[int, Any] = {}
        """For each of the `reversed_rows`: the forms of the result, and a cotangent in them."""

    @functools.cached_property
    def _blank(self) -> Any:
        sparse = extras.require("scipy.sparse", "scipy", "a sparse derivative")
        columns, shape = self.pattern.columns, self.pattern.shape
        dtype = np.int32 if max(len(columns), *shape) < 2**31 else np.int64
        parts = np.zeros(len(columns), bool), columns.astype(dtype), self.starts.astype(dtype)
        return sparse.csr_array(parts, shape)

    def matrix(self, products: Any, row_of: Callable[[int], Any] | None = None) -> Any:
        entries, columns = products.take(self.places, mode="clip"), self.pattern.columns
        for row in self.reversed_rows if row_of else ():
            span = slice(*self.starts[row : row + 2])
            entries[span] = row_of(row)[columns[span]]  # type: ignore[misc]
        blank = self._blank
        found = object.__new__(type(blank))  # the constructor's checks cost as much as a sweep
        vars(found).update(vars(blank))
        found.data, found.indices, found.indptr = entries, blank.indices.copy(), blank.indptr.copy()
        return found

    def holds(self, matrix: Any, products: Any, is_fresh: bool) -> bool:
        """A pattern that was found at this very point is only tested for gross faults."""
        with np.errstate(all="ignore"):
            miss, strays = matrix @ self.check, products.take(self.unused, mode="clip")
            np.abs(np.subtract(miss, products[-1], out=miss), out=miss)
            if is_fresh:
                return self._learn(matrix, miss, strays)
            if np.count_nonzero(strays != 0) and np.nan_to_num(strays).any():
                return False
            # Each scale bounds the next from below, and costs less.
            rounding, wanted = _eps(products.dtype) ** 0.8, np.abs(products[-1])
            (rows,) = (~(miss <= rounding * wanted)).nonzero()
            if not len(rows):
                return True
            allowed = rounding * np.abs(products[:-1].take(rows, 1)).sum(0)
            allowed += self.noise[rows] * (top if (top := wanted.max()) < np.inf else 0.0)
            if (miss[rows] <= allowed).all():
                return True
            scale, largest = self._scale(matrix)
            return not ((miss > rounding * scale + self.noise * largest) | np.isnan(miss)).any()

    def _scale(self, matrix: Any) -> tuple[Any, float]:
        """The size of the terms that cancel in each row's check, and the largest of those."""
        scale = abs(matrix) @ self.check
        return scale, scale.max(where=np.isfinite(scale), initial=np.finfo(scale.dtype).tiny)

    def _learn(self, matrix: Any, miss: Any, strays: Any) -> bool:
        """Note what rounding does at a point where the pattern is known to hold."""
        (scale, largest), eps = self._scale(matrix), _eps(strays.dtype)
        if miss.max(where=np.isfinite(miss), initial=0.0) > eps**0.5 * max(largest, eps):
            return False
        is_missed = miss > eps**0.8 * scale + self.noise * largest
        self.noise[is_missed] = np.minimum(100 * miss[is_missed] / largest, eps**0.5)
        self.unused = self.unused[strays == 0]
        return True


@functools.cache
def _eps(dtype: Any) -> float:
    return float(np.finfo(dtype).eps)
