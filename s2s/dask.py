"""Sum a value and its gradient over chunks of data on a Dask cluster."""

from __future__ import annotations

import copy
import functools
import io
import itertools
import operator
import pickle
import random
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s import extras
from s2s.api import pickling, transforms
from s2s.api.derivative import Derivative
from s2s.driver.bound_call import BoundCall
from s2s.driver.runner import Runner, nested
from s2s.dynamic.reach import reachable
from s2s.runtime.locks import fork_safe_lock

__all__ = ["ChunkedGradient", "value_and_grad"]

_FAN_IN = 8
"""How many results one task adds up."""
_RANDOM = (np.random.BitGenerator, np.random.RandomState, random.Random)
"""What holds the state of random numbers. A `Generator` holds a `BitGenerator`."""
_loading = fork_safe_lock()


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
        is_sequence = isinstance(argument, list | tuple)
        if not is_sequence or not all(isinstance(chunk, handles) for chunk in argument):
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


def _drawn(source: Any) -> list[int]:
    """A seed, for which the source of random numbers moves on."""
    if isinstance(source, random.Random):
        return [source.getrandbits(128)]
    if isinstance(source, np.random.RandomState):
        return [int.from_bytes(source.bytes(16))]
    return [int(word) for word in source.random_raw(4)]


def _branch(source: Any, *key: int) -> None:
    """Turn a copy of a source of random numbers into a stream of its own for each `key`."""
    seed = np.random.SeedSequence(_drawn(source), spawn_key=key)
    if isinstance(source, random.Random):
        source.seed(seed.generate_state(8).tobytes())
    elif isinstance(source, np.random.RandomState):  # its bit generator is branched by itself
        source.set_state(source.get_state(legacy=False) | {"has_gauss": 0})
    else:
        source.__setstate__(type(source)(seed).__getstate__())


def _message(derivative: Derivative, arguments: Any) -> bytes:
    """Two pickles: the step, and the sources of random numbers in it, which then move on."""
    sources: dict[int, Any] = {}

    class Pickler(_require("cloudpickle").Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, _RANDOM):
                sources[id(value)] = value
            return super().reducer_override(value)

    pickler = Pickler(file := io.BytesIO())
    pickler.dump((derivative, arguments, pickling.texts_for(arguments)))
    pickler.dump(list(sources.values()))
    for source in sources.values():
        _drawn(source)
    return file.getvalue()


@functools.lru_cache(maxsize=4)
def _opened(message: bytes) -> tuple[Derivative, Any, list[Any]]:
    """The derivative, a copy of the arguments, and the sources of random numbers that were sent."""
    unpickler = pickle.Unpickler(io.BytesIO(message))
    (derivative, arguments, texts), sources = unpickler.load(), unpickler.load()
    pickling.receive(arguments, texts)
    return derivative, copy.deepcopy(arguments), sources


def _private(value: Any, key: tuple[int, ...], shares_arrays: bool = False) -> Any:
    """A copy for one call. A write to the original would last into the next step."""
    copies: dict[int, Any] = {}
    for part in reachable([value]) if shares_arrays else ():
        if type(part) is np.ndarray and not part.dtype.hasobject:
            copies[id(part)] = view = part.view()
            view.flags.writeable = False
    made = copy.deepcopy(value, copies)
    for part in copies.values():
        if isinstance(part, _RANDOM):
            _branch(part, *key)
    return made


def _on_chunk(message: tuple[bytes], chunk: tuple[Any, ...], place: int, step: int) -> Any:
    with _loading:
        derivative, arguments, shared = _opened(*message)
        while shared:  # those of the function: a worker's first chunk decides their stream
            _branch(shared.pop(), place, 0, 0)

    parameters, args, kwargs = _private(arguments, (place,))
    data = _private(chunk, (place, step), shares_arrays=True)
    # Copies of the arrays cost about as much as a gradient, so they are spared where that is safe.
    program = derivative.find((parameters, *data, *args), kwargs)[0].code
    if program is None or program.written:
        data = _private(chunk, (place, step))
    value, gradient = derivative(parameters, *data, *args, **kwargs)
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
        self.derivative, self._steps = derivative, itertools.count()
        together = _require("dask").delayed(_together)
        self.chunks = self.client.compute([together(*row) for row in zip(*columns, strict=True)])
        """For each chunk, a future of its arguments. They stay in the cluster's memory."""

    def __call__(self, parameters: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        client, arguments = self.client, (parameters, args, kwargs)
        fun, request = self.derivative.fun, self.derivative.request
        call = BoundCall(Runner(), fun, request, (parameters,), {})
        # As a task and not as scattered data, so that it outlives any worker.
        message = client.submit(_together, _message(self.derivative, arguments), pure=False)
        homes, step = client.who_has(self.chunks), next(self._steps)
        results = []
        for place, chunk in enumerate(self.chunks):
            key = f"{self.derivative.__name__}-{uuid.uuid4().hex}"
            near = _near(homes.get(chunk.key))
            results.append(client.submit(_on_chunk, message, chunk, place, step, key=key, **near))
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
