"""All mutable state of an analysis, as a tree of writes.

Every variable, attribute, mode and switch is a cell, and each write is a step. A path through the
code is then just a step, so a branch costs only as much as it writes.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

MISSING: Any = object()


class Cells(dict[Any, Any]):
    """Cells that belong together. Once dead, as the locals of a finished call, merges skip them."""

    dead = False
    # Each read of a constant from them is noted, so one that was not noted did not happen.
    is_watched = False
    # For those of an object or a call: the history in which it was made, and the time there.
    made_in: History | None = None
    made_at = 0
    # What was assumed there. That holds wherever the object is used, as it exists only there.
    made_under: Mapping[Any, Any] | None = None


class Step:
    """One write. `History` fills it in, to spare every write a call of `__init__`."""

    __slots__ = ("cells", "depth", "key", "new", "old", "parent", "time")
    parent: Step
    depth: int
    time: int
    cells: Cells
    key: Hashable
    old: Any
    new: Any


# The last step that wrote each cell, earliest cell first.
Changes = dict[tuple[int, Hashable], Step]


class History:
    def __init__(self) -> None:
        root = self.now = Step()
        root.parent, root.depth = root, 0
        self.time = 0

    def write(self, cells: Cells, key: Hashable, value: object) -> None:
        step, parent = Step(), self.now
        step.parent, step.depth = parent, parent.depth + 1
        step.time = self.time = self.time + 1
        step.cells, step.key = cells, key
        step.old, step.new = cells.get(key, MISSING), value
        cells[key] = value
        self.now = step

    def register(self, cells: Cells, assumed: Cells | None = None) -> None:
        """Notes the birth of an object or a call. No path that parted from this one has it."""
        self.time += 1
        cells.made_in, cells.made_at = self, self.time
        if assumed is not None:
            cells.made_under = dict(assumed)

    def is_younger(self, cells: Cells, time: int) -> bool:
        return cells.made_at > time and cells.made_in is self

    def settle(self, start: Step, time: int) -> None:
        """Drops the steps since `start` that only built objects which were made after `time`.

        No other path has those objects, so their writes need never be undone or merged.
        """
        steps, others = diverging_steps(self.now, start)
        if others:
            return
        self.now = start
        for step in reversed(steps):
            if not (step.cells.dead or self.is_younger(step.cells, time)):
                step.parent, step.depth, self.now = self.now, self.now.depth + 1, step

    def go_to(self, target: Step) -> None:
        now, redone = self.now, []
        self.now = target
        while now is not target:
            if now.depth < target.depth:
                redone.append(target)
                target = target.parent
                continue
            if now.old is MISSING:
                now.cells.pop(now.key, None)
            else:
                now.cells[now.key] = now.old
            now = now.parent
        for step in reversed(redone):
            step.cells[step.key] = step.new


def diverging_steps(left: Step, right: Step) -> tuple[list[Step], list[Step]]:
    """The steps of each path since the two parted, latest first."""
    lefts, rights = [], []
    while left is not right:
        if left.depth >= right.depth:
            lefts.append(left)
            left = left.parent
        else:
            rights.append(right)
            right = right.parent
    return lefts, rights


def changes(steps: list[Step]) -> Changes:
    return {(id(step.cells), step.key): step for step in reversed(steps) if not step.cells.dead}
