"""Hides strings and comments, so that regular expressions see only code."""

from __future__ import annotations

import re

Span = tuple[int, int]

_STRINGS = "|".join(
    rf"{mark * 3}[^{mark}\\]*(?:(?:\\.|{mark}(?!{mark}{mark}))[^{mark}\\]*)*(?:{mark * 3})?"
    rf"|{mark}[^{mark}\\\n]*(?:\\.[^{mark}\\\n]*)*{mark}?"
    for mark in "\"'"
)
# Closing quotes are optional, so that a string left open is passed over once, not once a quote.
_HIDDEN = re.compile(rf"#[^\n]*|{_STRINGS}", re.DOTALL)
_FIELD_TOKEN = re.compile(r"[\"'#:(){}\[\]]")
_TEXT_TOKEN = re.compile(r"\\[^{}]|[{}\"']", re.DOTALL)
_FORMAT_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)


def mask(text: str) -> tuple[str, list[Span]]:
    """`text` with strings as runs of `"` and comments as spaces, and the fields of its f-strings.

    Offsets are kept. The result means something only if the text is valid Python.
    """
    pieces: list[str] = []
    fields: list[Span] = []
    position = 0
    search = _HIDDEN.search
    while hidden := search(text, position):
        start, end = hidden.span()
        is_comment = text[start] == "#"
        if not is_comment and text[start - 1] in "fFtTrR" and _is_format(text, start):
            end = _format_end(text, start, fields)
        pieces += (text[position:start], (" " if is_comment else '"') * (end - start))
        position = end
    pieces.append(text[position:])
    return "".join(pieces), fields


def _is_format(text: str, quote_start: int) -> bool:
    return bool(_FORMAT_PREFIX.search(text, max(quote_start - 2, 0), quote_start))


def _format_end(text: str, start: int, fields: list[Span]) -> int:
    """Since Python 3.12 a field may reuse the string's quotes, so fields are read as code."""
    quote = text[start] * (3 if text.startswith(text[start] * 3, start) else 1)
    position = start + len(quote)
    while token := _TEXT_TOKEN.search(text, position):
        position = token.end()
        if text.startswith(quote, token.start()):
            return token.start() + len(quote)
        if token[0] == "{" and text.startswith("{", position):
            position += 1
        elif token[0] == "{":
            position = _field_end(text, position)
            fields.append((token.start(), position))
    return len(text)


def _field_end(text: str, position: int) -> int:
    depth = 0
    while token := _FIELD_TOKEN.search(text, position):
        start, position = token.span()
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            if depth == 0:
                return position
            depth -= 1
        elif token[0] == ":":
            if depth == 0:
                return _specification_end(text, position)
        elif token[0] != "#" and _is_format(text, start):
            position = _format_end(text, start, [])
        elif hidden := _HIDDEN.match(text, start):
            position = hidden.end()
    return len(text)


def _specification_end(text: str, position: int) -> int:
    while token := _TEXT_TOKEN.search(text, position):
        position = token.end()
        if token[0] == "}":
            return position
        if token[0] == "{":
            position = _field_end(text, position)
    return len(text)
