"""`to_torch`: one autograd function, whose derivatives are calls of itself."""

from __future__ import annotations

from typing import Any

import torch

from s2s.bridges.operations import Call, Operation, Places, filled, split


def _floating(tensors: Any) -> Places:
    return tuple(k for k, t in enumerate(tensors) if t.is_floating_point() or t.is_complex())


def _spread(count: int, places: Places, parts: Any) -> tuple[Any, ...]:
    found = dict(zip(places, parts, strict=True))
    return tuple(map(found.get, range(count)))


class _Applied(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(operation: Operation, *tensors: Any) -> tuple[Any, ...]:
        arrays = (tensor.detach().resolve_conj().resolve_neg().numpy() for tensor in tensors)
        return tuple(map(torch.from_numpy, operation(*arrays)))

    @staticmethod
    def setup_context(context: Any, inputs: Any, outputs: Any) -> None:
        context.operation, context.count = inputs[0], len(inputs) - 1
        context.varying, context.outputs = _floating(outputs), len(outputs)
        saved = [*inputs[1:], *(outputs[k] for k in context.varying)]
        context.save_for_backward(*saved)
        context.save_for_forward(*saved)

    @staticmethod
    def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
        moving = tuple(k for k, is_needed in enumerate(context.needs_input_grad[1:]) if is_needed)
        pulled = context.operation.pulled(context.count, moving, context.varying)
        shares = _Applied.apply(pulled, *_saved(context), *(seeds[k] for k in context.varying))
        return None, *_spread(context.count, moving, shares)

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        saved = _saved(context)
        moving = tuple(k for k in _floating(saved[: context.count]) if tangents[k] is not None)
        pushed = context.operation.pushed(context.count, moving, context.varying)
        found = _Applied.apply(pushed, *saved, *(tangents[k] for k in moving))
        return _spread(context.outputs, context.varying, found)

    @staticmethod
    def vmap(info: Any, axes: Any, operation: Operation, *tensors: Any) -> Any:
        outputs = _Applied.apply(operation.mapped(tuple(axes[1:])), *tensors)
        return outputs, (0,) * len(outputs)


def _saved(context: Any) -> list[Any]:
    """The inputs, and then the outputs, which serve only to check that a second run repeats."""
    saved = context.saved_tensors
    return [*saved[: context.count], *(output.detach() for output in saved[context.count :])]


def bridged(f: Any, backend: str) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        template, tensors = split((args, kwargs), torch.is_tensor)
        for tensor in tensors:
            if tensor.device.type != "cpu":
                raise ValueError(f"to_torch runs on the CPU, and got a tensor on {tensor.device}")
        outputs = _Applied.apply(operation := Call(f, template, backend), *tensors)
        return filled(operation.result, outputs)

    return torch.compiler.disable(call)  # or `torch.compile` would trace the NumPy code, and s2s
