"""Sum a value and its gradient over chunks of data on a Dask cluster."""

from __future__ import annotations

import copy
import functools
import operator
import pickle
import threading
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s import extras
from s2s.api import pickling, transforms
from s2s.api.call import Call
from s2s.api.derivative import Derivative
from s2s.api.running import Runner, nested

__all__ = ["ChunkedGradient", "value_and_grad"]

_FAN_IN = 8
"""How many results one task adds up."""
_loading = threading.Lock()


def _require(module: str) -> Any:
    return extras.require(module, "dask", "s2s.dask")


def _by_rows(array: Any, rows: tuple[int, ...] | None) -> Any:
    """A Dask array that is split along its first axis only, and there as `rows` says."""
    if array.ndim == 0:
        raise ValueError("a Dask array of data needs an axis of rows")
    wanted = {axis: -1 for axis in range(1, array.ndim) if array.numblocks[axis] > 1}
    if rows is not None and not np.array_equal(array.chunks[0], rows, equal_nan=True):
        if np.isnan(sum(rows) + array.shape[0]):
            raise ValueError("the rows cannot be matched: call `compute_chunk_sizes()` on the data")
        if array.shape[0] != sum(rows):
            raise ValueError(f"the data have {sum(rows)} and {array.shape[0]} rows")
        return array.rechunk({**wanted, 0: rows})
    return array.rechunk(wanted) if wanted else array


def _columns(data: Sequence[Any]) -> list[list[Any]]:
    """For each argument its chunks, as futures or delayed values."""
    array_class = _require("dask.array").Array
    handles = _require("distributed").Future | _require("dask.delayed").Delayed
    columns, rows = [], None
    for k, argument in enumerate(data, 1):
        if isinstance(argument, array_class):
            argument = _by_rows(argument, rows)
            rows, argument = argument.chunks[0], list(argument.to_delayed().flat)
        elif hasattr(argument, "to_delayed"):
            argument = argument.to_delayed()
        if not isinstance(argument, list | tuple) or not all(
            isinstance(c, handles) for c in argument
        ):
            raise TypeError(
                f"data argument {k} is a {type(argument).__name__}, and must be a Dask collection "
                "or a list of futures. Pass shared arguments in the call, after the parameters."
            )
        columns.append(list(argument))
    counts = [len(column) for column in columns]
    if len(set(counts)) != 1 or not counts[0]:
        raise ValueError(f"the data must have equal numbers of chunks, at least 1, not {counts}")
    return columns


def _together(*values: Any) -> tuple[Any, ...]:
    return values


def _read_only(value: Any) -> Any:
    """A write to a chunk would last into the next step, or be lost with its worker."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@functools.lru_cache(maxsize=4)
def _opened(message: bytes) -> tuple[Derivative, Any]:
    derivative, arguments, texts = pickle.loads(message)
    pickling.receive(arguments, texts)
    return derivative, arguments


def _on_chunk(message: tuple[bytes], chunk: tuple[Any, ...]) -> Any:
    with _loading:
        derivative, arguments = _opened(*message)
    parameters, args, kwargs = copy.deepcopy(arguments)
    value, gradient = derivative(parameters, *map(_read_only, chunk), *args, **kwargs)
    # Only numbers go back: cloudpickle would overwrite the methods of the caller's own classes.
    return [value, *nested(gradient).leaves]


def _summed(*results: list[Any]) -> list[Any]:
    return [functools.reduce(operator.add, parts) for parts in zip(*results, strict=True)]


class ChunkedGradient:
    """Call it with the parameters, and any arguments that follow the data, for one step."""

    def __init__(self, derivative: Derivative, data: Sequence[Any], client: Any) -> None:
        columns = _columns(data)
        try:
            self.client = client or _require("distributed").get_client()
        except ValueError:
            raise ValueError("s2s.dask needs a cluster: start a `distributed.Client`") from None
        self.derivative = derivative
        together = _require("dask").delayed(_together)
        self.chunks = self.client.compute([together(*row) for row in zip(*columns, strict=True)])
        """For each chunk, a future of its arguments. They stay in the cluster's memory."""

    def __call__(self, parameters: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        client, arguments = self.client, (parameters, args, kwargs)
        fun, request = self.derivative.fun, self.derivative.request
        call = Call(Runner(), fun, request, (parameters,), {})
        payload = (self.derivative, arguments, pickling.texts_for(arguments))
        # As a task and not as scattered data, so that it outlives any worker.
        message = client.submit(_together, _require("cloudpickle").dumps(payload), pure=False)
        homes = client.who_has(self.chunks)
        results = [
            client.submit(
                _on_chunk,
                message,
                chunk,
                key=f"{self.derivative.__name__}-{uuid.uuid4().hex}",
                **_near(homes.get(chunk.key)),
            )
            for chunk in self.chunks
        ]
        while len(results) > 1:  # in a fixed order, so that rounding is the same on every run
            groups = [results[k : k + _FAN_IN] for k in range(0, len(results), _FAN_IN)]
            results = [client.submit(_summed, *group, pure=False) for group in groups]
        value, *leaves = copy.deepcopy(results[0].result())  # arrays may arrive read-only
        return value, call.split(leaves)

    def __repr__(self) -> str:
        return f"<{self.derivative.__name__} over {len(self.chunks)} chunks>"


def _near(workers: Sequence[str] | None) -> dict[str, Any]:
    return {"workers": list(workers), "allow_other_workers": True} if workers else {}


def value_and_grad(
    f: transforms.Function, *data: Any, client: Any = None, backend: str = "numpy"
) -> ChunkedGradient:
    """The sum of `f(parameters, *chunk)` over the chunks of `data`, and its gradient.

    Each of `data` is a Dask array, which is split by rows, another Dask collection, or a list of
    futures. The result is a function of the parameters that returns `(value, gradient)`.
    """
    return ChunkedGradient(transforms.value_and_grad(f, backend=backend), data, client)
