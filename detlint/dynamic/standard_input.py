"""Gives every compared run the same standard input."""

from __future__ import annotations

import os
import select
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SOURCE = 0
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05
_END_OF_INPUT_KEY = b"\x04"
_LOCAL_MODES = 3


class SharedInput:
    """A file is rewound for each run. What a pipe or terminal gives is recorded and replayed.

    It is passed on as it comes, since a pipe may never close and a prompt needs its answer.
    """

    def __init__(self) -> None:
        self._is_terminal = os.isatty(_SOURCE)
        self._is_stream = self._is_terminal
        self._start: int | None = None
        with suppress(OSError):
            mode = os.fstat(_SOURCE).st_mode
            self._is_stream |= stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
            if stat.S_ISREG(mode):
                self._start = os.lseek(_SOURCE, 0, os.SEEK_CUR)
        self._recording = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._is_exhausted = False

    def close(self) -> None:
        self._recording.close()

    @contextmanager
    def for_run(self) -> Iterator[int | None]:
        """The descriptor for one run to read, or None for detlint's own."""
        if not self._is_stream:
            if self._start is not None:
                os.lseek(_SOURCE, self._start, os.SEEK_SET)
            yield None
            return
        theirs, ours = _silent_terminal() if self._is_terminal else os.pipe()
        os.set_blocking(ours, False)
        is_over = threading.Event()
        feeder = threading.Thread(target=self._feed, args=(ours, is_over), daemon=True)
        feeder.start()
        try:
            yield theirs
        finally:
            is_over.set()
            feeder.join()
            os.close(theirs)

    def _feed(self, sink: int, is_over: threading.Event) -> None:
        sent = 0
        try:
            while not is_over.is_set():
                if pending := os.pread(self._recording.fileno(), _CHUNK_BYTES, sent):
                    if _is_ready(sink, writing=True):
                        with suppress(BlockingIOError):
                            sent += os.write(sink, pending)
                elif self._is_exhausted:
                    return
                elif self._is_terminal and _is_in_background():
                    is_over.wait(_POLL_SECONDS)
                elif _is_ready(_SOURCE, writing=False):
                    self._record_more()
        finally:
            os.close(sink)

    def _record_more(self) -> None:
        try:
            data = os.read(_SOURCE, _CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            self._is_exhausted = True
            return
        if self._is_terminal and not data.endswith(b"\n"):
            # Ctrl-D was typed. A terminal can be read again after that.
            data += _END_OF_INPUT_KEY
        self._is_exhausted = not data
        self._recording.write(data)


def _is_ready(descriptor: int, *, writing: bool) -> bool:
    # Not `poll`, which does not work on the terminals of macOS.
    watched = ([], [descriptor]) if writing else ([descriptor], [])
    return any(select.select(*watched, [], _POLL_SECONDS))


def _is_in_background() -> bool:
    """A read would then stop detlint, and what is typed is meant for the shell."""
    try:
        return os.tcgetpgrp(_SOURCE) != os.getpgrp()
    except OSError:
        return False


def _silent_terminal() -> tuple[int, int]:
    """A program that asks whether its input is a terminal must get the usual answer."""
    import termios

    ours, theirs = os.openpty()
    settings = termios.tcgetattr(theirs)
    settings[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    return theirs, ours
