"""Splits text that may not be valid Python into statements, and tells which of them are valid."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detlint.base.errors import UnreadableSourceError
from detlint.syntax.masking import mask
from detlint.syntax.parsing import check_syntax, is_valid

_FIRST_WORD = re.compile(r"(?:async\s+)?(@|\w*)")
_INDENT = re.compile(r"[ \t]*")
_CLOSERS = (")", "]", "}")
_HEADERS = frozenset({"class", "def", "elif", "except", "for", "if", "while", "with"})
_TRIPLE_QUOTED = re.compile(r'"{3,}')
# What stands around a statement that is not valid on its own, by its first word.
_BEFORE = {"elif": "if _: _\n", "else": "if _: _\n", "except": "try: _\n", "finally": "try: _\n"}
_AFTER = {"try": "finally: _\n", "@": "def _(): _\n"}
# With more than this in a file or cell, it is hardly Python.
MAX_INVALID_STATEMENTS = 1_000
_BATCH = 256
# An open bracket or quote costs a pass over the rest of the text. After this many, the end of a
# statement is looked for only in the next few characters.
_MOST_PASSES = 8
_NEAR = 2_000


@dataclass(eq=False)
class Statement:
    """A simple statement, or the header of a block, with all the lines that it spans."""

    # Counted from 0.
    line: int
    indent: str
    # Without the indentation and the last line end.
    code: str
    opens_block: bool
    is_broken: bool = False

    @property
    def keyword(self) -> str:
        word = _FIRST_WORD.match(self.code)
        return word[1] if word else ""

    @property
    def alone(self) -> str:
        """A module that is valid if this statement is."""
        keyword = self.keyword
        if self.opens_block and keyword == "case":
            return f"match _:\n {self.code}\n  _\n"
        body = (" case _: _\n" if keyword == "match" else " _\n") if self.opens_block else ""
        return f"{_BEFORE.get(keyword, '')}{self.code}\n{body}{_AFTER.get(keyword, '')}"

    @property
    def fault(self) -> tuple[int, int]:
        """The line and column to show, from 1: its start, unless the parser stops further down."""
        try:
            check_syntax(self.alone)
        except UnreadableSourceError as error:
            below = error.line - 1 - (self.keyword in _BEFORE or self.keyword == "case")
            if 0 < below <= self.code.rstrip().count("\n"):
                return self.line + below + 1, error.column
        return self.line + 1, len(self.indent) + 1

    @property
    def is_valid(self) -> bool:
        is_short_case = self.keyword == "case" and is_valid(f"match _:\n {self.code}\n")
        return is_short_case or is_valid(self.alone)


def statements_in(text: str) -> list[Statement]:
    """Raises `UnreadableSourceError` if too many of them are invalid."""
    statements: list[Statement] = []
    broken: list[Statement] = []

    def note(statement: Statement) -> None:
        statement.is_broken = True
        broken.append(statement)
        if len(broken) > MAX_INVALID_STATEMENTS:
            reason = f"invalid syntax in more than {MAX_INVALID_STATEMENTS:,} statements"
            raise UnreadableSourceError(reason, min(one.line for one in broken) + 1)

    for statement in _split(text):
        statements.append(statement)
        if statement.is_broken:
            note(statement)
    for statement in _invalid_among([one for one in statements if not one.is_broken]):
        note(statement)
    return statements


def _invalid_among(statements: Sequence[Statement]) -> Iterator[Statement]:
    """Halving finds a few faults among many statements with few calls of the parser."""
    if len(statements) == 1:
        yield from () if statements[0].is_valid else statements
    elif len(statements) > _BATCH or not is_valid("".join(one.alone for one in statements)):
        yield from _invalid_among(statements[: len(statements) // 2])
        yield from _invalid_among(statements[len(statements) // 2 :])


def _split(text: str) -> Iterator[Statement]:
    masked = mask(text)[0]
    stray = _stray_quotes(text, masked)
    # `masked` is right up to here.
    known = len(text)
    start = line = passes = 0
    block = ""
    while start < len(text):
        reach = len(text) if passes < _MOST_PASSES else _line_end(text, start + _NEAR)
        if known < len(text) and known - start < (reach - start) // 2 + 1:
            masked, known = masked[:start] + mask(text[start:reach])[0] + masked[reach:], reach
        end, is_doubtful = _end_by_brackets(text, masked, start, min(reach, known))
        if masked[start:end].strip():
            statement = _statement(text, masked, start, end, line)
            has_stray = start <= stray < end
            if has_stray or (is_doubtful and not statement.is_valid):
                end = _line_end(text, stray) if has_stray else _end_by_indent(text, start, block)
                statement = _statement(text, masked, start, end, line)
                statement.is_broken = True
                passes += 1
                known = known if masked[end - 1] == "\n" else end
            block = statement.indent
            yield statement
        line += text.count("\n", start, end)
        start = end


def _statement(text: str, masked: str, start: int, end: int, line: int) -> Statement:
    indent = _indent_at(text, start)
    code = text[start + len(indent) : end - 1]
    return Statement(line, indent, code, masked[start:end].rstrip().endswith(":"))


def _end_by_brackets(text: str, masked: str, start: int, stop: int) -> tuple[int, bool]:
    """Where Python ends a statement, and whether its layout suggests an earlier end."""
    width, depth, end, is_doubtful = len(_indent_at(text, start)), 0, start, False
    while end < stop:
        line = masked[end : masked.find("\n", end, stop) + 1 or stop]
        code = line.lstrip()
        if end > start and code and len(line) - len(code) <= width:
            is_doubtful |= not code.startswith(_CLOSERS)
            # No bracket holds a definition, so the search need not go on to the end of the file.
            if code.startswith(("def ", "class ", "import ")):
                break
        is_doubtful |= "\n" in text[end : end + len(line) - 1]
        depth += sum(map(line.count, "([{")) - sum(map(line.count, _CLOSERS))
        end += len(line)
        if depth <= 0 and not line.endswith("\\\n"):
            return end, is_doubtful
    return end, True


def _end_by_indent(text: str, start: int, block: str) -> int:
    """Where the author of a statement with an open bracket or quote meant it to end.

    `block` is the indentation of the statement before it.
    """
    width = len(_indent_at(text, start))
    first = last = end = _line_end(text, start)
    is_over = False
    while end < len(text):
        line = text[end : _line_end(text, end)]
        code = line.lstrip()
        end += len(line)
        if code and not code.startswith("#"):
            if len(line) - len(code) <= width:
                if code.startswith(_CLOSERS):
                    return end
                break
            is_over |= code.startswith(("def ", "class ", "return ", "@"))
            last = last if is_over else end
    # What is indented under a header is its block, and an earlier block may go on.
    is_header = Statement(0, "", text[start + width : first], False).keyword in _HEADERS
    return first if is_header or _indent_at(text, first) == block else last


def _stray_quotes(text: str, masked: str) -> int:
    """The offset of triple quotes that lack their partner, or -1.

    They turn all later strings inside out, so the string that ends where one would start is theirs.
    """
    if masked.endswith("\n"):
        return -1
    strings = [
        found.span()
        for found in _TRIPLE_QUOTED.finditer(masked)
        if text.startswith(('"""', "'''"), found.start())
    ]
    if not strings or strings[-1][1] < len(text):
        return -1
    for start, end in strings[:-1]:
        before = text[start + 3 : end - 3]
        looks_like_a_start = text[end].isalnum() or before.rstrip().endswith((":", " =", "("))
        if "\n" in before and looks_like_a_start:
            return start
    return strings[-1][0]


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def _indent_at(text: str, position: int) -> str:
    indent = _INDENT.match(text, position)
    return indent[0] if indent else ""
