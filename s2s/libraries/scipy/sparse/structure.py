"""Making sparse matrices, converting them, and moving their entries about."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from scipy import sparse

from s2s.dynamic.functions import run_rewritten
from s2s.dynamic.level import as_it_is
from s2s.dynamic.veils import require_still
from s2s.extend.tracking import Level, as_array, getters, methods, replaces, signature_of
from s2s.ir.primitive import Function
from s2s.libraries.scipy.private import COUNT_METHOD, SHAPE_FIELD
from s2s.libraries.scipy.sparse.compiled import CLASSES, Sparse, sparse_methods
from s2s.libraries.scipy.sparse.patterns import (
    PlainCall,
    changing_complete,
    complete,
    hide,
    on_complete,
    shallow,
    what_is_stored,
)
from s2s.libraries.scipy.sparse.provenance import ITEMWISE, Coding, built, entries, keys_of
from s2s.rules.registry import Array, optional, run_time

_MAKERS = "diags diags_array spdiags hstack vstack bmat block_array block_diag tril triu"
_CONVERSIONS = "asformat astype copy tobsr tocoo tocsc tocsr todia todok tolil"
_SELECTIONS = "diagonal getcol getrow reshape sorted_indices transpose"
_SMOOTH_AT_ZERO = """
__abs__ _imag _real arcsin arcsinh arctan arctanh conjugate deg2rad expm1 log1p max min nanmax
nanmin rad2deg sin sinh tan tanh
"""
_ARRAY_BASED = [cls for cls in CLASSES if not cls.__name__.startswith(ITEMWISE)]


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
@on_complete
def rearranged(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A function whose result holds nothing but entries of its first argument, and zeros."""
    name, first = next(iter(signature_of(fn).bind(*args, **kwargs).arguments.items()))
    coding = Coding(level)
    result, dtype = _call_with_codes(fn, args, kwargs, {name: coding.anything(first)})
    if fn.__name__ == "astype" and signature_of(fn).bind(*args, **kwargs).kwargs.get("copy", True):
        result = result.copy()
    return coding.decoded(result, dtype)


def _construct(
    level: Level, fn: Function, self: Sparse, /, arg1: Any, *args: Any, **kwargs: Any
) -> None:
    coding = Coding(level)
    if not isinstance(arg1, tuple):
        coded = coding.anything(arg1)
    elif self.format in ("csr", "csc", "bsr") and len(arg1) == 2 and np.ndim(arg1[0]):
        # Entries at the same position are added up, which their numbers must not be.
        shape = signature_of(fn).bind(self, arg1, *args, **kwargs).arguments.get("shape")
        coded = coding.matrix(complete(level, level.call(sparse.coo_array, arg1, shape=shape)))
    else:
        coded = (coding.array(arg1[0]), *arg1[1:])
    _, dtype = _call_with_codes(fn, (self, arg1, *args), kwargs, {"arg1": coded})
    coding.fill(self, coding.dtype if dtype is None else dtype)


@replaces(*methods(CLASSES, "__init__"))
def construct(level: Level, fn: Function, self: Sparse, /, *args: Any, **kwargs: Any) -> None:
    if "shape" not in signature_of(fn).parameters:  # a base class, which stores no entries
        run_rewritten(level, fn, (self, *args), kwargs)
        return

    dtype = kwargs.get("dtype")
    if args and type(args[0]) is np.ndarray and dtype is not None and np.dtype(dtype).kind in "biu":
        level.call(args[0].astype, dtype)  # it has no derivative, but may be on a tie
        fn(self, *args, **kwargs)
        return

    def plain(*args: Any, **kwargs: Any) -> Sparse:
        fn(made := shallow(self), *args, **kwargs)
        return made

    def rule(level: Level, _: Function, /, *args: Any, **kwargs: Any) -> Sparse:
        _construct(level, fn, made := shallow(self), *args, **kwargs)
        return made

    made = on_complete(rule)(level, plain, *args, **kwargs)
    become(self, made)
    if (full := complete(level, made)) is not made:
        hide(level, self, full)


@replaces(*sparse_methods("toarray"))
@on_complete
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


def _nonzero_entries(level: Level, a: Sparse) -> tuple[Array, Array]:
    """As `entries`, but without the zeros. Since the program drops those, they must not move."""
    keys, values = entries(level, complete(level, a))
    require_still(level, level.call(operator.getitem, values, values == 0), what_is_stored())
    return keys[values != 0], level.call(operator.getitem, values, values != 0)


@replaces(sparse.find)
def find(level: Level, fn: Function, A: Any) -> tuple[Array, ...]:
    a = A if sparse.issparse(A) else level.call(sparse.coo_array, A)
    keys, values = _nonzero_entries(level, a)
    *coords, _ = fn(a.copy())
    return (*coords, level.call(np.take, values, np.searchsorted(keys, keys_of(coords, a.shape))))


@replaces(*sparse_methods("nonzero"))
def nonzero(level: Level, fn: Function, self: Sparse) -> Any:
    _nonzero_entries(level, self)
    return fn(self.copy())


@replaces(*methods(_ARRAY_BASED, "__getitem__"))
@on_complete
def getitem(level: Level, fn: Function, self: Sparse, key: Any) -> Any:
    coding = Coding(level)
    return coding.decoded(fn(coding.matrix(self), key))


def become(self: Sparse, other: Sparse) -> None:
    self.__dict__ = dict(vars(other))


def _copy_within(data: Array, targets: Array, values: Array) -> None:
    data[targets] = values


def _update(level: Level, self: Sparse, coding: Coding, twin: Sparse) -> None:
    """Give `self` the entries that the numbers in its twin now stand for."""
    names = ("indices", "indptr", "coords", "offsets", SHAPE_FIELD)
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
@changing_complete
def setitem(level: Level, fn: Function, self: Sparse, key: Any, x: Any) -> None:
    coding = Coding(level)
    twin = coding.matrix(self)
    fn(twin, key, coding.anything(x))
    _update(level, self, coding, twin)


@replaces(*sparse_methods("setdiag"))
@changing_complete
def setdiag(level: Level, fn: Function, self: Sparse, values: Any, k: int = 0) -> None:
    if self.format not in ITEMWISE and np.may_share_memory(values, self.data):
        raise NotImplementedError("its values are a view of the entries that it changes. Copy them")
    coding = Coding(level)
    twin = coding.matrix(self)
    fn(twin, coding.anything(values), k)
    _update(level, self, coding, twin)


@replaces(*sparse_methods("resize eliminate_zeros prune"))
@changing_complete
def trimmed(level: Level, fn: Function, self: Sparse, *args: Any) -> None:
    coding = Coding(level)
    twin = coding.matrix(self).copy()
    fn(twin, *args)
    become(self, coding.fill(twin, self.dtype))


@replaces(*sparse_methods("sum_duplicates sort_indices"))
@changing_complete
def make_canonical(level: Level, fn: Function, self: Sparse) -> None:
    if not self.has_canonical_format:
        become(self, built(level, self, *entries(level, self)))
        self.has_canonical_format = True


@replaces(*sparse_methods("count_nonzero argmax argmin __lt__ __le__ __gt__ __ge__ __eq__ __ne__"))
def inspected(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A question with a whole answer."""
    level.note_unseen_test()
    return PlainCall(level, args, kwargs).run(fn)


# SciPy's source does for these, except that it must not read the fields of a veiled matrix.


def from_source(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    return level.by_kind(fn, args, kwargs)


def _plainly(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    level.note_unseen_test()  # the count leaves out zeros that may move
    return fn(*args, **kwargs)


def _power(level: Level, fn: Function, self: Sparse, n: Any, dtype: Any = None) -> Sparse:
    is_smooth_at_zero = np.ndim(n) == 0 and np.isrealobj(n) and n >= 1
    rule = on_complete(from_source) if is_smooth_at_zero else from_source
    return rule(level, fn, self, n, dtype)


def _rows(level: Level, fn: Function, self: Sparse) -> Any:
    def rule(level: Level, _: Function, full: Sparse) -> list[Any]:
        return list(level.iterable(from_source(level, fn, full)))

    return iter(on_complete(rule)(level, lambda a: list(fn(a)), self))


def if_veiled(functions: list[Any], rule: Function) -> None:
    @run_time(*functions, always=True)
    def handle(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
        is_veiled = args and complete(level, args[0]) is not args[0]
        return (rule if is_veiled else from_source)(level, fn, *args, **kwargs)


if_veiled(getters(CLASSES, "dtype blocksize"), as_it_is)
if_veiled(getters(CLASSES, "has_canonical_format has_sorted_indices"), _plainly)
if_veiled(sparse_methods(f"{COUNT_METHOD} __repr__ __str__"), _plainly)
if_veiled(sparse_methods("power"), _power)
if_veiled(sparse_methods("__iter__"), _rows)
if_veiled(sparse_methods(_SMOOTH_AT_ZERO), on_complete(from_source))
if_veiled(methods(_ARRAY_BASED, "__imul__ __itruediv__"), changing_complete(from_source))
