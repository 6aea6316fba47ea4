"""Calls of functions that have rules."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.errors import NotStatic
from s2s.ir import markers
from s2s.ir.builder import broadcast_shape, is_varied
from s2s.ir.nodes import Block, Call, Const, Tree, Value, calls, definitions, is_const, leaves
from s2s.ir.primitive import Primitive
from s2s.ir.types import Number, Opaque, is_integer, is_mutable
from s2s.rules import composite_of, primitive_of
from s2s.rules.core.arithmetic import may_turn_complex
from s2s.rules.core.outputs import with_mask, with_order, with_output
from s2s.rules.overwriting import overwritable
from s2s.rules.python.builtins import SINKS
from s2s.rules.registry import FOLDED, array_parameters
from s2s.rules.shapes import same_shape
from s2s.rules.ties import DECIDING
from s2s.rules.widening import widened_option
from s2s.runtime.refusals import real_power
from s2s.specialize import calls as calling
from s2s.specialize import cold_paths, empty_lists, nested_lists, row_lists, ties, trees
from s2s.specialize.context import Context
from s2s.specialize.values import (
    NONE,
    Abstract,
    Certain,
    Function,
    Lesson,
    NamedRow,
    Range,
    Rows,
    Segment,
    Slice,
    as_list,
    container_kind,
    is_number,
    is_runtime_list,
)

Args = tuple[Abstract, ...]
Kwargs = dict[str, Abstract]
KEPT = Primitive("unknown")
"""A composite's own function, called where no derivative seemed to reach it."""
NO_VALUE: object = vars(np)["_NoValue"]
"""NumPy's default for an option that was not given. Wrappers pass it on, and rules lack it."""
_MOST_REDUCTIONS = 8

_signature = functools.lru_cache(maxsize=4096)(inspect.signature)

_NOUNS = {"sum": "total", "max": "largest", "min": "smallest", "concatenate": "joined"}
_NOUNS |= {"abs": "size", "absolute": "size", "len": "length", "transpose": "transposed"}
_NOUNS |= {"mean": "mean", "cumsum": "running_total", "argsort": "order", "shape": "shape"}


def fits(function: Any, args: Args, kwargs: Kwargs) -> bool:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def is_constant(cx: Context, value: Abstract) -> bool:
    if isinstance(value, Range | Slice):
        value = value.items
    if isinstance(value, Value):
        return isinstance(value, Const)
    items = (
        None if getattr(value, "path", None) or isinstance(value, Rows) else cx.fixed_items(value)
    )
    return items is not None and all(is_constant(cx, item) for item in items)


def fold(cx: Context, fn: Any, args: Args, kwargs: Kwargs) -> Abstract:
    """The result of a pure Python function of constants, or None."""
    module = getattr(fn, "__module__", None)
    is_pure = module in (math.__name__, "_operator") or (callable(fn) and fn in FOLDED)
    is_pure |= isinstance(getattr(fn, "__self__", None), str | bytes | frozenset)
    if not is_pure or not all(is_constant(cx, value) for value in (*args, *kwargs.values())):
        return None
    try:
        with np.errstate(all="raise"):
            result = fn(*cx.literal(args), **{k: cx.literal(v) for k, v in kwargs.items()})
    except NotStatic:
        raise
    except Exception as error:
        if has_numbers_only(args) and primitive_of(fn):
            return None  # it raises when it runs
        if isinstance(error, FloatingPointError | Warning):  # that depends on the settings
            raise NotStatic(f"`{fn.__name__}` meets {error!r}") from None
        raise Certain(type(error), f"`{fn.__name__}` raises {error!r}") from None
    return cx.lift(result)


def has_numbers_only(values: Args) -> bool:
    return all(map(is_number, values))


def _as_whole_list(cx: Context, value: Abstract) -> Abstract:
    return nested_lists.copied(cx, value) if isinstance(value, Segment) else as_list(value)


def as_array(cx: Context, value: Abstract) -> Abstract:
    """What NumPy makes of a list, tuple or range that it gets in place of an array."""
    value = _as_whole_list(cx, value)
    if isinstance(value, Rows):
        return row_lists.as_array(cx, value)
    is_sequence = isinstance(value, tuple) or container_kind(value) == "list"
    is_shape = isinstance(value, Value) and not isinstance(value.type, Number | Opaque)
    if is_sequence or is_shape or is_runtime_list(value) or isinstance(value, NamedRow):
        return apply(cx, np.array, (value,), {})
    return trees.to_tree(cx, value) if isinstance(value, Range) else value


def _as_wide_int(cx: Context, value: Abstract) -> Abstract:
    is_int = is_number(value) and is_integer(value.type)
    return widened_option(cx.builder, value) if is_int else value


def _is_numpys(fn: Any) -> bool:
    return str(getattr(getattr(fn, "__objclass__", fn), "__module__", "")).startswith("numpy")


def _is_exactly(value: Abstract, wanted: Any) -> bool:
    return isinstance(value, Const) and type(value.value) is type(wanted) and value.value == wanted


def _is_idle(name: str, value: Abstract) -> bool:
    """Whether a keyword of NumPy's makes no difference to plain arrays."""
    if name == "like":
        return is_number(value) or is_const(value, None)
    return name == "subok" or (
        name == "device" and (is_const(value, None) or _is_exactly(value, "cpu"))
    )


def without_defaults(
    fn: Any, args: Args, kwargs: Kwargs, is_same: Callable[[Any, Any], bool] = _is_exactly
) -> tuple[Args, Kwargs] | None:
    """The call without the options that are at their defaults, and with `out` by name, if new."""
    try:
        signature = _signature(fn)
        given = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return None
    parameters = signature.parameters
    if any(
        p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and n in given for n, p in parameters.items()
    ):
        return None
    kept = {n: value for n, value in given.items() if not is_same(value, parameters[n].default)}
    count = len(
        list(itertools.takewhile(lambda n: n in kept and n != "out", list(given)[: len(args)]))
    )
    if count == len(args) and len(kept) == len(given):
        return None
    return args[:count], dict(list(kept.items())[count:])


def _has_loop(ufunc: np.ufunc, args: Args, dtype: Any, options: Kwargs) -> bool:
    """Whether NumPy takes this `dtype=`. Whole numbers get the benefit of the doubt."""
    if dtype is None or options:
        return True
    given = [
        a.number.dtype if is_number(a) and a.number.dtype.kind in "fc" else dtype for a in args
    ]
    try:
        ufunc(*(np.ones((0, 0), each) for each in given), dtype=dtype)
    except TypeError:
        return False
    return True


def apply(cx: Context, fn: Any, args: Args, kwargs: Kwargs) -> Abstract:
    if cx.options.is_trial and fn in SINKS:
        return NONE
    if Lesson.QUIET in cx.facts and fn in SINKS and cold_paths.is_silenced(cx, fn, args):
        return NONE
    args = ties.with_flags(cx, fn, args, kwargs)
    if fn in DECIDING and not (cx.active_calls and cx.in_rule) and not cx.is_deciding:
        cx.is_deciding = True
        try:
            return apply(cx, fn, args, kwargs)
        finally:
            cx.is_deciding = False
    if _is_numpys(fn):
        if any(is_const(value, NO_VALUE) for value in (*args, *kwargs.values())):
            args, kwargs = without_defaults(fn, args, kwargs) or (args, kwargs)
        args = tuple(
            row_lists.for_numpy(cx, fn, arg) if isinstance(arg, Rows) else arg
            for arg in [_as_whole_list(cx, arg) for arg in args]
        )
    if isinstance(fn, np.ufunc) and len(args) == fn.nin + 1:
        args, kwargs = args[:-1], {**kwargs, "out": args[-1]}
    if kwargs and _is_numpys(fn) and fn is not np.ndarray.copy:
        kwargs = {name: value for name, value in kwargs.items() if not _is_idle(name, value)}
    if fn is operator.pow and not cx.is_in_composite and has_numbers_only(args):
        fn = real_power if may_turn_complex(*args) else fn
    composite, primitive = composite_of(fn), primitive_of(fn)
    if "out" in kwargs and not (composite and "out" in _signature(composite).parameters):
        kwargs = dict(kwargs)
        if not is_const(out := kwargs.pop("out"), None):
            return calling.call(cx, Const(with_output), (Const(fn), out, *args), kwargs)
    if isinstance(fn, np.ufunc) and "where" in kwargs:
        kwargs = dict(kwargs)
        if not _is_exactly(where := kwargs.pop("where"), True):
            return calling.call(cx, Const(with_mask), (Const(fn), where, *args), kwargs)
    if isinstance(fn, np.ufunc) and "order" in kwargs and fn.nout == 1:
        kwargs = dict(kwargs)
        order = kwargs.pop("order")
        return calling.call(cx, Const(with_order), (Const(fn), order, *args), kwargs)
    if isinstance(fn, np.ufunc) and kwargs.keys() == {"casting"}:
        if any(_is_exactly(kwargs["casting"], rule) for rule in ("safe", "same_kind", "unsafe")):
            kwargs = {}  # the loop that NumPy picks by itself needs only safe casts
    if isinstance(fn, np.ufunc) and "dtype" in kwargs and primitive and primitive.operands:
        kwargs = dict(kwargs)
        dtype = kwargs.pop("dtype")
        if isinstance(dtype, Const) and not _has_loop(fn, args, dtype.value, kwargs):
            cx.fail(TypeError, Const(f"`{fn.__name__}` has no loop for this dtype and its input"))
        args = tuple(apply(cx, np.asarray, (arg, dtype), {}) for arg in args)
    if (fn is np.array or fn is np.concatenate) and args:
        args = (empty_lists.with_inner_arrays(cx, args[0]), *args[1:])
    if fn is np.array and args and kwargs.keys() <= {"dtype"}:
        dtype = args[1] if len(args) > 1 else kwargs.get("dtype", NONE)
        if empty_lists.changes_when_empty(cx, args[0], not is_const(dtype, None)):
            return empty_lists.stacked(cx, args[0], lambda: _by_rules(cx, fn, args, kwargs), dtype)
    return _by_rules(cx, fn, args, kwargs)


def _by_rules(cx: Context, fn: Any, args: Args, kwargs: Kwargs) -> Abstract:
    composite, primitive = composite_of(fn), primitive_of(fn)
    op = None if primitive is None else _primitive(cx, fn, primitive, args, kwargs, composite)
    if op is not None:
        return tuple(op.results) if op.unpacks else op.results[0] if op.results else NONE
    if composite is None or not fits(composite, args, kwargs):
        if (shorter := without_defaults(fn, args, kwargs)) is not None:
            return apply(cx, fn, *shorter)
        words = ", ".join(f"`{word}=`" for word in kwargs)
        name = getattr(fn, "__name__", fn)
        reason = (
            f"the rule for `{name}` does not cover these arguments{f' ({words})' * bool(words)}"
        )
        raise NotStatic(reason, is_refusal=True)
    options = () if cx.is_in_composite else overwritable(composite, args, kwargs).values()
    freed = [a for flag, a in options if is_number(a) and not _is_exactly(flag, False)]
    if freed:
        result = expand(cx, composite, args, kwargs)
        for array in filter(lambda value: is_mutable(value.type), freed):
            cx.builder.do(markers.CLOBBER, array)
        return result
    if cx.in_rule or cx.facts.get(Lesson.EXPAND_ALL):
        return expand(cx, composite, args, kwargs)
    ops, mark = cx.builder.block.ops, len(cx.builder.block.ops)
    expectations = cx.expectations
    result = expand(cx, composite, args, kwargs)
    if cx.expectations != expectations:  # the user's own call would not check them
        return result
    block, ops[mark:] = Block(ops=ops[mark:]), []
    return _kept_or_spliced(cx, fn, args, kwargs, block, result)


def expand(cx: Context, rule: Any, args: Args, kwargs: Kwargs) -> Abstract:
    """Inline a rule. Its `Array` parameters get arrays for lists, and `int` ones wide ints."""
    for annotation, convert in (("Array", as_array), ("int", _as_wide_int)):
        positions, names = array_parameters(rule, annotation)
        args = tuple(convert(cx, a) if k in positions else a for k, a in enumerate(args))
        kwargs = {name: convert(cx, a) if name in names else a for name, a in kwargs.items()}
    # A composite that only reduces a call to its primitive would go on for ever if that declines.
    if cx.expanding.count(call := (rule, id(args[0]) if args else None)) > _MOST_REDUCTIONS:
        raise NotStatic("a function of NumPy is given objects in the place of numbers")
    cx.expanding.append(call)
    try:
        return calling.inline(cx, Function(rule, None), args, kwargs)
    finally:
        cx.expanding.pop()


def _primitive(
    cx: Context, fn: Any, rule: Primitive, args: Args, kwargs: Kwargs, composite: Any
) -> Call | None:
    if rule.form == "structural":
        raise NotStatic(f"`{fn.__name__}` is called in an unusual way")
    names: list[str] = []
    given = kwargs
    if rule.signature is not None:
        names = list(rule.signature.parameters)
        if kwargs or len(args) != rule.operands or len(names) != len(args):
            try:
                rule.signature.bind(*args, **kwargs)
            except TypeError:
                return None
        kwargs = dict(kwargs)
        args += tuple(kwargs.pop(name) for name in names[len(args) : rule.operands])
    arrays = {broadcast_shape: len(args), same_shape: 1}.get(rule.shape, 0)  # type: ignore[arg-type]
    if len(args) < arrays:  # as in `np.int32()`
        return None
    arrays = rule.operands or arrays

    def convert(k: int, name: str, value: Abstract) -> Tree:
        if name in rule.literal:
            return trees.to_tree(cx, cx.lift(cx.literal(value)))
        if k >= arrays:
            return trees.to_tree(cx, value, for_display=rule.effect)
        return trees.to_tree(cx, value if rule.sequence else as_array(cx, value))

    if not all(trees.is_data(cx, value) for value in (*args, *kwargs.values())) and not rule.effect:
        return None
    names += [""] * len(args)
    operands = tuple(convert(k, names[k], value) for k, value in enumerate(args))
    options = {name: convert(arrays, name, value) for name, value in kwargs.items()}
    first = 1 if operands and _is_text(operands[0]) else 0  # as the subscripts of `einsum`
    if any(isinstance(v.type, Opaque) for v in leaves(operands[first : rule.operands])):
        return None
    if rule.accepts is not None and not rule.accepts(*operands, **options):
        return None
    if rule.form == "unknown" and composite is not None and fits(composite, args, given):
        if cx.facts.get(Lesson.EXPAND_ALL) or any(map(is_varied, leaves((operands, options)))):
            return None
    test = ties.test_in(cx, fn, operands, options)
    if test is not None and cx.options.is_trial and cx.options.is_fragment:
        operands = ties.steered(cx, fn, test, operands, options)
    op = cx.builder.emit(fn, operands, options, rule)
    op.test = test
    for result in op.results:
        result.hint = _hint(fn, operands[: rule.operands])
    return op


def _is_text(tree: Tree) -> bool:
    return isinstance(tree, Const) and isinstance(tree.value, str)


def _hint(fn: Any, operands: Tree) -> str:
    """`exp_rate` for `np.exp(rate)`. A cast or a helper of ours says nothing about its result."""
    name, module = getattr(fn, "__name__", ""), getattr(fn, "__module__", None) or ""
    is_telling = isinstance(fn, np.ufunc) or module.endswith(("math", "linalg", "fft"))
    noun = _NOUNS.get(name, name if is_telling and not module.startswith("s2s.") else "")
    subjects = [operand.name for operand in leaves(operands)]
    return f"{noun}_{subjects[0]}" if noun and len(subjects) == 1 and subjects[0] else noun


def _kept_or_spliced(
    cx: Context, fn: Any, args: Args, kwargs: Kwargs, block: Block, result: Abstract
) -> Abstract:
    """Keep the user's own call if no derivative reaches it, now that its result's type is known."""
    results = result if isinstance(result, tuple) else (result,)
    if len(block.ops) > 2 and has_numbers_only(results) and _is_self_contained(block, results):
        if all(trees.is_data(cx, value) for value in (*args, *kwargs.values())):
            operands = tuple(trees.to_tree(cx, value) for value in args)
            options = {name: trees.to_tree(cx, value) for name, value in kwargs.items()}
            if not any(map(is_varied, leaves((operands, options)))):
                types = tuple(v.type for v in results) if result is results else result.type
                op = cx.builder.typed(fn, operands, options, types, KEPT)
                return tuple(op.results) if op.unpacks else op.results[0]
    cx.builder.block.ops += block.ops
    return result


def _is_self_contained(block: Block, results: Args) -> bool:
    """Whether the block changes nothing outside itself, and its results have new storage."""
    own = set(definitions(block))

    def is_new(value: Value) -> bool:
        op = value.op
        if not is_mutable(value.type):
            return not isinstance(value, Const)
        if value not in own or not isinstance(op, Call):
            return False
        return op.rule.result == "fresh" or is_new(op.args[0])

    for op in calls(block):
        if (op.rule.writes and not is_new(op.args[0])) or (op.rule.effect and op.results):
            return False
    return all(map(is_new, results))
