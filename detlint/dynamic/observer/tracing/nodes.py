"""Remembers which line made each node of the autograd graph.

Nodes have numbers, but each thread counts from 0, and a backward pass runs the nodes of them all.
So a node also gets a label, where it can be reached through a result.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .stack import Site

# An older node without a label is not found.
_REMEMBERED_NODES = 20_000
_LABEL = "detlint.forward"

_current_node = getattr(torch._C, "_current_autograd_node", lambda: None)
_next_number = getattr(torch._C._autograd, "_get_sequence_nr", lambda: 0)


class Forward(NamedTuple):
    node_number: int
    op: str
    site: Site
    module: weakref.ref[Any] | None


class NodeCounts:
    """How many nodes each thread of the process has made."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def update(self) -> None:
        thread, count = threading.get_ident(), _next_number()
        if count > self._counts.get(thread, 0):
            self._counts[thread] = count

    def used_elsewhere(self, number: int) -> bool:
        own = threading.get_ident()
        return any(number < count for thread, count in self._counts.copy().items() if thread != own)


class Nodes:
    """Those of one thread."""

    def __init__(self, counts: NodeCounts) -> None:
        self._counts = counts
        self._made: deque[Forward] = deque(maxlen=_REMEMBERED_NODES)
        self._number = -1
        self._results: Sequence[Tensor] = ()

    def has_new(self) -> bool:
        """Autograd makes an operation's node just before it runs the operation."""
        return bool(_next_number() - 1 != self._number)

    def add(self, op: str, site: Site, module: weakref.ref[Any] | None) -> None:
        self._number = _next_number() - 1
        self._made.append(Forward(self._number, op, site, module))

    def keep(self, results: Sequence[Tensor], in_place: bool) -> None:
        """Results get their node once the operation has returned, so `label` comes later."""
        if in_place:  # a write to a view gives its base the node
            results = [result if result._base is None else result._base for result in results]
        if self._made:
            self._results = results

    def label(self) -> None:
        results, self._results = self._results, ()
        for result in results:
            with contextlib.suppress(RuntimeError):  # some views refuse, once their base changes
                node: Any = result.grad_fn
                if hasattr(node, "_sequence_nr") and node._sequence_nr() >= self._number:
                    node.metadata.setdefault(_LABEL, self._made[-1])

    def running(self) -> Forward | None:
        """What made the node that the backward pass is at."""
        node: Any = _current_node()
        if not hasattr(node, "_sequence_nr"):
            return None
        label: Forward | None = node.metadata.get(_LABEL)
        if label is not None:
            return label
        number = node._sequence_nr()
        # The node that adds to a leaf's gradient has the highest number of all.
        if number > self._number or self._counts.used_elsewhere(number):
            return None
        # A write to a view gets its node after the operation, so the match need not be exact.
        return next((made for made in reversed(self._made) if made.node_number <= number), None)
