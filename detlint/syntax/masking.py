"""Hides strings and comments, so that regular expressions see only code."""

from __future__ import annotations

import re

_BODIES = {
    quote: re.compile(pattern, re.DOTALL)
    for mark in "\"'"
    for quote, pattern in (
        (mark * 3, rf"[^{mark}\\]*(?:(?:\\.|{mark}(?!{mark}{mark}))[^{mark}\\]*)*{mark * 3}"),
        (mark, rf"[^{mark}\\\n]*(?:\\.[^{mark}\\\n]*)*{mark}"),
    )
}
_OPENER = re.compile(r"\"\"\"|'''|[\"'#]")
_FIELD_TOKEN = re.compile(r"\"\"\"|'''|[\"'#:(){}\[\]]")
_TEXT_TOKEN = re.compile(r"\\[^{}]|[{}\"']", re.DOTALL)
_FORMAT_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)


def mask(text: str) -> tuple[str, list[tuple[int, int]]]:
    """`text` with strings as runs of `"` and comments as spaces, and the spans of f-strings.

    Offsets are kept. The text must be valid Python.
    """
    pieces = []
    formats = []
    position = 0
    while opener := _OPENER.search(text, position):
        start = opener.start()
        pieces.append(text[position:start])
        if opener[0] == "#":
            position = _line_end(text, start)
            pieces.append(" " * (position - start))
            continue
        position = _string_end(text, opener)
        pieces.append('"' * (position - start))
        if _is_format(text, start):
            formats.append((start, position))
    pieces.append(text[position:])
    return "".join(pieces), formats


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _is_format(text: str, quote_start: int) -> bool:
    return text[quote_start - 1] in "fFtTrR" and bool(
        _FORMAT_PREFIX.search(text, max(quote_start - 2, 0), quote_start)
    )


def _string_end(text: str, opener: re.Match[str]) -> int:
    if _is_format(text, opener.start()):
        return _format_end(text, opener.end(), opener[0])
    body = _BODIES[opener[0]].match(text, opener.end())
    return body.end() if body else _line_end(text, opener.end())


def _format_end(text: str, position: int, quote: str) -> int:
    """Since Python 3.12 a field may reuse the string's quotes, so fields are read as code."""
    while token := _TEXT_TOKEN.search(text, position):
        position = token.end()
        if text.startswith(quote, token.start()):
            return token.start() + len(quote)
        if token[0] == "{":
            escaped = text.startswith("{", position)
            position = position + 1 if escaped else _field_end(text, position)
    return len(text)


def _field_end(text: str, position: int) -> int:
    depth = 0
    while token := _FIELD_TOKEN.search(text, position):
        position = token.end()
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            if depth == 0:
                return position
            depth -= 1
        elif token[0] == ":":
            if depth == 0:
                return _specification_end(text, position)
        elif token[0] == "#":
            position = _line_end(text, position)
        else:
            position = _string_end(text, token)
    return len(text)


def _specification_end(text: str, position: int) -> int:
    while token := _TEXT_TOKEN.search(text, position):
        position = token.end()
        if token[0] == "}":
            return position
        if token[0] == "{":
            position = _field_end(text, position)
    return len(text)
