"""Translate the calls that make a list, read it or change it."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from s2s.backends.native import lists, stacks
from s2s.backends.native.bindings import Bindings, item_form
from s2s.backends.native.code import NotNative
from s2s.backends.native.lists import Items, form_of, is_of_two_precisions
from s2s.backends.native.tensors import Tensor, scalar
from s2s.ir import markers
from s2s.ir.nodes import Call, Tree
from s2s.runtime import helpers


def call_on_list(values: Bindings, op: Call) -> None:
    args = values.get(op.args)
    if op.kwargs:
        raise NotNative("it has no translation for a list")
    if op.fn is markers.NEW_LIST and op.results[0] in values.lifetimes.stacks:
        dtype, depth = item_form(op.results[0]).dtype, values.lifetimes.depths.get(op.results[0], 1)
        values.bind(op.results[0], stacks.new_stack(values.arrays, args[0], dtype, depth))
    elif args and isinstance(args[0], stacks.Stack):
        if item := stacks.apply(values.arrays, op.fn, *args):
            values.bind(op.results[0], item)
    elif op.fn is markers.NEW_LIST or isinstance(args[0], Items):
        _call_on_items(values, op, args)
    else:
        raise NotNative("it has no translation for a list")


def _fields(values: Bindings, items: Items, tree: Tree) -> list[Any]:
    fields = tree if isinstance(tree, tuple) else (tree,)
    pairs = zip(fields, items.schema.forms, strict=True)
    return [values.packed(value, value, form) for value, form in pairs]


def _call_on_items(values: Bindings, op: Call, args: Any) -> None:
    arrays, fn, wishes = values.arrays, op.fn, [result.label for result in op.results]
    found: list[Any] = []
    if fn is markers.NEW_LIST:
        made = op.results[0]
        is_local = made not in values.exposed and made not in values.lifetimes.passed_on
        found = [Items(lists.new_header(arrays, is_local=is_local), values.schema(made))]
        for item in op.args:
            lists.append(arrays, found[0], _fields(values, found[0], item))
    elif fn is list.append:
        lists.append(arrays, args[0], _fields(values, args[0], op.args[1]))
    elif fn is list.insert:
        lists.insert(arrays, args[0], args[1], _fields(values, args[0], op.args[2]))
    elif fn is list.pop:
        found = lists.pop(arrays, args[0], wishes, *args[1:])[: len(op.results)]
    elif fn is operator.getitem:
        found = lists.read(arrays, args[0].schema, lists.checked(arrays, *args), wishes)
    elif fn is operator.setitem:
        fields = _fields(values, args[0], op.args[2])
        lists.write(arrays, args[0].schema, lists.checked(arrays, *args[:2]), fields)
    elif fn is len:
        found = [scalar(values.code.let(lists.count(args[0]), "n"), "i", True)]
    elif fn is np.array:
        if is_of_two_precisions(op.args[0].type.item):
            raise NotNative("the dtype of the array depends on its items")
        return values.define(op.results[0], lists.stacked(arrays, args[0]), op)
    elif fn is helpers.zeros_like_list:
        found = [lists.zeros_like(arrays, args[0], values.schema(op.results[0]))]
    elif fn is markers.OWN and _is_only_popped(values, op):
        found = [lists.shared_copy(arrays, args[0])]
    else:
        raise NotNative("it has no translation for a list")
    for result, part in zip(op.results, found, strict=True):
        if isinstance(part, Tensor):
            if not part.shape and values.storage.is_written(result):
                raise NotNative("an item without axes is written")
            part = part.cast(form_of(result.type).kind)
        values.bind(result, part)
    return None


def _is_only_popped(values: Bindings, copy: Call) -> bool:
    storage, source = values.storage, copy.args[0]
    writes = storage.alias_set(copy.results[0]).writes
    is_popped = all(getattr(w, "fn", None) is list.pop and len(w.args) == 1 for w in writes)
    return is_popped and not storage.is_overwritten(source, copy)
