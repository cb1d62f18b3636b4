"""Tells the observer's own calls from the program's, and lets one thread test at a time."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

_WAIT_SECONDS = 10.0
_thread = threading.local()


class UntestableError(Exception):
    """A call that cannot be tested. The message completes "could not be tested: ..."."""


class _Turn:
    """Held during a test, because the debug mode and the generators belong to the whole process.

    Waits are limited: the holder may need an autograd thread that is itself waiting here.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def wait(self) -> None:
        if self._lock.locked() and not is_aside() and self._lock.acquire(timeout=_WAIT_SECONDS):
            self._lock.release()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        lock = self._lock
        if not lock.acquire(timeout=_WAIT_SECONDS):
            raise UntestableError("another thread was being tested")
        try:
            yield
        finally:
            lock.release()


TURN = _Turn()


def is_aside() -> bool:
    """Whether this thread's calls are the observer's own."""
    return getattr(_thread, "is_aside", False)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    before, _thread.is_aside = is_aside(), True
    try:
        yield
    finally:
        _thread.is_aside = before
