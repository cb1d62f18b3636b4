"""The one request that goes from the command line, or the API, to the stages. They only read it."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from detlint.project.options import Options

# Each but `lint` is the name of its flag. Of two that are given together, the earlier counts.
Task = Literal["diff", "fix", "summary", "compare-runs", "compare-results", "audit-catalog", "lint"]


class Buffer(NamedTuple):
    """Contents that stand in for a file, which need not exist. `path` is resolved."""

    path: Path
    data: bytes


class Invocation(NamedTuple):
    """All that the user asks for, checked. Paths count from the working directory."""

    task: Task = "lint"
    paths: tuple[str, ...] = ()
    # Standard input, or an editor's open files.
    buffers: tuple[Buffer, ...] = ()
    # They override `config`, or without it each project's own configuration.
    options: Options = Options()
    config: Path | None = None
    confirm: bool = False
    # The words after `--`.
    command: tuple[str, ...] = ()
    # Where the findings go instead of into a report.
    write_baseline: Path | None = None
