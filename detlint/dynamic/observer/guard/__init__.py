"""The part of the guard that works inside the program's Python.

Under a namespace, the kernel does all but some renames. At the other levels these wrappers send
Python's writes to a scratch folder. They guard against accidents, and are no sandbox.
"""

from __future__ import annotations

from typing import Any


def install(settings: dict[str, Any]) -> None:
    """Loads only what the level needs."""
    if not settings:
        from .renames import rename_by_copying

        rename_by_copying()
        return
    from .files import divert_writes

    divert_writes(settings["scratch"], settings["keep"], settings["sockets"])
    if settings["block_outside"]:
        from .outside import block_outside

        block_outside()
