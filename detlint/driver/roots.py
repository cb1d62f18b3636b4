"""The entries that the planner has chosen."""

from __future__ import annotations

from dataclasses import dataclass, field

from detlint.driver.results import EntryResult
from detlint.index.entries import Entry
from detlint.index.families import Family
from detlint.index.survey import Unit


@dataclass(eq=False)
class Root:
    """An entry, with what the planner has learnt of it."""

    entry: Entry
    unit: Unit | None
    # How many steps from callee to caller led to it.
    level: int = 0
    result: EntryResult = field(default_factory=EntryResult)
    is_stale: bool = True
    # It is analysed only when low findings are wanted, so it must not change any other.
    is_only_for_low: bool = True
    # None until its callers have been looked for.
    callers: list[Root] | None = None
    has_too_many_callers: bool = False
    # That of its entry's subclass.
    family: Family | None = None

    @property
    def counts_as_caller(self) -> bool:
        return self.entry.is_program or not (self.is_only_for_low or self.entry.after)
