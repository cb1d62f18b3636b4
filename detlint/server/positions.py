"""Converts between characters and the units in which an editor counts columns."""

from __future__ import annotations

from detlint.server.messages import Position
from detlint.source.encoding import LINE_END

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def units_in(text: str, encoding: str) -> int:
    codec, size = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


def position_at(text: str, offset: int, encoding: str) -> Position:
    lines = LINE_END.split(text[:offset])
    return len(lines) - 1, units_in(lines[-1], encoding)


def offset_of(text: str, position: Position, encoding: str) -> int:
    """Past the end of a line or of the text, that end counts."""
    line, units = position
    start, end = 0, len(text)
    for line_end in LINE_END.finditer(text):
        if not line:
            end = line_end.start()
            break
        line, start = line - 1, line_end.end()
    if line:
        return len(text)
    while start < end and units > 0:
        units -= units_in(text[start], encoding)
        start += 1
    return start
