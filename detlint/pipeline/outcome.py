"""What the stages hand to a report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.base.finding import BlindSpot, Finding
from detlint.base.registry import all_rules
from detlint.project.options import FailingLevel


class TorchChoice(NamedTuple):
    """The version by which a project is judged. `project` counts from the working directory."""

    project: str
    version: str
    reason: str


@dataclass
class Outcome:
    """What a run came to. Paths are relative to the workspace's base."""

    findings: list[Finding] = field(default_factory=list)
    blind_spots: list[BlindSpot] = field(default_factory=list)
    # The findings that the baseline excused, and how many of its entries matched nothing.
    known: list[Finding] = field(default_factory=list)
    stale: int | None = None
    fixed: int = 0
    torch: list[TorchChoice] = field(default_factory=list)
    # How many files could not be analysed while the rule that says so is off.
    unread: int = 0
    # How many operations were compared, if runs were.
    operations: int | None = None
    # What the runs printed or wrote differently, although those operations agreed.
    other_results: list[str] = field(default_factory=list)
    # With `--compare-results`: how many files were compared, and what finds the cause.
    compares_results: bool = False
    files: int | None = None
    next_step: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why the user's command did not succeed.
    failures: list[str] = field(default_factory=list)
    was_interrupted: bool = False

    def fails(self, level: FailingLevel) -> bool:
        """Whether any finding is at the failing level."""
        if level == "confirmed":
            return any(f.verdict and f.verdict.status == "confirmed" for f in self.findings)
        severities = {"warning": ("warning", "error"), "error": ("error",), "never": ()}[level]
        return any(all_rules()[finding.code].severity in severities for finding in self.findings)
