"""A file's text as the parser wants it, and the way back from offsets to lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property

from detlint.finding import Place
from detlint.source import decode_source

_LEADING_FORM_FEED = re.compile(r"^[ \t]*\f[ \t]*$|^[ \t]*\f+", re.MULTILINE)
# Two valid forms that libcst rejects: a backslash alone on a line, and `(name): annotation`.
_LONE_BACKSLASH = re.compile(r"(?<!\\\n)^[ \t]*\\$", re.MULTILINE)
_PARENTHESISED_TARGET = re.compile(r"(\n[ \t]*)\(([\w.]+)\)(?= *:)")


class Text:
    """Raises UnreadableSourceError if the bytes cannot be decoded."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        code = decode_source(path, data).text
        if "\f" in code:
            code = _LEADING_FORM_FEED.sub("", code)
        if "\\\n" in code:
            code = _LONE_BACKSLASH.sub("", code)
        self.code = _PARENTHESISED_TARGET.sub(r"\1\2  ", f"\n{code}")[1:]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.code))]

    def place(self, start: int, end: int) -> Place:
        starts = self._line_starts
        line, end_line = bisect_right(starts, start), bisect_right(starts, end)
        column, end_column = start - starts[line - 1] + 1, end - starts[end_line - 1] + 1
        return Place(self.path, line, column, end_line, end_column)
