"""Turns the positions that Python reports into places of a finding."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detlint.base.finding import Place
from detlint.dynamic.plan import Sources


def place_of(position: Sequence[Any], root: Path) -> Place:
    """`position` has columns in bytes from 0, or none, which stands for the whole line."""
    filename, line, column, end_line, end_column = position
    sources = Sources(root)
    path, before = sources.resolve(filename)
    line, end_line = line + before, end_line + before
    first, last = (sources.line(path, number).rstrip() for number in (line, end_line))
    if column is None or end_column is None:
        start, end = len(first) - len(first.lstrip()), len(last)
    else:
        start, end = _characters(first, column), _characters(last, end_column)
    # The step of a `for` spans the whole loop, up to Python 3.11.
    if end_line > line and first.lstrip().startswith("for ") and not first[:start].strip():
        end_line, end = line, len(first)
    relative = Path(os.path.relpath(path, root)).as_posix() if os.path.isabs(path) else path
    end = max(end, start * (line == end_line))
    return Place(relative, line, start + 1, end_line, end + 1)


def _characters(text: str, size: int) -> int:
    return len(text.encode()[:size].decode(errors="ignore")) if text else size
