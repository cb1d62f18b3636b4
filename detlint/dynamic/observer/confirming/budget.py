"""Chooses which of a site's many calls are worth a test."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch

_MOST_ITEMS = 16
_REPEAT_SECONDS = 3.0


class Budget:
    """Tests the 1st, 2nd, 4th, 8th... call of each kind, up to a total.

    Once the tests have taken a few seconds, only a call of a new kind is tested.
    """

    def __init__(self, tests: int, when_spent: Callable[[], None]) -> None:
        self._left = tests
        self._when_spent = when_spent
        self._seconds = 0.0
        self._calls: dict[Hashable, int] = {}

    def is_due(self, kind: Hashable, *, repeats: bool = True) -> bool:
        count = self._calls[kind] = self._calls.get(kind, 0) + 1
        if repeats and self._seconds < _REPEAT_SECONDS:
            return count & (count - 1) == 0
        return count == 1

    @contextlib.contextmanager
    def spending(self) -> Iterator[None]:
        """The time of one test."""
        self._left -= 1
        if self._left <= 0:
            self._when_spent()
        started = time.monotonic()
        try:
            yield
        finally:
            self._seconds += time.monotonic() - started


def kind_of(value: Any, *, sizes: bool = True) -> Hashable:
    """What about arguments may choose a kernel. Sizes count by their order of magnitude."""
    if isinstance(value, torch.Tensor):
        size = int(value.numel()).bit_length() if sizes else 0
        return value.dtype, value.device, value.dim(), value.requires_grad, size
    if isinstance(value, (list, tuple)):
        return tuple([kind_of(item, sizes=sizes) for item in value[:_MOST_ITEMS]])
    if isinstance(value, dict):
        return kind_of(list(value.items()), sizes=sizes)
    if value is None or isinstance(value, (bool, str, torch.device)):
        return value
    if isinstance(value, int):
        return min(max(value, -4), 4)
    if isinstance(value, float):
        return "zero" if value == 0 else "one" if value == 1 else float
    return type(value).__name__
