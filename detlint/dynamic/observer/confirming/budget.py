"""Chooses which of a site's many calls are worth a test."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch

_MOST_ITEMS = 16
_MOST_KINDS = 1000


class Budget:
    """Tests the 1st, 2nd, 4th, 8th... call of each kind, up to a total."""

    def __init__(self, tests: int) -> None:
        self._left = tests
        self._calls: dict[Hashable, int] = {}

    @property
    def is_spent(self) -> bool:
        return self._left <= 0 or len(self._calls) >= _MOST_KINDS

    def is_due(self, kind: Hashable) -> bool:
        count = self._calls[kind] = self._calls.get(kind, 0) + 1
        return count & (count - 1) == 0

    def spend(self) -> None:
        self._left -= 1


def kind_of(value: Any, *, sizes: bool = True) -> Hashable:
    """What about arguments may choose a kernel. Sizes count by their order of magnitude."""
    if isinstance(value, torch.Tensor):
        size = int(value.numel()).bit_length() if sizes else 0
        return value.dtype, value.device, value.dim(), value.requires_grad, size
    if isinstance(value, (list, tuple)):
        return tuple([kind_of(item, sizes=sizes) for item in value[:_MOST_ITEMS]])
    if isinstance(value, dict):
        return kind_of(list(value.items()), sizes=sizes)
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, int):
        return min(max(value, -4), 4)
    if isinstance(value, float):
        return "zero" if value == 0 else "one" if value == 1 else float
    return type(value)
