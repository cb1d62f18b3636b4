"""The loops that are running, in all the calls on the stack."""

from __future__ import annotations

from typing import NamedTuple

from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import Collection, Value
from detlint.syntax import ir


class Loop(NamedTuple):
    frame: Frame
    node: ir.Loop | ir.Comprehension
    # None unless the source settles how often it runs.
    passes: int | None
    # How much was assumed when it began. Any more is a test within it.
    assumptions: int

    @property
    def site(self) -> Site:
        """What it goes through, or its test."""
        node = self.node
        head = node.subject if isinstance(node, ir.Loop) else node.clauses[0].iterable
        return Site(self.frame.file, head.start, head.end, self.frame.name)

    def is_among(self, others: list[Loop]) -> bool:
        return any(self.frame is other.frame and self.node is other.node for other in others)


class Loops(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # By frame and depth in `Frame.loops`, which says which of them are still running.
        self._begun: dict[tuple[Frame, int], Loop] = {}

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        frame = self.run.frame
        # A comprehension has joined the frame's loops already.
        depth = len(frame.loops) - isinstance(node, ir.Comprehension)
        is_for = isinstance(node, ir.Comprehension) or node.target is not None
        items = subject.items if is_for and isinstance(subject, Collection) else None
        passes = len(items.values) if items and items.exact else None
        self._begun[frame, depth] = Loop(frame, node, passes, len(self.run.assumed))

    def running(self) -> list[Loop]:
        """Outermost first, without those that run only once."""
        places = ((frame, depth) for frame in self.run.stack for depth in range(len(frame.loops)))
        loops = (self._begun.get(place) for place in places)
        return [loop for loop in loops if loop is not None and loop.passes != 1]
