"""Sends records to the supervisor, through a file of JSON lines for each process."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any


class Recorder:
    """Writes each record at once, because workers and stopped ranks never run `atexit`."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._open()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        self._file: int | None = None
        path = os.path.join(self.folder, f"{os.getpid()}-{os.urandom(4).hex()}.jsonl")
        with contextlib.suppress(OSError):
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._identity = os.fstat(self._file)
            if sys.platform != "win32":
                import fcntl

                # The lock dies with the process, so it tells the supervisor that the id is ours.
                fcntl.lockf(self._file, fcntl.LOCK_EX)

    def write(self, kind: str, **fields: Any) -> None:
        """Send one record. The supervisor adds the `pid`."""
        if self._file is not None:
            line = json.dumps({"kind": kind, **fields}, default=repr) + "\n"
            with contextlib.suppress(OSError):
                # A program that closes every descriptor may have used the number again.
                if os.path.samestat(os.fstat(self._file), self._identity):
                    os.write(self._file, line.encode())
