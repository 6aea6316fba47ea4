"""Making sparse matrices, converting them, and moving their entries about."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from s2s.ir.primitive import Function
from s2s.rules.libraries.scipy_sparse import CLASSES, Sparse, sparse_methods
from s2s.rules.libraries.scipy_sparse__coding import ITEMWISE, Coding, built, entries
from s2s.rules.registry import Array, optional
from s2s.rules.tracking import Level, as_array, methods, replaces, signature_of

_MAKERS = "diags diags_array spdiags hstack vstack bmat block_array block_diag tril triu"
_CONVERSIONS = "asformat astype copy tobsr tocoo tocsc tocsr todia todok tolil"
_SELECTIONS = "diagonal getcol getrow reshape sorted_indices transpose"
_ARRAY_BASED = [cls for cls in CLASSES if cls._format not in ITEMWISE]


def _call_with_codes(fn: Function, args: Any, kwargs: Any, replaced: dict[str, Any]) -> Any:
    """Call `fn` with some arguments replaced. Returns its result and the dtype asked for."""
    bound = signature_of(fn).bind(*args, **kwargs)
    dtype = bound.arguments.get("dtype")
    bound.arguments.update(replaced, **({} if dtype is None else {"dtype": np.float64}))
    return fn(*bound.args, **bound.kwargs), dtype


@replaces(
    *(optional(sparse, name) for name in _MAKERS.split()),
    *sparse_methods(f"{_CONVERSIONS} {_SELECTIONS}"),
)
def rearranged(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A function whose result holds nothing but entries of its first argument, and zeros."""
    name, first = next(iter(signature_of(fn).bind(*args, **kwargs).arguments.items()))
    coding = Coding(level)
    result, dtype = _call_with_codes(fn, args, kwargs, {name: coding.anything(first)})
    if fn.__name__ == "astype" and signature_of(fn).bind(*args, **kwargs).kwargs.get("copy", True):
        result = result.copy()
    return coding.decoded(result, dtype)


@replaces(*methods(CLASSES, "__init__"))
def construct(
    level: Level, fn: Function, self: Sparse, /, arg1: Any, *args: Any, **kwargs: Any
) -> None:
    if "shape" not in signature_of(fn).parameters:  # a base class, which stores no entries
        return level.rewritten(fn, (self, arg1, *args), kwargs)  # type: ignore[no-any-return]
    coding = Coding(level)
    if not isinstance(arg1, tuple):
        coded = coding.anything(arg1)
    elif self.format in ("csr", "csc", "bsr") and len(arg1) == 2 and np.ndim(arg1[0]):
        # Entries at the same position are added up, which their numbers must not be.
        shape = signature_of(fn).bind(self, arg1, *args, **kwargs).arguments.get("shape")
        coded = coding.matrix(level.call(sparse.coo_array, arg1, shape=shape))
    else:
        coded = (coding.array(arg1[0]), *arg1[1:])
    _, dtype = _call_with_codes(fn, (self, arg1, *args), kwargs, {"arg1": coded})
    coding.fill(self, coding.dtype if dtype is None else dtype)
    return None


@replaces(*sparse_methods("toarray"))
def toarray(level: Level, fn: Function, self: Sparse, order: Any = None, out: Any = None) -> Array:
    coding = Coding(level)
    dense = coding.decoded(fn(coding.matrix(self), order))
    if out is not None:
        level.call(np.copyto, as_array(level, out), dense)
    return dense if out is None else out


@replaces(*sparse_methods("todense"))
def todense(level: Level, fn: Function, self: Sparse, order: Any = None, out: Any = None) -> Array:
    dense = (
        level.call(self.toarray) if order is out is None else level.call(self.toarray, order, out)
    )
    return np.asmatrix(dense) if isinstance(self, sparse.spmatrix) else dense


@replaces(sparse.find)
def find(level: Level, fn: Function, A: Any) -> tuple[Array, ...]:
    coding = Coding(level)
    *coords, codes = fn(coding.anything(A))
    return (*coords, coding.decoded(codes))


@replaces(*methods(_ARRAY_BASED, "__getitem__"))
def getitem(level: Level, fn: Function, self: Sparse, key: Any) -> Any:
    coding = Coding(level)
    found = fn(coding.matrix(self), key)
    if hasattr(found, "sort_indices"):  # or a comparison would sort the values out of sight
        found.sort_indices()
    return coding.decoded(found)


def become(self: Sparse, other: Sparse) -> None:
    self.__dict__ = dict(vars(other))


def _copy_within(data: Array, targets: Array, values: Array) -> None:
    data[targets] = values


def _update(level: Level, self: Sparse, coding: Coding, twin: Sparse) -> None:
    """Give `self` the entries that the numbers in its twin now stand for."""
    names = ("indices", "indptr", "coords", "offsets", "_shape")
    is_same = self.format not in ITEMWISE and coding.arrays[0][1] is self.data
    if is_same and all(vars(twin).get(name) is vars(self).get(name) for name in names):
        if twin.data.shape == self.data.shape:  # written in place, which views of it must see
            changed = np.nonzero(
                twin.data != np.arange(1, twin.data.size + 1).reshape(twin.data.shape)
            )
            values = coding.values(twin.data[changed], self.dtype)
            level.call(_copy_within, self.data, changed, values)
            return
    if twin.format not in ITEMWISE:
        twin.data = twin.data.copy()
    become(self, coding.fill(twin, self.dtype))


@replaces(*methods(_ARRAY_BASED, "__setitem__"))
def setitem(level: Level, fn: Function, self: Sparse, key: Any, x: Any) -> None:
    coding = Coding(level)
    twin = coding.matrix(self)
    fn(twin, key, coding.anything(x))
    _update(level, self, coding, twin)


@replaces(*sparse_methods("setdiag"))
def setdiag(level: Level, fn: Function, self: Sparse, values: Any, k: int = 0) -> None:
    coding = Coding(level)
    twin = coding.matrix(self)
    fn(twin, coding.anything(values), k)
    _update(level, self, coding, twin)


@replaces(*sparse_methods("resize eliminate_zeros prune"))
def trimmed(level: Level, fn: Function, self: Sparse, *args: Any) -> None:
    coding = Coding(level)
    twin = coding.matrix(self).copy()
    fn(twin, *args)
    become(self, coding.fill(twin, self.dtype))


@replaces(*sparse_methods("sum_duplicates sort_indices"))
def make_canonical(level: Level, fn: Function, self: Sparse) -> None:
    if not self.has_canonical_format:
        become(self, built(level, self, *entries(level, self)))
        self.has_canonical_format = True


@replaces(*sparse_methods("count_nonzero nonzero argmax argmin"))
def inspected(level: Level, fn: Function, self: Sparse, /, *args: Any, **kwargs: Any) -> Any:
    """A question with a whole answer. It is put to a copy, as SciPy may tidy up what it asks."""
    return fn(self.copy(), *args, **kwargs)
