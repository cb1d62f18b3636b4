"""What a run is asked to do, and what comes of it."""

from __future__ import annotations

from dataclasses import dataclass

from detlint.base.finding import BlindSpot, Finding


@dataclass(frozen=True)
class RunOptions:
    """The command-line options that shape a run."""

    # Empty when detlint is to start the flagged modules by itself.
    command: tuple[str, ...] = ()
    # "cuda", "cpu", or None for CUDA where there is one.
    device: str | None = None
    # None means `python` on the PATH.
    python: str | None = None
    timeout: float | None = None
    # Stop the command once every finding has its verdict.
    stop_early: bool = False


@dataclass(frozen=True)
class RunOutcome:
    """The findings after a run."""

    findings: list[Finding]
    # Why the command did not run to a good end: it failed, timed out or was interrupted.
    failure: str | None = None
    was_interrupted: bool = False
    # Those that were given, with a word on each that the run has closed.
    blind_spots: tuple[BlindSpot, ...] = ()
