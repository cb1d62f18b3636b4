"""Turns the positions that Python reports into places of a finding."""

from __future__ import annotations

import os
import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Place
from detlint.dynamic.notebooks import split_cell
from detlint.source.clean import decode_source


def place_of(position: Sequence[Any], root: Path) -> Place:
    """`position` has columns in bytes from 0, or none, which stands for the whole line."""
    path, line, column, end_line, end_column = position
    lines = source_lines(path)
    path, cell = split_cell(path)
    before = 0 if cell is None else _cell(path, cell)[0]
    first, last = ("".join(lines[number - 1 : number]).rstrip() for number in (line, end_line))
    if column is None or end_column is None:
        start, end = len(first) - len(first.lstrip()), len(last)
    else:
        start, end = _characters(first, column), _characters(last, end_column)
    # The step of a `for` spans the whole loop, up to Python 3.11.
    if end_line > line and first.lstrip().startswith("for ") and not first[:start].strip():
        end_line, end = line, len(first)
    relative = Path(os.path.relpath(path, root)).as_posix() if os.path.isabs(path) else path
    end = max(end, start * (line == end_line))
    return Place(relative, line + before, start + 1, end_line + before, end + 1)


def source_lines(filename: str) -> list[str]:
    """The lines that the positions in a file, or in a notebook's cell, count through."""
    path, cell = split_cell(filename)
    if cell is not None:
        return _cell(path, cell)[1]
    try:
        with tokenize.open(path) as file:
            return file.read().split("\n")
    except (OSError, SyntaxError, UnicodeError):
        return []


def _cell(path: str, cell: int) -> tuple[int, list[str]]:
    """How many lines of the notebook's text come before a cell's code, and that code."""
    try:
        source = decode_source(path, Path(path).read_bytes())
    except (OSError, UnreadableSourceError):
        return 0, []
    start = next((first - 1 for first, number in source.cells if number == cell), 0)
    lines = source.lines[start : start + len(source.lines_of(cell))]
    # The kernel does not count the blank lines at a cell's start.
    blank = next((index for index, line in enumerate(source.lines_of(cell)) if line.strip()), 0)
    return start + blank, lines[blank:]


def _characters(text: str, size: int) -> int:
    return len(text.encode()[:size].decode(errors="ignore")) if text else size
