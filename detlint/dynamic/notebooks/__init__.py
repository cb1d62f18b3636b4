"""Lets a notebook stand as the command of a run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.source.clean import Source, is_notebook

RUNNER = Path(__file__).with_name("runner.py")


def executable(command: Sequence[str]) -> list[str]:
    """The command itself, unless it is a notebook."""
    if not is_notebook(command[0]):
        return list(command)
    if not os.path.isfile(command[0]):
        raise DetlintError(f"{command[0]}: no such notebook")
    if command[1:]:
        raise DetlintError("a notebook takes no arguments")
    return ["python", str(RUNNER), os.path.realpath(command[0])]


def split_cell(filename: str) -> tuple[str, int | None]:
    """The runner has the kernel name each cell's code `NOTEBOOK#CELL`."""
    path, _, cell = filename.rpartition("#")
    return (path, int(cell)) if is_notebook(path) and cell.isdecimal() else (filename, None)


def lines_before(source: Source, cell: int) -> int:
    """What to add to a line number of the kernel's, to get that in the notebook's whole text."""
    start = next((first - 1 for first, number in source.cells if number == cell), 0)
    # The kernel does not count the blank lines at a cell's start.
    return start + next((n for n, line in enumerate(source.lines_of(cell)) if line.strip()), 0)
