"""The form of catalog entries about determinism switches."""

from __future__ import annotations

from dataclasses import dataclass, field

from detlint.catalog.schema import Condition, Entry


@dataclass(frozen=True, kw_only=True)
class Switch(Entry):
    """A call, or an assignment to an attribute in `calls`, that sets determinism switches.

    In `sets`, an assignment's right side is named `value`.
    """

    sets: dict[str, Condition] = field(default_factory=dict)
    # The switch whose value a call returns, or an attribute holds.
    reads: str = ""
    # The switches go back to their earlier values at the end of a `with` block.
    scoped: bool = False


TABLES: dict[str, type[Entry]] = {"switch": Switch}
