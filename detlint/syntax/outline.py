"""Splits a file into statements and methods without parsing it.

The outline only chooses what libcst parses; it never produces a finding.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

from detlint.syntax.masking import mask
from detlint.syntax.words import (
    bound_names,
    bracket_balance,
    imported_names,
    normal_name,
    spelt_words,
    with_round_brackets,
)

_HEADER = r"(?:async[\s\\]+)?(def|class)[\s\\]+([^\s\\(:\[]+)"
_DEFINITION = re.compile(_HEADER)
_DECORATED_DEFINITION = re.compile(rf"\n[ \t]*{_HEADER}")
_IMPORT = re.compile(r"(?:import|from)\b")
_BLOCK_START = re.compile(r":\s*\n([ \t]+)(?=\S)")
_LONGEST_DATA = 20_000


@dataclass(eq=False)
class Chunk:
    """Whole lines that libcst can parse on their own: a definition, imports or other code."""

    kind: str
    name: str
    start: int
    end: int
    # Names, spelt `x`, `self.x`, `x(` or `self.x(`, and `.x=` for an attribute that is assigned.
    # For a class with members, those of its header. The index adds the names behind import aliases.
    spelt: str
    # How many names and numbers it has: a length that comments and layout do not change.
    size: int
    # Names that it may bind; `*` after a star import.
    binds: list[str]
    decorated: bool = False
    members: list[Chunk] = field(default_factory=list)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.spelt.split())

    @property
    def is_table(self) -> bool:
        """A long statement that calls nothing is data, and is not worth parsing."""
        is_long = self.end - self.start > _LONGEST_DATA
        return self.kind == "code" and is_long and "(" not in self.spelt

    def add_words(self, words: set[str]) -> None:
        self.spelt = " ".join([self.spelt, *sorted(words - self.words)])
        self.words |= words

    def mentions(self, name: str) -> bool:
        return not self.words.isdisjoint(spellings_of(name))


@lru_cache(maxsize=1024)
def spellings_of(name: str) -> tuple[str, ...]:
    return (name, f"{name}(", f"self.{name}", f"self.{name}(")


class Outliner:
    """Finds the chunks of one text, which must be valid Python."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.masked, self._fields = mask(text)
        self._rounded = with_round_brackets(self.masked)

    def chunks(self) -> list[Chunk]:
        return self._block(0, len(self.text), "")

    def _statement_starts(self, start: int, end: int, indent: str) -> list[int]:
        masked = self.masked
        starts = [start] if masked[start + len(indent) : start + len(indent) + 1].strip() else []
        in_decorators = masked.startswith("@", start + len(indent))
        depth, counted = 0, start
        for line in _line_start_pattern(indent).finditer(masked, start, end):
            position = line.start() + 1
            depth += bracket_balance(self._rounded, counted, position)
            counted = position
            if depth or masked.endswith("\\\n", 0, position):
                continue
            if not in_decorators:
                starts.append(position)
            in_decorators = line[1] == "@"
        return starts

    def _block(self, start: int, end: int, indent: str) -> list[Chunk]:
        starts = self._statement_starts(start, end, indent)
        is_import = [bool(_IMPORT.match(self.masked, at + len(indent))) for at in starts]
        chunks = []
        first = 0
        for index in range(len(starts)):
            last = index + 1 == len(starts)
            if not last and is_import[index] and is_import[index + 1]:
                continue
            stop = end if last else starts[index + 1]
            chunks.append(self._chunk(starts[first], stop, indent, is_import[index]))
            first = index + 1
        return [chunk for chunk in chunks if chunk.spelt]

    def _chunk(self, start: int, end: int, indent: str, is_import: bool) -> Chunk:
        masked = self.masked
        decorated = masked[start + len(indent)] == "@"
        if decorated:
            header = _DECORATED_DEFINITION.search(masked, start, end)
        else:
            header = _DEFINITION.match(masked, start + len(indent), end)
        if header is None:
            code = masked[start:end]
            words = self._words(code, start, end)
            if is_import and ";" not in code:
                return Chunk("import", "", start, end, *words, imported_names(code))
            return Chunk(
                "code", "", start, end, *words, bound_names(code, self._rounded[start:end])
            )
        kind, name = header[1], normal_name(header[2])
        members = self._members(header.end(), end) if kind == "class" else []
        stop = members[0].start if members else end
        code = f"{masked[start : header.start(2)]}:{masked[header.end(2) : stop]}"
        words = self._words(code, start, stop)
        return Chunk(kind, name, start, end, *words, [name], decorated, members)

    def _members(self, start: int, end: int) -> list[Chunk]:
        for block in _BLOCK_START.finditer(self.masked, start, end):
            if bracket_balance(self._rounded, start, block.start()) == 0:
                return self._block(block.start(1), end, block[1])
        return []

    def _words(self, code: str, start: int, end: int) -> tuple[str, int]:
        first, last = bisect_left(self._fields, (start,)), bisect_left(self._fields, (end,))
        if first < last:
            code += "".join([self.text[left:right] for left, right in self._fields[first:last]])
        return spelt_words(code)


@cache
def _line_start_pattern(indent: str) -> re.Pattern[str]:
    """Finds the lines at this indentation that do not go on with an earlier statement."""
    return re.compile(rf"\n{indent}(?=([^\s)\]}}]))(?!(?:else|elif|except|finally)\b)")
