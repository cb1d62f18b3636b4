"""Standard output and standard error: colour, progress, closed pipes and narrow encodings."""

from __future__ import annotations

import os
import sys
import time
from typing import TextIO

import click

from detlint.base.errors import DetlintError
from detlint.report.text import Palette, printable, printable_lines

# A run that ends sooner than this shows no progress bar.
_PATIENCE_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24
_CLEAR_LINE = "\r\x1b[K"


class Stream:
    """One of the two streams."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        is_dumb = os.environ.get("TERM") == "dumb"
        self.is_terminal = stream is not None and stream.isatty() and not is_dumb
        is_forced = os.environ.get("FORCE_COLOR", "0") not in ("", "0")
        self.palette = Palette((self.is_terminal or is_forced) and not os.environ.get("NO_COLOR"))

    def write(self, output: str | bytes) -> None:
        if self._stream is None or not output:
            return
        if isinstance(output, str):
            encoding = self._stream.encoding or "utf-8"
            output = output.encode(encoding, "backslashreplace").decode(encoding)
        try:
            click.echo(output, self._stream, nl=False, color=True)
        except OSError as error:
            # Python flushes once more as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            # A reader such as `head` may leave early. That is no fault, and the status stands.
            if not isinstance(error, BrokenPipeError):
                raise DetlintError(f"cannot write the output: {error.strerror}") from None


class Console:
    """Findings go to `out`; messages and progress go to `err`."""

    def __init__(self) -> None:
        self.out = Stream(sys.stdout)
        self.err = Stream(sys.stderr)
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS
        self._bar_is_drawn = False

    def tell(self, kind: str, message: str) -> None:
        """`kind` is `error`, `warning` or `note`."""
        self.clear_progress()
        label = self.err.palette.paint(f"{kind}:", "frame" if kind == "note" else kind)
        self.err.write(f"{label} " + "\n".join(printable_lines(message)) + "\n")

    def progress(self, label: str, done: int, total: int) -> None:
        """A `total` of 0 means that it is not known."""
        if 0 < total <= done:
            self.clear_progress()
        elif self.err.is_terminal and time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            self._bar_is_drawn = True
            bar = "#" * (_BAR_WIDTH * done // total) if total else ""
            amount = f"[{bar:-<{_BAR_WIDTH}}] {done:,}/{total:,}" if total else f"{done:,}"
            # The cursor returns, so that the user's program writes over the bar, not after it.
            self.err.write(f"{_CLEAR_LINE}{printable(label)[:36]} {amount}\r")

    def clear_progress(self) -> None:
        if self._bar_is_drawn:
            self._bar_is_drawn = False
            self.err.write(_CLEAR_LINE)
