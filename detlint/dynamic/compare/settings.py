"""What a comparison is asked to do, and what comes of it."""

from __future__ import annotations

from dataclasses import dataclass

from detlint.base.finding import Finding
from detlint.dynamic.results.comparison import Ignored


@dataclass(frozen=True)
class CompareSettings:
    """The command-line options that shape a comparison."""

    runs: int = 2
    # Globs on operations' names. With none, every operation is compared.
    only_ops: tuple[str, ...] = ()
    skip_ops: tuple[str, ...] = ()
    # A run is stopped once each of its ranks has done this many.
    max_ops: int | None = None
    ignored: Ignored = Ignored()  # noqa: RUF009 (it is immutable)


@dataclass(frozen=True)
class CompareOutcome:
    """At most one finding: everything after the first difference differs too."""

    findings: list[Finding]
    # How many were compared with the first run's, in the last run that was made.
    operations: int
    # Why the command did not run to a good end: it failed, timed out or was interrupted.
    failure: str | None = None
    # Sentences on what the comparison left out.
    notes: tuple[str, ...] = ()
    was_interrupted: bool = False
    # Sentences on the output and the files that differ, although every operation agreed.
    other_results: tuple[str, ...] = ()
