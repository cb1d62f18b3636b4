"""Compares two versions of a file: whose reads an edit spoils, and where the rest has moved to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from detlint.base.finding import Place
from detlint.index.file_index import FileIndex
from detlint.index.reads import FileReads
from detlint.syntax.masking import mask
from detlint.syntax.outline import Chunk


class _Unit(NamedTuple):
    chunk: Chunk
    # All that can be known of it without reading its code.
    outline: tuple[object, ...]
    # The names that the top-level chunk around it binds.
    binds: list[str]
    # Its lines without comments and trailing spaces, by number. Blank ones are left out.
    lines: dict[int, str]

    @property
    def code(self) -> str:
        return "\n".join(self.lines.values())


class Edit:
    def __init__(self, old_text: str, old: FileIndex, new_text: str, new: FileIndex) -> None:
        # The chunks that still have their outline, and of those the ones that have their code.
        self.starts: dict[int, int] = {}
        self._intact: set[int] = set()
        self._lines: dict[int, tuple[int, int]] = {}
        before, after = list(_units(old_text, old)), list(_units(new_text, new))
        variables = old.variables ^ new.variables
        rewritten = []
        for one, other in _pairs(before, after):
            self.starts[one.chunk.start] = other.chunk.start
            if one.code == other.code and not any(map(one.chunk.mentions, variables)):
                self._intact.add(one.chunk.start)
                for (number, line), moved in zip(one.lines.items(), other.lines, strict=True):
                    self._lines[number] = (moved, len(line))
            else:
                rewritten += [one, other]
        kept = set(self.starts.values())
        reshaped = [one for one in before if one.chunk.start not in self.starts]
        reshaped += [one for one in after if one.chunk.start not in kept]
        self._names = {name for one in reshaped for name in one.binds}
        self._texts = [f"{one.chunk.spelt}\n{one.code}" for one in (*rewritten, *reshaped)]
        effects = [self.starts.get(start) for start in old.effects]
        self._spoils_all = effects != list(new.effects)

    def carried(self, reads: FileReads) -> FileReads | None:
        """The same reads of the new version. None if they would find something else there."""
        is_spoilt = (
            self._spoils_all
            or reads.is_exact
            or not reads.chunks <= self._intact
            or not self._names.isdisjoint(reads.names)
            or any(piece in text for piece in reads.pieces for text in self._texts)
        )
        if is_spoilt:
            return None
        return replace(reads, chunks={self.starts[start] for start in reads.chunks})

    def moved(self, place: Place) -> Place:
        """Raises KeyError for a place that is not within code which the edit has left alone."""
        (line, _), (end_line, length) = self._lines[place.line], self._lines[place.end_line]
        if place.end_column > length + 1:
            raise KeyError(place)
        return place._replace(line=line, end_line=end_line)


def _units(text: str, index: FileIndex) -> Iterator[_Unit]:
    masked = mask(text)[0]
    outermost = set(index.chunks)
    binds: list[str] = []
    number, counted = 1, 0
    for name, chunk in index.units():
        binds = chunk.binds if chunk in outermost else binds
        end = chunk.members[0].start if chunk.members else chunk.end
        number += text.count("\n", counted, chunk.start)
        counted = chunk.start
        outline = (name, chunk.kind, chunk.spelt, chunk.size, chunk.is_table, *chunk.binds)
        lines = _code_lines(text[chunk.start : end], masked[chunk.start : end], number)
        yield _Unit(chunk, (*outline, chunk.decorated), binds, dict(lines))


def _code_lines(text: str, masked: str, number: int) -> Iterator[tuple[int, str]]:
    at = 0
    # Masking hides the line ends within a string, so its blank lines count.
    for piece in masked.split("\n"):
        code = text[at : at + len(piece.rstrip())]
        if code:
            yield from enumerate(code.split("\n"), number)
        number += code.count("\n") + 1
        at += len(piece) + 1


def _pairs(before: list[_Unit], after: list[_Unit]) -> Iterator[tuple[_Unit, _Unit]]:
    """The units with equal outlines, in an order that both versions share."""
    matcher = SequenceMatcher(None, [u.outline for u in before], [u.outline for u in after])
    for first, second, size in matcher.get_matching_blocks():
        yield from zip(before[first : first + size], after[second : second + size], strict=True)
