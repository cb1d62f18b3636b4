"""Where a program's values go. It decides no finding, only whether a fix can switch a model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.state.history import Cells
from detlint.state.objects import Frame
from detlint.state.values import Value
from detlint.syntax import ir


class Binding(NamedTuple):
    """An assignment has run."""

    node: ir.Assign
    value: Value
    stack: tuple[Frame, ...]


@dataclass
class Custody:
    # Only a program is seen from its start to its end, so nothing is kept for other entries.
    is_kept: bool
    # Every write of a value, on any path.
    written: list[tuple[Cells, object, object]] = field(default_factory=list)
    # What code that is not followed was given.
    handed: list[Value] = field(default_factory=list)
    # By the `id` of summary nodes: the statements that ran, and what each function returned.
    executed: set[int] = field(default_factory=set)
    returned: dict[int, list[Value]] = field(default_factory=dict)
    bindings: list[Binding] = field(default_factory=list)
    # A call such as `globals()` has given out variables without naming them.
    shows_variables: bool = False

    def hand_over(self, values: Iterable[Value]) -> None:
        if self.is_kept:
            self.handed += values
