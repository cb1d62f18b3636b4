"""Compares what a probe showed with what its row says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from detlint.catalog.schema import Op
from detlint.dynamic.observer.audit_record import Seen

Status = Literal["disagrees", "failed", "agrees", "not contradicted", "needs a GPU", "skipped"]


@dataclass(frozen=True)
class Result:
    row: Op
    seen: Seen
    status: Status
    reason: str = ""

    @property
    def passes(self) -> bool:
        return self.status not in ("disagrees", "failed")


def judge(row: Op, seen: Seen) -> Result:
    """`row` is as it holds for the audited release. Steady runs never disprove a race."""
    if seen.error:
        return Result(row, seen, "failed", seen.error)
    if seen.unavailable:
        return Result(row, seen, "skipped", seen.unavailable)
    if seen.rehearsal:
        return Result(row, seen, "needs a GPU")
    if contradiction := _contradiction(row, seen):
        return Result(row, seen, "disagrees", contradiction)
    if can_vary(row) and not seen.varies:
        return Result(row, seen, "not contradicted", "it did not vary")
    if row.under_mode == "silent" and not seen.varies_in_mode:
        return Result(row, seen, "not contradicted", "it did not vary in deterministic mode")
    return Result(row, seen, "agrees")


def can_vary(row: Op) -> bool:
    return row.varies != "no" and row.under_mode != "harmless"


def _contradiction(row: Op, seen: Seen) -> str | None:
    if row.under_mode == "raises":
        if not seen.alert:
            return "it did not raise"
        if seen.alert != row.alert:
            return f"the catalog names {row.alert}"
    elif seen.alert:
        return "it raised"
    if seen.varies and not can_vary(row):
        return "it varied"
    if seen.varies_in_mode and row.under_mode != "silent":
        return "it varied in deterministic mode"
    return None
