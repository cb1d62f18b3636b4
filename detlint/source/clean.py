"""Turns a source file or a notebook into clean Python text, and maps places back."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from detlint.base.finding import Place
from detlint.source.encoding import decode, with_plain_line_ends

if TYPE_CHECKING:
    from detlint.source.magics import Translation

# Python starts to count a line's indentation again after a form feed.
_PAGE_BREAK = re.compile(r"[ \t\f]*\f")
_DATABRICKS_HEADER = "# Databricks notebook source"
_MARIMO_APP = re.compile(r"^(\w+) *= *(?:marimo|mo)\.App\(", re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Source:
    """The Python in one file."""

    # Lines end in "\n", the last one too, and there is no byte order mark.
    text: str
    # The same lines as their author sees them, with a notebook's magics.
    shown: str
    # How many characters were cut from the start of a line of `text`, where any were.
    shifts: Mapping[int, int] = field(default_factory=dict)
    # For each code cell of a notebook, its first line in `text` and its number among all cells.
    cells: tuple[tuple[int, int], ...] = ()
    # The first line of each cell, also in a notebook that is kept as a Python file.
    cell_starts: tuple[int, ...] = ()
    # The numbers of the lines in the order in which they run, if that is not the file's.
    order: tuple[int, ...] = ()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]

    @cached_property
    def shown_lines(self) -> list[str]:
        return self.shown.split("\n")[:-1]

    def locate(self, place: Place) -> Place:
        """Turn a place in `text` into the place that an editor shows."""
        if place.cell is not None or not (self.cells or self.shifts):
            return place
        first, last, cell = 1, len(self.shown_lines), None
        if self.cells:
            index = max(bisect_right(self.cells, place.line, key=lambda start: start[0]) - 1, 0)
            first, cell = self.cells[index]
            if index + 1 < len(self.cells):
                last = self.cells[index + 1][0] - 1
        line, end_line = (max(min(n, last), first) for n in (place.line, place.end_line))
        column = self._shown_column(line, place.column)
        end_column = self._shown_column(end_line, place.end_column)
        return Place(place.path, line - first + 1, column, end_line - first + 1, end_column, cell)

    def lines_of(self, cell: int | None) -> list[str]:
        """The lines that a located place counts through: its cell's, or the whole file's."""
        for index, (first, number) in enumerate(self.cells):
            if number == cell:
                end = self.cells[index + 1][0] - 1 if index + 1 < len(self.cells) else None
                return self.shown_lines[first - 1 : end]
        return self.shown_lines

    def _shown_column(self, line: int, column: int) -> int:
        # The Python that stands in for a magic can be longer than the magic.
        return min(column + self.shifts.get(line, 0), len(self.shown_lines[line - 1]) + 1)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def decode_source(path: str, data: bytes) -> Source:
    """Read a file's bytes. Raises `UnreadableSourceError`."""
    if is_notebook(path):
        return _notebook_source(data)
    shown = _clean(decode(data, cookie=True).text)
    if shown.startswith(_DATABRICKS_HEADER):
        from detlint.source.databricks import translate_databricks

        return _translated(shown, translate_databricks(shown.split("\n")[:-1]))
    if "marimo" in shown and (app := _MARIMO_APP.search(shown)) and path.endswith(".py"):
        from detlint.source.marimo import translate_marimo

        return _translated(shown, translate_marimo(shown.split("\n")[:-1], app[1]))
    if "\f" not in shown:
        return Source(shown, shown)
    lines = shown.split("\n")
    breaks = ((number, _PAGE_BREAK.match(line)) for number, line in enumerate(lines, 1))
    shifts = {number: match.end() for number, match in breaks if match}
    text = "\n".join(line[shifts.get(number, 0) :] for number, line in enumerate(lines, 1))
    return Source(text.replace("\f", " "), shown, shifts)


def _translated(shown: str, notebook: Translation) -> Source:
    text = "".join(f"{line.text}\n" for line in notebook.lines).replace("\f", " ")
    shifts = {number: line.shift for number, line in enumerate(notebook.lines, 1) if line.shift}
    return Source(text, shown, shifts, (), notebook.cell_starts, notebook.order)


def _notebook_source(data: bytes) -> Source:
    from detlint.source.magics import translate_cell
    from detlint.source.notebook import code_cells

    python: list[str] = []
    shown: list[str] = []
    shifts: dict[int, int] = {}
    cells: list[tuple[int, int]] = []
    for number, code in code_cells(decode(data).text):
        cells.append((len(shown) + 1, number))
        # JSON can spell half of a surrogate pair, which no parser or terminal accepts.
        lines = _clean(_SURROGATE.sub("\ufffd", code)).split("\n")[:-1]
        shown += lines
        for line, shift in translate_cell(lines):
            python.append(line.replace("\f", " "))
            if shift:
                shifts[len(python)] = shift
    starts = tuple(first for first, _ in cells)
    return Source("\n".join(python) + "\n", "\n".join(shown) + "\n", shifts, tuple(cells), starts)


def _clean(text: str) -> str:
    text = with_plain_line_ends(text)
    return text if text.endswith("\n") else text + "\n"
