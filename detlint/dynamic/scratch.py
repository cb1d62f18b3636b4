"""Temporary folders that are removed however a run ends."""

from __future__ import annotations

import os
import shutil
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.dynamic.guard.mounts import IN_MEMORY, Mounts
from detlint.dynamic.guard.request import LAYERS, LOWER, REDIRECTED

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


class Scratch:
    """Takes the writes of one guarded run, and holds them for as long as it is open."""

    def __init__(self, stack: ExitStack) -> None:
        self.folder = stack.enter_context(temporary_folder(place_for_writes()))
        self.sockets = stack.enter_context(temporary_folder(place_for_sockets()))
        self._stack = stack
        # Layers that are kept in memory would end with the run, so it sends a descriptor here.
        self._inbox = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._inbox.setblocking(False)
        with suppress(OSError):
            self._inbox.bind(str(self.sockets / LAYERS))

    def layers(self) -> list[tuple[str, str]]:
        """After the run: each folder of the program's, with the one that took its writes."""
        top = self.folder / LAYERS
        with suppress(BlockingIOError):
            for descriptor in socket.recv_fds(self._inbox, 1, 1)[1]:
                self._stack.callback(os.close, descriptor)
                top = Path(f"/proc/self/fd/{descriptor}")
        named = sorted(top.glob(f"*/{LOWER}"), key=lambda link: int(link.parent.name))
        overlays = [(os.readlink(link), str(link.with_name("upper"))) for link in named]
        return [("/", str(top / "root")), *overlays, ("/", str(self.folder / REDIRECTED / "files"))]


@contextmanager
def new_scratch() -> Iterator[Scratch]:
    with ExitStack() as stack:
        yield Scratch(stack)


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
