"""What detlint and the keeper tell each other."""

from __future__ import annotations

import pickle
import select
import socket
from contextlib import suppress
from typing import Any, NamedTuple

from detlint.dynamic.guard.request import GuardRequest

_LENGTH_BYTES = 4


class Job(NamedTuple):
    """The first message. Then detlint sends a signal to end the run with, "hurry" and "done"."""

    command: list[str]
    environment: dict[str, str]
    # The run's folder, with the observer's settings and records.
    run: str
    guard: GuardRequest | None
    # A descriptor of detlint's standard error, and the notices that it has shown before.
    console: int
    shown: frozenset[str]
    grace_seconds: float
    # To be removed if detlint is killed.
    folders: list[str]


class Line:
    """One end of a connection between two of detlint's own processes."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.is_open = True

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        # That the other end is gone shows at the next `receive`.
        with suppress(ConnectionError):
            self._connection.sendall(len(data).to_bytes(_LENGTH_BYTES, "big") + data)

    def receive(self, timeout: float | None = None) -> Any:
        """The next message, or None if there is none in time or the line has closed."""
        poll = select.poll()
        poll.register(self, select.POLLIN)
        if not poll.poll(None if timeout is None else timeout * 1000):
            return None
        data = self._read(int.from_bytes(self._read(_LENGTH_BYTES), "big"))
        return pickle.loads(data) if self.is_open else None

    def _read(self, size: int) -> bytes:
        data = b""
        while self.is_open and len(data) < size:
            try:
                more = self._connection.recv(size - len(data))
            except ConnectionError:
                more = b""
            self.is_open = bool(more)
            data += more
        return data
