"""A file's text as the parser wants it, and the way back from offsets to lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property

from detlint.base.finding import Place
from detlint.source.clean import decode_source

# Two valid forms that libcst rejects: a backslash alone on a line, and `(name): annotation`.
_LONE_BACKSLASH = re.compile(r"\n(?<!\\\n)(?:[ \t]*\\\n)+")
_PARENTHESISED_TARGET = re.compile(r"(\n[ \t]*)\((?!yield\))([\w.]+)\)(?= *:)")
# Much quicker to search for, so that most files are spared the two above.
_BACKSLASH_HINT = re.compile(r"\\\n(?<!\S\\\n)(?<!\S \\\n)")
_TARGET_HINT = re.compile(r"\((?<!\S\()(?<!\S \()[\w.]+\) *:")


class Text:
    """Raises UnreadableSourceError if the bytes cannot be decoded."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        code = decode_source(path, data).text
        if _BACKSLASH_HINT.search(code):
            code = _LONE_BACKSLASH.sub(lambda lines: "\n" * lines[0].count("\n"), f"\n{code}")[1:]
        if _TARGET_HINT.search(code):
            code = _PARENTHESISED_TARGET.sub(r"\1\2  ", f"\n{code}")[1:]
        self.code = code

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.code))]

    def place(self, start: int, end: int) -> Place:
        starts = self._line_starts
        line, end_line = bisect_right(starts, start), bisect_right(starts, end)
        column, end_column = start - starts[line - 1] + 1, end - starts[end_line - 1] + 1
        return Place(self.path, line, column, end_line, end_column)
