"""What differs between any two runs, and says nothing about their results."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from detlint.dynamic.facts import read_facts

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08+")
_UNIX_TIME = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)")
_NEAR_NOW_SECONDS = 30 * 86_400
_MASK = "\0"


class Noise:
    def __init__(self, ignored_lines: Sequence[str] = ()) -> None:
        facts = read_facts("results")
        self._ignored = [re.compile(pattern) for pattern in ignored_lines]
        self._bars = [re.compile(pattern) for pattern in facts["progress-bars"]]
        self._key = re.compile(f"{facts['timing-key']}$", re.IGNORECASE)
        number = r"\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?"
        labelled = rf"""(?i)(?:{facts["timing-key"]})["']?\s*[:=]?\s*["']?{number}"""
        self._volatile = [re.compile(pattern) for pattern in (*facts["volatile"], labelled)]
        self.unordered_keys = frozenset(facts["unordered-keys"])
        self._random_name = re.compile(str(facts["random-name"]))

    def shown(self, line: str) -> str:
        """What a terminal is left showing of a line, less any progress bar. Empty if ignored."""
        line = _COLOUR.sub("", line.rstrip("\r\n").rpartition("\r")[2])
        if self.is_ignored(line):
            return ""
        if "%|" in line or "/s" in line or "s/" in line:
            for bar in self._bars:
                line = bar.sub("", line)
        return line.rstrip()

    def is_ignored(self, line: str) -> bool:
        return any(pattern.search(line) for pattern in self._ignored)

    def is_timing(self, key: object) -> bool:
        return isinstance(key, str) and self._key.search(key.strip()) is not None

    def masked(self, text: str) -> str:
        """Equal for two texts that differ only in times, durations and addresses."""
        for pattern in self._volatile:
            text = pattern.sub(_MASK, text)
        text = _UNIX_TIME.sub(_mask_if_now, text)
        # A column of timings is padded to its width.
        return " ".join(text.split()) if _MASK in text else text

    def masked_name(self, path: str) -> str:
        return self._random_name.sub(_MASK, self.masked(path))


def _mask_if_now(match: re.Match[str]) -> str:
    return _MASK if abs(int(match[1]) - time.time()) < _NEAR_NOW_SECONDS else match[0]
