"""libcst recurses once for each level of a tree, and crashes the process if the stack runs out."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

# The largest that the platform grants is used.
_STACK_SIZES = [megabytes << 20 for megabytes in (512, 255, 64, 16)]
_RECURSION_LIMIT = 60_000
# CPython keeps its frames in blocks of 16 kB, and maps or unmaps one whenever a call crosses an
# edge, which was a quarter of the time for deep scripts. A frame of this many words gets a
# block of twice its size, whose other half holds all the frames above it.
_WORDS_IN_FIRST_FRAME = 1 << 19


def on_large_stack(task: Callable[[], T]) -> T:
    """Run `task` on a thread with room for the deepest code that `limits` admits."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(task())
        except BaseException as error:
            errors.append(error)

    run.__code__ = run.__code__.replace(co_stacksize=_WORDS_IN_FIRST_FRAME)
    usual_size, usual_limit = threading.stack_size(), sys.getrecursionlimit()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        for size in _STACK_SIZES:
            with suppress(ValueError, RuntimeError):
                threading.stack_size(size)
                thread = threading.Thread(target=run, daemon=True)
                thread.start()
                thread.join()
                break
        else:
            raise MemoryError("no thread with a large stack could be started")
    finally:
        threading.stack_size(usual_size)
        sys.setrecursionlimit(usual_limit)
    if errors:
        raise errors[0]
    return results[0]
