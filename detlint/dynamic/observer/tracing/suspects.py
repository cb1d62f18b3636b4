"""Differences that may be harmless, and what shows that they are not.

A timing may only be logged, spare room in a buffer may never be used, and a checkpoint may replace
unseeded weights. Such a difference is followed from tensor to tensor, and reported, at the place
where it began, once it reaches the computation.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .marks import shares_memory
from .moments import Moment
from .operations import Operation

_MOST_DIMENSIONS_OF_TIMINGS = 2
# Timings may be combined with a short vector of other logged figures.
_MOST_STATISTICS = 32


class Excuse(enum.Enum):
    TIMING = "timing"
    UNWRITTEN = "unwritten"
    INITIAL_WEIGHTS = "initial-weights"


class Difference(NamedTuple):
    cause: str
    moment: Moment
    details: dict[str, Any]
    excuse: Excuse | None = None


class Use(NamedTuple):
    """An operation that read values that differ, and wrote values that differ."""

    operation: Operation
    changed: Sequence[Tensor]
    unchanged: Sequence[Tensor]
    outputs: Sequence[Tensor]
    in_backward: bool
    builds_model: bool


def matters(excuse: Excuse | None, use: Use) -> bool:
    if excuse is None:
        return True
    if excuse is Excuse.TIMING:
        return use.in_backward or _joins_computation(use)
    if use.operation.moves or (excuse is Excuse.UNWRITTEN and _hands_back_buffer(use)):
        return False
    if use.in_backward:
        return True
    if use.builds_model or use.operation.in_place:
        return False
    if excuse is Excuse.INITIAL_WEIGHTS:
        return True
    used_as_weights = any(isinstance(tensor, torch.nn.Parameter) for tensor in use.changed)
    return used_as_weights or any(tensor.numel() == 1 for tensor in use.outputs)


def _hands_back_buffer(use: Use) -> bool:
    """Such as an operator that fills a part of its argument, and returns all of it."""
    if use.operation.in_place:
        return False
    return all(shares_memory(tensor, use.changed) for tensor in use.outputs)


def _joins_computation(use: Use) -> bool:
    if any(tensor.dim() > _MOST_DIMENSIONS_OF_TIMINGS for tensor in use.outputs):
        return True
    return any(
        isinstance(tensor, torch.nn.Parameter)
        or (tensor.requires_grad and tensor.numel() > 1)
        or ((tensor.dim() > 1 or tensor.numel() > _MOST_STATISTICS) and not use.operation.moves)
        for tensor in use.unchanged
    )
