"""Finds, describes and compares the tensors in nested values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

# A long container that starts with so many items and no tensor is data, such as a list of numbers.
_MOST_PLAIN_ITEMS = 100
_LONG = 1000
_MOST_DESCRIBED = 4
_ATOMS = frozenset([type(None), bool, int, float, str])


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
    is_worth_reading = len(items) <= _LONG
    for index, item in enumerate(items if depth else ()):
        if index == _MOST_PLAIN_ITEMS and not is_worth_reading:
            return
        for tensor in () if type(item) in _ATOMS else tensors_in(item, depth - 1):
            is_worth_reading = True
            yield tensor


def is_freed(tensor: torch.Tensor) -> bool:
    """Whether its memory was taken away, as FSDP does. A kernel that read it would crash."""
    if not _is_plain(tensor) or not tensor.numel():
        return False
    return tensor.untyped_storage().nbytes() == 0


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


def is_rounding(
    first: Sequence[torch.Tensor], second: Sequence[torch.Tensor], precision: torch.dtype
) -> bool:
    """Whether another order of the same arithmetic, in this precision, could explain each gap."""
    share = torch.finfo(precision).eps ** 0.6
    for one, other in zip(map(dense, first), map(dense, second)):  # noqa: B905
        gap = _gap(one, other)
        if gap is not None and (not is_inexact(one) or gap > share * _largest(other)):
            return False
    return len(first) == len(second)


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _largest(values: torch.Tensor) -> float:
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    return float(wide.abs().nan_to_num(0, 0, 0).max()) if values.numel() else 0.0


def by_up_to(gap: float) -> str:
    return "in shape, or by NaN or infinity" if gap == float("inf") else f"by up to {gap:.2g}"
