"""A file's text as the parser wants it, and the way back from offsets to lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from detlint.base.finding import Place
from detlint.source.clean import decode_source

# Two valid forms that libcst rejects: a backslash alone on a line, and `(name): annotation`.
_LONE_BACKSLASH = re.compile(r"\n(?<!\\\n)(?:[ \t]*\\\n)+")
_PARENTHESISED_TARGET = re.compile(r"(\n[ \t]*)\((?!yield\))([\w.]+)\)(?= *:)")
# Much quicker to search for, so that most files are spared the two above.
_BACKSLASH_HINT = re.compile(r"\\\n(?<!\S\\\n)(?<!\S \\\n)")
_TARGET_HINT = re.compile(r"\((?<!\S\()(?<!\S \()[\w.]+\) *:")


class Repair(NamedTuple):
    """Valid lines that stand in for an invalid statement, which starts on `line`."""

    line: int
    lines: list[str]
    # The line and column of the fault.
    fault: tuple[int, int]
    # Empty if an earlier repair already tells of the same fault.
    reason: str

    def overlaps(self, place: Place) -> bool:
        return place.line < self.line + len(self.lines) and self.line <= place.end_line


def repaired(text: str, repairs: Sequence[Repair]) -> str:
    if not repairs:
        return text
    lines = text.split("\n")
    for repair in repairs:
        lines[repair.line - 1 : repair.line - 1 + len(repair.lines)] = repair.lines
    return "\n".join(lines)


class Text:
    """Raises UnreadableSourceError if the bytes cannot be decoded.

    `repairs` are those of the file's index.
    """

    def __init__(self, path: str, data: bytes, repairs: Sequence[Repair] = ()) -> None:
        self.path = path
        self.source = decode_source(path, data)
        code = self.source.text
        if _BACKSLASH_HINT.search(code):
            code = _LONE_BACKSLASH.sub(lambda lines: "\n" * lines[0].count("\n"), f"\n{code}")[1:]
        if _TARGET_HINT.search(code):
            code = _PARENTHESISED_TARGET.sub(r"\1\2  ", f"\n{code}")[1:]
        # With its lines in the file's order; `code` has them in the order in which they run.
        self.as_written = self.code = repaired(code, repairs)
        if self.source.order:
            lines = self.as_written.split("\n")
            self.code = "".join(f"{lines[number - 1]}\n" for number in self.source.order)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.code))]

    def place(self, start: int, end: int) -> Place:
        starts = self._line_starts
        line, end_line = bisect_right(starts, start), bisect_right(starts, end)
        column, end_column = start - starts[line - 1] + 1, end - starts[end_line - 1] + 1
        if order := self.source.order:
            moved = order[min(line, len(order)) - 1] - line
            line, end_line = line + moved, end_line + moved
        return Place(self.path, line, column, end_line, end_column)
