"""Splits a file into statements and methods without parsing it.

The outline only chooses what libcst parses; it never produces a finding.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from detlint.syntax.masking import mask

_DEFINITION = re.compile(r"^[ \t]*(?:async[\s\\]+)?(def|class)[\s\\]+([^\s\\(:\[]+)", re.MULTILINE)
_CONTINUES = re.compile(r"(?:else|elif|except|finally)\b")
_IMPORT = re.compile(r"(?:import|from)\b")
_WORD = re.compile(r"(?:self\.)?[^\W\d]\w*(?: *\()?")
_STORE = re.compile(r"(\.\w+) *(?:[-+*/|&]|: *[\w.\[\], |]+?)? *=(?!=)")
_BLOCK_START = re.compile(r":[ \t]*\n(?:[ \t]*\n)*([ \t]+)(?=\S)")
_TARGETS = re.compile(
    r"(?:^|[;:]|(?<==))[ \t]*([\w, \t()*\[\]]+?)[ \t]*(?::[^=\n]+|[-+*/|&])?=(?!=)"
    r"|\b(?:def|class|as)[ \t]+(\w+)|\bfor[ \t]+([\w, ()]+?)[ \t]+in\b"
    r"|\bimport[ \t]*(\([^)]*\)|(?:[^\n;\\]|\\\n)+)|(\w+)[ \t]*:=",
    re.MULTILINE,
)
_NAME = re.compile(r"[^\W\d]\w*|\*")


@dataclass(eq=False)
class Chunk:
    """Whole lines that libcst can parse on their own: a definition, imports or other code."""

    kind: str
    name: str
    start: int
    end: int
    # Names, spelt `x`, `self.x`, `x(` or `self.x(`, and `.x=` for an attribute that is assigned.
    # For a class with members, those of its header.
    spelt: str
    # Names that it may bind; `*` after a star import.
    binds: list[str]
    decorated: bool = False
    members: list[Chunk] = field(default_factory=list)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.spelt.split())

    def mentions(self, name: str) -> bool:
        return not self.words.isdisjoint(spellings_of(name))

    def as_json(self) -> list[Any]:
        fields = [self.kind, self.name, self.start, self.end, self.spelt, self.binds]
        return [*fields, self.decorated, [member.as_json() for member in self.members]]

    @classmethod
    def from_json(cls, fields: list[Any]) -> Chunk:
        chunk = cls(*fields)
        chunk.members = [cls.from_json(member) for member in fields[-1]]
        return chunk


def spellings_of(name: str) -> tuple[str, ...]:
    return (name, f"{name}(", f"self.{name}", f"self.{name}(")


def normal_name(name: str) -> str:
    """Python treats names that are equal under NFKC as one."""
    return name if name.isascii() else unicodedata.normalize("NFKC", name)


class Outliner:
    """Finds the chunks of one text, which must be valid Python."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.masked, self._formats = mask(text)

    def chunks(self) -> list[Chunk]:
        return self._block(0, len(self.text), "")

    def _statement_starts(self, start: int, end: int, indent: str) -> list[int]:
        masked = self.masked
        starts: list[int] = []
        depth, counted = 0, start
        in_decorators = False
        for line in re.compile(rf"^{indent}[^\s)\]}}]", re.MULTILINE).finditer(masked, start, end):
            position = line.start()
            depth += _bracket_balance(masked[counted:position])
            counted = position
            if depth or masked.endswith("\\\n", 0, position):
                continue
            if not in_decorators and not _CONTINUES.match(masked, line.end() - 1):
                starts.append(position)
            in_decorators = line[0].endswith("@")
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
        decorated = self.masked[start + len(indent)] == "@"
        header = (_DEFINITION.search if decorated else _DEFINITION.match)(self.masked, start, end)
        if header is None:
            kind = "import" if is_import and ";" not in self.masked[start:end] else "code"
            return Chunk(kind, "", start, end, self._words(start, end), self._binds(start, end))
        kind, name = header[1], normal_name(header[2])
        members = self._members(header.end(), end) if kind == "class" else []
        words = self._words(start, members[0].start if members else end, skip=header.span(2))
        return Chunk(kind, name, start, end, words, [name], decorated, members)

    def _members(self, start: int, end: int) -> list[Chunk]:
        for block in _BLOCK_START.finditer(self.masked, start, end):
            if _bracket_balance(self.masked[start : block.start()]) == 0:
                return self._block(block.start(1), end, block[1])
        return []

    def _words(self, start: int, end: int, skip: tuple[int, int] | None = None) -> str:
        masked = self.masked
        code = f"{masked[start : skip[0]]}:{masked[skip[1] : end]}" if skip else masked[start:end]
        first, last = bisect_left(self._formats, (start,)), bisect_left(self._formats, (end,))
        for left, right in self._formats[first:last]:
            code += " " + self.text[left:right]
        code = normal_name(code)
        words = {word.replace(" ", "") for word in set(_WORD.findall(code))}
        words.update(f"{name}=" for name in _STORE.findall(code))
        return " ".join(sorted(words))

    def _binds(self, start: int, end: int) -> list[str]:
        code = self.masked[start:end]
        if _bracket_balance(code.partition("\n")[0]) and _DEFINITION.search(code) is None:
            code = _outside_call_brackets(code)
        found = " ".join(" ".join(groups) for groups in _TARGETS.findall(code))
        names = set(_NAME.findall(normal_name(found)))
        if not re.search(r"\bimport\s*\*", code):
            names.discard("*")
        return sorted(names)


def _outside_call_brackets(code: str) -> str:
    """Cuts a long `name = call(...)` short: its keyword arguments bind nothing."""
    simple = re.match(r"[ \t]*\w+ *(?::[^=\n]+)?= *[\w.]*[(\[{]", code)
    return simple[0] if simple and ";" not in code and ":=" not in code else code


def _bracket_balance(code: str) -> int:
    opened = code.count("(") + code.count("[") + code.count("{")
    return opened - code.count(")") - code.count("]") - code.count("}")
