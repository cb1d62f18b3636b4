"""The fingerprint by which GitHub tracks an alert, as its `upload-sarif` action computes it.

Any other value would make that action warn, and uploads through the API would not match its alerts.
"""

from __future__ import annotations

from array import array
from collections import Counter

from detlint.source.encoding import with_plain_line_ends

_WINDOW = 100
_END = "\uffff"


class LineHashes:
    """A line's hash covers the next 100 UTF-16 units from its start, less spaces and tabs."""

    def __init__(self, data: bytes) -> None:
        text = with_plain_line_ends(data.decode(errors="replace"))
        text = text.replace(" ", "").replace("\t", "") + _END + "\0" * _WINDOW
        seen: Counter[bytes] = Counter()
        self._windows: list[tuple[bytes, int]] = []
        start = 0
        for line in text.split("\n"):
            # Without the byte order mark, in the order that `array` reads.
            window = text[start : start + _WINDOW].encode("utf-16")[2 : 2 + 2 * _WINDOW]
            seen[window] += 1
            self._windows.append((window, seen[window]))
            start += len(line) + 1

    def of(self, line: int) -> str:
        window, occurrence = self._windows[min(line, len(self._windows)) - 1]
        value = 0
        for unit in array("H", window):
            value = (value * 37 + unit) % 2**64
        return f"{value:x}:{occurrence}"
