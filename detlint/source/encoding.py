"""Turns the bytes of a text file into characters, however its editor saved it."""

from __future__ import annotations

import codecs
import re
import tokenize
from typing import NamedTuple

from detlint.base.errors import UnreadableSourceError

# The only line ends that Python knows; `str.splitlines` knows more.
LINE_END = re.compile(r"\r\n|\r|\n")

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_FIRST_TWO_LINES = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)?([^\r\n]*)")


class Decoded(NamedTuple):
    """A file's characters, with line ends untouched, and what it takes to write them back."""

    text: str
    encoding: str
    mark: bytes

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding)


def decode(data: bytes, *, cookie: bool = False) -> Decoded:
    """Decode by byte order mark, else by Python's encoding cookie if `cookie`, else as UTF-8."""
    mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
    if cookie and not mark:
        encoding = _declared_encoding(data)
    data = data[len(mark) :]
    try:
        return Decoded(data.decode(encoding), encoding, mark)
    except UnicodeDecodeError as error:
        before = LINE_END.split(data[: error.start].decode(encoding, "ignore"))
        reason = f"byte 0x{data[error.start]:02x} is not valid {encoding}; save the file as UTF-8"
        raise UnreadableSourceError(reason, len(before), len(before[-1]) + 1) from None
    except (LookupError, UnicodeError):
        raise UnreadableSourceError(f"the file cannot be decoded as {encoding}") from None


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _declared_encoding(data: bytes) -> str:
    head = _FIRST_TWO_LINES.match(data)
    if head is None or b"coding" not in head[0]:
        return "utf-8"
    # `detect_encoding` refuses a line that is not UTF-8, although Python runs such a file.
    lines = (line.decode("ascii", "ignore").encode() + b"\n" for line in head.groups())
    try:
        return tokenize.detect_encoding(lambda: next(lines, b""))[0]
    except SyntaxError as error:
        raise UnreadableSourceError(error.msg) from None
