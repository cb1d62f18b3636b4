"""Draws lines of source with their spans underlined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from detlint.base.finding import Place
from detlint.report.text import Palette, printable, where

_LONGEST_LINE = 160
_LEAD_IN = 40
_MOST_LINES = 6


class Mark(NamedTuple):
    """A span to underline. The flagged one has its severity for a style, a related one `frame`."""

    place: Place
    label: str
    style: str


class _Stroke(NamedTuple):
    """The part of a mark on one line, as indexes into it."""

    start: int
    end: int
    label: str
    style: str


def frame(marks: Sequence[Mark], lines: list[str], width: int, palette: Palette) -> Iterator[str]:
    """All `marks` lie in the one text of `lines`. `width` is that of the line numbers."""
    bar = palette.paint(" " * width + " |", "frame")
    arrow = palette.paint(" " * width + "-->", "frame")
    strokes: defaultdict[int, list[_Stroke]] = defaultdict(list)
    for mark in marks:
        if 1 <= mark.place.line <= len(lines):
            for number, stroke in _strokes(mark, lines):
                strokes[number].append(stroke)
            if mark is marks[0]:
                yield f"{arrow} {printable(where(mark.place))}"
        else:
            yield f"{arrow} {printable(': '.join(filter(None, [where(mark.place), mark.label])))}"
    if not strokes:
        return
    yield bar
    # A single line between two marked ones takes no more room than an ellipsis.
    numbers = sorted({*strokes, *(number + 1 for number in strokes if number + 2 in strokes)})
    for number in numbers:
        if number != numbers[0] and number - 1 not in numbers:
            yield palette.paint("...", "frame")
        line = lines[number - 1]
        start = _window_start(line, strokes[number])
        stop = start + _LONGEST_LINE
        lead, tail = "..." if start else "", "..." if len(line) > stop else ""
        gutter = palette.paint(f"{number:>{width}} |", "frame")
        yield f"{gutter} {lead}{_display(line[start:stop])}{tail}".rstrip()
        for stroke in strokes[number]:
            offset = len(lead) + _columns(line[start : min(stroke.start, stop)])
            length = max(_columns(line[stroke.start : min(stroke.end, stop)]), 1)
            underline = ("-" if stroke.style == "frame" else "^") * length
            text = f"{underline} {printable(stroke.label)}".rstrip()
            yield f"{bar} {' ' * offset}{palette.paint(text, stroke.style)}"
    yield bar


def _strokes(mark: Mark, lines: list[str]) -> Iterator[tuple[int, _Stroke]]:
    place = mark.place
    last = max(min(place.end_line, len(lines)), place.line)
    numbers = list(range(place.line, last + 1))
    if mark.style == "frame":
        numbers = numbers[:1]
    elif len(numbers) > _MOST_LINES:
        numbers = [*numbers[: _MOST_LINES - 2], last]
    for number in numbers:
        line = lines[number - 1]
        start = place.column - 1 if number == place.line else len(line) - len(line.lstrip())
        end = place.end_column - 1 if number == place.end_line else len(line.rstrip())
        if line.strip() or number == place.line:
            yield number, _Stroke(start, end, mark.label, mark.style)


def _window_start(line: str, strokes: Sequence[_Stroke]) -> int:
    if len(line) <= _LONGEST_LINE or not strokes:
        return 0
    return max(min(stroke.start for stroke in strokes) - _LEAD_IN, 0)


def _display(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _columns(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    shown = _display(text)
    if shown.isascii():
        return len(shown)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in shown)
