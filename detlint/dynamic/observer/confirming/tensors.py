"""Finds, describes and compares the tensors in nested values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

_MOST_ITEMS = 1000
_MOST_DESCRIBED = 4


def tensors_in(value: Any, depth: int = 5) -> Iterator[torch.Tensor]:
    """The tensors in a value, its containers, and the attributes of batch and output objects."""
    if isinstance(value, torch.Tensor):
        yield value
        return
    items: Any
    if isinstance(value, (list, tuple)):
        items = value
    elif isinstance(value, dict):
        items = value.values()
    elif isinstance(value, (torch.nn.Module, type)) or callable(value):
        return
    else:
        attributes = getattr(value, "__dict__", None)
        items = attributes.values() if isinstance(attributes, Mapping) else ()
    if depth and len(items) <= _MOST_ITEMS:
        for item in items:
            yield from tensors_in(item, depth - 1)


def device_of(value: Any) -> str:
    """The kind of device that a call with these arguments runs on."""
    return next((t.device.type for t in tensors_in(value) if t.device.type != "cpu"), "cpu")


def describe(value: Any) -> str:
    """Dtypes and shapes, such as `float32[2, 3], int64[2]`."""
    found = [
        str(tensor.dtype).removeprefix("torch.")
        + ("[nested]" if tensor.is_nested else str([int(size) for size in tensor.shape]))
        for tensor in tensors_in(value)
    ]
    runs = [(text, len(list(same))) for text, same in itertools.groupby(found)]
    parts = [
        f"{count} x {text}" if count > 2 else ", ".join([text] * count) for text, count in runs
    ]
    more = ", ..." if len(parts) > _MOST_DESCRIBED else ""
    return ", ".join(parts[:_MOST_DESCRIBED]) + more or "no tensors"


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """The values as a plain tensor."""
    tensor = tensor.detach()
    if type(tensor) is not torch.Tensor and _is_plain(tensor):
        tensor = tensor.as_subclass(torch.Tensor)
    if tensor.is_nested:
        return torch.cat([part.reshape(-1) for part in tensor.unbind()])
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.is_sparse:
        return tensor.coalesce().values()
    return tensor.resolve_conj().resolve_neg() if _is_plain(tensor) else tensor.to_dense()


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def difference(first: Sequence[torch.Tensor], second: Sequence[torch.Tensor]) -> float | None:
    """The largest difference between two results: None for the same bits, inf for other shapes."""
    if len(first) != len(second):
        return float("inf")
    gaps = [gap for gap in map(_gap, map(dense, first), map(dense, second)) if gap is not None]
    return max(gaps, default=None)


def _gap(first: torch.Tensor, second: torch.Tensor) -> float | None:
    if first.shape != second.shape or first.dtype != second.dtype:
        return float("inf")
    if first.numel() == 0 or torch.equal(_bytes(first), _bytes(second)):
        return None
    wide = torch.promote_types(first.dtype, torch.float32)
    gaps = (first.to(wide) - second.to(wide)).abs().nan_to_num(float("inf"), float("inf"))
    is_same = (first == second) | ((first != first) & (second != second))
    return float(gaps.masked_fill(is_same, 0).max())


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.reshape(-1)
    if flat.stride(0) != 1:
        flat = flat.clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8)


def rounding_error(results: Sequence[torch.Tensor]) -> float:
    """A generous bound on what another order of the same arithmetic could change."""
    floats = [dense(result) for result in results if result.is_floating_point() and result.numel()]
    return max(
        (
            float(values.nan_to_num(0, 0, 0).abs().max()) * torch.finfo(values.dtype).eps ** 0.6
            for values in floats
        ),
        default=0.0,
    )


def by_up_to(gap: float) -> str:
    return "in shape, or by NaN or infinity" if gap == float("inf") else f"by up to {gap:.2g}"
