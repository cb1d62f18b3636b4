"""Saves reading a tensor again when one operation's output is the next one's input."""

from __future__ import annotations

from collections.abc import Iterable

from torch import Tensor

from .marks import Marks, borrows_memory

_MOST_SPANS = 64


class DigestCache:
    """An entry goes stale if native code writes to the tensor.

    That cannot hide a difference, since outputs are always read afresh. The checker reads the
    inputs again before it blames a kernel.
    """

    def __init__(self) -> None:
        self._spans: Marks[dict[tuple[int, int], int]] = Marks()

    def known(self, tensor: Tensor) -> dict[tuple[int, int], int]:
        if borrows_memory(tensor):
            return {}
        spans = self._spans.get(tensor)
        if spans is None or len(spans) > _MOST_SPANS:
            spans = {}
            self._spans.put(tensor, spans)
        return spans

    def forget(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._spans.clear(tensor)
