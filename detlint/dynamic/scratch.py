"""Temporary folders that are removed however a run ends."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.dynamic.guard.mounts import IN_MEMORY, Mounts

_UNFIT_FOR_WRITES = IN_MEMORY | {"overlay", "nfs", "nfs4"}
# A Unix socket's path holds about 100 bytes. Our folder takes 17, and multiprocessing adds 32.
_LONGEST_SOCKET_PARENT = 48

# The keeper of a run removes these if detlint is killed.
live_folders: list[str] = []


@contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    try:
        folder = os.path.realpath(tempfile.mkdtemp(prefix="detlint-", dir=parent))
    except OSError as error:
        raise DetlintError(f"cannot make a temporary folder: {error}. Set TMPDIR") from None
    live_folders.append(folder)
    try:
        yield Path(folder)
    finally:
        live_folders.remove(folder)
        remove_tree(folder)


def place_for_writes() -> str:
    """TMPDIR, or else a local disk: /tmp is often in memory, and checkpoints are large."""
    usual = tempfile.gettempdir()
    if os.environ.get("TMPDIR") or sys.platform != "linux":
        return usual
    with suppress(OSError):
        mounts = Mounts()
        for place in map(os.path.realpath, (usual, "/var/tmp", os.path.expanduser("~/.cache"))):
            if os.access(place, os.W_OK) and mounts.kind_at(place) not in _UNFIT_FOR_WRITES:
                return place
    return usual


def place_for_sockets() -> str:
    usual = os.path.realpath(tempfile.gettempdir())
    is_too_long = len(os.fsencode(usual)) > _LONGEST_SOCKET_PARENT
    return "/tmp" if is_too_long and os.access("/tmp", os.W_OK) else usual


def remove_tree(top: str) -> None:
    """An overlay's work folder has no permissions at all, and a program may have left more."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        with suppress(OSError):
            os.chmod(folder, stat.S_IRWXU)
            with os.scandir(folder) as entries:
                waiting += [each.path for each in entries if each.is_dir(follow_symlinks=False)]
    shutil.rmtree(top, ignore_errors=True)
