"""Makes valid Python of a file that has invalid statements, so that the rest can be analysed.

Every line keeps its number, and the valid statements keep their columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from detlint.syntax.parsing import check_syntax, is_valid
from detlint.syntax.stand_ins import UNKNOWN, stand_in
from detlint.syntax.statements import Statement, statements_in
from detlint.syntax.text import Repair, repaired

_JUMPS = ("break", "continue", "raise", "return")
# What each clause may follow.
_FOLLOWS = {
    "elif": ("if", "elif"),
    "else": ("if", "elif", "for", "while", "except"),
    "except": ("try", "except"),
    "finally": ("try", "except", "try-else"),
}


def repairs_for(text: str, cell_starts: Sequence[int] = ()) -> list[Repair]:
    """Empty for valid text. Raises `UnreadableSourceError` if nothing can be made of it."""
    if is_valid(text):
        return []
    lines = text.split("\n")[:-1]
    repairs: list[Repair] = []
    for first, end in pairwise(sorted({1, *cell_starts, len(lines) + 1})):
        cell = lines[first - 1 : end - 1]
        found = [_moved(one, first - 1) for one in _repair_cell(cell)]
        # One cell is one fault, whatever is in it.
        repairs += found[:1] + [
            one._replace(reason="") if cell_starts else one for one in found[1:]
        ]
    check_syntax(repaired(text, repairs))
    return repairs


def _moved(repair: Repair, lines: int) -> Repair:
    line, column = repair.fault
    return repair._replace(line=repair.line + lines, fault=(line + lines, column))


def _repair_cell(lines: list[str]) -> list[Repair]:
    text = "".join(f"{line}\n" for line in lines)
    if is_valid(text):
        return []
    mender = _Mender(statements_in(text))
    repairs = list(mender.repairs())
    if not is_valid(repaired(text, repairs)):
        mender.drop_invalid_definitions()
        repairs = list(mender.repairs())
    return repairs


class _Mender:
    """Replaces the broken statements, and then makes the blocks fit together."""

    def __init__(self, statements: list[Statement]) -> None:
        self._written = statements
        self._mended = list(statements)
        self._reasons: dict[int, str] = {}
        self._fit_indentation()
        self._fit_clauses()

    def repairs(self) -> Iterator[Repair]:
        for index, reason in sorted(self._reasons.items()):
            old, new = self._written[index], self._mended[index]
            lines = f"{new.indent}{new.code}".split("\n")
            lines += [""] * (old.code.count("\n") + 1 - len(lines))
            # A run of statements has one cause, as a rule.
            is_first = index - 1 not in self._reasons or self._reasons[index - 1] != reason
            is_shown = is_first or (old.is_broken and index - 2 not in self._reasons)
            yield Repair(old.line + 1, lines, old.fault, reason if is_shown else "")

    def drop_invalid_definitions(self) -> None:
        """The last resort: each top-level statement that is still invalid goes as a whole."""
        mended = self._mended
        starts = [
            index
            for index, one in enumerate(mended)
            if not index
            or not (one.indent or one.keyword in _FOLLOWS or mended[index - 1].keyword == "@")
        ]
        for start, end in pairwise([*starts, len(mended)]):
            if not is_valid("".join(f"{one.indent}{one.code}\n" for one in mended[start:end])):
                for index in range(start, end):
                    self._reasons[index] = "invalid syntax in this block"
                    mended[index] = Statement(mended[index].line, "", "", False)

    def _change(self, index: int, reason: str, new: Statement) -> None:
        self._reasons.setdefault(index, reason)
        self._mended[index] = new

    def _fit_indentation(self) -> None:
        # The open blocks, by their indentation as written and as mended.
        levels = {"": ""}
        awaits_block = False
        for index, one in enumerate(self._written):
            following = self._indent_after(index)
            if awaits_block:
                indent = self._first_indent(index, levels)
            else:
                indent = self._later_indent(index, levels)
            while next(reversed(levels)) != indent:
                levels.popitem()
            has_block = len(following) > len(indent) and following not in levels
            if one.is_broken:
                new = stand_in(one, has_block)
                if one.keyword in _JUMPS and following == indent:
                    # Or the code after it would be dead, and lose its findings.
                    new = replace(new, code=f"if {UNKNOWN}: {new.code}")
                self._change(index, "invalid syntax", new)
            elif one.opens_block and len(following) <= len(indent):
                code = stand_in(one, True).code
                empty = "pass" if one.keyword == "match" else f"{code} pass"
                reason = "invalid syntax: an indented block must follow"
                self._change(index, reason, replace(one, code=empty, opens_block=False))
            if levels[indent] != one.indent:
                moved = replace(self._mended[index], indent=levels[indent])
                self._change(index, "invalid syntax: the indentation fits no block", moved)
            awaits_block = self._mended[index].opens_block

    def _first_indent(self, index: int, levels: dict[str, str]) -> str:
        """Opens a block. If its first statement is out of line with the next, that one counts."""
        one, following = self._written[index], self._indent_of(index + 1)
        outer = next(reversed(levels))
        is_odd = len(outer) < len(following) < len(one.indent)
        is_odd = is_odd and self._indent_of(index + 2) != one.indent
        indent = following if is_odd or len(one.indent) <= len(outer) else one.indent
        levels[indent] = indent if indent.startswith(levels[outer]) else f"{levels[outer]} "
        return indent

    def _later_indent(self, index: int, levels: dict[str, str]) -> str:
        one, following = self._written[index], self._indent_of(index + 1)
        deeper = [level for level in levels if len(level) > len(one.indent)]
        is_header = one.opens_block
        if one.is_broken:
            may_be_header = one.opens_block or one.keyword in ("def", "class", *_FOLLOWS)
            is_header = may_be_header and following not in deeper[1:]
        # A statement at the margin, in the middle of a block that goes on after it.
        if following in deeper and not is_header:
            return following
        if one.indent in levels:
            return one.indent
        width = len(one.indent.expandtabs())
        return min(reversed(levels), key=lambda level: abs(len(level.expandtabs()) - width))

    def _indent_after(self, index: int) -> str:
        """Between a header and its block there may be a stray line, such as a conflict marker."""
        header, *rest = self._written[index : index + 3]
        if header.opens_block and len(rest) == 2 and rest[0].is_broken and not rest[0].opens_block:
            is_stray = len(rest[0].indent) <= len(header.indent) < len(rest[1].indent)
            if is_stray and rest[0].keyword not in ("def", "class"):
                return rest[1].indent
        return self._indent_of(index + 1)

    def _indent_of(self, index: int) -> str:
        return self._written[index].indent if index < len(self._written) else ""

    def _fit_clauses(self) -> None:
        # For each open block, its last statement so far and what that counts as.
        last: dict[str, tuple[int, str]] = {}
        for index, one in enumerate([*self._mended, Statement(0, "", "", False)]):
            for indent in [indent for indent in last if len(indent) > len(one.indent)]:
                self._close(*last.pop(indent), "")
            before, kind = last.get(one.indent, (0, ""))
            keyword = one.keyword
            self._close(before, kind, keyword)
            if keyword in _FOLLOWS and kind not in _FOLLOWS[keyword]:
                self._make_plain(index, f"invalid syntax: this `{keyword}` belongs to nothing")
                keyword = self._mended[index].keyword
            last[one.indent] = (
                index,
                "try-else" if (kind, keyword) == ("except", "else") else keyword,
            )

    def _close(self, index: int, kind: str, next_keyword: str) -> None:
        if kind == "try" and next_keyword not in ("except", "finally"):
            self._make_plain(index, "invalid syntax: this `try` has no `except` or `finally`")
        elif kind == "@" and next_keyword not in ("@", "def", "class"):
            self._make_plain(index, "invalid syntax: no definition follows this decorator")
            if index and self._mended[index - 1].keyword == "@":
                self._close(index - 1, kind, "")

    def _make_plain(self, index: int, reason: str) -> None:
        one = self._mended[index]
        header = "if True:" if one.keyword == "try" else f"if {UNKNOWN}:"
        self._change(index, reason, replace(one, code=header if one.opens_block else "pass"))
