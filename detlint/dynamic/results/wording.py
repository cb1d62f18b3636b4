"""Turns mismatches into findings, and says which command finds their cause."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from detlint.base.finding import Finding, Place, Verdict
from detlint.dynamic.results.comparison import Mismatch
from detlint.source.files import shown_path

MOST_LISTED = 20
_SCRIPTS = (".py", ".ipynb", ".sh")


def findings_for(
    mismatches: Sequence[Mismatch], command: Sequence[str], root: Path
) -> list[Finding]:
    return [_finding(mismatch, command, root) for mismatch in mismatches[:MOST_LISTED]]


def sentences_for(mismatches: Sequence[Mismatch]) -> list[str]:
    return [
        f"{shown_path(Path(one.path)) if one.path else 'standard output'} {one.sentence}"
        for one in mismatches[:MOST_LISTED]
    ]


def next_step(command: Sequence[str], uses_torch: bool) -> str:
    if uses_torch:
        return f"`detlint --compare-runs -- {shlex.join(command)}` finds the line"
    return (
        f"`detlint` lists the likely lines. `detlint --compare-runs -- {shlex.join(command)}` "
        "finds the line only where torch computes the result"
    )


def _finding(mismatch: Mismatch, command: Sequence[str], root: Path) -> Finding:
    path, line = (
        mismatch.path or _script_of(command),
        mismatch.difference.line if mismatch.path else 1,
    )
    option = "--ignore-files GLOB" if mismatch.path else "--ignore-lines REGEX"
    return Finding(
        code="DET902",
        confidence="high",
        place=Place(Path(os.path.relpath(path, root)).as_posix(), line, 1, line, 1),
        message=f"{'this file' if mismatch.path else 'standard output'} {mismatch.sentence}",
        help=(
            f"run `detlint --compare-runs -- {shlex.join(command)}` to find the line. "
            f"If this is meant to differ, leave it out with `{option}`"
        ),
        subject="file" if mismatch.path else "output",
        verdict=Verdict("confirmed", "two runs from the same files and input gave this"),
    )


def _script_of(command: Sequence[str]) -> str:
    """The file that the command runs, or else its first word."""
    candidates = [word for word in command if word.endswith(_SCRIPTS)]
    if "-m" in command[:-1]:
        module = command[command.index("-m") + 1].replace(".", "/")
        candidates = [f"{module}.py", f"{module}/__main__.py", *candidates]
    found = next(filter(os.path.isfile, (*candidates, *command[1:])), command[0])
    return os.path.realpath(found)
