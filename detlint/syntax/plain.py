"""Respells masked code in one plain way, so that a pattern need not allow for any other."""

from __future__ import annotations

import re
from keyword import kwlist

_STRING = re.compile(r'"+')
_NAME_IN_QUOTES = re.compile(r"""["'](\w+)["']""")
_BRACKET = re.compile(r"[()\[\]{}]")
_KEYWORD_AT_END = re.compile(rf"(?<![\w.])(?:{'|'.join(kwlist)})\Z")
_LONGEST_KEYWORD = max(map(len, kwlist))
_NEEDS_BRACKETS = re.compile(r",|\bfor\b")
_SPACE = re.compile(r" (?<=[^\n ] )(?:(?<=\W ) *| *(?![\w ]))")
_WIDE_SPACE = re.compile(r"  (?<=\w  ) *(?=\w)")
_BLANK_LINES = re.compile(r"\n[ \n]*\n")


def plain_code(text: str, masked: str, start: int, end: int) -> str:
    """The statements in `text[start:end]`, each on one line with its indentation.

    Comments are gone, and so are the brackets that only group and the spaces that part no words.
    A string is `""`, unless it holds one word. `x = f ( (a * b), c = 'd')` is `x=f(a*b,c="d")`.
    """

    def short_string(hidden: re.Match[str]) -> str:
        word = _NAME_IN_QUOTES.fullmatch(text, start + hidden.start(), start + hidden.end())
        return f'"{word[1]}"' if word else '""'

    code = _STRING.sub(short_string, masked[start:end])
    code = _without_grouping(code.replace("\\\n", " ").replace("\t", " "))
    code = _SPACE.sub("", _WIDE_SPACE.sub(" ", code))
    return _BLANK_LINES.sub("\n", code).replace(",)", ")").lstrip("\n")


def _without_grouping(code: str) -> str:
    """Joins the lines within brackets, and drops the round ones of no call, tuple or generator."""
    pieces: list[str] = []
    # For each open bracket: its place in `pieces`, and whether it may be dropped.
    opened: list[tuple[int, bool]] = []
    position = 0
    for bracket in _BRACKET.finditer(code):
        between, mark = code[position : bracket.start()], bracket[0]
        position = bracket.end()
        if opened:
            between = between.replace("\n", " ")
            if opened[-1][1] and _NEEDS_BRACKETS.search(between):
                opened[-1] = opened[-1][0], False
        if mark in "([{":
            is_group = mark == "(" and not _ends_in_a_value(between, pieces)
            opened.append((len(pieces) + 1, is_group))
        elif opened:
            place, is_group = opened.pop()
            if is_group and (between.strip() or place < len(pieces) - 1):
                # A space keeps `not(x)` apart, but must not add to the indentation.
                pieces[place] = " " if pieces[place - 1][-1:].isalnum() else ""
                mark = " "
        pieces += (between, mark)
    return "".join(pieces) + code[position:]


def _ends_in_a_value(between: str, pieces: list[str]) -> bool:
    """Whether a bracket after this text, which follows the bracket that ends `pieces`, calls."""
    before = between.rstrip(" ")
    if not before:
        return bool(pieces) and pieces[-1] in ")]} "
    is_word = before[-1].isalnum() or before[-1] == "_"
    return is_word and not _KEYWORD_AT_END.search(before, max(len(before) - _LONGEST_KEYWORD, 0))
