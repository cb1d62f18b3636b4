"""All mutable state of an analysis, as a tree of writes.

Every variable, attribute, mode and switch is a cell, and each write is a step. A path through the
code is then just a step, so a branch costs only as much as it writes.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

MISSING: Any = object()


class Cells(dict[Any, Any]):
    """Cells that belong together. Once dead, as the locals of a finished call, merges skip them."""

    dead = False


class Step:
    __slots__ = ("cells", "depth", "key", "new", "old", "parent")

    def __init__(self, parent: Step | None, cells: Cells, key: Hashable, new: object) -> None:
        self.parent: Step = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.cells = cells
        self.key = key
        self.old = cells.get(key, MISSING)
        self.new = new


# The last step that wrote each cell, earliest cell first.
Changes = dict[tuple[int, Hashable], Step]


class History:
    def __init__(self) -> None:
        self.now = Step(None, Cells(), None, None)

    def write(self, cells: Cells, key: Hashable, value: object) -> None:
        self.now = Step(self.now, cells, key, value)
        cells[key] = value

    def go_to(self, target: Step) -> None:
        undone, redone = diverging_steps(self.now, target)
        for step in undone:
            if step.old is MISSING:
                step.cells.pop(step.key, None)
            else:
                step.cells[step.key] = step.old
        for step in reversed(redone):
            step.cells[step.key] = step.new
        self.now = target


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
