"""The strongest level: the run gets its own view of the files, and offline its own network."""

from __future__ import annotations

import fcntl
import os
import signal
import socket
import stat
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from detlint.dynamic.guard import kernel
from detlint.dynamic.guard.layout import SHARED_MEMORY, Layout
from detlint.dynamic.guard.mounts import Mounts
from detlint.dynamic.guard.request import LAYERS, GuardRequest
from detlint.dynamic.guard.view import View

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_MOST_DESCRIPTORS = 1024


class Shortfalls(NamedTuple):
    # Why ordinary writes would fail unless Python redirects them.
    obstacle: str | None
    # The bytes of memory that the run's writes may take, if they cannot go to the scratch folder.
    memory_limit: int | None


def enter(request: GuardRequest, named_paths: Iterable[str]) -> Shortfalls:
    """Offline, this returns in a child process, for which the caller's process stands in."""
    layout = Layout(request.project, named_paths)
    obstacle = layout.obstacle()
    sockets = _listening_sockets(layout.mounts)
    # Only offline are the process ids new. In compared runs they would be the same each time,
    # which would hide a seed that is made from one.
    offline = kernel.NEW_NETWORK | kernel.NEW_PROCESS_IDS if request.is_offline else 0
    _unshare_keeping_ids(kernel.NEW_USERS | kernel.NEW_MOUNTS | offline)

    view = View(os.path.join(request.scratch, LAYERS))
    if view.memory_limit is not None:
        view.hand_over(os.path.join(request.sockets, LAYERS))
    if os.path.isdir(SHARED_MEMORY):
        view.overlay_shared_memory()
    for folder in layout.overlays:
        # It then stays read-only, as on FAT.
        with suppress(OSError):
            view.overlay(folder)
    for folder in layout.needed:
        if not view.is_overlaid(folder):
            obstacle = obstacle or f"{folder} cannot have an overlay"
    for folder in (*request.keep, request.redirected):
        view.expose(folder)
    (view.hide_sockets if request.is_offline else view.pass_sockets)(sockets)
    view.enter()
    if request.is_offline:
        _start_loopback()
        _continue_among_own_processes()
    return Shortfalls(obstacle, view.memory_limit)


def _listening_sockets(mounts: Mounts) -> list[str]:
    """Those of this network, and those that a container was handed as mounts."""
    paths = {*mounts.kinds}
    for line in Path("/proc/net/unix").read_bytes().splitlines():
        name = line.split(maxsplit=7)[-1]
        if name.startswith(b"/"):
            paths.add(os.fsdecode(name))
    sockets = set()
    for path in paths:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                sockets.add(os.path.realpath(path))
    return sorted(sockets)


def _unshare_keeping_ids(namespaces: int) -> None:
    """Only a process that stays outside may map more ids than its own, as root needs."""
    inside = os.getpid()
    wait_end, go_end = os.pipe()
    mapper = os.fork()
    if mapper == 0:
        status = 1
        try:
            os.close(go_end)
            if os.read(wait_end, 1):
                _map_ids(inside)
                status = 0
        finally:
            os._exit(status)
    os.close(wait_end)
    try:
        kernel.unshare(namespaces)
        os.write(go_end, b".")
    finally:
        os.close(go_end)
        _, status = os.waitpid(mapper, 0)
    if status:
        raise OSError("cannot keep the user's ids in a user namespace")


def _map_ids(process: int) -> None:
    is_root = os.geteuid() == 0
    if not is_root:
        Path(f"/proc/{process}/setgroups").write_text("deny")
    for table, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        known = map(str.split, Path("/proc/self", table).read_text().splitlines())
        ranges = [(first, count) for first, _, count in known] if is_root else [(str(own), "1")]
        lines = "".join(f"{first} {first} {count}\n" for first, count in ranges)
        Path(f"/proc/{process}", table).write_text(lines)


def _start_loopback() -> None:
    """The ranks of a distributed program meet there."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _continue_among_own_processes() -> None:
    """Where a script's `pkill python` finds none of the user's other jobs.

    The first process of the namespace ignores most signals, so it cannot be the command.
    """
    wait_end, held_end = os.pipe()
    if os.fork() == 0:
        _be_first_process(wait_end)
    command = os.fork()
    if command:
        _stand_in_for(command, held_end)
    kernel.mount(
        "proc", "/proc", "proc", kernel.NO_SETUID | kernel.NO_DEVICES | kernel.NO_EXECUTION
    )


def _be_first_process(lifeline: int) -> NoReturn:
    """When it ends, the kernel ends every process of the namespace."""
    try:
        _only_wait(lifeline)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.read(lifeline, 1)
    finally:
        os._exit(0)


def _stand_in_for(command: int, lifeline: int) -> NoReturn:
    status = 1
    try:
        _only_wait(lifeline)
        status = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
        if status < 0:
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
    finally:
        os._exit(status)


def _only_wait(lifeline: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # The keeper waits for its pipe to close.
    os.closerange(0, lifeline)
    os.closerange(lifeline + 1, _MOST_DESCRIPTORS)
