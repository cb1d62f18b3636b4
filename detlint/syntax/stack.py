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


def on_large_stack(task: Callable[[], T]) -> T:
    """Run `task` on a thread with room for the deepest code that `limits` admits."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(task())
        except BaseException as error:
            errors.append(error)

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
